"""Run a ranked search, or find the memories that come near a cue."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cache, partial
from typing import TYPE_CHECKING, TypeVar

import apsw

from skillmem.home import Home
from skillmem.lifecycle.outcomes import is_lesson
from skillmem.memory import RECAP, Content, Kind, Memory, Scope, State
from skillmem.recall import gate, index, paths, queries
from skillmem.recall.lexical import LexicalSearch
from skillmem.recall.models import TURNED_OFF, Models, names
from skillmem.recall.passages import SHIFT
from skillmem.recall.queries import Command, Cue, Eligible, Failure, Files, Hit, Prompt, Question
from skillmem.recall.ranking import Match, prefetch, rank
from skillmem.recall.reach import Reach
from skillmem.recall.terms import query_terms
from skillmem.store import Store

if TYPE_CHECKING:
    from skillmem.recall.semantic import SemanticSearch

_MAX_QUERY_CHARS = 4000
#: The most matches that are looked through for eligible ones.
_MAX_MATCHES = 64
_NOT_NOTES = [kind for kind in Kind if kind is not Kind.NOTE]
_Answer = TypeVar("_Answer")


def _any(memory: object) -> bool:
    return True


class Recaller:
    """Searches the store, for one thread at a time. It sees what other processes write, and never downloads."""

    def __init__(self, store: Store, home: Home, semantic: bool, models: Models | None = None) -> None:
        self._store, self._semantic = store, semantic
        self.models = models or Models(home)
        self._words = LexicalSearch(store, index.UNREAD)
        self._meaning: SemanticSearch | None = None

    @property
    def limitation(self) -> str | None:
        """Why vectors are off, and the fix."""
        if not self._semantic:
            return TURNED_OFF
        return self.models.limitation() or (self._meaning.trouble if self._meaning else None)

    @property
    def mode(self) -> str:
        return "words" if self.limitation else "hybrid"

    @property
    def model(self) -> str | None:
        return None if self.limitation else names(self.models.usable())

    def warm(self) -> None:
        """Load now what the first prompt would otherwise wait for."""
        self._read_index()
        self._words.weight("warm")
        if meaning := self._begin(Reach(())):
            meaning.warm()

    def close(self) -> None:
        """Close what was opened here. The store stays open."""
        if self._meaning:
            self._meaning.close()

    def search(
        self, query: str, scopes: Collection[Scope] | None, *, kinds: Collection[Kind] | None = None, limit: int
    ) -> list[Hit]:
        """The best matches, relevant or not."""
        matches = self.matches(Question(query, typed=True), reach := Reach(scopes, kinds), limit)
        load = self._loader(reach, _any)
        return [Hit(memory, each.score, "") for each in matches if (memory := load(each.memory_id))][:limit]

    def matches(self, question: Question, reach: Reach, limit: int) -> list[Match]:
        """Rank the memories in *reach*, with no gate."""
        if not any(map(str.isalnum, question.text[:_MAX_QUERY_CHARS])):
            return []
        return self._with_index(lambda: rank(question, self._words, self._begin(reach), reach, limit), hurried=False)

    def near(
        self, cue: Cue, scopes: Collection[Scope] | None, eligible: Eligible = _any, *, hurried: bool = True
    ) -> list[Hit]:
        """The *eligible* memories that come near *cue*, each with its chance of being needed, best first.

        When *hurried*, as in a hook, a large index is not rebuilt.
        """
        return self._with_index(partial(self._near, cue, scopes, eligible), hurried=hurried)

    def relevant(self, cue: Cue, scopes: Collection[Scope] | None) -> list[Hit]:
        """Those of `near` that deserve at least a pointer."""
        return [hit for hit in self.near(cue, scopes) if hit.score >= gate.POINTER]

    def judge(
        self,
        cue: Prompt | Failure,
        scopes: Collection[Scope] | None,
        load: gate.Load | None = None,
        only: list[int] | None = None,
    ) -> list[gate.Judgement]:
        """Run the relevance gate on each question in *cue*. Memories that *load* does not return are skipped."""
        reach = Reach(scopes, None, only)
        asked = queries.of_prompt(cue.text) if isinstance(cue, Prompt) else queries.of_failure(cue.output)
        asked, load = list(filter(gate.worth_asking, asked)), load or self._loader(reach, _any)
        self._read_index(hurried=True)
        if not asked or not (memories := self._words.memories(reach)):
            return []
        meaning, judgements = self._begin(reach), list[gate.Judgement]()
        long = len(asked[0].text) > gate.LONG_CHARS and not asked[0].error

        def best(question: Question, within: Reach, meaning: SemanticSearch | None) -> tuple[list[Match], list[Match]]:
            """The best matches that are not recaps, and those that are."""
            written, recaps = list[Match](), list[Match]()
            for match in rank(question, self._words, meaning, within, gate.CANDIDATES)[:_MAX_MATCHES]:
                memory = load(match.memory_id)
                # A lesson is about a command that failed, and any long request has its few words.
                if memory and not (long and not question.error and is_lesson(memory)):
                    (recaps if memory.provenance.source == RECAP else written).append(match)
                if len(written) + len(recaps) == gate.CANDIDATES:
                    break
            return written, recaps

        # Recaps are long and many, so they would crowd out the skills and rules. Those then get a search of their own.
        others = Reach(scopes, _NOT_NOTES, only)
        if long:
            # Only the start of a long prompt is embedded. Meanwhile words find what a later sentence or an error names.
            if meaning:
                prefetch(asked[0], meaning)
            has_recaps = self._store.memories.has_source(RECAP, scopes)
            if self._words.memories(within := others if has_recaps else reach):
                for question in asked if meaning or has_recaps else asked[1:]:
                    judgements += gate.judge(best(question, within, None)[0], memories, load, recaps=False)
        for question in asked[:1] if long else asked:
            written, recaps = best(question, reach, meaning)
            if recaps and not long and self._words.memories(others):
                merged = {each.memory_id: each for each in (*written, *best(question, others, meaning)[0])}
                written = sorted(merged.values(), key=lambda each: -each.score)
            judgements += gate.judge(written, memories, load, recaps=False)
            judgements += gate.judge(recaps, memories, load, recaps=True)
        return sorted(judgements, key=lambda each: -each.chance)

    def similar(self, content: Content, limit: int = 5) -> list[Memory]:
        """Other live memories of the same scope that share its rarest words, closest first. It loads no model."""
        self._read_index()
        weights = self._words.weigh(query_terms(f"{content.title}\n{content.body[:_MAX_QUERY_CHARS]}"))
        nearest = self._words.nearest(weights, Reach([content.scope]), 2 * limit)
        found = dict.fromkeys(each >> SHIFT for each in nearest)
        return [memory for memory in self._store.memories.many(found) if memory.slug != content.slug][:limit]

    def _with_index(self, ask: Callable[[], _Answer], *, hurried: bool) -> _Answer:
        """Call *ask* with the index as it is now. One that is missing, old or damaged is built again."""
        try:
            self._read_index(hurried=hurried)
            return ask()
        except apsw.Error as error:
            if not index.damaged(error):
                raise
        index.rebuild(self._store, hurried=hurried)
        self._read_index()
        return ask()

    def _near(self, cue: Cue, scopes: Collection[Scope] | None, eligible: Eligible) -> list[Hit]:
        if isinstance(cue, Files):
            return paths.recall(self._store, cue, scopes, eligible)
        if isinstance(cue, Command):
            from skillmem.recall import commands

            return commands.recall(self._store, cue.line, scopes, eligible)
        reach, hits = Reach(scopes), dict[int, Hit]()
        load = self._loader(reach, eligible)
        for each in self.judge(cue, scopes, load):
            if (memory := load(each.match.memory_id)) and memory.id not in hits:
                focus = each.match.question.text
                hits[memory.id] = Hit(memory, each.chance, gate.describe(each), focus, gate.figures(each))
        return list(hits.values())

    def _loader(self, reach: Reach, eligible: Eligible) -> gate.Load:
        """Check each match against its row: the vectors may be a write behind it."""

        @cache
        def load(memory_id: int) -> Memory | None:
            memory = self._store.memories.get(memory_id)
            if memory and memory.state is State.LIVE and reach.holds(memory.scope, memory.kind) and eligible(memory):
                return memory
            return None

        return load

    def _read_index(self, *, hurried: bool = False) -> None:
        totals = index.ensure(self._store, hurried=hurried)
        if self._words.totals != totals:
            self._words = LexicalSearch(self._store, totals)

    def _begin(self, reach: Reach) -> SemanticSearch | None:
        if not self._semantic:
            return None
        if self._meaning is None:
            from skillmem.recall.semantic import SemanticSearch

            self._meaning = SemanticSearch(self._store, self.models)
        usable = self._meaning.begin(reach, bool(self._words.totals.foreign))
        return self._meaning if usable else None
