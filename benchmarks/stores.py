"""Scratch stores that are asked in this process. What a model says of a text is kept between runs."""

import tempfile
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Self

import apsw

from benchmarks.corpus import BUILD, WORK, Row
from benchmarks.systems import Ours, download_variables, scratch_user
from skillmem.home import Home
from skillmem.memory import GLOBAL, Content, Kind, Origin, Provenance
from skillmem.recall import index, model_files, models
from skillmem.recall.engine import Recaller
from skillmem.recall.queries import Cue
from skillmem.recall.vector_updates import embed_pending
from skillmem.store import Store

WORDS, HYBRID, MULTILINGUAL = "words", "hybrid", "multilingual"


class Remembering:
    """An encoder that runs its model once for each text."""

    def __init__(self, encoder: Any, key: str) -> None:
        self._encoder, self._lock = encoder, threading.Lock()
        self._db = apsw.Connection(str(WORK / f"{key}.db"))
        self._db.set_busy_timeout(60_000)
        self._db.execute(
            """PRAGMA journal_mode = wal; PRAGMA synchronous = off;
               CREATE TABLE IF NOT EXISTS said (text TEXT PRIMARY KEY, vector BLOB)"""
        ).fetchall()

    def encode(self, text: str) -> Any:
        import numpy as np

        with self._lock:
            known = self._db.execute("SELECT vector FROM said WHERE text = ?", (text,)).get
        if known is None:
            known = self._encoder.encode(text).tobytes()
            with self._lock:
                self._db.execute("INSERT OR IGNORE INTO said VALUES (?, ?)", (text, known))
        return np.frombuffer(known, np.float32)


class RememberingModels(models.Models):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._wrapped: dict[str, Remembering] = {}

    def load(self, installed: models.Installed) -> Any:
        if installed.key not in self._wrapped:
            self._wrapped[installed.key] = Remembering(super().load(installed), installed.key)
        return self._wrapped[installed.key]


@cache
def models_for(mode: str) -> RememberingModels | None:
    """None, with a word of why, if the mode's models cannot be had."""
    WORK.mkdir(parents=True, exist_ok=True)
    home = Home.locate({**scratch_user(WORK / f"models-{mode}"), "HF_HUB_CACHE": str(BUILD / "models")})
    try:
        if mode != WORDS:
            model_files.fetch(home, download_variables())
        if mode == MULTILINGUAL:
            model_files.fetch(home, download_variables(), model=models.MULTILINGUAL)
    except models.ModelUnavailable as error:
        print(f"The mode {mode} is left out: {error}")
        return None
    return RememberingModels(home)


def available(*modes: str) -> list[str]:
    return [mode for mode in modes if models_for(mode)]


def fill(store: Store, memories: Sequence[Row]) -> None:
    """Put *memories* straight into the tables, as `m0`, `m1`, ... The write path is not what is measured."""
    with store.transaction():
        for number, each in enumerate(memories):
            kind = Kind(each.get("kind", "note"))
            content = Content(slug=f"m{number}", title=each["title"], body=each["body"], kind=kind)
            index.update(store, store.memories.insert(content, Provenance(Origin.IMPORTED)))


class Scratch:
    """A store of *memories*, of which only the title and the body are indexed."""

    def __init__(self, memories: Sequence[Row]) -> None:
        WORK.mkdir(parents=True, exist_ok=True)
        self._folder = tempfile.TemporaryDirectory(dir=WORK)
        self._store = Store.open(Home.locate(scratch_user(Path(self._folder.name))), create=True)
        self._store.db.pragma("synchronous", "off")
        self._recallers: dict[str, Recaller] = {}
        self._ids = {f"m{number}": each["id"] for number, each in enumerate(memories)}
        fill(self._store, memories)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for recaller in self._recallers.values():
            recaller.close()
        self._store.close()
        self._folder.cleanup()

    def recaller(self, mode: str) -> Recaller:
        if mode not in self._recallers:
            if mode != WORDS:
                embed_pending(self._store, models_for(mode))
            self._recallers[mode] = Recaller(self._store, self._store.home, mode != WORDS, models_for(mode))
        return self._recallers[mode]

    def search(self, mode: str, text: str) -> list[str]:
        return [self._ids[hit.memory.slug] for hit in self.recaller(mode).search(text, [GLOBAL], limit=5)]

    def injected(self, mode: str, cue: Cue) -> list[str]:
        """What a hook would give: the first two past the gate."""
        return [self._ids[hit.memory.slug] for hit in self.recaller(mode).relevant(cue, [GLOBAL])[:2]]


def embed_remembering(ours: Ours) -> None:
    """What `skillmem reindex` does, without running the model again on texts that an earlier run embedded."""
    with Store.open(home := Home.locate(ours.env)) as store:
        embed_pending(store, RememberingModels(home))
