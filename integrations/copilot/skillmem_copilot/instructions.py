"""The rules, skills and memory that Copilot loads by itself."""

import sys
from collections.abc import Iterator
from pathlib import Path

from skillmem.agents.contract import Environment
from skillmem.agents.folders import downwards, matching, moved, upwards
from skillmem.agents.instructions import expand_home, read_settings, skill_patterns
from skillmem.agents.payloads import items

_RULES = ("copilot-instructions.md", "instructions/**/*.instructions.md")
_ON_DEMAND = (*skill_patterns("skills"), "agents/**/*.md", "prompts/**/*.md")


def config_folder(user: Path, env: Environment) -> Path:
    return moved(env, "COPILOT_HOME", user / ".copilot")


def editor_folders(user: Path, env: Environment, platform: str = sys.platform) -> list[Path]:
    """The user folders of the VS Code editions that are here."""
    if platform == "win32":
        base = moved(env, "APPDATA", user / "AppData/Roaming")
    elif platform == "darwin":
        base = user / "Library/Application Support"
    else:
        base = moved(env, "XDG_CONFIG_HOME", user / ".config")
    editions = (base / "Code/User", base / "Code - Insiders/User", user / ".vscode-server/data/User")
    return [folder for folder in editions if folder.is_dir()]


def rule_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    # The CLI reads GEMINI.md too, and VS Code does not, so that file is not counted on.
    yield from matching(config_folder(user, env), *_RULES)
    yield from upwards(
        folder, "AGENTS.md", "CLAUDE.md", ".claude/rules/**/*.md", *(f".github/{each}" for each in _RULES)
    )


def memory_folder(user: Path, env: Environment, folder: Path) -> Path | None:
    return None


def instruction_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    plugins = (f"installed-plugins/*/*/{pattern}" for pattern in _ON_DEMAND)
    yield from rule_files(user, env, folder)
    yield from matching(config_folder(user, env), *_ON_DEMAND, *plugins)
    yield from matching(user, *skill_patterns(".agents/skills"))
    for editor in editor_folders(user, env):
        yield from matching(editor, "prompts/**/*.md", "globalStorage/github.copilot-chat/memory-tool/**/*.md")
    for name in items(read_settings(config_folder(user, env) / "settings.json"), "skillDirectories"):
        yield from matching(expand_home(str(name), user, folder), "SKILL.md", *skill_patterns("."))
    for name in filter(None, env.get("COPILOT_CUSTOM_INSTRUCTIONS_DIRS", "").split(",")):
        yield from matching(expand_home(name.strip(), user, folder), "AGENTS.md", "**/*.instructions.md")
    yield from downwards(folder, user, "AGENTS.md")
    yield from upwards(folder, "GEMINI.md", *(f".github/{pattern}" for pattern in _ON_DEMAND))
    shared = (*skill_patterns(".agents/skills", ".claude/skills"), ".claude/agents/**/*.md", ".claude/commands/**/*.md")
    yield from upwards(folder, *shared)
