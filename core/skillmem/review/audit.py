"""Reading the journal: what happened lately, and when and how a given text got in."""

import hashlib
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from skillmem.formats.json_text import texts
from skillmem.memory import GLOBAL, Content, Memory, Scope
from skillmem.store import Store
from skillmem.store.journal import JournalEntry, subject_of
from skillmem.store.memories import Selection
from skillmem.store.quarantine import Route
from skillmem.workspace import Workspace

_FIRST_PAGE = 200
#: `Content.text` in SQL, but that its lists keep JSON's brackets and quotes.
_LISTS = r"""replace(replace(replace(tags || topics || files || attachments, '[]', ''), '\"', '"'), '\\', '\')"""
_TEXT = f"slug || ' ' || title || ' ' || body || ' ' || {_LISTS}"


class AuditEvent(NamedTuple):
    entry: JournalEntry
    memory: Memory | None  #: the one that it is about, as it is now, unless it has been erased
    held_id: str
    writer: dict[str, str]  #: for a write whose text we still keep: its agent, source and so on, in a writer's words


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def text_hash(text: str) -> str:
    """Stands for a text in the journal, whatever its case, spacing and closing full stop."""
    return hashlib.sha256(_plain(text).rstrip(".!").encode(errors="replace")).hexdigest()[:16]


def events(workspace: Workspace, text: str | None = None, *, tail: int | None = None) -> list[AuditEvent]:
    """The last *tail* events in reach, oldest first. With *text*, those about it, or about that slug, id or hash."""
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
    """Those that *entries* name. A name is a hash, so they are found by the digests that the journal has under it."""
    subjects = {name for entry in entries for name in (entry.subject, str(entry.details.get("memory"))) if name}
    condition, bindings = Selection(scopes, states=None).where()
    digests = "SELECT digest FROM journal WHERE subject IN (SELECT value FROM json_each(?))"
    found = store.memories.where(f"{condition} AND digest IN ({digests})", [*bindings, json.dumps(list(subjects))])
    return {subject_of(memory): memory for memory in found}


def _writer(workspace: Workspace, entry: JournalEntry, memory: Memory | None) -> dict[str, str]:
    if memory is None or entry.event != "written":
        return {}
    versions = {each.content.digest: each.provenance for each in workspace.store.memories.history(memory)}
    found = (versions | {memory.digest: memory.provenance}).get(entry.digest)
    if found is None:
        return {}
    read = " ".join(found.exposure or ())
    return {"agent": found.agent, "source": found.source, "conversation": found.conversation, "read": read}


def _about(store: Store, text: str, scopes: list[Scope] | None) -> Iterator[JournalEntry]:
    """The journal holds hashes alone. Text that we keep is found by any part; what a gateway passed on, only whole."""
    words, whole = _plain(text), text_hash(text)
    versions = _digests(store, text, scopes)
    ids = {each.id for each in store.quarantine.entries() if any(words in _plain(t) for _, t in texts(each.payload))}
    ids.add(text)
    passed_on = set()
    for entry in _entries(store, "event = 'released' OR instr(detail, ?)", whole):
        if whole in entry.details.get("texts", ()):
            passed_on.add(entry.seq)
            ids.add(entry.subject or text)
        elif entry.details.get("route") == Route.STORE and _written_before(store, entry) in versions:
            ids.add(entry.subject)
    is_hash = re.fullmatch("[0-9a-f]{12,64}", text) is not None
    for seq, subject, digest in store.db.execute("SELECT seq, subject, digest FROM journal ORDER BY seq DESC"):
        if digest in versions or subject in ids or seq in passed_on or (is_hash and digest.startswith(text)):
            yield from _entries(store, "seq = ?", seq)


def _entries(store: Store, condition: str, value: str | int) -> list[JournalEntry]:
    return list(map(JournalEntry._make, store.db.execute(f"SELECT * FROM journal WHERE {condition}", (value,))))


def _written_before(store: Store, release: JournalEntry) -> str | None:
    """A release is journalled right after the write that it made."""
    query = "SELECT digest FROM journal WHERE seq < ? AND event IN ('written', 'proposed') ORDER BY seq DESC LIMIT 1"
    digest: str | None = store.db.execute(query, (release.seq,)).get
    return digest


def _digests(store: Store, text: str, scopes: list[Scope] | None) -> set[str]:
    """Of the present, earlier and proposed texts that hold *text*."""
    condition, bindings = Selection(scopes, states=None).where()
    # SQL narrows them by the parts whose case it can fold. No memory is decoded: a common word is in most of them.
    pattern = f"%{'%'.join(re.findall('[a-z0-9-]{1,100}', text.lower())[:20])}%"
    holds = re.compile(r"\s++".join(map(re.escape, _plain(text).split()))).search
    joined = f"SELECT digest, {_TEXT} AS text FROM memories WHERE {condition} LIMIT -1"  # LIMIT: each is joined once
    present = f"SELECT * FROM ({joined}) WHERE text LIKE ?"
    found = {digest for digest, whole in store.db.execute(present, [*bindings, pattern]) if holds(whole.casefold())}
    earlier = f"""SELECT content FROM history
                  WHERE content LIKE ? AND EXISTS (SELECT 1 FROM memories WHERE id = memory_id AND {condition})"""
    contents = [Content.from_json(json.loads(row)) for (row,) in store.db.execute(earlier, [pattern, *bindings])]
    contents += [proposal.content for proposal in store.proposals.waiting() if proposal.content]
    return found | {content.digest for content in contents if holds(content.text.casefold())}
