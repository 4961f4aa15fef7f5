"""Scan one write, and separate what must be held from what may pass."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

from skillmem.firewall.findings import Finding, Severity
from skillmem.firewall.scanner import scan_text
from skillmem.formats import json_text
from skillmem.gateway.messages import member

Place: TypeAlias = tuple[str | int, ...]
Params: TypeAlias = dict[str, Any]

#: After a single line break, a text would be read as the end of its neighbour's sentence.
_SEPARATOR = "\n\n"
_ROUNDS = 4
_GONE = object()


class WriteText(NamedTuple):
    place: Place  #: in the call's arguments
    text: str


def texts(value: object, place: Place = ()) -> Iterator[WriteText]:
    """Every text of a call, keys included. `messages.parse` has bounded the depth."""
    if isinstance(value, str) and value[:1].isalpha():  # prose needs no unpacking, and a large write is mostly prose
        yield WriteText(place, value)
    elif isinstance(value, str):
        yield from (WriteText(place, text) for _, text in json_text.texts(value))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from texts(item, (*place, index))
    elif isinstance(value, dict):
        for key, item in value.items():
            if not json_text.is_field_name(key):
                yield from texts(key, (*place, key))
            yield from texts(item, (*place, key))


def joined(parts: Sequence[WriteText]) -> str:
    return json_text.whole_characters(_SEPARATOR.join([part.text for part in parts]))


def findings_in(parts: Sequence[WriteText]) -> tuple[Finding, ...]:
    """Scan the texts as one, since an order may be in one and its destination in the next."""
    return scan_text(joined(parts))


def culprits(parts: Sequence[WriteText], findings: Sequence[Finding], threshold: Severity) -> set[Place] | None:
    """Find the texts without which the rest is below *threshold*. None if they cannot be separated."""
    places: set[Place] = set()
    for _ in range(_ROUNDS):
        serious = [finding for finding in findings if finding.severity >= threshold]
        if not serious:
            return places
        starts = [0, *accumulate(len(part.text) + len(_SEPARATOR) for part in parts)][:-1]
        for finding in serious:
            first, last = (bisect_right(starts, offset) - 1 for offset in (finding.start, max(finding.end - 1, 0)))
            touched = parts[first : last + 1]
            if len(touched) > 1:  # a neighbour is not to blame if the finding remains without it
                alone = [part for part in touched if any(each.rule == finding.rule for each in findings_in([part]))]
                touched = alone or [touched[0], touched[-1]]
            places.update(part.place for part in touched)
        parts = [part for part in parts if part.place not in places]
        findings = findings_in(parts)
    return None


def part(params: Params, places: set[Place]) -> tuple[Params, list[Params]] | None:
    """The call without the list items that hold *places*, and calls that would add those items later.

    None if nothing worth sending is left.
    """
    arguments = member(params, "arguments")
    enclosing = {place[:length] for place in places for length in range(len(place) + 1)}
    kept, held = _split(arguments, (), places, enclosing)
    if kept is _GONE:
        return None
    later = _later_in_graph(kept, held) if params.get("name") == "create_entities" else {params.get("name"): held}
    return params | {"arguments": kept}, [params | {"name": name, "arguments": each} for name, each in later.items()]


def _split(value: Any, here: Place, places: set[Place], enclosing: set[Place]) -> tuple[Any, Any]:
    """What stays of *value* and what is held of it; either may be _GONE."""
    if here not in enclosing:
        return value, _GONE
    if here in places:
        return _GONE, value
    if isinstance(value, list):
        halves = [_split(item, (*here, index), places, enclosing) for index, item in enumerate(value)]
        kept, held = ([half[side] for half in halves if half[side] is not _GONE] for side in (0, 1))
        return (kept, held) if kept else (_GONE, value)
    members = {key: _split(item, (*here, key), places, enclosing) for key, item in value.items()}
    if any(kept is _GONE for kept, _ in members.values()):
        return _GONE, value
    # The other members say what the held items belong to, so both halves have them.
    held_members = {key: kept if held is _GONE else held for key, (kept, held) in members.items()}
    return {key: kept for key, (kept, _) in members.items()}, held_members


def _later_in_graph(kept: dict[str, Any], held: dict[str, Any]) -> dict[Any, Any]:
    """The MCP memory server ignores a second `create_entities` for a name, so what it lacks must be added to it."""
    match kept, held:
        case {"entities": list(created)}, {"entities": list(entities)} if len(held) == 1:
            names = {each["name"] for each in created if isinstance(each, dict) and isinstance(each.get("name"), str)}
            new, additions = [], []
            for entity in entities:
                match entity:
                    case {"name": str(name), "observations": list(contents)} if name in names:
                        additions.append({"entityName": name, "contents": contents})
                    case _:
                        new.append(entity)
            later = {"create_entities": ("entities", new), "add_observations": ("observations", additions)}
            return {tool: {key: items} for tool, (key, items) in later.items() if items}
    return {"create_entities": held}
