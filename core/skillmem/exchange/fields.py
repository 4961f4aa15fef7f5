"""Read the fields of an imported record. An error names the field and never quotes its value."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from skillmem.errors import BadInput
from skillmem.exchange.importing.records import headline
from skillmem.memory import Content, Kind, Origin
from skillmem.write.cleaning import LIMITS

_MAX_LIST_ITEMS = 100_000
_LATEST = 2**37
#: `fromtimestamp` fails on Windows past the year 3000, and an expiry may lie beyond.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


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

    def objects(self, name: str, most: int) -> list["Fields"]:
        """The last *most* of a list of objects."""
        found = self.values.get(name)
        return [Fields(each) for each in found[-most:] if isinstance(each, dict)] if isinstance(found, list) else []

    def length(self, name: str) -> int:
        found = self.values.get(name)
        return len(found) if isinstance(found, list) else 0

    def text(self, *names: str) -> str:
        name, value = self.first(*names)
        if isinstance(value, bool) or not isinstance(value, str | int | float | None):
            raise BadInput(f"Its `{name}` is not text.")
        return "" if value is None else str(value)

    def label(self, *names: str) -> str:
        """Read an optional text field. A value of another type reads as empty."""
        with suppress(BadInput):
            return self.text(*names).strip()
        return ""

    def words(self, *names: str) -> tuple[str, ...]:
        """Read a list, or one string with commas."""
        name, value = self.first(*names)
        if isinstance(value, str | list) and len(value) > _MAX_LIST_ITEMS:
            raise BadInput(f"Its `{name}` has more than {_MAX_LIST_ITEMS:,} characters or items.")
        if isinstance(value, str) and (listed := re.fullmatch(r"\s*\[(.*)\]\s*", value, re.DOTALL)):
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):  # as Python or a spreadsheet writes a list
                if not re.search(r"[][]", listed[1]):  # or they are a glob's brackets, or a link's
                    value = [each.strip().strip("'\"") for each in listed[1].split(",")]
        found = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
        if not all(isinstance(each, str | int | float | None) for each in found):
            raise BadInput(f"Its `{name}` is not a list of words.")
        return tuple(filter(None, (str(each).strip() for each in found if each is not None)))

    def patterns(self, name: str) -> tuple[str, ...]:
        """Read a list. A single string is one pattern, commas included."""
        value = self.values.get(name)
        return (value,) if isinstance(value, str) and value.strip() and not value.startswith('["') else self.words(name)

    def flag(self, *names: str) -> bool:
        return str(self.first(*names)[1]).strip().lower() in ("true", "yes", "y", "on", "1", "1.0")

    def count(self, *names: str) -> int:
        digits = self.label(*names)
        return int(digits) if re.fullmatch("[0-9]{1,9}", digits) else 0

    def time(self, *names: str) -> int | None:
        """Read a time from ISO 8601, or from seconds or milliseconds since 1970. None for anything else."""
        value = self.label(*names)
        with suppress(ValueError, OverflowError, OSError):
            if re.fullmatch(r"0|[0-9]{9,12}(\.[0-9]*)?", value):
                seconds = float(value)
            elif re.fullmatch("[0-9]{13}", value):
                seconds = int(value) / 1000
            else:
                moment = datetime.fromisoformat(re.sub(r"\A([0-9]{4})/([0-9]{2})/", r"\1-\2-", value))
                seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            return int(seconds) if 0 <= seconds < _LATEST else None
        return None

    def misdated(self, *names: str) -> tuple[str, ...]:
        """A note for each of the fields *names* that is set, and that `time` cannot read."""
        unread = (name for name in names if self.first(name)[0] and self.time(name) is None)
        return tuple(f"Its `{name}` is not a date such as 2027-01-31, and is left out." for name in unread)

    def expiry(self, *names: str) -> int | None:
        """Read an expiry. One that cannot be read is an error, or the memory would stay in force."""
        name, value = self.first(*names)
        if value is not None and not self.time(name):  # to some programs 0 means never
            raise BadInput(f"Its `{name}` is not a date such as 2027-01-31, or a time in seconds since 1970.")
        return self.time(name)

    def origin(self, otherwise: Origin = Origin.IMPORTED) -> Origin:
        declared = self.label("origin").lower()
        return Origin(declared) if declared in set(Origin) else otherwise


def stamp(seconds: int) -> str:
    """Format a time as Obsidian does, in UTC."""
    return (_EPOCH + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%S")


def checked_body(text: str) -> str:
    """Refuse a body that is too long, before any work is done on it. The write path checks again."""
    if len(text) > LIMITS["body"]:
        raise BadInput(f"Its text has {len(text):,} characters; the limit is {LIMITS['body']:,}. Split it.")
    return text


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
    """Build a memory's content from a reader's parts and the lists in *values*. Nothing is dropped."""
    title, kind, tags = title.strip(), kind.strip().lower(), values.words("tags", "tag")
    if len(title) > LIMITS["title"]:
        title, body = headline(checked_body(title)), f"{title}\n\n{body}"
    if not checked_body(body).strip() and not title:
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
        deny=values.patterns("deny"),
        deny_edit=values.patterns("deny_edit"),
        expires_at=values.expiry(expiry),
    )
