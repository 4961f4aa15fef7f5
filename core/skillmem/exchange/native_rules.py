"""What an agent reads from its own files, so that we neither repeat it nor keep it from the other agents.

Hooks call this, so it imports little and reads a file only when a memory could be in it.
"""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from skillmem.agents import instructions
from skillmem.agents.contract import Agent
from skillmem.exchange.labels import EXPORT_BEGIN, EXPORT_END, HEADING_SEPARATOR, IMPORT, label_of, short_hash
from skillmem.memory import Memory
from skillmem.store.activity import Activity
from skillmem.workspace import Workspace

#: Codex stops reading an instruction file here. A rule past it is given, which at worst repeats it.
_READ_BYTES = 32_768
#: A hook compares with no more files than this. A rule in a later one is given.
_MAX_FILES = 200
_ALWAYS = re.compile(r"(?m)^alwaysApply: *true|^trigger: *always")
_LINE_MARK = re.compile(r"\A\s*(?:#+|[-*+](?:\s+\[[ xX]\])?)\s+")
#: Claude Code leaves out comments, except in code.
_COMMENT = re.compile(r"(?s)(```.*?(?:```|\Z))|<!--.*?(?:-->|\Z)")


class _RuleFile:
    def __init__(self, path: Path) -> None:
        text = instructions.read_head(path).encode()[:_READ_BYTES].decode(errors="ignore")
        self._text = text = text.replace("\r\n", "\n")
        self.source = label_of(path)
        #: False if its frontmatter may limit it to some paths or tasks.
        self.always_loaded = not text.startswith("---") or bool(_ALWAYS.search(text))
        self.lines = frozenset(_lines(_COMMENT.sub(r"\1", text)))
        self.exported_lines = frozenset(_lines(text.partition(EXPORT_BEGIN)[2].rpartition(EXPORT_END)[0]))

    @cached_property
    def rules(self) -> set[str]:
        """The rules that an import would make of it."""
        from skillmem.exchange.importing.rule_splitting import split  # the Markdown parser is slow to import

        return {part.text for part in split(self._text)}


class NativeRules:
    """The instruction files and notes that *agent* loads by itself in the workspace's folder."""

    def __init__(self, workspace: Workspace, agent: Agent) -> None:
        self._workspace, self._agent = workspace, agent
        user = workspace.store.home.user
        self._where = user, workspace.env, workspace.folder or user

    def holds(self, memory: Memory) -> bool:
        """Whether the agent has the text of *memory* already."""
        if not self._workspace.approved(memory):
            if not memory.provenance.source.startswith(IMPORT):
                return False
            if memory.provenance.source == self._notes_source:
                return True
        first, *rest = _lines(memory.body) or [""]
        # A title that the body does not start with says something of its own.
        titled = _lines(memory.title.removesuffix("…"))
        repeated = repeats_title(memory) or " ".join([first, *rest]).startswith(tuple(titled))
        wanted = rest if repeated else [*rest, *titled]

        def is_among(known: frozenset[str]) -> bool:
            return _has_opening(first, known) and known.issuperset(wanted)

        for file in self._files:
            if memory.provenance.source == file.source:
                found = is_among(file.lines)
            else:  # the same line means something else under "Never:", or in an example
                found = file.always_loaded and (
                    is_among(file.exported_lines) or (is_among(file.lines) and memory.body in file.rules)
                )
            if found:
                return True
        return False

    @cached_property
    def _files(self) -> list[_RuleFile]:
        return [_RuleFile(path) for path in instructions.rule_files(self._agent, *self._where)[:_MAX_FILES]]

    @cached_property
    def _notes_source(self) -> str:
        folder = instructions.memory_folder(self._agent, *self._where)
        return label_of(folder) if folder else ""


def repeats_title(memory: Memory) -> bool:
    """Whether the title is only the start of the body, on one line."""
    return " ".join(memory.body.split()).startswith(memory.title.removesuffix("…").rstrip())


def import_jobs(workspace: Workspace, activity: Activity, agents: Iterable[Agent]) -> list[tuple[str, ...]]:
    """The background import to start, if an agent's notes or an imported instruction file have changed."""
    if workspace.place is None or workspace.paused or workspace.settings.store_readonly:
        return []
    stamps = []
    for folder in note_folders(workspace, agents):
        with suppress(OSError), os.scandir(folder) as entries:
            stamps += [(each.path, each.stat().st_mtime_ns) for each in entries if each.name.endswith(".md")]
    for source in workspace.store.memories.approved_sources(IMPORT, workspace.scopes()):
        with suppress(OSError):
            path = json.loads(workspace.store.meta(source) or '""')
            stamps += [(path, os.stat(path).st_mtime_ns)] if os.path.isfile(path) else []
    changed = stamps and activity.first_time(f"notes {short_hash(sorted(stamps), length=16)}")
    return [("import-agent-notes", str(workspace.place.root))] if changed else []


def note_folders(workspace: Workspace, agents: Iterable[Agent]) -> list[Path]:
    """The folders in which the wired agents keep their own notes on this project."""
    home = workspace.store.home
    wired = (agent for agent in agents if os.path.exists(home.data / "wired" / agent.NAME))
    found = (
        instructions.memory_folder(each, home.user, workspace.env, workspace.folder or home.user) for each in wired
    )
    return [folder for folder in found if folder]


def _lines(text: str) -> list[str]:
    """The lines that say something, without list marks, heading marks, emphasis or a closing colon."""
    lines = (" ".join(_LINE_MARK.sub("", line).replace("**", "").split()).rstrip(":： ") for line in text.split("\n"))
    return [line for line in lines if line]


def _has_opening(line: str, known: frozenset[str]) -> bool:
    """Whether *line* is in *known*, whole or as the headings and the item that an import joined."""
    cuts = ((line[: found.start()], line[found.end() :]) for found in re.finditer(r": |\Z", line[:500]))
    return line in known or any(
        (not item or item in known) and (headings in known or known.issuperset(headings.split(HEADING_SEPARATOR)))
        for headings, item in cuts
    )
