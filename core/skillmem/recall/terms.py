"""Text as search terms: Snowball stems, the parts of identifiers, and character pairs where a script has no spaces."""

import re
import unicodedata
from collections import Counter
from functools import cache, lru_cache
from itertools import chain

import snowballstemmer

from skillmem.recall.vocabulary import COMMON_WORDS, OTHER_STOP_WORDS, STOP_WORDS, SYNONYMS

# Thai and Lao, Myanmar, Khmer, kana, Han, Hangul.
_UNSPACED = "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)"
# \w leaves out the vowel signs of the Indic scripts and of Thai.
_WORD = re.compile(r"\b[CcFf](?:\+\+|#)(?!\w)|[\w\u0900-\u0963\u0966-\u0e4e]+")
_IDENTIFIER_BREAK = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_CONTRACTION = re.compile(r"n['’]t\b(?<=\w...)|['’](?<=\w.)(?:s|d|m|ll|re|ve)\b")
_MAX_TERM_CHARS = 64
_STOP = STOP_WORDS | OTHER_STOP_WORDS


def terms(text: str) -> list[str]:
    """Every term of *text*, in order. Each is made of letters and digits alone, so none is query syntax."""
    # A "word" of an unspaced script is a whole clause. It never comes again, and its pairs would fill the cache.
    terms_of = _terms_of if text.isascii() or not re.search(_UNSPACED, text) else _terms_of.__wrapped__
    return list(chain.from_iterable(map(terms_of, words(text))))


def query_terms(text: str) -> list[str]:
    """The distinct terms of *text* that can tell memories apart: its stop words are left out."""
    return list(count_query_terms(text))


def count_query_terms(text: str) -> Counter[str]:
    """The terms of `query_terms`, each with how often it occurs."""
    return Counter(chain.from_iterable(map(_query_terms_of, words(text))))


def words(text: str) -> list[str]:
    return _WORD.findall(_CONTRACTION.sub("", text if text.isascii() else unicodedata.normalize("NFKC", text)))


@lru_cache(maxsize=10_000)
def common(term: str) -> bool:
    """Whether *term* is an everyday word, or the stem of one."""
    return any(term == word or term == _stem(word) for word in _common_words().get(term[:2], ()))


def synonyms(term: str) -> tuple[str, ...]:
    return _synonyms().get(term, ())


def foreign(text: str) -> bool:
    """Whether *text* is in a language that an English model cannot read."""
    text = text[:2000]
    if not text.isascii():
        letters = [letter for letter in text if letter.isalpha()]
        other = [letter for letter in letters if letter >= "\u0370" and not "\u1e00" <= letter < "\u2c00"]
        # One character of an unspaced script says as much as three letters.
        if sum(3 if letter >= "\u3040" else 1 for letter in other) > 0.2 * len(letters):
            return True
    used = set(text.lower().split())
    return len(used & OTHER_STOP_WORDS) > max(1, len(used & STOP_WORDS))


@cache
def _common_words() -> dict[str, list[str]]:
    """The everyday words by their first two letters, which a stem keeps. A hook then stems only a few of them."""
    found: dict[str, list[str]] = {}
    for word in COMMON_WORDS.replace("ё", "е").split():
        found.setdefault(word[:2], []).append(word)
    return found


@cache
def _synonyms() -> dict[str, tuple[str, ...]]:
    stemmer, found = snowballstemmer.stemmer("english"), dict[str, tuple[str, ...]]()
    for group in (set(stemmer.stemWords(listed.split())) for listed in SYNONYMS.split(",")):
        found |= {term: tuple(sorted(group.union(found.get(term, ())) - {term})) for term in group}
    return found


@lru_cache(maxsize=10_000)
def _query_terms_of(word: str) -> tuple[str, ...]:
    return () if word.lower() in _STOP else _terms_of.__wrapped__(word, in_query=True)


@lru_cache(maxsize=30_000)
def _terms_of(word: str, *, in_query: bool = False) -> tuple[str, ...]:
    if word[-1] in "+#":
        return (word.lower().replace("+", "p").replace("#", "sharp"),)
    if max(word) >= "\u0e00" and len(runs := re.split(_UNSPACED, word)) > 1:
        spaced = (term for run in runs[::2] if run for term in _terms_of(run))
        return (*spaced, *(pair for run in runs[1::2] for pair in _pairs(run, in_query)))
    parts = [part for part in _IDENTIFIER_BREAK.split(word) if part]
    if len(parts) > 1:
        whole = "".join(parts)
        parts = [whole, *(part for part in parts if not (in_query and part.lower() in STOP_WORDS))]
    return tuple(stem for part in parts if (stem := _stem(part[:_MAX_TERM_CHARS])))


def _pairs(run: str, in_query: bool) -> list[str]:
    """Return the character pairs of *run*. Single characters are indexed too, for a query of one character."""
    pairs = [run[at : at + 2] for at in range(len(run) - 1)]
    return pairs if in_query and pairs else [*pairs, *run]


@lru_cache(maxsize=10_000)
def _stem(word: str) -> str:
    word = word.casefold()
    if not word.isascii():
        if "а" <= word[0] <= "ё":
            return str(snowballstemmer.stemmer("russian").stemWord(word.replace("ё", "е")))
        word = re.sub("[\u0300-\u036f]|[^0-9a-z\x80-\U0010ffff]", "", unicodedata.normalize("NFD", word))
    # A stemmer is not safe to share between threads, and costs less to make than to lock.
    return str(snowballstemmer.stemmer("english").stemWord(word))
