"""List and search a store of any size, a page at a time."""

import re
from contextlib import closing
from enum import StrEnum
from itertools import islice
from typing import NamedTuple

from skillmem.lifecycle.evidence import DAY
from skillmem.lifecycle.strength import STALE_AFTER, Stage
from skillmem.memory import RECAP, Kind, Memory, Scope, State
from skillmem.recall.periods import Period
from skillmem.recall.search import Query, Ranking, rank, search
from skillmem.recall.terms import common
from skillmem.review import rule_budget
from skillmem.review.search_words import search_words
from skillmem.store import browsing
from skillmem.store.browsing import MemoryFilter
from skillmem.store.memories import Selection
from skillmem.ui.context import RequestContext

#: A search counts no further than this.
MAX_MATCHES = 500
#: It reads this many texts that hold the letters, to tell whole words from parts of words.
_MAX_CANDIDATES = 5000
_MAX_RANKED = 60
_MAX_RELATED = 5
_MAX_PARTIAL = 20
#: The letters of the scripts that put spaces between words.
_LETTER = "[0-9A-Za-z\u00c0-\u052f]"


class Trust(StrEnum):
    ANY = "any"
    APPROVED = "approved"
    UNAPPROVED = "unapproved"


class StateFilter(StrEnum):
    LIVE = "live"
    PINNED = "pinned"
    FADED = "faded"  #: stale or archived
    EXPIRED = "expired"
    RETIRED = "retired"
    SUPERSEDED = "superseded"
    ANY = "any"


class Subset(StrEnum):
    ANY = "any"
    RECAPS = "recaps"
    FILES = "files"  #: for certain files
    DENY = "deny"
    LEFT_OUT = "left-out"  #: rules that do not fit at the start of a conversation


class Filters(NamedTuple):
    scope: Scope | None = None
    agent: str | None = None
    kind: Kind | None = None
    trust: Trust = Trust.ANY
    state: StateFilter = StateFilter.LIVE
    subset: Subset = Subset.ANY
    period: Period = Period()


class Page(NamedTuple):
    memories: list[Memory]
    total: int  #: of all pages
    exact: bool = True  #: if not, there are more than that


class Found(NamedTuple):
    page: Page  #: those that hold every word
    related: list[Memory]  #: what else recall ranks highly
    partial: list[Memory]  #: those that hold a word only inside a longer one
    removed: int  #: how many retired or superseded memories hold every word
    ranking: Ranking


_REMOVED = (State.RETIRED, State.SUPERSEDED)
_STATES = {
    StateFilter.RETIRED: (State.RETIRED,),
    StateFilter.SUPERSEDED: (State.SUPERSEDED,),
    StateFilter.ANY: (State.LIVE, *_REMOVED),
}


def newest(request: RequestContext, filters: Filters, offset: int, limit: int) -> Page:
    wanted, store = _memory_filter(request, filters), request.store
    ids = browsing.newest(store, wanted, limit, offset)
    return Page(store.memories.many(ids), browsing.count(store, wanted))


def find(request: RequestContext, text: str, filters: Filters, offset: int, limit: int) -> Found:
    """Search by whole words, then by meaning, then by parts of words. Within each, recall's order holds."""
    store, wanted, words = request.store, _memory_filter(request, filters), search_words(text)
    ranking, ranked = _rank(request, text, filters)
    if wanted.among is not None:
        ranked = [each for each in ranked if each in wanted.among]
    allowed = set(browsing.newest(store, wanted._replace(among=ranked)))
    ranked = [each for each in ranked if each in allowed]
    whole, partial = _match(request, words, wanted._replace(among=ranked), wanted)
    places = {memory_id: place for place, memory_id in enumerate(ranked)}
    whole.sort(key=lambda each: places.get(each, len(places)))
    related = [each for each in ranked if each not in whole][:_MAX_RELATED]
    partial = [each for each in partial if each not in related][:_MAX_PARTIAL]
    removed: list[int] = []
    if filters.state is StateFilter.LIVE:
        removed, _ = _match(request, words, wanted._replace(selection=wanted.selection._replace(states=_REMOVED)))
    counted, many = whole[:MAX_MATCHES], store.memories.many
    page = Page(many(counted[offset : offset + limit]), len(counted), counted == whole)
    return Found(page, many(related), many(partial), len(removed), ranking)


