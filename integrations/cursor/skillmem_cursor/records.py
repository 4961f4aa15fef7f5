"""Read Cursor's agent transcripts."""

import glob
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skillmem.agents import payloads
from skillmem.agents.contract import Environment
from skillmem.agents.folders import matching
from skillmem.agents.payloads import items, table, text
from skillmem.agents.transcripts import (
    DAMAGED,
    BadInput,
    Entry,
    Role,
    Transcript,
    document,
    head,
    in_file,
    rows,
    said,
    unread,
    used,
)
from skillmem_cursor import describe
from skillmem_cursor.instructions import config_folders
from skillmem_cursor.instructions import instruction_files as instruction_files

_ADDED = re.compile(r"<(timestamp|system_reminder|hooks?_context)>.*?(?:</\1>|\Z)", re.DOTALL)
#: A long folder name is cut, and ends in a hash.
_CUT_NAME = re.compile(r"(.{40,})-[0-9a-f]{7,}")


def transcripts(user: Path, env: Environment) -> Iterator[Transcript]:
    patterns = ("*/agent-transcripts/*.txt", "*/agent-transcripts/*.jsonl", "*/agent-transcripts/*/*.jsonl")
    for folder in config_folders(user, env):
        found = map(identify, matching(folder / "projects", *patterns))
        yield from {each.conversation: each for each in found if each}.values()


def identify(path: Path) -> Transcript | None:
    project = next((parent.parent for parent in path.parents if parent.name == "agent-transcripts"), None)
    is_text = path.suffix == ".txt" and project is not None  # an older form: listed, so that it is counted as not read
    if not is_text and not any("type" not in row and text(row, "role") and table(row, "message") for row in head(path)):
        return None
    return in_file(path, path.stem, project and (_recorded_folder(project, path.stem) or _decoded_folder(project.name)))


def entries(transcript: Transcript) -> Iterator[Entry]:
    if transcript.path.suffix == ".txt":
        raise BadInput(f"Cannot read {transcript.path}: it is in Cursor's older plain-text form.")
    for row in rows(transcript.path):
        if row.get("type") == DAMAGED:
            yield unread(DAMAGED)
        for block in items(table(row, "message"), "content"):
            words = text(block, "text")
            if text(block, "type") == "tool_use":  # results are not recorded
                yield used(describe(text(block, "name"), table(block).get("input")))
            elif row.get("role") == "user":
                query, closed, _ = words.partition("<user_query>")[2].rpartition("</user_query>")
                yield from said(Role.PERSON, query if closed else words)
            elif row.get("role") == "assistant":
                yield from said(Role.ASSISTANT, _ADDED.sub("", words))
            else:
                yield unread(text(row, "role", "type"))


def _recorded_folder(project: Path, conversation: str) -> Path | None:
    """Return the folder that the CLI noted for this chat, or when the user trusted the workspace."""
    notes = [*matching(project.parent.parent, f"chats/*/{glob.escape(conversation)}/meta.json")]
    for note in (*notes, project / ".workspace-trusted"):
        with suppress(BadInput):
            if folder := payloads.path(document(note), "cwd", "workspacePath"):
                return folder
    return None


def _decoded_folder(name: str) -> Path | None:
    """Return the one existing folder that *name* can stand for."""
    root, encoded = Path("/"), _dashed(name)
    if sys.platform == "win32" and encoded[1:2] == "-":  # C:\work is c-work
        root, encoded = Path(f"{encoded[0].upper()}:/"), encoded[2:]
    folders = list(_folders_named(root, encoded)) if encoded else []
    if not folders and (cut := _CUT_NAME.fullmatch(encoded)):
        # The cut may hide deeper folders, so only the top of a repository is certain.
        folders = list(_folders_named(root, cut[1], is_cut=True))
        return folders[0] if len(folders) == 1 and (folders[0] / ".git").exists() else None
    return folders[0] if len(folders) == 1 else None


def _dashed(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")


def _folders_named(parent: Path, encoded: str, *, is_cut: bool = False) -> Iterator[Path]:
    """Yield the folders under *parent* that *encoded* may stand for. Cursor turns slashes and all else into dashes."""
    with suppress(OSError):
        for child in parent.iterdir():
            name = _dashed(child.name)
            if (name.startswith(encoded) if is_cut else name == encoded) and child.is_dir():
                yield child
            elif name and encoded.startswith(f"{name}-"):
                yield from _folders_named(child, encoded[len(name) + 1 :], is_cut=is_cut)
