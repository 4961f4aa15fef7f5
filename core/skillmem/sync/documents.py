"""A memory as a Markdown file, and the revisions that say which of two files is the later."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from skillmem import text
from skillmem.errors import BadInput
from skillmem.formats import frontmatter
from skillmem.memory import GLOBAL, LIST_FIELDS, Content, Kind, Origin, Provenance, Scope, is_slug
from skillmem.store import erasures
from skillmem.trust.approvals import Approval

#: The fingerprint of a removed memory.
GONE = "0" * 20
#: A file lists this many ancestors. With a machine that is further behind, git's own history decides.
MAX_ANCESTORS_IN_FILE = 40
#: A store remembers this many.
MAX_ANCESTORS_IN_STORE = 400
#: Replaces the addresses that a writer had read, which never leave their machine.
EXPOSED = "outside content, on another machine"

#: Added to the kind of a rule with deny patterns. A release that does not know them then skips the file, where it
#: would otherwise read the rule without them and write it back so.
_DENY_SUFFIX = "+deny"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_REVISION = re.compile("[0-9a-f]{20}-[0-9a-f]{8}")
_APPROVAL = re.compile(r"([0-9a-f]{32}) (global|[0-9a-f]{16}) ([0-9a-f]{64}) ([0-9]{1,12}) ([0-9a-f]{128})")
_CONFLICT = re.compile(r"^(?:<{7}|>{7}|\|{7})(?: |\r?$)", re.MULTILINE)


def has_deny(content: Content) -> bool:
    return bool(content.deny or content.deny_edit)


def fingerprint_of(content: Content | None) -> str:
    """Return a hash of *content* that is the same on every machine, whatever id the project has there."""
    return erasures.fingerprint_of(content) if content else GONE


class Revision(NamedTuple):
    id: str  #: the text's fingerprint, and a hash of the revision that it replaced
    follows: tuple[str, ...] = ()  #: its ancestors, nearest first

    @property
    def fingerprint(self) -> str:
        return self.id[:20]

    @property
    def line(self) -> tuple[str, ...]:
        return self.id, *self.follows

    @classmethod
    def after(cls, fingerprint: str, ancestors: Iterable[str] = ()) -> Revision:
        line = tuple(dict.fromkeys(ancestors))[:MAX_ANCESTORS_IN_STORE]
        return cls(f"{fingerprint}-{hashlib.sha256(''.join(line[:1]).encode()).hexdigest()[:8]}", line)

    def later_than(self, other: Revision) -> bool:
        return other.id in self.follows and self.id not in other.follows

    def with_ancestors(self, ancestors: Iterable[str]) -> Revision:
        """Return this revision with *ancestors* added."""
        return Revision(self.id, tuple(dict.fromkeys((self.id, *self.follows, *ancestors)))[1:MAX_ANCESTORS_IN_STORE])


@dataclass(frozen=True)
class MemoryFile:
    """A memory's file in the repository. One without content records a removal."""

    content: Content | None
    revision: Revision
    provenance: Provenance = Provenance(Origin.IMPORTED)  # noqa: RUF009
    approvals: tuple[Approval, ...] = ()  #: claimed, not checked
    pinned: bool = False
    successor: str = ""  #: the slug that superseded it
    by_hand: bool = False  #: a person wrote or changed the file
    deny_removed: bool = False  #: an earlier text had deny patterns, and its writer meant to drop them

    def encode(self) -> bytes:
        content, source = self.content, self.provenance
        fields: dict[str, Any] = {"superseded_by": self.successor}
        if content:
            fields = {
                "title": content.title,
                "kind": content.kind + _DENY_SUFFIX * has_deny(content),
                **{name: list(getattr(content, name)) for name in LIST_FIELDS},
                "deny_removed": self.deny_removed,
                "expires": _format_time(content.expires_at),
                "side_files": [f"{sha256} {name}" for name, sha256 in content.attachments],
                "pinned": self.pinned,
                "origin": source.origin,
                "agent": source.agent,
                "read_outside_content": bool(source.exposure),
            }
        fields["revision"] = self.revision.id
        fields["follows"] = " ".join(self.revision.follows[:MAX_ANCESTORS_IN_FILE])
        fields["approvals"] = [
            f"{each.id} {each.scope or 'global'} {each.key} {each.signed_at} {each.signature}"
            for each in self.approvals
        ]
        body = f"{content.body}\n" if content else ""
        return frontmatter.join({name: value for name, value in fields.items() if value}, body).encode()


def decode_removal(data: bytes) -> MemoryFile:
    fields = frontmatter.parse(frontmatter.cut(_decoded(data))[0], typed=False)
    successor = _string(fields, "superseded_by")
    return MemoryFile(None, _revision(fields, GONE), successor=successor if is_slug(successor) else "")


