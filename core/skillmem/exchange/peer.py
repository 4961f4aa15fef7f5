"""skillmem 0.13: its store, which is never changed, and the notes that it exports."""

import hashlib
import json
import sqlite3
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from skillmem.errors import BadInput
from skillmem.exchange import fields, markdown
from skillmem.exchange.arrivals import APPROVED_THERE, Arrival, Item, Left, Source, fingerprint, label_of, slug_for
from skillmem.exchange.fields import Fields
from skillmem.firewall.readers import databases
from skillmem.home import Home
from skillmem.lifecycle.evidence import Evidence, Sign
from skillmem.memory import Content, Origin, Provenance
from skillmem.store import Store
from skillmem.store.memories import Version
from skillmem.write.cleaning import SIDE_FILE_BYTES
from skillmem.write.importing import Past

STORE, FORMAT = "memory.db", "skillmem-0.13"
_COLUMNS = {"slug", "kind", "title", "body", "content_hash", "deleted_at"}
_CHAINED = ("slug", "old_title", "old_body", "changed_at", "changed_by", "reason")
_MOST_REPORTS = 20

Row = dict[str, Any]


def unimported(home: Home, store: Store | None) -> Path | None:
    """The skillmem 0.13 store in our data folder, if there is one and *store* holds nothing from it."""
    path = home.data / STORE
    if not path.is_file() or path.resolve() == home.store.resolve():
        return None
    label = label_of(path)
    if (
        store
        and store.db.execute(
            "SELECT 1 FROM memories WHERE source IN (?, ?) LIMIT 1", (label, label + APPROVED_THERE)
        ).get
    ):
        return None
    try:
        source = open_store(path)
    except (BadInput, OSError):
        return None
    return path if source and source.total else None


def open_store(path: Path) -> Source | None:
    """None if the database at *path* is some other program's."""
    try:
        with databases.untouched(path) as db:
            tables = {
                name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage")
            }
            if "memory_items" not in tables:
                return None
            rows, history = (_rows(db, name) if name in tables else [] for name in ("memory_items", "memory_history"))
    except sqlite3.Error as error:
        cause = getattr(error, "sqlite_errorname", type(error).__name__)
        raise BadInput(f"It is a damaged or encrypted SQLite database ({cause}).") from None
    if rows and not rows[0].keys() >= _COLUMNS:
        return None
    return Source(FORMAT, label_of(path), len(rows), _items(path.resolve().parent, rows, history))


def _rows(db: sqlite3.Connection, table: str) -> list[Row]:
    cursor = db.execute(f"SELECT * FROM {table} ORDER BY rowid")
    names = [column[0] for column in cursor.description]
    return [
        {name: cell for name, cell in zip(names, row, strict=True) if name not in ("embedding", "stemmed")}
        for row in cursor
    ]


def _items(folder: Path, rows: list[Row], history: list[Row]) -> Iterator[Item]:
    versions: dict[object, list[Row]] = defaultdict(list)
    for row in history:
        if _chained(row):
            versions[row.get("slug")].append(row)
        else:
            yield Left(f"history of {row.get('slug')}", "This earlier version does not match its hash.")
    for row in sorted(rows, key=lambda row: row["deleted_at"] is not None):
        try:
            yield from _row(folder, Fields(row), versions[row["slug"]])
        except BadInput as error:
            yield Left(str(row["slug"]), str(error))


def _row(folder: Path, values: Fields, history: list[Row]) -> Iterator[Item]:
    name, title, body = values.text("slug"), values.text("title"), values.text("body")

    def read(relative: str) -> bytes:
        if not fields.within(folder, folder / relative):
            raise BadInput("It lies outside the store's folder.")
        return fields.file_bytes(folder / relative, SIDE_FILE_BYTES)

    if body_path := values.text("body_path"):
        try:
            body = read(f"docs/{body_path}").decode("utf-8", "replace")
        except BadInput as error:
            raise BadInput(f"Its text is in a file of the store's docs folder. {error}") from None
    signed = json.dumps([title, body], ensure_ascii=False), f"{title}\n\0\n{body}"  # the second in older rows
    if values.label("content_hash") not in map(_sha256, signed):
        raise BadInput("Its text does not match its hash: it is damaged, or was changed outside skillmem.")
    found = _arrival(name, name, title, body, values, values)
    side_files, missing = assets(values, body, read)
    versions = tuple(_version(Fields(row), found) for row in history)
    deleted = values.values["deleted_at"] is not None
    yield replace(
        found,
        side_files=side_files,
        past=replace(found.past, retired=deleted, history=versions),
        ancestors=frozenset(fingerprint(version.content) for version in versions),
        claims_approval=values.time("trusted_at") is not None and not deleted,
    )
    yield from missing


