"""The derived tables in the store: words, and the files and commands that memories name. Live memories only."""

from __future__ import annotations

import os

from skillmem.memory import Memory, State
from skillmem.recall.passages import split
from skillmem.recall.terms import foreign, terms
from skillmem.store import Store

#: Raise it whenever the tables or the terms of a text change.
VERSION = "1"
#: A passage's row is its memory's id, shifted by this, plus its number.
SHIFT = 12
_PASSAGE = 2000

_TABLES = """
DROP TABLE IF EXISTS recall_words;
DROP TABLE IF EXISTS recall_memories;
CREATE VIRTUAL TABLE recall_words USING fts5(title, body, tokenize = ascii);
CREATE TABLE recall_memories (
    id INTEGER PRIMARY KEY, scope TEXT NOT NULL, kind TEXT NOT NULL, digest TEXT NOT NULL,
    foreign_script INTEGER NOT NULL
) STRICT;
"""


def ready(store: Store) -> bool:
    tables = store.db.execute("SELECT count(*) FROM sqlite_schema WHERE name IN ('recall_words', 'recall_memories')")
    return bool(tables.get == 2) and (store.meta("recall_index") or "").split(" ")[0] == VERSION


def ensure(store: Store) -> None:
    """Build the tables if they are missing or old."""
    if not ready(store):
        with store.transaction():
            if not ready(store):
                rebuild(store)


def update(store: Store, memory: Memory) -> None:
    """Make the index agree with *memory*, inside the transaction that changed it."""
    remove(store, memory.id)
    if memory.state is State.LIVE:
        _add(store, memory)


def remove(store: Store, memory_id: int) -> None:
    ensure(store)
    store.db.execute("DELETE FROM recall_memories WHERE id = ?", (memory_id,))
    if store.db.changes():
        first = memory_id << SHIFT
        store.db.execute("DELETE FROM recall_words WHERE rowid >= ? AND rowid < ?", (first, first + (1 << SHIFT)))


def rebuild(store: Store) -> int:
    """Index every live memory afresh, and return how many there are."""
    with store.transaction():
        store.db.execute(_TABLES).fetchall()
        count = 0
        for memory in store.memories.where("state = 'live' ORDER BY id"):
            _add(store, memory)
            count += 1
        store.set_meta("recall_index", f"{VERSION} {os.urandom(8).hex()}")
    return count


def purge(store: Store) -> None:
    """Rewrite the word index, which otherwise keeps removed terms in its pages. The caller then empties the WAL."""
    with store.transaction():
        ensure(store)
        store.db.execute("INSERT INTO recall_words (recall_words) VALUES ('optimize')")


def _add(store: Store, memory: Memory) -> None:
    script = foreign(memory.title) or foreign(memory.body)
    row = (memory.id, memory.scope, str(memory.kind), memory.digest, script)
    store.db.execute("INSERT INTO recall_memories VALUES (?, ?, ?, ?, ?)", row)
    title = " ".join(terms(memory.title))
    for number, passage in enumerate(split(memory.body, _PASSAGE)[: 1 << SHIFT]):
        labels = "" if number else " ".join((memory.slug, *memory.tags, *memory.topics, *memory.files))
        values = ((memory.id << SHIFT) + number, title, " ".join(terms(f"{passage} {labels}")))
        store.db.execute("INSERT INTO recall_words (rowid, title, body) VALUES (?, ?, ?)", values)
