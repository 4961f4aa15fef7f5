"""The `evidence` and `active_days` tables. `lifecycle.evidence` decides what their rows mean."""

from __future__ import annotations

from collections.abc import Iterable

import apsw

from skillmem.memory import Scope


class EvidenceTable:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def add(self, memory_id: int, pieces: Iterable[tuple[str, str, int, str]]) -> None:
        """Add pieces of (id, kind, time, conversation). One whose id is already stored is skipped."""
        rows = [(piece[0], memory_id, *piece[1:]) for piece in pieces]
        self._db.executemany("INSERT OR IGNORE INTO evidence VALUES (?, ?, ?, ?, ?)", rows)

    def of(self, memory_id: int) -> list[tuple[str, str, int, str]]:
        """Return a memory's pieces, in the order in which they were added."""
        query = "SELECT id, kind, at, conversation FROM evidence WHERE memory_id = ? ORDER BY rowid"
        return list(self._db.execute(query, (memory_id,)))

    def set_kinds(self, kinds: Iterable[tuple[str, str]]) -> None:
        """Change the kind of stored pieces, given as (kind, id)."""
        self._db.executemany("UPDATE evidence SET kind = ? WHERE id = ?", list(kinds))

    def count(self, memory_id: int) -> int:
        return int(self._db.execute("SELECT count(*) FROM evidence WHERE memory_id = ?", (memory_id,)).get)

    def last_row(self) -> tuple[int, str] | None:
        """Return the row number and id of the newest piece."""
        return self._db.execute("SELECT rowid, id FROM evidence ORDER BY rowid DESC LIMIT 1").get or None

    def memories_since(self, row: tuple[int, str], *, skip_prefix: str) -> list[tuple[Scope, str]]:
        """Return the scope and slug of each memory that gained evidence after *row*, which `last_row` gave.

        Pieces whose id starts with *skip_prefix* do not count. An erasure renumbers the rows, and then all are new.
        """
        number, piece_id = row
        if self._db.execute("SELECT id FROM evidence WHERE rowid = ?", (number,)).get != piece_id:
            number = 0
        new = "SELECT memory_id FROM evidence WHERE rowid > ? AND id NOT LIKE ?"
        query = f"SELECT scope, slug FROM memories WHERE id IN ({new})"
        return list(self._db.execute(query, (number, f"{skip_prefix}%")))


class ActiveDays:
    """The days on which work was done in each scope, counted from 1970."""

    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def has(self, scope: Scope, day: int) -> bool:
        return bool(self._db.execute("SELECT 1 FROM active_days WHERE scope = ? AND day = ?", (scope, day)).get)

    def add(self, scopes: Iterable[Scope], day: int) -> None:
        self._db.executemany("INSERT OR IGNORE INTO active_days VALUES (?, ?)", [(scope, day) for scope in scopes])

    def after(self, scope: Scope, day: int) -> list[int]:
        rows = self._db.execute("SELECT day FROM active_days WHERE scope = ? AND day > ?", (scope, day))
        return [later for (later,) in rows]

    def count(self, scope: Scope, after: int, until: int) -> int:
        query = "SELECT count(*) FROM active_days WHERE scope = ? AND day > ? AND day <= ?"
        return int(self._db.execute(query, (scope, after, until)).get)
