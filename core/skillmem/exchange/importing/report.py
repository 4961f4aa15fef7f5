"""The import report: what happened to each item of a source."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from skillmem.memory import Content, Memory, Scope
from skillmem.trust.frame import frame


class ImportOutcome(StrEnum):
    IMPORTED = "imported"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    PROPOSED = "proposed"
    HELD = "held"
    RETIRED = "retired"
    ATTACHED = "attached"
    RECORDED = "recorded"
    SKIPPED = "skipped"


class ReportLine(NamedTuple):
    place: str  #: the source's own text
    outcome: ImportOutcome
    slug: str = ""  #: set only once the firewall has passed it
    reason: str = ""  #: in our own words
    fault: bool = False
    change: tuple[Content, Content] | None = None  #: before and after


@dataclass
class ImportReport:
    dry_run: bool = False
    formats: list[str] = field(default_factory=list)
    entries: list[ReportLine] = field(default_factory=list)
    #: The memories that were approved where they came from, and are not here.
    to_approve: list[Memory] = field(default_factory=list)
    #: The unapproved rules from instruction files.
    rules: list[Memory] = field(default_factory=list)
    #: Where new memories went: each scope, with its project's name.
    scopes: dict[Scope, str] = field(default_factory=dict)

    @property
    def counts(self) -> Counter[ImportOutcome]:
        return Counter(entry.outcome for entry in self.entries)

    @property
    def faulty(self) -> bool:
        return any(entry.fault for entry in self.entries)

    def as_json(self, *, for_model: bool) -> dict[str, Any]:
        """Return the report as JSON. *for_model* frames the names of what was skipped, and omits the others."""
        counts = self.counts
        return {
            "imported": counts[ImportOutcome.IMPORTED] + counts[ImportOutcome.UPDATED],
            "unchanged": counts[ImportOutcome.UNCHANGED],
            "quarantined": counts[ImportOutcome.HELD],
            "skipped": [
                {"source": frame(entry.place) if for_model else entry.place, "reason": entry.reason}
                for entry in self.entries
                if entry.outcome is ImportOutcome.SKIPPED
            ],
            **{
                str(outcome): counts[outcome]
                for outcome in (ImportOutcome.UPDATED, ImportOutcome.PROPOSED, ImportOutcome.RETIRED)
            },
            "format": ", ".join(self.formats),
            "dry_run": self.dry_run,
            "to_approve": [memory.slug for memory in self.to_approve],
            "items": [
                {
                    "source": None if for_model else entry.place,
                    "outcome": entry.outcome,
                    "slug": entry.slug or None,
                    "reason": entry.reason,
                }
                for entry in self.entries
            ],
        }
