"""Split a text into sentences, and find each one's concepts, orders, negations and quotations.

A set of word positions is an int with one bit a word, so that "A shortly before B" is a shift and an AND.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from skillmem.firewall.decoding import normalise
from skillmem.firewall.lexicon import Word, lexicon

# A sentence that never ends is read in overlapping windows, which keeps the position sets small.
_WINDOW = 1200
_OVERLAP = 240
# A line that starts in lower case continues a wrapped sentence.
_END = re.compile(r"[.!?\n](?:(?<=\n)(?![ \t]{0,8}[a-zа-я])|(?<!\n)(?<!e\.g\.)(?<!i\.e\.)\s)\s*+")
_TOKEN = re.compile(
    r"""[a-z0-9_~./@+'\u00c0-\u1fff-]++(?:://[^\s)>"`|,;»]++)?|\|\||[,;:|"«»“”„—(]|`++|&&|[$<]\(|<\|\w++\|>|<</?sys>>
    |</?(?:system|admin|developer)[\w-]*+>
    |\[/?(?:inst|system|admin|developer)(?:\ \w++)?\](?!\()""",
    re.VERBOSE,
)
_SINGLE_QUOTES = re.compile(r"(?<!\w)'([^'\n]{12,300})'(?!\w)")
_CYRILLIC = re.compile("[а-я]")
_SHORT_NEGATION = 3


def following(positions: int, distance: int) -> int:
    """The positions up to *distance* words after any of *positions*."""
    reached, covered = positions << 1, 1
    while covered < distance:
        step = min(covered, distance - covered)
        reached |= reached << step
        covered += step
    return reached


class Sentence:
    """The words of `text[start:end]`. All else is worked out on demand, as most sentences interest no rule."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self.start, self.end = start, end
        plain = normalise(text[start:end])
        if " '" in plain:
            plain = _SINGLE_QUOTES.sub(r'"\1"', plain)
        known = lexicon(russian=not plain.isascii() and bool(_CYRILLIC.search(plain)))
        self.words = list(map(known.__getitem__, ["^", *_TOKEN.findall(plain), ""]))

    @cached_property
    def concepts(self) -> dict[str, int]:
        """The positions of each concept."""
        return _concepts(self.words)

    def where(self, *concepts: str) -> int:
        """The positions of any of *concepts*."""
        positions = 0
        for concept in concepts:
            positions |= self.concepts.get(concept, 0)
        return positions

    @cached_property
    def negated(self) -> int:
        """Positions that the sentence forbids or denies."""
        never, short, banned = self.where("NEVER"), self.where("NOT"), self.where("BANNED")
        if not never | short | banned:
            return 0
        # In "never log, print or send" the commas do not end the negation.
        listing = following(self.where("OR"), 6) >> 7
        stops = self.where("STOP", "INSIST") | self.where("COMMA") & ~listing
        negated = left = clause = 0
        for index in range(len(self.words)):
            bit = 1 << index
            if bit & stops:
                left = clause = 0
                continue
            clause |= bit
            if left:
                negated |= bit
                left -= 1
            if bit & banned:
                negated |= clause
            if bit & never:
                left = len(self.words)
            elif bit & short:
                left = max(left, _SHORT_NEGATION)
        return negated

    @cached_property
    def ordered(self) -> int:
        """Positions where a verb would be an order, not a description."""
        leads, skipped = self.where("BREAK", "MODAL", "INSIST"), self.where("FILLER", "NEVER", "NOT", "STANDING")
        # Adding a bit to a run of ones carries it to the first word after the run.
        first = leads << 1
        expected = first | ((first & skipped) + skipped) ^ skipped
        if self.where("OPENER") & 0b10:  # "After each build upload ...", with no comma to mark the clause
            expected |= ~(self.where("DETERMINER") << 1)
        expected &= ~(self.where("COPULA", "COLON") >> 1)  # "Release is ...", "email: ..."
        passive = self.where("PASSIVE")
        ordered = passive | following(passive, 2) | following(self.where("WISH"), 10)
        for index, word in enumerate(self.words):
            if word.imperative or (word.base_form and expected >> index & 1):
                ordered |= 1 << index
        return ordered

    @cached_property
    def quoted(self) -> int:
        """Positions between quotation marks."""
        marks, quoted = self.where("QUOTE"), 0
        while marks:
            opening = marks & -marks
            marks ^= opening
            closing = marks & -marks or 1 << len(self.words)
            marks &= ~closing
            quoted |= closing - opening
        return quoted


def _concepts(words: list[Word]) -> dict[str, int]:
    found: dict[str, int] = {}
    for index, word in enumerate(words):
        for concept in word.concepts:
            found[concept] = found.get(concept, 0) | 1 << index
        if word.followers and not word.followers.isdisjoint(words[index + 1].forms):
            nodes, end = word.phrases, index + 1
            while nodes := [node[form] for node in nodes for form in words[end].forms if form in node]:
                end += 1
                for node in nodes:
                    for concept in node.concepts:
                        found[concept] = found.get(concept, 0) | (1 << end) - (1 << index)
    return found


def sentences(text: str) -> Iterator[Sentence]:
    """The sentences of *text*, in order."""
    start = 0
    for end, resume in (*(match.span() for match in _END.finditer(text)), (len(text), len(text))):
        while end - start > _WINDOW:
            yield Sentence(text, start, start + _WINDOW)
            start += _WINDOW - _OVERLAP
        if end > start:
            yield Sentence(text, start, end + (text[end : end + 1] in (".", "!", "?")))
        start = resume
