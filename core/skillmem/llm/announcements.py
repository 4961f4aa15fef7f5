"""Tell the user before a reader first uses their plan. Hooks import this, so it stays light."""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from skillmem.agents.contract import Agent
from skillmem.home import Home
from skillmem.settings import Settings


def has_reader(agent: Agent) -> bool:
    """Whether *agent* brings a reader of its own. It may also name another's, or none."""
    return bool(agent.READER and find_spec(f"{agent.__name__}.reader"))


def is_default(agent: Agent) -> bool:
    """Whether the reader of *agent* is the one that judges, takes `recap.model`, and may serve every agent."""
    return bool(getattr(agent, "DEFAULT_READER", False))


def is_announced(home: Home, agent: Agent) -> bool:
    # Every release's `init` has announced the default reader.
    return is_default(agent) or _marker(home, agent).exists()


def announce(home: Home, settings: Settings, agent: Agent) -> list[str]:
    """Return the notice about the reader of *agent*, if it is due. The caller must show it to the person."""
    if not settings.recap_enabled or settings.recap_reader != "auto" or is_announced(home, agent):
        return []
    if has_reader(agent):
        with suppress(OSError):  # with no marker the reader stays off, and there is nothing to tell
            _marker(home, agent).touch()
            return [
                f"skillmem now asks {agent.TITLE} to summarise its own conversations: with no tools, on your plan, at "
                f"most {settings.recap_daily_cap} calls a day. To use no model: `skillmem config recap.reader none`."
            ]
    return []


def _marker(home: Home, agent: Agent) -> Path:
    return home.state / f"reader-announced-{agent.NAME}"
