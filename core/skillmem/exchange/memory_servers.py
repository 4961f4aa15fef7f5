"""The MCP memory server's graph and mem0's stores, as the firewall's readers see them."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from skillmem.exchange.arrivals import Arrival, Item, Left, Source, headline, label_of, short_hash, slug_for
from skillmem.firewall import readers
from skillmem.firewall.readers import Record, Unread
from skillmem.memory import Content, slugify

_MEM0_TEXT = ("memory", "new_memory")
_MEM0_OWNERS = ("user_id", "agent_id", "run_id")


def open_store(path: Path) -> Source | None:
    """None if *path* holds neither."""
    entries: dict[str, list[Record]] = defaultdict(list)
    items: list[Item] = []
    for found in readers.read(path, "json"):
        if isinstance(found, Record):
            entries[found.entry or found.id].append(found)
        elif isinstance(found, Unread):
            items.append(Left(path.name, f"It is not read whole: {found.reason}."))
    stores = {record.store for records in entries.values() for record in records} & {"mcp-memory", "mem0"}
    if not stores:
        return None
    observed = {entry.partition("#")[0] for entry in entries if "#obs" in entry}
    for entry, records in entries.items():
        place = f"{path.name}:{entry}"
        if records[0].store == "mem0":
            items += _mem0(place, records)
        elif records[0].store == "mcp-memory" and entry not in observed:
            items.append(_graph(place, entry, records, entries.get(entry.partition("#")[0], [])))
        elif records[0].store == "json" and records[0].line:
            items.append(Left(place, "It is not a memory of this kind of store."))
    return Source(", ".join(sorted(stores)), label_of(path), len(items), items)


def _graph(place: str, entry: str, records: list[Record], entity: list[Record]) -> Item:
    """Each observation and relation is a memory, so one that is held takes no other with it."""
    texts = {record.field: record.text for record in (*entity, *records)}
    name, tags = records[0].subject, (texts["entityType"][:100],) if "entityType" in texts else ()
    if entry.startswith("relation:"):
        if not texts.keys() >= {"from", "relationType", "to"}:
            return Left(place, "It is a relation that lacks one of its ends.")
        body, tags = f"{texts['from']} {texts['relationType']} {texts['to']}", ("relation",)
    elif "#obs" in entry:
        body = f"{name}: " * bool(name) + "\n".join(record.text for record in records)
    else:
        body = f"{name} ({tags[0]})" if tags else name
    slug = f"{slugify(body, 50)}-{short_hash(body)}"
    return Arrival(place=place, content=Content(slug=slug, title=headline(body), body=body, tags=tags))


def _mem0(place: str, records: list[Record]) -> Iterator[Item]:
    texts = [
        record for record in records if record.live and record.field.partition(".")[0].partition("[")[0] in _MEM0_TEXT
    ]
    if not texts:
        current = any(record.live for record in records)
        yield Left(place, "It holds no text." if current else "It was changed or deleted in mem0 since.", fault=current)
        return
    text = "\n".join(record.text for record in texts)
    details = [
        f"{each.field.removeprefix('metadata.')}: {each.text}" for each in records if each.field.startswith("metadata")
    ]
    tags = [f"{each.field}:{each.text}" for each in records if each.field in _MEM0_OWNERS]
    tags += [each.text for each in records if each.field.startswith("categories")]
    slug = slug_for(f"mem0-{texts[0].subject or texts[0].id.partition('#')[0]}")
    body = "\n".join([text, *([""] if details else []), *details])
    yield Arrival(
        place=place, content=Content(slug=slug, title=headline(text), body=body, tags=tuple(tag[:100] for tag in tags))
    )
