"""The list of memories, filtered and searched."""

from skillmem.memory import GLOBAL, Kind
from skillmem.recall.passages import excerpt
from skillmem.render.json_views import Json
from skillmem.ui import listing, previews
from skillmem.ui.arguments import Arguments
from skillmem.ui.context import RequestContext
from skillmem.ui.listing import Filters, Life, Trust

PAGE = 50
#: Stands for the global scope where a project's id is asked for.
EVERY_PROJECT = "global"


def show(visit: RequestContext, arguments: Arguments) -> Json:
    project, text, offset = arguments.text("project"), arguments.text("q").strip(), arguments.number("offset", 0)
    filters = Filters(
        scope=GLOBAL if project == EVERY_PROJECT else project or None,
        agent=arguments.text("agent") or None,
        kind=arguments.choice("kind", Kind) if arguments.has("kind") else None,
        trust=arguments.choice("trust", Trust, Trust.ANY),
        life=arguments.choice("state", Life, Life.LIVE),
    )
    if text:
        page, related, ranking = listing.find(visit, text, filters, offset, PAGE)
    else:
        page, related, ranking = listing.listing(visit, filters, offset, PAGE), [], None
    items, nearby = (
        [previews.row(visit, memory, excerpt(memory, text, 200) if text else None) for memory in memories]
        for memories in (page.memories, related)
    )
    return {
        "count": page.total,
        "exact": page.exact,
        "page": PAGE,
        "items": items,
        "related": nearby,
        "limitation": ranking and ranking.limitation,
    }
