"""Reading the journal: what happened lately, and when and how a given text got in."""

import hashlib
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from skillmem.firewall.readers.plain import texts
from skillmem.library import Library
from skillmem.memory import GLOBAL, Content, Memory, Scope
from skillmem.store import Store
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


class _Subjects:
    """Finds a memory by its name in the journal, which is a hash. The log's end mostly needs only the newest."""

    def __init__(self, store: Store, scopes: list[Scope] | None) -> None:
        condition, bindings = Selection(scopes, states=None).where()
        self._store, self._ids = store, dict[str, int]()
        query = f"SELECT id, scope, slug FROM memories WHERE {condition} ORDER BY id DESC"
        self._unread: Iterator[tuple[Any, ...]] = iter(store.db.execute(query, bindings).fetchall())

    def get(self, subject: str) -> Memory | None:
        if not re.fullmatch("[0-9a-f]{32}", subject):
            return None
        while subject not in self._ids and (row := next(self._unread, None)):
            self._ids[subject_of(Content(scope=row[1], slug=row[2], title="", body=""))] = row[0]
        return self._store.memories.get(self._ids[subject]) if subject in self._ids else None


def events(library: Library, text: str | None = None, *, tail: int | None = None) -> list[Event]:
    """The last *tail* events in reach, oldest first. With *text*, those about it, or about that slug, id or hash."""
    store, scopes = library.store, library.scopes() if library.confined else None
    memories = _Subjects(store, scopes)
    held = {each.id for each in store.quarantine.entries(None) if scopes is None or each.scope in scopes}
    wanted = _about(library, text, scopes) if text else None

    def matching() -> Iterator[Event]:
        for entry in store.journal.entries(newest_first=True):
            if wanted and not wanted(entry):
                continue
            details, memory = entry.details, memories.get(entry.subject)
            if scopes is not None:
                passed_through = details.get("route") == Route.GATEWAY and details.get("project", GLOBAL) in scopes
                if not (memory or entry.subject in held or (not entry.subject and passed_through)):
                    continue
            memory = memory or memories.get(str(details.get("memory")))
            yield Event(entry, memory, entry.subject if entry.subject in held else "", _writer(library, entry, memory))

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


def _candidates(store: Store, words: str, scopes: list[Scope] | None) -> list[Memory]:
    """The memories that may hold *words*, or may once have. SQL narrows them by one word whose case it can fold."""
    condition, bindings = Selection(scopes, states=None).where()
    pattern = f"%{max(re.findall('[a-z0-9-]{1,100}', words), key=len, default='')}%"
    fields = "slug || title || body || tags || topics || files || attachments"
    holds = f"({fields} LIKE ? OR id IN (SELECT memory_id FROM history WHERE content LIKE ?))"
    return list(store.memories.where(f"{condition} AND {holds}", [*bindings, pattern, pattern]))


def _about(library: Library, text: str, scopes: list[Scope] | None) -> Callable[[Entry], bool]:
    """The journal holds hashes alone. Text that we keep is found by any part; what a gateway passed on, only whole."""
    store, words, whole = library.store, _plain(text), text_hash(text)
    versions = {
        content.digest
        for memory in _candidates(store, words, scopes)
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

    def passed_on(entry: Entry) -> bool:
        return whole in entry.detail and whole in entry.details.get("texts", ())

    written = ""
    for entry in store.journal.entries():
        if entry.event in ("written", "proposed"):
            written = entry.digest
        # A release is journalled right after the write that it made.
        made_it = entry.event == "released" and entry.details.get("route") == Route.STORE and written in versions
        if made_it or (entry.subject and passed_on(entry)):
            ids.add(entry.subject)
    is_hash = re.fullmatch("[0-9a-f]{12,64}", text) is not None
    return lambda entry: (
        entry.digest in versions
        or entry.subject in ids
        or passed_on(entry)
        or (is_hash and entry.digest.startswith(text))
    )
