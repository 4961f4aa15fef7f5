"""Write an export into a folder. A file that someone else wrote or edited there is never lost."""

import hashlib
import json
import os
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from skillmem.errors import BadInput
from skillmem.exchange import inputs, markdown
from skillmem.exchange.importing.records import Skipped
from skillmem.exchange.labels import short_hash
from skillmem.exchange.trees import Tree, on_disk
from skillmem.files import private_folder, replace_file
from skillmem.store import Store

LOST = "The store has lost this side file. Run `skillmem verify`."
_NOT_OURS = "It was edited, or is not from this store's export. Import it first, or overwrite it with --force."


class ExportFile(NamedTuple):
    """One file of an export."""

    name: str
    sha256: str
    data: bytes | None = None  #: None for a side file, which stays in the store until its turn

    @classmethod
    def of(cls, name: str, data: bytes) -> "ExportFile":
        return cls(name, hashlib.sha256(data).hexdigest(), data)


@dataclass
class Export:
    """What an export did."""

    memories: int = 0
    written: int = 0  #: files, as are the next two
    unchanged: int = 0
    removed: int = 0
    held: int = 0  #: held writes
    unapproved: int = 0  #: memories left out of a format that has no frame
    isolated: int = 0  #: projects left out
    renamed: dict[str, str] = field(default_factory=dict)  #: a skill's side files that could not keep their names
    skipped: list[Skipped] = field(default_factory=list)


class ExportFolder:
    """A folder that is exported to. Hashes of what was written are kept with the store, not in the folder.

    *absorbed* says whether all that an edited note holds is in the store now, so that it may be replaced. With
    *public*, others may read the files, and scripts can be run.
    """

    def __init__(
        self,
        store: Store,
        folder: Path,
        purpose: str,
        export: Export,
        *,
        force: bool,
        public: bool,
        absorbed: Callable[[str, bytes], bool],
    ) -> None:
        self._store, self._root, self._export = store, Path(os.path.realpath(folder)), export
        self._force, self._public, self._absorbed = force, public, absorbed
        self._record = store.home.data / "exports" / short_hash(store.meta("store_id"), self._root, purpose, length=32)
        #: For each name's hash, the hashes of the contents that we may have left there, separated by spaces.
        self._before: dict[str, str] = {}
        self._now: dict[str, str] = {}
        with suppress(OSError, ValueError, AttributeError):
            self._before = {mark: str(hashes) for mark, hashes in json.loads(self._record.read_bytes()).items()}

    def update(self, files: Sequence[ExportFile], progress: Callable[[int, int], None]) -> None:
        """Make the folder hold *files*, and no others of ours."""
        self._root.mkdir(parents=True, exist_ok=True)
        wanted = {_name_hash(file.name): file.sha256 for file in files}
        # Recorded first, so that the next export knows the files of one that was killed, and can remove them.
        both = {mark: " ".join({*self._before.get(mark, "").split(), sha256}) for mark, sha256 in wanted.items()}
        self._save(self._before | both)
        # Removed first: where case is ignored, an old file may be the very one that a new name means.
        self._remove(self._before.keys() - wanted.keys())
        for number, file in enumerate(files, 1):
            try:
                self._write(file)
            except OSError as error:
                self._skip(file.name, f"It cannot be written: {error.strerror}.")
            progress(number, len(files))
        self._save(self._now)

    def _save(self, record: dict[str, str]) -> None:
        private_folder(self._record.parent)
        replace_file(self._record, json.dumps(record).encode())

    def _write(self, file: ExportFile) -> None:
        name, path = file.name, self._root / on_disk(file.name)
        if path.is_symlink() or not inputs.within(self._root, path):
            return self._skip(name, "It is a link, or lies behind one that leads out of the folder.")
        if path.exists() and not path.is_file():
            return self._skip(name, "Something that is not a regular file has its name.")
        there = _hash_of(path) if path.exists() else None
        if there == file.sha256:
            self._export.unchanged += 1
        elif there is not None and not self._force and not self._is_ours(name, path, there):
            return self._skip(name, _NOT_OURS)
        elif (data := self._store.memories.side_file(file.sha256) if file.data is None else file.data) is None:
            return self._skip(name, LOST)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            mode = (0o755 if data.startswith(b"#!") else 0o644) if self._public else 0o600
            replace_file(path, data, mode=mode, durable=False)
            self._export.written += 1
        self._now[_name_hash(name)] = file.sha256
        return None

    def _is_ours(self, name: str, path: Path, sha256: str) -> bool:
        if sha256 in self._before.get(_name_hash(name), "").split():
            return True
        with suppress(BadInput):
            return self._absorbed(name, inputs.file_bytes(path, markdown.MAX_FILE_BYTES))
        return False

    def _skip(self, name: str, reason: str) -> None:
        self._export.skipped.append(Skipped(name, reason))
        if (mark := _name_hash(name)) in self._before:
            self._now[mark] = self._before[mark]

    def _remove(self, stale: set[str]) -> None:
        for name in Tree(self._root, hidden=True).files if stale else ():
            path = self._root / on_disk(name)
            if _name_hash(name) not in stale or path.is_symlink() or not path.is_file():
                continue
            try:
                if not self._force and not self._is_ours(name, path, _hash_of(path)):
                    self._skip(name, "Its memory is no longer exported, and it was edited. Delete it, or use --force.")
                    continue
                path.unlink()
            except OSError as error:
                self._skip(name, f"Its memory is no longer exported, and it cannot be removed: {error.strerror}.")
                continue
            self._export.removed += 1
            with suppress(OSError):  # it stops at the first folder that is not empty
                for folder in Path(on_disk(name)).parents[:-1]:
                    os.rmdir(self._root / folder)


def _hash_of(path: Path) -> str:
    """Hash a file. The result is empty if the file is too large to be one of ours."""
    if path.stat().st_size > inputs.MAX_INPUT_BYTES:
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _name_hash(name: str) -> str:
    """Hash a file's name in normal form. HFS+ lists names decomposed, however they were written."""
    return short_hash(unicodedata.normalize("NFC", name), length=24)
