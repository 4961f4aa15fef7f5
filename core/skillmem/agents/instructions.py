"""Ask an agent which instructions it loads by itself. Cheap enough for a start hook."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol, cast

from skillmem.agents import registry
from skillmem.agents.contract import Agent, Environment, Payload
from skillmem.agents.payloads import table

_HEAD_BYTES = 1 << 20
_IMPORT_DEPTH = 4
_CODE = r"(?ms)^ *```.*?(?:^ *```|\Z)|`[^`\n]*`"
_IMPORT = r"(?<!\S)@(\S+\.(?:mdc?|txt))\b"


class Instructions(Protocol):
    """An integration's optional `instructions` module. *user* is the person's home folder."""

    def rule_files(self, user: Path, env: Environment, folder: Path) -> Iterable[Path]:
        """The files of rules that the client loads by itself in *folder*. If in doubt, leave a file out."""

    def memory_folder(self, user: Path, env: Environment, folder: Path) -> Path | None:
        """Where the client writes its own notes on *folder*'s project, if it does."""


def rule_files(agent: Agent, user: Path, env: Environment, folder: Path) -> list[Path]:
    """The existing rule files that *agent* loads in *folder*, the user's and the project's, each once."""
    module = _module(agent)
    return list(dict.fromkeys(module.rule_files(user, env, folder))) if module else []


def memory_folder(agent: Agent, user: Path, env: Environment, folder: Path) -> Path | None:
    """The existing folder of notes that *agent* writes and loads by itself in *folder*."""
    module = _module(agent)
    found = module.memory_folder(user, env, folder) if module else None
    return found if found and os.path.isdir(found) else None


def skill_patterns(*folders: str) -> tuple[str, ...]:
    """Patterns for the skills in *folders*. A skill is often a link, and `**` does not follow links."""
    return tuple(f"{folder}/*/**/*.md" for folder in folders)


def with_imports(files: Iterable[Path], user: Path) -> Iterator[Path]:
    """*files*, and the files that they include with `@path`."""
    seen: set[str] = set()
    waiting = [(file, 0) for file in files]
    for file, depth in waiting:
        if (real := os.path.realpath(file)) in seen:
            continue
        seen.add(real)
        yield file
        text = read_head(file)
        if depth < _IMPORT_DEPTH and "@" in text:
            for name in dict.fromkeys(re.findall(_IMPORT, re.sub(_CODE, "", text))):
                included = Path(os.path.normpath(expand_home(name, user, file.parent)))
                if os.path.isfile(included):
                    waiting.append((included, depth + 1))


def expand_home(name: str, user: Path, base: Path) -> Path:
    """The path that a client's file means by *name*, which may start with `~/` or be relative to *base*."""
    return user / name[2:] if name.startswith("~/") else base / name


def read_head(file: Path) -> str:
    """The start of *file* as the clients read it, in UTF-8. Empty if it cannot be read."""
    if not os.path.isfile(file):  # a pipe would block
        return ""
    try:
        with file.open("rb") as stream:
            return stream.read(_HEAD_BYTES).decode("utf-8-sig", "replace")
    except OSError:
        return ""


def read_settings(file: Path) -> Payload:
    """A client's JSON settings, or none if the file is missing or broken."""
    text = read_head(file)
    try:
        return table(json.loads(text or "{}"))
    except (ValueError, RecursionError):
        from skillmem.agents.config.file import Syntax, peek  # slower, but it takes comments

        return table(peek(file, Syntax.JSONC).data)


def _module(agent: Agent) -> Instructions | None:
    return cast(Instructions | None, registry.optional(agent, "instructions"))
