"""What each agent was given and why, and what a prompt would be given now."""

import secrets
from datetime import date, timedelta
from itertools import groupby, islice
from pathlib import Path

from skillmem.agents import registry
from skillmem.agents.events import Event, Moment
from skillmem.errors import BadInput, NotFound
from skillmem.hooks.events import MAX_QUERY_CHARS, EventHandler
from skillmem.recall.inject import explain
from skillmem.recall.queries import Prompt
from skillmem.render import stats
from skillmem.render.json_views import Json
from skillmem.store.activity import KEPT_DAYS, Activity, Injection
from skillmem.ui import previews
from skillmem.ui.arguments import Arguments
from skillmem.ui.context import RequestContext

PAGE = 100
_MOST_LISTED = 10_000


def recent(visit: RequestContext, arguments: Arguments) -> Json:
    """The latest injections, those of one hook call together."""
    agent, limit = arguments.text("agent"), min(arguments.number("limit", PAGE), _MOST_LISTED)
    with Activity(visit.store) as activity:
        rows = activity.db.execute("SELECT * FROM injections WHERE ?1 IN ('', agent) ORDER BY rowid DESC", (agent,))
        given = list(islice((each for each in map(Injection._make, rows) if in_reach(visit, each)), limit + 1))
        rows.close(force=True)
    memories = {memory.id: memory for memory in visit.store.memories.many({each.memory_id for each in given})}
    calls = []
    for _, group in groupby(given[:limit], lambda each: (each.at, each.agent, each.conversation, each.moment)):
        call = list(group)[::-1]
        entries = [
            injection(visit, each) | {"memory": previews.link(memory) if memory and visit.shows(memory) else None}
            for each in call
            for memory in [memories.get(each.memory_id)]
        ]
        calls.append(entries)
    return {"calls": calls, "more": limit < min(len(given), _MOST_LISTED), "limit": limit}


def figures(visit: RequestContext, arguments: Arguments) -> Json:
    """Recalls, helpful recalls and tokens: for each day, with or without any, and for each agent."""
    days, now = max(1, arguments.number("days", 30, most=KEPT_DAYS)), visit.store.now()
    with Activity(visit.store) as activity:
        found = stats.gather(visit.workspace, activity, visit.scopes(), days)
    today = date.fromtimestamp(now)
    dates = [(today - timedelta(days=ago)).isoformat() for ago in range(days, -1, -1)]
    return {
        "total": found.total._asdict(),
        "days": [{"date": day, **found.by_day.get(day, stats.Tally(0, 0, 0))._asdict()} for day in dates],
        "agents": [{"agent": visit.presenter.agent(name), **tally._asdict()} for name, tally in found.by_agent.items()],
        "memories": [
            previews.link(memory) | tally._asdict() for memory, tally in found.most_recalled if visit.shows(memory)
        ],
    }


def in_reach(visit: RequestContext, given: Injection) -> bool:
    """Whether the conversation was in a project that this reader may see."""
    if visit.workspace.for_agent:
        return given.scope == (visit.workspace.project.id if visit.workspace.project else "")
    return visit.reaches(given.scope)


def injection(visit: RequestContext, given: Injection) -> Json:
    return {
        "at": given.at,
        "agent": visit.presenter.agent(given.agent),
        "project": visit.presenter.project(given.scope),
        "conversation": visit.presenter.words(given.conversation) if visit.site.owned else "",
        "moment": given.moment,
        "approved": bool(given.approved),
        "characters": given.characters,
        "why": given.why,
    }


def try_prompt(visit: RequestContext, arguments: Arguments) -> Json:
    """Play the start of a conversation and its first prompt through the hooks' own code, which may change nothing."""
    prompt, agents = arguments.text("prompt"), registry.load()
    agent = agents.get(arguments.text("agent") or next(iter(agents), ""))
    if agent is None:
        raise BadInput(f"agent must be one of: {', '.join(agents)}.")
    if not prompt.strip() or len(prompt) > MAX_QUERY_CHARS:
        raise BadInput(f"Give a prompt of 1 to {MAX_QUERY_CHARS:,} characters.")
    folder, talk = _folder(visit, arguments.text("project")), secrets.token_hex(8)
    env = {**visit.site.env, "SKILLMEM_READONLY": "1"}
    with visit.site.resources() as resources:
        opening = EventHandler(resources, agent, Event(Moment.START, talk, folder, takes_context=True), env)
        briefing = opening.reply().context
        turn = EventHandler(
            resources, agent, Event(Moment.PROMPT, talk, folder, prompt=prompt, takes_context=True), env
        )
        context = turn.reply().context
        verdicts = explain(turn.workspace, resources.recaller(turn.workspace), Prompt(prompt))
        paused = turn.workspace.paused
    briefed, given = ({memory.slug for memory in each.injector.given} for each in (opening, turn))
    return {
        "context": context,
        "briefing": briefing,
        "paused": paused,
        "verdicts": [
            each._asdict() | {"injected": each.injected and each.slug in given, "briefed": each.slug in briefed}
            for each in verdicts
        ],
    }


def _folder(visit: RequestContext, scope: str) -> Path | None:
    """A folder of the project *scope*: a hook knows its project by the folder that it runs in."""
    here = visit.workspace.project
    if not scope or (here and scope == here.id):
        return visit.site.folder
    project = visit.store.projects.get(scope) if visit.reaches(scope) else None
    folder = next((each for each in visit.store.projects.folders(project) if each.is_dir()), None) if project else None
    if folder is None:
        raise NotFound("That project has no folder on this machine, so no hook would run in it.")
    return folder
