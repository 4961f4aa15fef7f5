"""Queries for the owner's lists: filtered pages of memories, and searches of memories and the journal by letters."""

import json
import re
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from skillmem.memory import LIST_FIELDS, Content, Origin, Scope
from skillmem.store.database import Store
from skillmem.store.journal import JournalEntry
from skillmem.store.memories import Selection

_MAX_PATTERN_CHARS = 200
_LISTS = " || ".join((*LIST_FIELDS, "attachments"))
#: `Content.text` in SQL. Its lists keep JSON's brackets and quotes.
_TEXT = rf"""slug || ' ' || title || ' ' || body || ' '
             || replace(replace(replace({_LISTS}, '[]', ''), '\"', '"'), '\\', '\')"""


class MemoryFilter(NamedTuple):
    """Which memories to list. None and False mean any."""

    selection: Selection
    agent: str | None = None
    pinned: bool = False
    has_files: bool = False
    denies: bool = False
    changed_before: int | None = None
    expired_at: int | None = None
    among: Collection[int] | None = None
    without: Collection[int] | None = None

    def where(self) -> tuple[str, list[Any]]:
        condition, bindings = self.selection.where()
        flags = {"pinned": self.pinned, "files != '[]'": self.has_files, "deny || deny_edit != '[][]'": self.denies}
        values = {
            "agent = ?": self.agent,
            "updated_at < ?": self.changed_before,
            "expires_at <= ?": self.expired_at,
            "id IN (SELECT value FROM json_each(?))": _encode(self.among),
            "id NOT IN (SELECT value FROM json_each(?))": _encode(self.without),
        }
        given = {clause: value for clause, value in values.items() if value is not None}
        clauses = [condition, *(clause for clause, wanted in flags.items() if wanted), *given]
        return " AND ".join(clauses), [*bindings, *given.values()]


class MemoryText(NamedTuple):
    id: int
    digest: str
    text: str


def newest(store: Store, wanted: MemoryFilter, limit: int = -1, offset: int = 0) -> list[int]:
    condition, bindings = wanted.where()
    query = f"SELECT id FROM memories WHERE {condition} ORDER BY updated_at DESC, id DESC LIMIT ? OFFSET ?"
    return [memory_id for (memory_id,) in store.db.execute(query, [*bindings, limit, offset])]


def count(store: Store, wanted: MemoryFilter) -> int:
    condition, bindings = wanted.where()
    return int(store.db.execute(f"SELECT count(*) FROM memories WHERE {condition}", bindings).get)


def written_since(store: Store, origin: Origin, since: int) -> list[int]:
    """Return the live memories of *origin* that were written or changed since then, newest first."""
    query = """SELECT id FROM memories WHERE state = 'live' AND origin = ? AND updated_at >= ?
               ORDER BY updated_at DESC, id DESC"""
    return [memory_id for (memory_id,) in store.db.execute(query, (str(origin), since))]


def writers(store: Store) -> list[tuple[str, Scope]]:
    """Return each agent with each scope that it has written to."""
    return list(store.db.execute("SELECT DISTINCT agent, scope FROM memories WHERE agent != ''"))


def active_day(store: Store, days_back: int) -> int:
    """Return the number of the day that lies *days_back* days of work in the past, or 0."""
    query = "SELECT day FROM active_days WHERE scope = '' ORDER BY day DESC LIMIT 1 OFFSET ?"
    return int(store.db.execute(query, (days_back,)).get or 0)


def containing(store: Store, wanted: MemoryFilter, words: Sequence[str]) -> Generator[MemoryText, None, None]:
    """Yield the memories that hold the letters of each of *words*, in any case. The last written comes first."""
    condition, bindings = wanted.where()
    tests = [_contains(word[:_MAX_PATTERN_CHARS]) for word in words]
    # One pass in the table's own order is several times quicker than an index. LIMIT has each text joined once.
    table = "memories" if wanted.among is not None else "memories NOT INDEXED"
    texts = f"SELECT id, digest, {_TEXT} AS text FROM {table} WHERE {condition} ORDER BY id DESC LIMIT -1"
    query = f"SELECT * FROM ({texts}) WHERE {' AND '.join(test for test, _ in tests) or 0}"
    with closing(store.db.execute(query, [*bindings, *(pattern for _, pattern in tests)])) as rows:
        yield from map(MemoryText._make, rows)


def earlier_texts(store: Store, selection: Selection, words: Sequence[str]) -> list[Content]:
    """Return earlier texts of the selected memories: all that hold each of *words*, and perhaps others."""
    condition, bindings = selection.where()
    # They are stored as JSON, which leaves letters and digits as they are.
    tests = [_contains(part) for word in words for part in re.findall(r"\w{1,100}", word)[:1]]
    clauses = [*(test for test, _ in tests), f"EXISTS (SELECT 1 FROM memories WHERE id = memory_id AND {condition})"]
    query = f"SELECT content AS text FROM history WHERE {' AND '.join(clauses)}"
    rows = store.db.execute(query, [*(pattern for _, pattern in tests), *bindings])
    return [Content.from_json(json.loads(text)) for (text,) in rows]


def journal_index(store: Store) -> Iterator[tuple[int, str, str]]:
    """Return the number, subject and digest of each journal entry, newest first."""
    return iter(store.db.execute("SELECT seq, subject, digest FROM journal ORDER BY seq DESC"))


def journal_entry(store: Store, seq: int) -> JournalEntry:
    return JournalEntry._make(store.db.execute("SELECT * FROM journal WHERE seq = ?", (seq,)).get)


def releases_and_mentions(store: Store, text_hash: str) -> list[JournalEntry]:
    """Return the journal's releases, and the entries whose details hold *text_hash*."""
    query = "SELECT * FROM journal WHERE event = 'released' OR instr(detail, ?)"
    return list(map(JournalEntry._make, store.db.execute(query, (text_hash,))))


def written_before(store: Store, seq: int) -> str | None:
    """Return the digest of the last text that was written or proposed before the journal entry *seq*."""
    query = "SELECT digest FROM journal WHERE seq < ? AND event IN ('written', 'proposed') ORDER BY seq DESC LIMIT 1"
    digest: str | None = store.db.execute(query, (seq,)).get
    return digest


def _encode(ids: Iterable[int] | None) -> str | None:
    return None if ids is None else json.dumps(list(ids))


def _contains(word: str) -> tuple[str, str]:
    """Return a test of the column `text`, and its pattern. LIKE folds the case of ASCII alone."""
    if word.isascii():
        return "text LIKE ? ESCAPE '\\'", "%" + re.sub(r"[%_\\]", r"\\\g<0>", word) + "%"
    return "text GLOB ?", f"*{''.join(map(_either_case, word))}*"


def _either_case(character: str) -> str:
    cases = {case for case in (character, character.lower(), character.upper()) if len(case) == 1}
    return f"[{''.join(sorted(cases))}]" if len(cases) > 1 or character in "*?[" else character
