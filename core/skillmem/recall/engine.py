"""Recall's front: ranked search, and the gated answer to a cue."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cache, partial
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

import apsw

from skillmem.home import Home
from skillmem.memory import Content, Kind, Memory, Scope, State
from skillmem.recall import gate, index, paths, queries
from skillmem.recall.lexical import LexicalSearch
from skillmem.recall.models import TURNED_OFF, Models, names
from skillmem.recall.passages import SHIFT
from skillmem.recall.queries import Command, Cue, Eligible, Failure, Files, Hit, Prompt, Question
from skillmem.recall.ranking import Match, rank
from skillmem.recall.reach import Reach
from skillmem.recall.terms import query_terms
from skillmem.store import Store

if TYPE_CHECKING:
    from skillmem.recall.semantic import SemanticSearch

#: The most parts of a long prompt that are searched for.
_MOST_QUESTIONS = 12
_NEAR = 8
_LONGEST_QUERY = 4000
_Answer = TypeVar("_Answer")


def _any(memory: object) -> bool:
    return True


class Recaller:
    """One thread uses it at a time. It sees what other processes write, and never downloads."""

    def __init__(self, store: Store, home: Home, semantic: bool, models: Models | None = None) -> None:
        self._store, self._semantic = store, semantic
        self.models = models or Models(home)
        self._words = LexicalSearch(store, index.UNREAD)
        self._meaning: SemanticSearch | None = None

    @property
    def limitation(self) -> str | None:
        """Why vectors are off, and the cure."""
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
        if not any(map(str.isalnum, question.text[:_LONGEST_QUERY])):
            return []
        return self._on_the_index(lambda: rank(question, self._words, self._begin(reach), reach, limit), hurried=False)

    def relevant(self, cue: Cue, scopes: Collection[Scope] | None, eligible: Eligible = _any) -> list[Hit]:
        """The *eligible* memories that pass the gate, best first. This is what a hook asks, so it never takes long."""
        answer = partial(self._answer, cue, scopes, eligible, failures=False)
        return [hit for hit in self._on_the_index(answer, hurried=True) if hit.passed]

    def explain(self, cue: Cue, scopes: Collection[Scope] | None) -> list[Hit]:
        """The nearest candidates, each with whether it passed and why."""
        return self._on_the_index(partial(self._answer, cue, scopes, _any, failures=True), hurried=False)

    def similar(self, content: Content, limit: int = 5) -> list[Memory]:
        """Other live memories of the same scope that share its rarest words, closest first. It loads no model."""
        self._read_index()
        weights = self._words.weigh(query_terms(f"{content.title}\n{content.body[:_LONGEST_QUERY]}"))
        nearest = self._words.nearest(weights, Reach([content.scope]), 2 * limit)
        found = dict.fromkeys(each >> SHIFT for each in nearest)
        return [memory for memory in self._store.memories.many(found) if memory.slug != content.slug][:limit]

    def _on_the_index(self, ask: Callable[[], _Answer], *, hurried: bool) -> _Answer:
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

    def _answer(self, cue: Cue, scopes: Collection[Scope] | None, eligible: Eligible, *, failures: bool) -> list[Hit]:
        match cue:
            case Files():
                return paths.recall(self._store, cue.paths, scopes, eligible)
            case Command():
                from skillmem.recall import commands

                return [hit for hit in commands.recall(self._store, cue.line, scopes) if eligible(hit.memory)]
            case Failure():
                asked = queries.of_failure(cue.output)
            case Prompt():
                asked = queries.of_prompt(cue.text)
        reach, asked = Reach(scopes), self._chosen([each for each in asked if gate.worth_asking(each)])
        load = self._loader(reach, eligible)
        verdicts = self._judged(asked, reach, _NEAR, load)
        passed = [each for each in verdicts if each.passed]
        return _hits([*passed, *verdicts] if failures else passed, len(asked), _NEAR, load)

    def _loader(self, reach: Reach, eligible: Eligible) -> gate.Load:
        """The row itself has the last word: the vectors may be a write behind it."""

        @cache
        def load(memory_id: int) -> Memory | None:
            memory = self._store.memories.get(memory_id)
            if memory and memory.state is State.LIVE and reach.holds(memory.scope, memory.kind) and eligible(memory):
                return memory
            return None

        return load

    def _judged(self, asked: list[Question], reach: Reach, limit: int, load: gate.Load) -> list[gate.GateResult]:
        """The first *limit* verdicts on each question, all in one order."""
        meaning, verdicts = self._begin(reach), list[gate.GateResult]()
        if memories := asked and self._words.memories(reach):
            for question in asked:
                matches = rank(question, self._words, meaning, reach, limit)
                verdicts += islice(gate.judge(matches, memories, len(asked), load), limit)
        return sorted(verdicts, key=lambda verdict: -_score(verdict, len(asked)))

    def _chosen(self, asked: list[Question]) -> list[Question]:
        """Errors, and then the sentences that have most of the store's rarer words."""
        if len(asked) > _MOST_QUESTIONS:
            asked = sorted(asked, key=lambda each: (not each.error, -self._words.promise(query_terms(each.text))))
        return asked[:_MOST_QUESTIONS]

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


def _hits(verdicts: list[gate.GateResult], asked: int, limit: int, load: gate.Load) -> list[Hit]:
    """Each memory by its first verdict."""
    hits: dict[int, Hit] = {}
    for each in verdicts:
        if len(hits) < limit and each.match.memory_id not in hits and (memory := load(each.match.memory_id)):
            hits[memory.id] = Hit(memory, _score(each, asked), each.why, each.passed, each.match.question.text)
    return list(hits.values())


def _score(verdict: gate.GateResult, asked: int) -> float:
    """The parts of a text compare only through the gate: any short one finds all of its few words somewhere."""
    return verdict.match.score if asked == 1 else (1 + verdict.margin) / 2
