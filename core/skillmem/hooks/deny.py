"""Find the approved rule that blocks a tool call: a command by `deny`, an edit by `deny_edit`."""

import os
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path

from skillmem import shell
from skillmem.agents.events import Action, Tool
from skillmem.agents.tools import patched_files
from skillmem.lifecycle import globs
from skillmem.memory import Memory
from skillmem.trust.command_patterns import CommandLine
from skillmem.trust.frame import render
from skillmem.workspace import Workspace

#: A longer command line is read up to here. Only a here-document makes one so long, and takes little time.
MAX_LINE_CHARS = 1_000_000
MAX_FILES = 200
_expanded = lru_cache(maxsize=4096)(globs.patterns)
#: What clients call the argument that gives a command its own working folder.
_FOLDER_ARGUMENTS = ("workdir", "dir_path", "cwd", "working_directory")
#: Programs that change every file that they are given, and those that change the last one.
_CHANGE_ALL = ("add-content", "del", "mv", "remove-item", "rm", "set-content", "tee", "touch", "truncate", "unlink")
_CHANGE_LAST = ("cp", "ln", "rsync")


def blocking_rule(workspace: Workspace, tool: Tool, folder: Path | None) -> Memory | None:
    """Return an approved memory that blocks *tool*, called in *folder*. Only one that matches is verified."""
    if tool.action not in (Action.COMMAND, Action.EDIT):
        return None
    store, call = workspace.store, _Call(workspace, tool, folder)
    for memory_id, commands, edits in store.memories.deny_patterns(workspace.scopes()):
        if (commands and call.runs(commands)) or (edits and call.edits(edits)):
            memory = store.memories.get(memory_id)
            if memory and memory.current(store.now()) and workspace.approved(memory):
                return memory
    return None


def refusal(workspace: Workspace, rule: Memory) -> str:
    """Return what an agent in *workspace* is told in place of the tool's result."""
    if rule.scope not in workspace.scopes() and workspace.isolated(rule.scope):
        return "skillmem blocked this call, because it breaks a rule of the user's for this folder. Ask the user."
    return (
        "skillmem blocked this call, because it breaks a rule of the user's. Follow the rule, or ask the user. "
        f"Do not look for another way to do the same.\n{render([workspace.card(rule)._replace(notes=(), named=False)])}"
    )


class _Call:
    """A tool call. It is parsed only if some rule needs it."""

    def __init__(self, workspace: Workspace, tool: Tool, folder: Path | None) -> None:
        self._workspace, self._tool = workspace, tool
        own = next((each for name in _FOLDER_ARGUMENTS if isinstance(each := tool.arguments.get(name), str)), "")
        self._folder = (folder or Path()) / own.replace("\0", "")

    def runs(self, patterns: tuple[str, ...]) -> bool:
        return any(map(self._line.matches, patterns))

    def edits(self, patterns: tuple[str, ...]) -> bool:
        return any(globs.covers(pattern, path) for path in self._paths for pattern in _expanded(patterns))

    @cached_property
    def _invocations(self) -> list[shell.Invocation]:
        return shell.invocations(self._tool.command[:MAX_LINE_CHARS])

    @cached_property
    def _line(self) -> CommandLine:
        return CommandLine(self._invocations)

    @cached_property
    def _paths(self) -> set[str]:
        """Each file that the call changes, spelled in every way that a glob may name it."""
        names = [("", name) for name in self._tool.files] if self._tool.action is Action.EDIT else []
        for invocation in self._invocations:
            patched = patched_files(self._tool.command) if invocation.program == "apply_patch" else ()
            changed = () if invocation.remote else (*_changed_files(invocation), *patched)
            names += [(invocation.folder, name) for name in changed]
        return {path for folder, name in list(dict.fromkeys(names))[:MAX_FILES] for path in self._spell(folder, name)}

    def _spell(self, *parts: str) -> Iterator[str]:
        place, user = self._workspace.place, self._workspace.store.home.user
        path = self._folder
        for part in parts:
            part = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: str(user), part.replace("\0", ""))
            path /= part.replace("\\", "/")
        for each in {Path(os.path.normpath(path)), Path(os.path.realpath(path))}:
            # A linked worktree of the project has a top of its own, inside this one or beside it.
            other = self._workspace.locate(each.parent)
            tops = (
                {place.root, *([other.root] if other and other.git and other.git == place.git else [])}
                if place
                else set()
            )
            inside = [each.relative_to(top).as_posix() for top in tops if top in each.parents]
            yield from map(globs.plain, inside or [each.as_posix()])
            if user in each.parents and not inside:
                yield globs.plain(f"~/{each.relative_to(user).as_posix()}")


def _changed_files(invocation: shell.Invocation) -> list[str]:
    """Return the files that a command plainly changes. What a script or a build does is not known."""
    program, words = invocation.program, invocation.words[1:]
    if program == "git" and words[:1] in (["rm"], ["mv"]) and "--cached" not in words:
        program, words = words[0], words[1:]
    named = [word for word in words if word and not word.startswith("-")]
    changed = [name for name in invocation.outputs if name != "/dev/null"]
    if program in _CHANGE_ALL:
        changed += named
    elif program in _CHANGE_LAST:
        changed += named[-1:]
    elif program in ("sed", "gsed", "perl") and any(re.match(r"-[nprE0]*i|--in-place", word) for word in words):
        changed += named[1:]  # the first is the script
    return changed
