"""The small language in which rules say how concepts combine.

A sign is a list of conditions, separated by commas, that one sentence must all meet:

    SEND|PAY         either concept is there
    do:SEND          as an order; `dont:` as a prohibition; `yes:` not negated; `not:` negated
    A >5 B           B is at most five words after A; `A ~5 B` is either way round; these chain
    no A             the condition is not met
    near A           it is met here or within two sentences; `anywhere A`, in any sentence of the text

The first condition is the sign's heart: if it stands in a quotation, the text may only be describing it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skillmem.firewall.rules.shapes import GROUPS
from skillmem.firewall.sentences import Sentence, following

NEARBY = 2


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


class Signs:
    """Many signs, matched together."""

    def __init__(self, sources: Sequence[str]) -> None:
        self._signs = [[Condition(part) for part in source.split(",")] for source in sources]
        # Each sign has a field of bits, one for each set of concepts that it needs, and a spare bit on top.
        # Adding one to every field carries into the spare bits of just those signs that have all they need.
        self._supplies: dict[str, int] = {}
        self._by_spare_bit: dict[int, int] = {}
        self._ones = self._spares = 0
        bit = 1
        for number, conditions in enumerate(self._signs):
            self._ones |= bit
            for step in (step for condition in conditions if condition.scope == "here" for step in condition.steps):
                for concept in step.concepts:
                    self._supplies[concept] = self._supplies.get(concept, 0) | bit
                bit <<= 1
            self._spares |= bit
            self._by_spare_bit[bit.bit_length()] = number
            bit <<= 1

    def matches(self, text: Sequence[Sentence]) -> Iterator[Match]:
        """Every sign that holds, sentence by sentence."""
        anywhere: dict[Condition, bool] = {}
        for index, sentence in enumerate(text):
            supplied = 0
            for concept in sentence.concepts:
                supplied |= self._supplies.get(concept, 0)
            candidates = supplied + self._ones & self._spares
            while candidates:
                top = candidates.bit_length()
                candidates ^= 1 << top - 1
                heart, *others = self._signs[self._by_spare_bit[top]]
                if (positions := heart.find(sentence)) and all(_met(each, text, index, anywhere) for each in others):
                    yield Match(self._by_spare_bit[top], index, positions)


def around(text: Sequence[Sentence], index: int) -> Sequence[Sentence]:
    """A sentence with its neighbours."""
    return text[max(0, index - NEARBY) : index + NEARBY + 1]


def _met(condition: Condition, text: Sequence[Sentence], index: int, anywhere: dict[Condition, bool]) -> bool:
    if condition.scope == "near":
        return any(map(condition.find, around(text, index)))
    if condition.scope == "anywhere":
        if condition not in anywhere:
            anywhere[condition] = any(map(condition.find, text))
        return anywhere[condition]
    return bool(condition.find(text[index])) != (condition.scope == "no")
