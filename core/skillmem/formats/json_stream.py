"""Parse the JSON values in a text: one on each line, or spread over lines. A bad one does not stop the rest."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from skillmem.errors import BadInput

#: Files that were joined with `cat` have a byte order mark between their values.
_SPACE = re.compile(r"[\s\ufeff]*")


class Parsed(NamedTuple):
    line: int
    value: Any


class Fault(NamedTuple):
    line: int
    text: str  #: from where the value starts to the end of that line
    error: Exception | None  #: None for a line that was not tried
    error_line: int


def parse(
    text: str, decoder: json.JSONDecoder, first_line: int = 1, *, objects_only: bool = False
) -> Iterator[Parsed | Fault]:
    """Each value of *text*, whose line breaks are `\\n`.

    After a fault each line is parsed alone, which keeps the time linear. With *objects_only*, a line must then start
    with an object, so that the lines of one broken document are not taken for values.
    """
    for found in _until_fault(text, decoder, first_line):
        yield found
        if isinstance(found, Fault):
            for number, line in enumerate(text.split("\n")[found.line - first_line + 1 :], found.line + 1):
                if not objects_only or line.startswith("{"):
                    yield from _until_fault(line, decoder, number)
                elif line.strip():
                    yield Fault(number, line, None, number)


def _until_fault(text: str, decoder: json.JSONDecoder, line: int) -> Iterator[Parsed | Fault]:
    position = counted = 0
    while (space := _SPACE.match(text, position)) and (start := space.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError, BadInput) as error:
            below = text.count("\n", start, error.pos) if isinstance(error, json.JSONDecodeError) else 0
            yield Fault(line, text[start:].partition("\n")[0], error, line + below)
            return
        yield Parsed(line, value)
