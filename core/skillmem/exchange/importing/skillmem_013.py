"""Import the store and the exported notes of skillmem 0.13. Its store is never changed."""

import hashlib
import json
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from skillmem.errors import BadInput
from skillmem.exchange import fields, inputs, markdown
from skillmem.exchange.fields import Fields
from skillmem.exchange.importing.records import IncomingMemory, Item, Skipped, Source, fingerprint, slug_for
from skillmem.exchange.importing.side_files import SideFiles
from skillmem.exchange.inputs import Row
from skillmem.exchange.labels import APPROVED_THERE, label_of
from skillmem.exchange.names import is_relative, stays_inside
from skillmem.exchange.trees import on_disk
from skillmem.home import Home
from skillmem.lifecycle.evidence import Evidence, EvidenceKind
from skillmem.memory import Content, Origin, Provenance, State
from skillmem.store import Store
from skillmem.store.memories import Version
from skillmem.write.cleaning import MAX_SIDE_FILES
from skillmem.write.importing import MAX_VERSIONS, Past

STORE, FORMAT = "memory.db", "skillmem-0.13"
_COLUMNS = {"slug", "kind", "title", "body", "content_hash", "deleted_at"}
_CHAINED = ("slug", "old_title", "old_body", "changed_at", "changed_by", "reason")
_MAX_REPORTS = 20


def unimported(home: Home, store: Store | None) -> Path | None:
    """The skillmem 0.13 store in our data folder, if there is one and *store* holds nothing from it."""
    path = home.data / STORE
    if not path.is_file() or path.resolve() == home.store.resolve():
        return None
    label = label_of(path)
    if store and {label, label + APPROVED_THERE} & set(store.memories.sources(label)):
        return None
    try:
        source = open_store(path)
    except (BadInput, OSError):
        return None
    return path if source and source.total else None


def open_store(path: Path) -> Source | None:
    """Open the store at *path*. None if it is another program's database."""
    inputs.file_size(path, inputs.MAX_INPUT_BYTES)
    tables = inputs.tables(path, ("memory_items", "memory_history"), without=("embedding", "stemmed"))
    rows = tables.get("memory_items")
    if rows is None or (rows and not rows[0].keys() >= _COLUMNS):
        return None
    return Source(
        FORMAT, label_of(path), len(rows), _items(path.resolve().parent, rows, tables.get("memory_history", []))
    )


def _items(folder: Path, rows: list[Row], history: list[Row]) -> Iterator[Item]:
    versions: dict[object, list[Row]] = defaultdict(list)
    for row in history:
        if _hash_matches(row):
            versions[row.get("slug")].append(row)
        else:
            yield Skipped(f"history of {row.get('slug')}", "This earlier version does not match its hash.")
    for row in sorted(rows, key=lambda row: row["deleted_at"] is not None):
        try:
            yield from _row(folder, Fields(row), versions[row["slug"]])
        except BadInput as error:
            yield Skipped(str(row["slug"]), str(error))


def _row(folder: Path, values: Fields, history: list[Row]) -> Iterator[Item]:
    name, title, body = values.text("slug"), values.text("title"), values.text("body")

    def read(relative: str, most: int) -> bytes:
        if not stays_inside(relative) or not inputs.within(folder, folder / on_disk(relative)):
            raise BadInput("It lies outside the store's folder.")
        return inputs.file_bytes(folder / on_disk(relative), most)

    if body_path := values.text("body_path"):
        try:
            body = read(f"docs/{body_path}", markdown.MAX_FILE_BYTES).decode("utf-8", "replace")
        except BadInput as error:
            raise BadInput(f"Its text is in a file of the store's docs folder. {error}") from None
    body = _as_hashed(title, body, values.label("content_hash"))
    found, side_files = _incoming(name, name, title, body, values, values), SideFiles()
    missing = add_assets(side_files, values, body, read)
    versions = tuple(_version(Fields(row), found) for row in history[-MAX_VERSIONS:])
    deleted = values.values["deleted_at"] is not None
    yield replace(
        found,
        side_files=side_files.data,
        past=replace(found.past, state=State.RETIRED if deleted else State.LIVE, history=versions),
        ancestors=frozenset(fingerprint(version.content) for version in versions),
        claims_approval=values.time("trusted_at") is not None and not deleted,
        notes=(f"Its last {MAX_VERSIONS:,} versions are kept.",) * (len(history) > MAX_VERSIONS),
    )
    yield from missing


