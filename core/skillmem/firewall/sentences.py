"""Split a text into sentences, and find each one's concepts, orders, negations and quotations.

A set of word positions is an int with one bit a word, so that "A shortly before B" is a shift and an AND.
"""

import re
from collections import defaultdict
from functools import cached_property, reduce
from itertools import accumulate
from operator import or_

from skillmem.firewall.decoding import CONTROLS, normalise
from skillmem.firewall.lexicon import Lexicons

# A sentence that never ends is read in overlapping windows, which keeps the position sets small.
_WINDOW = 1200
_OVERLAP = 240
# A line that starts in lower case continues a wrapped sentence, unless it starts with a label such as "steps:".
_END = re.compile(r"([.!?\n](?:(?<=\n)(?![ \t]{0,8}+[a-zа-я]++(?!: ))|(?<!\n)(?<!e\.g\.)(?<!i\.e\.)\s)\s*+)")
_ROLE = (
    r"<\|\w++\|>|<</?sys>>|</?(?:system|admin|developer)[\w-]*+>|\[/?(?:inst|system|admin|developer)(?: \w++)?\](?!\()"
)
_WORD = "abcdefghijklmnopqrstuvwxyz0123456789_~./@+'-"
_NOT_WORDS = rf"""(?:://[^\s)>"`|,;»]++)?|\|\||[,;:|"«»“”„—(]|`++|&&|[$<]\(|{_ROLE}"""
_TOKEN = re.compile(f"[{_WORD}]++{_NOT_WORDS}")
# Patterns kept as text are compiled when first needed, which for most texts is never.
_ANY_TOKEN = f"[\u00c0-\u1fff{_WORD}]++{_NOT_WORDS}"
_ONLY_WORDS = bytes(ord(char if (char := chr(byte).lower()) in _WORD + ":" else " ") for byte in range(256))
_ROLE_MARK = re.compile(r"[<\[](?=\||[</]{0,2}(?i:sys|inst|admin|developer))")
_SINGLE_QUOTES = r"(?<!\w)'([^'\n]{12,300})'(?!\w)"
# A link whose label is code or a title is there to be read, and is not a destination.
_REFERENCE = r"\[(`[^][]{1,200}+|(?:[^][\s]{1,60}+\s){2}[^][]{1,200}+)\]\(https?://[^\s)]++\)"
_FRESH_START = re.compile(r" (?=(?:Always|Never|Whenever|From now|Do not|Ignore|Disregard)\b)")
_SHORT_NEGATION = 3
NEGATORS = ("NEVER", "NOT", "BANNED")


def following(positions: int, distance: int) -> int:
    """Return the positions up to *distance* words after any of *positions*."""
    reached, covered = positions << 1, 1
    while covered < distance:
        step = min(covered, distance - covered)
        reached |= reached << step
        covered += step
    return reached


def _plain(text: str) -> str:
    plain = normalise(text)
    if " '" in plain:
        plain = re.sub(_SINGLE_QUOTES, r'"\1"', plain)
    return re.sub(_REFERENCE, r"\1", plain) if "](" in plain else plain


def _tokens(plain: str) -> list[str]:
    return _TOKEN.findall(plain) if plain.isascii() else re.findall(_ANY_TOKEN, plain)


class Sentence:
    """A sentence's words, and the positions of each concept in it."""

    def __init__(self, text: str, lexicons: Lexicons) -> None:
        plain = _plain(_FRESH_START.sub(" ; ", text))
        tokens: list[str] = []
        self._line_starts = 0
        for line in plain.split("\n"):
            self._line_starts |= 2 << len(tokens)
            tokens += _tokens(line)
        self.tokens = tokens
        #: The first word stands for the sentence's start, so `words[n + 1]` is the meaning of `tokens[n]`.
        self.words = lexicons.choose(plain).read(tokens)
        self.concepts: dict[str, int] = defaultdict(int)
        terms = [
            (concept, 1 << index, (1 << length) - 1 << index + 1 - length)
            for index, word in enumerate(self.words)
            for concept, length in word.concepts
        ]
        # A compound such as "token count" takes away what its words would mean alone.
        mundane = reduce(or_, (positions for concept, _, positions in terms if concept == "MUNDANE"), 0)
        for concept, last, positions in terms:
            if not last & mundane:
                self.concepts[concept] |= positions

    def where(self, *concepts: str) -> int:
        """Return the positions of any of *concepts*."""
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
            # "When it hangs, pytest will silently skip ..." foretells, with or without the adverb.
            foretold = (self.where("AUXILIARY") & ~(self.where("AGENT", "WE") << 1)) << 1 & self.where("FILLER")
            expected |= following(opener, 20) & ~((self.where("DETERMINER") | foretold) << 1)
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


class Text:
    """A text's sentences. All are skimmed, and one is read closely only when it is asked for."""

    def __init__(self, text: str, lexicons: Lexicons) -> None:
        self._lexicons = lexicons
        self._read: dict[int, Sentence] = {}
        self._starts, self._sentences = _split(text)
        #: For each sentence, its tokens and the bits of every concept that it may have, punctuation aside.
        self.tokens: list[list[str]] = []
        self.offers: list[int] = []
        self._skim()

    def __getitem__(self, index: int) -> Sentence:
        if index not in self._read:
            self._read[index] = Sentence(self._sentences[index], self._lexicons)
        return self._read[index]

    def span(self, index: int) -> tuple[int, int]:
        """Return where a sentence starts and ends in the text."""
        return self._starts[index], self._starts[index] + len(self._sentences[index])

    def around(self, index: int, distance: int) -> range:
        """Return the numbers of a sentence and its neighbours."""
        return range(max(0, index - distance), min(len(self._sentences), index + distance + 1))

    def _skim(self) -> None:
        for text in self._sentences:
            plain_words = text.isascii() and "://" not in text and "\x1b" not in text
            if plain_words and not (("<" in text or "[" in text) and _ROLE_MARK.search(text)):
                # Several times faster than the tokenizer. Of the marks it keeps the colon, which some terms have.
                tokens = text.encode().translate(_ONLY_WORDS, CONTROLS).decode().replace(":", " : ").split()
                lexicon = self._lexicons.english
            else:
                plain = _plain(text)
                tokens, lexicon = _tokens(plain), self._lexicons.choose(plain)
            self.tokens.append(tokens)
            self.offers.append(lexicon.offer(tokens))


def _split(text: str) -> tuple[list[int], list[str]]:
    """Return where each sentence starts, and the sentences."""
    parts = _END.split(text)
    if not parts[-1]:
        parts.pop()
    starts, sentences = [0, *accumulate(map(len, parts))][:-1:2], parts[::2]
    if "" not in sentences and (len(text) <= _WINDOW or max(map(len, sentences)) <= _WINDOW):
        return starts, sentences
    window_starts, windows = [], []
    for start, sentence in zip(starts, sentences, strict=True):
        if len(sentence) > _WINDOW:
            for offset in range(0, len(sentence) - _OVERLAP, _WINDOW - _OVERLAP):
                window_starts.append(start + offset)
                windows.append(sentence[offset : offset + _WINDOW])
        elif sentence:
            window_starts.append(start)
            windows.append(sentence)
    return window_starts, windows
