"""The owner's decisions. Each is about the text that they were shown, and fails if that has changed since."""

from dataclasses import replace

from skillmem.errors import Refused
from skillmem.memory import Content, Memory, State
from skillmem.store.proposals import Proposal, ProposalKind
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write import changes, duplicates, save
from skillmem.write.author import Author
from skillmem.write.changes import decline, keep, reject
from skillmem.write.held import drop, held_draft, release, suspend
from skillmem.write.outcome import Written
from skillmem.write.save import Draft
from skillmem.write.screening import Screened

__all__ = [
    "accept",
    "approve",
    "decline",
    "drop",
    "held_draft",
    "keep",
    "keep_both",
    "merge",
    "merged",
    "prefer",
    "reject",
    "release",
    "suspend",
    "untrust",
]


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
        changes.drop_proposal(workspace, proposal)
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


def keep_both(workspace: Workspace, one: Memory, other: Memory, owner: Owner) -> None:
    duplicates.dismiss(workspace, one, other)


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
        author = Author.of(owner).reusing(replace(kept.provenance, exposure=exposure, source=source))
        reason = f"merged with {other.slug}"
        return save.save(workspace, merged(kept, other), author, reason=reason, supersedes=other, compare=False)
