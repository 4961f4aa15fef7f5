"""Read JSON and JSON Lines: the MCP memory server, mem0, Zep, Letta, and any other shape.

Every text is read whatever the shape. Knowing the store only gives each text the name that its users know it by.
"""

import json
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from skillmem.formats import json_stream, json_text, memory_stores
from skillmem.scan.readers.records import Reading, Record, Unread

MAX_VALUES, MAX_DOCUMENTS = 10_000_000, 2_000_000
#: The fields that hold a memory's own text, which then goes by the memory's id alone.
_MAIN_FIELDS = ("memory", "text", "content", "fact", "summary", "body", "value")
_ID_FIELDS = ("id", "uuid", "uuid_", "memory_id", "slug", "key")


def read(text: str, source: str) -> Reading:
    """Read one document, or several in a row. What does not parse is reported, and still read as text."""
    if sum(map(text.count, ",[{")) > MAX_VALUES:  # each takes some 60 bytes once parsed
        yield Unread(source, f"holds more than {MAX_VALUES:,} JSON values; split it")
        return
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    documents: list[tuple[int, Any]] = []
    broken: list[tuple[int, str]] = []
    for found in json_stream.parse(text, json_text.DECODER, objects_only=True):
        if len(documents) + len(broken) == MAX_DOCUMENTS:
            yield Unread(source, f"holds more than {MAX_DOCUMENTS:,} JSON documents or lines; split it")
            return
        if isinstance(found, json_stream.Fault):
            broken.append((found.line, found.text))
        else:
            documents.append(found)
    if broken:
        yield Unread(source, _why_broken(text, broken, whole=not documents))
    name = PurePath(source).name
    by_line = name.lower().endswith((".jsonl", ".ndjson"))
    for line, value in documents:
        if _store_of(value) == memory_stores.GRAPH:
            yield from _graph_line(value, str(line), source, line)
        elif len(documents) + len(broken) > 1 or (by_line and not isinstance(value, list)):
            yield from _entry(value, f"{name}:{line}", source, _store_of(value), line)
        else:
            yield from _document(value, source)
    for line, rest in broken:
        yield Record(f"{name}:{line}", source, "files", json_text.unescaped(rest), line=line)


def _why_broken(text: str, broken: list[tuple[int, str]], *, whole: bool) -> str:
    if whole:
        try:
            json_text.DECODER.decode(text)
        except json.JSONDecodeError as error:
            return f"is not valid JSON: {error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        except RecursionError:
            return "is JSON nested too deeply to read"
    more = f", nor are {len(broken) - 1} more lines" if len(broken) > 1 else ""
    return f"line {broken[0][0]} is not valid JSON{more}"


def _document(value: Any, source: str) -> Iterator[Record]:
    if isinstance(value, str):  # some Letta files are a string that holds the document
        value = json_text.embedded(value) or value
    if isinstance(value, list):
        yield from _items(value, "", source)
    elif not isinstance(value, dict) or _own_id(value):
        yield from _entry(value, PurePath(source).name, source, _store_of(value))
    else:
        letta = "agents" in value and "blocks" in value
        for position, (key, member) in enumerate(value.items()):
            if isinstance(member, list) and json_text.is_field_name(key):
                yield from _items(member, key, source, "letta" if letta else "")
            else:
                for path, text in json_text.texts({key: member}, first=position):
                    yield Record(path, source, "letta" if letta else "json", text, field=path)


def _items(items: list[Any], path: str, source: str, store: str = "") -> Iterator[Record]:
    for index, item in enumerate(items):
        place = f"{path}[{index}]"
        if _store_of(item) == memory_stores.GRAPH:
            yield from _graph_line(item, place, source)
        elif store == "letta":  # its ids are only positions, and a path says more
            for field, text in json_text.texts(item, place):
                yield Record(field, source, store, text, place, field)
        else:
            yield from _entry(item, place, source, _store_of(item))


def _entry(value: Any, place: str, source: str, store: str, line: int | None = None) -> Iterator[Record]:
    """The texts of one memory, under its own id if it has one, else under its *place*."""
    members = value if isinstance(value, dict) else {}
    name = json_text.shortened(_own_id(members)) or place
    main = next((field for field in _MAIN_FIELDS if isinstance(members.get(field), str)), "")
    live = not (store == memory_stores.ZEP and (members.get("invalid_at") or members.get("expired_at")))
    for field, text in json_text.texts(value):
        if not (field == "hash" and re.fullmatch("[0-9a-f]{32}", text)):
            label = name if field == main else f"{name}#{field}"
            yield Record(label, source, store, text, place, field, line=line, live=live)


def _own_id(members: dict[str, Any]) -> str:
    return next((str(members[key]) for key in _ID_FIELDS if isinstance(members.get(key), str | int)), "")


def _store_of(value: Any) -> str:
    return memory_stores.store_of(value) or "json"


def _graph_line(value: dict[str, Any], place: str, source: str, line: int | None = None) -> Iterator[Record]:
    """An entity or a relation of the MCP memory server. Each observation is a memory of its own."""
    entry = f"{'relation' if 'relationType' in value else 'entity'}:{place}"
    name = value["name"] if isinstance(value.get("name"), str) else ""
    for field, text in json_text.texts(value, bookkeeping=True):  # here a date is a fact, which an import must keep
        if observation := re.match(r"observations\[(\d+)\]", field):
            label = f"{json_text.shortened(name) or entry}#obs{observation[1]}"
            yield Record(label, source, memory_stores.GRAPH, text, f"{entry}#obs{observation[1]}", field, name, line)
        elif field != "type" or text not in ("entity", "relation"):
            label = entry if field == "relationType" else f"{entry}#{field}"
            yield Record(label, source, memory_stores.GRAPH, text, entry, field, name, line)
