"""Noticing that the files a memory is about have left the repository.

A hook has no time to walk a large tree, and a false mark discredits good advice. So what cannot be told is there.
"""

import os
import re
from collections import deque
from itertools import islice
from pathlib import Path

from skillmem.lifecycle import globs
from skillmem.memory import GLOBAL, Memory

#: A relative path with a folder and an ending, such as `src/billing/tax.py`. It is compiled on first use.
_NAMED = r"(?<![\w./~:@$-])(?:\./)?((?:[\w-][\w.-]*/)+[\w-][\w.-]*\.[A-Za-z]\w{0,7})(?![\w/])"
#: The names that are read from folders for one memory.
_MOST_NAMES = 3000
_NOT_THE_PROJECTS = frozenset((".git", ".venv", "node_modules"))


class _TooMany(Exception):
    pass


def drifted(memory: Memory, root: Path) -> bool:
    """Whether *memory* names files of the project at *root*, and all of them are gone."""
    if memory.scope == GLOBAL:
        return False
    if memory.files:
        tree = _Tree(root)
        try:
            return not any(map(tree.may_hold, globs.patterns(memory.files)))
        except (_TooMany, OSError, ValueError):
            return False
    # A path in the text may be an example, or another project's. It counts if its top folder is here.
    paths = dict.fromkeys(re.findall(_NAMED, memory.body[:20_000]))
    named = [path for path in paths if os.path.isdir(root / path.split("/")[0])]
    return bool(named) and not any(os.path.lexists(root / path) for path in named)


class _Tree:
    """The project's folders, of which only so much is read."""

    def __init__(self, root: Path) -> None:
        self._root, self._left = str(root), _MOST_NAMES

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
                if each.name not in _NOT_THE_PROJECTS and each.is_dir(follow_symlinks=False):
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
