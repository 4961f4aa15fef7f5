"""Check the approvals in a synced file. Being able to push must not be enough to plant a rule."""

from __future__ import annotations

from skillmem.memory import Content
from skillmem.sync.documents import MemoryFile
from skillmem.sync.items import SyncItem
from skillmem.trust.approvals import Approval


def standing(item: SyncItem) -> list[Approval]:
    """The approvals that count for the memory as it is here."""
    approvals, live = item.workspace.approvals, item.live
    return [each for each in approvals.stored(live) if approvals.flaw(each, live) is None] if live else []


def counting(item: SyncItem, document: MemoryFile, approved_at: int) -> list[Approval]:
    """Those of *document* that approve its text here. The latest to have counted was signed at *approved_at*."""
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
        and not _is_anothers(item, approval)
    ]


def is_for_this_project(item: SyncItem, approval: Approval) -> bool:
    return approval.scope in item.context.folders.signed_as(item.scope)


def is_withdrawn(item: SyncItem, approval: Approval) -> bool:
    return item.context.notices.withdraws(approval, item.scope)


def is_current(item: SyncItem, approval: Approval, content: Content, approved_at: int) -> bool:
    """An older text cannot be rolled back in, even by someone who keeps its withdrawal from us."""
    # *approved_at* is never past this machine's clock, which may be behind the signers'.
    if item.live and (times := [each.signed_at for each in standing(item)]):
        return item.live.digest == content.digest or approval.signed_at > max(approved_at, *times)
    return approval.signed_at >= approved_at


def record(item: SyncItem, approvals: list[Approval]) -> None:
    """Keep those of *approvals* that are new and sign the text as it was stored."""
    known = {each.id for each in standing(item)}
    for approval in {each.id: each for each in approvals if each.id not in known}.values():
        if item.live and approval.signs(item.live):
            item.workspace.approvals.record(item.live, approval, item.context.source)
            item.received = True


def to_send(item: SyncItem, theirs: MemoryFile | None) -> tuple[Approval, ...]:
    """Ours, and those of *theirs* that sign the same text: other machines accept other keys."""
    live, withdrawn = item.live, item.workspace.approvals.ledger.withdrawn()
    others = [each for each in (theirs.approvals if theirs else ()) if live and each.signs(live)]
    return tuple(sorted({each for each in (*others, *standing(item)) if each.id not in withdrawn}))


def _is_anothers(item: SyncItem, approval: Approval) -> bool:
    """A signer chooses the id, and must not take over another memory's."""
    holder = item.store.db.execute("SELECT memory_id FROM approvals WHERE id = ?", (approval.id,)).get
    return holder is not None and (item.memory is None or holder != item.memory.id)
