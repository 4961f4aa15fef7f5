"""The activity database: what hooks gave to which conversation.

It is kept apart from the store, so a hook never waits for a writer. It holds ids, folders, hashes and figures, never a
prompt or a memory's text. It may be lost, and its rows expire.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import apsw

from skillmem.memory import Memory
from skillmem.store import cache_db
from skillmem.store.database import Store

KEPT_DAYS = 90

#: Recall goes on when its records cannot be written, as on a full disk. It may then repeat itself.
UNWRITABLE = (apsw.FullError, apsw.IOError, apsw.ReadOnlyError, apsw.CantOpenError, apsw.BusyError)

_FORMAT = 3
_SCHEMA = """
CREATE TABLE IF NOT EXISTS briefed (context TEXT PRIMARY KEY, at INTEGER);
CREATE TABLE IF NOT EXISTS starts (
    conversation TEXT PRIMARY KEY, agent TEXT, scope TEXT, folder BLOB, main BLOB, at INTEGER
);
DROP TABLE IF EXISTS given;
CREATE TABLE IF NOT EXISTS delivered (
    context TEXT, key TEXT, memory_id INTEGER, pointer INTEGER, characters INTEGER, at INTEGER,
    PRIMARY KEY (context, key)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS topics (
    context TEXT, memory_id INTEGER, nearness REAL, at INTEGER, PRIMARY KEY (context, memory_id)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS ignored (
    memory_id INTEGER, conversation TEXT, version INTEGER, at INTEGER, PRIMARY KEY (memory_id, conversation)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS tool_results (agent TEXT, scope TEXT, characters INTEGER, at INTEGER);
CREATE TABLE IF NOT EXISTS denials (agent TEXT, conversation TEXT, memory_id INTEGER, at INTEGER);
CREATE TABLE IF NOT EXISTS injections (
    at INTEGER, agent TEXT, conversation TEXT, scope TEXT, memory_id INTEGER,
    moment TEXT, approved INTEGER, characters INTEGER, why TEXT
);
CREATE INDEX IF NOT EXISTS injections_by_memory ON injections (memory_id);
CREATE INDEX IF NOT EXISTS injections_by_conversation ON injections (conversation);
CREATE TABLE IF NOT EXISTS on_trial (
    conversation TEXT, command TEXT, memory_id INTEGER, followed INTEGER, at INTEGER,
    PRIMARY KEY (conversation, command, memory_id)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS calls (agent TEXT, conversation TEXT, call_id TEXT, arguments TEXT, at INTEGER);
CREATE TABLE IF NOT EXISTS offers (
    conversation TEXT, digest TEXT, memory_id INTEGER, proposal_id INTEGER, code TEXT, guesses INTEGER, at INTEGER,
    PRIMARY KEY (conversation, digest)
) WITHOUT ROWID;
"""
_DAYS = {
    **dict.fromkeys(("starts", "injections", "tool_results", "denials"), KEPT_DAYS),
    **dict.fromkeys(("briefed", "delivered", "topics", "ignored"), 30),
    **dict.fromkeys(("on_trial", "offers"), 2),
    "calls": 1,
}


class Start(NamedTuple):
    """Where a conversation began."""

    agent: str
    scope: str  #: empty if nothing was saved in that project yet
    folder: Path
    main: Path  #: the project's main working tree


class Delivery(NamedTuple):
    """A memory that a model has in its context."""

    key: str
    memory_id: int
    pointer: bool
    characters: int  #: what it took from the conversation's budget


class Injection(NamedTuple):
    at: int
    agent: str
    conversation: str
    scope: str  #: of the project that the conversation was in
    memory_id: int
    moment: str  #: start, prompt, file, command or error
    approved: bool
    characters: int  #: with its share of the headings and the frame
    why: str


def context_of(agent: str, conversation: str, subagent: str = "") -> str:
    """Name a model's context: the main agent's, or one subagent's."""
    return f"{agent} {conversation} {subagent}"


def delivery_key(memory: Memory, *, approved: bool, pointer: bool = False) -> str:
    """Return the key of a delivery. A text that has since been approved, or lost its approval, counts as new."""
    return f"{memory.digest} {approved:d}{' pointer' * pointer}"


def call_hash(arguments: Mapping[str, object]) -> str:
    """Hash a call of one of our tools, to identify it where the client gives calls no id."""
    telling = [arguments.get(name) for name in ("slug", "title", "body", "steps", "query", "evidence")]
    return hashlib.sha256(json.dumps(telling, default=str).encode()).hexdigest()[:24]


class Activity:
    def __init__(self, store: Store) -> None:
        self._now = store.now
        self.path = store.home.state / f"activity-{store.meta('store_id')}.db"
        self.db = cache_db.connect(self.path, _SCHEMA, _FORMAT, timeout_ms=500, optional=True)

    def discard(self) -> None:
        """Close and delete a file that may be corrupt."""
        self.db.close(force=True)
        cache_db.delete(self.path)

    def forget_memories(self) -> None:
        """Drop every row that names a memory by its id, and have conversations briefed again."""
        naming = "SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE c.name = 'memory_id'"
        try:
            with self.db:
                for (table,) in [*self.db.execute(naming), ("briefed",)]:
                    self.db.execute(f"DELETE FROM {table}")
        except apsw.CorruptError:
            self.discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.db.close()

    def since(self, context: str) -> int | None:
        """When *context* was first seen."""
        at: int | None = self.db.execute("SELECT at FROM briefed WHERE context = ?", (context,)).get
        return at

    def first_time(self, context: str) -> bool:
        """True once for each *context*, such as a conversation or one subagent of it, until it is forgotten."""
        if self.since(context) is not None:
            return False
        return self._write("INSERT OR IGNORE INTO briefed VALUES (?, ?)", [(context,)])

    def forget(self, context: str) -> None:
        """Note that the model has lost what it was given. What the conversation is about stays."""
        with suppress(*UNWRITABLE):
            for table in ("briefed", "delivered"):
                self.db.execute(f"DELETE FROM {table} WHERE context = ?", (context,))
        self.first_time(f"forgot {context}")

    def has_forgotten(self, context: str) -> bool:
        return self.since(f"forgot {context}") is not None

    def start_of(self, conversation: str) -> Start | None:
        row = self.db.execute(
            "SELECT agent, scope, folder, main FROM starts WHERE conversation = ?", (conversation,)
        ).get
        return Start(row[0], row[1], Path(os.fsdecode(row[2])), Path(os.fsdecode(row[3]))) if row else None

    def record_start(self, conversation: str, start: Start) -> None:
        row = conversation, start.agent, start.scope, os.fsencode(start.folder), os.fsencode(start.main)
        self._write("INSERT OR REPLACE INTO starts VALUES (?, ?, ?, ?, ?, ?)", [row])

    def began_in(self, conversation: str) -> Path | None:
        """A folder of the project where *conversation* began: its first one, or if that is gone, the main one."""
        start = self.start_of(conversation)
        if start is None:
            return None
        return start.main if not os.path.isdir(start.folder) and os.path.isdir(start.main) else start.folder

    def conversations(self, since: int) -> list[tuple[str, str, int]]:
        """The agent, scope and time of each conversation that began since then."""
        return list(self.db.execute("SELECT agent, scope, at FROM starts WHERE at >= ?", (since,)))

    def delivered(self, context: str) -> list[Delivery]:
        query = "SELECT key, memory_id, pointer, characters FROM delivered WHERE context = ?"
        return list(map(Delivery._make, self.db.execute(query, (context,))))

    def deliver(self, context: str, delivery: Delivery) -> bool:
        """Claim a text for *context*. Of two hooks that run at once, one gets it."""
        return self._write("INSERT OR IGNORE INTO delivered VALUES (?, ?, ?, ?, ?, ?)", [(context, *delivery)])

    def topic(self, context: str) -> dict[int, float]:
        """What *context* is about: how near each memory came to its recent prompts."""
        return dict(self.db.execute("SELECT memory_id, nearness FROM topics WHERE context = ?", (context,)))

    def set_topic(self, context: str, topic: Mapping[int, float]) -> None:
        with suppress(*UNWRITABLE), self.db:
            self.db.execute("DELETE FROM topics WHERE context = ?", (context,))
            self._write("INSERT INTO topics VALUES (?, ?, ?, ?)", [(context, *each) for each in topic.items()])

    def times_ignored(self, memory_id: int, version: int) -> int:
        """In how many conversations this version of a memory was pointed to since it was last fetched."""
        query = "SELECT count(*) FROM ignored WHERE memory_id = ? AND version = ?"
        return int(self.db.execute(query, (memory_id, version)).get)

    def record_pointer(self, memory_id: int, version: int, conversation: str) -> None:
        self._write("INSERT OR REPLACE INTO ignored VALUES (?, ?, ?, ?)", [(memory_id, conversation, version)])

    def record_uptake(self, memory_id: int) -> None:
        with suppress(*UNWRITABLE):
            self.db.execute("DELETE FROM ignored WHERE memory_id = ?", (memory_id,))

    def record_tool_result(self, agent: str, scope: str, characters: int) -> None:
        self._write("INSERT INTO tool_results VALUES (?, ?, ?, ?)", [(agent, scope, characters)])

    def tool_results(self, since: int) -> list[tuple[str, str, int, int]]:
        """The agent, scope, characters and time of each result of an MCP tool."""
        return list(self.db.execute("SELECT * FROM tool_results WHERE at >= ?", (since,)))

    def record_denial(self, agent: str, conversation: str, memory_id: int) -> None:
        """Note that a rule stopped a tool call."""
        self._write("INSERT INTO denials VALUES (?, ?, ?, ?)", [(agent, conversation, memory_id)])

    def denials(self, since: int) -> dict[int, int]:
        """How many tool calls each rule stopped, most first."""
        query = "SELECT memory_id, count(*) FROM denials WHERE at >= ? GROUP BY 1 ORDER BY 2 DESC"
        return dict(self.db.execute(query, (since,)))

    def record(self, injections: Iterable[Injection]) -> None:
        with suppress(*UNWRITABLE), self.db:
            self.db.executemany("INSERT INTO injections VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", list(injections))

    def injections(
        self,
        *,
        memory_id: int | None = None,
        agent: str | None = None,
        conversation: str | None = None,
        since: int = 0,
        limit: int = -1,
    ) -> list[Injection]:
        """Newest first."""
        given: dict[str, Any] = {"memory_id": memory_id, "agent": agent, "conversation": conversation}
        matches = "".join(f" AND {column} = :{column}" for column, value in given.items() if value is not None)
        query = f"SELECT * FROM injections WHERE at >= :since{matches} ORDER BY rowid DESC LIMIT :limit"
        return list(map(Injection._make, self.db.execute(query, given | {"since": since, "limit": limit})))

    def counts(self) -> dict[int, int]:
        """How often each memory was injected."""
        return dict(self.db.execute("SELECT memory_id, count(*) FROM injections GROUP BY memory_id"))

    def announce_call(self, agent: str, conversation: str, call_id: str, arguments: str) -> None:
        """Note that *conversation* is about to call one of our tools, with arguments of that hash."""
        self._write("INSERT INTO calls VALUES (?, ?, ?, ?, ?)", [(agent, conversation, call_id, arguments)])

    def callers(self, agent: str, call_id: str, arguments: str) -> list[str]:
        """The conversations that may have made a call, newest first.

        That is the one with its id, else those of *agent* with its arguments in the last ten minutes.
        """
        by_id = "SELECT conversation FROM calls WHERE call_id = ?1 AND ?1 != '' ORDER BY rowid DESC LIMIT 1"
        alike = "SELECT conversation FROM calls WHERE agent = ? AND arguments = ? AND at > ? ORDER BY rowid DESC"
        rows = list(self.db.execute(by_id, (call_id,))) or self.db.execute(alike, (agent, arguments, self._now() - 600))
        return [conversation for (conversation,) in rows]

    def expire(self) -> None:
        with suppress(*UNWRITABLE), self.db:
            for table, days in _DAYS.items():
                self.db.execute(f"DELETE FROM {table} WHERE at < ?", (self._now() - days * 86_400,))

    def _write(self, statement: str, rows: Sequence[tuple[Any, ...]]) -> bool:
        """Insert *rows*, each with the time as its last value. False only if the row was there already."""
        with suppress(*UNWRITABLE):
            self.db.executemany(statement, [(*row, self._now()) for row in rows])
            return bool(self.db.changes())
        return True
