"""Take back the owner's removal of a memory, a proposal or a held write."""

from typing import NamedTuple

from skillmem.errors import Refused
from skillmem.memory import Content, Memory, State
from skillmem.store.journal import subject_of
from skillmem.store.proposals import Proposal
from skillmem.store.quarantine import Held
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write import changes, duplicates, save
from skillmem.write.author import Author
from skillmem.write.held import held_draft
from skillmem.write.screening import Screened


class Snapshot(NamedTuple):
    """All that a removal takes away. It is never stored, so a dropped text ends with the process."""

    memory: Memory | None
    approved: bool
    proposals: list[tuple[Proposal, Memory]]  #: each with the memory that it would change
    held: Held | None
    side_files: list[bytes]
    allowed: list[Content]  #: the texts that had not been rejected before


def snapshot(
    workspace: Workspace, memory: Memory | None = None, proposal: Proposal | None = None, held: Held | None = None
) -> Snapshot:
    """Call this before *memory*, *proposal* or *held* is removed."""
    memories = workspace.store.memories
    proposals = [
        (each, target)
        for each in workspace.store.proposals.waiting()
        if each == proposal or (memory and (each.memory_id == memory.id or each.content == memory.content))
        if (target := memories.get(each.memory_id))
    ]
    draft = held_draft(held) if held else None
    texts = [text for text in (memory, proposal and proposal.content, draft and draft.content) if text]
    files = [data for text in texts for _, sha256 in text.attachments if (data := memories.side_file(sha256))]
    allowed = [text for text in texts if not memories.was_rejected(text)]
    return Snapshot(memory, bool(memory and workspace.approved(memory)), proposals, held, files, allowed)


def restore(workspace: Workspace, before: Snapshot, owner: Owner) -> Memory | None:
    """Put back what *before* holds, unless it has changed since. Return its memory, which is not approved."""
    workspace.require_writable()
    store, held = workspace.store, before.held
    with store.transaction():
        memory = _revive(workspace, before.memory, owner) if before.memory else None
        for data in before.side_files:
            store.memories.add_side_file(data)
        for text in before.allowed:
            store.memories.unreject(text)
        for proposal, target in before.proposals:
            target = changes.reload_unchanged(workspace, target)
            changes.propose(workspace, target, proposal.change, proposal.content, proposal.provenance, proposal.reason)
        if held:
            draft = held_draft(held)
            subject = draft and subject_of(draft.content)
            store.quarantine.hold(held.route, held.scope, held.origin, held.payload, held.findings, memory=subject)
    return memory


def _revive(workspace: Workspace, removed: Memory, owner: Owner) -> Memory:
    now = workspace.store.memories.get(removed.id)
    if now is None or (now.digest, now.version, now.state) != (removed.digest, removed.version, State.RETIRED):
        raise Refused(f"{removed.slug} has changed since, so this cannot be undone.")
    # This very text was live a moment ago, so the firewall is not asked again.
    draft = save.Draft(now.content, now.provenance, "brought back")
    memory = save.admit(workspace, draft, Author.of(owner).reusing(now.provenance), Screened()).memory
    assert memory
    duplicates.record(workspace, memory, unless=None)
    return memory
