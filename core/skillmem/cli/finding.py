"""The search that the `recall` and `search` commands share."""

from skillmem.cli.context import CliContext
from skillmem.cli.output import warn
from skillmem.memory import Kind
from skillmem.recall.passages import excerpt
from skillmem.recall.search import Query, search
from skillmem.render import json_views
from skillmem.render.json_views import Json
from skillmem.resident import ranker
from skillmem.trust.frame import render


def find(cli: CliContext, query: Query, characters: int, as_json: bool) -> tuple[Json, str]:
    """The results as JSON, with whole bodies, and as text, with *characters* of each."""
    workspace = cli.workspace
    ranking, found = search(workspace, ranker(workspace, cli.env), query)
    if ranking.limitation and not as_json:
        warn(ranking.limitation)
    document = {"mode": ranking.mode, "model": ranking.model, "limitation": ranking.limitation, "count": len(found)}
    if as_json:
        return document | {
            "results": [json_views.result(workspace, each) | {"score": score} for each, score in found]
        }, ""
    cards = [workspace.card(memory, excerpt(memory, query.text, characters)) for memory, _ in found]
    return document, render(cards) or "Nothing was found."


def only(kind: str | None) -> list[Kind] | None:
    return [Kind(kind)] if kind else None
