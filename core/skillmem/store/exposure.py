"""What each conversation took in from outside: addresses and fingerprints, never text. The records expire."""

from __future__ import annotations

import json
import re
import zlib
from array import array
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skillmem.store.activity import Activity

#: A conversation's records go this long after its last prompt.
KEPT_DAYS = 30
#: A fingerprint is the hash of this many words in a row.
RUN = 4
#: Of a longer text, the start and the end are fingerprinted.
MAX_FINGERPRINTED_CHARS = 200_000
#: Older readings keep their address and lose their fingerprints.
MAX_FINGERPRINTED_READINGS = 2_000

_SCHEMA = """
CREATE TABLE IF NOT EXISTS conversations (
    conversation TEXT PRIMARY KEY, agent TEXT, folder TEXT, root TEXT, at INTEGER,
    watched INTEGER DEFAULT 0, ended INTEGER DEFAULT 0, in_shell_at INTEGER DEFAULT 0, private INTEGER DEFAULT 0
);
CREATE INDEX IF NOT EXISTS conversations_by_time ON conversations (at);
CREATE TABLE IF NOT EXISTS recap_requests (
    conversation TEXT PRIMARY KEY, transcript TEXT, owed INTEGER, started_at INTEGER, size INTEGER
);
CREATE TABLE IF NOT EXISTS lookups (
    memory_id INTEGER, conversation TEXT, at INTEGER, last_at INTEGER, PRIMARY KEY (memory_id, conversation)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS readings (
    id INTEGER PRIMARY KEY, conversation TEXT, address TEXT, at INTEGER, checksum INTEGER,
    UNIQUE (conversation, address, checksum)
);
CREATE INDEX IF NOT EXISTS readings_by_address ON readings (address);
CREATE TABLE IF NOT EXISTS fingerprints (reading INTEGER PRIMARY KEY, hashes BLOB);
"""
#: A client may keep a transcript for good, so the id of a private conversation stays, or `backfill` would capture it.
_EXPIRY = """
DELETE FROM recap_requests WHERE conversation NOT IN (SELECT conversation FROM conversations WHERE at >= :before);
DELETE FROM lookups WHERE conversation NOT IN (SELECT conversation FROM conversations WHERE at >= :before);
DELETE FROM readings WHERE conversation NOT IN (SELECT conversation FROM conversations WHERE at >= :before);
DELETE FROM fingerprints WHERE reading NOT IN (SELECT id FROM readings);
DELETE FROM conversations WHERE at < :before AND NOT private;
UPDATE conversations SET folder = '', root = '', watched = 0, at = :now WHERE at < :before;
"""


class Conversation(NamedTuple):
    conversation: str
    agent: str
    folder: str  #: its recap belongs to the project of this folder
    root: str  #: the top of that working tree
    at: int  #: when it was last heard of
    watched: bool = False  #: hooks have seen all that it took in, so no reading means that there was none
    ended: bool = False
    in_shell_at: int = 0  #: when its shell began a skillmem command that is still running
    private: bool = False  #: a part of it was paused, or in another project that is isolated, so it gets no recap


class Reading(NamedTuple):
    conversation: str
    address: str
    at: int


