"""A writer's text as runs for the page to style: findings, changed words, and whatever the eye would miss."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from skillmem.read.views import Json
from skillmem.trust.text import visible

CHANGED = "changed"

#: A long gap pushes the rest of a text out of sight.
_GAP = r"(?<=\n)(?:[^\S\n]*\n){5,}"
_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
#: Comparing takes time that grows with the square of this.
_MOST_COMPARED = 3000
_CONTEXT = 2


class Span(NamedTuple):
    start: int
    end: int
    mark: str  #: a rule's id, or CHANGED


def runs(text: str, spans: Sequence[Span] = ()) -> list[Json]:
    """*text* cut wherever its marks change. A hidden run holds our own spelling of what is there."""
    marks = [""] * len(text) if spans else []
    edges = {0, len(text)}
    for span in spans:
        start, end = (max(0, min(len(text), edge)) for edge in span[:2])
        marks[start:end] = [span.mark] * (end - start)
        edges |= {start, end}
    return [
        run | ({"mark": marks[start]} if marks and marks[start] else {})
        for start, end in pairwise(sorted(edges))
        for run in _revealed(text[start:end])
    ]


def unspell(edited: str, original: str) -> str:
    """Undo `visible` in what the owner edited: a hidden character stays unless they deleted its spelling."""
    for character in _hidden(original):
        edited = edited.replace(visible(character), character)
    return edited


def difference(old: str, new: str) -> list[Json]:
    """The changed lines among some context, each with a sign and its changed words marked."""
    before, after = old.split("\n"), new.split("\n")
    lines: list[Json] = []
    for hunk in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT):
        if lines:
            lines.append({"sign": "…", "runs": []})
        for change, a, a_end, b, b_end in hunk:
            removed, added = "\n".join(before[a:a_end]), "\n".join(after[b:b_end])
            spans = _changed_words(removed, added) if change == "replace" else ([], [])
            if a < a_end:
                lines.append({"sign": " " if change == "equal" else "-", "runs": runs(removed, spans[0])})
            if b < b_end and change != "equal":
                lines.append({"sign": "+", "runs": runs(added, spans[1])})
    return lines


def _hidden(text: str) -> list[str]:
    return [character for character in set(text) if visible(character) != character]


def _revealed(text: str) -> Iterator[Json]:
    hidden = "".join(map(re.escape, _hidden(text)))
    for number, piece in enumerate(re.split(f"({_GAP}|[{hidden}]+)" if hidden else f"({_GAP})", text)):
        if number % 2 == 0:
            yield from [{"text": piece}] * bool(piece)
        elif lines := piece.count("\n"):
            yield {"text": f"<{lines} empty lines>{visible(''.join(_hidden(piece)))}\n", "hidden": True}
        else:
            yield {"text": visible(piece), "hidden": True}


def _changed_words(old: str, new: str) -> tuple[list[Span], list[Span]]:
    words = _WORD.findall(old), _WORD.findall(new)
    if max(map(len, words)) > _MOST_COMPARED:
        return [], []
    changes = [code for code in difflib.SequenceMatcher(None, *words).get_opcodes() if code[0] != "equal"]
    return _spans(words[0], (code[1:3] for code in changes)), _spans(words[1], (code[3:5] for code in changes))


def _spans(words: list[str], ranges: Iterable[tuple[int, int]]) -> list[Span]:
    offsets = [0]
    for word in words:
        offsets.append(offsets[-1] + len(word))
    spans: list[Span] = []
    for first, past in ranges:
        start = offsets[first]
        if spans and start - spans[-1].end == 1:  # one phrase reads better than words with gaps between them
            start = spans.pop().start
        spans.append(Span(start, offsets[past], CHANGED))
    return spans
