"""Give a local change a revision. Damage to the store must not count as a change."""

from __future__ import annotations

from skillmem.store.journal import JournalEvent
from skillmem.sync.documents import GONE, Revision, fingerprint_of
from skillmem.sync.items import SyncItem

#: The journal's events that take a memory's row away, and all that give it a text or a state.
_TAKEN_AWAY = (JournalEvent.ERASED, JournalEvent.MOVED)
_CHANGES: tuple[JournalEvent, ...] = (*_TAKEN_AWAY, JournalEvent.WRITTEN, JournalEvent.FOUND)
_CHANGES += (JournalEvent.RETIRED, JournalEvent.SUPERSEDED, JournalEvent.SUSPENDED)


def caught_up(item: SyncItem, last: Revision | None) -> Revision | None:
    """The revision of the memory as it is here, where it was *last* at the last look. None if it has none."""
    now = fingerprint_of(item.live)
    if last is None:
        last = Revision.after(fingerprint_of(item.memory)) if item.memory else None
        return _after(last, now) if last and last.fingerprint != now else last
    if last.fingerprint == now:
        return last
    cause = _last_change(item)
    if item.memory is None and cause not in _TAKEN_AWAY:
        return None  # its row was lost, and the remote's copy restores it
    if cause == JournalEvent.FOUND:  # a repair may have taken the row from a backup
        if earlier := next((name for name in last.follows if name.startswith(now)), None):
            return Revision(earlier)
        if now != GONE:  # it may be the older or the newer, so it stands beside *last* and the two go to review
            return Revision.after(now, last.follows)
    return _after(last, now)


def _after(last: Revision, fingerprint: str) -> Revision:
    # A removal also covers a copy of the same text that another machine came by on its own.
    copies = [Revision.after(last.fingerprint).id] if fingerprint == GONE else []
    return Revision.after(fingerprint, [*last.line, *copies])


def _last_change(item: SyncItem) -> str:
    events = [each.event for each in item.store.journal.entries(subject=item.subject) if each.event in _CHANGES]
    return events[-1] if events else ""
