"""Changes that wait for the owner, because the memory is approved or was changed on two machines at once."""

import json
from collections.abc import Callable
from enum import StrEnum
from typing import Any, NamedTuple

import apsw

from skillmem.memory import Content, Memory, Provenance
from skillmem.store.rows import decoding


class ProposalKind(StrEnum):
    EDIT = "edit"
    RETIRE = "retire"
    SUPERSEDE = "supersede"
    PIN = "pin"
    UNPIN = "unpin"


class Proposal(NamedTuple):
    id: int
    memory_id: int
    change: ProposalKind
    content: Content | None  #: the new text, or the memory that is to supersede this one
    provenance: Provenance
    reason: str
    created_at: int


class Proposals:
    def __init__(self, db: apsw.Connection, now: Callable[[], int]) -> None:
        self._db = db
        self._now = now

    def add(
        self, memory: Memory, change: ProposalKind, content: Content | None, provenance: Provenance, reason: str
    ) -> int:
        text = None if content is None else json.dumps(content.as_json(), ensure_ascii=False)
        self._db.execute(
            "INSERT INTO proposals VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (memory.id, change, text, json.dumps(provenance.as_json()), reason, self._now()),
        )
        return self._db.last_insert_rowid()

    def get(self, proposal_id: int) -> Proposal | None:
        return next(iter(self._where("id = ?", proposal_id)), None)

    def waiting(self, memory: Memory | None = None) -> list[Proposal]:
        """Return the proposals for *memory*, or all of them, oldest first."""
        return self._where("memory_id = ?", memory.id) if memory else self._where("id > ?", 0)

    def exists(self, memory: Memory) -> bool:
        return bool(self._db.execute("SELECT 1 FROM proposals WHERE memory_id = ? LIMIT 1", (memory.id,)).get)

    def follow(self, old: Memory, new: Memory | None) -> None:
        """Point the proposals in which *old* supersedes another memory at *new*. With None, delete them."""
        naming = "change = 'supersede' AND content ->> 'slug' = ? AND content ->> 'scope' = ?"
        if new is None:
            self._db.execute(f"DELETE FROM proposals WHERE {naming}", (old.slug, old.scope))
        else:
            texts = json.dumps(new.as_json(), ensure_ascii=False), json.dumps(new.provenance.as_json())
            self._db.execute(
                f"UPDATE proposals SET content = ?, provenance = ? WHERE {naming}", (*texts, old.slug, old.scope)
            )

    def remove(self, proposal: Proposal) -> None:
        self._db.execute("DELETE FROM proposals WHERE id = ?", (proposal.id,))

    def _where(self, condition: str, value: int) -> list[Proposal]:
        rows = self._db.execute(f"SELECT * FROM proposals WHERE {condition} ORDER BY id", (value,))
        return [decode(row) for row in list(rows)]


def decode(row: tuple[Any, ...]) -> Proposal:
    number, memory_id, change, text, provenance, reason, created_at = row
    with decoding("a proposal"):
        content = None if text is None else Content.from_json(json.loads(text))
        writer = Provenance.from_json(json.loads(provenance))
        return Proposal(number, memory_id, ProposalKind(change), content, writer, reason, created_at)
