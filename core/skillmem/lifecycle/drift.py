"""Noticing that the files a memory is about have left the repository."""

import os
import re
from pathlib import Path

from skillmem.memory import GLOBAL, Memory

#: A relative path with a folder and an ending, such as `src/billing/tax.py`.
_NAMED = re.compile(r"(?<![\w./~:@$-])(?:\./)?((?:[\w-][\w.-]*/)+[\w-][\w.-]*\.[A-Za-z]\w{0,7})(?![\w/])")


def drifted(memory: Memory, root: Path) -> bool:
    """Whether *memory* names files of the project at *root*, and all of them are gone."""
    if memory.scope == GLOBAL:
        return False
    if memory.files:
        return not any(_may_exist(pattern, root) for pattern in memory.files)
    # A path in the text may be an example, or another project's. It counts if its top folder is here.
    named = [path for path in _NAMED.findall(memory.body[:20_000]) if os.path.isdir(root / path.split("/")[0])]
    return bool(named) and not any(os.path.lexists(root / path) for path in named)


def _may_exist(pattern: str, root: Path) -> bool:
    """A hook has no time to walk a tree, so a pattern that could match at any depth is judged by its fixed start."""
    from glob import iglob

    wild_parts = sum(bool(re.search(r"[*?[]", part)) for part in pattern.split("/"))
    if not pattern.isprintable() or os.path.isabs(pattern) or ".." in pattern or wild_parts > 2:
        return True  # not a path in the repository, or too costly to follow
    if "**" in pattern or ("/" not in pattern and re.search(r"[*?[]", pattern)):
        return os.path.lexists(root / re.sub(r"[^/]*[*?[].*", "", pattern))
    patterns = [pattern] if "/" in pattern else [pattern, f"*/{pattern}", f"*/*/{pattern}", f"*/*/*/{pattern}"]
    found = (path for each in patterns for path in iglob(each, root_dir=root))
    return os.path.lexists(root / pattern) or any(found)
