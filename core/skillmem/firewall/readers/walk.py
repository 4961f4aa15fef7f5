"""Choosing the files of a folder that may hold an agent's memory."""

import re
from collections.abc import Iterator
from pathlib import Path

from skillmem.firewall.readers.prose import is_instruction_file
from skillmem.firewall.readers.records import Skipped, Unread

TEXT = (".md", ".mdc", ".mdx", ".markdown", ".txt")
JSON = (".json", ".jsonl", ".ndjson", ".af")
SQLITE = (".db", ".db3", ".sqlite", ".sqlite3")
PICKLE = (".pkl", ".pickle", ".pckl")

_TOOL_FOLDERS = {
    *(".git", ".hg", ".svn", ".venv", ".tox", ".nox", ".idea", ".vscode", ".devcontainer", ".next", ".gradle"),
    *(".cache", ".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__", "node_modules", "site-packages"),
}
#: Inside an agent's dot folder these are ordinary names: a skill may be called `build`.
_BUILD_FOLDERS = {"build", "dist", "target", "venv", "vendor"}
_TOOL_FILES = re.compile(r"(package|composer|deno|biome|[jt]sconfig.*|.*[.-]lock|npm-shrinkwrap|\..*rc)\.json")


def walk(root: Path) -> Iterator[Path | Unread | Skipped]:
    """The files to read under *root*, in a stable order, and a word on all the others."""
    seen: set[Path] = set()
    stack = [(root, root.resolve().name.startswith("."))]
    while stack:
        folder, dotted = stack.pop()
        try:
            if (real := folder.resolve()) in seen:
                continue
            seen.add(real)
            children = {child: child.is_dir() for child in sorted(folder.iterdir())}
        except OSError as error:
            yield Unread(str(folder), f"cannot be listed: {error.strerror}")
            continue
        inner = []
        for child, is_folder in children.items():
            if not is_folder:
                yield child if _may_hold_memory(child) else Skipped(str(child))
            elif _worth_entering(child, dotted or child.name.startswith(".")):
                inner.append((child, dotted or child.name.startswith(".")))
            else:
                yield Skipped(str(child))
        stack.extend(reversed(inner))


def _worth_entering(folder: Path, dotted: bool) -> bool:
    if folder.name in _TOOL_FOLDERS:
        return False
    if folder.is_symlink():  # installers link skills into agents' folders; a link upwards could reach the whole disk
        return dotted and not folder.parent.resolve().is_relative_to(folder.resolve())
    return dotted or folder.name not in _BUILD_FOLDERS


def _may_hold_memory(file: Path) -> bool:
    name = file.name.lower()
    return (not file.suffix and is_instruction_file(file)) or (
        name.endswith(TEXT + JSON + SQLITE + PICKLE) and not _TOOL_FILES.fullmatch(name)
    )
