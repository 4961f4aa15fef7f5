"""Listing and searching a store of any size, a page at a time."""

import json
import re
from collections.abc import Iterator
from contextlib import closing
from enum import StrEnum
from itertools import islice
from typing import Any, NamedTuple

from skillmem.lifecycle.evidence import DAY
from skillmem.lifecycle.strength import STALE_AFTER, Stage
from skillmem.memory import Kind, Memory, Scope
from skillmem.recall.search import Query, Ranking, rank, search
from skillmem.ui.context import RequestContext

#: A search counts no further than this.
MOST_MATCHES = 500
_RANKED = 60
_RELATED = 5
_MOST_WORDS = 8


class Trust(StrEnum):
    ANY = "any"
    APPROVED = "approved"
    UNAPPROVED = "unapproved"


class Life(StrEnum):
    LIVE = "live"
    PINNED = "pinned"
    FADED = "faded"  #: stale or archived
    EXPIRED = "expired"
    RETIRED = "retired"
    SUPERSEDED = "superseded"
    ANY = "any"


class Filters(NamedTuple):
    scope: Scope | None = None
    agent: str | None = None
    kind: Kind | None = None
    trust: Trust = Trust.ANY
    life: Life = Life.LIVE


class Page(NamedTuple):
    memories: list[Memory]
    total: int  #: of all pages
    exact: bool = True  #: if not, there are more than that


class Found(NamedTuple):
    page: Page  #: those that hold every word
    related: list[Memory]  #: what else recall ranks highly
    ranking: Ranking


_LIVES = {
    Life.LIVE: "state = 'live'",
    Life.PINNED: "state = 'live' AND pinned",
    Life.FADED: "state = 'live' AND updated_at < :faded_before",
    Life.EXPIRED: "state = 'live' AND expires_at <= :now",
    Life.RETIRED: "state = 'retired'",
    Life.SUPERSEDED: "state = 'superseded'",
    Life.ANY: "state IN ('live', 'retired', 'superseded')",
}


def listing(visit: RequestContext, filters: Filters, offset: int, limit: int) -> Page:
    """Newest first."""
    condition, bindings = _condition(visit, filters)
    db, newest = visit.store.db, f"SELECT id FROM memories WHERE {condition} ORDER BY updated_at DESC, id DESC"
    if filters.life is Life.FADED:
        return _page(visit, _matching(visit, filters, newest, bindings), offset, limit)
    rows = db.execute(f"{newest} LIMIT :limit OFFSET :offset", bindings | {"limit": limit, "offset": offset})
    return Page(visit.store.memories.many([memory_id for (memory_id,) in rows]), count(visit, filters))


def count(visit: RequestContext, filters: Filters) -> int:
    condition, bindings = _condition(visit, filters)
    return int(visit.store.db.execute(f"SELECT count(*) FROM memories WHERE {condition}", bindings).get)


def find(visit: RequestContext, text: str, filters: Filters, offset: int, limit: int) -> Found:
    """Recall ranks whole words of live memories. Half a word, or a retired memory, is found by its letters."""
    ranking, ranked = _ranked(visit, text, filters)
    condition, bindings = _condition(visit, filters)
    holds_words, patterns = _holds(text)
    bindings |= patterns | {"ranked": json.dumps(ranked)}

    def among_ranked(condition: str) -> list[int]:
        query = (
            f"SELECT memories.id FROM json_each(:ranked) CROSS JOIN memories ON memories.id = value WHERE {condition}"
        )
        return _matching(visit, filters, f"{query} ORDER BY json_each.key", bindings)

    best = among_ranked(f"{condition} AND {holds_words}")
    # One pass over the table in its own order is several times quicker than going through an index.
    scan = f"SELECT id FROM memories NOT INDEXED WHERE {condition} AND {holds_words} ORDER BY id DESC"
    matches = list(dict.fromkeys([*best, *_matching(visit, filters, scan, bindings)]))
    related = [memory_id for memory_id in among_ranked(condition) if memory_id not in best]
    return Found(_page(visit, matches, offset, limit), visit.store.memories.many(related[:_RELATED]), ranking)


