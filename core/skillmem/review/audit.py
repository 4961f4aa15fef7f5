"""Reading the journal: what happened lately, and when and how a given text got in."""

import hashlib
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from skillmem.firewall.readers.plain import texts
from skillmem.library import Library
from skillmem.memory import GLOBAL, Memory
from skillmem.store.journal import Entry, subject_of
from skillmem.store.memories import Selection
from skillmem.store.quarantine import Route


class Event(NamedTuple):
    entry: Entry
    memory: Memory | None  #: the one that it is about, as it is now, unless it has been erased
    held_id: str
    writer: dict[str, str]  #: for a write whose text we still keep: its agent, source and so on, in a writer's words


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def text_hash(text: str) -> str:
    """Stands for a text in the journal, whatever its case, spacing and closing full stop."""
    return hashlib.sha256(_plain(text).rstrip(".!").encode(errors="replace")).hexdigest()[:16]


def events(library: Library, text: str | None = None, *, tail: int | None = None) -> list[Event]:
    """The last *tail* events in reach, oldest first. With *text*, those about it, or about that slug, id or hash."""
    store, scopes = library.store, library.scopes() if library.confined else None
    memories = {subject_of(each): each for each in store.memories.select(Selection(scopes, states=None))}
    held = {each.id for each in store.quarantine.entries(None) if scopes is None or each.scope in scopes}
    wanted = _about(library, text, memories) if text else None

    def matching() -> Iterator[Event]:
        for entry in store.journal.entries(newest_first=True):
            details = entry.details
            if scopes is not None:
                passed_through = details.get("route") == Route.GATEWAY and details.get("project", GLOBAL) in scopes
                if not (entry.subject in memories or entry.subject in held or (not entry.subject and passed_through)):
                    continue
            if wanted is None or wanted(entry):
                memory = memories.get(entry.subject) or memories.get(str(details.get("memory")))
                yield Event(
                    entry, memory, entry.subject if entry.subject in held else "", _writer(library, entry, memory)
                )

    return list(islice(matching(), tail))[::-1]


def _writer(library: Library, entry: Entry, memory: Memory | None) -> dict[str, str]:
    if memory is None or entry.event != "written":
        return {}
    versions = {each.content.digest: each.provenance for each in library.store.memories.history(memory)}
    found = (versions | {memory.digest: memory.provenance}).get(entry.digest)
    if found is None:
        return {}
    read = " ".join(found.exposure or ())
    return {"agent": found.agent, "source": found.source, "conversation": found.conversation, "read": read}


def _about(library: Library, text: str, memories: dict[str, Memory]) -> Callable[[Entry], bool]:
    """The journal holds hashes alone. Text that we keep is found by any part; what a gateway passed on, only whole."""
    store, words, whole = library.store, _plain(text), text_hash(text)
    versions = {
        content.digest
        for memory in memories.values()
        for content in (memory, *(version.content for version in store.memories.history(memory)))
        if words in _plain(content.text)
    }
    versions |= {
        proposal.content.digest
        for proposal in store.proposals.waiting()
        if proposal.content and words in _plain(proposal.content.text)
    }
    ids = {each.id for each in store.quarantine.entries() if any(words in _plain(t) for _, t in texts(each.payload))}
    ids.add(text)
    written = ""
    for entry in store.journal.entries():
        if entry.event in ("written", "proposed"):
            written = entry.digest
        # A release is journalled right after the write that it made.
        made_it = entry.event == "released" and entry.details.get("route") == Route.STORE and written in versions
        if made_it or (entry.subject and whole in entry.details.get("texts", ())):
            ids.add(entry.subject)
    is_hash = re.fullmatch("[0-9a-f]{12,64}", text) is not None
    return lambda entry: (
        entry.digest in versions
        or entry.subject in ids
        or whole in entry.details.get("texts", ())
        or (is_hash and entry.digest.startswith(text))
    )
