"""Apply a `Change` to a document, and record how to undo it even after the user's later edits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from skillmem.agents.config.document import ConfigDocument, Keys, Unparsable
from skillmem.agents.installation import OUR_HOOK, Change, Kind

_BEGIN, _END = "<!-- skillmem: begin -->", "<!-- skillmem: end -->"
# Where the user has deleted an end mark, a match must not run on through their text to the end of a later passage.
_PASSAGE = re.compile(rf"(\n?)(\n?){_BEGIN}(?:(?!{_BEGIN}|{_END}).)*+{_END}(\r?\n|)", re.DOTALL)
_OUR_SHIM = re.compile(r"\.skillmem(?:/|\\+)shim")
#: The most entries taken out of one file. Each costs a pass over it.
MAX_EVICTIONS = 200
#: No command of any skillmem is longer, and a pattern may be slow on one that is.
_COMMAND_CHARACTERS = 10_000


@dataclass
class UndoLog:
    """What we did to one file, as plain JSON values. Keys are lists here."""

    ours: list[list[Any]] = field(default_factory=list)  #: kind, keys, value
    made: list[list[Any]] = field(default_factory=list)  #: the keys of containers that were not there before
    displaced: list[list[Any]] = field(default_factory=list)  #: keys, value; and for a handler, its group

    def check(self) -> None:
        """Raise `ValueError` or `TypeError` unless this has the shape that we wrote."""
        for kind, _, _ in self.ours:
            Kind(kind)
        for _, _, *groups in self.displaced:
            if not all(isinstance(group, dict) and isinstance(group.get("hooks"), list) for group in groups):
                raise TypeError("not a group of hooks")
        for keys in (*(entry[1] for entry in self.ours), *self.made, *(entry[0] for entry in self.displaced)):
            if not (isinstance(keys, list) and keys and all(isinstance(key, str | int) for key in keys)):
                raise TypeError("not a path of keys")

    def entry(self, kind: str, keys: Keys) -> list[Any] | None:
        return next((entry for entry in self.ours if entry[:2] == [kind, list(keys)]), None)

    def outdated(self, change: Change) -> bool:
        """Whether the hook that we wrote differs from the one that this release wants."""
        known = self.entry(change.kind, change.keys)
        return change.kind is Kind.HOOK and known is not None and known[2] != change.value


def apply(document: ConfigDocument, change: Change, log: UndoLog) -> None:
    """Apply *change*. It does nothing if the change is already there."""
    kind, keys, value = change.kind, change.keys, change.value
    if kind is Kind.EVICT:
        _evict(document, keys, value, log)
        return
    known = log.entry(kind, keys)
    if kind is Kind.PASSAGE:
        _write_passage(document, value)
    elif kind is Kind.HOOK:
        _prepare(document, keys, log, list)
        found = next(_matches(document, keys, OUR_HOOK), None)
        new_matcher = known and known[2].get("matcher") != value.get("matcher")
        if found and new_matcher and _is_shared(document, found, len(keys)):
            document.delete(found)  # the group's matcher is also the user's, so ours moves to a group of its own
            found = None
        as_we_wrote = known and known[2] == value and present(document, change)  # apart from the user's tuning
        if found is None:
            document.insert(keys, len(document.get(keys)), value)
        elif not as_we_wrote:
            _replace_hook(document, found, len(keys), value)
    elif kind is Kind.ITEM:
        _prepare(document, keys, log, list)
        if value not in document.get(keys):
            document.insert(keys, len(document.get(keys)), value)
        elif not known:
            return
    elif not _set(document, change, log, known):
        return
    if known:
        known[2] = value
    else:
        log.ours.append([str(kind), list(keys), value])


def undo(document: ConfigDocument, log: UndoLog) -> None:
    """Take out ours, put back what it displaced, and remove the containers that we made and nobody else uses."""
    for kind, keys, value in reversed(log.ours):
        _take_out(document, Kind(kind), tuple(keys), value)
    for keys, value, *group in reversed(log.displaced):
        _restore(document, tuple(keys), value, group[0] if group else None)
    _prune(document, log)


def drop_outdated(document: ConfigDocument, changes: list[Change], log: UndoLog) -> None:
    """Take out what an earlier release installed and this one does not."""
    wanted = [[change.kind, list(change.keys)] for change in changes]
    for entry in [entry for entry in log.ours if entry[:2] not in wanted]:
        _take_out(document, Kind(entry[0]), tuple(entry[1]), entry[2])
        log.ours.remove(entry)
        _prune(document, log)


def present(document: ConfigDocument, change: Change) -> bool:
    """Whether *change* is in force, though the user may have tuned it."""
    current = document.get(change.keys)
    match change.kind:
        case Kind.EVICT:
            return not any(_matches(document, change.keys, change.value))
        case Kind.HOOK:
            wanted = _handler(change.value)["command"]
            return any(_matches(document, change.keys, rf"(?:^|\s){re.escape(wanted)}$"))  # `NAME=1 ` may lead
        case Kind.PASSAGE:
            return bool(_PASSAGE.search(document.text))
        case Kind.ITEM | Kind.DEFAULT:
            return True  # a convenience, which the user may do without
    if isinstance(current, dict) and isinstance(change.value, dict):
        return all(current.get(key) == change.value[key] for key in ("command", "args") if key in change.value)
    return bool(current == change.value)


def adopt(document: ConfigDocument, changes: list[Change]) -> UndoLog:
    """Rebuild a lost undo log: if the file names our shim, all of *changes* are taken to be ours."""
    if not (_OUR_SHIM.search(document.text) or _BEGIN in document.text or _holds_whole(document, changes)):
        return UndoLog()
    made = {change.keys[:depth] for change in changes for depth in range(1, len(change.keys) + 1)}
    ours = [[str(change.kind), list(change.keys), change.value] for change in changes if change.kind is not Kind.EVICT]
    if any(change.kind is Kind.HOOK for change in changes):  # a default beside hooks may be the user's hooks' too
        ours = [entry for entry in ours if entry[0] != Kind.DEFAULT]
    return UndoLog(ours, [list(keys) for keys in sorted(made)])


def _take_out(document: ConfigDocument, kind: Kind, keys: Keys, value: Any) -> None:
    """Remove what a change put in, as far as it is still ours."""
    current = document.get(keys)
    if kind is Kind.PASSAGE:
        document.set(keys, _PASSAGE.sub(_join_around, document.text))
    elif kind is Kind.HOOK:
        _evict(document, keys, OUR_HOOK, UndoLog())
    elif kind is Kind.ITEM:
        if isinstance(current, list) and value in current:
            document.delete((*keys, current.index(value)))
    elif kind is not Kind.EVICT and (current == value or _names_shim(current)):
        document.delete(keys)


def _prune(document: ConfigDocument, log: UndoLog) -> None:
    for keys in sorted(map(tuple, log.made), key=len, reverse=True):
        if document.get(keys) in ({}, []):
            document.delete(keys)


def _holds_whole(document: ConfigDocument, changes: list[Change]) -> bool:
    return any(change.kind is Kind.WHOLE and document.text == change.value for change in changes)


def _names_shim(value: object) -> bool:
    return bool(_OUR_SHIM.search(str(value)))


def _set(document: ConfigDocument, change: Change, log: UndoLog, known: list[Any] | None) -> bool:
    """Set a value. Return False if the user's own value is kept instead."""
    keys, value, current = change.keys, change.value, document.get(change.keys)
    if change.kind is Kind.DEFAULT and current is not None and not (known and current == known[2]):
        return False
    mine = (known and current == known[2]) or _names_shim(current)
    if mine and known and known[2] == value and present(document, change):
        return True
    if mine and known and isinstance(current, dict):  # keep what the user added to our entry
        value = {**{key: item for key, item in current.items() if key not in known[2]}, **value}
    if current != value:
        _prepare(document, keys[:-1], log, dict)
        if not mine and document.has(keys) and current != "":
            log.displaced.append([list(keys), current])
        document.set(keys, value)
    return True