def _ranked(visit: RequestContext, text: str, filters: Filters) -> tuple[Ranking, list[int]]:
    scopes = [scope for scope in visit.scopes() if filters.scope in (None, scope)]
    with visit.site.resources() as resources:
        recaller = resources.recaller(resources.workspace(visit.site.env, None))
        query = Query(text, scopes, [filters.kind] if filters.kind else None, _RANKED)
        ranking, found = search(visit.workspace, lambda asked: rank(recaller, asked), query)
    return ranking, [memory.id for memory, _ in found]


def _page(visit: RequestContext, ids: list[int], offset: int, limit: int) -> Page:
    counted = ids[:MOST_MATCHES]
    return Page(visit.store.memories.many(counted[offset : offset + limit]), len(counted), counted == ids)


def _matching(visit: RequestContext, filters: Filters, query: str, bindings: dict[str, Any]) -> list[int]:
    """The first ids that *query* gives. Fading is computed, so SQL can only narrow the candidates."""
    with closing(visit.store.db.execute(query, bindings)) as rows:
        ids: Iterator[int] = (memory_id for (memory_id,) in rows)
        if filters.life is Life.FADED:
            ids = (memory_id for memory_id in ids if _faded(visit, memory_id))
        return list(islice(ids, MOST_MATCHES + 1))


def _faded(visit: RequestContext, memory_id: int) -> bool:
    memory = visit.store.memories.get(memory_id)
    return memory is not None and visit.workspace.standing(memory).stage is not Stage.ACTIVE


def _condition(visit: RequestContext, filters: Filters) -> tuple[str, dict[str, Any]]:
    clauses = [_LIVES[filters.life]]
    bindings: dict[str, Any] = {"now": visit.store.now()}
    for column in ("scope", "agent", "kind"):
        if (value := getattr(filters, column)) is not None:
            clauses.append(f"{column} = :{column}")
            bindings[column] = str(value)
    if visit.reach is not None:
        clauses.append("scope IN (SELECT value FROM json_each(:reach))")
        bindings["reach"] = json.dumps(visit.reach)
    if filters.trust is not Trust.ANY:
        test = "IN" if filters.trust is Trust.APPROVED else "NOT IN"
        clauses.append(f"memories.id {test} (SELECT value FROM json_each(:approved))")
        bindings["approved"] = visit.site.counted("approved", visit.workspace, lambda: json.dumps(_approved(visit)))
    if filters.life is Life.FADED:
        days = "SELECT day FROM active_days WHERE scope = '' ORDER BY day DESC LIMIT 1 OFFSET ?"
        bindings["faded_before"] = (visit.store.db.execute(days, (STALE_AFTER - 1,)).get or 0) * DAY
    return " AND ".join(clauses), bindings


def _approved(visit: RequestContext) -> list[int]:
    """For the filter alone: each memory that is shown is checked afresh."""
    claimed = list(visit.store.memories.where("id IN (SELECT memory_id FROM approvals)"))
    return [memory.id for memory in claimed if visit.workspace.approved(memory)]


def _holds(text: str) -> tuple[str, dict[str, str]]:
    """SQL that asks for each word of *text* somewhere in a memory, in either case."""
    clauses, patterns = [], {}
    for number, word in enumerate(text.replace("\0", " ").split()[:_MOST_WORDS]):
        if word.isascii():
            test, pattern = f"LIKE :word{number} ESCAPE '\\'", "%" + re.sub(r"[%_\\]", r"\\\g<0>", word[:200]) + "%"
        else:  # LIKE folds the case of ASCII alone
            test, pattern = f"GLOB :word{number}", f"*{''.join(map(_either_case, word[:200]))}*"
        columns = ("slug", "title", "tags", "topics", "files", "body")
        clauses.append(f"({' OR '.join(f'{column} {test}' for column in columns)})")
        patterns[f"word{number}"] = pattern
    return " AND ".join(clauses) or "0", patterns


def _either_case(character: str) -> str:
    cases = {case for case in (character, character.lower(), character.upper()) if len(case) == 1}
    return f"[{''.join(sorted(cases))}]" if len(cases) > 1 or character in "*?[" else character
