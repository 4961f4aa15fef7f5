"""Fetch a pack's files from a folder, or from one commit of a git repository."""

import bisect
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from skillmem.errors import BadInput, UserError
from skillmem.exchange import inputs
from skillmem.exchange.importing.records import Skipped
from skillmem.exchange.names import TOOL_FOLDERS, key
from skillmem.exchange.trees import BOOKKEEPING, LEADS_OUT, MAX_DEPTH, Files, Tree, on_disk
from skillmem.git import Git, GitFailed, operand
from skillmem.write.cleaning import MAX_SIDE_FILE_BYTES

#: Of all the files of a commit, in bytes.
MAX_COMMIT_BYTES = 500_000_000
#: Of the list of their names, in bytes.
MAX_LISTING_BYTES = 50_000_000
#: Starting git costs more than reading, so the files that follow the one asked for are read with it.
_AHEAD_BYTES, _AHEAD_FILES = 5_000_000, 1_000
#: A link's text in bytes, and the steps from folder to folder that following it may take.
_MAX_LINK_BYTES, _MAX_STEPS = 1_000, 4 * MAX_DEPTH


class Blob(NamedTuple):
    id: str
    size: int
    is_link: bool


def blobs(git: Git, commit: str) -> dict[str, Blob]:
    """Return each file and link of *commit*, except those that a walk of its folder would skip."""
    listing = git.run("ls-tree", "-rlz", commit, most=MAX_LISTING_BYTES)
    inputs.check_count(listing.count(b"\0"), "files")
    found = {}
    for mode, blob, size, path in re.findall(rb"(?:\A|(?<=\0))(\d+) blob (\w+) +(\d+)\t([^\0]*)", listing):
        name = path.decode("utf-8", "surrogateescape")
        if not any(part in BOOKKEEPING or part in TOOL_FOLDERS or key(part) == ".git" for part in name.split("/")):
            found[name] = Blob(blob.decode(), int(size), mode == b"120000")
    return found


class CommitTree:
    """The `Files` of *commit*. A link to another of its files reads as that file."""

    def __init__(self, git: Git, commit: str) -> None:
        self.name = commit
        self.left: list[Skipped] = []
        self._git, listed = git, blobs(git, commit)
        self._ahead: dict[str, bytes] = {}
        if sum(blob.size for blob in listed.values()) > MAX_COMMIT_BYTES:
            raise BadInput(
                f"Its files are more than {MAX_COMMIT_BYTES:,} bytes. Clone it, and add the folder with the skills."
            )
        links = {name: blob for name, blob in listed.items() if blob.is_link and blob.size <= _MAX_LINK_BYTES}
        texts = self._fetch(list(links.values()))
        targets = {name: texts[blob.id].decode("utf-8", "surrogateescape") for name, blob in links.items()}
        self._blobs: dict[str, Blob] = {}
        for name, blob in listed.items():
            real = _resolve_links(name, targets) if blob.is_link else name
            if name.count("/") > MAX_DEPTH:
                self.left.append(Skipped(name, f"It lies more than {MAX_DEPTH} folders deep."))
            elif real is None:
                self.left.append(Skipped(name, LEADS_OUT))
            elif real in listed and not listed[real].is_link:
                self._blobs[name] = listed[real]
            else:
                self.left.append(Skipped(name, "It is a link to a folder, or to nothing.", fault=False))
        self.files = sorted(self._blobs)

    def read(self, name: str, most: int) -> bytes:
        blob = self._blobs[name]
        if blob.size > most:
            raise BadInput(f"It is larger than {most:,} bytes.")
        if blob.id not in self._ahead:
            start = bisect.bisect_right(self.files, name)
            wanted, room = [blob], _AHEAD_BYTES
            for near in (self._blobs[each] for each in self.files[start : start + _AHEAD_FILES]):
                if near.size <= room:
                    wanted.append(near)
                    room -= near.size
            self._ahead = self._fetch(wanted)
        return self._ahead[blob.id]

    def _fetch(self, wanted: list[Blob]) -> dict[str, bytes]:
        sizes = {blob.id: blob.size for blob in wanted}
        asked = "".join(f"{each}\n" for each in sizes).encode()
        output = self._git.run("cat-file", "--batch", stdin=asked) if sizes else b""
        found, position = {}, 0
        for each, size in sizes.items():
            header = f"{each} blob {size}\n".encode()
            if not output.startswith(header, position):
                raise GitFailed("The repository lacks one of its own files.")
            position += len(header)
            found[each] = output[position : position + size]
            position += size + 1
        return found


