"""What a reader gives back."""

import json
import re
from typing import Any, NamedTuple

from skillmem.errors import UserError


class ReaderUnavailable(UserError):
    """No model was called, or it gave no usable answer. The message never quotes its output."""


class TimedOut(ReaderUnavailable):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"The reader gave no answer in {seconds:g} s, and was ended (see the setting recap.timeout).")


class Answer(NamedTuple):
    text: str
    input_tokens: int = 0
    output_tokens: int = 0


def json_object(text: str) -> dict[str, Any] | None:
    """The object that *text* is, bare or in a code fence. One inside prose may be a quotation, so it does not count."""
    fenced = re.fullmatch(r"```(?:json)?(.*)```", text.strip(), re.DOTALL)
    try:
        found = json.loads(fenced[1] if fenced else text)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def tokens(usage: object, *keys: str) -> int:
    """The sum of the counts that a reply's *usage* gives under *keys*."""
    counts = [usage.get(key) for key in keys] if isinstance(usage, dict) else []
    return sum(count for count in counts if type(count) is int and 0 <= count < 10**9)