def exported(place: str, values: Fields, body: str) -> Arrival:
    """A note that `export-all` wrote."""
    found = _arrival(place, values.text("name"), values.text("description"), body, values, values.inner("metadata"))
    return replace(found, notes=("Its export says that it was cut short.",) * values.flag("truncated"))


def assets(values: Fields, body: str, read: Callable[[str], bytes]) -> tuple[dict[str, bytes], list[Left]]:
    """The files that a memory lists. They are named by hash, and get back the names that the text embeds them by."""
    listed, found, missing = values.words("attachments"), {}, []
    embedded = [PurePosixPath(target) for target in markdown.targets(body)]
    for relative in listed:
        path = PurePosixPath(relative)
        try:
            data = read(relative)
            if hashlib.sha256(data).hexdigest() != path.stem:
                raise BadInput("It does not match its hash.")
        except BadInput as error:
            missing.append(Left(relative, str(error)))
            continue
        alike = [each for each in listed if each.endswith(path.suffix)]
        names = [each.name for each in embedded if each.suffix.lower() == path.suffix.lower()]
        found[names[alike.index(relative)] if len(set(names)) == len(names) == len(alike) else path.name] = data
    return found, missing


def _arrival(place: str, name: str, title: str, body: str, values: Fields, labels: Fields) -> Arrival:
    content = fields.content(slug_for(name), title, body, labels.text("kind", "type"), values, expiry="freshness_until")
    project, updated_at = values.text("project"), values.time("updated_at")
    conversation = labels.label("source_session", "originSessionId")
    return Arrival(
        place=place,
        content=content,
        provenance=Provenance(labels.origin(Origin.UNKNOWN), values.label("agent"), conversation=conversation),
        # It filed a pack under a made-up project, and gave every project everything. Here that would hide the pack.
        project="" if project.startswith("pack:") else project,
        past=Past(
            created_at=values.time("created_at"),
            updated_at=updated_at,
            pinned=values.flag("pinned"),
            evidence=_evidence(values, updated_at or 0),
        ),
    )


def _evidence(values: Fields, at: int) -> tuple[Evidence, ...]:
    """Its counts were whatever an agent reported, so they count as an agent's word."""
    counts = {Sign.PRAISED: values.count("confirmed_count"), Sign.BLAMED: values.count("failure_count")}
    if values.label("lifecycle") == "archived":
        counts[Sign.SHELVED] = 1
    return tuple(Evidence("", sign, at, "") for sign, count in counts.items() for _ in range(min(count, _MOST_REPORTS)))


def _version(values: Fields, current: Arrival) -> Version:
    content: Content = replace(current.content, body=values.text("old_body"))
    content = replace(content, title=values.label("old_title")[:500] or content.title)
    changed_at, by = values.time("changed_at") or 0, values.label("changed_by")
    reason = values.label("reason") + (f" (by {by})" if by else "")
    return Version(0, content, current.provenance, current.past.created_at or changed_at, changed_at, reason)


def _chained(row: Row) -> bool:
    """Whether a row of the history is as it was written. The oldest stores have no hashes."""
    if not row.get("self_hash"):
        return True
    texts = {name: row.get(name) for name in _CHAINED}
    spellings = (json.dumps(texts, sort_keys=True, ensure_ascii=escaped, default=str) for escaped in (False, True))
    composed = (unicodedata.normalize("NFC", text) for text in spellings)
    return any(_sha256(f"{row.get('prev_hash') or ''}\n{text}") == row["self_hash"] for text in composed)


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()
