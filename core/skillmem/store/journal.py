"""The journal: a hash chain of every change. It holds no text, so that a memory can be erased completely."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import StrEnum
from typing import Any, NamedTuple

import apsw

from skillmem.files import private_folder, replace_file
from skillmem.home import Home
from skillmem.memory import Content


class JournalEvent(StrEnum):
    """What a journal entry records. The values are stored and hashed, so they never change."""

    WRITTEN = "written"
    RETIRED = "retired"
    SUPERSEDED = "superseded"
    SUSPENDED = "suspended"  #: a stored memory was moved to the quarantine
    MOVED = "moved"
    ERASED = "erased"
    PINNED = "pinned"
    UNPINNED = "unpinned"
    PROPOSED = "proposed"
    DECLINED = "declined"
    APPROVED = "approved"
    WITHDRAWN = "withdrawn"
    HELD = "held"
    RELEASED = "released"
    DROPPED = "dropped"
    RELEASING = "releasing"
    RELEASE_FAILED = "release-failed"
    DELIVERED = "delivered"
    RESTORED = "restored"
    REPAIRED = "repaired"  #: after this the owner knows of earlier faults
    FOUND = "found"  #: a memory as a repair found it
    GAP = "gap"  #: the chain no longer reached its checkpoint, and later writes must not hide that


class JournalEntry(NamedTuple):
    seq: int
    at: int
    event: str
    subject: str  #: `subject_of` a memory, or a quarantine id
    digest: str
    origin: str
    detail: str  #: a JSON object of labels and ids
    hash: str

    @property
    def details(self) -> dict[str, Any]:
        with suppress(ValueError):
            if isinstance(found := json.loads(self.detail), dict):
                return found
        return {}


def subject_of(content: Content) -> str:
    return hashlib.sha256(json.dumps([content.scope, content.slug]).encode()).hexdigest()[:32]


def _chain_hash(previous: str, values: tuple[object, ...]) -> str:
    return hashlib.sha256(json.dumps([previous, *values]).encode()).hexdigest()


class JournalCheckpoint:
    """A recent end of the chain, kept outside the store. It reveals a truncated journal or a missing store."""

    def __init__(self, home: Home) -> None:
        suffix = "-" + hashlib.sha256(os.fsencode(home.store)).hexdigest()[:16] if home.store_is_moved else ""
        self.path = home.keys / f"anchor{suffix}"

    def read(self) -> tuple[int, str]:
        return self._read()[:2]

    def store_id(self) -> str:
        """Return the id of the store that wrote the checkpoint."""
        return self._read()[2]

    def write(self, seq: int, link: str, store_id: str) -> None:
        private_folder(self.path.parent)
        replace_file(self.path, f"{seq} {link} {store_id}\n".encode(), durable=False)

    def _read(self) -> tuple[int, str, str]:
        try:
            seq, link, store_id = self.path.read_text("ascii").split()
            return int(seq), link, store_id
        except (OSError, ValueError):
            return 0, "", ""


class Journal:
    def __init__(self, db: apsw.Connection, checkpoint: JournalCheckpoint, now: Callable[[], int]) -> None:
        self._db = db
        self._checkpoint = checkpoint
        self._now = now
        self._appended = False

    def head(self) -> tuple[int, str]:
        """The last entry's number and hash. It changes whenever a memory does."""
        return self._db.execute("SELECT seq, hash FROM journal ORDER BY seq DESC LIMIT 1").get or (0, "")

    def hash_at(self, seq: int) -> str | None:
        found: str | None = self._db.execute("SELECT hash FROM journal WHERE seq = ?", (seq,)).get
        return found

    def append(self, event: str, subject: str = "", digest: str = "", origin: str = "", **detail: object) -> None:
        """Add an entry, inside the transaction that makes the change."""
        assert self._db.in_transaction
        if not self._appended:
            self._appended = True
            if not self._contains(*self._checkpoint.read()):
                self.append(JournalEvent.GAP)
        seq, previous = self.head()
        labels = json.dumps({name: value for name, value in detail.items() if value}, sort_keys=True)
        values = (seq + 1, self._now(), str(event), subject, digest, str(origin), labels)
        self._db.execute(
            "INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*values, _chain_hash(previous, values))
        )

    def committed(self) -> None:
        if self._appended:
            self._appended = False
            with suppress(OSError):  # the change is committed, and an older checkpoint is still valid
                self.save_checkpoint()

    def save_checkpoint(self) -> None:
        """Record the chain's current end as the checkpoint."""
        self._checkpoint.write(*self.head(), self._db.execute("SELECT value FROM meta WHERE key = 'store_id'").get)

    def entries(
        self, *, subject: str | None = None, after: int = 0, newest_first: bool = False
    ) -> Iterator[JournalEntry]:
        about = "" if subject is None else "AND subject = :subject"
        query = f"SELECT * FROM journal WHERE seq > :after {about} ORDER BY seq {'DESC' if newest_first else ''}"
        return map(JournalEntry._make, self._db.execute(query, {"after": after, "subject": subject}))

    def faults(self) -> list[str]:
        """Describe each place where an entry was changed, removed or cut off."""
        checkpoint = self._checkpoint.read()
        faults: list[str] = []
        seq, previous = 0, ""
        for entry in self.entries():
            if entry.seq != seq + 1:
                faults.append(f"Journal entries {seq + 1} to {entry.seq - 1} were removed.")
            elif entry.hash != _chain_hash(previous, entry[:-1]):
                faults.append(f"Journal entry {entry.seq} was changed.")
            elif entry.event == JournalEvent.GAP:
                faults.append(f"The journal was cut off or rewritten before entry {entry.seq}.")
            elif entry.event == JournalEvent.REPAIRED:
                faults.clear()
            seq, previous = entry.seq, entry.hash
        if not self._contains(*checkpoint):
            faults.append(f"The journal was cut off or rewritten: it no longer holds entry {checkpoint[0]} as written.")
        return faults

    def _contains(self, seq: int, link: str) -> bool:
        return not seq or self.hash_at(seq) == link
