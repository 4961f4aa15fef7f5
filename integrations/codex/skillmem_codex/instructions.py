"""The rules, skills and memory that Codex loads by itself."""

from collections.abc import Iterator
from pathlib import Path

from skillmem.agents.contract import Environment
from skillmem.agents.folders import downwards, first_match, matching, moved, up_to_repository, upwards
from skillmem.agents.instructions import skill_patterns

_RULES = ("AGENTS.override.md", "AGENTS.md")


def config_folder(user: Path, env: Environment) -> Path:
    return moved(env, "CODEX_HOME", user / ".codex")


def rule_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    for parent in (config_folder(user, env), *up_to_repository(folder)):
        yield from first_match(parent, *_RULES)


def memory_folder(user: Path, env: Environment, folder: Path) -> Path | None:
    return None


def instruction_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    skills = skill_patterns("skills", "plugins/cache/*/*/*/skills")
    yield from matching(config_folder(user, env), *_RULES, "memories/**/*.md", "prompts/*.md", "agents/*.toml", *skills)
    yield from matching(user, *skill_patterns(".agents/skills"))
    yield from downwards(folder, user, *_RULES, *skill_patterns(".agents/skills"))
    yield from upwards(folder, *_RULES, ".codex/agents/*.toml", *skill_patterns(".agents/skills", ".codex/skills"))
