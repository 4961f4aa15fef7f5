"""The rules, skills and memory that Gemini CLI loads by itself."""

from collections.abc import Iterator
from pathlib import Path

from skillmem.agents.contract import Environment
from skillmem.agents.folders import downwards, matching, moved, up_to_repository, upwards
from skillmem.agents.instructions import read_settings, skill_patterns, with_imports
from skillmem.agents.payloads import items, table, text

_ON_DEMAND = (*skill_patterns("skills"), "agents/*.md", "commands/**/*.toml")


def config_folder(user: Path, env: Environment) -> Path:
    return moved(env, "GEMINI_CLI_HOME", user) / ".gemini"


def rule_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    config = config_folder(user, env)
    names = _rule_names(folder / ".gemini") or _rule_names(config) or ["GEMINI.md"]
    parents = (config, *up_to_repository(folder))
    return with_imports((file for parent in parents for file in matching(parent, *names)), user)


def memory_folder(user: Path, env: Environment, folder: Path) -> Path | None:
    return None


def instruction_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    config = config_folder(user, env)
    yield from rule_files(user, env, folder)
    yield from matching(config, "tmp/*/memory/**/*.md", *_ON_DEMAND)
    yield from matching(config, *(f"extensions/*/{pattern}" for pattern in ("GEMINI.md", *_ON_DEMAND)))
    yield from matching(config.parent, *skill_patterns(".agents/skills"))
    yield from downwards(folder, user, "GEMINI.md")
    yield from upwards(folder, *(f".gemini/{pattern}" for pattern in ("GEMINI.md", "system.md", *_ON_DEMAND)))
    yield from upwards(folder, *skill_patterns(".agents/skills"))


def _rule_names(config: Path) -> list[str]:
    """The file names that the setting `context.fileName` chooses: one, or a list."""
    context = table(read_settings(config / "settings.json"), "context")
    names = items(context, "fileName") or [text(context, "fileName")]
    return [name for name in names if isinstance(name, str) and name and "*" not in name]
