"""Recall's front: ranked search, and the gated answer to a cue."""

from __future__ import annotations

import json
from collections.abc import Collection

from skillmem.home import Home
from skillmem.memory import Content, Kind, Memory, Scope
from skillmem.recall import index
from skillmem.recall.cues import Command, Cue, Failure, Files, Hit, Prompt
from skillmem.recall.models import Models, Unavailable, fetch
from skillmem.recall.passages import excerpt
from skillmem.recall.terms import query_terms, terms
from skillmem.recall.upkeep import Status, embed_pending, erase_vectors, status
from skillmem.store import Store

__all__ = [
    "Command",
    "Cue",
    "Failure",
    "Files",
    "Hit",
    "Models",
    "Prompt",
    "Recaller",
    "Status",
    "Unavailable",
    "embed_pending",
    "erase_vectors",
    "excerpt",
    "fetch",
    "status",
]


class Recaller:
    """One thread uses it at a time. It sees what other processes write, and never downloads."""

    def __init__(self, store: Store, home: Home, semantic: bool, models: Models | None = None) -> None:
        self._store = store
        self.models = models or Models(home)
        self.mode = "words"
        self.model: str | None = None
        self.limitation: str | None = "This build recalls by words alone."

    def warm(self) -> None:
        """Load now what the first prompt would otherwise wait for."""

    def close(self) -> None:
        """Close what was opened here. The store stays open."""

    def search(
        self, query: str, scopes: Collection[Scope] | None, *, kinds: Collection[Kind] | None = None, limit: int
    ) -> list[Hit]:
        """The best matches, relevant or not."""
        index.ensure(self._store)
        asked = query_terms(query[:4000])[:64]
        if not asked:
            return []
        rows = self._store.db.execute(
            """SELECT id, -bm25(recall_words, 3) FROM recall_words JOIN recall_memories ON id = recall_words.rowid >> 12
               WHERE recall_words MATCH ?1 AND (?2 = 'null' OR scope IN (SELECT value FROM json_each(?2)))
               AND (?3 = 'null' OR kind IN (SELECT value FROM json_each(?3))) ORDER BY 2 DESC LIMIT ?4""",
            (
                " OR ".join(f'"{term}"' for term in asked),
                *(json.dumps(None if each is None else list(each)) for each in (scopes, kinds)),
                limit,
            ),
        )
        hits = []
        for memory in self._store.memories.many(dict(rows)):
            share = len(set(asked) & set(terms(memory.text))) / len(asked)
            hits.append(Hit(memory, share, f"words {share:.2f}", share >= 0.4, query))
        return hits

    def relevant(self, cue: Cue, scopes: Collection[Scope] | None) -> list[Hit]:
        """The memories that pass the gate, best first."""
        return [hit for hit in self.explain(cue, scopes) if hit.passed]

    def explain(self, cue: Cue, scopes: Collection[Scope] | None) -> list[Hit]:
        """The nearest candidates, each with whether it passed and why."""
        return self.search(" ".join(cue.paths) if isinstance(cue, Files) else cue[-1], scopes, limit=10)

    def similar(self, content: Content, limit: int = 5) -> list[Memory]:
        """Other live memories of the same scope that share its rarest words, closest first. It loads no model."""
        hits = self.search(f"{content.title} {content.body[:300]}", [content.scope], limit=limit + 1)
        return [hit.memory for hit in hits if hit.memory.slug != content.slug][:limit]
