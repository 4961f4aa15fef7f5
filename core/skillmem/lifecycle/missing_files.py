"""Notice that the files a memory is about have left the repository.

A false mark discredits good advice, so files count as gone only if they were once seen here and are surely absent now.
"""

import hashlib
import os
import re
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path

from skillmem.errors import Broken
from skillmem.lifecycle import globs
from skillmem.memory import Memory
from skillmem.store import Store
from skillmem.store.database import READER_LOCK_SECONDS

#: A relative path with a folder and an ending, such as `src/billing/tax.py`. It is compiled on first use.
_PATH_PATTERN = r"(?<![\w./~:@$-])(?:\./)?((?:[\w-][\w.-]*/)+[\w-][\w.-]*\.[A-Za-z]\w{0,7})(?![\w/])"
#: The names that are read from folders for one memory. A hook has no time to walk a large tree.
_MAX_NAMES_READ = 3000
_SKIPPED_FOLDERS = frozenset((".git", ".venv", "node_modules"))


class _TooMany(Exception):
    pass


def check(store: Store, memory: Memory, root: Path, *, record: bool = True) -> bool:
    """Return whether the files that *memory* names were in the project at *root*, and all of them are gone.

    With *record*, files that are there are noted as seen.
    """
    names = memory.files or _paths_in(memory.body)
    if not names or (present := exists(memory, root)) is None:
        return False
    key = f"files-seen:{hashlib.sha256(ascii(sorted(names)).encode()).hexdigest()[:16]}:{memory.scope}"
    seen = store.meta(key) is not None
    if present and record and not seen:
        with suppress(Broken), store.transaction(timeout=READER_LOCK_SECONDS):
            store.set_meta(key, "")
    return seen and not present


def exists(memory: Memory, root: Path) -> bool | None:
    """Return whether a file that *memory* names may be under *root*, or None if the tree is too large to tell."""
    if memory.files:
        try:
            return any(map(_Tree(root).may_hold, globs.patterns(memory.files)))
        except (_TooMany, OSError, ValueError):
            return None
    folders = ["", *re.findall(r"\bcd +(\w[\w./-]*)", memory.body[:20_000])[:5]]
    return any(os.path.lexists(root / folder / path) for folder in folders for path in _paths_in(memory.body))


def _paths_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(_PATH_PATTERN, text[:20_000])))[:100]


class _Tree:
    """The project's folders. It raises _TooMany after reading _MAX_NAMES_READ names."""

    def __init__(self, root: Path) -> None:
        self._root, self._left = str(root), _MAX_NAMES_READ

    def may_hold(self, pattern: str) -> bool:
        parts = pattern.rstrip("/").casefold().split("/")
        if not pattern.isprintable() or pattern.startswith(("/", "~")) or ":" in pattern or {"", ".", ".."} & {*parts}:
            return True  # not a path in the repository
        if os.path.lexists(os.path.join(self._root, pattern)):
            return True
        if len(parts) == 1:
            return globs.wild(pattern) or self._has_anywhere(parts[0])
        folders = [self._root]
        for part in parts:
            if part == "**":
                break
            folders = [each.path for folder in folders for each in self._read(folder) if globs.fits(_name(each), part)]
        return bool(folders)

    def _has_anywhere(self, name: str) -> bool:
        waiting = deque([self._root])
        while waiting:
            for each in self._read(waiting.popleft()):
                if _name(each) == name:
                    return True
                if each.name not in _SKIPPED_FOLDERS and each.is_dir(follow_symlinks=False):
                    waiting.append(each.path)
        return False

    def _read(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                found = list(islice(entries, self._left))
        except (NotADirectoryError, FileNotFoundError):
            found = []
        self._left -= len(found) + 1
        if self._left < 0:
            raise _TooMany
        return found


def _name(entry: os.DirEntry[str]) -> str:
    return globs.plain(entry.name).casefold()
