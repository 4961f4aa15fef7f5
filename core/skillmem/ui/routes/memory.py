"""One memory's page: its text, its history, its strength over time, and its trail."""

from itertools import pairwise

from skillmem.capture.provenance import trail
from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import DAY
from skillmem.lifecycle.strength import CEILING, standing
from skillmem.memory import Memory
from skillmem.render.json_views import Json
from skillmem.store.memories import Version
from skillmem.trust.frame import safe_slug
from skillmem.ui import previews
from skillmem.ui.arguments import Arguments
from skillmem.ui.context import RequestContext
from skillmem.ui.routes.activity import in_reach, injection
from skillmem.ui.size_limits import portion

_SAMPLES = 60
_MOST_EVENTS = 100
_MOST_VERSIONS = 30
_MOST_INJECTIONS = 50


def show(visit: RequestContext, arguments: Arguments) -> Json:
    memory = visit.memory(arguments.number("id"))
    successor = visit.store.memories.get(memory.superseded_by) if memory.superseded_by else None
    # A memory that was moved does not bring along the texts of a project that is out of reach.
    earlier = [version for version in visit.store.memories.history(memory) if visit.reaches(version.content.scope)]
    return {
        "memory": previews.memory(visit, memory),
        "successor": previews.link(successor) if successor and visit.shows(successor) else None,
        "history": _history(visit, memory, earlier),
        "strength": _strength(visit, memory),
        "trail": _trail(visit, memory, earlier),
    }


def _history(visit: RequestContext, memory: Memory, earlier: list[Version]) -> list[Json]:
    """The latest changes, newest first."""
    present = Version(memory.version, memory.content, memory.provenance, memory.updated_at, 0, "")
    return portion(
        {
            "version": new.number,
            "at": old.replaced_at,
            "reason": visit.presenter.words(old.reason),
            "provenance": visit.presenter.provenance(new.provenance),
            "difference": visit.presenter.difference(old.content, new.content),
        }
        for old, new in list(pairwise([*earlier, present]))[::-1][:_MOST_VERSIONS]
    )


def _strength(visit: RequestContext, memory: Memory) -> Json:
    """Evenly spaced samples, and one on either side of each piece of evidence."""
    now, approved = visit.store.now(), visit.workspace.approved(memory)
    start = min(memory.created_at, now - DAY)
    seen = [item for item in evidence.about(visit.store, memory) if start <= item.at <= now][-_MOST_EVENTS:]
    born = min(memory.created_at, now)
    times = {born + (now - born) * step // _SAMPLES for step in range(_SAMPLES + 1)}
    times |= {max(born, item.at - before) for item in seen for before in (0, 1)}
    values = {at: standing(visit.store, memory, approved=approved, at=at).strength for at in sorted(times)}
    return {
        "from": start,
        "until": now,
        "ceiling": CEILING,
        "points": list(values.items()),
        "evidence": [{"at": item.at, "sign": item.sign, "strength": values[max(born, item.at)]} for item in seen],
    }


def _trail(visit: RequestContext, memory: Memory, earlier: list[Version]) -> Json:
    found, presenter = trail(visit.workspace, memory), visit.presenter
    numbers = {memory.version, *(version.number for version in earlier)}
    writings = [
        {"at": at, "event": "written", "version": number, "provenance": presenter.provenance(source)}
        for number, at, source, _ in reversed(found.writings)
        if number in numbers
    ]
    # Within one second, an edit ends the old approval, and a new one can only follow it.
    ends = [{"at": each.at, "event": each.event} for each in found.decisions if each.event != "approved"]
    approvals = [{"at": each.at, "event": each.event} for each in found.decisions if each.event == "approved"]
    steps: list[Json] = [*ends, *writings, *approvals]
    given = [each for each in found.injections if in_reach(visit, each)]
    return {
        "steps": sorted(steps, key=lambda step: step["at"])[-_MOST_EVENTS:],
        "indirect": [
            {"address": presenter.words(address), "through": safe_slug(through)}
            for address, through in found.sources[:_MOST_EVENTS]
            if through
        ],
        "injected": len(given),
        "injections": [injection(visit, each) for each in given[:_MOST_INJECTIONS]],
    }
