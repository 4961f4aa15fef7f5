"""The layout of a sync repository, format 1. Every later release must be able to read it."""

from __future__ import annotations

import json
import os
import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from skillmem.errors import Refused
from skillmem.memory import is_slug

FORMAT = 1
MARKER = "skillmem.json"
GLOBAL_FOLDER, TEAM_FOLDER = "global", "memories"
NOTICES = "notices/"

#: The parts of one memory. TEXT is its Markdown file; the others lie in its folder under `records`.
TEXT, REMOVED, ERASED = "", "removed.md", "erased.json"
EVIDENCE, RIVAL, SIDE_FILE = "evidence-", "rival-", "file-"

#: In bytes: the marker, a notice or one key's evidence; a memory's text; a side file. A larger one is never read.
MAX_RECORD_BYTES, MAX_TEXT_BYTES, MAX_SIDE_FILE_BYTES = 20_000, 6_000_000, 20_000_000

_FOLDER = r"(global|memories|projects/[^/]+|folders/[^/]+)"
_TEXT = re.compile(rf"{_FOLDER}/([^/]+)\.md()")
_RECORD = re.compile(rf"records/{_FOLDER}/([^/]+)\.d/([\w.-]+)")

README = b"""# Memory for coding agents

skillmem keeps this repository in step with each machine's own store.

- A memory is one Markdown file, named after its slug. Edit, add or delete one, in a browser or a pull request.
- Leave `revision`, `follows` and `approvals` as they are. An edited text is unapproved until someone approves it.
- `records/`, `notices/` and `skillmem.json` are written by skillmem.
"""


class Key(NamedTuple):
    """Names one memory in a repository."""

    folder: str
    slug: str

    def path(self, part: str = TEXT) -> str:
        return f"records/{self.folder}/{self.slug}.d/{part}" if part else f"{self.folder}/{self.slug}.md"


def locate(path: str) -> tuple[Key, str] | None:
    """Return the memory that the file at *path* belongs to, and which part of it the file is."""
    found = _TEXT.fullmatch(path) or _RECORD.fullmatch(path)
    return (Key(found[1], found[2]), found[3]) if found and is_slug(found[2]) and found[1].isprintable() else None


def max_bytes(part: str) -> int:
    if part.startswith(SIDE_FILE):
        return MAX_SIDE_FILE_BYTES
    return MAX_RECORD_BYTES if part.startswith((EVIDENCE, ERASED)) else MAX_TEXT_BYTES


def is_memory_like(path: str) -> bool:
    """Whether a person who put a file at *path* probably meant it as a memory."""
    return _TEXT.fullmatch(path) is not None


def folder_of(alias: str) -> str | None:
    """The folder for a project's alias, if that alias means the same on every machine."""
    kind, _, name = alias.partition(":")
    if kind == "remote":
        return "projects/" + re.sub(r"^\.", "%2E", quote(name, safe="/").replace("/", "+"))
    return name if kind == "sync" else None


def alias_of(folder: str) -> str | None:
    """Return the alias for *folder*, the reverse of `folder_of`.

    It depends on the name alone, so there is no map to tamper with.
    """
    kind, _, name = folder.partition("/")
    alias = f"remote:{unquote(name.replace('+', '/'))}" if kind == "projects" else f"sync:{folder}"
    fits = kind == "projects" or (kind == "folders" and re.fullmatch(r"[\w-]{1,60}\+[0-9a-f]{16}", name))
    return alias if fits and alias.isprintable() and len(alias) <= 300 and folder_of(alias) == folder else None


def marker(kind: str) -> bytes:
    """Return a new marker file.

    Its random epoch tells other machines that files were restored after a wipe, not edited.
    """
    return (json.dumps({"format": FORMAT, "kind": kind, "epoch": os.urandom(8).hex()}, indent=1) + "\n").encode()


def kind_in(data: bytes) -> str:
    """Return `personal` or `team` from a marker file. Raise Refused if it cannot be read."""
    try:
        fields = json.loads(data)
        version, kind = fields["format"], fields.get("kind")
        if version > FORMAT:
            raise Refused(f"The remote has a later format than {FORMAT}, from a newer skillmem. Upgrade skillmem.")
    except (ValueError, LookupError, TypeError, RecursionError, OverflowError):
        kind = None
    if kind not in ("personal", "team"):
        raise Refused(f"The remote's {MARKER} cannot be read. Put it back as it was, or delete it.")
    return str(kind)


def is_ours(path: str) -> bool:
    return path.startswith(NOTICES) or locate(path) is not None