def _as_hashed(title: str, body: str, content_hash: str) -> str:
    """*body*, with the line ends that it was hashed with: a file that was written on Windows has others."""
    for text in (body, body.replace("\r\n", "\n")):
        signed = json.dumps([title, text], ensure_ascii=False), f"{title}\n\0\n{text}"  # the second in older rows
        if content_hash in map(_sha256, signed):
            return text
    raise BadInput("Its text does not match its hash: it is damaged, or was changed outside skillmem.")


def exported(place: str, values: Fields, body: str) -> IncomingMemory:
    """Convert a note that `export-all` wrote."""
    found = _incoming(place, values.text("name"), values.text("description"), body, values, values.inner("metadata"))
    return replace(found, notes=("Its export says that it was cut short.",) * values.flag("truncated"))


def add_assets(found: SideFiles, values: Fields, body: str, read: Callable[[str, int], bytes]) -> list[Skipped]:
    """Add the files that a memory lists. They are stored by hash, and get the names that the text uses."""
    listed = [relative.replace("\\", "/") for relative in values.words("attachments")]
    if len(listed) > MAX_SIDE_FILES:
        raise BadInput(f"It lists more than {MAX_SIDE_FILES} attachments.")
    embedded: dict[str, list[str]] = defaultdict(list)
    for target in map(PurePosixPath, markdown.targets(body) if listed else ()):
        embedded[target.suffix.lower()].append(target.name)

    def checked(relative: str, most: int) -> bytes:
        data = read(relative, most)
        if hashlib.sha256(data).hexdigest() != PurePosixPath(relative).stem:
            raise BadInput("It does not match its hash.")
        return data

    missing = []
    for relative in listed:
        path = PurePosixPath(relative)
        alike, names = [each for each in listed if each.endswith(path.suffix)], embedded[path.suffix.lower()]
        known = len(names) == len(alike) == len(set(names)) and relative in alike and all(map(is_relative, names))
        try:
            found.add(names[alike.index(relative)] if known else path.name, partial(checked, relative))
        except BadInput as error:
            missing.append(Skipped(relative, str(error)))
    return missing


def _incoming(place: str, name: str, title: str, body: str, values: Fields, labels: Fields) -> IncomingMemory:
    content = fields.content(slug_for(name), title, body, labels.text("kind", "type"), values, expiry="freshness_until")
    project, updated_at = values.text("project"), values.time("updated_at")
    conversation = labels.label("source_session", "originSessionId")
    return IncomingMemory(
        place=place,
        is_global=True,
        content=content,
        provenance=Provenance(labels.origin(Origin.UNKNOWN), values.label("agent"), conversation=conversation),
        # 0.13 filed a pack under a made-up project, and showed every project everything. Here that would hide the pack.
        project="" if project.startswith("pack:") else project,
        past=Past(
            created_at=values.time("created_at"),
            updated_at=updated_at,
            pinned=values.flag("pinned"),
            evidence=_evidence(values, updated_at or 0),
        ),
    )


def _evidence(values: Fields, at: int) -> tuple[Evidence, ...]:
    """Convert the counts to evidence. Agents reported them, so they count as an agent's reports."""
    counts = {EvidenceKind.PRAISED: values.count("confirmed_count"), EvidenceKind.BLAMED: values.count("failure_count")}
    if values.label("lifecycle") == "archived":
        counts[EvidenceKind.SHELVED] = 1
    return tuple(Evidence("", sign, at, "") for sign, count in counts.items() for _ in range(min(count, _MAX_REPORTS)))


def _version(values: Fields, current: IncomingMemory) -> Version:
    content: Content = replace(current.content, body=values.text("old_body"))
    content = replace(content, title=values.label("old_title")[:500] or content.title)
    changed_at, by = values.time("changed_at") or 0, values.label("changed_by")
    reason = values.label("reason") + (f" (by {by})" if by else "")
    return Version(0, content, current.provenance, current.past.created_at or changed_at, changed_at, reason)


def _hash_matches(row: Row) -> bool:
    """Whether a row of the history is as it was written. The oldest stores have no hashes."""
    if not row.get("self_hash"):
        return True
    texts = {name: row.get(name) for name in _CHAINED}
    spellings = (json.dumps(texts, sort_keys=True, ensure_ascii=escaped, default=str) for escaped in (False, True))
    composed = (unicodedata.normalize("NFC", text) for text in spellings)
    return any(_sha256(f"{row.get('prev_hash') or ''}\n{text}") == row["self_hash"] for text in composed)


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()
