"""Reading the values that other programs and people wrote. An error names the field, and never quotes it."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from skillmem.errors import BadInput
from skillmem.exchange.arrivals import headline
from skillmem.memory import Content, Kind, Origin
from skillmem.write.cleaning import LIMITS

_LATEST = 2**37


def decoded(data: bytes) -> str:
    """The text in *data*: UTF-8, or what its byte-order mark says."""
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise BadInput(f"It is not valid {encoding.upper()} at byte {error.start}. Save it as UTF-8.") from None


def file_bytes(path: Path, most: int, *, head: bool = False) -> bytes:
    """All of a file that has at most *most* bytes. With *head*, that much of any file."""
    try:
        if not path.is_file():  # a pipe would block
            raise BadInput("It is missing, or is not a regular file.")
        if not head and path.stat().st_size > most:
            raise BadInput(f"It is larger than {most:,} bytes.")
        with path.open("rb") as file:
            return file.read(most if head else -1)
    except OSError as error:
        raise BadInput(f"It cannot be read: {error.strerror}.") from None


def within(root: Path, path: Path) -> bool:
    """Whether *path*, with every link followed, is still under the resolved folder *root*."""
    try:
        return path.resolve().is_relative_to(root)
    except (OSError, ValueError, RuntimeError):
        return False


class Fields:
    """One record. Each method takes the names that a field goes by, and reads the first that is set."""

    def __init__(self, values: Mapping[str, object]) -> None:
        self.values = {name.strip().lower(): value for name, value in values.items()} | dict(values)

    def first(self, *names: str) -> tuple[str, object]:
        return next(
            ((name, self.values[name]) for name in names if self.values.get(name) not in (None, "")), ("", None)
        )

    def inner(self, name: str) -> "Fields":
        value = self.values.get(name)
        return Fields({str(key): each for key, each in value.items()} if isinstance(value, dict) else {})

    def text(self, *names: str) -> str:
        name, value = self.first(*names)
        if isinstance(value, bool) or not isinstance(value, str | int | float | None):
            raise BadInput(f"Its `{name}` is not text.")
        return "" if value is None else str(value)

    def label(self, *names: str) -> str:
        """`text` for a field that a memory can do without."""
        with suppress(BadInput):
            return self.text(*names).strip()
        return ""

    def words(self, *names: str) -> tuple[str, ...]:
        """A list, or one string with commas."""
        name, value = self.first(*names)
        if isinstance(value, str):
            with suppress(ValueError, RecursionError):
                value = json.loads(value) if value.lstrip().startswith("[") else value
        found = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
        if not all(isinstance(each, str | int | float | None) for each in found):
            raise BadInput(f"Its `{name}` is not a list of words.")
        return tuple(filter(None, (str(each).strip() for each in found if each is not None)))

    def flag(self, *names: str) -> bool:
        return str(self.first(*names)[1]).strip().lower() in ("true", "yes", "1")

    def count(self, *names: str) -> int:
        digits = self.label(*names)
        return int(digits) if re.fullmatch("[0-9]{1,9}", digits) else 0

    def time(self, *names: str) -> int | None:
        """Seconds since 1970, from those or from ISO 8601. None for anything else."""
        value = self.label(*names)
        with suppress(ValueError, OverflowError, OSError):
            if re.fullmatch(r"[0-9]{9,12}(\.[0-9]*)?", value):
                seconds = float(value)
            else:
                moment = datetime.fromisoformat(value)
                seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            return int(seconds) if 0 <= seconds < _LATEST else None
        return None

    def expiry(self, *names: str) -> int | None:
        """An expiry that was misread would keep a memory in force, so it is an error."""
        name, value = self.first(*names)
        if value is not None and self.time(name) is None:
            raise BadInput(f"Its `{name}` is not a date such as 2027-01-31, or a time in seconds since 1970.")
        return self.time(name)

    def origin(self, otherwise: Origin = Origin.IMPORTED) -> Origin:
        declared = self.label("origin").lower()
        return Origin(declared) if declared in set(Origin) else otherwise


def stamp(seconds: int) -> str:
    """A time as Obsidian writes one, in UTC."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def content(
    slug: str,
    title: str,
    body: str,
    kind: str,
    values: Fields,
    *,
    otherwise: Kind = Kind.NOTE,
    expiry: str = "expires_at",
) -> Content:
    """A memory from the parts that a reader found, and the lists in *values*. What fits nowhere else is kept too."""
    title, kind, tags = title.strip(), kind.strip().lower(), values.words("tags", "tag")
    if len(title) > LIMITS["title"]:
        title, body = headline(title), f"{title}\n\n{body}"
    if not title and not body.strip():
        raise BadInput("It has no title and no body.")
    if kind and kind not in set(Kind):
        kind, tags = "", (*tags, kind[: LIMITS["tag"]])
    return Content(
        slug=slug,
        title=title or headline(body),
        body=body,
        kind=Kind(kind or otherwise),
        tags=tags,
        topics=values.words("topics"),
        files=values.words("files"),
        expires_at=values.expiry(expiry),
    )