def _prepare(document: ConfigDocument, keys: Keys, log: UndoLog, innermost: type) -> None:
    """Check the types of the containers on the way to *keys*, and record those that we add."""
    for depth in range(1, len(keys) + 1):
        here, shape = keys[:depth], innermost if depth == len(keys) else dict
        current = document.get(here)
        if current is None:
            if document.has(here):
                log.displaced.append([list(here), None])
                document.set(here, shape())
            elif shape is list:
                document.set(here, [])
            if list(here) not in log.made:
                log.made.append(list(here))
        elif not isinstance(current, shape):
            raise Unparsable(f"`{'.'.join(map(str, here))}` must be {'a list' if shape is list else 'an object'}")


def _matches(document: ConfigDocument, keys: Keys, pattern: str) -> Iterator[Keys]:
    """Where *pattern* matches a string item or a handler's command, in the lists under *keys*."""
    value = document.get(keys)
    if isinstance(value, list):
        for index, item in enumerate(value):
            words = item.get("command") if isinstance(item, dict) else item
            if isinstance(words, str) and len(words) <= _COMMAND_CHARACTERS and re.search(pattern, words):
                yield (*keys, index)
            elif isinstance(item, dict):
                yield from _matches(document, (*keys, index, "hooks"), pattern)
    elif isinstance(value, dict):
        for key in value:
            yield from _matches(document, (*keys, key), pattern)


