"""Import the MCP memory server's graph, and mem0's export and history."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from skillmem.errors import BadInput
from skillmem.exchange import inputs
from skillmem.exchange.fields import Fields, checked_body
from skillmem.exchange.importing.json_file import JsonValue
from skillmem.exchange.importing.records import (
    IncomingMemory,
    Item,
    Skipped,
    Source,
    headline,
    slug_for,
    without_secrets,
)
from skillmem.exchange.labels import label_of, short_hash
from skillmem.formats import memory_stores
from skillmem.memory import Content, slugify
from skillmem.write.cleaning import LIMITS, MAX_ITEMS
from skillmem.write.importing import Past

_MEM0_OWNERS = ("user_id", "agent_id", "run_id")
#: The three parts of a relation, in the MCP memory server and in mem0's graph.
_RELATION = ("from", "source"), ("relationType", "relationship"), ("to", "target", "destination")


def is_record(document: JsonValue) -> bool:
    return any(isinstance(each.value, dict) and _store_of(each.value) for each in _unwrapped(document))


def open_export(path: Path, documents: Iterable[JsonValue | Skipped]) -> Source:
    items: list[Item] = []
    stores = set()
    for document in documents:
        if isinstance(document, Skipped):
            items.append(document)
            continue
        for place, value in _unwrapped(document):
            try:
                if not isinstance(value, dict) or not (store := _store_of(value)):
                    raise BadInput("It is not a memory of this kind of store.")
                stores.add(store)
                items += _record(place, Fields(value))
            except BadInput as error:
                items.append(Skipped(place, str(error)))
            inputs.check_count(len(items), "records")
    return Source(", ".join(sorted(stores)), label_of(path), len(items), items)


def open_history(path: Path) -> Source | None:
    """The last text of each memory in mem0's history.db. None if the database is some other program's."""
    rows = inputs.tables(path, ["history"], without=["old_memory"]).get("history")
    if not rows or not memory_stores.is_mem0_history(rows[0]):
        return None
    last = {row["memory_id"]: row for row in rows}
    items: list[Item] = []
    for number, row in enumerate(rows, 1):
        place = f"{path.name}:history#{number}"
        try:
            if last[row["memory_id"]] is not row or row["event"] == "DELETE":
                items.append(Skipped(place, "It was changed or deleted in mem0 since.", fault=False))
            else:
                items.append(_mem0(place, Fields(row | {"id": row["memory_id"], "memory": row["new_memory"]})))
        except BadInput as error:
            items.append(Skipped(place, str(error)))
    return Source(memory_stores.MEM0, label_of(path), len(items), items)


def _store_of(value: dict[str, object]) -> str:
    """The store that *value* is from, if it is one that can be imported."""
    return store if (store := memory_stores.store_of(value)) in (memory_stores.GRAPH, memory_stores.MEM0) else ""


def _unwrapped(document: JsonValue) -> Iterator[JsonValue]:
    """The record itself, or those in the lists of an object such as `{"results": [...]}`."""
    place, value = document
    wraps = isinstance(value, dict) and not _store_of(value) and "id" not in value
    lists = {name: each for name, each in value.items() if isinstance(each, list)} if wraps else {}
    if not lists:
        yield document
    for name, listed in lists.items():
        yield from (JsonValue(f"{place}.{name[:40]}[{index}]", each) for index, each in enumerate(listed))


def _record(place: str, values: Fields) -> list[Item]:
    """Make one memory of each observation or relation, so that the firewall holds each on its own."""
    if "memory" in values.values:
        return [_mem0(place, values)]
    if values.values.keys() & set(_RELATION[1]):
        parts = [values.text(*names) for names in _RELATION]
        if not all(parts):
            raise BadInput("It is a relation that lacks one of its ends.")
        return [_fact(place, " ".join(parts), "relation")]
    name, sort, listed = values.text("name"), values.text("entityType"), values.values.get("observations")
    observations = listed if isinstance(listed, list) else [listed]
    inputs.check_count(len(observations), "records")
    if len(name) > LIMITS["title"]:  # each observation repeats it
        raise BadInput(f"Its `name` is longer than {LIMITS['title']} characters.")
    facts: list[Item] = [
        _fact(f"{place}#obs{index}", f"{name}: {text}" if name else text, sort)
        for index, text in enumerate(map(_as_text, observations))
        if text.strip()
    ]
    if not facts and not name:
        raise BadInput("It holds no text.")
    return facts or [_fact(place, f"{name} ({sort})" if sort else name, sort)]


def _fact(place: str, body: str, tag: str) -> IncomingMemory:
    slug = f"{slugify(without_secrets(checked_body(body)), 50)}-{short_hash(body)}"
    tags = (tag[: LIMITS["tag"]],) if tag else ()
    return IncomingMemory(place=place, content=Content(slug=slug, title=headline(body), body=body, tags=tags))


def _mem0(place: str, values: Fields) -> IncomingMemory:
    text, metadata = checked_body(_as_text(values.values["memory"])), values.values.get("metadata")
    if not text.strip():
        raise BadInput("It holds no text.")
    listed = metadata if isinstance(metadata, dict) else {"metadata": metadata}
    details = "\n".join(f"{name}: {detail}" for name in sorted(listed) if (detail := _as_text(listed[name])))
    tags = [f"{name}:{values.label(name)}" for name in _MEM0_OWNERS if values.label(name)]
    tags += values.words("categories")
    content = Content(
        slug=slug_for(f"mem0-{values.label('id') or short_hash(text)}"),
        title=headline(text),
        body=f"{text}\n\n{details}" if details else text,
        tags=tuple(tag[: LIMITS["tag"]] for tag in tags[:MAX_ITEMS]),
        expires_at=values.expiry("expiration_date"),
    )
    past = Past(created_at=values.time("created_at"))
    return IncomingMemory(place=place, content=content, past=past, notes=values.misdated("created_at"))


def _as_text(value: object) -> str:
    """Any JSON value as text, so that a number, a date or a list is kept as well as a sentence."""
    try:
        return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    except (RecursionError, TypeError):
        raise BadInput("It holds something that is not text.") from None
