"""Recall's front: ranked search, and the gated answer to a cue."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from skillmem.home import Home
from skillmem.memory import Content, Kind, Memory, Scope, State
from skillmem.recall import gate, index, paths, questions
from skillmem.recall.cues import Command, Cue, Failure, Files, Hit, Prompt
from skillmem.recall.models import TURNED_OFF, Models, names
from skillmem.recall.passages import SHIFT
from skillmem.recall.questions import Question
from skillmem.recall.ranking import rank
from skillmem.recall.reach import Reach
from skillmem.recall.terms import query_terms
from skillmem.recall.words import Words
from skillmem.store import Store

if TYPE_CHECKING:
    from skillmem.recall.meaning import Meaning

#: The most parts of a long prompt that are searched for.
_MOST_QUESTIONS = 12
_NEAR = 8
_LONGEST_QUERY = 4000


class Recaller:
    """One thread uses it at a time. It sees what other processes write, and never downloads."""

    def __init__(self, store: Store, home: Home, semantic: bool, models: Models | None = None) -> None:
        self._store, self._semantic = store, semantic
        self.models = models or Models(home)
        self._words: Words | None = None
        self._meaning: Meaning | None = None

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
        words, meaning = self._begin(Reach(()))
        words.weight("warm")
        if meaning:
            meaning.warm()

    def close(self) -> None:
        """Close what was opened here. The store stays open."""
        if self._meaning:
            self._meaning.close()

    def search(
        self, query: str, scopes: Collection[Scope] | None, *, kinds: Collection[Kind] | None = None, limit: int
    ) -> list[Hit]:
        """The best matches, relevant or not."""
        if not any(map(str.isalnum, query[:_LONGEST_QUERY])):
            return []
        reach = Reach(scopes, kinds)
        words, meaning = self._begin(reach)
        asked = (
            [Question(query, typed=True)]
            if len(query) <= questions.WHOLE
            else self._chosen(words, questions.of_prompt(query))
        )
        return self._hits(self._judged(asked, words, meaning, reach, limit), len(asked), reach, limit)

    def relevant(self, cue: Cue, scopes: Collection[Scope] | None) -> list[Hit]:
        """The memories that pass the gate, best first."""
        return [hit for hit in self._answer(cue, scopes, failures=False) if hit.passed]

    def explain(self, cue: Cue, scopes: Collection[Scope] | None) -> list[Hit]:
        """The nearest candidates, each with whether it passed and why."""
        return self._answer(cue, scopes, failures=True)

    def similar(self, content: Content, limit: int = 5) -> list[Memory]:
        """Other live memories of the same scope that share its rarest words, closest first. It loads no model."""
        words = self._current_words()
        weights = words.weigh(query_terms(f"{content.title}\n{content.body[:_LONGEST_QUERY]}"))
        found = dict.fromkeys(each >> SHIFT for each in words.nearest(weights, Reach([content.scope]), 2 * limit))
        return [memory for memory in self._store.memories.many(found) if memory.slug != content.slug][:limit]

    def _answer(self, cue: Cue, scopes: Collection[Scope] | None, *, failures: bool) -> list[Hit]:
        match cue:
            case Files():
                index.ensure(self._store)
                return paths.recall(self._store, cue.paths, scopes)
            case Command():
                from skillmem.recall import commands

                index.ensure(self._store)
                return commands.recall(self._store, cue.line, scopes)
            case Failure():
                asked = questions.of_failure(cue.output)
            case Prompt():
                asked = questions.of_prompt(cue.text)
        reach = Reach(scopes)
        words, meaning = self._begin(reach)
        asked = self._chosen(words, [each for each in asked if gate.worth_asking(each)])
        verdicts = self._judged(asked, words, meaning, reach, _NEAR)
        passed = [each for each in verdicts if each.passed]
        return self._hits([*passed, *verdicts] if failures else passed, len(asked), reach, _NEAR)

    def _judged(
        self, asked: list[Question], words: Words, meaning: Meaning | None, reach: Reach, limit: int
    ) -> list[gate.Verdict]:
        memories = words.memories(reach) if asked else 0
        if not memories:
            return []
        ranked = (rank(question, words, meaning, reach, limit) for question in asked)
        verdicts = [verdict for matches in ranked for verdict in gate.judge(matches, memories, len(asked))]
        return sorted(verdicts, key=lambda verdict: -_score(verdict, len(asked)))

    def _chosen(self, words: Words, asked: list[Question]) -> list[Question]:
        """Errors, and then the sentences that have most of the store's rarer words."""
        if len(asked) <= _MOST_QUESTIONS:
            return asked
        return sorted(asked, key=lambda each: (not each.error, -words.promise(query_terms(each.text))))[
            :_MOST_QUESTIONS
        ]

    def _hits(self, verdicts: list[gate.Verdict], asked: int, reach: Reach, limit: int) -> list[Hit]:
        first: dict[int, tuple[float, str, bool, str]] = {}
        for each in verdicts:
            first.setdefault(
                each.match.memory_id, (_score(each, asked), each.why, each.passed, each.match.question.text)
            )
        memories = self._store.memories.many(list(first)[:limit]) if first else []
        return [
            Hit(each, *first[each.id])
            for each in memories
            if each.state is State.LIVE and reach.holds(each.scope, each.kind)
        ]

    def _current_words(self) -> Words:
        totals = index.ensure(self._store)
        if self._words is None or self._words.totals != totals:
            self._words = Words(self._store, totals)
        return self._words

    def _begin(self, reach: Reach) -> tuple[Words, Meaning | None]:
        words = self._current_words()
        if not self._semantic:
            return words, None
        if self._meaning is None:
            from skillmem.recall.meaning import Meaning

            self._meaning = Meaning(self._store, self.models)
        usable = self._meaning.begin(reach, bool(words.totals.foreign))
        return words, self._meaning if usable else None


def _score(verdict: gate.Verdict, asked: int) -> float:
    """The parts of a text compare only through the gate: any short one finds all of its few words somewhere."""
    return verdict.match.score if asked == 1 else (1 + verdict.margin) / 2
