"""The relevance gate: estimate the chance that a match is the memory that is needed.

It is a logistic regression on a few features. `python -m benchmarks.gate` fits and cross-validates the weights.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import dropwhile
from typing import NamedTuple

from skillmem.memory import Memory
from skillmem.recall.models import MULTILINGUAL
from skillmem.recall.queries import Question, count_specific_words
from skillmem.recall.ranking import Match
from skillmem.recall.terms import query_terms

#: From this chance a memory is named in one line, and from the next its text is given.
POINTER, TEXT = 0.08, 0.6
#: A whole request gains most from past work, so there a recap is named from this chance.
_REQUEST_POINTER = 0.03
#: So many of a question's best matches are judged.
CANDIDATES = 8
#: A longer question is ranked mainly by its words.
LONG_CHARS = 300
#: A memory quotes an error if it has a run of its words this heavy, and this share of them all.
_QUOTE_WEIGHT, _QUOTE_SHARE, _QUOTE_CHANCE = 1.7, 0.2, 0.9
#: The value of the feature `missing` where the two texts may be in different languages.
_USUALLY_MISSING = 0.07
#: An error that more recaps than this quote points to none of them.
_FEW_RECAPS = 2
#: The weight of one word that is not an everyday one, and of two.
_ONE_WORD_WEIGHT, _TWO_WORDS_WEIGHT = 0.55, 1.2
#: Two memories with this share of their words in common are on one subject. So many of the best are compared.
_TWIN_SHARE, _MAX_TWINS = 0.5, 4
_SKILL_LABELS = {"trigger", "step", "outcom", "success", "lesson"}
#: The hybrid score of an unrelated memory. It stands in for the runner-up in a store of one.
_UNRELATED_SCORE = 0.2
#: A word this heavy is one that the store hardly knows. A store of much fewer memories than this knows hardly any.
_RARE_WEIGHT, _WELL_READ_MEMORIES = 0.75, 50

#: The features are described in `_features`. A recap is long and shares words with any request in its project, so it
#: is judged apart from what somebody wrote.
WEIGHTS: dict[str, dict[str, float]] = {
    "written, hybrid": {
        "bias": -6.5,
        "cosine": 7.5,
        "lead": 17.0,
        "shared": 2.4,
        "missing": -14.5,
        "long_coverage": 51.5,
        "long_lead": -12.0,
        "vague": -2.5,
    },
    "written, words": {
        "bias": -2.6,
        "lead": 4.7,
        "shared": 2.7,
        "bm25": 1.8,
        "crowd": -1.9,
        "missing": -7.4,
        "long": 4.0,
        "long_lead": 26.5,
        "vague": -2.6,
    },
    "recap, hybrid": {"bias": -2.5, "cosine": 3.9, "behind": -16.1, "coverage": 1.4, "crowd": -1.2, "rare": 0.8},
    "recap, words": {"bias": -1.0, "behind": -8.5, "coverage": 2.3, "crowd": -1.4, "rare": 1.2},
}


#: The memory with an id, unless it is gone or may not be given.
Load = Callable[[int], Memory | None]


class Judgement(NamedTuple):
    match: Match
    model: str  #: a key of WEIGHTS
    features: dict[str, float]
    quotes_error: bool

    @property
    def chance(self) -> float:
        return estimate(self, WEIGHTS[self.model])


def worth_asking(question: Question) -> bool:
    """Whether *question* says enough to search for. "yes, go on" does not, and loads no model."""
    text = question.text[:1000]
    return count_specific_words(text) > 0 or len(query_terms(text)) > 1 + question.error


def judge(matches: list[Match], memories: int, load: Load, *, recaps: bool) -> Iterator[Judgement]:
    """Judge the best *matches* of one question, all *recaps* or none, in a store of so many *memories*."""
    vague = bool(matches) and not count_specific_words(matches[0].question.text[:300])
    for match in matches:
        model = f"{'recap' if recaps else 'written'}, {'words' if match.cosine is None else 'hybrid'}"
        quotes = _quotes_error(match)
        # Many conversations have had an error, or were asked to "commit this". That makes none of them worth reading.
        if recaps and match.question.error and not (quotes and sum(map(_quotes_error, matches)) <= _FEW_RECAPS):
            continue
        if recaps and _shares_language(match) and match.overlap.weight < _RARE_WEIGHT:
            continue
        rivals = [each for each in matches if each is not match]
        if not recaps and match in matches[:_MAX_TWINS]:  # a lesson that was saved twice must not silence itself
            rivals = list(dropwhile(partial(_are_twins, load, match), rivals))
        yield Judgement(match, model, _features(match, rivals, memories) | {"vague": vague}, quotes and not recaps)


def estimate(judgement: Judgement, weights: Mapping[str, float]) -> float:
    odds = sum(judgement.features[name] * weight for name, weight in weights.items())
    chance, overlap = 1 / (1 + math.exp(-max(odds, -30))), judgement.match.overlap
    # With no meaning to go by, one word of several proves little: a rare one earns a pointer, an everyday one nothing.
    if judgement.match.cosine is None and overlap.share < 0.5 and overlap.weight < _TWO_WORDS_WEIGHT:
        chance = min(chance, TEXT / 2 if overlap.weight >= _ONE_WORD_WEIGHT else POINTER / 2)
    if judgement.model.startswith("recap") and judgement.features["long"] and chance >= _REQUEST_POINTER:
        chance = max(chance, POINTER + chance / 100)  # the order is kept
    return max(chance, _QUOTE_CHANCE * judgement.quotes_error)


def scale_odds(chance: float, factor: float) -> float:
    return chance * factor / (1 - chance + chance * factor)


def describe(judgement: Judgement) -> str:
    """Say in our own words how the memory matches."""
    match = judgement.match
    if judgement.quotes_error:
        return "it quotes the error"
    share = match.overlap.share
    words = "most" if share > 0.6 else "some" if share > 0.25 else "few" if share else "none"
    if match.cosine is None:
        return f"it has {words} of the words"
    meaning = "close" if match.cosine > 0.55 else "related" if match.cosine > 0.35 else "distant"
    return f"it is {meaning} in meaning and has {words} of the words"


def figures(judgement: Judgement) -> str:
    match = judgement.match
    meaning = "no vector" if match.cosine is None else f"cosine {match.cosine:.2f}"
    needs = f"needs {POINTER:.2f} for a pointer and {TEXT:.2f} for the text"
    return f"{meaning}, {match.overlap.share:.0%} of the words: chance {judgement.chance:.2f}, {needs}"


def _features(match: Match, rivals: list[Match], memories: int) -> dict[str, float]:
    overlap, long = match.overlap, len(match.question.text) > LONG_CHARS
    unrelated = 0 if match.cosine is None else _UNRELATED_SCORE
    # A long question lifts every score, so there a match with no rival has no lead.
    alone = match.score if long and match.cosine is not None else unrelated
    lead = match.score - max((each.score for each in rivals), default=alone)
    missing = max(overlap.lacking - _RARE_WEIGHT, 0) * memories / (memories + _WELL_READ_MEMORIES)
    return {
        "bias": 1,
        "cosine": match.cosine or 0,
        # How far its score is above that of the best other match. A random match has others as good beside it.
        "lead": lead,
        "behind": max(-lead, 0) if rivals else 0,
        # The weight of the words that both have, and BM25 over the whole memory as a share of the question's weight.
        "shared": math.log1p(overlap.weight),
        # BM25 grows with a question's length and its share of the ideal falls: the root is between the two.
        "bm25": (not long)
        * (overlap.match * math.sqrt(match.asked) + 0.65 * overlap.weight)
        * min(overlap.share / 0.3, 1),
        "rare": min(overlap.weight, 3),
        "coverage": math.log(overlap.whole + 0.01),
        # It lacks a word that the store hardly knows: an Android question meets a note on Rails.
        "missing": missing if _shares_language(match) else _USUALLY_MISSING,
        # The best score of n random matches grows as the square root of ln n.
        "crowd": math.sqrt(math.log(memories + 1)),
        "long": long,
        "long_coverage": long * overlap.whole,
        "long_lead": long * lead,
    }


def _are_twins(load: Load, one: Match, other: Match) -> bool:
    ours, theirs = (
        _words_of(memory.title, memory.body[:1000]) if (memory := load(each.memory_id)) else set()
        for each in (one, other)
    )
    return 2 * len(ours & theirs) > _TWIN_SHARE * (len(ours) + len(theirs))


@lru_cache(maxsize=512)
def _words_of(title: str, body: str) -> set[str]:
    return set(query_terms(f"{title} {body}")) - _SKILL_LABELS


def _quotes_error(match: Match) -> bool:
    return match.overlap.run >= _QUOTE_WEIGHT and match.overlap.share >= _QUOTE_SHARE


def _shares_language(match: Match) -> bool:
    """Whether shared and missing words tell anything. The multilingual model also compares across languages."""
    return match.model is not MULTILINGUAL
