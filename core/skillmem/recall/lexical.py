"""Search by words: FTS5 finds the candidates, and BM25 with a prior says how well each matches."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

import apsw

from skillmem.recall.passages import SHIFT
from skillmem.recall.reach import Reach
from skillmem.recall.terms import common, synonyms, terms
from skillmem.store import Store

if TYPE_CHECKING:
    from skillmem.recall.index import Totals

_K1, _B, _TITLE_WEIGHT = 1.2, 0.75, 2
#: What a synonym is worth beside the word itself.
_SYNONYM_WEIGHT = 0.65
#: Rarity is computed as if the store also held this many passages of ordinary notes, with these frequencies for an
#: everyday word and any other. This prior dominates in a small store, and vanishes in a large one.
_PRIOR_PASSAGES, _COMMON_SHARE, _RARE_SHARE, _PRIOR_LENGTH = 300, 0.06, 0.003, 60
#: Past this many passages the scale is fixed, or a word of the same frequency would weigh less as a store grows.
_LARGE_PASSAGES, _MAX_WEIGHT = 3300, 1.2
#: FTS5 ranks every passage that has a word of the query, so the commonest words are left out past this many passages.
_POSTINGS = 700
_ENOUGH_MEMORIES = 10
_PASSAGES_PER_MEMORY = 2
#: How many of a query's first terms are weighed, and how many of the heaviest are searched for.
_WEIGHED_TERMS, _MAX_TERMS = 400, 48
#: The length in terms against which a whole memory is normalised.
_MEMORY_LENGTH = 400

_JOIN = f"recall_words CROSS JOIN recall_memories ON id = recall_words.rowid >> {SHIFT}"


class Overlap(NamedTuple):
    """How well a passage matches a query's words."""

    match: float = 0  #: BM25 as a share of the query's weight; 1 is each word once in an average passage
    loose: float = 0  #: the same, where a synonym may stand in for a word
    share: float = 0  #: the part of the query's weight that is there at all
    weight: float = 0  #: the weight of the words that are there, as a multiple of a word that no memory has
    lacking: float = 0  #: the weight of the heaviest word that is not there, in the same measure
    run: float = 0  #: the weight of the heaviest run of the query's words that the passage has in the same order
    whole: float = 0  #: as `match`, over all the measured passages of its memory


