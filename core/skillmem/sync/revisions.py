"""Give a local change a revision. Damage to the store must not count as a change."""

from __future__ import annotations

from skillmem.store.journal import JournalEvent
from skillmem.sync.documents import GONE, Revision, fingerprint_of
from skillmem.sync.items import SyncItem

#: The journal events that delete a memory's row, and all those that change its text or state.
_ROW_DELETED = (JournalEvent.ERASED, JournalEvent.MOVED)
_CHANGES: tuple[JournalEvent, ...] = (*_ROW_DELETED, JournalEvent.WRITTEN, JournalEvent.FOUND)
_CHANGES += (JournalEvent.RETIRED, JournalEvent.SUPERSEDED, JournalEvent.SUSPENDED)


def current_revision(item: SyncItem, last: Revision | None) -> Revision | None:
    """Return the memory's local revision, or None. *last* is its revision at the last pass."""
    now = fingerprint_of(item.live)
    if last is None:
        last = Revision.after(fingerprint_of(item.memory)) if item.memory else None
        return _after(last, now) if last and last.fingerprint != now else last
    if last.fingerprint == now:
        return last
    cause = _last_change(item)
    if item.memory is None and cause not in _ROW_DELETED:
        return None  # its row was lost, and the remote's copy restores it
    if cause == JournalEvent.FOUND:  # a repair may have taken the row from a backup
        if earlier := next((name for name in last.follows if name.startswith(now)), None):
            return Revision(earlier)
        if now != GONE:  # it may be older or newer than *last*, so make it a conflict
            return Revision.after(now, last.follows)
    return _after(last, now)


def _after(last: Revision, fingerprint: str) -> Revision:
    # A removal also covers a copy of the same text that another machine created independently.
    copies = [Revision.after(last.fingerprint).id] if fingerprint == GONE else []
    return Revision.after(fingerprint, [*last.line, *copies])


def _last_change(item: SyncItem) -> str:
    events = [each.event for each in item.store.journal.entries(subject=item.subject) if each.event in _CHANGES]
    return events[-1] if events else ""
