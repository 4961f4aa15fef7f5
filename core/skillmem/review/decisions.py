"""The owner's decisions. Each is about the text that they were shown, and fails if that has changed since."""

from dataclasses import replace

from skillmem.errors import Refused
from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import EvidenceKind
from skillmem.memory import Content, Memory, Origin, Provenance, State
from skillmem.store.journal import subject_of
from skillmem.store.memories import wording_of
from skillmem.store.proposals import Proposal, ProposalKind
from skillmem.store.quarantine import Held, HeldStatus, Route
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write import changes, save
from skillmem.write.author import Author
from skillmem.write.outcome import Written
from skillmem.write.save import Draft
from skillmem.write.screening import Screened


def approve(workspace: Workspace, shown: Memory, owner: Owner) -> None:
    """Sign the text of *shown*."""
    workspace.require_writable()
    signer = owner.signer(workspace.approvals.keys)
    with workspace.store.transaction():
        memory = changes.reload_unchanged(workspace, shown)
        if memory.state is not State.LIVE:
            raise Refused(f"{memory.slug} is {memory.state}, so it cannot be approved.")
        if not workspace.approved(memory):
            workspace.approvals.withdraw(memory)  # whatever claims to be an approval, and is not
            workspace.approvals.grant(memory, signer, owner.route)
            keep(workspace, memory, owner)


def untrust(workspace: Workspace, shown: Memory, owner: Owner) -> None:
    """Withdraw the approval of *shown* for good, even if its text has changed since."""
    workspace.require_writable()
    with workspace.store.transaction():
        workspace.approvals.withdraw(shown)


def keep(workspace: Workspace, memory: Memory, owner: Owner) -> None:
    """Take *memory* out of the archive, and forgive its failures."""
    workspace.require_writable()
    evidence.record(workspace.store, memory, EvidenceKind.KEPT, owner.route)


def reject(workspace: Workspace, shown: Memory, owner: Owner) -> None:
    """Retire *shown*, and refuse its text from now on."""
    with workspace.store.transaction():
        changes.retire(workspace, shown, Author.of(owner))
        workspace.store.memories.reject(shown)


def accept(workspace: Workspace, proposal: Proposal, shown: Memory, owner: Owner) -> Memory | None:
    """Make the proposed change to *shown*. A new text, which the owner has just read, is approved and returned."""
    workspace.require_writable()
    store, author = workspace.store, Author.of(owner)
    if proposal.content:
        owner.signer(workspace.approvals.keys)
    with store.transaction():
        memory = changes.reload_unchanged(workspace, shown)
        if store.proposals.get(proposal.id) != proposal:
            raise Refused(f"That change to {memory.slug} no longer waits.")
        store.proposals.remove(proposal)
        if proposal.content is None:
            if proposal.change is ProposalKind.RETIRE:
                changes.retire(workspace, memory, author)
            else:
                changes.pin(workspace, memory, author, proposal.change is ProposalKind.PIN)
            return None
        supersedes = memory.id if proposal.change is ProposalKind.SUPERSEDE else None
        draft = Draft(proposal.content, proposal.provenance, proposal.reason, supersedes)
        written = save.admit(workspace, draft, author, Screened())
        assert written.memory
        approve(workspace, written.memory, owner)
        return written.memory


def decline(workspace: Workspace, proposal: Proposal, owner: Owner) -> None:
    """Drop *proposal*. A new wording that it asked for is refused from now on."""
    workspace.require_writable()
    store = workspace.store
    with store.transaction():
        store.proposals.remove(proposal)
        if memory := store.memories.get(proposal.memory_id):
            store.journal.append("declined", subject_of(memory), (proposal.content or memory).digest, "owner")
            if (
                proposal.content
                and proposal.change is ProposalKind.EDIT
                and wording_of(proposal.content) != wording_of(memory)
            ):
                workspace.store.memories.reject(proposal.content)


def keep_both(workspace: Workspace, one: Memory, other: Memory, owner: Owner) -> None:
    workspace.require_writable()
    with workspace.store.transaction():
        pair = "DELETE FROM look_alikes WHERE memory_id IN (?1, ?2) AND other_id IN (?1, ?2)"
        workspace.store.db.execute(pair, (one.id, other.id))


def prefer(workspace: Workspace, kept: Memory, dropped: Memory, owner: Owner) -> None:
    """Settle two look-alikes: *kept* supersedes *dropped*."""
    with workspace.store.transaction():
        changes.retire(workspace, dropped, Author.of(owner), successor=changes.reload_unchanged(workspace, kept))


def merged(kept: Memory, other: Memory) -> Content:
    """*kept*, with the lines, tags, topics and files that only *other* has."""
    known = set(kept.body.splitlines())
    body = "\n".join([kept.body.rstrip("\n"), *(line for line in other.body.splitlines() if line not in known)])
    return replace(
        kept.content,
        body=body,
        tags=kept.tags + other.tags,
        topics=kept.topics + other.topics,
        files=kept.files + other.files,
        deny=kept.deny + other.deny,
        deny_edit=kept.deny_edit + other.deny_edit,
        attachments=tuple(sorted(dict(other.attachments + kept.attachments).items())),
    )


def merge(workspace: Workspace, kept: Memory, other: Memory, owner: Owner) -> Written:
    """Make one memory of two. No person typed its text, so it keeps its origin, and it is not approved."""
    with workspace.store.transaction():
        changes.reload_unchanged(workspace, kept)
        changes.reload_unchanged(workspace, other)
        exposure = (*(kept.provenance.exposure or ()), *(other.provenance.exposure or ())) or kept.provenance.exposure
        # A text that a team gave, or that the owner typed, may go to that team unasked. This is neither any more.
        source = kept.provenance.source
        source = "merge" if not source or source.startswith("sync:") else source
        author = Author(replace(kept.provenance, exposure=exposure, source=source), owner)
        reason = f"merged with {other.slug}"
        return save.save(workspace, merged(kept, other), author, reason=reason, supersedes=other, compare=False)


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
