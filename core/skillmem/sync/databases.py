"""Open sync's own SQLite files. A corrupt one is rebuilt from the store and the remote."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import apsw

from skillmem.store import cache_db
from skillmem.store.database import Damaged
from skillmem.sync import remotes
from skillmem.workspace import Workspace

#: Inside a transaction of the store, every SQLite error is raised as the store's `Damaged`.
DAMAGE = (*cache_db.CORRUPT, Damaged)

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def connect(path: Path, schema: str) -> apsw.Connection:
    return cache_db.connect(path, schema, 1, timeout_ms=30_000)


def rebuild_if_corrupt(
    work: Callable[Concatenate[Workspace, _Arguments], _Result],
) -> Callable[Concatenate[Workspace, _Arguments], _Result]:
    """Decorate *work*: if one of these files turns out to be corrupt, delete it and run *work* again."""

    @wraps(work)
    def retrying(workspace: Workspace, /, *arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        try:
            return work(workspace, *arguments, **options)
        except DAMAGE:
            folder = remotes.folder(workspace.store.home)
            damaged = list(filter(cache_db.is_corrupt, (*folder.glob("*.db"), *folder.glob("remotes/*/*.db"))))
            if not damaged:
                raise
        for path in damaged:
            cache_db.delete(path)
        return work(workspace, *arguments, **options)

    return retrying
