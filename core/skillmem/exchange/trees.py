"""List and read the files of an untrusted folder. No link or path leads out of it."""

import os
import posixpath
from functools import cached_property
from pathlib import Path
from typing import Protocol

from skillmem.errors import BadInput
from skillmem.exchange import inputs
from skillmem.exchange.importing.records import Skipped
from skillmem.exchange.names import TOOL_FOLDERS, key, stays_inside

#: Folders in folders.
MAX_DEPTH = 50
BOOKKEEPING = {".git", ".DS_Store", ".skillmem-export.json", ".skillmem-export.lock"}
LEADS_OUT = "It is a link that leads out of the folder."


class Files(Protocol):
    """A folder, or a commit of a repository."""

    name: str
    files: list[str]  #: relative, with `/`, and sorted
    left: list[Skipped]  #: what is not among them, and why

    def read(self, name: str, most: int) -> bytes: ...


def from_disk(name: str) -> str:
    """Decode a file name as UTF-8, whatever the locale says."""
    return name if name.isascii() else os.fsencode(name).decode("utf-8", "surrogateescape")


def on_disk(name: str) -> str:
    return name if name.isascii() else os.fsdecode(name.encode("utf-8", "surrogateescape"))


def is_hidden(name: str) -> bool:
    return name.startswith(".") or "/." in name


class Tree:
    """The `Files` of a folder. With *only*, just that file is listed, and those that it links to are looked for."""

    def __init__(self, root: Path, *, hidden: bool = False, only: str = "") -> None:
        self.root = root.resolve()
        self.name = from_disk(self.root.name)
        only = from_disk(only)
        self.files: list[str] = [only] if only else []
        self.left: list[Skipped] = []
        self._only, self._hidden, self._seen = only, hidden, 0
        folders = [] if only else [""]
        while folders:
            folders += self._list(folders.pop())
        self.files.sort()
        self.left.sort()

    def _list(self, folder: str) -> list[str]:
        """Add the files of *folder*, and return its subfolders."""
        if folder.count("/") > MAX_DEPTH:
            self.left.append(Skipped(folder, f"It lies more than {MAX_DEPTH} folders deep."))
            return []
        inner = []
        try:
            with os.scandir(self.root / on_disk(folder)) as entries:
                for entry in entries:
                    self._seen += 1
                    inputs.check_count(self._seen, "files and folders")
                    name = folder + from_disk(entry.name)
                    if entry.name in BOOKKEEPING:
                        continue
                    if left := self._skip_reason(entry, name):
                        self.left.append(left)
                    elif entry.is_dir(follow_symlinks=False):
                        inner.append(name + "/")
                    else:
                        self.files.append(name)
        except OSError as error:
            self.left.append(Skipped(folder or "./", f"It cannot be listed: {error.strerror}."))
        return inner

    def _skip_reason(self, entry: os.DirEntry[str], name: str) -> Skipped | None:
        if entry.name in TOOL_FOLDERS or (entry.name.startswith(".") and not self._hidden):
            return Skipped(name, "It is hidden, or belongs to a tool.", fault=False)
        if not _is_link(entry):
            return None
        if not inputs.within(self.root, Path(entry.path)):
            return Skipped(name, LEADS_OUT)
        if os.path.isdir(entry.path):
            return Skipped(name, "It is a link to a folder, which is read under its own name.", fault=False)
        return None

    def read(self, name: str, most: int) -> bytes:
        path = self.root / on_disk(name)
        # The walk has looked at each folder above a listed file. With *only*, there was no walk.
        if name != self._only and (self._only or os.path.islink(path)):
            real = path.resolve() if inputs.within(self.root, path) else None
            if real is None or ".git" in map(key, real.relative_to(self.root).parts):
                raise BadInput(LEADS_OUT)
        return inputs.file_bytes(path, most)

    def at(self, folder: str, name: str) -> str | None:
        """The file that the relative *name* means in *folder*."""
        path = posixpath.normpath(posixpath.join(folder, name))
        if self._only:
            near = stays_inside(path) and not is_hidden(path) and os.path.isfile(os.path.join(self.root, on_disk(path)))
            return path if near and inputs.within(self.root, self.root / on_disk(path)) else None
        return path if path in self._names else self._keys.get(key(path))

    def linked(self, folder: str, target: str) -> str | None:
        """The file that a link in *folder* means: as Obsidian does, beside the note, at the top, or anywhere."""
        target = target.replace("\\", "/").lstrip("/")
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


def _is_link(entry: os.DirEntry[str]) -> bool:
    """Whether *entry* is a link, or a Windows junction, which reports itself as a plain folder."""
    if entry.is_symlink():
        return True
    return entry.is_dir(follow_symlinks=False) and key(os.path.realpath(entry.path)) != key(entry.path)
