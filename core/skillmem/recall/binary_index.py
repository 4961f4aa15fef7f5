"""A copy in memory of one model's signs. It gives `Vectors.shortlist`'s answers, twenty times as fast."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from skillmem.recall.models import DIMENSIONS
from skillmem.recall.queries import Reach
from skillmem.recall.vectors import Packed, Vectors

_WORDS = DIMENSIONS // 64
_OUT_OF_REACH = 1000


class BinaryIndex:
    def __init__(self, vectors: Vectors, model: int) -> None:
        self._db, self._model = vectors.db, model
        self._writes: int | None = None
        self._groups: dict[tuple[str, str, int], int] = {}  #: scope, kind and script, numbered
        self._rows: Any = np.empty((3, 0), np.int64)  #: id, passage and group
        self._bits: Any = np.empty((_WORDS, 0), np.uint64)
        self._start: tuple[list[bool], Any] | None = None

    def shortlist(self, query: Packed, reach: Reach, foreign_only: bool, limit: int) -> list[int]:
        self.refresh()
        allowed = [reach.holds(scope, kind) and script >= foreign_only for scope, kind, script in self._groups]
        if not any(allowed) or not self._rows.size:
            return []
        if self._start is None or self._start[0] != allowed:
            self._start = allowed, np.where(allowed, 0, _OUT_OF_REACH).astype(np.uint16)[self._rows[2]]
        distances = self._start[1].copy()
        for stored, asked in zip(self._bits, np.frombuffer(query.signs, np.uint64), strict=True):
            distances += np.bitwise_count(stored ^ asked)
        last = min(limit, len(distances)) - 1
        near = np.flatnonzero(distances <= min(np.partition(distances, last)[last], DIMENSIONS))
        passages = self._rows[1][near]
        return list(passages[np.lexsort((passages, distances[near]))[:limit]].tolist())

    def refresh(self) -> None:
        with self._db:  # one snapshot
            writes = self._db.execute("SELECT writes FROM models WHERE id = ?", (self._model,)).get
            if writes == self._writes:
                return
            self._append()
            if (
                self._db.execute("SELECT count(*) FROM vectors WHERE model = ?", (self._model,)).get
                != self._rows.shape[1]
            ):
                live = self._db.execute("SELECT json_group_array(id) FROM vectors WHERE model = ?", (self._model,)).get
                kept = np.isin(self._rows[0], json.loads(live))
                self._rows, self._bits = self._rows.compress(kept, axis=1), self._bits.compress(kept, axis=1)
        self._writes, self._start = writes, None

    def _append(self) -> None:
        """Ids are never used again, so the new rows are those past our last."""
        numbers, bits = list[int](), bytearray()
        for row_id, passage, scope, kind, script, signs in self._db.execute(
            """SELECT id, passage, scope, kind, foreign_script, bits FROM signs
               WHERE id > ? AND model = ? AND length(bits) = ? ORDER BY id""",
            (int(self._rows[0].max(initial=0)), self._model, DIMENSIONS // 8),
        ):
            numbers += row_id, passage, self._groups.setdefault((scope, kind, script), len(self._groups))
            bits += signs
        if numbers:
            self._rows = np.ascontiguousarray(np.hstack([self._rows, np.reshape(numbers, (-1, 3)).T]))
            self._bits = np.ascontiguousarray(
                np.hstack([self._bits, np.frombuffer(bits, np.uint64).reshape(-1, _WORDS).T])
            )
