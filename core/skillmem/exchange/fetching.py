"""Getting a pack's files: from a folder, or from one commit of a git repository."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from skillmem.errors import BadInput, UserError
from skillmem.exchange.git import Git, GitFailed, operand
from skillmem.exchange.trees import Tree, on_disk
from skillmem.write.cleaning import SIDE_FILE_BYTES

LARGEST = 500_000_000
#: A pack's own .gitattributes could otherwise start a filter program that the user has set up.
_NO_FILTERS = "* -filter -text -ident -working-tree-encoding\n"


def address_of(source: str, folder: Path | None) -> str:
    """An absolute path or a URL, for a folder, a git URL or GitHub's `owner/repo`."""
    path = (folder or Path()) / os.path.expanduser(source)
    if source and os.path.isdir(path):
        return str(path.resolve())
    if re.match(r"(?:https?|ssh|git|file)://|[\w.-]+@[\w.-]+:", operand(source)):
        return source
    if re.fullmatch(r"\w[\w-]*/[\w.-]+", source) and not os.path.exists(path.parent):
        return f"https://github.com/{source.removesuffix('.git')}.git"
    raise BadInput("That is not a folder, a git URL or an owner/repo on GitHub.")


def without_login(address: str) -> str:
    """What may be stored and shown of *address*."""
    return re.sub(r"^(https?://)[^/]*@", r"\1", address)


@contextmanager
def fetched(address: str, ref: str, env: Mapping[str, str]) -> Iterator[tuple[Tree, str]]:
    """The files at *address*, and the commit that they are. A folder that is no commit has none."""
    path = Path(address)
    if path.is_absolute() and not path.is_dir():
        raise BadInput("The pack's folder is gone.")
    if path.is_absolute() and not ref and not ((path / "HEAD").is_file() and (path / "objects").is_dir()):
        tree = Tree(path, hidden=True)
        yield tree, _commit_of(tree, env)
        return
    with tempfile.TemporaryDirectory(prefix="skillmem-pack-") as scratch:
        # The files go beside the repository, not into it, so that no link in them reaches git's own.
        repository, files = Path(scratch, "git"), Path(scratch, "files")
        repository.mkdir()
        files.mkdir()
        git = Git(repository, env)
        git.run("init", "--quiet", "--template=")
        (repository / ".git/info").mkdir()
        (repository / ".git/info/attributes").write_text(_NO_FILTERS, "ascii")
        commit = _fetch(git, address, ref)
        sizes = re.findall(rb"(?:\A|\0)\d+ blob \w+ +(\d+)\t", git.run("ls-tree", "-rlz", commit))
        if sum(map(int, sizes)) > LARGEST:
            raise BadInput(f"Its files are more than {LARGEST:,} bytes. Clone it, and add the folder with the skills.")
        git.run("read-tree", commit)
        git.run("checkout-index", "--all", "--prefix=../files/")
        yield Tree(files, hidden=True), commit


def _fetch(git: Git, address: str, ref: str) -> str:
    if not re.fullmatch(r"(?:\w[\w./+@-]*)?", ref):
        raise BadInput("That is not the name of a branch, a tag or a commit.")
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
    """The folder's commit, if each of its files is as committed. `git status` could run the folder's own programs."""
    if not (tree.root / ".git").exists():
        return ""
    with suppress(UserError):
        git = Git(tree.root, {**env, "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}, timeout=20)
        commit = git.text("rev-parse", "--verify", "HEAD^{commit}")
        listed = re.findall(rb"(\d+) blob (\w+)\t([^\0]*)\0", git.run("ls-tree", "-rz", commit))
        blobs = {
            name.decode("utf-8", "surrogateescape"): blob.decode() for mode, blob, name in listed if mode != b"120000"
        }
        for name in tree.files:
            if not (tree.root / on_disk(name)).is_symlink():
                data = tree.read(name, SIDE_FILE_BYTES)
                digest = hashlib.new("sha1" if len(commit) == 40 else "sha256", b"blob %d\0%b" % (len(data), data))
                if blobs.get(name) != digest.hexdigest():
                    return ""
        return commit
    return ""
