"""Keeping the vectors in step with the store."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import apsw

from skillmem.errors import Broken
from skillmem.home import Home
from skillmem.recall import index
from skillmem.recall.models import (
    MULTILINGUAL,
    TURNED_OFF,
    Installed,
    Models,
    Progress,
    Unavailable,
    has_extra,
    locate,
    names,
)
from skillmem.recall.vectors import Vectors, discard
from skillmem.store import Store

_PATIENCE = 10
_BATCH = 32


class Status(NamedTuple):
    mode: str
    model: str | None
    limitation: str | None
    pending: int  #: memories whose vectors are still to come
    suggestion: str | None  #: a sentence, when the multilingual model would help


def embed_pending(
    store: Store, models: Models | None = None, *, limit: int | None = None, progress: Progress | None = None
) -> int:
    """Embed up to *limit* memories that have no vectors, newest first. Returns how many; 0 means nothing is left.

    With no limit it uses several cores. With no usable model it does nothing.
    """
    models = models or Models(store.home)
    if not models.usable():
        return 0
    try:
        return _embed(store, models, limit, progress)
    except (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, apsw.ConstraintError):
        discard(store.home.vectors)
        return _embed(store, models, limit, progress)


def erase_vectors(store: Store) -> None:
    """Wipe the vectors of every text that is no longer live. Call it after the erasing transaction."""
    if store.home.vectors.exists():
        try:
            with closing(Vectors(store.home.vectors, _PATIENCE)) as vectors:
                for key in vectors.models():
                    vectors.follow(store, key, reads_foreign=key.startswith(MULTILINGUAL.name))
                vectors.wipe()
        except apsw.Error:
            discard(store.home.vectors)


def status(store: Store, home: Home, semantic: bool) -> Status:
    """It loads the English model, since only that shows a damaged one."""
    models, totals = Models(home), index.ensure(store)
    if not semantic:
        return Status("words", None, TURNED_OFF, 0, None)
    for installed in models.usable()[:1]:
        with suppress(Unavailable):
            models.load(installed)
    usable, pending, suggestion = models.usable(), set[int](), None
    if usable:
        try:
            with closing(Vectors(home.vectors, _PATIENCE)) as vectors:
                pending = {each for model in _follow(store, vectors, usable) for each in vectors.pending(model)}
        except apsw.Error:
            pending = set(range(totals.memories))
    if totals.foreign and has_extra() and not locate(home, MULTILINGUAL):
        held = "1 memory is" if totals.foreign == 1 else f"{totals.foreign:,} memories are"
        suggestion = f"{held} not in English, and found by words alone. Run `skillmem models add multilingual`."
    return Status("hybrid" if usable else "words", names(usable), models.limitation(), len(pending), suggestion)


def _follow(store: Store, vectors: Vectors, usable: list[Installed]) -> list[int]:
    return [vectors.follow(store, each.key, reads_foreign=each.model is MULTILINGUAL) for each in usable]


def _embed(store: Store, models: Models, limit: int | None, progress: Progress | None) -> int:
    usable, done, embedded = models.usable(), 0, set[int]()
    with _opened(store) as vectors, ExitStack() as stack:
        seen = index.ensure(store).changes
        numbers = _follow(store, vectors, usable)
        # A model that is missing here may only be missing from this process's cache: its vectors stay.
        names_here, keys = {each.model.name for each in usable}, {each.key for each in usable}
        vectors.keep_only([key for key in vectors.models() if key in keys or key.split("@")[0] not in names_here])
        work = [vectors.pending(model, -1 if limit is None else limit) for model in numbers]
        spread: Callable[..., Iterable[Any]] = map
        if limit is None and any(work):
            from concurrent.futures import ThreadPoolExecutor

            spread = stack.enter_context(ThreadPoolExecutor(min(4, os.cpu_count() or 1))).map
        for installed, model, waiting in zip(usable, numbers, work, strict=True):
            for start in range(0, len(waiting), _BATCH):
                try:
                    encoder = models.load(installed)
                except Unavailable:
                    break
                from skillmem.recall import embedding

                batch = waiting[start : start + _BATCH]
                memories = store.memories.many(batch)
                made = list(spread(partial(embedding.of_memory, encoder), memories))
                vectors.put(model, zip(memories, made, strict=True))
                vectors.give_up(model, batch, seen)
                done += len(batch)
                embedded.update(batch)
                if progress:
                    progress(done, sum(map(len, work)))
    return len(embedded)


@contextmanager
def _opened(store: Store) -> Iterator[Vectors]:
    try:
        with closing(Vectors(store.home.vectors, _PATIENCE)) as vectors:
            yield vectors
    except (apsw.BusyError, apsw.CantOpenError, apsw.FullError, apsw.IOError, apsw.ReadOnlyError) as error:
        raise Broken(f"The vectors in {store.home.vectors} cannot be written: {error}. Words still work.") from error
