"""How far each conversation has been captured. It is kept in the store, so that it outlives what was made of it."""

import hashlib
import json
from contextlib import suppress
from typing import NamedTuple

from skillmem.store import Store


class Mark(NamedTuple):
    entries: int = 0  #: how many the recap covers
    summarised: int = 0  #: how many of those a model has read
    modified: float = 0  #: the transcript's time when it was read
    skills: int = 0
    saved: bool = False  #: it has had a recap, so one that is gone was erased
    revoked: bool = False


def key(conversation: str) -> str:
    return hashlib.sha256(conversation.encode("utf-8", "replace")).hexdigest()[:16]


def read(store: Store, conversation: str) -> Mark:
    with suppress(ValueError, TypeError):
        return Mark(*json.loads(store.meta(f"captured:{key(conversation)}") or "[]")[: len(Mark._fields)])
    return Mark()


def write(store: Store, conversation: str, mark: Mark) -> None:
    """Call it inside the transaction that saves what *mark* describes."""
    store.set_meta(f"captured:{key(conversation)}", json.dumps(mark))
