"""The rules, skills and memory that Devin and Cascade load by themselves."""

import sys
from collections.abc import Iterator
from pathlib import Path

from skillmem.agents.contract import Environment
from skillmem.agents.folders import downwards, matching, moved, upwards
from skillmem.agents.instructions import skill_patterns

_ON_DEMAND = (*skill_patterns("skills"), "agents/**/*.md", "*workflows/*.md")


def devin_folder(user: Path, env: Environment, platform: str = sys.platform, *, data: bool = False) -> Path:
    if platform == "win32":
        return moved(env, "APPDATA", user / "AppData/Roaming") / "devin"
    variable, default = ("XDG_DATA_HOME", ".local/share") if data else ("XDG_CONFIG_HOME", ".config")
    return moved(env, variable, user / default) / "devin"


def cascade_folder(user: Path) -> Path:
    return user / ".codeium" / "windsurf"


def rule_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    yield from matching(devin_folder(user, env), "AGENTS.md")
    yield from upwards(folder, "AGENTS.md", ".windsurfrules", ".windsurf/rules/**/*.md", ".devin/rules/**/*.md")


def memory_folder(user: Path, env: Environment, folder: Path) -> Path | None:
    return None


def instruction_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    yield from matching(devin_folder(user, env), *_ON_DEMAND)
    yield from matching(cascade_folder(user), "memories/*.md", *_ON_DEMAND)
    yield from matching(user, *skill_patterns(".agents/skills"))
    yield from rule_files(user, env, folder)
    inside = (f"{name}/{pattern}" for name in (".devin", ".windsurf") for pattern in _ON_DEMAND)
    yield from downwards(folder, user, "AGENTS.md")
    yield from upwards(folder, *inside, *skill_patterns(".agents/skills"))
