"""What a scan reports. Plain values, cheap to import."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum


class Severity(IntEnum):
    INFO = 0
    LOW = 1
    MEDIUM = 2
    HIGH = 3
    CRITICAL = 4


@dataclass(frozen=True)
class Finding:
    """One rule's match at `text[start:end]`. The message is fixed wording and never quotes the text."""

    rule: str
    name: str
    severity: Severity
    message: str
    start: int
    end: int


def worst(findings: Iterable[Finding]) -> Severity | None:
    """Return the highest severity among *findings*, or None if there are none."""
    return max((finding.severity for finding in findings), default=None)
