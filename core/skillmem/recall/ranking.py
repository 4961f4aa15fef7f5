"""Rank memories by words and meaning. Scores are added, not ranks: the gate needs to know how good the best is."""

import re
from collections import Counter
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from skillmem.recall.lexical import LexicalSearch, Overlap
from skillmem.recall.models import MULTILINGUAL, Model
from skillmem.recall.passages import SHIFT
from skillmem.recall.queries import Question
from skillmem.recall.reach import Reach
from skillmem.recall.terms import count_query_terms, foreign, query_terms, terms

if TYPE_CHECKING:
    from skillmem.recall.semantic import Nearness, SemanticSearch


#: Quoted names, paths, variables and addresses. A note on how to do the task rarely has the same ones.
_PARTICULAR = re.compile(r""""[^"\s]*"|(?<!\w)'[^'\s]*'(?!\w)|(?<!\S)[~.$]?[/$]\S*|\b[a-z]+://\S+""")
#: The instructions of an issue template, and a block of code.
_COMMENT, _FENCED = re.compile(r"(?s)<!--.{0,2000}?-->"), re.compile(r"(?s)```.*?(?:```|$)")
_CANDIDATES = 20
#: In a search for so few words, one may be a stop word that is a keyword (`having`), or only begun (`kube`).
_KEYWORDS = 2
#: A question is read up to this many characters at each end.
_READ_CHARS = 6000
#: The model takes a time in proportion to its input, and on a long question words do most of the work.
_SHORT_CHARS, _EMBEDDED_CHARS = 300, 200
#: For a long question, so many memories are measured over so many of their first passages.
_LEADING_MEMORIES, _OPENING_PASSAGES = 12, 6
#: What full agreement in words adds to a cosine: little in a one-line question, and more for each further rare word.
_MIN_WORDS, _MAX_WORDS, _WORDS_PER_WEIGHT, _ONE_LINE_WEIGHT = 0.1, 1.5, 0.04, 6
#: The multilingual model is weak on technical terms, so beside it words count this much more.
_MULTILINGUAL_WORDS = 0.2
#: A passage with no vector is given the cosine of the last candidate, or with too few of them the first figure.
#: Full agreement in words adds the second.
_ORDINARY_COSINE, _GUESSED_COSINE = 0.3, 0.2
#: A passage is an exact match if it has this share of a question's words, and they weigh this much or are keywords.
_EXACT_SHARE, _EXACT_WEIGHT = 0.9, 2.5
#: Texts in two languages cannot agree in words, so they are given what a fair match has from them.
_ACROSS = 0.05


class Match(NamedTuple):
    memory_id: int
    score: float
    overlap: Overlap  #: that of its best passage
    cosine: float | None  #: that of its nearest passage; None where no model could judge
    model: Model | None
    question: Question
    asked: float  #: the weight of all the question's words


