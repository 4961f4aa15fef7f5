"""Unpack MessagePack as plain data. Extension types are opened for their texts, and no object is ever rebuilt."""

import re
from typing import Any

MAX_DEPTH, MAX_VALUES = 200, 5_000_000
_RUN = re.compile(r"[^\x00-\x08\x0e-\x1f\ufffd]{20,}")


class PastLimit(Exception):
    """The value is too deep or too large to unpack."""


def unpack(data: bytes) -> Any:
    """The value in *data*. Raises ValueError if it is not one whole value."""
    return _Unpacker().unpack(data)


class _Unpacker:
    """Counts values and depth across the MessagePack that is nested in extensions, as LangGraph's messages are."""

    def __init__(self) -> None:
        self._values = self._depth = 0

    def unpack(self, data: bytes) -> Any:
        import msgpack  # only LangGraph's stores need it

        try:
            value = msgpack.unpackb(
                data,
                unicode_errors="replace",
                strict_map_key=False,
                list_hook=self._list,
                object_pairs_hook=self._map,
                ext_hook=lambda code, inner: self._opened(inner),
            )
        except (msgpack.StackError, RecursionError):
            raise PastLimit from None
        return self._opened(value)

    def _list(self, items: list[Any]) -> list[Any]:
        self._values += len(items) + 1
        if self._values > MAX_VALUES:
            raise PastLimit
        return [self._opened(item) for item in items]

    def _map(self, found: list[tuple[Any, Any]]) -> Any:
        """A map whose keys repeat, or are not text, stays a list of pairs, so that no value is lost."""
        pairs = [self._list(list(pair)) for pair in found]
        members = {key: member for key, member in pairs if isinstance(key, str)}
        return members if len(members) == len(self._list(pairs)) else pairs

    def _opened(self, value: Any) -> Any:
        if not isinstance(value, bytes):
            return value
        if self._depth >= MAX_DEPTH:
            raise PastLimit
        self._depth += 1
        try:
            return self.unpack(value)
        except ValueError:
            return readable(value)
        finally:
            self._depth -= 1


def readable(data: bytes) -> list[str]:
    """The text in bytes of an unknown kind: all of them if they are UTF-8, else the runs long enough to be words."""
    text = data.decode("utf-8", "replace")
    return _RUN.findall(text) if "\ufffd" in text or "\0" in text else [text]
