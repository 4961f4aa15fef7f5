"""The remotes that a store syncs with, and how the last attempt with each went."""

from __future__ import annotations

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skillmem.errors import BadInput, Broken
from skillmem.files import private_folder, read_limited, replace_file
from skillmem.home import Home
from skillmem.memory import Scope
from skillmem.store.git_folder import normalise_remote

_MAX_FILE_BYTES = 1_000_000
_UNREADABLE = (OSError, ValueError, TypeError, RecursionError, BadInput)


class Remote(NamedTuple):
    name: str  #: never a project's name, since agents see it in a memory's source
    url: str
    branch: str
    project: Scope | None = None  #: the one project of a team's remote
    receive_only: bool = False
    pull_requests: bool = False  #: changes go to a branch of this machine's own, for someone to merge

    @property
    def team(self) -> bool:
        return self.project is not None

    @property
    def kind(self) -> str:
        return "team" if self.team else "personal"

    @property
    def place(self) -> str:
        """The URL and branch in a normal form. Signed statements depend on it."""
        return f"{normalise_remote(self.url, Path('/'))} {self.branch}"

    @property
    def address(self) -> str:
        """The URL without a user or password, for showing."""
        return re.sub(r"(?<=://)[^/]*@", "", self.url)


def own_branch(key: str) -> str:
    """Return the branch that the machine with *key* pushes to, on a remote that takes pull requests."""
    return f"skillmem/{key[:12]}"


class SyncResult(NamedTuple):
    at: int
    received: int = 0
    sent: int = 0
    review: int = 0  #: incoming changes that wait for the owner
    error: str = ""  #: in our own words
    detail: str = ""  #: git's or the remote's output, so never shown to a model
    succeeded_at: int | None = None


def folder(home: Home) -> Path:
    """Return the store's sync folder. Each store has its own, so that one named with `--db` is not sent anywhere."""
    if not home.store_is_moved:
        return home.data / "sync"
    return home.data / "sync" / f"store-{hashlib.sha256(os.fsencode(home.store)).hexdigest()[:16]}"


def configured(home: Home) -> list[Remote]:
    path = folder(home) / "remotes.json"
    try:
        return [Remote(**each) for each in json.loads(read_limited(path, _MAX_FILE_BYTES))]
    except FileNotFoundError:
        return []
    except _UNREADABLE as error:
        raise Broken(f"{path} cannot be read. Delete it, and run `skillmem sync init` again.") from error


def configure(home: Home, remotes: list[Remote]) -> None:
    path = private_folder(folder(home)) / "remotes.json"
    if remotes:
        replace_file(path, json.dumps([each._asdict() for each in remotes], indent=1).encode())
    else:  # hooks start syncs for as long as it is there
        path.unlink(missing_ok=True)


def own_folder(home: Home, remote: Remote) -> Path:
    """Return the folder for the remote's clone and state."""
    return folder(home) / "remotes" / remote.name


def last_result(home: Home, remote: Remote) -> SyncResult | None:
    with suppress(*_UNREADABLE):
        return SyncResult(**json.loads(read_limited(own_folder(home, remote) / "result.json", _MAX_FILE_BYTES)))
    return None


def record(home: Home, remote: Remote, result: SyncResult) -> SyncResult:
    before = last_result(home, remote)
    result = result._replace(succeeded_at=(before.succeeded_at if before else None) if result.error else result.at)
    with suppress(OSError):  # the failure to record may itself be a full disk
        path = private_folder(own_folder(home, remote)) / "result.json"
        replace_file(path, json.dumps(result._asdict()).encode(), durable=False)
    return result
