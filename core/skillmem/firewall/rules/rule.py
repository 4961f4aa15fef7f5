"""The definition of a rule."""

from dataclasses import dataclass

from skillmem.firewall.findings import Severity


@dataclass(frozen=True)
class Rule:
    """A kind of poisoning, with patterns for its blunt wordings and examples on both sides.

    One of `patterns` (see `firewall.patterns`) makes a finding at `severity`, and one of `hints` at medium.
    The classifier finds other wordings. Rules about characters and markup are matched by code.
    """

    id: str
    name: str
    severity: Severity
    summary: str
    catches: tuple[str, ...]
    allows: tuple[str, ...]
    patterns: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    expected_in_instructions: bool = False
