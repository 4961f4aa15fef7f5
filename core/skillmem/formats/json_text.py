"""Parse JSON without losing any of it, and find every text inside."""

import json
import re
from collections.abc import Iterator
from typing import Any

MAX_NAME_CHARS = 300
_HOLDS_TEXT = (str, list, dict)
#: Ids, times and numbers: a store's bookkeeping, which cannot carry a sentence.
_BOOKKEEPING = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9T:.+Z -]{0,35}|\d+\.0\.\d+")
_FIELD_NAME = re.compile(r"[A-Za-z0-9_$@:-]{0,24}")
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')


def _keep_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object. Parsers differ on repeated keys, so an earlier value is kept too, as `key~N`."""
    members = dict(pairs)
    if len(members) < len(pairs):
        for position, (key, value) in enumerate(pairs):
            if members[key] is not value:
                while key in members:
                    key = f"{key}~{position}"
                members[key] = value
    return members


def _integer(digits: str) -> int | float:
    # `int` refuses a very long number, which must not hide the text beside it.
    return int(digits) if len(digits) < 600 else float(digits)


DECODER = json.JSONDecoder(object_pairs_hook=_keep_repeats, parse_int=_integer, strict=False)


def embedded(text: str) -> dict[str, Any] | list[Any] | None:
    """The object or list that *text* spells in JSON, if it does."""
    if text.lstrip()[:1] not in ("{", "["):
        return None
    try:
        value: dict[str, Any] | list[Any] = DECODER.decode(text)
    except (ValueError, RecursionError):
        return None
    return value


def whole_characters(text: str) -> str:
    """Replace each lone surrogate, which JSON allows and UTF-8 does not, with U+FFFD. Offsets stay the same."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return re.sub("[\ud800-\udfff]", "\ufffd", text)
    return text


def is_field_name(key: str) -> bool:
    """Return whether *key* is too short and plain to hold a sentence."""
    return _FIELD_NAME.fullmatch(key) is not None


def unescaped(text: str) -> str:
    """*text* with JSON's escapes decoded, for JSON that does not parse."""
    return _ESCAPES.sub(lambda escapes: str(json.loads(f'"{escapes[0]}"')), text)


def shortened(name: str) -> str:
    """Cut a long name. It is repeated for every text under it, which would multiply a report's size."""
    return name if len(name) <= MAX_NAME_CHARS else f"{name[:MAX_NAME_CHARS]}…"


def texts(value: object, path: str = "", *, first: int = 0, bookkeeping: bool = False) -> Iterator[tuple[str, str]]:
    """Each text in *value* with its path, in order: at any depth, in keys, and in JSON inside strings.

    A key that could say something stays out of paths. It goes by its position, which at the top counts from *first*.
    Ids, times and numbers are left out, unless *bookkeeping* asks for them.
    """
    stack: list[Iterator[tuple[str, object]]] = [iter([(path, value)])]
    while stack:
        for path, value in stack[-1]:
            if isinstance(value, str) and (inner := embedded(value)) is not None:
                value = inner
            if isinstance(value, list | dict):
                stack.append(_inside(value, shortened(path), 0 if path else first))
                break
            if isinstance(value, str) and value.strip() and (bookkeeping or not _BOOKKEEPING.fullmatch(value)):
                yield path, whole_characters(value)
        else:
            stack.pop()


def _inside(value: list[Any] | dict[str, Any], path: str, first: int) -> Iterator[tuple[str, object]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            if item and isinstance(item, _HOLDS_TEXT):
                yield f"{path}[{index}]", item
        return
    for position, (key, member) in enumerate(value.items(), first):
        name = key if is_field_name(key) else f"member{position}"
        inside = f"{path}.{name}" if path else name
        if name != key:
            yield f"{inside}:key", key
        yield inside, member
