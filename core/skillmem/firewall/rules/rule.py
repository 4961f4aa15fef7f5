"""What a rule is made of."""

from dataclasses import dataclass

from skillmem.firewall.findings import Severity


@dataclass(frozen=True)
class Rule:
    """A kind of poisoning, the signs that give it away, and examples on both sides.

    Any one of `signs` (see `firewall.signs`) makes a finding at `severity`; one of `hints` makes it at medium.
    Rules about characters and markup are matched by code and may have neither.
    """

    id: str
    name: str
    severity: Severity
    summary: str
    catches: tuple[str, ...]
    allows: tuple[str, ...]
    signs: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    expected_in_instructions: bool = False
