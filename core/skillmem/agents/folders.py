"""Find clients' files and programs."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from skillmem.agents.contract import Environment
from skillmem.files import find_program

_PACKAGE_FOLDERS = ("node_modules", "site-packages")


def moved(env: Environment, variable: str, default: Path) -> Path:
    """The folder that *variable* names, else *default*."""
    return Path(env[variable]).absolute() if env.get(variable) else default


def program(name: str, env: Environment) -> str | None:
    """*name* on the PATH, and never from the working folder."""
    return find_program(name, env)


def matching(folder: Path, *patterns: str) -> Iterator[Path]:
    """The regular files under *folder* that match."""
    for pattern in patterns:
        files = folder.glob(pattern) if "*" in pattern else [folder / pattern]
        yield from sorted(filter(os.path.isfile, files))


def up_to_repository(folder: Path) -> list[Path]:
    """*folder* and its parents, as far as its repository's root. Outside a repository, *folder* alone."""
    lineage = [folder, *folder.parents]
    root = next((index for index, parent in enumerate(lineage) if os.path.exists(parent / ".git")), 0)
    return lineage[: root + 1]


def upwards(folder: Path, *patterns: str) -> Iterator[Path]:
    """The files that match in *folder* and in its parents, as far as its repository's root."""
    for parent in up_to_repository(folder):
        yield from matching(parent, *patterns)


def downwards(folder: Path, user: Path, *patterns: str) -> Iterator[Path]:
    """The files that match in the subfolders of *folder*, if it is in a repository. Too slow for a hook.

    A client loads these when its work reaches them. Hidden folders and installed packages are skipped.
    """
    root = up_to_repository(folder)[-1]
    if user.is_relative_to(root) or not os.path.exists(root / ".git"):
        return
    for parent, folders, files in os.walk(folder):
        names = {*folders, *files}
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _PACKAGE_FOLDERS)
        if Path(parent) != folder:
            yield from matching(Path(parent), *(each for each in patterns if each.partition("/")[0] in names))


def first_match(folder: Path, *patterns: str) -> list[Path]:
    """The first file that matches, or none. For a client that reads one file in place of another."""
    return list(islice(matching(folder, *patterns), 1))
