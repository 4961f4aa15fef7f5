"""The rules and skills that Cursor loads by itself."""

from collections.abc import Iterator
from pathlib import Path

from skillmem.agents.contract import Environment
from skillmem.agents.folders import downwards, matching, moved, upwards
from skillmem.agents.instructions import skill_patterns

_ON_DEMAND = (*skill_patterns("skills"), "rules/**/*.md", "agents/*.md", "commands/**/*.md")
_SHARED_SKILLS = skill_patterns(".agents/skills", ".claude/skills", ".codex/skills")


def config_folders(user: Path, env: Environment) -> list[Path]:
    """The editor's folder, and the CLI's if that was moved."""
    return list(dict.fromkeys([user / ".cursor", moved(env, "CURSOR_CONFIG_DIR", user / ".cursor")]))


def rule_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    return upwards(folder, "AGENTS.md", ".cursorrules", ".cursor/rules/**/*.mdc")


def memory_folder(user: Path, env: Environment, folder: Path) -> Path | None:
    return None


def instruction_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    for config in config_folders(user, env):
        yield from matching(config, "rules/**/*.mdc", *_ON_DEMAND)
    yield from matching(user, *_SHARED_SKILLS)
    yield from rule_files(user, env, folder)
    yield from downwards(folder, user, "AGENTS.md", ".cursor/rules/**/*.mdc")
    yield from upwards(folder, *_SHARED_SKILLS, *(f".cursor/{pattern}" for pattern in _ON_DEMAND))
