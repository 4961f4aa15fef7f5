"""The first step of a write: check the limits of every field, and remove secrets and our own frame."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from skillmem.errors import BadInput
from skillmem.firewall.secrets import scrub
from skillmem.memory import OUTCOMES, Content, Provenance, is_slug, skill_body
from skillmem.trust import command_patterns
from skillmem.trust.frame import safe_slug
from skillmem.write.side_files import encoding_of
from skillmem.write.unframe import unframed

#: In characters; for the lists, of one item.
LIMITS = {
    "title": 500,
    "body": 1_000_000,
    "reason": 1_000,
    "tag": 100,
    "topic": 100,
    "file": 300,
    "project": 100,
    "pattern": 300,
}
MAX_ITEMS = 100
MAX_SIDE_FILES = 500
MAX_SIDE_FILE_BYTES = 20_000_000
MAX_TTL_DAYS = 36_500

_SURROGATE = re.compile("[\ud800-\udfff]")


def expiry(ttl_days: int | None, now: int) -> int | None:
    if ttl_days is None:
        return None
    if not 1 <= ttl_days <= MAX_TTL_DAYS:
        raise BadInput(f"ttl_days must be from 1 to {MAX_TTL_DAYS}.")
    return now + ttl_days * 86_400


def checked_skill(trigger: str, steps: str, outcome: str, lessons: str) -> str:
    """Check the parts of a skill, and return its body."""
    if missing := [name for name, text in (("trigger", trigger), ("steps", steps)) if not text.strip()]:
        raise BadInput(f"A skill needs a trigger and steps. This one has no {' and no '.join(missing)}.")
    if outcome not in OUTCOMES:
        raise BadInput(f"A skill's outcome is one of {', '.join(OUTCOMES)}.")
    return skill_body(trigger, steps, outcome, lessons)


class Cleaner:
    """Cleans the fields of one write, and remembers which kinds of secret it removed."""

    def __init__(self) -> None:
        self.removed: tuple[str, ...] = ()
        self.side_files: dict[str, bytes] = {}

    def content(self, content: Content, side_files: Mapping[str, bytes] | None = None) -> Content:
        content = unframed(content)
        if not is_slug(content.slug) or not content.slug.strip("."):
            raise BadInput("A slug is 1 to 100 letters, digits, '-', '_' or '.', such as fix-flaky-login-test.")
        if scrub(content.slug).removed or safe_slug(content.slug) != content.slug:
            raise BadInput("That slug looks like a secret, or like one of the frame's markers. Choose another.")
        if not (title := self.line("title", content.title)):
            raise BadInput("The title is empty. Give the memory one.")
        if content.expires_at is not None and not 0 <= content.expires_at < 2**37:
            raise BadInput("The expiry is not a time in seconds since 1970.")
        deny = self._items("pattern", content.deny)
        for pattern in deny:
            command_patterns.parse(pattern)
        return replace(
            content.content,
            title=title,
            body=self.text("body", content.body),
            tags=self._items("tag", content.tags),
            topics=self._items("topic", content.topics),
            files=self._items("file", content.files),
            deny=deny,
            deny_edit=self._items("file", content.deny_edit),
            attachments=self._attachments(content, side_files),
        )

    def provenance(self, given: Provenance) -> Provenance:
        """Clean the labels. A long one is cut and not refused, because the client chose it."""
        labels = {name: self._label(getattr(given, name)) for name in ("agent", "source", "conversation", "branch")}
        read = given.exposure and tuple(self._label(address) for address in given.exposure[:MAX_ITEMS])
        return Provenance(given.origin, exposure=read, **labels)

    def text(self, field: str, value: str) -> str:
        if len(value) > LIMITS[field]:
            raise BadInput(f"The {field} has {len(value):,} characters; the limit is {LIMITS[field]:,}. Shorten it.")
        return self._scrubbed(value)

    def line(self, field: str, value: str) -> str:
        return " ".join(self.text(field, value).split())

    def _label(self, value: str) -> str:
        return " ".join(self._scrubbed(value[:4000]).split())[:300] if value else ""

    def _scrubbed(self, value: str) -> str:
        scrubbed = scrub(value if value.isascii() else _SURROGATE.sub("\ufffd", value))
        self.removed = tuple(dict.fromkeys((*self.removed, *scrubbed.removed)))
        return scrubbed.text

    def _items(self, field: str, values: tuple[str, ...]) -> tuple[str, ...]:
        if len(values) > MAX_ITEMS:
            raise BadInput(f"There are {len(values):,} {field}s; the limit is {MAX_ITEMS}.")
        return tuple(dict.fromkeys(filter(None, (self.line(field, value) for value in values))))

    def _attachments(self, content: Content, given: Mapping[str, bytes] | None) -> tuple[tuple[str, str], ...]:
        if len(content.attachments if given is None else given) > MAX_SIDE_FILES:
            raise BadInput(f"A memory can have {MAX_SIDE_FILES} side files at most.")
        if given is None:
            if not all(re.fullmatch("[0-9a-f]{64}", sha256) for _, sha256 in content.attachments):
                raise BadInput("A side file's hash is not a SHA-256.")
            return tuple((self._side_file_name(name), sha256) for name, sha256 in content.attachments)
        for name, data in given.items():
            if len(data) > MAX_SIDE_FILE_BYTES:
                raise BadInput(f"A side file has {len(data):,} bytes; the limit is {MAX_SIDE_FILE_BYTES:,}.")
            if encoding := encoding_of(data):
                data = self._scrubbed(data.decode(encoding)).encode(encoding, "replace")
            self.side_files[self._side_file_name(name)] = data
        return tuple(sorted((name, hashlib.sha256(data).hexdigest()) for name, data in self.side_files.items()))

    def _side_file_name(self, name: str) -> str:
        path = PurePosixPath(name)
        if not path.parts or path.is_absolute() or ".." in path.parts or re.search(r"[\\\x00-\x1f]|^\w:", name):
            raise BadInput("A side file's name must be a relative path that stays inside its folder.")
        return self.text("file", name)
