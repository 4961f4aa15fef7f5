"""A configuration file's text, read and changed by the path of keys to a value."""

from abc import ABC, abstractmethod
from typing import Any

Keys = tuple[str | int, ...]
MAX_NESTING_LEVELS = 100
TOO_DEEP = f"it is nested more than {MAX_NESTING_LEVELS} levels deep"


class Unparsable(Exception):
    """The text is not what its client expects. The message says where and why."""


class ConfigDocument(ABC):
    """A parsed file. `text` has line feeds and no byte-order mark; `ConfigFile` restores those on saving."""

    def __init__(self, text: str) -> None:
        self._update(text)
        level: list[Any] = [self.data]
        for _ in range(MAX_NESTING_LEVELS):
            parts = (part for each in level for part in (each.values() if isinstance(each, dict) else each))
            level = [part for part in parts if isinstance(part, dict | list)]
        if level:
            raise Unparsable(TOO_DEEP)

    def _update(self, text: str) -> None:
        self.data = self._parse(text)
        self.text = text

    def get(self, keys: Keys) -> Any:
        """The value at *keys*, or None."""
        value: Any = self.data
        for key in keys:
            if isinstance(key, int):
                value = value[key] if isinstance(value, list) and key < len(value) else None
            else:
                value = value.get(key) if isinstance(value, dict) else None
        return value

    def has(self, keys: Keys) -> bool:
        parent, key = self.get(keys[:-1]), keys[-1]
        if isinstance(key, int):
            return isinstance(parent, list) and key < len(parent)
        return isinstance(parent, dict) and key in parent

    @abstractmethod
    def _parse(self, text: str) -> dict[str, Any]: ...

    @abstractmethod
    def set(self, keys: Keys, value: Any) -> None:
        """Replace the value at *keys*, or add it last, with any objects that are missing on the way."""

    @abstractmethod
    def insert(self, keys: Keys, index: int, value: Any) -> None:
        """Put *value* into the list at *keys*, before the item at *index*."""

    @abstractmethod
    def delete(self, keys: Keys) -> None:
        """Take out the value at *keys*. Straight after `set` or `insert` added it, this gives back the same text."""


def nested(keys: Keys, value: Any) -> Any:
    """*value* inside one object for each of *keys*."""
    return {keys[0]: nested(keys[1:], value)} if keys else value
