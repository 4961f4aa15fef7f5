"""Writes that the firewall holds for a person: ours and the gateway's. Each step is journalled."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any, NamedTuple

import apsw

from skillmem.errors import NotFound, Refused
from skillmem.memory import Scope
from skillmem.store.journal import Journal, JournalEvent
from skillmem.store.rows import decoding


class Route(StrEnum):
    STORE = "store"
    GATEWAY = "gateway"


class HeldStatus(StrEnum):
    HELD = "held"
    RELEASED = "released"
    DROPPED = "dropped"


class Held(NamedTuple):
    id: str
    created_at: int
    route: Route
    scope: Scope
    origin: str
    payload: str  #: JSON; empty once dropped
    sha256: str
    findings: tuple[str, ...]  #: such as `MW003:HIGH`
    status: HeldStatus


def payload_hash(payload: str) -> str:
    return hashlib.sha256(payload.encode()).hexdigest()


class Quarantine:
    """The held writes. Call the methods that change them inside a transaction."""

    def __init__(self, db: apsw.Connection, journal: Journal, now: Callable[[], int]) -> None:
        self._db = db
        self._journal = journal
        self._now = now

    def hold(
        self, route: Route, scope: Scope, origin: str, payload: str, findings: Iterable[str], **detail: object
    ) -> Held:
        """Hold *payload*. One that is held already keeps its entry, so that a retry adds no work."""
        sha256, found = payload_hash(payload), tuple(dict.fromkeys(findings))
        twins = self._where("sha256 = ? AND route = ? AND status = 'held'", sha256, route)
        held = Held(
            f"q{os.urandom(4).hex()}", self._now(), route, scope, origin, payload, sha256, found, HeldStatus.HELD
        )
        if twins:
            held = twins[0]
        else:
            row = (*held[:7], json.dumps(found), held.status)
            self._db.execute("INSERT INTO quarantine VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        self._journal.append(JournalEvent.HELD, held.id, sha256, origin, route=route, findings=found, **detail)
        return held

    def get(self, held_id: str) -> Held:
        if found := self._where("id = ?", held_id):
            return found[0]
        raise NotFound("No quarantine entry has that id. `skillmem quarantine list` shows them.")

    def entries(self, status: HeldStatus | None = HeldStatus.HELD) -> list[Held]:
        """Oldest first."""
        return self._where("status = ?", status) if status else self._where("1")

    def take(self, held_id: str) -> Held:
        """Return the entry. Raise Refused unless it is still held and matches the journal's hash."""
        held = self.get(held_id)
        events = list(self._journal.entries(subject=held.id))
        settled = next(
            (entry.event for entry in events if entry.event in (HeldStatus.RELEASED, HeldStatus.DROPPED)), None
        )
        if settled or held.status is not HeldStatus.HELD:
            raise Refused(f"{held.id} was already {settled or held.status}.")
        if not events or events[0].digest != payload_hash(held.payload):
            raise Refused(f"{held.id} was changed after it was held, so it can only be dropped.")
        return held

    def settle(self, held: Held, status: HeldStatus, **detail: object) -> None:
        """Record the owner's decision, and drop the text: a released one is in its store by now."""
        self._db.execute("UPDATE quarantine SET status = ?, payload = '' WHERE id = ?", (status, held.id))
        self._journal.append(status, held.id, held.sha256, held.origin, route=held.route, **detail)

    def _where(self, condition: str, *bindings: str) -> list[Held]:
        rows = self._db.execute(f"SELECT * FROM quarantine WHERE {condition} ORDER BY rowid", bindings)
        return [decode(row) for row in list(rows)]


def decode(row: tuple[Any, ...]) -> Held:
    name, at, route, scope, origin, payload, sha256, findings, status = row
    with decoding("a held write"):
        return Held(
            name, at, Route(route), scope, origin, payload, sha256, tuple(json.loads(findings)), HeldStatus(status)
        )
