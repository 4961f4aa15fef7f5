"""What each agent was given and why, and what a prompt would be given now."""

import secrets
from datetime import date, timedelta
from itertools import groupby, islice
from pathlib import Path

from skillmem.agents import registry
from skillmem.agents.events import Event, Moment
from skillmem.errors import BadInput, NotFound
from skillmem.hooks.events import MAX_QUERY_CHARS, EventHandler
from skillmem.lifecycle.evidence import DAY
from skillmem.recall.inject import Tier, explain
from skillmem.recall.queries import Prompt
from skillmem.render import stats
from skillmem.render.json_views import Json
from skillmem.store.activity import KEPT_DAYS, Activity, Injection
from skillmem.ui import previews
from skillmem.ui.arguments import Arguments
from skillmem.ui.context import RequestContext

PAGE_SIZE = 100
_MAX_LISTED = 10_000


def recent(request: RequestContext, arguments: Arguments) -> Json:
    """List the injections of the last `days`, newest first. Those of one hook call stay together."""
    agent, limit = arguments.text("agent"), min(arguments.number("limit", PAGE_SIZE), _MAX_LISTED)
    since = request.store.now() - _days(arguments) * DAY
    with Activity(request.store) as activity:
        # What is out of reach is dropped afterwards, so only the owner's query can stop early.
        rows = activity.injections(agent=agent or None, since=since, limit=limit + 1 if request.site.owned else -1)
    given = list(islice((each for each in rows if in_reach(request, each)), limit + 1))
    memories = {memory.id: memory for memory in request.store.memories.many({each.memory_id for each in given})}
    calls = []
    for _, group in groupby(given[:limit], lambda each: (each.at, each.agent, each.conversation, each.moment)):
        call = list(group)[::-1]
        entries = [
            injection(request, each) | {"memory": previews.link(memory) if memory and request.shows(memory) else None}
            for each in call
            for memory in [memories.get(each.memory_id)]
        ]
        calls.append(entries)
    return {"calls": calls, "more": limit < min(len(given), _MAX_LISTED), "limit": limit}


def figures(request: RequestContext, arguments: Arguments) -> Json:
    """Count recalls, helpful recalls and tokens, for each day and for each agent."""
    days, now = _days(arguments), request.store.now()
    with Activity(request.store) as activity:
        found = stats.gather(request.workspace, activity, request.scopes(), days)
    today = date.fromtimestamp(now)
    dates = [(today - timedelta(days=ago)).isoformat() for ago in range(days, -1, -1)]
    return {
        "total": found.total._asdict(),
        "days": [{"date": day, **found.by_day.get(day, stats.Tally(0, 0, 0))._asdict()} for day in dates],
        "agents": [
            {"agent": request.presenter.agent(name), **tally._asdict()} for name, tally in found.by_agent.items()
        ],
        "memories": [
            previews.link(memory) | tally._asdict() for memory, tally in found.most_recalled if request.shows(memory)
        ],
    }


def _days(arguments: Arguments) -> int:
    return max(1, arguments.number("days", 30, maximum=KEPT_DAYS))


def in_reach(request: RequestContext, given: Injection) -> bool:
    """Return whether the conversation was in a project that this reader may see."""
    if request.workspace.for_agent:
        return given.scope == (request.workspace.project.id if request.workspace.project else "")
    return request.reaches(given.scope)


def injection(request: RequestContext, given: Injection) -> Json:
    return {
        "at": given.at,
        "agent": request.presenter.agent(given.agent),
        "project": request.presenter.project(given.scope),
        "conversation": request.presenter.words(given.conversation) if request.site.owned else "",
        "moment": given.moment,
        "approved": bool(given.approved),
        "characters": given.characters,
        "why": given.why,
    }


def try_prompt(request: RequestContext, arguments: Arguments) -> Json:
    """Run the hooks' own code, read-only, for the start of a conversation and its first prompt."""
    prompt, agents = arguments.text("prompt"), registry.load()
    agent = agents.get(arguments.text("agent") or next(iter(agents), ""))
    if agent is None:
        raise BadInput(f"agent must be one of: {', '.join(agents)}.")
    if not prompt.strip() or len(prompt) > MAX_QUERY_CHARS:
        raise BadInput(f"Give a prompt of 1 to {MAX_QUERY_CHARS:,} characters.")
    folder, talk = _folder(request, arguments.text("project")), secrets.token_hex(8)
    env = {**request.site.env, "SKILLMEM_READONLY": "1"}
    with request.site.resources() as resources:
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
            {
                "memory": previews.row(request, memory),
                "reason": each.reason,
                "injected": each.injected and each.slug in given,
                "pointer": each.tier is Tier.POINTER,
                "briefed": each.slug in briefed,
            }
            for each in verdicts
            if (memory := request.store.memories.get(each.memory_id)) and request.shows(memory)
        ],
    }


def _folder(request: RequestContext, scope: str) -> Path | None:
    """Return a folder of the project *scope*: a hook knows its project by the folder that it runs in."""
    here = request.workspace.project
    if not scope or (here and scope == here.id):
        return request.site.folder
    project = request.store.projects.get(scope) if request.reaches(scope) else None
    folder = (
        next((each for each in request.store.projects.folders(project) if each.is_dir()), None) if project else None
    )
    if folder is None:
        raise NotFound("That project has no folder on this machine, so no hook would run in it.")
    return folder
