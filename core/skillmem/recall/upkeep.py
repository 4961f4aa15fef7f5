"""Keeping the vectors in step with the store."""

from __future__ import annotations

from typing import NamedTuple

from skillmem.home import Home
from skillmem.recall.models import Models, Progress
from skillmem.store import Store


class Status(NamedTuple):
    mode: str
    model: str | None
    limitation: str | None
    pending: int  #: memories whose vectors are still to come
    suggestion: str | None  #: a sentence, when the multilingual model would help


def embed_pending(
    store: Store, models: Models | None = None, *, limit: int | None = None, progress: Progress | None = None
) -> int:
    """Embed up to *limit* memories that have no vectors, newest first. Returns how many; 0 means nothing is left."""
    return 0


def erase_vectors(store: Store) -> None:
    """Wipe the vectors of every text that is no longer live. Call it after the erasing transaction."""


def status(store: Store, home: Home, semantic: bool) -> Status:
    return Status("words", None, "This build recalls by words alone.", 0, None)
