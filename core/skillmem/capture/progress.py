"""Record how far each conversation has been captured. It is kept in the store, so that it outlives the recap."""

import hashlib
import json
from contextlib import suppress
from typing import NamedTuple

from skillmem.store import Store

#: The form of recap that is written today. `backfill` rebuilds those of an earlier one.
RECAP_FORMAT = 2


class Mark(NamedTuple):
    """How far one conversation is captured. It is stored as a list, so a new field goes last."""

    entries: int = 0  #: how many the recap covers
    summarised: int = 0  #: how many of those a model has read
    modified: float = 0  #: the transcript's time when it was read
    skills: int = 0  #: how many it has created
    saved: bool = False  #: it has had a recap, so one that is gone was erased
    revoked: bool = False
    private: bool = False  #: a part of it was paused or isolated, so it is never captured
    format: int = 1
    checksum: int = 0  #: of the entries that the recap covers; a rewind changes it
    summarised_checksum: int = 0


def key(conversation: str) -> str:
    return hashlib.sha256(conversation.encode("utf-8", "replace")).hexdigest()[:16]


def recap_slug(conversation: str) -> str:
    return f"recap-{key(conversation)[:10]}"


def read(store: Store, conversation: str) -> Mark:
    with suppress(ValueError, TypeError):
        return Mark(*json.loads(store.meta(f"captured:{key(conversation)}") or "[]")[: len(Mark._fields)])
    return Mark()


def write(store: Store, conversation: str, mark: Mark) -> None:
    """Store *mark*. Call it inside the transaction that saves what it describes."""
    store.set_meta(f"captured:{key(conversation)}", json.dumps(mark))


def mark_private(store: Store, conversations: list[str]) -> None:
    """Record that *conversations* are never to be captured. The state folder, which knew first, may be deleted."""
    if new := [name for name in conversations if not read(store, name).private]:
        with store.transaction():
            for name in new:
                write(store, name, read(store, name)._replace(private=True))


def contributors(store: Store, scope: str, slug: str) -> list[str]:
    """Return the keys of the conversations that gave this lesson or rule. They stay if it is erased."""
    return (store.meta(f"contributors:{key(f'{scope} {slug}')}") or "").split()


def add_contributor(store: Store, scope: str, slug: str, conversation: str) -> None:
    store.set_meta(
        f"contributors:{key(f'{scope} {slug}')}", " ".join([*contributors(store, scope, slug), key(conversation)])
    )
