"""What `recall` and `search` share."""

from skillmem.cli.context import Shell
from skillmem.cli.output import warn
from skillmem.hooks.resident import ranker
from skillmem.memory import Kind
from skillmem.read import views
from skillmem.read.results import Query, search
from skillmem.read.views import Json
from skillmem.recall.passages import excerpt
from skillmem.trust.frame import render


def find(shell: Shell, query: Query, characters: int, as_json: bool) -> tuple[Json, str]:
    """The results as JSON, with whole bodies, and as text, with *characters* of each."""
    library = shell.library
    ranking, found = search(library, ranker(library, shell.env), query)
    if ranking.limitation and not as_json:
        warn(ranking.limitation)
    document = {"mode": ranking.mode, "model": ranking.model, "limitation": ranking.limitation, "count": len(found)}
    if as_json:
        return document | {"results": [views.result(library, each) | {"score": score} for each, score in found]}, ""
    cards = [library.card(memory, excerpt(memory, query.text, characters)) for memory, _ in found]
    return document, render(cards) or "Nothing was found."


def only(kind: str | None) -> list[Kind] | None:
    return [Kind(kind)] if kind else None
