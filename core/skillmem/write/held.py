"""Move a memory into the quarantine, and release or drop a held write."""

from skillmem.errors import Refused
from skillmem.memory import Memory, Origin, Provenance, State
from skillmem.store.quarantine import Held, HeldStatus, Route
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write import changes, save
from skillmem.write.author import Author
from skillmem.write.outcome import Written
from skillmem.write.save import Draft
from skillmem.write.screening import Screened


def suspend(workspace: Workspace, memory: Memory, findings: list[str], owner: Owner | None) -> Held:
    """Move a stored memory to quarantine. An approved one needs the owner."""
    workspace.require_writable()
    with workspace.store.transaction():
        memory = changes.require_may_change(workspace, memory, Author(Provenance(Origin.UNKNOWN), owner))
        changes.deactivate(workspace, memory, State.HELD, memory.provenance)
        held = save.hold(workspace, Draft(memory.content, memory.provenance, "released"), findings).held
        assert held
        return held


def release(workspace: Workspace, held_id: str, owner: Owner) -> Written:
    """Carry out a held write, once and as it was held. Releasing is not approving."""
    workspace.require_writable()
    with workspace.store.transaction():
        held = workspace.store.quarantine.take(held_id)
        if held.route is not Route.STORE:
            raise Refused(f"{held.id} was meant for another server: `skillmem quarantine release {held.id}`.")
        draft = Draft.decode(held.payload)
        # It goes in with its writer's rights, not the owner's: against an approved memory it is a proposal.
        written = save.admit(workspace, draft, Author(draft.provenance, importing=True), Screened())
        workspace.store.quarantine.settle(held, HeldStatus.RELEASED, outcome=written.outcome)
        return written


def drop(workspace: Workspace, held_id: str, owner: Owner) -> None:
    """Discard a held write, from either route."""
    workspace.require_writable()
    store = workspace.store
    with store.transaction():
        held = store.quarantine.get(held_id)
        if held.status is not HeldStatus.HELD:
            raise Refused(f"{held.id} was already {held.status}.")
        if draft := held_draft(held):
            workspace.store.memories.reject(draft.content)
        store.quarantine.settle(held, HeldStatus.DROPPED)
        store.memories.drop_unused_side_files()


def held_draft(held: Held) -> Draft | None:
    """What one of our own held writes would save. None for the gateway's, and for one that cannot be read."""
    try:
        draft = Draft.decode(held.payload) if held.route is Route.STORE else None
        return draft if draft and draft.content.text else None  # the text cannot be made of fields of the wrong type
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
