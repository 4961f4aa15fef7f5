"""The owner's decisions. Each is about the text that they were shown, and fails if that has changed since."""

from dataclasses import replace
from typing import Any

from skillmem.errors import Refused
from skillmem.memory import LIST_FIELDS, Content, FixedReason, Memory, State
from skillmem.store.proposals import Proposal, ProposalKind
from skillmem.store.quarantine import Held
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write import changes, duplicates, host_allowlist, save, screening
from skillmem.write.author import Author
from skillmem.write.changes import decline, keep, reject
from skillmem.write.held import drop, held_draft, release, suspend
from skillmem.write.outcome import Written
from skillmem.write.save import Draft
from skillmem.write.screening import Screened

__all__ = [
    "accept",
    "approve",
    "can_keep_both",
    "decline",
    "displaced",
    "drop",
    "held_draft",
    "hosts_to_allow",
    "keep",
    "keep_both",
    "merge",
    "merged",
    "prefer",
    "reject",
    "release",
    "replacement",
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
    """Return *kept* with what only *other* has, under the title and kind of the newer one."""
    known = set(kept.body.splitlines())
    body = "\n".join([kept.body.rstrip("\n"), *(line for line in other.body.splitlines() if line not in known)])
    newer = max(kept, other, key=lambda each: (each.updated_at, each.id))
    lists: dict[str, Any] = {
        name: tuple(dict.fromkeys(getattr(kept, name) + getattr(other, name))) for name in LIST_FIELDS
    }
    attachments = tuple(sorted(dict(other.attachments + kept.attachments).items()))
    return replace(kept.content, title=newer.title, kind=newer.kind, body=body, attachments=attachments, **lists)


def merge(workspace: Workspace, kept: Memory, other: Memory, owner: Owner, content: Content | None = None) -> Written:
    """Make one unapproved memory of two, with *content* or else their `merged` text. It keeps the origin of *kept*."""
    with workspace.store.transaction():
        changes.reload_unchanged(workspace, kept)
        changes.reload_unchanged(workspace, other)
        exposure = (*(kept.provenance.exposure or ()), *(other.provenance.exposure or ())) or kept.provenance.exposure
        # A text that a team gave, or that the owner typed, may go to that team unasked. This is neither any more.
        source = kept.provenance.source
        source = "merge" if not source or source.startswith("sync:") else source
        author = Author.of(owner).reusing(replace(kept.provenance, exposure=exposure, source=source))
        content, reason = content or merged(kept, other), f"merged with {other.slug}"
        return save.save(workspace, content, author, reason=reason, supersedes=other, compare=False)


def replacement(workspace: Workspace, proposal: Proposal) -> Memory | None:
    """Return the unapproved memory that *proposal* offers in place of another. It is saved already."""
    if proposal.change is not ProposalKind.SUPERSEDE or proposal.content is None:
        return None
    found = workspace.store.memories.find(proposal.content.scope, proposal.content.slug)
    waits = found and found.state is State.LIVE and found.digest == proposal.content.digest
    return found if found and waits and not workspace.approved(found) else None


def can_keep_both(proposal: Proposal) -> bool:
    """Return whether the proposed text can stand beside the present one: a replacement, or a sync conflict."""
    return bool(proposal.content) and (
        proposal.change is ProposalKind.SUPERSEDE or proposal.reason == FixedReason.AT_ONCE
    )


def hosts_to_allow(workspace: Workspace, held: Held) -> list[str]:
    """Return the hosts that *held* was flagged for and that are not allowed yet."""
    draft, allowed = held_draft(held), host_allowlist.allowed_hosts(workspace)
    return [host for host in screening.hosts_to_allow(draft.content) if host not in allowed] if draft else []


def displaced(workspace: Workspace, draft: Draft) -> list[Memory]:
    """Return the live memories that releasing *draft* would overwrite or supersede."""
    memories = workspace.store.memories
    same_name = memories.find(draft.content.scope, draft.content.slug)
    found = [same_name, memories.get(draft.supersedes) if draft.supersedes else None]
    return list(dict.fromkeys(each for each in found if each and each.state is State.LIVE))