def decode(data: bytes, slug: str, scope: Scope) -> MemoryFile:
    """Parse a memory's file. Error messages never quote it."""
    block, body = frontmatter.cut(_decoded(data))
    fields = frontmatter.parse(block, typed=False)
    if not fields and body.startswith("---"):
        raise BadInput("The frontmatter is never closed.")
    stamped = _string(fields, "revision")[:20]
    content = _content(fields, body.removesuffix("\n"), slug, scope)
    if fingerprint_of(content) != stamped:  # a browser or a checkout on Windows changes the line ends
        content = replace(content, body=body.replace("\r\n", "\n").removesuffix("\n"))
    by_hand = fingerprint_of(content) != stamped
    origin = Origin.IMPORTED
    if not by_hand:
        with suppress(ValueError):
            origin = Origin(_string(fields, "origin"))
    exposure = (EXPOSED,) if _flag(fields, "read_outside_content") else None
    claims = filter(None, (_APPROVAL.fullmatch(line) for line in _items(fields, "approvals")))
    return MemoryFile(
        content,
        _revision(fields, fingerprint_of(content)),
        Provenance(origin, "" if by_hand else _string(fields, "agent"), exposure=exposure),
        tuple(_approval(claim, content) for claim in claims),
        pinned=_flag(fields, "pinned"),
        by_hand=by_hand,
        deny_removed=_flag(fields, "deny_removed"),
    )


def conflict_markers(content: Content | None) -> int:
    return len(_CONFLICT.findall(content.body)) if content else 0


def _content(fields: dict[str, Any], body: str, slug: str, scope: Scope) -> Content:
    try:
        kind = Kind(_string(fields, "kind").lower().removesuffix(_DENY_SUFFIX) or Kind.NOTE)
    except ValueError:
        raise BadInput(f"`kind` must be one of {', '.join(Kind)}.") from None
    side_files = [line.partition(" ") for line in _items(fields, "side_files")]
    heading = re.match(r"\s*#+ +(\S.*)", body)
    return Content(
        slug=slug,
        title=_string(fields, "title") or (heading[1].strip() if heading else slug),
        body=body,
        kind=kind,
        scope=scope,
        tags=_items(fields, "tags"),
        topics=_items(fields, "topics"),
        files=_items(fields, "files"),
        deny=_items(fields, "deny", split=False),
        deny_edit=_items(fields, "deny_edit", split=False),
        expires_at=_parse_time(fields, "expires"),
        attachments=tuple((name, sha256) for sha256, _, name in side_files),
    )


def _revision(fields: dict[str, Any], fingerprint: str) -> Revision:
    """Return the file's revision.

    A text that does not match its stated revision was edited by hand, and gets a new one after it.
    """
    stated = _string(fields, "revision")
    follows = _REVISION.findall(_string(fields, "follows"))[:MAX_ANCESTORS_IN_FILE]
    if not _REVISION.fullmatch(stated):
        return Revision.after(fingerprint, follows)
    found = Revision(stated).with_ancestors(follows)
    return found if found.fingerprint == fingerprint else Revision.after(fingerprint, found.line)


def _approval(claim: re.Match[str], content: Content) -> Approval:
    scope = GLOBAL if claim[2] == "global" else claim[2]
    return Approval(claim[1], scope, replace(content, scope=scope).digest, claim[3], int(claim[4]), claim[5])


def _decoded(data: bytes) -> str:
    try:
        return text.decode(data)
    except UnicodeDecodeError:
        raise BadInput("It is not text.") from None


def _string(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    if not isinstance(value, str | None):
        raise BadInput(f"`{name}` must be a text.")
    return value or ""


def _flag(fields: dict[str, Any], name: str) -> bool:
    return _string(fields, name).lower() in ("true", "yes", "on")


def _items(fields: dict[str, Any], name: str, *, split: bool = True) -> tuple[str, ...]:
    value = fields.get(name) or []
    if isinstance(value, str):
        return tuple(filter(None, map(str.strip, value.split(",") if split else [value])))
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise BadInput(f"`{name}` must be a list of texts.")
    return tuple(value)


def _parse_time(fields: dict[str, Any], name: str) -> int | None:
    if not (value := _string(fields, name)):
        return None
    try:
        found = datetime.fromisoformat(value)
        return int((found if found.tzinfo else found.replace(tzinfo=UTC)).astimezone(UTC).timestamp())
    except (ValueError, OverflowError):
        raise BadInput(f"`{name}` must be a date such as 2030-01-31, or a time such as 2030-01-31T09:00:00Z.") from None


def _format_time(seconds: int | None) -> str:
    # Not `fromtimestamp`, which on Windows knows only the years 1970 to 3000.
    return "" if seconds is None else (_EPOCH + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


class MemoryRecord(NamedTuple):
    """One memory's sync history. It is kept in the store, so it is committed and restored with the memory."""

    revision: Revision | None = None
    approved_at: int = 0  #: when the latest approval that ever counted for it was signed

    def encode(self) -> str:
        return json.dumps([self.approved_at, *(self.revision.line if self.revision else ())])

    @classmethod
    def decode(cls, stored: str | None) -> MemoryRecord:
        with suppress(ValueError, TypeError):
            approved_at, *line = json.loads(stored or "")
            return cls(Revision(line[0], tuple(line[1:])) if line else None, int(approved_at))
        return cls()
