"""Sync's own SQLite files. A damaged one is begun again: the store and the remote have what it held."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import apsw

from skillmem.files import private_folder
from skillmem.store.database import Damaged, companions
from skillmem.sync import remotes
from skillmem.workspace import Workspace

#: Inside a transaction of the store, any error of SQLite is taken for the store's, and comes as `Damaged`.
DAMAGE = (apsw.CorruptError, apsw.NotADBError, Damaged)

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def connect(path: Path, schema: str) -> apsw.Connection:
    private_folder(path.parent)
    if not path.exists():
        path.touch(mode=0o600)
    db = apsw.Connection(str(path))
    try:
        db.set_busy_timeout(30_000)
        db.execute(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN; {schema} COMMIT").fetchall()
    except BaseException:
        db.close()
        raise
    return db


def rebuild_if_corrupt(
    work: Callable[Concatenate[Workspace, _Arguments], _Result],
) -> Callable[Concatenate[Workspace, _Arguments], _Result]:
    """If *work* meets damage in one of these files, delete that file and do *work* again."""

    @wraps(work)
    def mended(workspace: Workspace, /, *arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        try:
            return work(workspace, *arguments, **options)
        except DAMAGE:
            folder = remotes.folder(workspace.store.home)
            damaged = [path for path in (*folder.glob("*.db"), *folder.glob("remotes/*/*.db")) if not _sound(path)]
            if not damaged:
                raise
        for path in damaged:
            for file in (*companions(path), path):
                file.unlink(missing_ok=True)
        return work(workspace, *arguments, **options)

    return mended


def _sound(path: Path) -> bool:
    try:
        with closing(apsw.Connection(str(path))) as db:
            db.set_busy_timeout(30_000)
            return bool(db.execute("PRAGMA integrity_check(1)").get == "ok")
    except DAMAGE:
        return False
