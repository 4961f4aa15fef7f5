"""Keep two different memories that have one slug, by giving one of them another."""

from dataclasses import replace

from skillmem.memory import MAX_SLUG_CHARS, Content, Memory
from skillmem.recall import index
from skillmem.store.erasures import fingerprint_of
from skillmem.store.journal import JournalEvent, subject_of
from skillmem.store.proposals import Proposal
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write import changes, save
from skillmem.write.author import Author
from skillmem.write.outcome import Written


def with_hashed_slug(content: Content) -> Content:
    """Return *content* under a slug that ends in its hash, so that every machine chooses the same one."""
    return replace(content.content, slug=f"{content.slug[: MAX_SLUG_CHARS - 7]}-{fingerprint_of(content)[:6]}")


def rename_aside(workspace: Workspace, memory: Memory) -> Memory | None:
    """Rename *memory*, with its history and evidence, inside a transaction. None if that would lose something.

    An approval signs the slug. One by this machine's key is signed again, unless that needs the passphrase.
    """
    store, approvals, content = workspace.store, workspace.approvals, with_hashed_slug(memory)
    signers = {each.key for each in approvals.stored(memory) if approvals.flaw(each, memory) is None}
    if signers and (approvals.keys.public not in signers or approvals.keys.locked):
        return None
    if store.memories.find(content.scope, content.slug) or store.proposals.exists(memory):
        return None
    approvals.withdraw(memory)
    origin = memory.provenance.origin
    store.journal.append(JournalEvent.MOVED, subject_of(memory), memory.digest, origin)
    renamed = store.memories.replace(memory, content, memory.provenance, "another machine had used its slug")
    store.proposals.follow(memory, renamed)
    index.update(store, renamed)
    store.journal.append(JournalEvent.WRITTEN, subject_of(renamed), renamed.digest, origin, reused=True)
    if signers:
        approvals.grant(renamed, approvals.keys.unlock(), "rename")
    return renamed


def keep_both(workspace: Workspace, proposal: Proposal, owner: Owner) -> Written:
    """Save the text of a proposed edit as a memory of its own, and leave the one that it was proposed for."""
    assert proposal.content
    with workspace.store.transaction():
        written = save.save(
            workspace, with_hashed_slug(proposal.content), Author.of(owner).reusing(proposal.provenance)
        )
        changes.drop_proposal(workspace, proposal)
    return written
