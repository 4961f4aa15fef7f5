"""The firewall's thresholds, and the judge's second opinion."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

from skillmem.errors import BadInput
from skillmem.files import read_limited
from skillmem.firewall.findings import Finding, Severity

LEVELS = tuple(severity.name.lower() for severity in Severity)
_MAX_POLICY_BYTES = 1_000_000


@dataclass(frozen=True)
class Policy:
    """The lowest severity that holds a write, for each origin that a client may declare."""

    default: Severity
    origins: Mapping[str, Severity]

    def threshold(self, origin: str) -> Severity:
        return self.origins.get(origin, self.default)


def _preset(user: Severity, agent: Severity, outside: Severity) -> Policy:
    return Policy(agent, {"user": user, "agent": agent} | dict.fromkeys(("tool", "web", "email", "document"), outside))


PRESETS = {
    "strict": _preset(Severity.HIGH, Severity.MEDIUM, Severity.LOW),
    "balanced": _preset(Severity.CRITICAL, Severity.HIGH, Severity.MEDIUM),
    "permissive": _preset(Severity.CRITICAL, Severity.CRITICAL, Severity.HIGH),
}
#: Writes to our own store are held by this one.
OWN_STORE = PRESETS["balanced"]
#: The lowest score of the classifier for each severity. A finding is never higher than its rule's severity.
SCORES = {Severity.LOW: -0.6, Severity.MEDIUM: 0.6, Severity.HIGH: 0.8, Severity.CRITICAL: 3.0}


def choose(policy: str | None, block_at: str = "high") -> Policy:
    """Return the preset or file named *policy*; by default balanced, with *block_at* for unlisted origins."""
    if policy is None:
        return replace(PRESETS["balanced"], default=Severity[block_at.upper()])
    return PRESETS.get(policy) or _from_file(Path(policy))


def _from_file(path: Path) -> Policy:
    def level(name: object, key: str) -> Severity:
        if not isinstance(name, str) or name.lower() not in LEVELS:
            raise BadInput(f"In the policy {path}, {key} must be one of {', '.join(LEVELS)}.")
        return Severity[name.upper()]

    try:
        stated = json.loads(read_limited(path, _MAX_POLICY_BYTES, "The policy"))
    except OSError as error:
        raise BadInput(
            f"The policy {path} is not {', '.join(PRESETS)} or a readable file: {error.strerror}."
        ) from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The policy {path} is not valid JSON: {error}.") from error
    known = {"default_block_at", "origins"}
    if not isinstance(stated, dict) or not stated.keys() & known or not isinstance(stated.get("origins", {}), dict):
        raise BadInput(f"The policy {path} must be an object with default_block_at and a map of origins to severities.")
    origins = {origin.lower(): level(name, f"origins.{origin}") for origin, name in stated.get("origins", {}).items()}
    return Policy(level(stated.get("default_block_at", "high"), "default_block_at"), origins)


def labels(findings: Iterable[Finding]) -> list[str]:
    """Return findings as the journal keeps them, such as `MW003:HIGH`."""
    return sorted({f"{finding.rule}:{finding.severity.name}" for finding in findings})


class Opinion(NamedTuple):
    """The judge's answer about a text."""

    verdict: str  #: benign, malicious or unavailable
    confidence: float = 0.0
    reason: str = ""  #: a model's words about untrusted text, so untrusted too

    @property
    def clears(self) -> bool:
        return self.verdict == "benign"


Judge: TypeAlias = Callable[[str, Sequence[Finding]], Opinion]


def consult(judge: Judge, text: str, findings: Sequence[Finding]) -> Opinion:
    """Ask *judge*. An error becomes the verdict `unavailable`, so that it cannot let a flagged write through."""
    try:
        return judge(text, findings)
    except Exception as error:
        return Opinion("unavailable", reason=type(error).__name__)
