"""What a memory is: plain values, no I/O."""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, Final, TypeAlias

#: A project's id, or GLOBAL.
Scope: TypeAlias = str
GLOBAL: Final[Scope] = ""

MAX_SLUG_CHARS: Final = 100
#: How the work that a skill records ended.
OUTCOMES: Final = ("success", "partial", "failure")


class Origin(StrEnum):
    """Who wrote a text. It is only a record, and gives no trust."""

    OWNER = "owner"
    AGENT = "agent"
    IMPORTED = "imported"
    DERIVED = "derived"
    UNKNOWN = "unknown"


class Kind(StrEnum):
    SKILL = "skill"
    FEEDBACK = "feedback"
    USER = "user"
    PROJECT = "project"
    REFERENCE = "reference"
    NOTE = "note"
    DOCUMENT = "document"


#: The kinds that, once approved, open every conversation.
RULES: Final = (Kind.FEEDBACK, Kind.USER)

#: The fields of `Content` that hold the patterns of what an approved rule blocks.
DENY_FIELDS: Final = ("deny", "deny_edit")
#: The fields of `Content` that are lists of text.
LIST_FIELDS: Final = ("tags", "topics", "files", *DENY_FIELDS)


class FixedReason(StrEnum):
    """Reasons for a change that are stored and later compared, so their wording can never change."""

    AT_ONCE = "Two machines changed it at once, and this is the other text."
    ELSEWHERE = "It was changed on another machine."
    FOLLOWED = "changed in its source"
    CONFLICT = "changed both here and in its source"


class SourceKind(StrEnum):
    """The part of `Provenance.source` before its first colon. The values are stored."""

    RECAP = "recap"
    INSTRUCTION = "instruction"  #: a rule that capture found in the person's own messages
    IMPORT = "import"
    PACK = "pack"
    SYNC = "sync"


class State(StrEnum):
    """Only a live memory is recalled; the others keep their text and history."""

    LIVE = "live"
    RETIRED = "retired"
    SUPERSEDED = "superseded"
    HELD = "held"


@dataclass(frozen=True, kw_only=True)
class Content:
    """All that a model may be shown of a memory, and where it applies. An approval signs its digest."""

    slug: str
    title: str
    body: str
    kind: Kind = Kind.NOTE
    scope: Scope = GLOBAL
    tags: tuple[str, ...] = ()
    topics: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  #: globs, relative to the project
    expires_at: int | None = None
    attachments: tuple[tuple[str, str], ...] = ()  #: side files: relative name and SHA-256
    deny: tuple[str, ...] = ()  #: patterns of commands that agents may not run, once this is approved
    deny_edit: tuple[str, ...] = ()  #: globs of files that agents may not edit, once this is approved

    @property
    def content(self) -> Content:
        return Content(**self.as_json())

    def as_json(self) -> dict[str, Any]:
        """Return the fields by name. Empty deny lists are left out, because hashes of this form are stored."""
        values = {field.name: getattr(self, field.name) for field in fields(Content)}
        return {name: value for name, value in values.items() if value or name not in DENY_FIELDS}

    @staticmethod
    def from_json(values: dict[str, Any]) -> Content:
        lists = {name: tuple(values.get(name, ())) for name in LIST_FIELDS}
        attachments = tuple((name, sha256) for name, sha256 in values["attachments"])
        return Content(**{**values, **lists, "kind": Kind(values["kind"]), "attachments": attachments})

    @property
    def digest(self) -> str:
        """The hash that an approval signs. The encoding can never change."""
        signed = [
            "skillmem-content-1",
            *(self.scope, self.slug, self.kind, self.title, self.body),
            *(self.tags, self.topics, self.files, self.expires_at, self.attachments),
        ]
        if self.deny or self.deny_edit:
            signed += [self.deny, self.deny_edit]
        return hashlib.sha256(json.dumps(signed, separators=(",", ":")).encode("ascii")).hexdigest()

    @property
    def text(self) -> str:
        """All free-text fields, as paragraphs, so that no two read as one sentence."""
        names = (name for name, _ in self.attachments)
        items = (item for name in LIST_FIELDS for item in getattr(self, name))
        return "\n\n".join((self.slug, self.title, self.body, *items, *names))


@dataclass(frozen=True)
class Provenance:
    """Where a text came from. All fields but the origin are untrusted text, and stay inside the frame."""

    origin: Origin
    agent: str = ""
    source: str = ""  #: `pack:NAME`, `recap`, the file it was imported from, ...
    conversation: str = ""
    branch: str = ""
    #: Outside addresses that the conversation had read before writing. None: not known.
    exposure: tuple[str, ...] | None = None

    @property
    def source_kind(self) -> SourceKind | None:
        """None for a text that was written here, and for any other label."""
        return next((kind for kind in SourceKind if kind == self.source.partition(":")[0]), None)

    def as_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @staticmethod
    def from_json(values: dict[str, Any]) -> Provenance:
        exposure = None if values["exposure"] is None else tuple(values["exposure"])
        return Provenance(**{**values, "origin": Origin(values["origin"]), "exposure": exposure})


#: The source of a conversation's recap.
RECAP: Final = SourceKind.RECAP.value


@dataclass(frozen=True, kw_only=True)
class Memory(Content):
    """A stored memory. Whether it is approved is not a field: `trust` checks that on every read."""

    id: int
    provenance: Provenance
    state: State
    pinned: bool
    version: int
    created_at: int
    updated_at: int
    superseded_by: int | None

    def current(self, now: float) -> bool:
        return self.state is State.LIVE and (self.expires_at is None or now < self.expires_at)


def is_slug(text: str) -> bool:
    # Four Hangul fillers count as letters, and print as nothing.
    return len(text) <= MAX_SLUG_CHARS and re.fullmatch(r"(?:(?![\u115f\u1160\u3164\uffa0])[\w.-])+", text) is not None


def slugify(text: str, length: int = 60) -> str:
    """Make a slug from the words of *text*, in any script."""
    slug = "-".join(word for word in re.findall(r"\w+", text.lower()) if is_slug(word[:length]))
    if len(slug) > length:
        slug = slug[: length + 1].rsplit("-", 1)[0][:length]
    return slug or hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:12]


def slug_for(text: str, *details: tuple[str, ...]) -> str:
    """Return a slug for a rule that no rule with other words gets, on any machine.

    It ends in a hash unless it spells the whole *text*. *details* are the rule's globs and patterns.
    """
    words, slug = text.strip().rstrip(".!").split(), slugify(text, 40)
    if slug.split("-") == [word.lower().removesuffix(",") for word in words] and not any(details):
        return slug
    whole = json.dumps([words, *details] if any(details) else [words])
    return f"{slugify(text, 33)}-{hashlib.sha256(whole.encode()).hexdigest()[:6]}"


def skill_body(trigger: str, steps: str, outcome: str, lessons: str = "") -> str:
    """Join the parts of a skill into its body."""
    parts = {"trigger": trigger, "steps": steps, "outcome": outcome, "lessons": lessons}
    return "\n".join(f"**{label}:** {text.strip()}" for label, text in parts.items() if text.strip())
