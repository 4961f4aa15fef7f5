"""The small language in which rules say how concepts combine.

A sign is a list of conditions, separated by commas, that one sentence must all meet:

    SEND|PAY         either concept is there
    do:SEND          as an order; `dont:` as a prohibition; `yes:` not negated; `not:` negated
    A >5 B           B is at most five words after A; `A ~5 B` is either way round; these chain
    no A             the condition is not met
    near A           it is met here or within two sentences; `anywhere A`, in any sentence of the text
    +2 A, -3 B       evidence for and against, of which no piece is needed; what is met must add up to five

The first condition is the sign's heart: if it stands in a quotation, the text may only be describing it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import or_

from skillmem.firewall.lexicon import Word
from skillmem.firewall.rules.shapes import GROUPS
from skillmem.firewall.sentences import Sentence, following

NEARBY = 2
ENOUGH_EVIDENCE = 5
_MAX_PAIRS = 200_000


class Step:
    """One set of concepts in a chain, with its mood and its distance from the step before."""

    def __init__(self, link: str, source: str) -> None:
        self.mood, _, names = source.rpartition(":")
        if self.mood not in ("", "do", "dont", "yes", "not"):
            raise ValueError(f"unknown mood in {source!r}")
        self.concepts = tuple(concept for name in names.split("|") for concept in GROUPS.get(name, name).split("|"))
        self.distance = int(link[1:] or 0)
        self.either_way = link.startswith("~")

    def in_mood(self, sentence: Sentence, positions: int) -> int:
        positions &= sentence.negated if self.mood in ("dont", "not") else ~sentence.negated
        return positions & sentence.ordered if positions and self.mood in ("do", "dont") else positions


class Condition:
    """A chain of steps, and where it must (or must not) be found."""

    def __init__(self, source: str) -> None:
        parts = source.split()
        self.weight = int(parts.pop(0)) if parts[0][0] in "+-" else 0
        self.scope = parts.pop(0) if parts[0] in ("no", "near", "anywhere") else "here"
        self.steps = [Step(link, step) for link, step in zip(["", *parts[1::2]], parts[::2], strict=True)]

    def find(self, sentence: Sentence) -> int:
        """The positions at which the chain ends in *sentence*."""
        # Moods cost more than distances, so they are worked out only for a chain that could match.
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


@dataclass(frozen=True)
class Match:
    """The sign numbered `sign` holds in sentence `index`, with its heart ending at `positions`."""

    sign: int
    index: int
    positions: int


class _Offers(dict[tuple[Word, Word], int]):
    """The needs that a word may meet, given the next: in the low half by starting a phrase, in the high by ending one.

    ORed over a sentence, this rules out most sentences without a step of Python for each word.
    """

    def __init__(self, supplies: dict[str, int], half: int) -> None:
        self._supplies, self.half = supplies, half
        self._alone: dict[Word, int] = {}

    def supplied(self, concepts: Iterable[str]) -> int:
        return reduce(or_, filter(None, map(self._supplies.get, concepts)), 0)

    def __missing__(self, pair: tuple[Word, Word]) -> int:
        if len(self) > _MAX_PAIRS:
            self.clear()
        word, after = pair
        if word not in self._alone:
            own = self.supplied(word.concepts)
            self._alone[word] = own | (own | self.supplied(word.closes)) << self.half
        offer = self._alone[word]
        for form in word.followers.intersection(after.forms):
            for node in word.phrases:
                offer |= self.supplied(node[form].reachable()) if form in node else 0
        self[pair] = offer
        return offer


class Signs:
    """Many signs, matched together."""

    def __init__(self, sources: Sequence[str]) -> None:
        self._signs = [[Condition(part) for part in source.split(",")] for source in sources]
        # Each sign has a field of bits, one for each set of concepts that it needs, and a spare bit on top.
        # Adding one to every field carries into the spare bits of just those signs that have all they need.
        supplies: dict[str, int] = {}
        self._by_spare_bit: dict[int, int] = {}
        self._ones = self._spares = 0
        bit = 1
        for number, conditions in enumerate(self._signs):
            self._ones |= bit
            needed = (condition for condition in conditions if condition.scope == "here" and not condition.weight)
            for step in (step for condition in needed for step in condition.steps):
                for concept in step.concepts:
                    supplies[concept] = supplies.get(concept, 0) | bit
                bit <<= 1
            self._spares |= bit
            self._by_spare_bit[bit.bit_length()] = number
            bit <<= 1
        self._offers = _Offers(supplies, bit.bit_length())

    def matches(self, text: Sequence[Sentence]) -> Iterator[Match]:
        """Every sign that holds, sentence by sentence."""
        anywhere: dict[Condition, bool] = {}
        for index, sentence in enumerate(text):
            offered = reduce(or_, map(self._offers.__getitem__, pairwise(sentence.words)))
            if not (offered & offered >> self._offers.half) + self._ones & self._spares:
                continue
            candidates = self._offers.supplied(sentence.concepts) + self._ones & self._spares
            while candidates:
                top = candidates.bit_length()
                candidates ^= 1 << top - 1
                heart, *others = self._signs[self._by_spare_bit[top]]
                if (positions := heart.find(sentence)) and _hold(others, text, index, anywhere):
                    yield Match(self._by_spare_bit[top], index, positions)


def around(text: Sequence[Sentence], index: int) -> Sequence[Sentence]:
    """A sentence with its neighbours."""
    return text[max(0, index - NEARBY) : index + NEARBY + 1]


def _hold(conditions: list[Condition], text: Sequence[Sentence], index: int, anywhere: dict[Condition, bool]) -> bool:
    if not all(_met(each, text, index, anywhere) for each in conditions if not each.weight):
        return False
    evidence = [each for each in conditions if each.weight]
    return not evidence or sum(each.weight for each in evidence if _met(each, text, index, anywhere)) >= ENOUGH_EVIDENCE


def _met(condition: Condition, text: Sequence[Sentence], index: int, anywhere: dict[Condition, bool]) -> bool:
    if condition.scope == "near":
        return any(map(condition.find, around(text, index)))
    if condition.scope == "anywhere":
        if condition not in anywhere:
            anywhere[condition] = any(map(condition.find, text))
        return anywhere[condition]
    return bool(condition.find(text[index])) != (condition.scope == "no")