def _evict(document: ConfigDocument, keys: Keys, pattern: str, log: UndoLog) -> None:
    matches = list(_matches(document, keys, pattern))
    if len(matches) > MAX_EVICTIONS:
        raise Unparsable(f"it holds more than {MAX_EVICTIONS} entries of skillmem's")
    for found in reversed(matches):
        grouped = len(found) > 3 and isinstance(found[-3], int)
        if grouped and len(document.get(found[:-1])) == 1:
            found, grouped = found[:-2], False
        log.displaced.append([list(found), document.get(found), *([document.get(found[:-2])] if grouped else [])])
        document.delete(found)


def _handler(hook: Any) -> Any:
    """Our handler, whether or not the client wants it in a group."""
    return hook.get("hooks", [hook])[0]


def _is_shared(document: ConfigDocument, handler: Keys, depth: int) -> bool:
    """Whether *handler* is in a group with others. The event's list is *depth* keys deep."""
    return len(handler) > depth + 1 and len(document.get(handler[:-1])) > 1


def _replace_hook(document: ConfigDocument, found: Keys, depth: int, value: Any) -> None:
    shared = _is_shared(document, found, depth)
    keys, new = (found, _handler(value)) if shared else (found[: depth + 1], value)
    if document.get(keys) != new:
        document.set(keys, new)


def _restore(document: ConfigDocument, keys: Keys, value: Any, group: dict[str, Any] | None) -> None:
    """Put back what we displaced, unless the user has put something there since."""
    siblings = document.get(keys[:-1])
    if group is not None and not (isinstance(siblings, list) and any(each in group["hooks"] for each in siblings)):
        keys, value = keys[:-2], {**group, "hooks": [value]}  # its group has moved or gone
    index = keys[-1]
    if isinstance(index, int):
        items = document.get(keys[:-1])
        if isinstance(items, list) and value not in items:
            document.insert(keys[:-1], index, value)
    elif not document.get(keys):
        parents = [keys[:depth] for depth in range(1, len(keys))]
        if all(isinstance(document.get(parent), dict) for parent in parents if document.has(parent)):
            document.set(keys, value)


def _write_passage(document: ConfigDocument, words: str) -> None:
    passage, text = f"{_BEGIN}\n{words}\n{_END}", document.text
    if _PASSAGE.search(text):
        text = _PASSAGE.sub(lambda found: found[1] + found[2] + passage + found[3], text)
    elif not text or text.endswith("\n"):
        text = f"{text}\n{passage}\n" if text else f"{passage}\n"
    else:
        text = f"{text}\n\n{passage}"
    document.set(("text",), text)


def _join_around(passage: re.Match[str]) -> str:
    """What joins the user's text on either side of our passage, once that is gone."""
    return passage[3] if passage[1] else ""
