"""Choose the files of a folder that may hold an agent's memory."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from skillmem.scan.readers.prose import is_instruction_file
from skillmem.scan.readers.records import SkippedFile, Unread

TEXT = (".md", ".mdc", ".mdx", ".markdown", ".txt")
JSON = (".json", ".jsonl", ".ndjson", ".af")
SQLITE = (".db", ".db3", ".sqlite", ".sqlite3")
PICKLE = (".pkl", ".pickle", ".pckl")
MAX_ENTRIES = 1_000_000

_TOOL_FOLDERS = {
    *(".git", ".hg", ".svn", ".venv", ".tox", ".nox", ".idea", ".vscode", ".devcontainer", ".next", ".gradle"),
    *(".cache", ".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__", "node_modules", "site-packages"),
}
#: Inside an agent's dot folder these are ordinary names: a skill may be called `build`.
_BUILD_FOLDERS = {"build", "dist", "target", "venv", "vendor"}
_TOOL_FILES = re.compile(r"(package|composer|deno|biome|[jt]sconfig.*|.*[.-]lock|npm-shrinkwrap|\..*rc)\.json")


def walk(root: Path) -> Iterator[Path | Unread | SkippedFile]:
    """Yield the files to read under *root*, in a stable order, and a note on each of the others."""
    seen: set[Path] = set()
    stack = [(root, root.resolve().name.startswith("."))]
    left = MAX_ENTRIES
    while stack:
        folder, dotted = stack.pop()
        try:
            if (real := folder.resolve()) in seen:
                continue
            seen.add(real)
            with os.scandir(folder) as entries:
                children = sorted((entry.name, _is_folder(entry)) for entry in islice(entries, left + 1))
        except OSError as error:
            yield Unread(str(folder), f"cannot be listed: {error.strerror}")
            continue
        if (left := left - len(children)) < 0:
            yield Unread(str(root), f"holds more than {MAX_ENTRIES:,} files and folders; scan it in parts")
            return
        inner = []
        for name, is_folder in children:
            child = folder / name
            if not is_folder:
                yield child if _may_hold_memory(child) else SkippedFile(str(child))
            elif _worth_entering(child, dotted or child.name.startswith(".")):
                inner.append((child, dotted or child.name.startswith(".")))
            else:
                yield SkippedFile(str(child))
        stack.extend(reversed(inner))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """Whether *entry* is a folder. A broken link is not, and raises no error."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _worth_entering(folder: Path, dotted: bool) -> bool:
    if folder.name in _TOOL_FOLDERS:
        return False
    real, parent = folder.resolve(), folder.parent.resolve()
    if real != parent / folder.name:  # a link, or one of Windows' junctions, which `is_symlink` does not see
        # Installers link skills into agents' folders. A link upwards could reach the whole disk.
        return dotted and not parent.is_relative_to(real)
    return dotted or folder.name not in _BUILD_FOLDERS


def _may_hold_memory(file: Path) -> bool:
    name = file.name.lower()
    return (not file.suffix and is_instruction_file(file)) or (
        name.endswith(TEXT + JSON + SQLITE + PICKLE) and not _TOOL_FILES.fullmatch(name)
    )