def words_of(text: str) -> list[str]:
    """Return the words of *text*, whatever its case, punctuation, markup or JSON escapes. A Han sign is a word."""
    plain = re.sub(r"\\[nrt]|</?[a-zA-Z]{1,8}>", " ", text).casefold()
    return re.findall(r"[^\W_]+" if plain.isascii() else r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+", plain)


def fingerprints(words: list[str]) -> list[int]:
    """Return a hash for each run of words, in order."""
    runs = zip(*(words[start:] for start in range(RUN)), strict=False)
    return [zlib.crc32(" ".join(run).encode()) for run in runs]


class Exposures:
    """These tables share the activity file, which a hook has open anyway."""

    def __init__(self, activity: Activity) -> None:
        self.db = activity.db
        if not self.db.table_exists("main", "fingerprints"):
            self.db.execute(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT").fetchall()

    def conversation(self, name: str) -> Conversation | None:
        return next(iter(self._conversations("conversation = ?", name)), None)

    def is_private(self, name: str) -> bool:
        return bool(self._conversations("conversation = ? AND private", name))

    def private_conversations(self) -> list[str]:
        return [name for (name,) in self.db.execute("SELECT conversation FROM conversations WHERE private")]

    def active(self, root: str, since: int) -> list[Conversation]:
        """Return the conversations in the working tree *root* that have not ended, and were heard of *since*."""
        return self._conversations("at >= ? AND root = ? AND NOT ended", since, root)

    def add(self, found: Conversation) -> None:
        self.db.execute("INSERT OR IGNORE INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", found)

    def change(self, name: str, **values: str | int) -> None:
        columns = ", ".join(f"{column} = :{column}" for column in values)
        self.db.execute(f"UPDATE conversations SET {columns} WHERE conversation = :name", values | {"name": name})

    def record(self, reading: Reading, text: str = "") -> None:
        """Note that a conversation read *text* at an address. The same text again adds nothing."""
        if len(text) > MAX_FINGERPRINTED_CHARS:
            text = f"{text[: MAX_FINGERPRINTED_CHARS // 2]}\n{text[-MAX_FINGERPRINTED_CHARS // 2 :]}"
        checksum = zlib.crc32(text.encode("utf-8", "replace"))
        self.db.execute("INSERT OR IGNORE INTO readings VALUES (NULL, ?, ?, ?, ?)", (*reading, checksum))
        if self.db.changes() and (hashes := sorted(set(fingerprints(words_of(text))))):
            row = (self.db.last_insert_rowid(), array("I", hashes).tobytes())
            self.db.execute("INSERT OR REPLACE INTO fingerprints VALUES (?, ?)", row)
            self.db.execute("DELETE FROM fingerprints WHERE reading <= ?", (row[0] - MAX_FINGERPRINTED_READINGS,))

    def addresses(self, conversations: Iterable[str]) -> list[str]:
        """Return what *conversations* have read, the latest first."""
        query = """SELECT address FROM readings WHERE conversation IN (SELECT value FROM json_each(?))
                   GROUP BY address ORDER BY max(id) DESC"""
        return [address for (address,) in self.db.execute(query, (json.dumps(list(conversations)),))]

    def readings(self) -> list[Reading]:
        """Return each conversation's first reading of each address."""
        query = "SELECT conversation, address, min(at) FROM readings GROUP BY conversation, address"
        return list(map(Reading._make, self.db.execute(query)))

    def fingerprints_at(self, address: str) -> Iterator[set[int]]:
        """Yield the fingerprints of each text that was read at *address*."""
        query = "SELECT hashes FROM readings JOIN fingerprints ON reading = id WHERE address = ? ORDER BY id DESC"
        return (set(array("I", hashes)) for (hashes,) in list(self.db.execute(query, (address,))))

    def note_lookup(self, memory_id: int, conversation: str, at: int) -> None:
        """Record that a conversation asked for a memory, by a tool or a command."""
        query = "INSERT INTO lookups VALUES (?1, ?2, ?3, ?3) ON CONFLICT DO UPDATE SET last_at = max(last_at, ?3)"
        self.db.execute(query, (memory_id, conversation, at))

    def lookups(self, memory_id: int, since: int) -> dict[str, int]:
        """Return the conversations that have asked for a memory *since*, each with the earliest possible time."""
        query = "SELECT conversation, max(at, ?2) FROM lookups WHERE memory_id = ?1 AND last_at >= ?2"
        return dict(self.db.execute(query, (memory_id, since)))

    def expire(self, now: int) -> None:
        before = now - KEPT_DAYS * 86_400
        if self.db.execute("SELECT 1 FROM conversations WHERE at < ? LIMIT 1", (before,)).get:
            with self.db:
                self.db.execute(_EXPIRY, {"before": before, "now": now}).fetchall()

    def _conversations(self, condition: str, *values: str | int) -> list[Conversation]:
        return list(map(Conversation._make, self.db.execute(f"SELECT * FROM conversations WHERE {condition}", values)))
