"""Findings that somebody has accepted. The file is memwall's, so an existing one keeps working."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from skillmem.errors import BadInput


def fingerprint(rule: str, text: str) -> str:
    """It survives a text's moving, and lapses when the text changes."""
    return hashlib.sha256(f"{rule}|{text}".encode(errors="replace")).hexdigest()[:16]


def load(path: Path) -> frozenset[str]:
    """A baseline that does not exist yet accepts nothing."""
    try:
        stated = json.loads(path.read_bytes())
    except FileNotFoundError:
        return frozenset()
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"The baseline {path} cannot be read: {error}.") from error
    match stated:
        case {"version": 1, "fingerprints": list(found)} if all(isinstance(each, str) for each in found):
            return frozenset(found)
    raise BadInput(f"{path} is not a baseline: it needs version 1 and a list of fingerprints.")


def dump(fingerprints: Iterable[str]) -> str:
    return json.dumps({"version": 1, "fingerprints": sorted(set(fingerprints))}, indent=2) + "\n"
