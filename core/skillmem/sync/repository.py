"""Our bare clone of one remote. Nothing is checked out or merged: each commit is built on the remote's latest."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from skillmem.files import private_folder, remove_tree, rename
from skillmem.firewall.secrets import scrub
from skillmem.git import Git, GitFailed, TooMuchOutput

#: Seconds for one git command.
GIT_TIMEOUT_SECONDS = 120
#: The bytes that one `read` returns.
MAX_READ_BYTES = 20_000_000
#: The bytes of git's list of a remote's files, at about 120 a file.
MAX_LISTING_BYTES = 50_000_000
_OUTGOING = "refs/skillmem/outgoing"
_LEFTOVERS = ("*.lock", "refs/**/*.lock", "objects/*.lock", "objects/pack/tmp_*")
_FILE_MODES = (b"100644", b"100755")
#: Without these, git on macOS or Windows would write `Deploy.md` over `deploy.md`, and refuse `aux.md`.
_ANY_NAME = ("-c", "core.ignoreCase=false", "-c", "core.protectNTFS=false")
#: A file larger than any of ours is then fetched without being held in memory.
_STREAMING = ("-c", f"core.bigFileThreshold={MAX_READ_BYTES}")
#: Each commit has its own copy of a folder's list until git packs them, by default only at 6,700 objects.
_PACKING = ("-c", "gc.auto=1000")
_DISK_FULL = re.compile(rb"(?m)^(?!remote:).*(?:No space left|Out of diskspace|Disk quota|File too large)")

#: For each path, its new bytes or None to delete it.
Writes = dict[str, bytes | None]


class DamagedClone(GitFailed):
    def __init__(self, stderr: bytes = b"") -> None:
        super().__init__("The local copy of the remote cannot be read or written.", _git_message(stderr))


class Repository:
    """Use one only while holding the sync lock."""

    def __init__(self, path: Path, url: str, env: Mapping[str, str]) -> None:
        self._path, self._url = path, url
        # An empty remote may not say which hash it uses, and the user's own choice may be one that it lacks.
        self._git = Git(path, {**env, "GIT_DEFAULT_HASH": "sha1"}, GIT_TIMEOUT_SECONDS)
        self._git_dir_option = f"--git-dir={path}"
        self._last_read: dict[str, bytes] = {}  #: the passes of one sync mostly ask for the same files

    def clone(self) -> None:
        """Make the clone if it is missing. Otherwise delete the locks and partial packs that a killed git left."""
        if self._path.is_dir():
            for leftover in [path for pattern in _LEFTOVERS for path in self._path.glob(pattern)]:
                with suppress(OSError):
                    leftover.unlink()
            return
        temporary = self._temporary_path()
        # An empty remote that does not name its branch gets the same one from every machine.
        arguments = ("-c", "init.defaultBranch=main", "clone", "--bare", "--quiet", "--no-local", "--template=")
        done = Git(private_folder(temporary.parent), self._git.env, GIT_TIMEOUT_SECONDS).attempt(
            *_STREAMING, *arguments, operands=[self._url, temporary]
        )
        if done.returncode:
            raise _unreachable_error(done.stderr)
        rename(temporary, self._path)

    def discard(self) -> None:
        rename(self._path, temporary := self._temporary_path())
        remove_tree(temporary)

    def _temporary_path(self) -> Path:
        """Return a new temporary path. The git of a killed sync may still be writing to the last one."""
        for leftover in self._path.parent.glob("aside-*"):
            remove_tree(leftover)
        return self._path.with_name(f"aside-{os.urandom(4).hex()}")

    def default_branch(self) -> str:
        named = self._run_local("symbolic-ref", "HEAD").decode(errors="replace").strip().removeprefix("refs/heads/")
        existing = (
            self._run_local("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
            .decode(errors="replace")
            .split()
        )
        return next((name for name in (named, "main", "master") if name in existing), named)

    def fetch(self, branch: str) -> str | None:
        """The remote's latest commit on *branch*, or None if it has none."""
        # A pattern, because naming a branch that is not there yet is an error.
        refspec = f"+refs/heads/{branch}*:refs/heads/{branch}*"
        arguments = ("fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--update-head-ok")
        done = self._git.attempt(
            *_STREAMING, *_PACKING, self._git_dir_option, *arguments, operands=[self._url, refspec]
        )
        if done.returncode:
            if (
                _DISK_FULL.search(done.stderr)
                or self._git.attempt(self._git_dir_option, "ls-remote", operands=[self._url, "HEAD"]).returncode
            ):
                raise _unreachable_error(done.stderr)
            raise DamagedClone(done.stderr)
        return self.tip(branch)

    def tip(self, branch: str) -> str | None:
        listed = self._run_local("for-each-ref", "--format=%(objectname) %(refname)", f"refs/heads/{branch}").split()
        return listed[0].decode() if listed[1:] == [f"refs/heads/{branch}".encode()] else None

    def descends(self, commit: str, ancestor: str) -> bool:
        return not self._git.attempt(self._git_dir_option, "merge-base", "--is-ancestor", ancestor, commit).returncode

    def ever_had(self, commit: str, folder: str) -> bool:
        """Return whether *commit* or one before it has a file in *folder*."""
        return bool(self._run_local("rev-list", "--max-count=1", "--full-history", commit, "--", f"{folder}/"))

    def files(self, commit: str) -> dict[str, str]:
        """Return the blob of each regular file, by path. Links and submodules are skipped."""
        entries = (entry.split(b"\t", 1) for entry in self._listing(commit).split(b"\0") if entry)
        return {_path(path): about.split()[2].decode() for about, path in entries if about[:6] in _FILE_MODES}

    def changes(self, old: str, new: str) -> dict[str, str | None] | None:
        """The new blob of each file that differs, or None for one that is gone. None if there are too many."""
        self._listing(new)  # check the size first: diff-tree gathers everything before it prints
        arguments = ("diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", old, new)
        try:
            fields = self._run_local(*arguments, most=MAX_LISTING_BYTES).split(b"\0")
        except TooMuchOutput:
            return None
        found = ((about.split(), path) for about, path in zip(fields[::2], fields[1::2], strict=False))
        return {_path(path): about[3].decode() if about[1] in _FILE_MODES else None for about, path in found}

    def read(self, largest: Mapping[str, int]) -> dict[str, bytes]:
        """The bytes of each blob that is no larger than *largest* gives for it, as far as MAX_READ_BYTES allows."""
        known = {blob: self._last_read[blob] for blob in largest if blob in self._last_read}
        if not (asked := "".join(f"{blob}\n" for blob in largest if blob not in known)):
            return known
        wanted, budget = [], MAX_READ_BYTES - sum(map(len, known.values()))
        for line in self._run_local("cat-file", "--batch-check", stdin=asked.encode()).splitlines():
            if line.endswith(b"missing"):
                raise DamagedClone
            blob, _, size = line.split()
            if int(size) <= min(largest[blob.decode()], budget):
                wanted.append(blob + b"\n")
                budget -= int(size)
        self._last_read = known | dict(_objects(self._run_local("cat-file", "--batch", stdin=b"".join(wanted))))
        return self._last_read

    def commit(self, parent: str | None, writes: Writes, message: str, now: int) -> str:
        """Commit *writes* on top of *parent*. Only the folders that they touch are read."""
        identity = self._git.attempt(self._git_dir_option, "var", "GIT_COMMITTER_IDENT").stdout.rpartition(b">")[0]
        stream = [
            f"commit {_OUTGOING}\nmark :1\n".encode(),
            b"committer %s> %d +0000\n" % (identity or b"skillmem <skillmem@localhost", max(now, 0)),
            _data(message.encode()),
            f"from {parent}\n".encode() if parent else b"",
        ]
        for path, data in writes.items():  # our paths hold no quote and no line break
            stream.append(f"D {path}\n".encode() if data is None else f"M 644 inline {path}\n".encode() + _data(data))
        stream.append(b"\nget-mark :1\ndone\n")
        arguments = (*_ANY_NAME, "fast-import", "--quiet", "--force", "--done")
        return self._run_local(*arguments, stdin=b"".join(stream)).decode().strip()

    def committer(self) -> str:
        """Return the name that git gives this machine's commits, or nothing if the user has set none."""
        return self._git.attempt(self._git_dir_option, "config", "user.name").stdout.decode("utf-8", "replace").strip()

    def push(self, commit: str, branch: str, *, replace: bool = False) -> None:
        """Push *commit*.

        It fails if the remote has moved on, unless *replace*, which is for this machine's own branch.
        """
        refspec = f"{'+' * replace}{commit}:refs/heads/{branch}"
        done = self._git.attempt(self._git_dir_option, "push", "--quiet", "--no-signed", operands=[self._url, refspec])
        if done.returncode:
            raise GitFailed(
                "The remote refused the push. Nothing is lost; the next sync tries again.", _git_message(done.stderr)
            )

    def _listing(self, commit: str) -> bytes:
        try:
            return self._run_local("ls-tree", "-rz", commit, most=MAX_LISTING_BYTES)
        except TooMuchOutput:
            raise GitFailed(f"The remote has too many files: their list is over {MAX_LISTING_BYTES:,} bytes.") from None

    def _run_local(self, *arguments: str, stdin: bytes = b"", most: int = 2 * MAX_READ_BYTES) -> bytes:
        done = self._git.attempt(self._git_dir_option, *arguments, stdin=stdin, most=most)
        if done.returncode:
            raise _disk_full_error(done.stderr) or DamagedClone(done.stderr)
        return done.stdout


def _objects(output: bytes) -> Iterator[tuple[str, bytes]]:
    at = 0
    while at < len(output):
        start = output.index(b"\n", at) + 1
        blob, _, size = output[at:start].split()
        yield blob.decode(), output[start : start + int(size)]
        at = start + int(size) + 1


def _data(data: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(data), data)


def _path(path: bytes) -> str:
    return path.decode("utf-8", "replace")


def _git_message(stderr: bytes) -> str:
    return scrub(stderr.decode("utf-8", "replace")).text.strip()[-1000:]


def _disk_full_error(stderr: bytes) -> GitFailed | None:
    if not _DISK_FULL.search(stderr):
        return None
    return GitFailed(
        "The disk is full. Nothing is lost; free some space, and the next sync goes on.", _git_message(stderr)
    )


def _unreachable_error(stderr: bytes) -> GitFailed:
    return _disk_full_error(stderr) or GitFailed(
        "The remote cannot be reached, or git has no credentials for it that need no prompt.", _git_message(stderr)
    )
