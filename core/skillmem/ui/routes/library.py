"""The list of memories, filtered and searched."""

from skillmem.memory import GLOBAL, Kind, Memory
from skillmem.recall.passages import excerpt
from skillmem.recall.periods import parse_period
from skillmem.render.json_views import Json
from skillmem.ui import listing, previews
from skillmem.ui.arguments import Arguments
from skillmem.ui.context import RequestContext
from skillmem.ui.listing import Filters, StateFilter, Subset, Trust

PAGE_SIZE = 50
_EXCERPT_CHARS = 200


def show(request: RequestContext, arguments: Arguments) -> Json:
    project, text, offset = arguments.text("project"), arguments.text("q").strip(), arguments.number("offset", 0)
    filters = Filters(
        scope=GLOBAL if project == previews.EVERY_PROJECT else project or None,
        agent=arguments.text("agent") or None,
        kind=arguments.choice("kind", Kind) if arguments.has("kind") else None,
        trust=arguments.choice("trust", Trust, Trust.ANY),
        state=arguments.choice("state", StateFilter, StateFilter.LIVE),
        subset=arguments.choice("only", Subset, Subset.ANY),
        period=parse_period(arguments.text("since"), arguments.text("until"), request.store.now()),
    )
    found = listing.find(request, text, filters, offset, PAGE_SIZE) if text else None
    page = found.page if found else listing.newest(request, filters, offset, PAGE_SIZE)

    def rows(memories: list[Memory]) -> list[Json]:
        return [previews.row(request, each, excerpt(each, text, _EXCERPT_CHARS) if text else None) for each in memories]

    return {
        "count": page.total,
        "exact": page.exact,
        "page": PAGE_SIZE,
        "words": request.presenter.words_to_mark(text),
        "items": rows(page.memories),
        "related": rows(found.related if found else []),
        "partial": rows(found.partial if found else []),
        "removed": found.removed if found else 0,
        "limitation": found and found.ranking.limitation,
    }
