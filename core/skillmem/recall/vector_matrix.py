"""One model's vectors in memory, compared with a question all at once."""

from __future__ import annotations

from collections.abc import Collection
from itertools import islice
from typing import Any

import numpy as np

from skillmem.recall.models import DIMENSIONS
from skillmem.recall.passages import SHIFT
from skillmem.recall.reach import Reach
from skillmem.recall.vectors import Vectors

#: Rows that are turned into floats together. They fit the processor's cache, and BLAS starts no threads for so few.
_BLOCK_ROWS = 512
_READ_ROWS = 5000
_COLUMNS = {"id": np.int64, "passage": np.int64, "group": np.int32, "foreign": np.bool_, "scale": np.float32}
_ROW = np.dtype(list(_COLUMNS.items()), align=True)


class VectorMatrix:
    def __init__(self, vectors: Vectors, model: int) -> None:
        self._vectors, self._model = vectors, model
        self._writes: int | None = None
        self._groups: dict[tuple[str, str], int] = {}  #: a number for each scope and kind
        self._rows: Any = np.empty(0, _ROW)
        self._numbers = bytearray()  #: grows in place, where an array would be copied at each write

    def nearest(
        self, question: Any, reach: Reach, foreign_only: bool, limit: int, also: Collection[int]
    ) -> list[tuple[int, float, bool]]:
        """The passages *also*, and the nearest passage of their memories and of the *limit* nearest memories.

        Returns for each its id, its cosine, and whether it is in another language than English.
        """
        self._refresh()
        allowed = np.array([reach.holds(*group) for group in self._groups], bool)[self._rows["group"]]
        if foreign_only:
            allowed &= self._rows["foreign"]
        if reach.only is not None:
            allowed &= np.isin(self._rows["passage"] >> SHIFT, reach.only)
        places, numbers = np.flatnonzero(allowed), self._matrix()
        cosines = self._rows["scale"][places]
        for start in range(0, len(places), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            cosines[block] *= numbers.take(places[block], axis=0).astype(np.float32) @ question
        if not len(places):
            return []
        passages, cosines = self._rows["passage"][places], cosines.round(5)  # a row's place changes the last bits
        # A memory's rows are written together, so they lie side by side.
        starts = np.flatnonzero(np.diff(passages >> SHIFT, prepend=-1))
        memories, best = passages[starts] >> SHIFT, np.maximum.reduceat(cosines, starts)
        top = np.flatnonzero(best >= np.partition(best, -min(limit, len(best)))[-min(limit, len(best))])
        top = top[np.lexsort((-memories[top], -best[top]))[:limit]]
        ends = np.append(starts[1:], len(places))
        chosen = {*top.tolist(), *np.flatnonzero(np.isin(memories, [each >> SHIFT for each in also])).tolist()}
        kept = [starts[each] + cosines[starts[each] : ends[each]].argmax() for each in sorted(chosen)]
        kept += np.flatnonzero(np.isin(passages, list(also))).tolist()
        columns = passages[kept], cosines[kept], self._rows["foreign"][places[kept]]
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def _matrix(self) -> Any:
        return np.frombuffer(self._numbers, np.int8).reshape(-1, DIMENSIONS)

    def _refresh(self) -> None:
        with self._vectors.db:  # one snapshot
            if (writes := self._vectors.writes(self._model)) == self._writes:
                return
            # Ids are never used again, so the new rows are those after our last.
            new = self._vectors.after(self._model, int(self._rows["id"].max(initial=0)))
            while batch := list(islice(new, _READ_ROWS)):
                self._append(batch)
            if self._vectors.count(self._model) != len(self._rows):
                kept = np.isin(self._rows["id"], self._vectors.ids(self._model))
                self._rows, self._numbers = self._rows[kept], bytearray(self._matrix()[kept].tobytes())
        self._writes = writes

    def _append(self, batch: list[Any]) -> None:
        ids, passages, scopes, kinds, foreign, scales, vectors = zip(*batch, strict=True)
        if len(numbers := b"".join(vectors)) != DIMENSIONS * len(batch):
            raise ValueError("a vector is damaged")
        groups = [self._groups.setdefault(group, len(self._groups)) for group in zip(scopes, kinds, strict=True)]
        rows = np.empty(len(batch), _ROW)
        for name, column in zip(_COLUMNS, (ids, passages, groups, foreign, scales), strict=True):
            rows[name] = column
        self._rows = np.concatenate([self._rows, rows])
        self._numbers += numbers
