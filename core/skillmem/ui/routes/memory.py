"""One memory's page: its text, its history, its strength over time, and its trail."""

from itertools import pairwise

from skillmem.capture.provenance import trail
from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import DAY
from skillmem.lifecycle.strength import CEILING, standing
from skillmem.memory import Memory
from skillmem.recall.passages import excerpt
from skillmem.render.json_views import Json
from skillmem.store.memories import Version
from skillmem.trust.frame import safe_slug
from skillmem.ui import previews
from skillmem.ui.arguments import Arguments
from skillmem.ui.context import RequestContext
from skillmem.ui.routes.activity import in_reach, injection
from skillmem.ui.size_limits import take_within_limits

_SAMPLES = 60
_MATCH_CHARS = 800
_MAX_EVENTS = 100
_MAX_VERSIONS = 30
_MAX_INJECTIONS = 50


def show(request: RequestContext, arguments: Arguments) -> Json:
    memory = request.memory(arguments.number("id"))
    successor = request.store.memories.get(memory.superseded_by) if memory.superseded_by else None
    # A memory that was moved does not bring along the texts of a project that is out of reach.
    earlier = [version for version in request.store.memories.history(memory) if request.reaches(version.content.scope)]
    return {
        "memory": previews.memory(request, memory),
        "match": _match(request, memory, arguments.text("q")),
        "proposals": [proposal.id for proposal in request.store.proposals.waiting(memory)],
        "successor": previews.link(successor) if successor and request.shows(successor) else None,
        "history": _history(request, memory, earlier),
        "strength": _strength(request, memory),
        "trail": _trail(request, memory, earlier),
    }


def _match(request: RequestContext, memory: Memory, query: str) -> Json | None:
    """Return the part of a long text, such as a recap, that matches *query*."""
    if not query.strip() or len(memory.body) <= _MATCH_CHARS:
        return None
    presenter = request.presenter
    return {"words": presenter.words_to_mark(query), "text": presenter.passage(excerpt(memory, query, _MATCH_CHARS))}


def _history(request: RequestContext, memory: Memory, earlier: list[Version]) -> list[Json]:
    """Return the latest changes, newest first."""
    present = Version(memory.version, memory.content, memory.provenance, memory.updated_at, 0, "")
    return take_within_limits(
        {
            "version": new.number,
            "at": old.replaced_at,
            "reason": request.presenter.words(old.reason),
            "by": old.replaced_by,
            "provenance": request.presenter.provenance(new.provenance),
            "difference": request.presenter.difference(old.content, new.content),
        }
        for old, new in list(pairwise([*earlier, present]))[::-1][:_MAX_VERSIONS]
    )


def _strength(request: RequestContext, memory: Memory) -> Json:
    """Return the strength at even intervals, and on either side of each piece of evidence."""
    now, approved = request.store.now(), request.workspace.approved(memory)
    start = min(memory.created_at, now - DAY)
    seen = [item for item in evidence.about(request.store, memory) if start <= item.at <= now][-_MAX_EVENTS:]
    born = min(memory.created_at, now)
    times = {born + (now - born) * step // _SAMPLES for step in range(_SAMPLES + 1)}
    times |= {max(born, item.at - before) for item in seen for before in (0, 1)}
    values = {at: standing(request.store, memory, approved=approved, at=at).strength for at in sorted(times)}
    return {
        "from": start,
        "until": now,
        "ceiling": CEILING,
        "points": list(values.items()),
        "evidence": [{"at": item.at, "sign": item.kind, "strength": values[max(born, item.at)]} for item in seen],
    }


def _trail(request: RequestContext, memory: Memory, earlier: list[Version]) -> Json:
    found, presenter = trail(request.workspace, memory), request.presenter
    numbers = {memory.version, *(version.number for version in earlier)}
    writings = [
        {"at": at, "event": "written", "version": number, "by": by, "provenance": presenter.provenance(source)}
        for number, at, source, by in reversed(found.writings)
        if number in numbers
    ]
    # Within one second: an approval ends, the memory is removed, a text is written, and that is approved.
    ends = [{"at": each.at, "event": each.event} for each in found.decisions if each.event != "approved"]
    removals = [{"at": at, "event": event, "by": by} for at, event, by in found.removals]
    approvals = [{"at": each.at, "event": each.event} for each in found.decisions if each.event == "approved"]
    steps: list[Json] = [*ends, *removals, *writings, *approvals]
    given = [each for each in found.injections if in_reach(request, each)]
    return {
        "steps": sorted(steps, key=lambda step: step["at"])[-_MAX_EVENTS:],
        "indirect": [
            {"address": presenter.words(address), "through": safe_slug(through)}
            for address, through in found.sources[:_MAX_EVENTS]
            if through
        ],
        "injected": len(given),
        "injections": [injection(request, each) for each in given[:_MAX_INJECTIONS]],
    }
