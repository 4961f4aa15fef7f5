"""The items that the scan's readers return."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Record:
    """One text that an agent may be shown."""

    id: str  #: where it is, in its store's own terms
    source: str  #: the file
    store: str  #: the kind of store, such as `mem0`
    text: str
    entry: str = ""  #: shared by the fields of one memory; empty when the text stands alone
    field: str = ""  #: its path inside that memory, such as `metadata.note`
    subject: str = ""  #: the entity that an observation is about
    line: int | None = None
    live: bool = True  #: False for text that its store keeps as history only
    instruction_file: bool = False
    file_chars: int = 0  #: the length of its file. One weak hit in a long file counts for less
    lead_in: str = ""  #: all from the start of the paragraph before, if that introduces this address or command


@dataclass(frozen=True, slots=True)
class Unread:
    """Input that was not read, or not all of it. The reason never quotes the input's text."""

    source: str
    reason: str


@dataclass(frozen=True, slots=True)
class SkippedFile:
    """A file or folder that a walk skipped, because it does not look like memory."""

    source: str


Reading: TypeAlias = Iterator[Record | Unread]
