"""Load and save the baseline of accepted findings, in memwall's format."""

import hashlib
import json
import stat
from collections.abc import Iterable
from pathlib import Path

from skillmem.errors import BadInput
from skillmem.files import read_limited, replace_file

#: Bytes, enough for 800,000 findings.
_MAX_BASELINE_BYTES = 20_000_000


def fingerprint(rule: str, text: str) -> str:
    """Identify a finding. The result stays when the text moves, and changes when the text does."""
    return hashlib.sha256(f"{rule}|{text}".encode(errors="replace")).hexdigest()[:16]


def load(path: Path) -> frozenset[str]:
    """Read the accepted fingerprints. A missing file has none."""
    try:
        stated = json.loads(read_limited(path, _MAX_BASELINE_BYTES, "The baseline"))
    except FileNotFoundError:
        return frozenset()
    except OSError as error:
        raise BadInput(f"The baseline {path} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The baseline {path} is not valid JSON: {error}.") from error
    match stated:
        case {"version": 1, "fingerprints": list(found)} if all(isinstance(each, str) for each in found):
            return frozenset(found)
    raise BadInput(f"{path} is not a baseline: it needs version 1 and a list of fingerprints.")


def save(path: Path, fingerprints: Iterable[str]) -> None:
    """Replace the baseline whole, so that a kill or a full disk leaves the old one."""
    text = json.dumps({"version": 1, "fingerprints": sorted(set(fingerprints))}, indent=2) + "\n"
    try:
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o644
        replace_file(path.resolve(), text.encode(), mode=mode)
    except OSError as error:
        raise BadInput(f"The baseline {path} cannot be written: {error.strerror}.") from error
