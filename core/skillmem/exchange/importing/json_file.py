"""Read the records of a JSON or JSON Lines file, within limits."""

import io
import json
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from skillmem.errors import BadInput
from skillmem.exchange import inputs
from skillmem.exchange.importing.records import Skipped
from skillmem.formats import json_stream
from skillmem.text import encoding_of

LINE_SUFFIXES = (".jsonl", ".ndjson")
#: In bytes. A larger JSON Lines file is read a line at a time, so there a record cannot span lines.
READ_WHOLE = 20_000_000
#: In characters: one line of such a file, or all of any other.
MAX_TEXT_CHARS = 200_000_000
#: The most commas and opening brackets in one text. Each may become an object thirty times its size.
MAX_MARKS = 5_000_000

_PIECE = 2**20


class JsonValue(NamedTuple):
    place: str
    value: Any


class JsonFile:
    """A JSON file's records, which can be read again. One past a limit, or not text, is refused at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._whole: list[JsonValue | Skipped] | None = None
        if path.suffix.lower() in LINE_SUFFIXES and inputs.file_size(path, inputs.MAX_INPUT_BYTES) > READ_WHOLE:
            with self._open() as file:
                self.total = self._count_lines(file)
        else:
            text = inputs.decoded(inputs.file_bytes(path, MAX_TEXT_CHARS)).replace("\r\n", "\n").replace("\r", "\n")
            self._whole = list(islice(_parse(text, path.name, 1), inputs.MAX_RECORDS + 1))
            self.total = len(self._whole)
        inputs.check_count(self.total, "records")

    def __iter__(self) -> Iterator[JsonValue | Skipped]:
        return self._line_by_line() if self._whole is None else iter(self._whole)

    def _open(self) -> io.TextIOBase:
        return self._path.open(encoding=encoding_of(inputs.file_head(self._path, READ_WHOLE)))

    @staticmethod
    def _count_lines(file: io.TextIOBase) -> int:
        lines = 0
        try:
            while lines <= inputs.MAX_RECORDS and (piece := file.read(_PIECE)):
                lines += piece.count("\n")
        except UnicodeDecodeError as error:
            where = f"{error.encoding.upper()} after line {lines}"
            raise BadInput(f"It is not valid {where}. Save it as UTF-8.") from None
        return max(lines, 1)

    def _line_by_line(self) -> Iterator[JsonValue | Skipped]:
        records = 0
        with self._open() as file:
            for number, line in enumerate(_lines(file), 1):
                try:
                    if line is None:
                        raise BadInput(f"It is longer than {MAX_TEXT_CHARS:,} characters.")
                    found = list(islice(_parse(line, self._path.name, number), inputs.MAX_RECORDS + 1))
                    inputs.check_count(records + len(found), "records")
                except BadInput as error:
                    found = [Skipped(f"{self._path.name}:{number}", str(error))]
                records += len(found)
                yield from found
                if records > inputs.MAX_RECORDS:
                    return


def _lines(file: io.TextIOBase) -> Iterator[str | None]:
    """Yield each line, or None for one that is too long, which is never held in memory."""
    pieces: list[str] = []
    length = 0
    for piece in iter(partial(file.readline, _PIECE), ""):
        length += len(piece)
        if length > MAX_TEXT_CHARS:
            pieces.clear()
        else:
            pieces.append(piece)
        if piece.endswith("\n"):
            line, pieces, length = "".join(pieces) or None, [], 0
            yield line
    if length:
        yield "".join(pieces) or None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise BadInput("It has the same key twice.")
    return members


#: `1.10` stays as it was written, and a string may hold a raw line break.
_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_float=str, strict=False)


def _parse(text: str, name: str, line: int) -> Iterator[JsonValue | Skipped]:
    """Parse *text*, whose first line has the number *line*."""
    if sum(map(text.count, ",[{")) > MAX_MARKS:
        raise BadInput(f"It has more than {MAX_MARKS:,} commas and brackets. Import it in parts.")
    for found in json_stream.parse(text, _DECODER, line):
        if isinstance(found, json_stream.Fault):
            where = f" at line {found.error_line}" if found.error_line > found.line + 1 else ""
            yield Skipped(f"{name}:{found.line}", _reason(found.error, where))
        else:
            yield from _members(found.value, f"{name}:{found.line}")


def _members(value: Any, place: str) -> Iterator[JsonValue]:
    if isinstance(value, list):
        yield from (JsonValue(f"{place}[{index}]", each) for index, each in enumerate(value))
    else:
        yield JsonValue(place, value)


def _reason(error: Exception | None, where: str) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"It is not valid JSON: {error.msg.removesuffix(' at').removesuffix(' starting')}{where}."
    if isinstance(error, RecursionError):
        return "It is nested too deeply."
    return str(error) if isinstance(error, BadInput) else "It has a number with too many digits."
