"""Check the approvals in a synced file. Being able to push must not be enough to plant a rule."""

from __future__ import annotations

from skillmem.memory import Content
from skillmem.sync.documents import MemoryFile
from skillmem.sync.items import SyncItem
from skillmem.trust.approvals import Approval


def valid_stored(item: SyncItem) -> list[Approval]:
    """Return the valid approvals of the stored memory."""
    approvals, live = item.workspace.approvals, item.live
    return [each for each in approvals.stored(live) if approvals.flaw(each, live) is None] if live else []


def valid_incoming(item: SyncItem, document: MemoryFile, approved_at: int) -> list[Approval]:
    """Return the approvals in *document* that are valid here. *approved_at* is when the last valid one was signed."""
    content, keys = document.content, item.workspace.approvals.keys
    return [
        approval
        for approval in document.approvals
        if content
        and keys.accepts(approval.key, item.scope)
        and approval.signs(content)
        and is_for_this_project(item, approval)
        and not is_withdrawn(item, approval)
        and is_current(item, approval, content, approved_at)
        and not _id_is_taken(item, approval)
    ]


def is_for_this_project(item: SyncItem, approval: Approval) -> bool:
    return approval.scope in item.context.folders.signed_as(item.scope)


def is_withdrawn(item: SyncItem, approval: Approval) -> bool:
    return item.context.notices.withdraws(approval, item.scope)


def is_current(item: SyncItem, approval: Approval, content: Content, approved_at: int) -> bool:
    """Return whether *approval* is recent enough.

    This stops a rollback, even by someone who hides a withdrawal from us.
    """
    # *approved_at* is never past this machine's clock, which may be behind the signers'.
    if item.live and (times := [each.signed_at for each in valid_stored(item)]):
        return item.live.digest == content.digest or approval.signed_at > max(approved_at, *times)
    return approval.signed_at >= approved_at


def record(item: SyncItem, approvals: list[Approval]) -> None:
    """Store those of *approvals* that are new and match the stored text."""
    known = {each.id for each in valid_stored(item)}
    for approval in {each.id: each for each in approvals if each.id not in known}.values():
        if item.live and approval.signs(item.live):
            item.workspace.approvals.record(item.live, approval, item.context.source)
            item.received = True


def to_send(item: SyncItem, theirs: MemoryFile | None) -> tuple[Approval, ...]:
    """Return our approvals, and those in *theirs* for the same text: other machines accept other keys."""
    live, withdrawn = item.live, item.workspace.approvals.ledger.withdrawn()
    others = [each for each in (theirs.approvals if theirs else ()) if live and each.signs(live)]
    return tuple(sorted({each for each in (*others, *valid_stored(item)) if each.id not in withdrawn}))


def _id_is_taken(item: SyncItem, approval: Approval) -> bool:
    """Return whether the approval's id belongs to another memory. A signer chooses ids, and must not take one over."""
    holder = item.store.approvals.memory_id_of(approval.id)
    return holder is not None and (item.memory is None or holder != item.memory.id)
