"""The rules in force: those that are like a new one, and those that do not fit at the start."""

from skillmem.memory import Content
from skillmem.render.json_views import Json
from skillmem.review import decisions, replacing
from skillmem.ui import listing, previews
from skillmem.ui.arguments import Arguments
from skillmem.ui.context import RequestContext


def nearest(request: RequestContext, arguments: Arguments) -> Json:
    """For each of `items`, a memory or a held write, list the similar rules in force."""
    return {"nearest": [_similar(request, _content(request, item)) for item in arguments.parts("items")]}


def left_out(request: RequestContext, arguments: Arguments) -> Json:
    return {"ids": listing.left_out(request)}


def _content(request: RequestContext, item: Arguments) -> Content | None:
    request.require_owner()
    if item.has("memory"):
        return request.memory(item.number("memory"))
    draft = decisions.held_draft(request.store.quarantine.get(item.text("held")))
    return draft and draft.content


def _similar(request: RequestContext, new: Content | None) -> list[Json]:
    if new is None:
        return []
    rules = replacing.nearest_rules(request.workspace, new)
    return [previews.memory(request, rule) | {"replaceable": replacing.may_replace(new, rule)} for rule in rules]
