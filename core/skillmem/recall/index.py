"""The search index in the store: the words of each passage, and the files that memories name. Live memories only."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import apsw

from skillmem.errors import Broken
from skillmem.memory import Memory, State
from skillmem.recall import paths
from skillmem.recall.passages import SHIFT, passages
from skillmem.recall.terms import foreign, terms
from skillmem.store import Store
from skillmem.store.database import Damaged
from skillmem.store.memories import Selection

#: Raise it whenever the tables, the passages or the terms of a text change.
VERSION = 3

_TABLE_NAMES = ("recall_terms", "recall_words", "recall_passages", "recall_files", "recall_memories", "recall_totals")
#: A hook has time to index about this many characters. One that tried more would be killed, and start again each time.
_HOOK_INDEX_CHARS = 1_000_000
_BATCH = 200
_TABLES = """
CREATE TABLE recall_totals (
    version INTEGER NOT NULL, build TEXT NOT NULL, changes INTEGER NOT NULL,
    memories INTEGER NOT NULL, foreign_script INTEGER NOT NULL, passages INTEGER NOT NULL, terms INTEGER NOT NULL
) STRICT;
CREATE TABLE recall_memories (
    id INTEGER PRIMARY KEY, scope TEXT NOT NULL, kind TEXT NOT NULL, digest TEXT NOT NULL,
    foreign_script INTEGER NOT NULL, change INTEGER NOT NULL
) STRICT;
CREATE INDEX recall_memories_by_change ON recall_memories (change);
CREATE INDEX recall_memories_by_scope ON recall_memories (scope, kind, foreign_script);
CREATE TABLE recall_passages (
    id INTEGER PRIMARY KEY, terms INTEGER NOT NULL, title TEXT NOT NULL, body TEXT NOT NULL
) STRICT;
CREATE VIRTUAL TABLE recall_words USING fts5(
    title, body, content = recall_passages, content_rowid = id, tokenize = ascii
);
CREATE VIRTUAL TABLE recall_terms USING fts5vocab(recall_words, row);
CREATE TABLE recall_files (
    key TEXT NOT NULL, memory_id INTEGER NOT NULL, pattern TEXT NOT NULL, weight REAL NOT NULL,
    PRIMARY KEY (key, memory_id, pattern)
) STRICT, WITHOUT ROWID;
CREATE INDEX recall_files_by_memory ON recall_files (memory_id);
"""

#: For each store inside `in_bulk`, the first id whose words are still to be indexed.
_FIRST_IN_BULK: dict[Store, int] = {}


class Totals(NamedTuple):
    version: int
    build: str  #: differs after each rebuild
    changes: int  #: counts up; a memory's row keeps the number of the change that wrote it
    memories: int
    foreign: int  #: memories in another script than Latin
    passages: int
    terms: int


#: Stands for an index that has not been looked at yet.
UNREAD = Totals(0, "", 0, 0, 0, 0, 0)


class Outdated(Broken):
    def __init__(self) -> None:
        super().__init__("The word index has to be built again, which takes too long here. Run `skillmem reindex`.")


def ensure(store: Store, *, hurried: bool = False) -> Totals:
    """Build the tables if they are missing or old. A *hurried* caller gets Outdated in place of a long wait."""
    if (found := _totals(store)) is None:
        if hurried:
            _require_small(store)
        with store.transaction():
            if _totals(store) is None:  # another process may have been quicker
                rebuild(store)
            found = _totals(store)
    assert found
    return found


def mend(store: Store) -> None:
    """Rebuild the tables if their counts differ from the store's. No search would notice that."""
    with store.db:  # one snapshot
        totals = _totals(store)
        query = """SELECT (SELECT count(*) FROM recall_memories), (SELECT count(*) FROM recall_passages),
                   (SELECT count(*) FROM recall_words_docsize), count(*) FROM memories WHERE state = 'live'"""
        sound = totals and store.db.execute(query).get == (totals.memories, *[totals.passages] * 2, totals.memories)
    if totals and not sound:
        rebuild(store)


def damaged(error: apsw.Error) -> bool:
    """Return whether `rebuild` fixes *error*. A corrupt page needs `repair`: a write could damage others."""
    return isinstance(error, apsw.SQLError) or getattr(error, "extendedresult", 0) == apsw.SQLITE_CORRUPT_VTAB


@contextmanager
def in_bulk(store: Store) -> Iterator[None]:
    """Inside a transaction: index the words of new memories together, at the end.

    FTS5 writes a segment at every savepoint, and an import has one for each memory.
    """
    ensure(store)
    _FIRST_IN_BULK[store] = first = int(store.db.execute("SELECT coalesce(max(id), 0) + 1 FROM memories").get)
    try:
        yield
    finally:
        del _FIRST_IN_BULK[store]
    store.db.execute(
        "INSERT INTO recall_words (rowid, title, body) SELECT id, title, body FROM recall_passages WHERE id >= ?",
        (first << SHIFT,),
    )


def _is_deferred(store: Store, memory_id: int) -> bool:
    return store in _FIRST_IN_BULK and memory_id >= _FIRST_IN_BULK[store]


