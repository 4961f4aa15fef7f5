"""Find damage that SQLite's own check misses: a flipped bit in a column's name, a text, or a column of JSON."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import apsw

from skillmem.store import memories, proposals, quarantine, schema
from skillmem.store.rows import Unreadable
from skillmem.store.salvage import TABLES

#: The tables whose rows can fail to decode. A memory's own row never does: it reads as changed instead.
_DECODERS: dict[str, Callable[[tuple[Any, ...]], object]] = {
    "history": memories.decode_version,
    "proposals": proposals.decode,
    "quarantine": quarantine.decode,
}


def intact(db: apsw.Connection) -> bool:
    """Whether every page and table is whole. It may raise what SQLite raises for a corrupt file."""
    return db.execute("PRAGMA integrity_check(1)").get == "ok" and _columns(db) >= _columns(_empty_store())


def quick_check(db: apsw.Connection) -> str:
    """Return the first fault that SQLite's quick check finds, or "ok"."""
    return str(db.execute("PRAGMA quick_check(1)").get)


def raw_memories(db: apsw.Connection) -> Iterator[tuple[Any, ...]]:
    """Return each memory's main columns, not decoded, and whether it has side files, guards or an approval."""
    return db.execute(
        """SELECT id, scope, slug, kind, title, body, tags, topics, files, expires_at, state,
           attachments != '[]' OR deny != '[]' OR deny_edit != '[]' OR id IN (SELECT memory_id FROM approvals)
           FROM memories"""
    )


def sound(db: apsw.Connection) -> bool:
    """Return whether the store is `intact` and every row can be read."""
    if not intact(db):
        return False
    for table in TABLES:
        deque(db.execute(f"SELECT * FROM {table}"), maxlen=0)  # text that is not UTF-8 raises
    return not any(unreadable(db))


def unreadable(db: apsw.Connection) -> Iterator[tuple[str, int]]:
    """The table and row id of each row that cannot be decoded."""
    for table, decode in _DECODERS.items():
        for (rowid,) in db.execute(f"SELECT rowid FROM {table}"):
            try:
                decode(db.execute(f"SELECT * FROM {table} WHERE rowid = ?", (rowid,)).get)
            except (Unreadable, UnicodeDecodeError):
                yield table, rowid


def drop_unreadable(db: apsw.Connection) -> int:
    """Delete the rows that cannot be decoded, and return their number."""
    found = list(unreadable(db))
    for table, rowid in found:
        db.execute(f"DELETE FROM {table} WHERE rowid = ?", (rowid,))
    return len(found)


def _empty_store() -> apsw.Connection:
    schema.migrate(db := apsw.Connection(":memory:"))
    return db


def _columns(db: apsw.Connection) -> set[tuple[Any, ...]]:
    return set(
        db.execute(
            """SELECT t.name, c.* FROM sqlite_schema t, pragma_table_info(t.name) c
               WHERE t.type = 'table' AND t.sql NOT LIKE 'CREATE VIRTUAL%'"""
        )
    )