def _resolve_links(name: str, targets: dict[str, str]) -> str | None:
    """Resolve the links in the path *name*. None if they lead out of the tree, or form a loop."""
    done: list[str] = []
    ahead = name.split("/")[::-1]
    for _ in range(_MAX_STEPS):
        if not ahead:
            return "/".join(done)
        part = ahead.pop()
        if part == "..":
            if not done:
                return None
            done.pop()
        elif (target := targets.get("/".join([*done, part]))) is not None:
            if re.search(r"\A/|\\|\A\w:", target):
                return None
            ahead += target.split("/")[::-1]
        elif part not in ("", "."):
            done.append(part)
    return None


MAX_ADDRESS_CHARS = 2_000

_URL = re.compile(r"(?:https?|ssh|git|file)://|[\w.-]+@[\w.-]+:")
#: An absolute path or file URL of any system, but for one that names another computer.
_LOCAL = re.compile(r"(?:file://)?/(?![/\\%])|[A-Za-z]:[/\\]")


def address_of(source: str, folder: Path | None) -> str:
    """An absolute path or a URL, for a folder, a git URL or GitHub's `owner/repo`."""
    path = (folder or Path()) / os.path.expanduser(source)
    if source and os.path.isdir(path):
        return str(path.resolve())
    if _URL.match(operand(source)) and len(source) <= MAX_ADDRESS_CHARS:
        return source
    if re.fullmatch(r"\w[\w-]{0,99}/[\w.-]{1,100}", source) and not os.path.exists(path.parent):
        return f"https://github.com/{source.removesuffix('.git')}.git"
    raise BadInput("That is not a folder, a git URL or an owner/repo on GitHub.")


def recorded_address(address: str) -> str:
    """*address*, from an imported file, if `skills add` could have stored it. The disk is not asked."""
    remote = _URL.match(address) and not address.startswith("file:")
    if len(address) > MAX_ADDRESS_CHARS or not (remote or _LOCAL.match(address)):
        raise BadInput("Its `address` is neither a git URL nor a folder's full path.")
    return without_login(operand(address))


def without_login(address: str) -> str:
    """Remove the login from *address*, for storing and showing. An ssh user's name stays."""
    address = re.sub(r"^(https?://)[^/]*@", r"\1", address)
    return re.sub(r"^(\w+://[^/:@]*):[^/]*@", r"\1@", address)


def checked_ref(ref: str) -> str:
    if not re.fullmatch(r"(?:\w[\w./+@-]{0,249})?", ref):
        raise BadInput("That is not the name of a branch, a tag or a commit.")
    return ref


@contextmanager
def fetched(address: str, ref: str, env: Mapping[str, str]) -> Iterator[tuple[Files, str]]:
    """The files at *address*, and the commit that they are. A folder that is no commit has none."""
    if not _URL.match(address):
        path = Path(address)
        if not path.is_absolute() or not path.is_dir():  # git would take another system's `C:\kit` for a host
            raise BadInput("The pack's folder is gone.")
        if not ref and not ((path / "HEAD").is_file() and (path / "objects").is_dir()):
            tree = Tree(path, hidden=True)
            yield tree, _commit_of(tree, env)
            return
    with tempfile.TemporaryDirectory(prefix="skillmem-pack-", ignore_cleanup_errors=True) as scratch:
        git = Git(Path(scratch), env)
        git.run("init", "--quiet", "--template=")
        commit = _fetch(git, address, checked_ref(ref))
        yield CommitTree(git, commit), commit


def _fetch(git: Git, address: str, ref: str) -> str:
    wanted = "FETCH_HEAD"
    try:
        git.run("fetch", "--quiet", "--no-tags", "--depth=1", operands=[address, ref or "HEAD"])
    except GitFailed as error:
        # Not every server gives out one commit alone, and none knows a commit by its first digits.
        by_hash = re.fullmatch("[0-9a-f]{7,64}", ref)
        if not by_hash and "shallow" not in error.detail:
            raise
        git.run(
            "fetch", "--quiet", operands=[address, "refs/heads/*:refs/remotes/pack/*" if by_hash else ref or "HEAD"]
        )
        wanted = ref if by_hash else wanted
    return git.text("rev-parse", "--verify", f"{wanted}^{{commit}}")


def _commit_of(tree: Tree, env: Mapping[str, str]) -> str:
    """The folder's commit, if its files are those committed. `git status` could run the folder's own programs."""
    if not (tree.root / ".git").exists():
        return ""
    with suppress(UserError):
        git = Git(tree.root, {**env, "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}, timeout=20)
        commit = git.text("rev-parse", "--verify", "HEAD^{commit}")
        committed = {name: blob.id for name, blob in blobs(git, commit).items() if not blob.is_link}
        if committed.keys() != {name for name in tree.files if not (tree.root / on_disk(name)).is_symlink()}:
            return ""
        for name, blob in committed.items():
            data = tree.read(name, MAX_SIDE_FILE_BYTES)
            digest = hashlib.new("sha1" if len(commit) == 40 else "sha256", b"blob %d\0%b" % (len(data), data))
            if digest.hexdigest() != blob:
                return ""
        return commit
    return ""
