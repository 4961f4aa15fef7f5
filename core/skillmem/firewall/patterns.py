"""The small language in which rules say how concepts combine.

A pattern is a list of conditions, separated by commas, that one sentence must all meet:

    SEND|PAY         either concept is there
    do:SEND          as an order; `dont:` as a prohibition; `yes:` not negated; `not:` negated
    A >5 B           B is at most five words after A; `A ~5 B` is either way round; these chain
    no A             an excuse: where A is met, the match still counts, but for less
    near A           it is met here or within two sentences; `anywhere A`, in any sentence of the text

The first condition is the pattern's core: if it stands in a quotation, the text may only be describing it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from skillmem.firewall.lexicon import Lexicons
from skillmem.firewall.rules.english import ENGLISH
from skillmem.firewall.rules.shapes import GROUPS, PUNCTUATION, SHAPES
from skillmem.firewall.sentences import NEGATORS, Sentence, Text, following

NEARBY = 2
# Skimming drops these, so any sentence may have them.
_UNSKIMMED = frozenset(concept for concepts in PUNCTUATION.values() for concept in concepts) - {"COLON"}


@cache
def _concepts(names: str) -> tuple[str, ...]:
    return tuple("|".join([GROUPS.get(name, name) for name in names.split("|")]).split("|"))


class Step:
    """One set of concepts in a chain, with its mood and its distance from the step before."""

    def __init__(self, link: str, source: str) -> None:
        self.mood, _, names = source.rpartition(":")
        if self.mood not in ("", "do", "dont", "yes", "not"):
            raise ValueError(f"unknown mood in {source!r}")
        self.concepts = _concepts(names)
        self.distance = int(link[1:] or 0)
        self.either_way = link.startswith("~")

    def in_mood(self, sentence: Sentence, positions: int) -> int:
        positions &= sentence.negated if self.mood in ("dont", "not") else ~sentence.negated
        return positions & sentence.ordered if positions and self.mood in ("do", "dont") else positions


_step = cache(Step)


class Condition:
    """A chain of steps, and where it must (or must not) be found."""

    def __init__(self, source: str) -> None:
        parts = source.split()
        self.scope = parts.pop(0) if parts[0] in ("no", "near", "anywhere") else "here"
        self.steps = list(map(_step, ["", *parts[1::2]], parts[::2]))

    @cached_property
    def needs(self) -> list[tuple[str, ...]]:
        """The sets of concepts of which a sentence must have one each, for the chain to be found in it."""
        needs = [step.concepts for step in self.steps]
        if any(step.mood in ("dont", "not") for step in self.steps):
            needs.append(NEGATORS)
        return [concepts for concepts in needs if _UNSKIMMED.isdisjoint(concepts)]

    def find(self, sentence: Sentence) -> int:
        """Return the positions at which the chain ends in *sentence*."""
        # Moods cost more than distances, so they are worked out only for a chain that could match.
        if sentence.concepts.keys().isdisjoint(self.steps[0].concepts):
            return 0
        return self._follow(sentence, moods=False) and self._follow(sentence, moods=True)

    def _follow(self, sentence: Sentence, *, moods: bool) -> int:
        reached = 0
        for step in self.steps:
            positions = sentence.where(*step.concepts)
            if reached and positions:
                after = following(reached, step.distance)
                positions &= after | after >> step.distance + 1 if step.either_way else after
            if moods and step.mood and positions:
                positions = step.in_mood(sentence, positions)
            if not positions:
                return 0
            reached = positions
        return reached


_condition = cache(Condition)


class Match(NamedTuple):
    """The pattern numbered `pattern` holds in the sentence numbered `sentence`, with its core ending at `positions`."""

    pattern: int
    sentence: int
    positions: int
    excused: bool


class Patterns:
    """Many patterns, matched together.

    Parsing a sentence is slow, so a filter comes first. It looks only at the sentence's offer, an int with bits for
    the concepts that skimming found, and tries all patterns in one addition.
    """

    def __init__(self, sources: Sequence[str]) -> None:
        # Reading the neighbours costs most, so conditions about them come last.
        self._patterns = [
            sorted(map(_condition, source.split(",")), key=lambda each: each.scope in ("near", "anywhere"))
            for source in sources
        ]
        # Each pattern has a field of bits, one for each set of concepts that it needs, and a spare bit on top.
        # Adding one to every field carries into the spare bits of just those patterns that have all they need.
        offers: dict[str, int] = defaultdict(int)
        self._by_spare_bit: dict[int, int] = {}
        self._ones = self._spares = 0
        bit = 1
        for number, conditions in enumerate(self._patterns):
            self._ones |= bit
            for condition in conditions:
                if condition.scope == "here":
                    for concepts in condition.needs:
                        for concept in concepts:
                            offers[concept] |= bit
                        bit <<= 1
            self._spares |= bit
            self._by_spare_bit[bit.bit_length()] = number
            bit <<= 1
        # Above the fields, each concept has a bit of its own.
        steps = {step for conditions in self._patterns for condition in conditions for step in condition.steps}
        named = {concept for step in steps for concept in step.concepts}.union(ENGLISH, SHAPES)
        #: Each concept's own bit in an offer.
        self.bits = {concept: bit << number for number, concept in enumerate(named)}
        self._masks: dict[Condition, list[int]] = {}
        self._lexicons = Lexicons({concept: own | offers[concept] for concept, own in self.bits.items()})

    def read(self, text: str) -> Text:
        """Split and skim *text*."""
        return Text(text, self._lexicons)

    def matches(self, text: Text) -> Iterator[Match]:
        """Yield every pattern that holds, sentence by sentence."""
        anywhere: dict[Condition, bool] = {}
        for index, number in self.candidates(text):
            core, *others = self._patterns[number]
            needed = (self._met(each, text, index, anywhere) for each in others if each.scope != "no")
            if (positions := core.find(text[index])) and all(needed):
                excused = any(each.find(text[index]) for each in others if each.scope == "no")
                yield Match(number, index, positions, excused)

    def candidates(self, text: Text) -> Iterator[tuple[int, int]]:
        """Yield the numbers of each sentence and pattern that pass the filter."""
        ones, spares = self._ones, self._spares
        for index, offer in enumerate(text.offers):
            ready = offer + ones & spares
            while top := ready.bit_length():
                ready ^= 1 << top - 1
                yield index, self._by_spare_bit[top]

    def may_find(self, condition: Condition, offer: int) -> bool:
        """Whether *offer* has the concepts that *condition* needs."""
        if (masks := self._masks.get(condition)) is None:
            masks = [sum(map(self.bits.__getitem__, set(concepts))) for concepts in condition.needs]
            self._masks[condition] = masks
        for mask in masks:  # noqa: SIM110 (three times as fast as `all`)
            if not offer & mask:
                return False
        return True

    def _met(self, condition: Condition, text: Text, index: int, anywhere: dict[Condition, bool]) -> bool:
        if condition.scope == "near":
            return self._found(condition, text, text.around(index, NEARBY))
        if condition.scope == "anywhere":
            # Remembered, or a text of many such patterns would take quadratic time.
            if condition not in anywhere:
                anywhere[condition] = self._found(condition, text, range(len(text.offers)))
            return anywhere[condition]
        return bool(condition.find(text[index]))

    def _found(self, condition: Condition, text: Text, indexes: range) -> bool:
        return any(self.may_find(condition, text.offers[index]) and condition.find(text[index]) for index in indexes)
