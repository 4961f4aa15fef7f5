"""Which of the approvals that a file claims count here. Being able to push must not be enough to plant a rule."""

from __future__ import annotations

from skillmem.memory import Content
from skillmem.sync.documents import MemoryFile
from skillmem.sync.items import SyncItem
from skillmem.trust.approvals import Approval


def standing(entry: SyncItem) -> list[Approval]:
    """The approvals that count for the memory as it is here."""
    approvals, live = entry.workspace.approvals, entry.live
    return [each for each in approvals.stored(live) if approvals.flaw(each, live) is None] if live else []


def counting(entry: SyncItem, document: MemoryFile, approved_at: int) -> list[Approval]:
    """Those of *document* that approve its text here. The latest to have counted was signed at *approved_at*."""
    content, keys = document.content, entry.workspace.approvals.keys
    return [
        approval
        for approval in document.approvals
        if content
        and keys.accepts(approval.key, entry.scope)
        and approval.signs(content)
        and is_for_this_project(entry, approval)
        and not is_withdrawn(entry, approval)
        and is_current(entry, approval, content, approved_at)
        and not _is_anothers(entry, approval)
    ]


def is_for_this_project(entry: SyncItem, approval: Approval) -> bool:
    return approval.scope in entry.link.folders.signed_as(entry.scope)


def is_withdrawn(entry: SyncItem, approval: Approval) -> bool:
    return entry.link.notices.withdraws(approval, entry.scope)


def is_current(entry: SyncItem, approval: Approval, content: Content, approved_at: int) -> bool:
    """An older text cannot be rolled back in, even by someone who keeps its withdrawal from us."""
    # *approved_at* is never past this machine's clock, which may be behind the signers'.
    if entry.live and (times := [each.signed_at for each in standing(entry)]):
        return entry.live.digest == content.digest or approval.signed_at > max(approved_at, *times)
    return approval.signed_at >= approved_at


def record(entry: SyncItem, approvals: list[Approval]) -> None:
    """Keep those of *approvals* that are new and sign the text as it was stored."""
    known = {each.id for each in standing(entry)}
    for approval in {each.id: each for each in approvals if each.id not in known}.values():
        if entry.live and approval.signs(entry.live):
            entry.workspace.approvals.record(entry.live, approval, entry.link.source)
            entry.received = True


def to_send(entry: SyncItem, theirs: MemoryFile | None) -> tuple[Approval, ...]:
    """Ours, and those of *theirs* that sign the same text: other machines accept other keys."""
    live, withdrawn = entry.live, entry.workspace.approvals.ledger.withdrawn()
    others = [each for each in (theirs.approvals if theirs else ()) if live and each.signs(live)]
    return tuple(sorted({each for each in (*others, *standing(entry)) if each.id not in withdrawn}))


def _is_anothers(entry: SyncItem, approval: Approval) -> bool:
    """A signer chooses the id, and must not take over another memory's."""
    holder = entry.store.db.execute("SELECT memory_id FROM approvals WHERE id = ?", (approval.id,)).get
    return holder is not None and (entry.memory is None or holder != entry.memory.id)
