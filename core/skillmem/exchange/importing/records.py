"""The items that an import's readers return: memories, and notes on what was left out."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from skillmem.exchange.labels import short_hash
from skillmem.firewall.secrets import scrub
from skillmem.memory import GLOBAL, Content, Memory, Origin, Provenance, is_slug, slugify
from skillmem.store.proposals import ProposalKind
from skillmem.write.importing import Past

#: A slug or a title comes from this much of a text.
_NAMING_CHARS = 5_000


class Reference(NamedTuple):
    """A memory, as its source names it."""

    project: str  #: an id or a name; empty for a global one
    slug: str


@dataclass(frozen=True, kw_only=True)
class IncomingMemory:
    """A memory to import. Nothing in it has been checked."""

    place: str  #: where it is in its source: a file, a line, a row
    content: Content  #: its scope is not set yet
    provenance: Provenance = field(default=Provenance(Origin.IMPORTED))
    project: str = ""
    project_id: str = ""  #: from one of our own exports
    is_global: bool = False  #: it comes from a store in which to have no project means every project
    folder: Path | None = None  #: a folder of its project, where the source knows one
    side_files: Mapping[str, bytes] = field(default_factory=dict)
    past: Past = field(default_factory=Past)
    successor: Reference | None = None  #: what superseded it
    ancestors: frozenset[str] = frozenset()  #: the fingerprints of the texts that it says it was edited from
    claims_approval: bool = False  #: it is then offered to the owner, and no more
    offers_approval: bool = False  #: it is a rule from an instruction file, which the owner approves as one list
    earlier: tuple[Memory, ...] = ()  #: what an earlier import made of it, in each project
    notes: tuple[str, ...] = ()  #: in our own words

    @property
    def reference(self) -> Reference:
        return Reference(self.project_id or self.project, self.content.slug)


class HeldWrite(NamedTuple):
    """A write that waits in its source's quarantine."""

    incoming: IncomingMemory
    findings: tuple[str, ...]
    reason: str | None
    supersedes: Reference | None

    @property
    def place(self) -> str:
        return self.incoming.place


class ProposedChange(NamedTuple):
    """A change that waits for the owner in its source."""

    place: str
    target: Reference
    change: ProposalKind
    provenance: Provenance
    reason: str
    edit: IncomingMemory | None = None
    successor: Reference | None = None


class PackRecord(NamedTuple):
    """What a source says of one of its packs."""

    place: str
    skills: tuple[str, ...]
    project: str
    project_id: str
    name: str
    address: str
    ref: str
    commit: str
    licence: str


class Skipped(NamedTuple):
    """Something that is not imported. The reason never quotes the input."""

    place: str
    reason: str
    fault: bool = True  #: False when leaving it out is what the person would expect


class Attached(NamedTuple):
    """A file that came in as a memory's side file."""

    place: str


Item = IncomingMemory | HeldWrite | ProposedChange | PackRecord | Skipped | Attached


class Source(NamedTuple):
    format: str
    label: str  #: the `source` of all that it brings
    total: int  #: about how many items there are
    items: Iterable[Item]
    path: Path | None = None
    follows_renames: bool = False  #: its slugs come from file names or wording, so one can change
    retires: Callable[[Memory], bool] | None = None  #: picks which of its memories to retire once it no longer has them
    changes_only: bool = False  #: it updates what an earlier import made, and adds nothing


def fingerprint(content: Content) -> str:
    """Hash a text so that any store knows it, whatever its slug and project."""
    return replace(content.content, slug="", scope=GLOBAL).digest[:20]


def slug_for(name: str) -> str:
    """*name* if it is a slug. Else one that reads like it, and that no other name gets."""
    return name if _usable(name) else f"{slugify(name[:1000], 80)}-{short_hash(name)}"


def suffixed(slug: str, label: str, number: int) -> str:
    """The slug that the source *label* tries when *number* others were taken. It is the same on every run."""
    return f"{slug[:90]}-{short_hash(label, slug, number, length=6)}" if number else slug


def readable_slugs(names: Iterable[str]) -> dict[str, str]:
    """`slug_for` for all the names of one source, without the hash wherever the words alone tell them apart."""
    composed = {name: unicodedata.normalize("NFC", name) for name in names}  # macOS may list names decomposed
    slugs = {name: text if _usable(text) else slugify(text, 90) for name, text in composed.items()}
    users = Counter(slugs.values())
    return {name: slug if users[slug] == 1 else slug_for(composed[name]) for name, slug in slugs.items()}


def without_secrets(text: str) -> str:
    """The start of *text*, to make a slug or a title from. Once it is cut or respelled, no secret in it is found."""
    return scrub(text[:_NAMING_CHARS]).text


def headline(text: str, length: int = 120) -> str:
    """A title for a text that has none: its first line, cut at a word."""
    line = re.sub(r"^#+\s+", "", without_secrets(text.strip()).partition("\n")[0]).strip()
    return line if len(line) <= length else line[: length - 1].rsplit(" ", 1)[0] + "…"


def _usable(name: str) -> bool:
    return is_slug(name) and bool(name.strip("."))
