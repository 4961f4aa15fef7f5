"""Fusing words and meaning into one score. Scores are added, not ranks: the gate needs to know how good the best is."""

import re
from typing import TYPE_CHECKING, NamedTuple

from skillmem.recall.lexical import LexicalSearch, Overlap
from skillmem.recall.models import Model
from skillmem.recall.passages import SHIFT
from skillmem.recall.queries import Question
from skillmem.recall.reach import Reach
from skillmem.recall.terms import query_terms, terms

if TYPE_CHECKING:
    from skillmem.recall.semantic import SemanticSearch


#: Quoted names, paths, variables and addresses: the particulars of this request, which a note on how to do it lacks.
_PARTICULAR = re.compile(r""""[^"\s]*"|(?<!\w)'[^'\s]*'(?!\w)|(?<!\S)[~.$]?[/$]\S*|\b[a-z]+://\S+""")
_CANDIDATES = 20
#: In a search for so few words, one may be a stop word that is a keyword (`having`), or only begun (`kube`).
_KEYWORDS = 2
#: What full agreement in words adds to a cosine.
_WORDS = 0.12
#: Texts in two languages cannot agree in words, so they are given what a fair match has from them.
_ACROSS = 0.05


class Match(NamedTuple):
    memory_id: int
    score: float
    overlap: Overlap
    cosine: float | None  #: None where no model could judge
    model: Model | None
    question: Question
    asked: float  #: the weight of all the question's words


def rank(
    question: Question, words: LexicalSearch, meaning: "SemanticSearch | None", reach: Reach, limit: int
) -> list[Match]:
    """Each near memory by its best passage, best first. It looks far enough to be sure of the first *limit*."""
    text, wanted = question.text, max(_CANDIDATES, 2 * limit)
    general = text if question.error else " ".join(_PARTICULAR.sub(" ", text).split()) or text
    asked = query_terms(text)
    incidental = set(asked).difference(query_terms(general)) if general != text else ()
    if question.typed and len(asked) <= _KEYWORDS:
        asked = [words.completed(term) for term in asked or terms(text)]
    weights = words.weigh(asked, incidental)
    by_words = words.nearest(weights, reach, wanted if meaning else 3 * wanted, alone=not meaning)
    near = meaning.near([general, text], reach, {each >> SHIFT for each in by_words}, wanted) if meaning else {}
    best: dict[int, Match] = {}
    overlaps = words.overlaps(weights, {*by_words, *near}, text if question.error else "", alone=not near)
    for passage, overlap in overlaps.items():
        cosine, model, across = near.get(passage, (None, None, False))
        score = _fused(overlap, cosine) + _ACROSS * across if near else overlap.loose
        if (memory_id := passage >> SHIFT) not in best or score > best[memory_id].score:
            best[memory_id] = Match(memory_id, score, overlap, cosine, model, question, sum(weights.values()))
    return sorted(best.values(), key=lambda match: (-match.score, -match.memory_id))


def _fused(overlap: Overlap, cosine: float | None) -> float:
    agreement = (overlap.match + overlap.share) / 2
    if cosine is None:  # about the cosine that such agreement goes with
        cosine = 0.2 + 0.4 * agreement
    return cosine + _WORDS * agreement
