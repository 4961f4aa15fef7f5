"""Record how a memory was used and whether it helped, and the days on which a project was active."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from skillmem.errors import Broken
from skillmem.memory import GLOBAL, Memory, Scope
from skillmem.store import Store
from skillmem.store.database import READER_LOCK_SECONDS

DAY = 86_400
#: A memory that is injected daily gets one piece of evidence in this many seconds.
RELEVANT_INTERVAL_SECONDS = 7 * DAY


class EvidenceKind(StrEnum):
    FIXED = "fixed"  #: a hook saw it given for a failed command, and then that command pass
    FAILED = "failed"  #: a hook saw that command fail again
    CONFIRMED = "confirmed"  #: by the owner
    FAULTED = "faulted"  #: by the owner
    KEPT = "kept"  #: the owner approved it, or took it out of the archive
    SHELVED = "shelved"  #: it was in the archive of the store that it came from
    PRAISED = "praised"  #: by an agent
    BLAMED = "blamed"  #: by an agent
    USED = "used"  #: an agent asked for it by name
    RELEVANT = "relevant"  #: a hook found it relevant. That keeps it from going idle, and earns nothing


_KINDS = frozenset(EvidenceKind)
#: How often one conversation can count for one memory. Any other sign counts once.
_CAPS = {EvidenceKind.BLAMED: 3, EvidenceKind.CONFIRMED: 1_000, EvidenceKind.FAULTED: 1_000, EvidenceKind.KEPT: 1_000}

#: The reports that `reinforce` takes. Only a failure is told apart: the rest are all somebody's word.
REPORTS = ("self_report", "test_passed", "diff_accepted", "user_confirmed", "failure")


class Evidence(NamedTuple):
    id: str  #: the same on every machine, so that evidence adds up as a set
    sign: EvidenceKind
    at: int
    conversation: str  #: a hash


def reported(report: str, *, by_owner: bool) -> EvidenceKind:
    """What a report is worth. An agent that says "user_confirmed" is still an agent."""
    if report == "failure":
        return EvidenceKind.FAULTED if by_owner else EvidenceKind.BLAMED
    return EvidenceKind.CONFIRMED if by_owner else EvidenceKind.PRAISED


def conversation_tag(conversation: str) -> str:
    """Evidence travels between machines, so it names a conversation by a hash."""
    return _short(conversation)


def record(store: Store, memory: Memory, sign: EvidenceKind, conversation: str) -> bool:
    """Record *sign*, unless this conversation has reached its cap."""
    tag = conversation_tag(conversation)
    by_reader = sign in (EvidenceKind.USED, EvidenceKind.RELEVANT)
    with store.transaction(patience=READER_LOCK_SECONDS if by_reader else None):
        seen = sum(item.sign is sign and item.conversation == tag for item in about(store, memory))
        if seen >= _CAPS.get(sign, 1):
            return False
        name = _short(f"{store.meta('store_id')} {memory.id} {sign} {tag} {seen}")
        add(store, memory, [Evidence(name, sign, store.now(), tag)])
        note_clock(store, memory.scope)
    return True


def note_relevant(store: Store, memory: Memory) -> None:
    """Record that *memory* matched the work at hand. It writes once a week at most, and never fails or waits."""
    now = store.now()
    times = [memory.updated_at, *(item.at for item in about(store, memory) if item.sign is EvidenceKind.RELEVANT)]
    if not any(0 <= now - at < RELEVANT_INTERVAL_SECONDS for at in times):
        with suppress(Broken):
            record(store, memory, EvidenceKind.RELEVANT, f"day {now // DAY}")


def add(store: Store, memory: Memory, found: Iterable[Evidence]) -> None:
    rows = [(item.id, memory.id, *item[1:]) for item in found]
    store.db.executemany("INSERT OR IGNORE INTO evidence VALUES (?, ?, ?, ?, ?)", rows)


def about(store: Store, memory: Memory) -> list[Evidence]:
    """Oldest first. A piece whose date is impossible stays where it was recorded: see `dated`."""
    return [item for _, item in dated(store, memory)]


def dated(store: Store, memory: Memory) -> list[tuple[int, Evidence]]:
    """Each piece with the time that orders it: its own, or if a wrong clock gave that, the one of the piece before.

    Otherwise a failure from the future would outlast every later word of the owner.
    """
    query = "SELECT id, kind, at, conversation FROM evidence WHERE memory_id = ? ORDER BY rowid"
    found, latest, now = [], memory.created_at, store.now()
    for name, sign, at, tag in store.db.execute(query, (memory.id,)):
        if sign in _KINDS:  # a later release may know more
            time = at if possible(at, memory, now) else latest
            found.append((time, Evidence(name, EvidenceKind(sign), at, tag)))
            latest = max(latest, time)
    return sorted(found, key=lambda pair: pair[0])


def possible(at: int, memory: Memory, now: int) -> bool:
    """Whether *at* lies in the life of *memory*, give or take what clocks differ by."""
    return memory.created_at - DAY <= at <= now + DAY


def note_activity(store: Store, scope: Scope) -> None:
    """Count today as a day of work in *scope*. Work in any project is a day for the global memories too."""
    day = store.now() // DAY
    if not store.db.execute("SELECT 1 FROM active_days WHERE scope = ? AND day = ?", (scope, day)).get:
        with store.transaction():
            store.db.executemany("INSERT OR IGNORE INTO active_days VALUES (?, ?)", [(scope, day), (GLOBAL, day)])


def note_clock(store: Store, scope: Scope) -> None:
    """Call this in a transaction that dates something in *scope*.

    A clock that is behind gives it a date before days of work that are already over. They are noted now, and
    `active_days` leaves them out.
    """
    day = store.now() // DAY
    if later := store.db.execute("SELECT day FROM active_days WHERE scope = ? AND day > ?", (scope, day)).fetchall():
        store.set_meta(_behind(scope, day), " ".join(str(each) for (each,) in later))


def active_days(store: Store, scope: Scope, since: int, until: int) -> int:
    """The days of work in *scope* after the day of *since*."""
    query = "SELECT count(*) FROM active_days WHERE scope = ? AND day > ? AND day <= ?"
    days = int(store.db.execute(query, (scope, since // DAY, until // DAY)).get)
    noted = (days and store.meta(_behind(scope, since // DAY))) or ""
    return max(days - sum(each.isdecimal() and int(each) <= until // DAY for each in noted.split()), 0)


def _behind(scope: Scope, day: int) -> str:
    return f"clock-behind:{day}:{scope}"


def _short(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:24]
