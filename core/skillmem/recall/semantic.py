"""Search by meaning: choose the model for a question, and find the nearest passages."""

from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import apsw

from skillmem.recall.models import ENGLISH, MULTILINGUAL, Installed, Model, Models, ModelUnavailable
from skillmem.recall.reach import Reach
from skillmem.recall.terms import foreign
from skillmem.recall.vectors import ERRORS, Vectors, damaged, discard, explain
from skillmem.store import Store

if TYPE_CHECKING:
    from skillmem.recall.vector_matrix import VectorMatrix

#: Seconds to wait for another writer of the vectors, before words alone answer.
_LOCK_TIMEOUT_SECONDS = 0.3
#: A search first embeds up to this many characters of waiting memories. Of a backlog it takes only the newest two.
_CATCH_UP_CHARS, _BACKLOG_CHARS = 4000, 1000
#: More waiting memories than this are a backlog.
_BACKLOG_MEMORIES = 50


class Nearness(NamedTuple):
    cosine: float  #: rescaled, so that unrelated texts have about 0 with any model
    model: Model
    across: bool  #: one of the two is in English and the other is not


class SemanticSearch:
    def __init__(self, store: Store, models: Models) -> None:
        self._store, self._models = store, models
        self._vectors: Vectors | None = None
        self._matrices: dict[int, VectorMatrix] = {}
        #: By model: the last question and its vector. A hook may ask it again with another reach.
        self._last: dict[str, tuple[tuple[str, ...], Future[Any]]] = {}
        self._embedder = ThreadPoolExecutor(1, "embed")
        self._usable: list[Installed] = []
        self._ready: dict[Installed, int] = {}
        self._foreign_in_reach = False
        #: Why the last call could not use the vectors.
        self.trouble: str | None = None

    def begin(self, reach: Reach, any_foreign: bool) -> bool:
        """Start on a new cue: models and memories may have come or gone. False if there is no model."""
        self._usable, self._ready, self.trouble = self._models.usable(), {}, None
        query = f"SELECT 1 FROM recall_memories WHERE foreign_script AND {reach.condition} LIMIT 1"
        several = any_foreign and any(each.model is MULTILINGUAL for each in self._usable)
        self._foreign_in_reach = several and bool(self._store.db.execute(query, reach.values).get)
        return bool(self._usable)

    def prefetch(self, wordings: Sequence[str]) -> None:
        """Start to embed a question while its words are searched. A model that has not run yet waits for `near`."""
        for installed, _ in self._choose_models(wordings[0]):
            if installed.key in self._last:
                with suppress(ModelUnavailable):  # `near` reports it
                    self._embed(installed, wordings)

    def near(self, wordings: Sequence[str], reach: Reach, also: Collection[int], limit: int) -> dict[int, Nearness]:
        """The nearest passage of each of the *limit* nearest memories, and those of *also* that have a vector."""
        for _ in range(2):
            try:
                return self._near(wordings, reach, also, limit)
            except ModelUnavailable as error:
                self.trouble = str(error)
                self._usable = self._models.usable()
            except ERRORS as error:
                self.trouble = explain(self._store.home.vectors, error)
                if not damaged(error):
                    break
                self.close()
                discard(self._store.home.vectors)
        return {}

    def warm(self) -> None:
        """Load each model and its vectors, by a word in its language."""
        for word in ("warm", "тепло"):
            self.near([word], Reach(None), (), 1)

    def close(self) -> None:
        vectors, self._vectors, self._matrices, self._ready = self._vectors, None, {}, {}
        if vectors:
            vectors.close()

    def _choose_models(self, question: str) -> list[tuple[Installed, bool]]:
        """The models to ask, each with whether it judges only the memories in other languages.

        The English model is much the better on English, and finds any two texts in another script alike.
        """
        by_model = {each.model.alias: each for each in self._usable}
        english, multilingual = by_model.get(ENGLISH.alias), by_model.get(MULTILINGUAL.alias)
        if not english or foreign(question):
            return [(multilingual, False)] if multilingual else []
        return [(english, False), *([(multilingual, True)] if multilingual and self._foreign_in_reach else [])]

    def _near(self, wordings: Sequence[str], reach: Reach, also: Collection[int], limit: int) -> dict[int, Nearness]:
        found: dict[int, Nearness] = {}
        for installed, foreign_only in self._choose_models(wordings[0]):
            embedded = self._embed(installed, wordings)
            from skillmem.recall import vector_matrix

            vectors, model = self._open_vectors(installed)
            if model not in self._matrices:
                self._matrices = {key: each for key, each in self._matrices.items() if vectors.writes(key)}
                self._matrices[model] = vector_matrix.VectorMatrix(vectors, model)
            question, floor = embedded.result(), installed.model.floor
            role, asked_foreign = MULTILINGUAL if installed.model is MULTILINGUAL else ENGLISH, foreign(wordings[0])
            for passage, cosine, is_foreign in self._matrices[model].nearest(
                question, reach, foreign_only, limit, also
            ):
                found[passage] = Nearness((cosine - floor) / (1 - floor), role, is_foreign != asked_foreign)
        self.trouble = None if found else self.trouble
        return found

    def _embed(self, installed: Installed, wordings: Sequence[str]) -> Future[Any]:
        encoder = self._models.load(installed)
        from skillmem.recall import embedding

        asked, embedded = self._last.get(installed.key, ((), None))
        if embedded is None or asked != tuple(wordings) or (embedded.done() and embedded.exception()):
            embedded = self._embedder.submit(embedding.embed_question, encoder, wordings)
            self._last[installed.key] = tuple(wordings), embedded
        return embedded

    def _open_vectors(self, installed: Installed) -> tuple[Vectors, int]:
        """Open the vectors, bring them in step with the store, and embed the newest memories."""
        if self._vectors and not self._ready and self._vectors.replaced():
            self.close()
        if self._vectors is None:
            self._vectors = Vectors(self._store.home.vectors, _LOCK_TIMEOUT_SECONDS)
        if installed not in self._ready:
            model = self._vectors.follow(self._store, installed.key, reads_foreign=installed.model is MULTILINGUAL)
            with suppress(apsw.BusyError, apsw.FullError, apsw.ReadOnlyError):  # what is there still serves
                self._catch_up(self._vectors, model, installed)
            self._ready[installed] = model
        return self._vectors, self._ready[installed]

    def _catch_up(self, vectors: Vectors, model: int, installed: Installed) -> None:
        from skillmem.recall import embedding

        waiting = vectors.pending(model, _BACKLOG_MEMORIES + 1)
        backlog = len(waiting) > _BACKLOG_MEMORIES
        room, waiting = (_BACKLOG_CHARS, waiting[:2]) if backlog else (_CATCH_UP_CHARS, waiting)
        for memory_id in waiting:
            length = self._store.memories.body_bytes(memory_id)
            # Even the shortest text takes the model a while.
            if (cost := length + 60) <= room and (memory := self._store.memories.get(memory_id)):
                room -= cost
                # One by one, so that a hook that runs out of time has still made progress.
                vectors.put(model, [(memory, embedding.embed_memory(self._models.load(installed), memory))])
