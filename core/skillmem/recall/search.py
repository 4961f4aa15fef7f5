"""Search on request, for the CLI, the MCP tools and the API. No relevance gate applies."""

from collections.abc import Callable
from typing import NamedTuple

from skillmem.errors import BadInput
from skillmem.lifecycle.strength import Strength
from skillmem.memory import Kind, Memory, Scope
from skillmem.recall.engine import Recaller
from skillmem.recall.queries import Question
from skillmem.recall.reach import Reach
from skillmem.store.memories import Selection
from skillmem.text import replace_surrogates
from skillmem.workspace import Workspace

MAX_QUERY_CHARS = 100_000
#: A strength of 2 adds 11% to a score and one of 0.5 takes off 10%: enough to order near-equal matches, and no more.
STRENGTH_EXPONENT = 0.15
#: Extra results to ask for, because strength reorders them and expired ones are dropped: first a few, then many.
_SPARE = (10, 1000)


class Query(NamedTuple):
    text: str
    scopes: list[Scope]
    kinds: list[Kind] | None
    limit: int
    since: int | None = None  #: as in `periods.Period`
    until: int | None = None
    only: list[int] | None = None  #: the memories of that period, which `search` fills in for the ranker


class Ranking(NamedTuple):
    """Ids and scores only, so that the resident can send it."""

    mode: str
    model: str | None
    limitation: str | None
    scores: list[tuple[int, float]]


class Results(NamedTuple):
    ranking: Ranking
    found: list[tuple[Memory, float]]


Ranker = Callable[[Query], Ranking]


def rank(recaller: Recaller, query: Query) -> Ranking:
    reach = Reach(query.scopes, query.kinds, query.only)
    matches = recaller.matches(Question(query.text, typed=True), reach, query.limit)
    scores = [(match.memory_id, float(match.score)) for match in matches[: query.limit]]
    return Ranking(recaller.mode, recaller.model, recaller.limitation, scores)


def weighted(score: float, standing: Strength) -> float:
    return float(score + abs(score) * (standing.strength**STRENGTH_EXPONENT - 1))


def search(workspace: Workspace, ranker: Ranker, query: Query) -> Results:
    """Run *query*. Archived and failing memories are found too, and marked when shown. Expired ones are not."""
    if len(query.text) > MAX_QUERY_CHARS:
        raise BadInput(f"The query has {len(query.text):,} characters; the limit is {MAX_QUERY_CHARS:,}.")
    text = replace_surrogates(query.text)
    now = workspace.store.now()
    if query.since is not None or query.until is not None:
        period = Selection(query.scopes, query.kinds, since=query.since, until=query.until)
        query = query._replace(only=workspace.store.memories.ids(period))
    for spare in _SPARE:
        ranking = ranker(query._replace(text=text, limit=query.limit + spare))
        scores = dict(ranking.scores)
        ranked = workspace.store.memories.many(scores)
        memories = [each for each in ranked if each.current(now) and each.scope in query.scopes]
        if len(memories) >= query.limit or len(scores) < query.limit + spare:
            break
    found = [(memory, round(weighted(scores[memory.id], workspace.standing(memory)), 4)) for memory in memories]
    return Results(ranking, sorted(found, key=lambda pair: -pair[1])[: query.limit])
