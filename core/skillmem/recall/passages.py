"""Cutting a memory into parts that are searched on their own, and showing the part that matched."""

import re

from skillmem.memory import Memory
from skillmem.recall.terms import query_terms, terms

#: A passage's id is its memory's id, shifted by this, plus its number.
SHIFT = 12
#: About as many characters as the English model reads at once.
_PASSAGE = 1000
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
    """The parts of *body* that are indexed and embedded. Words strewn over a long text are no match."""
    return split(body, max(_PASSAGE, len(body) >> (SHIFT - 1)))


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
    """The stretch of *text* that holds most of *wanted*; a term counts for less the more often the text has it."""
    room = limit - 2 * len(_GAP)
    if room < 8:
        return text[: max(limit, 0)]
    pieces = split(text, min(200, max(room // 4, 8)))
    found = [wanted.intersection(terms(piece)) for piece in pieces]
    worth = {term: count**-0.5 for term in wanted if (count := sum(term in each for each in found))}

    def reach(first: int) -> int:
        last, used = first, 0
        while last < len(pieces) and (used := used + len(pieces[last])) <= room:
            last += 1
        return last

    def value(first: int) -> float:
        return sum(worth[term] for term in sorted(set().union(*found[first : reach(first)])))

    # A stretch starts just before a match, since the answer usually follows the words that name the problem.
    starts = [0, *(max(number - 1, 0) for number, each in enumerate(found) if each)]
    first = max(starts, key=value)
    while first and reach(first - 1) == len(pieces):
        first -= 1
    last = reach(first)
    return _GAP * (first > 0) + "".join(pieces[first:last]).strip() + _GAP * (last < len(pieces))
