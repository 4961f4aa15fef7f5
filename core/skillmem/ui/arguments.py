"""Check what the page sends. No error message quotes it."""

import json
from collections.abc import Mapping
from enum import StrEnum
from typing import Self, TypeVar

from skillmem.errors import BadInput
from skillmem.text import replace_surrogates

MAX_LIST_ITEMS = 1000
_Choice = TypeVar("_Choice", bound=StrEnum)


class Arguments:
    """A query string, or a JSON object."""

    def __init__(self, values: object, name: str = "The request") -> None:
        if not isinstance(values, Mapping):
            raise BadInput(f"{name} must be a JSON object.")
        self._values = values

    @classmethod
    def decode(cls, body: bytes) -> Self:
        try:
            return cls(json.loads(body))
        except (ValueError, RecursionError):
            raise BadInput("The request is not JSON.") from None

    def has(self, name: str) -> bool:
        return self._values.get(name) not in (None, "")

    def text(self, name: str) -> str:
        value = self._values.get(name, "")
        if not isinstance(value, str):
            raise BadInput(f"{name} must be a string.")
        return replace_surrogates(value)

    def flag(self, name: str) -> bool:
        return self._values.get(name) is True

    def number(self, name: str, default: int | None = None, *, maximum: int = 2**53) -> int:
        value = self._values.get(name, default)
        if isinstance(value, str) and value.isdecimal() and len(value) < 20:
            value = int(value)
        if type(value) is not int or not 0 <= value <= maximum:
            raise BadInput(f"{name} must be a whole number from 0 to {maximum:,}.")
        return value

    def choice(self, name: str, choices: type[_Choice], default: _Choice | None = None) -> _Choice:
        try:
            return choices(self.text(name) or default or "")
        except ValueError:
            raise BadInput(f"{name} must be one of: {', '.join(choices)}.") from None

    def texts(self, name: str) -> list[str]:
        return [Arguments({name: item}).text(name) for item in self._list(name)]

    def part(self, name: str) -> "Arguments":
        return Arguments(self._values.get(name), name)

    def parts(self, name: str) -> list["Arguments"]:
        return [Arguments(item, f"Each of {name}") for item in self._list(name)]

    def _list(self, name: str) -> list[object]:
        value = self._values.get(name, [])
        if not isinstance(value, list):
            raise BadInput(f"{name} must be a list.")
        if len(value) > MAX_LIST_ITEMS:
            raise BadInput(f"{name} has more than {MAX_LIST_ITEMS:,} items.")
        return value
