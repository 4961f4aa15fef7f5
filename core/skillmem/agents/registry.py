"""Find the installed integrations."""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, cast

from skillmem.agents.contract import Agent

if TYPE_CHECKING:
    from skillmem.agents.installation import Installer
    from skillmem.agents.transcripts import Records

GROUP = "skillmem.agents"


@cache
def modules() -> tuple[str, ...]:
    """The integrations' module names. Discovery is too slow for a hook, so `init` records these."""
    from importlib.metadata import entry_points

    return tuple(point.module for point in sorted(entry_points(group=GROUP), key=lambda point: point.name))


def load(names: Iterable[str] | None = None) -> dict[str, Agent]:
    """The integrations in the modules *names*, or all that are installed, by their label."""
    agents = (cast(Agent, import_module(name)) for name in (modules() if names is None else names))
    return {agent.NAME: agent for agent in agents}


def records(agent: Agent) -> "Records":
    """The integration's `records` module. Like `install`, it is apart so that no hook pays for importing it."""
    return cast("Records", import_module(f"{agent.__name__}.records"))


def installer(agent: Agent) -> "Installer":
    """The integration's `install` module."""
    return cast("Installer", import_module(f"{agent.__name__}.install"))


def optional(agent: Agent, module: str) -> ModuleType | None:
    """A module that an integration may leave out, or None if it has."""
    name = f"{agent.__name__}.{module}"
    return import_module(name) if find_spec(name) else None