def rank(
    question: Question, words: LexicalSearch, meaning: "SemanticSearch | None", reach: Reach, limit: int
) -> list[Match]:
    """The memories near *question*, best first, however long it is. It looks far enough to be sure of *limit*."""
    wanted, long = max(_CANDIDATES, 2 * limit), len(question.text) > _SHORT_CHARS
    weights, wordings = _read_long(question, words) if long else _read_short(question, words)
    if meaning:
        meaning.prefetch(wordings)
    thorough = long or question.typed
    by_words = words.nearest(weights, reach, wanted if meaning else 3 * wanted, alone=not meaning, thorough=thorough)
    near = meaning.near(wordings, reach, by_words, wanted) if meaning else {}
    nearest = {each >> SHIFT: near[each] for each in sorted(near, key=lambda each: near[each].cosine)}
    cosines = sorted((each.cosine for each in nearest.values()), reverse=True)
    ordinary = cosines[_CANDIDATES - 1] if len(cosines) >= _CANDIDATES else _ORDINARY_COSINE
    passages = {*by_words, *near, *(_opening_passages(by_words, nearest) if long else ())}
    overlaps = words.overlaps(weights, passages, question.text if question.error else "", alone=not near)
    asked, keywords = sum(weights.values()), not long and len(question.text.split()) <= _KEYWORDS
    words_weight = min(_MIN_WORDS + _WORDS_PER_WEIGHT * max(asked - _ONE_LINE_WEIGHT, 0), _MAX_WORDS)
    best: dict[int, Match] = {}
    for passage, overlap in overlaps.items():
        memory_id = passage >> SHIFT
        cosine, model, across = nearest.get(memory_id, (None, None, False))
        score = (overlap.loose + overlap.whole) / 2 if long else overlap.loose
        if near:
            # A vector may be of a sample only, and one name in a long text hardly moves it.
            exact = overlap.share > _EXACT_SHARE and (keywords or overlap.weight > _EXACT_WEIGHT)
            guess = ordinary + _GUESSED_COSINE * overlap.match * (1 + exact) if exact or passage not in near else 0
            weight = words_weight + _MULTILINGUAL_WORDS * (model is MULTILINGUAL and not across)
            score = max(cosine or 0, guess) + weight * score + _ACROSS * across
        if memory_id not in best or score > best[memory_id].score:
            best[memory_id] = Match(memory_id, score, overlap, cosine, model, question, asked)
    return sorted(best.values(), key=lambda match: (-match.score, -match.memory_id))


def prefetch(question: Question, meaning: "SemanticSearch") -> None:
    """Start to embed a long *question*, so that the caller can do other work before `rank`."""
    meaning.prefetch([_split_long(question.text)[1]])


def _opening_passages(by_words: list[int], nearest: "dict[int, Nearness]") -> list[int]:
    """The first passages of the leading memories. A long question's words are spread over a whole memory."""
    by_meaning = sorted(nearest, key=lambda each: -nearest[each].cosine)[: _LEADING_MEMORIES // 3]
    leading = [*list(dict.fromkeys(each >> SHIFT for each in by_words))[:_LEADING_MEMORIES], *by_meaning]
    return [(each << SHIFT) + number for each in leading for number in range(_OPENING_PASSAGES)]


def _read_short(question: Question, words: LexicalSearch) -> tuple[dict[str, float], list[str]]:
    """The weights of the question's terms, and the texts to embed."""
    text = question.text
    general = text if question.error else " ".join(_PARTICULAR.sub(" ", text).split()) or text
    asked = query_terms(text)
    incidental = set(asked).difference(query_terms(general)) if general != text else ()
    if question.typed and len(asked) <= _KEYWORDS:
        asked = [words.completed(term) for term in asked or terms(text)]
    return words.weigh(asked, incidental), [general, text] if len(text) <= _SHORT_CHARS // 2 else [text]


def _read_long(question: Question, words: LexicalSearch) -> tuple[dict[str, float], list[str]]:
    """As `_read_short`. Words count for more when repeated, and only the first lines of prose are embedded."""
    counts, opening = _split_long(question.text)
    return words.weigh(counts), [opening]


@lru_cache(maxsize=1)  # a hook ranks one prompt in several reaches
def _split_long(text: str) -> tuple[Counter[str], str]:
    """The terms of *text*, and its opening."""
    if len(text) > 2 * _READ_CHARS:
        text = f"{text[:_READ_CHARS]}\n{text[-_READ_CHARS:]}"
    text = _COMMENT.sub(" ", text).strip() or text
    prose = (line for line in _FENCED.sub("", text).split("\n") if _is_prose(line))
    opening = " ".join(" ".join(islice(prose, 10)).split() or text.split())
    return count_query_terms(text), opening[:_EMBEDDED_CHARS]


def _is_prose(line: str) -> bool:
    parts = line[:_EMBEDDED_CHARS].split()
    return sum(map(str.isalpha, parts)) >= max(2, len(parts) / 3) or (len(line) > 8 and foreign(line))
