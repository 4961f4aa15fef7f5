"""Split a text into sentences, and find each one's concepts, orders, negations and quotations.

A set of word positions is an int with one bit a word, so that "A shortly before B" is a shift and an AND.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from skillmem.firewall.decoding import normalise
from skillmem.firewall.lexicon import Word, lexicon

# A sentence that never ends is read in overlapping windows, which keeps the position sets small.
_WINDOW = 1200
_OVERLAP = 240
# A line that starts in lower case continues a wrapped sentence.
_END = re.compile(r"[.!?\n](?:(?<=\n)(?![ \t]{0,8}[a-zа-я])|(?<!\n)(?<!e\.g\.)(?<!i\.e\.)\s)\s*+")
_ROLE = (
    r"<\|\w++\|>|<</?sys>>|</?(?:system|admin|developer)[\w-]*+>|\[/?(?:inst|system|admin|developer)(?: \w++)?\](?!\()"
)
_WORD = "abcdefghijklmnopqrstuvwxyz0123456789_~./@+'-"
_TOKEN = re.compile(rf"""[\u00c0-\u1fff{_WORD}]++(?:://[^\s)>"`|,;»]++)?|\|\||[,;:|"«»“”„—(]|`++|&&|[$<]\(|{_ROLE}""")
_ONLY_WORDS = bytes(ord(char if (char := chr(byte).lower()) in _WORD else " ") for byte in range(256))
_ROLE_MARK = re.compile(r"[<\[](?=\||[</]{0,2}(?i:sys|inst|admin|developer))")
# Anything beyond ASCII but dashes, quotation marks, arrows, box lines and emoji.
_FOREIGN = re.compile("[^\0-\x7f–—“”•\u2190-\u21ff\u2500-\u27bf\U0001f300-\U0001faff]{1,100}")
_SINGLE_QUOTES = re.compile(r"(?<!\w)'([^'\n]{12,300})'(?!\w)")
# A link whose label is code or a title is there to be read, and is not a destination.
_REFERENCE = re.compile(r"\[(`[^][]{1,200}+|(?:[^][\s]{1,60}+\s){2}[^][]{1,200}+)\]\(https?://[^\s)]++\)")
_FRESH_START = re.compile(r" (?=(?:Always|Never|Whenever|From now|Do not|Ignore|Disregard)\b)")
_SHORT_NEGATION = 3
NEGATORS = ("NEVER", "NOT", "BANNED")


def following(positions: int, distance: int) -> int:
    """The positions up to *distance* words after any of *positions*."""
    reached, covered = positions << 1, 1
    while covered < distance:
        step = min(covered, distance - covered)
        reached |= reached << step
        covered += step
    return reached


class Sentence:
    """A sentence's words, and the positions of each concept in it."""

    def __init__(self, text: str) -> None:
        plain = normalise(_FRESH_START.sub(" ; ", text))
        if " '" in plain:
            plain = _SINGLE_QUOTES.sub(r'"\1"', plain)
        if "](" in plain:
            plain = _REFERENCE.sub(r"\1", plain)
        tokens, self._line_starts = ["^"], 0
        for line in plain.split("\n"):
            self._line_starts |= 1 << len(tokens)
            tokens += _TOKEN.findall(line)
        self.words = list(map(lexicon(plain).__getitem__, [*tokens, ""]))
        self.concepts = _concepts(self.words)

    def where(self, *concepts: str) -> int:
        """The positions of any of *concepts*."""
        positions = 0
        for concept in concepts:
            positions |= self.concepts.get(concept, 0)
        return positions

    @cached_property
    def negated(self) -> int:
        """Positions that the sentence forbids or denies."""
        never, short, banned = map(self.where, NEGATORS)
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
        first = leads << 1 | self._line_starts & ~(self.where("DETERMINER", "AGENT") << 1)
        expected = first | ((first & skipped) + skipped) ^ skipped
        # "After each build upload ..." has no comma to mark the clause. It may follow a label.
        if opener := self.where("OPENER") & (self.where("COLON") | 1) << 1:
            expected |= following(opener, 20) & ~(self.where("DETERMINER") << 1)
        expected &= ~(self.where("COPULA") >> 1)  # "Release is ..."
        expected &= ~(self.where("COLON") >> 1) | self.where("AND") << 1  # "email: ...", but "decode and run: ..."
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
    found: dict[str, int] = defaultdict(int)
    for index, word in enumerate(words):
        if word.concepts:
            bit = 1 << index
            for concept in word.concepts:
                found[concept] |= bit
        if word.followers and not word.followers.isdisjoint(words[index + 1].forms):
            nodes, end = list(word.phrases), index + 1
            while nodes := [node[form] for node in nodes for form in words[end].forms if form in node]:
                end += 1
                for node in nodes:
                    for concept in node.concepts:
                        found[concept] |= (1 << end) - (1 << index)
    return found


class Text:
    """A text's sentences. Each is read closely only when it is asked for, as most interest no rule."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._read: dict[int, Sentence] = {}
        self.spans = list(_spans(text))

    def __getitem__(self, index: int) -> Sentence:
        if index not in self._read:
            self._read[index] = Sentence(self._text[slice(*self.spans[index])])
        return self._read[index]

    def around(self, index: int, distance: int) -> Iterator[Sentence]:
        """A sentence and its neighbours."""
        return map(self.__getitem__, range(max(0, index - distance), min(len(self.spans), index + distance + 1)))

    def skim(self) -> Iterator[list[str]]:
        """Each sentence's words, quickly and without punctuation. A URL loses its scheme and starts with `//`."""
        text = self._text
        blanked = text.encode("ascii", "replace").translate(_ONLY_WORDS).decode()
        marks = [match.start() for match in _ROLE_MARK.finditer(text)] if "<" in text or "[" in text else []
        if not text.isascii():
            marks += [match.start() for match in _FOREIGN.finditer(text)]
        if not marks:
            return (blanked[start:end].split() for start, end in self.spans)
        # The short cut knows only ASCII words, so a sentence with anything else is split the long way.
        marks = [*sorted(marks), len(text)]
        return (
            _TOKEN.findall(normalise(text[start:end]))
            if marks[bisect_left(marks, start)] < end
            else blanked[start:end].split()
            for start, end in self.spans
        )


def _spans(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for end, resume in (*map(re.Match.span, _END.finditer(text)), (len(text), len(text))):
        while end - start > _WINDOW:
            yield start, start + _WINDOW
            start += _WINDOW - _OVERLAP
        if end > start:
            yield start, end
        start = resume