class LexicalSearch:
    """Searches one version of the word index, and caches its counts."""

    def __init__(self, store: Store, totals: "Totals") -> None:
        self._db = store.db
        self.totals = totals
        self._size = totals.passages + _PRIOR_PASSAGES
        self._length = (totals.terms + _PRIOR_LENGTH) / (totals.passages + 1)
        self._unseen = math.log(min(self._size, _LARGE_PASSAGES) / (_PRIOR_PASSAGES * _RARE_SHARE))
        self._counts: dict[str, int] = {}
        self._sizes: dict[tuple[str, tuple[str, ...]], int] = {}

    def memories(self, reach: Reach) -> int:
        if (key := (reach.condition, reach.values)) not in self._sizes:
            if len(self._sizes) > 20:  # a reach may list thousands of ids
                self._sizes.clear()
            query = f"SELECT count(*) FROM recall_memories WHERE {reach.condition}"
            self._sizes[key] = self._db.execute(query, reach.values).get
        return self._sizes[key]

    def count(self, term: str) -> int:
        """How many passages have *term*."""
        if term not in self._counts:
            if len(self._counts) > 20_000:
                self._counts.clear()
            self._counts[term] = self._db.execute("SELECT doc FROM recall_terms WHERE term = ?", (term,)).get or 0
        return self._counts[term]

    def weight(self, term: str) -> float:
        """IDF, scaled so that a word that no memory has weighs about 1 in a store of any size."""
        prior = _PRIOR_PASSAGES * (_COMMON_SHARE if common(term) or term.isdigit() else _RARE_SHARE)
        return min(math.log(self._size / (self.count(term) + prior)) / self._unseen, _MAX_WEIGHT)

    def weigh(self, asked: Iterable[str], incidental: Collection[str] = ()) -> dict[str, float]:
        """The heaviest of the terms *asked*, which may be a Counter. Those that are *incidental* count half."""
        counts = list(Counter(asked).items())
        if len(counts) > _MAX_TERMS:  # everyday words would not be kept, and take longest to count
            counts = [(term, times) for term, times in counts if times > 2 or not common(term)] or counts
        del counts[_WEIGHED_TERMS:]
        weights = {
            term: self.weight(term) * (1 + math.log(times)) / (2 if term in incidental else 1) for term, times in counts
        }
        kept = sorted(weights, key=lambda term: (not self.count(term), -weights[term]))[:_MAX_TERMS]
        return {term: weights[term] for term in kept}

    def completed(self, term: str) -> str:
        """*term*, or if no memory has it, the commonest term that starts with it."""
        if len(term) < 3 or self.count(term):
            return term
        query = "SELECT term FROM recall_terms WHERE term > ? AND term < ? ORDER BY doc DESC, term LIMIT 1"
        return str(self._db.execute(query, (term, f"{term}\U0010ffff")).get or term)

    def nearest(
        self, weights: dict[str, float], reach: Reach, limit: int, *, alone: bool = False, thorough: bool = False
    ) -> list[int]:
        """The passages that best match the rarer words. The commoner words join in only if those find too few.

        A *thorough* search looks further. So do words that are *alone*, with no vectors, and a few try synonyms too.
        """
        waiting = sorted(filter(self.count, weights), key=self.count)
        budget = max(_POSTINGS, self.totals.passages // 100, 10 * limit) * (4 if alone or thorough else 1)
        used, found = list[str](), list[int]()
        if self.memories(reach) <= 2 * _ENOUGH_MEMORIES:  # the rarer words would hardly ever find enough
            budget = self.totals.terms
        while waiting and len({each >> SHIFT for each in found}) < _ENOUGH_MEMORIES:
            spent = 0
            while waiting and (not spent or spent + self.count(waiting[0]) <= budget):
                spent += self.count(waiting[0])
                used.append(waiting.pop(0))
            found, budget = _ranked(self._db, _any_of(used), reach, limit), 4 * budget
        others = [other for term in weights for other in synonyms(term)] if alone else []
        if others and len(found) < _ENOUGH_MEMORIES and len(weights) < _MAX_TERMS // 2:
            found += _ranked(self._db, _any_of(others), reach, _ENOUGH_MEMORIES)
        return found

    def overlaps(
        self, weights: dict[str, float], passages: Iterable[int], quoted: str = "", *, alone: bool
    ) -> dict[int, Overlap]:
        """Measure each of *passages* that is still in the index. *quoted* is a text to look for word by word.

        When words are *alone*, they do what vectors would: they stress the title, and accept synonyms.
        """
        total = sum(weights.values()) or 1
        scale = (_K1 + 1) / total
        substitutes = {
            term: self._substitutes(term, weight) for term, weight in weights.items() if alone and synonyms(term)
        }
        sought = {*weights, *(other for each in substitutes.values() for other in each)}
        heaviest_first = sorted(weights, key=lambda term: -weights[term])
        sequence, found = terms(quoted)[:60], {}
        memory_counts, memory_lengths = defaultdict[int, list[str]](list), Counter[int]()
        for passage, length, title, body in self._db.execute(
            "SELECT id, terms, title, body FROM recall_passages WHERE id IN (SELECT value FROM json_each(?))",
            (json.dumps(list(passages)),),
        ):
            in_title, in_body = (list(filter(sought.__contains__, text.split())) for text in (title, body))
            memory_counts[passage >> SHIFT] += in_body if passage >> SHIFT in memory_lengths else in_title + in_body
            memory_lengths[passage >> SHIFT] += length
            counts = Counter(in_title * (_TITLE_WEIGHT if alone else 1) + in_body)
            saturated = _saturate(counts, length / self._length)
            gains = {term: weights[term] * each for term, each in saturated.items() if term in weights}
            match, present = sum(gains.values()), sum(weights[term] for term in gains)
            for term, others in substitutes.items():
                for other in others.keys() & saturated.keys():
                    gains[term] = max(gains.get(term, 0), others[other] * saturated[other])
            lacking = next((weights[term] for term in heaviest_first if term not in counts), 0)
            run = _heaviest_run(sequence, weights, f" {title}  {body} ") if sequence and present else 0
            found[passage] = Overlap(match * scale, sum(gains.values()) * scale, present / total, present, lacking, run)
        wholes = {}
        for memory_id, occurrences in memory_counts.items():
            saturated = _saturate(Counter(occurrences), memory_lengths[memory_id] / _MEMORY_LENGTH)
            wholes[memory_id] = scale * sum(weights.get(term, 0) * each for term, each in saturated.items())
        return {passage: overlap._replace(whole=wholes[passage >> SHIFT]) for passage, overlap in found.items()}

    def _substitutes(self, term: str, weight: float) -> dict[str, float]:
        return {other: _SYNONYM_WEIGHT * min(weight, self.weight(other)) for other in synonyms(term)}


def _saturate(counts: Counter[str], relative_length: float) -> dict[str, float]:
    """BM25's term frequencies, from 0 to 1."""
    damping = _K1 * (1 - _B + _B * relative_length)
    return {term: times / (times + damping) for term, times in counts.items()}


def _heaviest_run(sequence: list[str], weights: dict[str, float], text: str) -> float:
    best = 0.0
    for start in range(len(sequence)):
        end = start
        while end < len(sequence) and f" {' '.join(sequence[start : end + 1])} " in text:
            end += 1
        best = max(best, sum(weights.get(term, 0) for term in dict.fromkeys(sequence[start:end])))
    return best


def with_phrase(store: Store, phrases: Iterable[str], reach: Reach, limit: int) -> list[int]:
    """The memories that have one of *phrases*, best first."""
    query = _any_of(" ".join(found) for phrase in phrases if (found := terms(phrase)))
    if (
        not query
        or not store.db.execute(f"SELECT 1 FROM recall_memories WHERE {reach.condition} LIMIT 1", reach.values).get
    ):
        return []
    return list(dict.fromkeys(passage >> SHIFT for passage in _ranked(store.db, query, reach, limit)))


def _any_of(phrases: Iterable[str]) -> str:
    return " OR ".join(f'"{phrase}"' for phrase in phrases)


def _ranked(db: apsw.Connection, query: str, reach: Reach, limit: int) -> list[int]:
    rows = db.execute(
        f"""SELECT recall_words.rowid FROM {_JOIN} WHERE recall_words MATCH ? AND {reach.condition}
            ORDER BY bm25(recall_words, {_TITLE_WEIGHT}), 1 DESC LIMIT ?""",
        (query, *reach.values, 10 * limit),
    )
    # One long memory must not take every place.
    taken, found = Counter[int](), []
    for (passage,) in rows:
        taken[passage >> SHIFT] += 1
        if taken[passage >> SHIFT] <= _PASSAGES_PER_MEMORY:
            found.append(passage)
    return found[:limit]