def left_out(request: RequestContext) -> list[int]:
    """Return the rules that do not fit at the start of a conversation, in some project."""
    workspace = request.workspace
    name = f"left out of {workspace.settings.recall_briefing_budget}"
    return request.site.cached(
        name, workspace, lambda: [each.id for each in rule_budget.left_out(workspace, request.scopes())]
    )


def _match(request: RequestContext, words: list[str], *filters: MemoryFilter) -> tuple[list[int], list[int]]:
    """Return the memories that hold each of *words* whole, and those that hold one only inside a longer word.

    If none holds them whole, a word may be unfinished. Then the start of a word counts, unless it is a word itself.
    """
    texts: dict[int, str] = {}
    for wanted in filters:
        with closing(browsing.containing(request.store, wanted, words)) as rows:
            texts |= {row.id: row.text for row in islice(rows, _MAX_CANDIDATES)}

    def holding(patterns: list[str]) -> list[int]:
        searches = [re.compile(pattern, re.IGNORECASE).search for pattern in patterns]
        found = (memory_id for memory_id, text in texts.items() if all(each(text) for each in searches))
        return list(islice(found, MAX_MATCHES + 1))

    whole = holding([_word_pattern(word, finished=True) for word in words])
    whole = whole or holding([_word_pattern(word, finished=common(word.lower())) for word in words])
    matched = set(whole)
    return whole, [each for each in texts if each not in matched] if len(whole) <= MAX_MATCHES else []


def _word_pattern(word: str, *, finished: bool) -> str:
    start = f"(?<!{_LETTER})" if re.match(_LETTER, word) else ""
    end = f"(?!{_LETTER})" if finished and re.match(_LETTER, word[-1]) else ""
    return start + re.escape(word) + end


def _rank(request: RequestContext, text: str, filters: Filters) -> tuple[Ranking, list[int]]:
    scopes = [scope for scope in request.scopes() if filters.scope in (None, scope)]
    with request.site.resources() as resources:
        recaller = resources.recaller(resources.workspace(request.site.env, None))
        query = Query(text, scopes, [filters.kind] if filters.kind else None, _MAX_RANKED, *filters.period)
        ranking, found = search(request.workspace, lambda asked: rank(recaller, asked), query)
    return ranking, [memory.id for memory, _ in found]


def _memory_filter(request: RequestContext, filters: Filters) -> MemoryFilter:
    scopes = request.reach if filters.scope is None else [filters.scope] * request.reaches(filters.scope)
    selection = Selection(
        scopes,
        [filters.kind] if filters.kind else None,
        _STATES.get(filters.state, (State.LIVE,)),
        source=RECAP if filters.subset is Subset.RECAPS else None,
        since=filters.period.since,
        until=filters.period.until,
    )
    wanted = MemoryFilter(
        selection,
        filters.agent,
        pinned=filters.state is StateFilter.PINNED,
        has_files=filters.subset is Subset.FILES,
        denies=filters.subset is Subset.DENY,
        expired_at=request.store.now() if filters.state is StateFilter.EXPIRED else None,
        among=_approved(request) if filters.trust is Trust.APPROVED else None,
        without=_approved(request) if filters.trust is Trust.UNAPPROVED else None,
    )
    if filters.subset is Subset.LEFT_OUT:
        wanted = wanted._replace(among=left_out(request))
    return wanted._replace(among=_faded(request, wanted)) if filters.state is StateFilter.FADED else wanted


def _faded(request: RequestContext, wanted: MemoryFilter) -> list[int]:
    """Return the newest memories that have faded. That is computed, so SQL can only narrow the candidates."""
    store = request.store
    old = browsing.newest(store, wanted._replace(changed_before=browsing.active_day(store, STALE_AFTER - 1) * DAY))
    memories = filter(None, map(store.memories.get, old))
    faded = (each.id for each in memories if request.workspace.standing(each).stage is not Stage.ACTIVE)
    return list(islice(faded, _MAX_CANDIDATES))


def _approved(request: RequestContext) -> set[int]:
    """Return the approved memories, for the filter alone: each memory that is shown is checked afresh."""
    workspace = request.workspace
    claimed = workspace.store.memories.with_approvals
    return request.site.cached(
        "approved", workspace, lambda: {each.id for each in claimed() if workspace.approved(each)}
    )
