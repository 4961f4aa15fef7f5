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
#: How often one conversation can count for one memory. Any other kind counts once.
_CAPS = {EvidenceKind.BLAMED: 3, EvidenceKind.CONFIRMED: 1_000, EvidenceKind.FAULTED: 1_000, EvidenceKind.KEPT: 1_000}

#: The reports that `reinforce` takes. All but `failure` are treated alike, because none can be verified.
REPORTS = ("self_report", "test_passed", "diff_accepted", "user_confirmed", "failure")


class Evidence(NamedTuple):
    id: str  #: the same on every machine, so that evidence adds up as a set
    kind: EvidenceKind
    at: int
    conversation: str  #: a hash


def reported(report: str, *, by_owner: bool) -> EvidenceKind:
    """Return the kind of evidence for *report*. An agent that says "user_confirmed" is still an agent."""
    if report == "failure":
        return EvidenceKind.FAULTED if by_owner else EvidenceKind.BLAMED
    return EvidenceKind.CONFIRMED if by_owner else EvidenceKind.PRAISED


def conversation_tag(conversation: str) -> str:
    """Hash a conversation's id, because evidence is synced to other machines."""
    return _short_hash(conversation)


def record(store: Store, memory: Memory, kind: EvidenceKind, conversation: str) -> bool:
    """Record evidence of *kind*, unless this conversation has reached its cap."""
    tag = conversation_tag(conversation)
    by_reader = kind in (EvidenceKind.USED, EvidenceKind.RELEVANT)
    with store.transaction(timeout=READER_LOCK_SECONDS if by_reader else None):
        seen = sum(item.kind is kind and item.conversation == tag for item in about(store, memory))
        if seen >= _CAPS.get(kind, 1):
            return False
        name = _short_hash(f"{store.meta('store_id')} {memory.id} {kind} {tag} {seen}")
        add(store, memory, [Evidence(name, kind, store.now(), tag)])
        note_clock(store, memory.scope)
    return True


def note_relevant(store: Store, memory: Memory) -> None:
    """Record that *memory* matched the work at hand. It writes once a week at most, and never fails or waits."""
    now = store.now()
    times = [memory.updated_at, *(item.at for item in about(store, memory) if item.kind is EvidenceKind.RELEVANT)]
    if not any(0 <= now - at < RELEVANT_INTERVAL_SECONDS for at in times):
        with suppress(Broken):
            record(store, memory, EvidenceKind.RELEVANT, f"day {now // DAY}")


def add(store: Store, memory: Memory, found: Iterable[Evidence]) -> None:
    store.evidence.add(memory.id, found)


def about(store: Store, memory: Memory) -> list[Evidence]:
    """Return the memory's evidence, oldest first. See `dated` for impossible dates."""
    return [item for _, item in dated(store, memory)]


def dated(store: Store, memory: Memory) -> list[tuple[int, Evidence]]:
    """Return each piece with its sort time. A piece that a wrong clock dated takes the time of the one before.

    Otherwise a failure dated in the future would outrank everything that the owner reports later.
    """
    found, latest, now = [], memory.created_at, store.now()
    for name, kind, at, tag in store.evidence.of(memory.id):
        if kind in _KINDS:  # a later release may know more
            time = at if possible(at, memory, now) else latest
            found.append((time, Evidence(name, EvidenceKind(kind), at, tag)))
            latest = max(latest, time)
    return sorted(found, key=lambda pair: pair[0])


def possible(at: int, memory: Memory, now: int) -> bool:
    """Return whether *at* is within the life of *memory*, with a day's margin for clock differences."""
    return memory.created_at - DAY <= at <= now + DAY


def note_activity(store: Store, scope: Scope) -> None:
    """Count today as a day of work in *scope*. Work in any project is a day for the global memories too."""
    day = store.now() // DAY
    if not store.active_days.has(scope, day):
        with store.transaction():
            store.active_days.add([scope, GLOBAL], day)


def note_clock(store: Store, scope: Scope) -> None:
    """Record the active days that are later than today, which exist if the clock is behind.

    Call this in a transaction that dates something in *scope*. `active_days` then leaves those days out.
    """
    day = store.now() // DAY
    if later := store.active_days.after(scope, day):
        store.set_meta(_clock_behind_key(scope, day), " ".join(map(str, later)))


def active_days(store: Store, scope: Scope, since: int, until: int) -> int:
    """The days of work in *scope* after the day of *since*."""
    days = store.active_days.count(scope, since // DAY, until // DAY)
    noted = (days and store.meta(_clock_behind_key(scope, since // DAY))) or ""
    return max(days - sum(each.isdecimal() and int(each) <= until // DAY for each in noted.split()), 0)


def _clock_behind_key(scope: Scope, day: int) -> str:
    return f"clock-behind:{day}:{scope}"


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:24]
