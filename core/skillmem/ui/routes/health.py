"""What `doctor` finds, and the audit log."""

from skillmem.doctor import agents as doctor_agents
from skillmem.doctor.checks import examine
from skillmem.render.json_views import Json
from skillmem.review import audit
from skillmem.review.audit import AuditEvent
from skillmem.trust.escaping import visible
from skillmem.ui import previews
from skillmem.ui.arguments import Arguments
from skillmem.ui.context import RequestContext, WebSite

PAGE_SIZE = 50
_MAX_ENTRIES = 5000
#: The details that are our own fixed words.
_NOTES = ("route", "outcome", "change", "judge", "firewall_fault")


def doctor(site: WebSite) -> Json:
    checks = examine(site.home, site.env, site.folder, for_agent=site.for_agent)
    agents = doctor_agents.rows(site.home, site.env)
    return {
        "checks": [dict(zip(("name", "level", "detail", "fix"), map(visible, check), strict=True)) for check in checks],
        "agents": [
            {name: getattr(row, name) for name in ("title", "found", "wired", "approved", "last_recall", "broken")}
            | {
                "remarks": [visible(text) for text in (*row.problems, row.last_error) if text],
                "fix": visible(row.cure),
            }
            for row in agents
        ],
    }


def log(request: RequestContext, arguments: Arguments) -> Json:
    """List the audit log, newest first. With `q`, show when and how that text got in."""
    limit = min(arguments.number("limit", PAGE_SIZE), _MAX_ENTRIES)
    events = audit.events(request.workspace, arguments.text("q").strip() or None, tail=limit + 1)[::-1]
    shown = [event for event in events[:limit] if event.memory is None or request.reaches(event.memory.scope)]
    return {
        "items": [_entry(request, event) for event in shown],
        "more": limit < min(len(events), _MAX_ENTRIES),
        "limit": limit,
    }


def _entry(request: RequestContext, event: AuditEvent) -> Json:
    entry, details = event.entry, event.entry.details
    return {
        "seq": entry.seq,
        "at": entry.at,
        "event": entry.event,
        "origin": entry.origin,
        "agent": request.presenter.agent(event.writer.get("agent", "")),
        "memory": event.memory and previews.link(event.memory),
        "held": event.held_id,
        "digest": entry.digest,
        "notes": [*details.get("findings", []), *(f"{name}: {details[name]}" for name in _NOTES if name in details)],
    }
