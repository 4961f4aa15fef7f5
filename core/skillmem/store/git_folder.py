"""Find a folder's repository, remote and branch. Git's files are read directly: starting git costs a hook 5 ms."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

#: A random name, kept in the git folder. It is how a repository with no remote is known after a move.
MARK = "skillmem-id"


class Place(NamedTuple):
    root: Path  #: the top of the working tree, or the plain folder itself
    git: Path | None = None  #: the git folder that all worktrees share
    mark: str = ""
    remote: str = ""  #: an alias, `remote:host/path` or `path:/folder`
    branch: str = ""
    fence: Path | None = None  #: the top of an isolated area: the search for a project stops here
    rules: tuple[str, ...] = ()  #: the setting projects.isolated

    @property
    def main(self) -> Path:
        """The folder of the main working tree."""
        return self.git.parent if self.git and self.git.name == ".git" else self.git or self.root

    @property
    def top(self) -> Path:
        """The folder that isolation rules are matched with. A submodule's git folder is in its parent's."""
        return self.root if self.git and self.git.name != ".git" and "modules" in self.git.parts else self.main

    @property
    def name(self) -> str:
        return self.main.name.removesuffix(".git")

    def fenced(self, fence: Path | None, rules: tuple[str, ...]) -> Place:
        """Apply the isolation *rules*, which put this place in the area *fence*.

        An isolated folder inside a repository is a project of its own. So is a worktree of a repository outside.
        """
        if fence and self.git and self.root in fence.parents:
            return Place(fence, fence=fence, rules=rules)
        if fence and self.git and not self.top.is_relative_to(fence):
            return Place(self.root, branch=self.branch, fence=fence, rules=rules)
        return self._replace(fence=fence, rules=rules)

    def marked(self, *, anew: bool = False) -> Place:
        """Return this place with its MARK, which is written if it is missing and the git folder is writable."""
        if self.git is None or (self.mark and not anew):
            return self
        with suppress(OSError), (self.git / MARK).open("w" if anew else "x", encoding="ascii") as file:
            file.write(os.urandom(16).hex() + "\n")
        return self._replace(mark=_read(self.git / MARK))


def locate(folder: Path, user: Path) -> Place | None:
    """Return the place of *folder*. The home folder and the root are no project, even if dotfiles are kept in git."""
    start = Path(os.path.realpath(folder))
    nowhere = (Path(os.path.realpath(user)), Path(start.anchor))
    for root in (start, *start.parents):
        if root in nowhere:
            break
        if own := _git_folder(root):
            common = _read(own / "commondir")
            git = Path(os.path.realpath(own / common)) if common else own
            head = _read(own / "HEAD")
            branch = head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else ""
            return Place(root, git, _read(git / MARK), _remote(git), branch)
    return None if start in nowhere else Place(start)


def normalise_remote(url: str, base: Path) -> str:
    """Return the same alias for every way to write a remote: https, ssh or scp style, with a user, a port or `.git`."""
    match = re.fullmatch(r"(?!file:)[\w+.-]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/(.*)", url) or re.fullmatch(
        r"(?!file:)(?:[^/@]*@)?([^/:\\]{2,}):(.*)", url
    )
    if match:
        return f"remote:{match[1]}/{match[2].strip('/').removesuffix('.git')}".lower()
    path = Path(os.path.realpath(base / url.removeprefix("file://")))
    return f"path:{path.parent if path.name == '.git' else path}"


def _git_folder(root: Path) -> Path | None:
    entry = root / ".git"
    if os.path.isdir(entry):
        return entry
    pointer = _read(entry)
    return Path(os.path.realpath(root / pointer[7:].strip())) if pointer.startswith("gitdir:") else None


def _remote(git: Path) -> str:
    """Return the alias of `origin`, else of the first remote. A shared `upstream` must not join two forks."""
    urls: dict[str, str] = {}
    name = None
    for line in _read(git / "config").splitlines():
        if line.lstrip().startswith("["):
            section = re.match(r'\s*\[remote\s+"(.*)"\]', line)
            name = section[1] if section else None
        elif name and (url := re.match(r'\s*url\s*=\s*"?(.*?)"?$', line.rstrip(), re.IGNORECASE)):
            urls.setdefault(name, url[1])
    chosen = urls.get("origin") or next(iter(urls.values()), "")
    return normalise_remote(chosen, git.parent) if chosen else ""


def _read(path: Path) -> str:
    if not os.path.isfile(path):  # a pipe in its place would stall the hook
        return ""
    try:
        with path.open("rb") as file:
            return file.read(262_144).decode("utf-8", "replace").replace("\0", "").strip()
    except OSError:
        return ""
