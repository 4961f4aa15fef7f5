"""What a bare `skillmem` shows: this project's agents, memories and waiting items, and the next step."""

from collections import Counter

from skillmem.agents import registry
from skillmem.agents.contract import Agent
from skillmem.cli.context import CliContext
from skillmem.cli.output import counted
from skillmem.install import wiring
from skillmem.memory import GLOBAL, RECAP, RULES, Kind
from skillmem.render.json_views import project_label
from skillmem.review import queue
from skillmem.store import Store
from skillmem.store.database import NoStore
from skillmem.store.memories import Selection
from skillmem.trust import frame
from skillmem.trust.escaping import visible
from skillmem.workspace import Workspace

NEWEST_SHOWN = 3
_MORE = "`skillmem --help` lists the commands."


def describe(cli: CliContext) -> str:
    """Describe the state. It makes no store and runs no agent: `doctor` does the real checks."""
    try:
        Store.open(cli.home).close()
    except NoStore:
        return f"skillmem is not set up yet.\nNext: `skillmem init`, or `skillmem demo` to see it work first.\n{_MORE}"
    workspace, agents = cli.workspace, registry.load().values()
    wired = [agent for agent in agents if wiring.wired(agent, cli.home)]
    unwired = [agent for agent in agents if agent not in wired and wiring.detected(agent, cli.home, cli.env)]
    current = Selection(workspace.scopes(), unexpired_at=workspace.store.now())
    counts = _count(workspace, current)
    waiting = Counter(_is_here(workspace, item) for item in queue.waiting(workspace, {}))
    elsewhere = 0 if cli.for_agent else waiting[False]
    rows = {
        "Project": _name(workspace),
        "Agents": (_titles(wired) or "none wired") + (f"; found, not wired: {_titles(unwired)}" if unwired else ""),
        "Remembered": _summarise(workspace, current, counts),
        "Waiting": (f"{waiting[True]:,} for review" if waiting[True] else "nothing here")
        + (f"; {elsewhere:,} in other projects" if elsewhere else ""),
    }
    if cli.for_agent:
        step = 'to look something up, `skillmem recall "WORDS"`. Review and setup are for the user.'
    else:
        step = _choose_step(workspace, wired, unwired, waiting.total(), counts)
    newest = [workspace.card(memory, "") for memory in workspace.store.memories.select(current, limit=NEWEST_SHOWN)]
    parts = ["\n".join(f"{label:<12}{text}" for label, text in rows.items())]
    parts += [f"Newest:\n{frame.render(newest)}"] if newest else []
    return "\n\n".join([*parts, f"Next: {step}\n{_MORE}"])


def _name(workspace: Workspace) -> str:
    if workspace.place is None:
        return "none in this folder; these are the global memories"
    name = workspace.place.name
    if workspace.for_agent:
        name = (workspace.project and project_label(workspace, workspace.project.id)) or "this folder"
    return visible(name).replace("\n", " ") + " (isolated)" * workspace.isolated() + " (paused)" * workspace.paused


def _titles(agents: list[Agent]) -> str:
    return ", ".join(agent.TITLE for agent in agents)


def _count(workspace: Workspace, current: Selection) -> dict[str, int]:
    count = workspace.store.memories.count
    notes = current._replace(kinds=set(Kind) - {*RULES, Kind.SKILL})
    conversations = count(notes._replace(source=RECAP))
    return {
        "rule": count(current._replace(kinds=RULES)),
        "skill": count(current._replace(kinds=[Kind.SKILL])),
        "note": count(notes) - conversations,
        "conversation": conversations,
    }


def _summarise(workspace: Workspace, current: Selection, counts: dict[str, int]) -> str:
    if not any(counts.values()):
        return "nothing yet"
    kinds = ", ".join(counted(number, noun) for noun, number in counts.items() if number)
    shared = workspace.store.memories.count(current._replace(scopes=[GLOBAL]))
    return f"{kinds} ({len(workspace.approved_memories()):,} approved, {shared:,} global)"


def _is_here(workspace: Workspace, item: queue.Item) -> bool:
    subject = item.memory or item.held
    return subject is not None and subject.scope in workspace.scopes()


def _choose_step(
    workspace: Workspace, wired: list[Agent], unwired: list[Agent], waiting: int, counts: dict[str, int]
) -> str:
    init = " ".join(["skillmem init", *(f"--{agent.NAME}" for agent in unwired)])
    if not wired:
        return f"`{init}` connects your agents."
    if workspace.paused:
        return "`skillmem resume` ends the pause."
    if waiting:
        return "`skillmem review` goes through what waits."
    if workspace.place and not counts["conversation"]:
        return "`skillmem backfill` reads your past conversations."
    if not counts["rule"]:
        return '`skillmem remember "A RULE"` gives every agent a rule.'
    return '`skillmem search "WORDS"` finds past work, and `skillmem stats` shows what helped.'
