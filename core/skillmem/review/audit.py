"""Read the journal: what happened lately, and when and how a given text got in."""

import hashlib
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from skillmem.formats.json_text import texts
from skillmem.memory import GLOBAL, Memory, Scope
from skillmem.review.search_words import search_words
from skillmem.store import Store, browsing
from skillmem.store.browsing import MemoryFilter
from skillmem.store.journal import JournalEntry, JournalEvent, subject_of
from skillmem.store.memories import Selection
from skillmem.store.quarantine import Route
from skillmem.workspace import Workspace

_FIRST_PAGE = 200


class AuditEvent(NamedTuple):
    entry: JournalEntry
    memory: Memory | None  #: the one that it is about, as it is now, unless it has been erased
    held_id: str
    writer: dict[str, str]  #: for a write whose text we still keep: its agent, source and so on (untrusted)


def text_hash(text: str) -> str:
    """Hash a text for the journal, ignoring its case, spacing and closing full stop."""
    return hashlib.sha256(" ".join(text.casefold().split()).rstrip(".!").encode(errors="replace")).hexdigest()[:16]


def events(workspace: Workspace, text: str | None = None, *, tail: int | None = None) -> list[AuditEvent]:
    """Return the last *tail* events in reach, oldest first. *text* is some words of a text, a slug, an id or a hash."""
    store, scopes = workspace.store, workspace.scopes() if workspace.for_agent else None
    held = {each.id for each in store.quarantine.entries(None) if scopes is None or each.scope in scopes}

    def in_reach(entries: Iterator[JournalEntry]) -> Iterator[AuditEvent]:
        size = _FIRST_PAGE
        while page := list(islice(entries, size)):
            memories = _memories(store, page, scopes)
            for entry in page:
                details, memory = entry.details, memories.get(entry.subject)
                if scopes is not None:
                    passed_through = details.get("route") == Route.GATEWAY and details.get("project", GLOBAL) in scopes
                    if not (memory or entry.subject in held or (not entry.subject and passed_through)):
                        continue
                memory = memory or memories.get(str(details.get("memory")))
                yield AuditEvent(
                    entry, memory, entry.subject * (entry.subject in held), _writer(workspace, entry, memory)
                )
            size *= 4  # each page reads the whole table of memories

    entries = _about(store, text, scopes) if text else store.journal.entries(newest_first=True)
    return list(islice(in_reach(entries), tail))[::-1]


def _memories(store: Store, entries: list[JournalEntry], scopes: list[Scope] | None) -> dict[str, Memory]:
    """Return the memories that *entries* are about, by their subject."""
    subjects = {name for entry in entries for name in (entry.subject, str(entry.details.get("memory"))) if name}
    return {subject_of(memory): memory for memory in store.memories.in_journal(subjects, scopes)}


def _writer(workspace: Workspace, entry: JournalEntry, memory: Memory | None) -> dict[str, str]:
    """Return who wrote the text of *entry*. A reused text, as in a move, was not saved by its writer."""
    if memory is None or entry.event != JournalEvent.WRITTEN or entry.details.get("reused"):
        return {}
    versions = {each.content.digest: each.provenance for each in workspace.store.memories.history(memory)}
    found = (versions | {memory.digest: memory.provenance}).get(entry.digest)
    if found is None:
        return {}
    read = " ".join(found.exposure or ())
    return {"agent": found.agent, "source": found.source, "conversation": found.conversation, "read": read}


def _about(store: Store, text: str, scopes: list[Scope] | None) -> Iterator[JournalEntry]:
    """Yield the entries about *text*, newest first. What a gateway passed on is not kept, so it is found only whole."""
    words, whole = search_words(text), text_hash(text)
    versions = _digests(store, words, scopes)
    held = store.quarantine.entries()
    ids = {text, *(each.id for each in held if _holds(" ".join(part for _, part in texts(each.payload)), words))}
    passed_on = set()
    for entry in browsing.releases_and_mentions(store, whole):
        if whole in entry.details.get("texts", ()):
            passed_on.add(entry.seq)
            ids.add(entry.subject or text)
        elif entry.details.get("route") == Route.STORE and browsing.written_before(store, entry.seq) in versions:
            ids.add(entry.subject)  # a release is journalled right after the write that it made
    is_hash = re.fullmatch("[0-9a-f]{12,64}", text) is not None
    for seq, subject, digest in browsing.journal_index(store):
        if digest in versions or subject in ids or seq in passed_on or (is_hash and digest.startswith(text)):
            yield browsing.journal_entry(store, seq)


def _digests(store: Store, words: list[str], scopes: list[Scope] | None) -> set[str]:
    """Return the digests of the present, earlier and proposed texts that hold each of *words*."""
    selection = Selection(scopes, states=None)
    present = {each.digest for each in browsing.containing(store, MemoryFilter(selection), words)}
    others = browsing.earlier_texts(store, selection, words)
    others += [proposal.content for proposal in store.proposals.waiting() if proposal.content]
    return present | {content.digest for content in others if _holds(content.text, words)}


def _holds(text: str, words: list[str]) -> bool:
    folded = text.casefold()
    return bool(words) and all(word.casefold() in folded for word in words)
