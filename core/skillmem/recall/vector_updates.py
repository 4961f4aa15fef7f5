"""Make, erase and check the vectors as the store changes."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

from skillmem.errors import Broken
from skillmem.home import Home
from skillmem.recall import index
from skillmem.recall.models import (
    ENGLISH,
    MINILM,
    MULTILINGUAL,
    TURNED_OFF,
    Installed,
    Models,
    ModelUnavailable,
    Progress,
    locate,
    missing_runtime,
    names,
)
from skillmem.recall.vectors import ERRORS, Vectors, damaged, discard, explain
from skillmem.store import Store

_LOCK_TIMEOUT_SECONDS = 10
_BATCH = 32
_BACKGROUND_NICE = 10
_Result = TypeVar("_Result")


class VectorStatus(NamedTuple):
    mode: str
    model: str | None
    limitation: str | None
    pending: int  #: memories whose vectors are still to come
    suggestion: str | None  #: a sentence, when one of two models is damaged or another model would help


def embed_pending(
    store: Store, models: Models | None = None, *, limit: int | None = None, progress: Progress | None = None
) -> int:
    """Embed up to *limit* memories that have no vectors, newest first. Returns how many; 0 means nothing is left.

    With no limit it uses several cores. With no usable model it does nothing.
    """
    models = models or Models(store.home)
    if not models.usable():
        return 0
    return _with_vectors(store, partial(_embed, store, models, limit, progress))


def lower_priority() -> None:
    """Let other work go before the calling thread's. Only Linux gives a thread a nice value of its own."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _BACKGROUND_NICE)


def forget_vectors(store: Store) -> None:
    """Delete all vectors, so that they are made again."""
    discard(store.home.vectors)
    if store.home.vectors.exists():  # on Windows, while another process has it open
        _with_vectors(store, lambda vectors: vectors.keep_only(()))


def erase_vectors(store: Store) -> None:
    """Wipe the vectors of every text that is no longer live. Call it after the erasing transaction."""
    if store.home.vectors.exists():
        try:
            with closing(Vectors(store.home.vectors, _LOCK_TIMEOUT_SECONDS)) as vectors:
                for key in vectors.models():
                    vectors.follow(store, key, reads_foreign=key.startswith(MULTILINGUAL.name))
                vectors.wipe()
        except ERRORS:
            discard(store.home.vectors)


def status(store: Store, home: Home, semantic: bool) -> VectorStatus:
    """Report how recall works now. It loads the models and reads all vectors, since only that shows damage."""
    index.mend(store)
    models, totals = Models(home), index.ensure(store)
    if not semantic:
        return VectorStatus("words", None, TURNED_OFF, 0, None)
    for installed in models.usable():
        with suppress(ModelUnavailable):
            models.load(installed)
    usable, pending = models.usable(), 0
    suggestion = models.damage() if usable else None
    if totals.foreign and not missing_runtime() and not locate(home, MULTILINGUAL):
        held = "1 memory is" if totals.foreign == 1 else f"{totals.foreign:,} memories are"
        suggestion = f"{held} not in English, and found by words alone. Run `skillmem models add multilingual`."
    if any(each.model is MINILM for each in usable):
        suggestion = f"{ENGLISH.name} finds more than {MINILM.name}. Run `skillmem models add english` to get it."
    if usable:
        try:
            pending = _with_vectors(store, partial(_count_pending, store, usable))
        except Broken as error:
            return VectorStatus("words", None, str(error), 0, suggestion)
    return VectorStatus("hybrid" if usable else "words", names(usable), models.limitation(), pending, suggestion)


def _count_pending(store: Store, usable: list[Installed], vectors: Vectors) -> int:
    vectors.check()
    return len({each for model in _follow(store, vectors, usable) for each in vectors.pending(model)})


def _follow(store: Store, vectors: Vectors, usable: list[Installed]) -> list[int]:
    return [vectors.follow(store, each.key, reads_foreign=each.model is MULTILINGUAL) for each in usable]


def _embed(store: Store, models: Models, limit: int | None, progress: Progress | None, vectors: Vectors) -> int:
    usable, done, embedded = models.usable(), 0, set[int]()
    with ExitStack() as stack:
        seen = index.ensure(store).changes
        numbers = _follow(store, vectors, usable)
        # A model that is missing here may only be missing from this process's cache: its vectors stay.
        names_here, keys = {each.model.name for each in usable}, {each.key for each in usable}
        names_here |= {MINILM.name} if ENGLISH.name in names_here else set()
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
                except ModelUnavailable:
                    break
                from skillmem.recall import embedding

                batch = waiting[start : start + _BATCH]
                memories = store.memories.many(batch)
                made = list(spread(partial(embedding.embed_memory, encoder), memories))
                vectors.put(model, zip(memories, made, strict=True))
                vectors.give_up(model, batch, seen)
                done += len(batch)
                embedded.update(batch)
                if progress:
                    progress(done, sum(map(len, work)))
    return len(embedded)


def _with_vectors(store: Store, work: Callable[[Vectors], _Result], *, again: bool = True) -> _Result:
    """Do *work* on the file, and if that proves damaged, on a new one."""
    path = store.home.vectors
    try:
        with closing(Vectors(path, _LOCK_TIMEOUT_SECONDS)) as vectors:
            return work(vectors)
    except ERRORS as error:
        if not (again and damaged(error)):
            raise Broken(f"{explain(path, error)} Words still work.") from error
    discard(path)
    return _with_vectors(store, work, again=False)
