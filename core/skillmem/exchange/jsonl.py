"""JSON Lines: one memory a line. Our own export adds every other fact about it."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from skillmem.errors import BadInput
from skillmem.exchange import fields
from skillmem.exchange.arrivals import Arrival, Item, Left, fingerprint, short_hash, slug_for
from skillmem.exchange.fields import Fields
from skillmem.library import Library
from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import Evidence, Sign
from skillmem.memory import Content, Memory, Provenance, State, slugify
from skillmem.store.memories import Version
from skillmem.write.importing import Past

FILE = "memories.jsonl"
_BODY = ("body", "content", "text")
_SPACE = re.compile(r"[\s\ufeff]*")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise BadInput("It has the same key twice.")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_float=str, strict=False)


def documents(text: str, name: str) -> list[tuple[str, Any] | Left]:
    """Each value in *text* with its place: one a line, spread over lines, or in one list."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    found: list[tuple[str, Any] | Left] = []
    position, counted, line, by_line = 0, 0, 1, False
    while (start := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, start), start
        end = text.find("\n", start) % (len(text) + 1)
        try:
            # A JSON error counts lines from the start of its text, so after one, each line is parsed on its own.
            value, length = _DECODER.raw_decode(text[start:end]) if by_line else _DECODER.raw_decode(text, start)
            position = start + length if by_line else length
        except (ValueError, RecursionError, BadInput) as error:
            why = f": {error.msg.removesuffix(' at')}" if isinstance(error, json.JSONDecodeError) else ""
            if isinstance(error, json.JSONDecodeError) and not by_line and error.lineno > line + 1:
                why += f" at line {error.lineno}"
            reason = str(error) if isinstance(error, BadInput) else f"It is not valid JSON{why}."
            found.append(Left(f"{name}:{line}", reason))
            position, by_line = end, True
        else:
            listed = enumerate(value) if isinstance(value, list) else ()
            found += [(f"{name}:{line}[{index}]", each) for index, each in listed]
            found += [] if isinstance(value, list) else [(f"{name}:{line}", value)]
    return found


def holds_memories(found: list[tuple[str, Any] | Left]) -> bool:
    objects = (Fields(each[1]) for each in found if not isinstance(each, Left) and isinstance(each[1], dict))
    return any("body" in values.values or ("title" in values.values and values.first(*_BODY)[0]) for values in objects)


def read(found: list[tuple[str, Any] | Left]) -> Iterator[Item]:
    for document in found:
        if isinstance(document, Left):
            yield document
            continue
        place, value = document
        try:
            if not isinstance(value, dict):
                raise BadInput("It is not a JSON object with a slug, a title and a body.")
            yield _arrival(place, Fields(value))
        except BadInput as error:
            yield Left(place, str(error))


def _arrival(place: str, values: Fields) -> Arrival:
    if not any(name in values.values for name in _BODY):
        raise BadInput("It has no `body`.")
    content = _content(values)
    history = tuple(_version(Fields(each), content.slug) for each in _objects(values, "history"))
    state = values.label("state") or State.LIVE
    past = Past(
        created_at=values.time("created_at"),
        updated_at=values.time("updated_at"),
        pinned=values.flag("pinned"),
        retired=state in (State.RETIRED, State.SUPERSEDED, State.HELD),
        successor=values.label("superseded_by"),
        history=history,
        old_files=tuple(data for each in _objects(values, "history") for data in _side_files(Fields(each)).values()),
        evidence=tuple(filter(None, (_evidence(Fields(each)) for each in _objects(values, "evidence")))),
    )
    return Arrival(
        place=place,
        content=content,
        provenance=_provenance(values),
        project=values.text("project").strip(),
        project_id=values.label("project_id"),
        side_files=_side_files(values),
        past=past,
        ancestors=frozenset(fingerprint(version.content) for version in history),
        notes=("The changes that were proposed to it are not carried over.",) * bool(_objects(values, "proposals")),
        claims_approval=values.flag("approved") and not past.retired,
    )


def _content(values: Fields) -> Content:
    name, body = values.text("slug", "id").strip(), values.text(*_BODY)
    content = fields.content(slug_for(name), values.text("title"), body, values.text("kind"), values)
    return content if name else replace(content, slug=f"{slugify(content.title)}-{short_hash(content.title, body)}")


def _provenance(values: Fields) -> Provenance:
    read = values.words("exposure") if isinstance(values.values.get("exposure"), list) else None
    return Provenance(
        values.origin(), values.label("agent"), "", values.label("conversation"), values.label("branch"), read
    )


def _objects(values: Fields, name: str) -> list[dict[str, Any]]:
    found = values.values.get(name)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def _side_files(values: Fields) -> dict[str, bytes]:
    try:
        listed = map(Fields, _objects(values, "side_files"))
        return {each.text("name"): base64.b64decode(each.text("base64"), validate=True) for each in listed}
    except ValueError:
        raise BadInput("One of its side files is not valid base64.") from None


def _version(values: Fields, slug: str) -> Version:
    names = ((each.text("name"), each.text("sha256")) for each in map(Fields, _objects(values, "side_files")))
    content = replace(_content(values), slug=slug, attachments=tuple(names))
    times = values.time("written_at") or 0, values.time("replaced_at") or 0
    return Version(0, content, _provenance(values), *times, values.label("reason"))


def _evidence(values: Fields) -> Evidence | None:
    sign, at = values.label("sign"), values.time("at")
    conversation = values.label("conversation")
    if sign not in set(Sign) or at is None or not re.fullmatch("[0-9a-f]{0,64}", conversation):
        return None
    return Evidence("", Sign(sign), at, conversation)


def line(library: Library, memory: Memory) -> bytes:
    """All that the store knows of *memory*."""
    store = library.store
    successor = store.memories.get(memory.superseded_by) if memory.superseded_by else None
    record = _texts(library, memory, memory.provenance) | {
        "project": library.project_name(memory.scope) or None,
        "project_id": memory.scope or None,
        "state": memory.state,
        "superseded_by": successor and successor.slug,
        "approved": library.approved(memory),
        "pinned": memory.pinned,
        "created_at": memory.created_at,
        "updated_at": memory.updated_at,
        "history": [
            _texts(library, each.content, each.provenance)
            | {"written_at": each.written_at, "replaced_at": each.replaced_at, "reason": each.reason}
            for each in store.memories.history(memory)
        ],
        "evidence": [
            {"sign": each.sign, "at": each.at, "conversation": each.conversation}
            for each in evidence.about(store, memory)
        ],
        "proposals": [
            {"change": each.change, "reason": each.reason, "created_at": each.created_at}
            | (_texts(library, each.content, each.provenance) if each.content else each.provenance.as_json())
            for each in store.proposals.waiting(memory)
        ],
    }
    # Many programs end a line at these too.
    text = re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(record, ensure_ascii=False))
    return f"{text}\n".encode()


def _texts(library: Library, content: Content, provenance: Provenance) -> dict[str, Any]:
    record = {name: value for name, value in content.as_json().items() if name not in ("scope", "attachments")}
    side_files = [
        {"name": name, "sha256": sha256, "base64": base64.b64encode(data).decode()}
        for name, sha256 in content.attachments
        if (data := library.store.memories.side_file(sha256)) is not None
    ]
    return record | provenance.as_json() | {"side_files": side_files}
