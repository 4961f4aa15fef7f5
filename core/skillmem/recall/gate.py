"""The relevance gate. Most prompts deserve nothing, so a memory must be near in absolute terms, not just the nearest.

`python -m benchmarks.gate` measures it in stores of several sizes.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from skillmem.memory import Memory
from skillmem.recall.competing_tools import on_another_tool
from skillmem.recall.models import ENGLISH, MULTILINGUAL, Model
from skillmem.recall.queries import Question
from skillmem.recall.ranking import Match
from skillmem.recall.terms import common, query_terms

#: The memory with an id, unless it is gone or may not be given.
Load = Callable[[int], Memory | None]


class Bar(NamedTuple):
    """The evidence that is needed."""

    base: float
    crowd: float  #: more, as chance has more memories and more sentences to find a likeness among
    vague: float  #: more, for a question of everyday words alone, and for a program's output


_BARS = {ENGLISH: Bar(0.32, 0.072, 0.10), MULTILINGUAL: Bar(0.38, 0.072, 0.10), None: Bar(1.0, 0.34, 0.30)}
#: What a shared rare word adds to a cosine, and how many count.
_WORD, _MOST_WORDS = 0.09, 2.5
#: A near miss is on the right subject for the wrong tool: it lacks a word of the question that the store hardly knows.
_TELLING, _LACK = 0.75, 0.15
#: A store much smaller than this knows hardly any word, so what it lacks tells nothing.
_WELL_READ = 50
#: On words alone, less than this share of a question's words is more and more likely to be chance.
_DENSE = 0.3
#: A memory quotes an error if it has a run of its words this heavy, and this share of them all.
_QUOTE, _QUOTE_SHARE = 1.7, 0.2
#: Beside a much better memory, one that scrapes through is noise.
_TRAIL = 0.7


class GateResult(NamedTuple):
    match: Match
    margin: float  #: evidence over the bar, as a share of the bar
    passed: bool
    why: str


def worth_asking(question: Question) -> bool:
    """A mere "yes, go on" is not, and loads no model."""
    asked = query_terms(question.text)
    return not _vague(asked) or len(asked) > 1 + question.error


def judge(matches: list[Match], memories: int, questions: int, load: Load) -> Iterator[GateResult]:
    """Judge the *matches* of one of *questions* that a cue put to so many *memories*.

    One that would pass, and for which *load* gives nothing, is left out.
    """
    if not matches:
        return
    question = matches[0].question
    # The best of n chance likenesses grows as the root of ln n. Sentences differ more than memories do.
    crowd = math.sqrt(math.log((memories + 1) * questions**2))
    vague = question.error or _vague(query_terms(question.text))
    best: dict[Model | None, float] = {}
    for match in matches:
        bar, overlap = _BARS[match.model], match.overlap
        needed, evidence = bar.base + bar.crowd * crowd + bar.vague * vague, _evidence(match, memories)
        meaning = "no vector" if match.cosine is None else f"cosine {match.cosine:.2f}"
        why = f"{meaning}, {overlap.share:.0%} of the words: evidence {evidence:.2f}, needs {needed:.2f}"
        margin = evidence / needed - 1
        if overlap.run >= _QUOTE and overlap.share >= _QUOTE_SHARE:
            margin, why = (
                max(margin, 0) + overlap.run / 10,
                f"it quotes the error, with {overlap.share:.0%} of its words",
            )
        if margin < 0:
            yield GateResult(match, margin, False, why)
        elif match.score < _TRAIL * best.get(match.model, 0):
            yield GateResult(match, margin, False, f"{why}; far behind the best")
        elif (memory := load(match.memory_id)) is None:
            continue
        elif not question.error and on_another_tool(memory, question.text):
            yield GateResult(match, margin, False, f"{why}; it is about another tool for the same job")
        else:
            best.setdefault(match.model, match.score)
            yield GateResult(match, margin, True, why)


def _evidence(match: Match, memories: int) -> float:
    overlap = match.overlap
    if match.cosine is None:
        # BM25 grows with a question's length and its share of the ideal falls: the root is between the two.
        return (overlap.match * math.sqrt(match.asked) + 0.65 * overlap.weight) * min(overlap.share / _DENSE, 1)
    # Across languages no word is shared, and none is missed.
    lack = max(overlap.lacking - _TELLING, 0) if match.model is ENGLISH else 0
    return match.cosine + _WORD * min(overlap.weight, _MOST_WORDS) - _LACK * lack * memories / (memories + _WELL_READ)


def _vague(asked: list[str]) -> bool:
    return all(common(term) or term.isdigit() for term in asked)
