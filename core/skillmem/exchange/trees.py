"""The files of a folder that someone else filled. No link or path leads out of it."""

import os
import posixpath
import unicodedata
from functools import cached_property
from pathlib import Path

from skillmem.errors import BadInput
from skillmem.exchange import fields
from skillmem.exchange.arrivals import Left

_BOOKKEEPING = {".git", ".DS_Store", ".skillmem-export.json", ".skillmem-export.lock"}
_TOOL_FOLDERS = {"node_modules", "__pycache__", "site-packages", "__MACOSX", ".venv", ".tox"}


def key(name: str) -> str:
    """What is left of a name on a file system that ignores case and composes letters."""
    return unicodedata.normalize("NFC", name).casefold()


def from_disk(name: str) -> str:
    """File names are UTF-8, whatever the locale says."""
    return name if name.isascii() else os.fsencode(name).decode("utf-8", "surrogateescape")


def on_disk(name: str) -> str:
    return name if name.isascii() else os.fsdecode(name.encode("utf-8", "surrogateescape"))


def is_hidden(name: str) -> bool:
    return name.startswith(".") or "/." in name


class Tree:
    """*files* are relative, with `/`, and sorted. With *only*, just that file is listed."""

    def __init__(self, root: Path, *, hidden: bool = False, only: str = "") -> None:
        self.root = root.resolve()
        only = from_disk(only)
        self.files: list[str] = [only] if only else []
        self.left: list[Left] = []
        self._only = only
        folders = [] if only else [""]
        while folders:
            folders += self._list(folders.pop(), hidden)
        self.files.sort()
        self.left.sort()

    def _list(self, folder: str, hidden: bool) -> list[str]:
        try:
            entries = list(os.scandir(self.root / on_disk(folder)))
        except OSError as error:
            self.left.append(Left(folder or "./", f"It cannot be listed: {error.strerror}."))
            return []
        inner = []
        for entry in entries:
            name = folder + from_disk(entry.name)
            if entry.name in _BOOKKEEPING:
                continue
            if entry.name in _TOOL_FOLDERS or (entry.name.startswith(".") and not hidden):
                self.left.append(Left(name, "It is hidden, or belongs to a tool.", fault=False))
            elif entry.is_symlink() and not fields.within(self.root, Path(entry.path)):
                self.left.append(Left(name, "It is a link that leads out of the folder."))
            elif entry.is_dir(follow_symlinks=False):
                inner.append(name + "/")
            elif os.path.isdir(entry.path):
                self.left.append(Left(name, "It is a link to a folder, which is read under its own name.", fault=False))
            else:
                self.files.append(name)
        return inner

    def read(self, name: str, most: int) -> bytes:
        path = self.root / on_disk(name)
        if name != self._only and path.is_symlink():
            real = path.resolve() if fields.within(self.root, path) else None
            if real is None or ".git" in real.relative_to(self.root).parts:
                raise BadInput("It is a link that leads out of the folder.")
        return fields.file_bytes(path, most)

    def at(self, folder: str, name: str) -> str | None:
        """The file that the relative *name* means in *folder*."""
        path = posixpath.normpath(posixpath.join(folder, name))
        if self._only:
            near = not is_hidden(path) and fields.within(self.root, self.root / on_disk(path))
            return path if near and os.path.isfile(self.root / on_disk(path)) else None
        return path if path in self._names else self._keys.get(key(path))

    def linked(self, folder: str, target: str) -> str | None:
        """The file that a link in *folder* means: as Obsidian does, beside the note, at the top, or anywhere."""
        target = target.lstrip("/")
        return self.at(folder, target) or self.at("", target) or self._endings.get(key(target))

    @cached_property
    def _names(self) -> set[str]:
        return set(self.files)

    @cached_property
    def _keys(self) -> dict[str, str]:
        return {key(name): name for name in self.files}

    @cached_property
    def _endings(self) -> dict[str, str]:
        endings: dict[str, str] = {}
        for name in sorted(self.files, key=len):
            parts = key(name).split("/")
            for start in range(1, len(parts)):
                endings.setdefault("/".join(parts[start:]), name)
        return endings