def update(store: Store, memory: Memory) -> None:
    """Make the index agree with *memory*, inside the transaction that changed it."""
    remove(store, memory.id)
    if memory.state is State.LIVE:
        _add(store, memory)


def remove(store: Store, memory_id: int) -> None:
    if store not in _FIRST_IN_BULK:
        ensure(store)
    db = store.db
    script = db.execute("SELECT foreign_script FROM recall_memories WHERE id = ?", (memory_id,)).get
    if script is None:
        return
    span = memory_id << SHIFT, (memory_id + 1) << SHIFT
    rows = list(db.execute("DELETE FROM recall_passages WHERE id >= ? AND id < ? RETURNING *", span))
    db.executemany(
        "INSERT INTO recall_words (recall_words, rowid, title, body) VALUES ('delete', ?, ?, ?)",
        [] if _is_deferred(store, memory_id) else [(row[0], *row[2:]) for row in rows],
    )
    db.execute("DELETE FROM recall_files WHERE memory_id = ?", (memory_id,))
    db.execute("DELETE FROM recall_memories WHERE id = ?", (memory_id,))
    _update_totals(store, -1, -script, -len(rows), -sum(row[1] for row in rows))


def rebuild(store: Store, *, hurried: bool = False) -> int:
    """Index every live memory afresh, and return how many there are. *hurried* is as for `ensure`."""
    if hurried:
        _require_small(store)
    with store.transaction():
        store.db.execute("".join(f"DROP TABLE IF EXISTS {name};" for name in _TABLE_NAMES) + _TABLES).fetchall()
        store.db.execute("INSERT INTO recall_totals VALUES (?, ?, 0, 0, 0, 0, 0)", (VERSION, os.urandom(8).hex()))
        live = sorted(store.memories.ids(Selection()))
        for start in range(0, len(live), _BATCH):
            for memory in store.memories.many(live[start : start + _BATCH]):
                _add(store, memory)
        if (totals := _totals(store)) is None:
            raise Damaged(store.home.store, "has lost track of its tables")
        return totals.memories


def purge(store: Store) -> None:
    """Rewrite the word index, which otherwise keeps removed terms in its pages. The caller then empties the WAL."""
    with store.transaction():
        ensure(store)
        # `optimize` would do, but for an index of one segment, which it leaves as it is.
        store.db.execute("INSERT INTO recall_words (recall_words) VALUES ('rebuild')")


def _totals(store: Store) -> Totals | None:
    """Return the index's totals, or None if its tables are missing or from another release."""
    present = store.db.execute(f"SELECT count(*) FROM sqlite_schema WHERE name IN {_TABLE_NAMES}").get
    rows = store.db.execute("SELECT * FROM recall_totals").fetchall() if present == len(_TABLE_NAMES) else []
    return Totals._make(rows[0]) if rows and rows[0][0] == VERSION and len(rows[0]) == len(Totals._fields) else None


def _require_small(store: Store) -> None:
    # Even the shortest memory has its rows to write.
    query = (
        "SELECT total(size) FROM (SELECT octet_length(body) + 500 AS size FROM memories WHERE state = 'live' LIMIT ?)"
    )
    if store.db.execute(query, (_HOOK_INDEX_CHARS // 500 + 1,)).get > _HOOK_INDEX_CHARS:
        raise Outdated


def _add(store: Store, memory: Memory) -> None:
    db, title, rows = store.db, terms(memory.title), []
    # A slug mostly repeats the title, and must not make its words count twice.
    labels = terms(" ".join((memory.slug, *memory.tags, *memory.topics, *memory.files)))
    for number, passage in enumerate(passages(memory.body)):
        body = terms(passage)
        if not number:
            known = {*title, *body}
            body += [term for term in dict.fromkeys(labels) if term not in known]
        rows.append(((memory.id << SHIFT) + number, len(title) + len(body), " ".join(title), " ".join(body)))
    db.executemany("INSERT INTO recall_passages VALUES (?, ?, ?, ?)", rows)
    db.executemany(
        "INSERT INTO recall_words (rowid, title, body) VALUES (?, ?, ?)",
        [] if _is_deferred(store, memory.id) else [(row[0], *row[2:]) for row in rows],
    )
    db.executemany(
        "INSERT OR IGNORE INTO recall_files VALUES (?, ?, ?, ?)",
        [(name.key, memory.id, name.pattern, name.weight) for name in paths.names(memory)],
    )
    script = foreign(memory.title) or foreign(memory.body)
    _update_totals(store, 1, script, len(rows), sum(row[1] for row in rows))
    db.execute(
        "INSERT INTO recall_memories VALUES (?, ?, ?, ?, ?, (SELECT changes FROM recall_totals))",
        (memory.id, memory.scope, str(memory.kind), memory.digest, script),
    )


def _update_totals(store: Store, *differences: int) -> None:
    store.db.execute(
        """UPDATE recall_totals SET changes = changes + 1,
           memories = memories + ?, foreign_script = foreign_script + ?, passages = passages + ?, terms = terms + ?""",
        differences,
    )
