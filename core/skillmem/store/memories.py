"""Rows of memories, their history and their side files. Only `write` calls what changes them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import apsw

from skillmem.memory import DENY_FIELDS, GLOBAL, RECAP, Content, Kind, Memory, Origin, Provenance, Scope, State
from skillmem.store.rows import decoding

_COLUMNS = (
    "id, scope, slug, kind, state, pinned, version, created_at, updated_at, expires_at, superseded_by, "
    "origin, agent, source, conversation, branch, exposure, tags, topics, files, attachments, title, body, "
    "deny, deny_edit"
)
_Choice = TypeVar("_Choice", bound=StrEnum)


class Version(NamedTuple):
    """An earlier text of a memory, and why it was replaced."""

    number: int
    content: Content
    provenance: Provenance
    written_at: int
    replaced_at: int
    reason: str
    #: Who replaced it, if they reused a text that another wrote: a move, a revert, a change of tags. Else None.
    replaced_by: Origin | None = None


class Selection(NamedTuple):
    """Which memories to list. None means any."""

    scopes: Collection[Scope] | None = None
    kinds: Collection[Kind] | None = None
    states: Collection[State] | None = (State.LIVE,)
    source: str | None = None
    unexpired_at: int | None = None
    since: int | None = None  #: with `until`: only what was written or changed in this period
    until: int | None = None

    def where(self) -> tuple[str, list[Any]]:
        sources = None if self.source is None else [self.source]
        sets = {"scope": self.scopes, "kind": self.kinds, "state": self.states, "source": sources}
        given = {column: [str(value) for value in values] for column, values in sets.items() if values is not None}
        clauses = [f"{column} IN ({', '.join('?' * len(values))})" for column, values in given.items()]
        bindings: list[Any] = [value for values in given.values() for value in values]
        if self.unexpired_at is not None:
            clauses.append("(expires_at IS NULL OR expires_at > ?)")
            bindings.append(self.unexpired_at)
        if self.since is not None or self.until is not None:
            # A recap covers every day of its conversation.
            clauses.append(
                "(created_at BETWEEN ? AND ? OR updated_at BETWEEN ? AND ?"
                " OR source = 'recap' AND updated_at >= ? AND created_at <= ?)"
            )
            bindings += [self.since or 0, 2**62 if self.until is None else self.until - 1] * 3
        return " AND ".join(clauses) or "1", bindings


EVERYTHING = Selection(states=None)


def wording_of(content: Content) -> str:
    """Hash the title and body, ignoring case and spacing."""
    words = [" ".join(text.casefold().split()) for text in (content.title, content.body)]
    return hashlib.sha256(json.dumps(words).encode()).hexdigest()[:32]


class Memories:
    def __init__(self, db: apsw.Connection, now: Callable[[], int]) -> None:
        self._db = db
        self._now = now

    def _where(self, condition: str, bindings: Iterable[Any] = ()) -> Iterator[Memory]:
        """Return the memories that meet an SQL *condition*, which may end in ORDER BY and LIMIT."""
        return map(_decode, self._db.execute(f"SELECT {_COLUMNS} FROM memories WHERE {condition}", tuple(bindings)))

    def get(self, memory_id: int) -> Memory | None:
        return next(iter(self.many([memory_id])), None)

    def many(self, ids: Iterable[int]) -> list[Memory]:
        """Return those of *ids* that exist, in the order given."""
        wanted = list(ids)
        rows = self._where("id IN (SELECT value FROM json_each(?))", [json.dumps(wanted)])
        found = {memory.id: memory for memory in rows}
        return [found[memory_id] for memory_id in wanted if memory_id in found]

    def find(self, scope: Scope, slug: str) -> Memory | None:
        """Return the memory of that name, in any state."""
        return next(iter(list(self._where("slug = ? AND scope = ?", (slug, scope)))), None)

    def select(self, selection: Selection, *, limit: int = -1, offset: int = 0) -> Iterator[Memory]:
        """Return the selected memories, newest first."""
        condition, bindings = selection.where()
        order = "ORDER BY updated_at DESC, id DESC"
        # The inner query sorts on an index, so that a page of a large store reads only its own rows.
        page = f"id IN (SELECT id FROM memories WHERE {condition} {order} LIMIT ? OFFSET ?) {order}"
        return self._where(page, [*bindings, limit, offset])

    def has_source(self, source: str, scopes: Collection[Scope] | None) -> bool:
        """Return whether any memory of *scopes*, in any state, came from *source*. It reads no text."""
        query = """SELECT 1 FROM memories WHERE source = ?1
                   AND (?2 IS NULL OR +scope IN (SELECT value FROM json_each(?2))) LIMIT 1"""
        return bool(self._db.execute(query, (source, None if scopes is None else json.dumps(list(scopes)))).get)

    def count(self, selection: Selection) -> int:
        condition, bindings = selection.where()
        return int(self._db.execute(f"SELECT count(*) FROM memories WHERE {condition}", bindings).get)

    def ids(self, selection: Selection) -> list[int]:
        condition, bindings = selection.where()
        return [memory_id for (memory_id,) in self._db.execute(f"SELECT id FROM memories WHERE {condition}", bindings)]

    def unused_ids(self, scopes: Collection[Scope] | None) -> list[int]:
        """Return the live memories that have no evidence, recaps aside, oldest first."""
        condition, bindings = Selection(scopes).where()
        query = f"""SELECT id FROM memories WHERE {condition} AND id NOT IN (SELECT memory_id FROM evidence)
                    AND id NOT IN (SELECT id FROM memories WHERE source = ?) ORDER BY updated_at"""
        return [memory_id for (memory_id,) in self._db.execute(query, [*bindings, RECAP])]

    def all(self) -> list[Memory]:
        """Return every memory in any state, oldest first."""
        return list(self._where("1 ORDER BY id"))

    def named(self, slug: str) -> list[Memory]:
        """Return the memories called *slug*, in any project and state."""
        return list(self._where("slug = ?", [slug]))

    def names_in(self, scope: Scope) -> list[tuple[Scope, str]]:
        """Return the scope and slug of each memory in *scope*, in any state."""
        return list(self._db.execute("SELECT scope, slug FROM memories WHERE scope = ?", (scope,)))

    def newest_names(self) -> Generator[tuple[Scope, str], None, None]:
        """Yield the scope and slug of every memory, newest first. Close it if you stop early."""
        rows = self._db.execute("SELECT scope, slug FROM memories ORDER BY id DESC")
        try:
            while row := rows.fetchone():
                yield row
        finally:
            rows.close(force=True)

    def body_bytes(self, memory_id: int) -> int:
        """Return the size of a memory's body without reading it, or 0 if there is no such memory."""
        return self._db.execute("SELECT octet_length(body) FROM memories WHERE id = ?", (memory_id,)).get or 0

    def has_slug(self, slug: str) -> bool:
        """Return whether any project has a memory called *slug*, in any state."""
        return bool(self._db.execute("SELECT 1 FROM memories WHERE slug = ? LIMIT 1", (slug,)).get)

    def sources(self, prefix: str) -> list[str]:
        """Return the distinct sources that start with *prefix*."""
        query = "SELECT DISTINCT source FROM memories WHERE source >= ? AND source < ?"
        return [source for (source,) in self._db.execute(query, (prefix, prefix + "\U0010ffff"))]

    def approved_sources(self, prefix: str, scopes: Collection[Scope]) -> list[str]:
        """Return the sources that start with *prefix*, of the memories in *scopes* that have an approval row."""
        rows = self._db.execute(
            """SELECT DISTINCT source FROM memories WHERE id IN (SELECT memory_id FROM approvals)
               AND instr(source, ?) = 1 AND +scope IN (SELECT value FROM json_each(?))""",
            (prefix, json.dumps(list(scopes))),
        )
        return [source for (source,) in rows]

    def with_approvals(self, scopes: Collection[Scope] | None = None, *, key: str | None = None) -> list[Memory]:
        """Return the memories that have an approval row, or one by *key*. The signatures are not checked."""
        return list(
            self._where(
                """id IN (SELECT memory_id FROM approvals WHERE ?1 IS NULL OR key = ?1)
                   AND (?2 IS NULL OR +scope IN (SELECT value FROM json_each(?2)))""",
                [key, None if scopes is None else json.dumps(list(scopes))],
            )
        )

    def with_approval_id(self, approval_id: str) -> Memory | None:
        return next(iter(list(self._where("id = (SELECT memory_id FROM approvals WHERE id = ?)", [approval_id]))), None)

    def with_evidence(self, kind: str) -> list[Memory]:
        return list(self._where("id IN (SELECT memory_id FROM evidence WHERE kind = ?)", [str(kind)]))

    def with_wording(self, content: Content) -> list[Memory]:
        """Return the memories that say what *content* says, in any project and state."""
        return list(self._where("wording = ?", [wording_of(content)]))

    def containing(self, text: str, scopes: Collection[Scope], limit: int) -> list[Memory]:
        """Return live memories whose body holds *text*."""
        condition, bindings = Selection(scopes).where()
        return list(self._where(f"{condition} AND instr(body, ?) LIMIT ?", [*bindings, text, limit]))

    def traceable(self, source: str) -> list[Memory]:
        """Return the memories with a conversation, an exposure, an earlier text, or a source that starts so."""
        traced = "conversation != '' OR exposure != '[]' OR version > 1 OR (?1 != '' AND instr(source, ?1) = 1)"
        return list(self._where(traced, [source]))

    def in_journal(self, subjects: Collection[str], scopes: Collection[Scope] | None) -> list[Memory]:
        """Return the memories whose digest the journal has under one of *subjects*."""
        condition, bindings = Selection(scopes, states=None).where()
        digests = "SELECT digest FROM journal WHERE subject IN (SELECT value FROM json_each(?))"
        return list(self._where(f"{condition} AND digest IN ({digests})", [*bindings, json.dumps(list(subjects))]))

    def deny_patterns(self, scopes: Collection[Scope]) -> list[tuple[int, tuple[str, ...], tuple[str, ...]]]:
        """Return the id, `deny` and `deny_edit` of each live memory that has any, approved or not."""
        rows = self._db.execute(
            """SELECT id, deny, deny_edit FROM memories INDEXED BY memories_that_deny
               WHERE (deny != '[]' OR deny_edit != '[]') AND scope IN (SELECT value FROM json_each(?))
               AND state = 'live' ORDER BY id DESC""",
            [json.dumps(list(scopes))],
        )
        return [(memory_id, _strings(deny), _strings(deny_edit)) for memory_id, deny, deny_edit in rows]

    def look_alikes(self) -> list[tuple[int, int, bool]]:
        """Return the pairs that wait for review: the newer id, the older id, and whether they contradict."""
        return [(newer, older, bool(flag)) for newer, older, flag in self._db.execute("SELECT * FROM look_alikes")]

    def set_look_alikes(self, memory: Memory, others: Iterable[tuple[Memory, bool]] = ()) -> None:
        """Replace the pairs that *memory* is in. Each of *others* comes with whether it contradicts."""
        self._db.execute("DELETE FROM look_alikes WHERE memory_id = ?1 OR other_id = ?1", (memory.id,))
        rows = [(memory.id, other.id, int(opposite)) for other, opposite in others]
        self._db.executemany("INSERT INTO look_alikes VALUES (?, ?, ?)", rows)

    def drop_look_alike(self, one: Memory, other: Memory) -> None:
        pair = "DELETE FROM look_alikes WHERE memory_id IN (?1, ?2) AND other_id IN (?1, ?2)"
        self._db.execute(pair, (one.id, other.id))

    def insert(self, content: Content, provenance: Provenance, *, created_at: int | None = None) -> Memory:
        at = self._now() if created_at is None else created_at
        row = _encode(content, provenance) | {"created_at": at, "updated_at": at, "pinned": 0, "version": 1}
        self._db.execute(f"INSERT INTO memories ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
        return self._written(self._db.last_insert_rowid())

    def replace(
        self,
        old: Memory,
        content: Content,
        provenance: Provenance,
        reason: str,
        by: Origin | None = None,
        *,
        keep_history: bool = True,
    ) -> Memory:
        """Give *old* a new text and make it live. The old text goes to its history."""
        now = self._now()
        if keep_history:
            self.add_version(old, Version(old.version, old.content, old.provenance, old.updated_at, now, reason, by))
        row = _encode(content, provenance) | {"updated_at": now, "version": old.version + 1, "superseded_by": None}
        return self._update(old, row)

    def set_state(self, memory: Memory, state: State, superseded_by: int | None = None) -> Memory:
        return self._update(memory, {"state": str(state), "superseded_by": superseded_by})

    def set_pinned(self, memory: Memory, pinned: bool) -> Memory:
        return self._update(memory, {"pinned": int(pinned)})

    def set_times(self, memory: Memory, created_at: int, updated_at: int) -> Memory:
        return self._update(memory, {"created_at": created_at, "updated_at": updated_at})

    def delete(self, memory: Memory) -> None:
        self._db.execute("DELETE FROM memories WHERE id = ?", (memory.id,))

    def history(self, memory: Memory) -> list[Version]:
        """Return the earlier texts, oldest first."""
        rows = self._db.execute("SELECT * FROM history WHERE memory_id = ? ORDER BY version", (memory.id,))
        return [decode_version(row) for row in list(rows)]

    def add_version(self, memory: Memory, version: Version) -> None:
        """Record an earlier text. The memory's own version number stays above it."""
        people = version.provenance.as_json() | ({"replaced_by": version.replaced_by} if version.replaced_by else {})
        texts = json.dumps(version.content.as_json(), ensure_ascii=False), json.dumps(people)
        self._db.execute(
            "INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?)", (memory.id, version.number, *texts, *version[3:6])
        )
        self._db.execute("UPDATE memories SET version = max(version, ?) WHERE id = ?", (version.number + 1, memory.id))

    def rewrite_version(self, memory: Memory, number: int, content: Content) -> None:
        """Replace the text of an earlier version."""
        query = "UPDATE history SET content = ? WHERE memory_id = ? AND version = ?"
        self._db.execute(query, (json.dumps(content.as_json(), ensure_ascii=False), memory.id, number))

    def delete_versions(self, memory: Memory, numbers: Iterable[int]) -> None:
        rows = [(memory.id, number) for number in numbers]
        self._db.executemany("DELETE FROM history WHERE memory_id = ? AND version = ?", rows)

    def reject(self, content: Content) -> None:
        self._db.execute("INSERT OR IGNORE INTO rejections VALUES (?)", (wording_of(content) + content.scope,))

    def unreject(self, content: Content) -> None:
        self._db.execute("DELETE FROM rejections WHERE wording = ?", (wording_of(content) + content.scope,))

    def was_rejected(self, content: Content) -> bool:
        """Return whether this wording was rejected in a scope where *content* would apply."""
        wording = wording_of(content)
        rows = self._db.execute("SELECT wording FROM rejections WHERE wording BETWEEN ?1 AND ?1 || '~'", (wording,))
        return any(GLOBAL in (scope := key[len(wording) :], content.scope) or scope == content.scope for (key,) in rows)

    def side_file(self, sha256: str) -> bytes | None:
        """Return the side file with that hash. One that was altered reads as missing."""
        data: bytes | None = self._db.execute("SELECT data FROM side_files WHERE sha256 = ?", (sha256,)).get
        return data if data is not None and hashlib.sha256(data).hexdigest() == sha256 else None

    def add_side_file(self, data: bytes) -> str:
        sha256 = hashlib.sha256(data).hexdigest()
        self._db.execute("INSERT OR REPLACE INTO side_files VALUES (?, ?)", (sha256, data))
        return sha256

    def drop_unused_side_files(self) -> None:
        self._db.execute(
            """DELETE FROM side_files WHERE
               NOT EXISTS (SELECT 1 FROM memories WHERE attachments != '[]' AND instr(attachments, side_files.sha256))
               AND NOT EXISTS (SELECT 1 FROM history WHERE instr(content, side_files.sha256))
               AND NOT EXISTS (SELECT 1 FROM proposals WHERE instr(content, side_files.sha256))
               AND NOT EXISTS (SELECT 1 FROM quarantine WHERE instr(payload, side_files.sha256))"""
        )

    def _update(self, memory: Memory, row: dict[str, Any]) -> Memory:
        changes = ", ".join(f"{column} = :{column}" for column in row)
        self._db.execute(f"UPDATE memories SET {changes} WHERE id = :id", row | {"id": memory.id})
        return self._written(memory.id)

    def _written(self, memory_id: int) -> Memory:
        [memory] = self._where("id = ?", [memory_id])
        return memory


def _encode(content: Content, provenance: Provenance) -> dict[str, Any]:
    row = dict.fromkeys(DENY_FIELDS, ()) | content.as_json() | provenance.as_json()
    row |= {"digest": content.digest, "wording": wording_of(content), "state": State.LIVE}
    for column, value in row.items():
        if isinstance(value, tuple):
            row[column] = json.dumps(value, ensure_ascii=False) if value else "[]"
    return row


def _decode(row: tuple[Any, ...]) -> Memory:
    """Decode a row. A malformed field gets a stand-in value, which no signature matches."""
    origin, agent, source, conversation, branch, exposure, tags, topics, files, attachments, title, body = row[11:23]
    read = None if exposure is None else _strings(exposure)
    return Memory(
        id=row[0],
        scope=row[1],
        slug=row[2],
        kind=_choice(row[3], Kind.NOTE),
        state=_choice(row[4], State.HELD),
        pinned=bool(row[5]),
        version=row[6],
        created_at=row[7],
        updated_at=row[8],
        expires_at=row[9],
        superseded_by=row[10],
        provenance=Provenance(_choice(origin, Origin.UNKNOWN), agent, source, conversation, branch, read),
        tags=_strings(tags),
        topics=_strings(topics),
        files=_strings(files),
        attachments=_pairs(attachments),
        title=title,
        body=body,
        deny=_strings(row[23]),
        deny_edit=_strings(row[24]),
    )


def decode_version(row: tuple[Any, ...]) -> Version:
    _, number, content, provenance, written_at, replaced_at, reason = row
    with decoding("an earlier text"):
        people = dict(json.loads(provenance))
        by = Origin(people.pop("replaced_by")) if "replaced_by" in people else None
        text, writer = Content.from_json(json.loads(content)), Provenance.from_json(people)
        return Version(number, text, writer, written_at, replaced_at, reason, by)


def _choice(value: str, otherwise: _Choice) -> _Choice:
    try:
        return type(otherwise)(value)
    except ValueError:
        return otherwise


def _list(encoded: str) -> list[object]:
    try:
        found = [] if encoded == "[]" else json.loads(encoded)
    except (ValueError, RecursionError):
        return [None]
    return found if isinstance(found, list) else [None]


@lru_cache(maxsize=1024)  # the before-tool hook reads every deny list on each call
def _strings(encoded: str) -> tuple[str, ...]:
    return tuple(item if isinstance(item, str) else "malformed" for item in _list(encoded))


def _pairs(encoded: str) -> tuple[tuple[str, str], ...]:
    items = (item if isinstance(item, list) and len(item) == 2 else ["malformed", ""] for item in _list(encoded))
    return tuple((str(name), str(sha256)) for name, sha256 in items)
