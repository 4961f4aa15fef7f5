"""A memory's whole text, and the difference between two. Both are raw: frame them, or make them `visible`."""

import difflib
import json
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice, takewhile

from skillmem.memory import Content

#: difflib may go through every pair of equal lines once for each line. Past this many steps it is not asked.
_MAX_DIFFLIB_STEPS = 30_000_000


def when(at: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))
    except (OverflowError, OSError, ValueError):
        return "at an unknown time"


def whole(content: Content) -> str:
    """Every field that an approval covers, but the slug and the scope."""
    fields = {
        "title": content.title,
        "kind": content.kind,
        "tags": ", ".join(content.tags),
        "topics": ", ".join(content.topics),
        "files": ", ".join(content.files),
        "blocks the commands": _patterns(content.deny),
        "blocks edits to": _patterns(content.deny_edit),
        "expires": "" if content.expires_at is None else when(content.expires_at),
        "side files": ", ".join(f"{name} ({sha256[:12]})" for name, sha256 in content.attachments),
    }
    return "".join(f"{name}: {value}\n" for name, value in fields.items() if value) + f"\n{content.body}"


def _patterns(patterns: tuple[str, ...]) -> str:
    """Quote each pattern, because one may hold a comma."""
    return ", ".join(json.dumps(pattern, ensure_ascii=False) for pattern in patterns)


def diff(old: Content, new: Content) -> str:
    return "\n".join(hunks(whole(old).split("\n"), whole(new).split("\n"))) or "(the same text)"


def hunks(old: list[str], new: list[str]) -> Iterator[str]:
    """The lines of a unified diff, without its two headers. Long texts get one hunk, from first change to last."""
    counts = Counter(new)
    # difflib skips the lines that make up more than a hundredth of a long text.
    most = len(new) if len(new) < 200 else len(new) // 100 + 1
    pairs = sum(count for line in old if (count := counts[line]) <= most)
    if (pairs + len(old)) * min(len(old), len(new)) <= _MAX_DIFFLIB_STEPS:
        yield from islice(difflib.unified_diff(old, new, lineterm=""), 2, None)
    elif old != new:
        start = _common_prefix_length(old, new)
        end = _common_prefix_length(old[start:][::-1], new[start:][::-1])
        removed, added = old[start : len(old) - end], new[start : len(new) - end]
        yield f"@@ -{start + 1},{len(removed)} +{start + 1},{len(added)} @@"
        yield from (f"-{line}" for line in removed)
        yield from (f"+{line}" for line in added)


def _common_prefix_length(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new)))
