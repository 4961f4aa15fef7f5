"""The rules and skills that opencode loads by itself."""

from collections.abc import Iterator
from pathlib import Path

from skillmem.agents.contract import Environment
from skillmem.agents.folders import downwards, matching, moved, upwards
from skillmem.agents.instructions import expand_home, read_settings, skill_patterns
from skillmem.agents.payloads import items

_ON_DEMAND = (*skill_patterns("skill*"), "agent*/**/*.md", "command*/**/*.md", "mode*/*.md")
_SHARED_SKILLS = skill_patterns(".agents/skills", ".claude/skills")
_CONFIGS = ("opencode.json", "opencode.jsonc")


def config_folder(user: Path, env: Environment) -> Path:
    return moved(env, "OPENCODE_CONFIG_DIR", moved(env, "XDG_CONFIG_HOME", user / ".config") / "opencode")


def rule_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    # Version 1 falls back on CLAUDE.md and version 2 does not, so that file is not counted on.
    yield from matching(config_folder(user, env), "AGENTS.md")
    yield from upwards(folder, "AGENTS.md")


def memory_folder(user: Path, env: Environment, folder: Path) -> Path | None:
    return None


def instruction_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    config = config_folder(user, env)
    yield from rule_files(user, env, folder)
    yield from matching(config, *_ON_DEMAND)
    yield from matching(user, *_SHARED_SKILLS)
    yield from downwards(folder, user, "AGENTS.md")
    yield from upwards(folder, *_SHARED_SKILLS, *(f".opencode/{pattern}" for pattern in _ON_DEMAND))
    for settings in (*matching(config, *_CONFIGS), *upwards(folder, *_CONFIGS)):
        for name in items(read_settings(settings), "instructions"):
            yield from _listed_files(str(name), user, folder)


def _listed_files(name: str, user: Path, folder: Path) -> list[Path]:
    """The files that one item of the setting `instructions` names: a path, or a glob inside the project."""
    if name.startswith("~/") or Path(name).is_absolute():
        file = expand_home(name, user, folder)
        return [] if "*" in name else list(matching(file.parent, file.name))
    try:
        return [] if ".." in Path(name).parts else list(upwards(folder, name))
    except ValueError:  # not a glob
        return []
