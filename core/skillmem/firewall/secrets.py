"""Remove credentials from text before it is stored."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Scrubbed:
    """The text without its secrets, and the kinds of secret that were removed."""

    text: str
    removed: tuple[str, ...]


def scrub(text: str) -> Scrubbed:
    """Replace each secret in *text* with `[redacted: KIND]`."""
    text, count = re.subn(r"\bgh[pousr]_[A-Za-z0-9]{30,}", "[redacted: GitHub token]", text)
    return Scrubbed(text, ("GitHub token",) if count else ())
