"""One flag for each installed integration: `--claude-code`, `--codex` and so on."""

from collections.abc import Mapping

import click

from skillmem.agents import registry
from skillmem.agents.contract import Agent


def options(help_text: str) -> list[click.Parameter]:
    """Return a flag for each agent. `{}` in *help_text* is replaced by the agent's name."""
    return [
        click.Option([f"--{name}", _identifier(name)], is_flag=True, help=help_text.format(agent.TITLE))
        for name, agent in registry.load().items()
    ]


def named(flags: Mapping[str, object]) -> list[Agent]:
    return [agent for name, agent in registry.load().items() if flags[_identifier(name)]]


def _identifier(name: str) -> str:
    return "agent_" + name.replace("-", "_")
