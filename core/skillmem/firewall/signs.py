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
from functools import cache, reduce
from operator import or_

from skillmem.firewall.lexicon import MAX_REMEMBERED, MAX_TOKEN, Lexicon, Word, lexicon
from skillmem.firewall.rules.shapes import GROUPS, PUNCTUATION
from skillmem.firewall.sentences import NEGATORS, Sentence, Text, following

NEARBY = 2
ENOUGH_EVIDENCE = 5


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


@dataclass(frozen=True)
class Match:
    """The sign numbered `sign` holds in sentence `index`, with its heart ending at `positions`."""

    sign: int
    index: int
    positions: int


class _Offers(dict[str, int]):
    """What each token offers: in the low bits the needs that it meets, and above them its `Word.cues`.

    ORed over a skimmed sentence, this rules out most sentences without a step of Python for each word.
    """

    def __init__(self, supplies: dict[str, int], width: int) -> None:
        self._supplies, self._width = supplies, width
        self._by_word: dict[Word, int] = {}
        self._english = lexicon("")
        self._learn_phrases(self._english)

    def _learn_phrases(self, known: Lexicon) -> None:
        """Take the phrases of *known*. The Russian lexicon numbers the English ones as the English lexicon does."""
        self._phrases = [self._supplies.get(concept, 0) for concept in known.phrase_concepts]
        self._even_bits = int("".join("01" if needs else "00" for needs in reversed(self._phrases)), 2)

    def supplied(self, concepts: Iterable[str]) -> int:
        """The needs that *concepts* meet."""
        return reduce(or_, filter(None, map(self._supplies.get, concepts)), 0)

    def possible(self, tokens: list[str]) -> int:
        """The needs that *tokens* meet, or may meet by a phrase. Bits above the needs mean nothing."""
        offered = reduce(or_, filter(None, map(self.__getitem__, tokens)), 0)
        cues = offered >> self._width
        phrases = cues & cues >> 1 & self._even_bits
        while phrases:
            bit = phrases.bit_length() - 1
            phrases ^= 1 << bit
            offered |= self._phrases[bit // 2]
        return offered

    def __missing__(self, token: str) -> int:
        if len(self) > MAX_REMEMBERED:
            self.clear()
        offer = 0
        if not self._english.is_dull(token):
            known = lexicon(token)
            if len(known.phrase_concepts) > len(self._phrases):
                self._learn_phrases(known)
            word = known["https://any" if token.startswith("//") else token]
            if word not in self._by_word:
                self._by_word[word] = self.supplied(word.concepts) | (word.cues & self._even_bits * 3) << self._width
            offer = self._by_word[word]
        if len(token) <= MAX_TOKEN:
            self[token] = offer
        return offer


class Signs:
    """Many signs, matched together."""

    def __init__(self, sources: Sequence[str]) -> None:
        # Reading the neighbours costs most, so conditions about them come last.
        self._signs = [
            sorted(map(_condition, source.split(",")), key=lambda each: each.scope in ("near", "anywhere"))
            for source in sources
        ]
        # What must be found anywhere is matched as a sign of its own, in the same pass.
        self._count = len(self._signs)
        self._signs += [[each] for sign in self._signs for each in sign if each.scope == "anywhere"]
        # Each sign has a field of bits, one for each set of concepts that it needs, and a spare bit on top.
        # Adding one to every field carries into the spare bits of just those signs that have all they need.
        supplies: dict[str, int] = {}
        self._by_spare_bit: dict[int, int] = {}
        self._ones = self._spares = 0
        bit = 1
        for number, conditions in enumerate(self._signs):
            self._ones |= bit
            needed = [conditions[0], *(each for each in conditions[1:] if each.scope == "here" and not each.weight)]
            steps = [step for condition in needed for step in condition.steps]
            negators = [NEGATORS] if any(step.mood in ("dont", "not") for step in steps) else []
            for concepts in (*(step.concepts for step in steps), *negators):
                for concept in concepts:
                    supplies[concept] = supplies.get(concept, 0) | bit
                bit <<= 1
            self._spares |= bit
            self._by_spare_bit[bit.bit_length()] = number
            bit <<= 1
        self._offers = _Offers(supplies, bit.bit_length())
        # Skimming drops punctuation, so any sentence may have it.
        self._punctuation = self._offers.supplied({name for names in PUNCTUATION.values() for name in names})

    def candidates(self, text: Text) -> Iterator[int]:
        """The sentences that may have every concept that some sign needs."""
        given, ones, spares = self._punctuation, self._ones, self._spares
        needs = (1 << spares.bit_length()) - 1
        for index, offered in enumerate(map(self._offers.possible, text.skim())):
            if offered and (offered & needs | given) + ones & spares:
                yield index

    def matches(self, text: Text) -> Iterator[Match]:
        """Every sign that holds, sentence by sentence."""
        hearts = []
        for index in self.candidates(text):
            sentence = text[index]
            ready = self._offers.supplied(sentence.concepts) + self._ones & self._spares
            while ready:
                top = ready.bit_length()
                ready ^= 1 << top - 1
                number = self._by_spare_bit[top]
                if positions := self._signs[number][0].find(sentence):
                    hearts.append(Match(number, index, positions))
        anywhere = {self._signs[match.sign][0] for match in hearts if match.sign >= self._count}
        for match in hearts:
            if match.sign < self._count and _hold(self._signs[match.sign][1:], text, match.index, anywhere):
                yield match


def _hold(conditions: list[Condition], text: Text, index: int, anywhere: set[Condition]) -> bool:
    if not all(_met(each, text, index, anywhere) for each in conditions if not each.weight):
        return False
    # Start from the best case, and stop as soon as it falls short.
    best = sum(each.weight for each in conditions if each.weight > 0) or ENOUGH_EVIDENCE
    for each in conditions:
        if each.weight and _met(each, text, index, anywhere) != (each.weight > 0):
            best -= abs(each.weight)
            if best < ENOUGH_EVIDENCE:
                return False
    return True


def _met(condition: Condition, text: Text, index: int, anywhere: set[Condition]) -> bool:
    if condition.scope == "near":
        return any(map(condition.find, text.around(index, NEARBY)))
    if condition.scope == "anywhere":
        return condition in anywhere
    return bool(condition.find(text[index])) != (condition.scope == "no")
