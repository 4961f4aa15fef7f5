"""Errors and parsing that all readers share."""

import json
import re
from typing import Any

from skillmem.agents.readers import ReaderUnavailable as ReaderUnavailable

MAX_OUTPUT_BYTES = 2_000_000


class TimedOut(ReaderUnavailable):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"The reader gave no answer in {seconds:g} s, and was ended (see the setting recap.timeout).")


def json_object(text: str) -> dict[str, Any] | None:
    """Parse an object that is bare or in a code fence. One inside prose may be a quotation, so it does not count."""
    fenced = re.fullmatch(r"```(?:json)?(.*)```", text.strip(), re.DOTALL)
    try:
        found = json.loads(fenced[1] if fenced else text)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None
