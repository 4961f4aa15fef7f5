"""Cut a text into runs for the page to style: findings, changed words and invisible characters."""

import difflib
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from skillmem.render.diff import hunks
from skillmem.render.json_views import Json
from skillmem.trust.escaping import replace_hidden, spelled, visible

CHANGED = "changed"

#: A long gap pushes the rest of a text out of sight.
_GAP = r"(?<=\n)(?:[^\S\n]*+\n){5,}"
#: In a text whose hidden characters were masked: as a carriage return if they count as space, else as NUL.
_UNSEEN = re.compile(rf"{_GAP}|[\0\r]+")
_SPELLING = re.compile(r"<U\+[0-9A-F]{4,6}>")
_WORD = re.compile(r"[\w\u200c]+|\s+|.\ufe0f?(?:\u200d.\ufe0f?)*", re.DOTALL)
#: The page makes an element of each run. Past this many, the rest of a text is one run, spelled out all the same.
MAX_RUNS = 5000
#: Comparing words takes time that may grow with the cube of their number. Past either of these, lines are enough.
_MAX_COMPARED_WORDS, _COMPARING_SECONDS = 1200, 0.3


class Span(NamedTuple):
    start: int
    end: int
    mark: str  #: a rule's id, or CHANGED


def runs(text: str, spans: Sequence[Span] = ()) -> list[Json]:
    """Return *text*, cut wherever its marks change. A hidden run holds our own spelling of what is there."""
    marks = [""] * len(text) if spans else []
    edges = {0, len(text)}
    for span in spans:
        start, end = (max(0, min(len(text), edge)) for edge in span[:2])
        marks[start:end] = [span.mark] * (end - start)
        edges |= {start, end}
    masked = replace_hidden(text, lambda character: "\r" if character.isspace() else "\0")
    found = [
        run | ({"mark": marks[start]} if marks and marks[start] else {})
        for start, end in pairwise(sorted(edges))
        for run in _revealed(text[start:end], masked[start:end])
    ]
    rest = "".join(run["text"] for run in found[MAX_RUNS:])
    return found[:MAX_RUNS] + [{"text": rest}] * bool(rest)


def unspell(edited: str, original: str) -> str:
    """Undo `visible` in what the owner edited: a hidden character stays unless they deleted its spelling."""
    spellings = {visible(character): character for character in _hidden(original)}
    return _SPELLING.sub(lambda found: spellings.get(found[0], found[0]), edited)


def difference(old: str, new: str) -> list[Json]:
    """Return the changed lines among some context, each stretch with a sign and its changed words marked."""
    stretches = [
        (sign, "\n".join(line[1:] for line in lines))
        for sign, lines in groupby(hunks(old.split("\n"), new.split("\n")), lambda line: line[0])
    ][1:]
    spans: dict[int, list[Span]] = {}
    deadline = time.thread_time() + _COMPARING_SECONDS
    for number, ((first, removed), (second, added)) in enumerate(pairwise(stretches)):
        if first + second == "-+" and time.thread_time() < deadline:
            spans[number], spans[number + 1] = _changed_words(removed, added)
    return [
        {"sign": "…", "runs": []} if sign == "@" else {"sign": sign, "runs": runs(text, spans.get(number, ()))}
        for number, (sign, text) in enumerate(stretches)
    ]


def _hidden(text: str) -> list[str]:
    return [character for character in set(text) if visible(character) != character]


def _revealed(text: str, masked: str) -> Iterator[Json]:
    at = 0
    for found in _UNSEEN.finditer(masked):
        if at < found.start():
            yield {"text": text[at : found.start()]}
        piece, at = text[found.start() : found.end()], found.end()
        if lines := piece.count("\n"):
            yield {"text": f"<{lines} empty lines>{visible(''.join(_hidden(piece)))}\n", "hidden": True}
        else:
            yield {"text": "".join(map(spelled, piece)), "hidden": True}
    if at < len(text):
        yield {"text": text[at:]}


def _changed_words(old: str, new: str) -> tuple[list[Span], list[Span]]:
    words = _WORD.findall(old), _WORD.findall(new)
    if max(map(len, words)) > _MAX_COMPARED_WORDS:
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
