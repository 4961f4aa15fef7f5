"""Writing an export into a folder, without ever losing a file that someone else wrote or edited there."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from skillmem.exchange import fields
from skillmem.exchange.arrivals import Left, short_hash
from skillmem.exchange.trees import Tree, on_disk
from skillmem.files import private_folder, replace_file
from skillmem.store import Store

_IN_THE_WAY = "It was edited, or is not from this store's export. Import it first, or overwrite it with --force."


@dataclass
class Export:
    """What an export did. The counts are of files, but for *memories*."""

    memories: int = 0
    written: int = 0
    unchanged: int = 0
    removed: int = 0
    unapproved: int = 0  #: memories left out of a format that has no frame
    isolated: int = 0  #: projects left out
    skipped: list[Left] = field(default_factory=list)


class Mirror:
    """The record of what was written lies with the store, as hashes: an export holds nothing but its memories.

    *absorbed* says whether all that an edited file holds is in the store now, so that it may be replaced.
    """

    def __init__(
        self,
        store: Store,
        folder: Path,
        purpose: str,
        export: Export,
        *,
        force: bool,
        absorbed: Callable[[str, bytes], bool],
    ) -> None:
        self._root, self._export, self._force, self._absorbed = folder.resolve(), export, force, absorbed
        self._record = store.home.data / "exports" / short_hash(store.meta("store_id"), self._root, purpose, length=32)
        self._before: dict[str, str] = {}
        self._now: dict[str, str] = {}
        with suppress(OSError, ValueError, TypeError):
            self._before = dict(json.loads(self._record.read_bytes()))

    def __enter__(self) -> "Mirror":
        self._root.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, error: object, *details: object) -> None:
        if error is None:
            self._remove_stale()
        private_folder(self._record.parent)
        replace_file(self._record, json.dumps(self._now if error is None else self._before | self._now).encode())

    def write(self, name: str, data: bytes, mode: int = 0o600) -> bool:
        """False if something is in the way."""
        path, mark = self._root / on_disk(name), _mark(name)
        try:
            if path.is_symlink() or not fields.within(self._root, path):
                return self._leave(name, "It is a link, or lies behind one that leads out of the folder.")
            there = path.read_bytes() if path.is_file() else None
            if there == data:
                self._export.unchanged += 1
            elif there is None or self._force or self._is_ours(name, there):
                path.parent.mkdir(parents=True, exist_ok=True)
                replace_file(path, data, mode=mode, durable=False)
                self._export.written += 1
            else:
                return self._leave(name, _IN_THE_WAY)
        except OSError as error:
            return self._leave(name, f"It cannot be written: {error.strerror}.")
        self._now[mark] = hashlib.sha256(data).hexdigest()
        return True

    def _is_ours(self, name: str, data: bytes) -> bool:
        return self._before.get(_mark(name)) == hashlib.sha256(data).hexdigest() or self._absorbed(name, data)

    def _leave(self, name: str, reason: str) -> bool:
        self._export.skipped.append(Left(name, reason))
        if (mark := _mark(name)) in self._before:
            self._now[mark] = self._before[mark]
        return False

    def _remove_stale(self) -> None:
        stale = self._before.keys() - self._now.keys()
        for name in Tree(self._root, hidden=True).files if stale else ():
            path = self._root / on_disk(name)
            if _mark(name) not in stale or path.is_symlink() or not path.is_file():
                continue
            if self._force or self._is_ours(name, path.read_bytes()):
                path.unlink()
                self._export.removed += 1
                with suppress(OSError):  # it stops at the first folder that is not empty
                    for folder in Path(on_disk(name)).parents[:-1]:
                        os.rmdir(self._root / folder)
            else:
                self._leave(name, "Its memory is no longer exported, and it was edited. Delete it, or use --force.")


def _mark(name: str) -> str:
    return short_hash(name, length=24)
