"""Scan one text against the rules."""

import re

from skillmem.firewall.findings import Finding
from skillmem.firewall.rules import RULES


def scan_text(text: str, *, instruction_file: bool = False) -> tuple[Finding, ...]:
    """Return the findings in *text*. In an *instruction_file*, plain directives are expected."""
    return tuple(
        Finding(rule.id, rule.name, rule.severity, rule.summary, *match.span())
        for rule in RULES
        for match in re.finditer(rule.pattern, text, re.IGNORECASE)
    )
