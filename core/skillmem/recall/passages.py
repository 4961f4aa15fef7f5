"""Cut a memory into passages that are searched on their own, and show the part that matched."""

import math
import re
from bisect import bisect_right
from collections import Counter
from itertools import accumulate, chain

from skillmem.memory import Memory
from skillmem.recall.terms import common, query_terms, terms

#: A passage's id is its memory's id, shifted by this, plus its number.
SHIFT = 12
#: About as many characters as the English model reads at once.
_PASSAGE_CHARS = 1000
_GAP = "…"
_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_LABEL = re.compile(r"^(?=\*\*(trigger|steps|outcome|lessons):\*\*)", re.MULTILINE)
#: When a skill must shrink, its parts get room in these proportions.
_SHARES = {"": 1, "trigger": 1, "outcome": 1, "steps": 8, "lessons": 8}


def split(text: str, size: int) -> list[str]:
    """*text* in parts of at most *size* characters and of about one length, cut at the strongest break in reach."""
    parts, start = [], 0
    while (left := len(text) - start) > size:
        even = left // -(-left // size)
        low, high = start + even * 2 // 3, start + min(size, even * 4 // 3)
        end = next((at + len(mark) for mark in _BREAKS if (at := text.rfind(mark, low, high)) >= 0), start + even)
        parts.append(text[start:end])
        start = end
    return [*parts, text[start:]]


def passages(body: str) -> list[str]:
    """The parts of *body* that are indexed and embedded. Words far apart in a long text are a weak match."""
    return split(body, max(_PASSAGE_CHARS, len(body) >> (SHIFT - 1)))


def excerpt(memory: Memory, query: str, limit: int) -> str:
    """At most *limit* characters of the body: what matches *query*. A skill keeps its steps and lessons longest."""
    if len(memory.body) <= limit:
        return memory.body
    wanted = set(query_terms(query[:4000]))
    cut = _LABEL.split(memory.body)
    sections = [(label, text.strip()) for label, text in zip(["", *cut[1::2]], cut[::2], strict=True) if text.strip()]
    if len(sections) < 2 or limit < 40 * len(sections):
        return _window(memory.body, wanted, limit)
    room, shares, shown = limit - len(sections), sum(_SHARES[label] for label, _ in sections), {}
    # Those that need least go first, and leave what they do not use to the others.
    for number, (label, text) in sorted(enumerate(sections), key=lambda each: len(each[1][1]) / _SHARES[each[1][0]]):
        head = f"**{label}:** " if label else ""
        allowed = min(room, max(room * _SHARES[label] // shares, 32))
        fits = len(text) <= allowed
        shown[number] = text if fits else (head + _window(text[len(head) :], wanted, allowed - len(head)))[:allowed]
        room, shares = room - len(shown[number]), shares - _SHARES[label]
    return "\n".join(shown[number] for number in sorted(shown))


def _window(text: str, wanted: set[str], limit: int) -> str:
    """The part of *text* that best matches *wanted*, with a mark where it is cut."""
    room = limit - 2 * len(_GAP)
    if room < 8:
        return text[: max(limit, 0)]
    start, end = 0, len(text)
    if len(text) > 8 * (wide := max(room, _PASSAGE_CHARS // 2)):  # a coarse pass first is several times as fast
        start, end = _best_span(text, wanted, 4 * wide)
    first, last = _best_span(text[start:end], wanted, room, max_piece=200)
    return _GAP * (start + first > 0) + text[start + first : start + last].strip() + _GAP * (start + last < len(text))


def _best_span(text: str, wanted: set[str], room: int, max_piece: int = 10**9) -> tuple[int, int]:
    """The offsets of the *room* characters that hold most of *wanted*. Frequent and everyday terms count for less."""
    pieces = split(text, min(max_piece, max(room // 4, 8)))
    offsets = [0, *accumulate(map(len, pieces))]
    found = [wanted.intersection(terms(piece)) for piece in pieces]
    counts = Counter(chain.from_iterable(found))
    worth = {term: count**-0.5 / (2 if common(term) else 1) for term, count in counts.items()}

    def reach(first: int) -> int:
        return bisect_right(offsets, offsets[first] + room) - 1

    def value(first: int) -> float:
        return math.fsum(worth[term] for term in set().union(*found[first : reach(first)]))

    # A span starts just before a match, since the answer usually follows the words that name the problem.
    starts = [0, *(max(number - 1, 0) for number, each in enumerate(found) if each)]
    first = max(starts, key=value)
    while first and reach(first - 1) == len(pieces):
        first -= 1
    return offsets[first], offsets[reach(first)]
