"""The rules, skills and memory that Claude Code loads by itself."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from skillmem.agents.contract import Environment
from skillmem.agents.folders import downwards, matching, moved, up_to_repository, upwards
from skillmem.agents.instructions import expand_home, read_head, read_settings, skill_patterns, with_imports
from skillmem.agents.payloads import text

_RULES = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")
_ON_DEMAND = (*skill_patterns("skills"), "agents/**/*.md", "commands/**/*.md", "output-styles/*.md")
#: A longer project name is cut here, and a hash is added.
_PROJECT_NAME_CHARACTERS = 200


def config_folder(user: Path, env: Environment) -> Path:
    return moved(env, "CLAUDE_CONFIG_DIR", user / ".claude")


def rule_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    config, parents = config_folder(user, env), (folder, *folder.parents)  # it does not stop at the repository's root

    def find(*patterns: str) -> list[Path]:
        return [file for parent in parents for file in matching(parent, *patterns) if file != config / "CLAUDE.md"]

    project = find(*_RULES)
    if not project and "instructionFiles" not in read_head(config / "settings.json"):  # that option ends the fallback
        project = find("AGENTS.md")
    own = matching(config, "CLAUDE.md", "rules/**/*.md")
    return with_imports((*own, *project, *find(".claude/rules/**/*.md")), user)


def memory_folder(user: Path, env: Environment, folder: Path) -> Path | None:
    # A project's settings can move it too. They are not followed: a cloned repository could name another's notes.
    config = config_folder(user, env)
    if chosen := _moved_memory(config / "settings.json", user):
        return chosen
    name = re.sub("[^A-Za-z0-9]", "-", str(_main_checkout(folder)))
    if len(name) <= _PROJECT_NAME_CHARACTERS:
        return config / "projects" / name / "memory"
    found = list(config.glob(f"projects/{name[:_PROJECT_NAME_CHARACTERS]}-*/memory"))
    return found[0] if len(found) == 1 else None


def instruction_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    config = config_folder(user, env)
    yield from matching(config, "projects/*/memory/**/*.md", "agent-memory/**/*.md", *_ON_DEMAND)
    yield from matching(config, *(f"plugins/cache/*/*/*/{pattern}" for pattern in _ON_DEMAND))
    yield from rule_files(user, env, folder)
    yield from downwards(folder, user, *_RULES, ".claude/rules/**/*.md", *skill_patterns(".claude/skills"))
    yield from upwards(folder, "AGENTS.md", ".claude/AGENTS.md", ".claude/agent-memory*/**/*.md")
    yield from upwards(folder, *(f".claude/{pattern}" for pattern in _ON_DEMAND))
    for settings in (
        config / "settings.json",
        *upwards(folder, ".claude/settings.json", ".claude/settings.local.json"),
    ):
        if (chosen := _moved_memory(settings, user)) and not user.is_relative_to(chosen):
            yield from matching(chosen, "**/*.md")


def _moved_memory(settings: Path, user: Path) -> Path | None:
    name = text(read_settings(settings), "autoMemoryDirectory")
    valid = "\0" not in name and (name.startswith("~/") or os.path.isabs(name))
    return Path(os.path.normpath(expand_home(name, user, user))) if valid else None


def _main_checkout(folder: Path) -> Path:
    """The root of *folder*'s repository. All its worktrees share one memory folder."""
    root = up_to_repository(folder)[-1]
    worktree = re.match(r"gitdir: (.+)[/\\]\.git[/\\]worktrees[/\\]", read_head(root / ".git"))
    return Path(os.path.normpath(root / worktree[1])) if worktree else root
