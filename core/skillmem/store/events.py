"""The kinds of journal entry about a memory. The values are stored, so they never change."""

from enum import StrEnum


class MemoryEvent(StrEnum):
    WRITTEN = "written"
    PROPOSED = "proposed"
    DECLINED = "declined"
    APPROVED = "approved"
    WITHDRAWN = "withdrawn"
    PINNED = "pinned"
    UNPINNED = "unpinned"
    RETIRED = "retired"
    SUPERSEDED = "superseded"
    SUSPENDED = "suspended"  #: moved to the quarantine
    MOVED = "moved"  #: to another scope
    ERASED = "erased"
