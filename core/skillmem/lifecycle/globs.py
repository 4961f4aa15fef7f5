"""Match the globs in a memory's `files` against paths."""

import re
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import islice, product

#: The patterns that one memory's globs may stand for. Every file hook may have to try them all.
MAX_PATTERNS = 256


def plain(path: str) -> str:
    """Normalise *path*: Windows uses backslashes, and macOS may decompose accents."""
    return unicodedata.normalize("NFC", path).strip().replace("\\", "/").removeprefix("./")


def patterns(globs: Sequence[str]) -> list[str]:
    """Expand braces: `*.{ts,tsx}` gives two patterns. Each glob gives at least one, however many the others give."""
    found: list[str] = []
    for done, glob in enumerate(globs, 1):
        pieces = re.split(r"\{([^{},]*,[^{}]*)\}", glob)
        choices = (piece.split(",") if number % 2 else [piece] for number, piece in enumerate(pieces))
        room = max(MAX_PATTERNS - len(found) - (len(globs) - done), 1)
        found += (plain("".join(each)) for each in islice(product(*choices), room))
    return sorted(set(filter(None, found)))


def covers(pattern: str, path: str) -> bool:
    """Return whether *pattern* matches *path*, as in `.gitignore`.

    A pattern with no folder matches at any depth, `**` crosses folders, and a folder covers its files.
    """
    wanted = pattern.rstrip("/").casefold().split("/")
    parts = path.casefold().split("/")
    anchored = len(wanted) > 1
    reached = {0} if anchored else set(range(len(parts)))
    for part in wanted:
        if part == "**":
            reached = set(range(min(reached), len(parts) + 1))
        elif not part and 0 in reached:  # a leading slash: the project's top, or the system's
            reached = {0 if parts[0] else 1}
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fits(parts[at], part)}
        if not reached:
            return False
    # `src/*` stops at the files in `src`.
    return len(parts) in reached or wanted[-1] != "*"


def fits(name: str, part: str) -> bool:
    """Return whether one *part* of a pattern matches *name*. `[id]` is a real folder name in several web frameworks."""
    return name == part or (wild(part) and fnmatchcase(name, part))


def wild(part: str) -> bool:
    return "*" in part or "?" in part or "[" in part
