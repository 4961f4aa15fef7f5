"""What the owner erased, as hashes, so that sync can pass it on and neither a repair nor an import brings it back."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from skillmem.files import append_lines
from skillmem.home import Home
from skillmem.memory import GLOBAL, Content, Memory
from skillmem.store.database import Store
from skillmem.store.journal import JournalEvent, subject_of
from skillmem.store.memories import wording_of


class Erasure(NamedTuple):
    id: str
    fingerprints: tuple[str, ...]  #: of the memory's texts, newest first


class Erasures:
    """The record of erasures. Call the methods that change it inside a transaction."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def record(self, memory: Memory, *, to_send: bool) -> None:
        """Note that *memory* is about to be erased. With *to_send*, sync tells the owner's other stores."""
        texts = [memory.content, *(each.content for each in reversed(self._store.memories.history(memory)))]
        self.bar(replace(each, scope=memory.scope) for each in texts)
        if to_send:
            erasure = Erasure(os.urandom(16).hex(), tuple(dict.fromkeys(map(fingerprint_of, texts))))
            earlier = self.to_send(subject_of(memory))
            joined = tuple(dict.fromkeys(erasure.fingerprints + (earlier.fingerprints if earlier else ())))
            self._store.set_meta(f"erasure:{subject_of(memory)}", json.dumps([erasure.id, *joined]))
            self.mark_done(erasure.id)

    def bar(self, texts: Iterable[Content]) -> None:
        """Keep imports from bringing *texts* back."""
        for each in texts:
            self._store.set_meta(f"erased-text:{wording_of(each)}:{each.scope}", "")

    def covers(self, content: Content) -> bool:
        """Return whether the owner erased this text from its project."""
        if self._store.meta(f"erased-text:{wording_of(content)}:{content.scope}") is not None:
            return True
        entries = self._store.journal.entries(subject=subject_of(content))  # all that an older release recorded
        erased = [each for each in entries if each.event == JournalEvent.ERASED and not each.details.get("forgotten")]
        return any(each.digest == content.digest for each in erased)

    def to_send(self, subject: str) -> Erasure | None:
        found = json.loads(self._store.meta(f"erasure:{subject}") or "[]")
        return Erasure(found[0], tuple(found[1:])) if found else None

    def is_done(self, erasure_id: str, key: str) -> bool:
        """Return whether this store made the erasure, or has dealt with it as signed by *key*."""
        return any(self._store.meta(f"erasure-done:{erasure_id}{by}") is not None for by in ("", key))

    def mark_done(self, erasure_id: str, key: str = "") -> None:
        self._store.set_meta(f"erasure-done:{erasure_id}{key}", "")

    def log(self, memories: Iterable[Memory]) -> None:
        if lines := [self.line(each) for each in memories]:
            with suppress(OSError):  # a full disk must not stop an erasure, and the journal has it too
                append_lines(_log_path(self._store.home), "\n".join(lines))

    def line(self, memory: Memory) -> str:
        """Return the log line that identifies *memory*.

        A later memory with its slug has another id, unless the store was restored.
        """
        return f"{self._store.meta('store_id')} {memory.id} {memory.created_at}"


def logged(home: Home) -> set[str]:
    """Return the `line` of every memory that was erased on this machine."""
    try:
        return set(_log_path(home).read_text("ascii", "replace").splitlines())
    except OSError:
        return set()


def _log_path(home: Home) -> Path:
    """Return the path of the erasure log. It is outside the store, for a repair that has lost the journal."""
    return home.keys / "erased"


def fingerprint_of(content: Content) -> str:
    """Return a hash of a text that is the same on every machine, whatever id the project has there."""
    return replace(content.content, scope=GLOBAL).digest[:20]
