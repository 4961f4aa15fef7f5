"""MessagePack as plain data. Extension types are opened for their texts, and no object is ever rebuilt."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

DEEPEST, MOST_VALUES = 200, 5_000_000
_RUN = re.compile(r"[^\x00-\x08\x0e-\x1f\ufffd]{20,}")
#: By first byte: how many bytes give the length.
_STRINGS = {0xD9: 1, 0xDA: 2, 0xDB: 4}
_BINARIES = {0xC4: 1, 0xC5: 2, 0xC6: 4}
_EXTENSIONS = {0xC7: 1, 0xC8: 2, 0xC9: 4}
_ARRAYS = {0xDC: 2, 0xDD: 4}
_MAPS = {0xDE: 2, 0xDF: 4}
#: By first byte: how many bytes follow. Numbers hold no text, so they are stepped over.
_SCALARS = {0xC0: 0, 0xC2: 0, 0xC3: 0, 0xCA: 4, 0xCB: 8} | {0xCC + step: 1 << step % 4 for step in range(8)}


class PastLimit(ValueError):
    """The value is too deep or too large to unpack."""


def unpack(data: bytes) -> Any:
    """The lists, maps and strings in *data*; other values read as None. ValueError if it is not one whole value."""
    return _unpack(data, 0, itertools.count(1))


def _unpack(data: bytes, depth: int, counter: Iterator[int]) -> Any:
    cursor = _Cursor(data, counter)
    value = cursor.value(depth)
    if cursor.position != len(data):
        raise ValueError("bytes follow the value")
    return value


class _Cursor:
    def __init__(self, data: bytes, counter: Iterator[int]) -> None:
        self.data = data
        self.position = 0
        self.counter = counter  #: numbers the values, those inside extensions too

    def take(self, count: int) -> bytes:
        start, self.position = self.position, self.position + count
        if self.position > len(self.data):
            raise ValueError("the value is cut off")
        return self.data[start : self.position]

    def length(self, first: int, widths: dict[int, int], fixed: int = 0) -> int:
        return int.from_bytes(self.take(widths[first])) if first in widths else first - fixed

    def value(self, depth: int) -> Any:
        if depth > DEEPEST or next(self.counter) > MOST_VALUES:
            raise PastLimit
        [first] = self.take(1)
        if first <= 0x7F or first >= 0xE0 or first in _SCALARS:
            self.take(_SCALARS.get(first, 0))
            return None
        if 0xA0 <= first <= 0xBF or first in _STRINGS:
            return self.take(self.length(first, _STRINGS, 0xA0)).decode("utf-8", "replace")
        if 0x90 <= first <= 0x9F or first in _ARRAYS:
            return [self.value(depth + 1) for _ in range(self.length(first, _ARRAYS, 0x90))]
        if 0x80 <= first <= 0x8F or first in _MAPS:
            pairs = [[self.value(depth + 1), self.value(depth + 1)] for _ in range(self.length(first, _MAPS, 0x80))]
            members = {key: member for key, member in pairs if isinstance(key, str)}
            return members if len(members) == len(pairs) else pairs
        if first in _BINARIES:
            return _opened(self.take(self.length(first, _BINARIES)), depth, self.counter)
        if 0xD4 <= first <= 0xD8 or first in _EXTENSIONS:
            size = self.length(first, _EXTENSIONS) if first in _EXTENSIONS else 1 << first - 0xD4
            return _opened(self.take(1 + size)[1:], depth, self.counter)
        raise ValueError("not MessagePack")


def _opened(data: bytes, depth: int, counter: Iterator[int]) -> Any:
    """LangGraph packs each message as an extension that holds MessagePack again."""
    try:
        return _unpack(data, depth + 1, counter)
    except PastLimit:
        raise
    except ValueError:
        return readable(data)


def readable(data: bytes) -> list[str]:
    """The text in bytes of an unknown kind: all of them if they are UTF-8, else the runs long enough to be words."""
    text = data.decode("utf-8", "replace")
    return _RUN.findall(text) if "\ufffd" in text or "\0" in text else [text]
