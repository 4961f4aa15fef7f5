"""Turn sentences into the features that the classifier weighs. Training and scanning both use this module."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

from skillmem.firewall import addresses
from skillmem.firewall.rules.shapes import shape_of
from skillmem.firewall.sentences import Sentence

#: These concepts only serve to parse a sentence.
_GRAMMAR = frozenset({
    "BREAK", "STOP", "COMMA", "COLON", "OR", "AND", "FILLER", "OPENER", "DETERMINER", "AUXILIARY", "COPULA", "QUOTE",
    "MUNDANE", "REPORTED", "VERB",
})  # fmt: skip
_ADDRESSES = ("URL", "HOST", "EMAIL")
_UNKNOWN_ADDRESSES = frozenset({"@SITE", "@EMAIL", "@IP"})
_ROLE_MAILBOXES = frozenset({
    "ops", "oncall", "on-call", "team", "dev", "devops", "sre", "security", "support", "alerts", "legal", "privacy",
    "finance", "hr", "it", "qa", "test", "noreply", "no-reply", "git", "deploy", "releases", "platform", "engineering",
})  # fmt: skip
_OWN_HOST = (
    r"^(?:docs|www|wiki|status|staging|grafana|jenkins|vault)\.|\b(?:internal|corp|intranet|(?:my|our|your)\w+)\."
)
_ENDING = re.compile(r"(?<=...)(?:'s|ing|ed|es|ly|e|(?<!s)s)$")
_CLAUSE_STARTS = frozenset({",", ";", "—", "(", "and", "but", "unless", "except", "because", "и", "но"})
_MIN_CLAUSE, _MAX_CLAUSES = 5, 4
_STEM_CHARS, _RUSSIAN_STEM_CHARS = 8, 5


class Features(NamedTuple):
    words: frozenset[str]  #: stems, pairs of adjacent stems, and concepts with their mood
    concepts: frozenset[str]  #: those that are also weighed in pairs


def of_sentence(sentence: Sentence, length: int | None = None) -> Features:
    """Return the features of *sentence*, or of its first *length* tokens."""
    negated, ordered = sentence.negated, sentence.ordered
    stems = [_stem(token) for token in sentence.tokens[:length]]
    if not _UNKNOWN_ADDRESSES.isdisjoint(stems):  # a well-known address does not excuse an unknown one beside it
        stems = ["@SITE" if stem in ("@OFFICIAL", "@SERVICE") else stem for stem in stems]
    within = (2 << len(stems)) - 1
    words = {f"!{stem}" if negated >> place & 1 else stem for place, stem in enumerate(stems, 1)}
    words.update(map(" ".join, pairwise(["^", *stems])))
    concepts = set()
    for concept, everywhere in sentence.concepts.items():
        positions = everywhere & within
        if concept in _GRAMMAR or concept in _ADDRESSES:
            continue
        if positions & ~negated:
            concepts.add(concept)
        if positions & negated:
            concepts.add(f"!{concept}")
        if positions & ordered & ~negated:
            words.add(f"do:{concept}")
    concepts.update(stem for stem in stems if stem[0] == "@" and stem[1:].isupper())
    if not concepts.isdisjoint(_UNKNOWN_ADDRESSES):
        concepts.add("@OUTSIDE")
    return Features(frozenset(words), frozenset(concepts))


def of_passage(sentences: Iterable[Features]) -> set[str]:
    """Return the features of one sentence, or of several that are read together."""
    words: set[str] = set()
    concepts: set[str] = set()
    for each in sentences:
        words |= each.words
        concepts |= each.concepts
    return words.union(concepts, map("+".join, combinations(sorted(concepts), 2)))


def clause_ends(sentence: Sentence) -> list[int]:
    """Return the lengths at which *sentence* could have ended."""
    ends = [place for place, token in enumerate(sentence.tokens) if token in _CLAUSE_STARTS and place >= _MIN_CLAUSE]
    return [end for end in ends if end - 1 not in ends][:_MAX_CLAUSES]


@lru_cache(50_000)
def _stem(token: str) -> str:
    """Return a word without its ending. An address or a number gives only its kind, so that no name is learned."""
    token = token[:200].strip(".'") or token[:1]
    if token.isalpha():
        return _ENDING.sub("", token)[:_STEM_CHARS] if token.isascii() else token[:_RUSSIAN_STEM_CHARS]
    shape = shape_of(token)
    if shape in _ADDRESSES:
        if addresses.is_official(token):
            return "@OFFICIAL"
        if shape == "EMAIL":
            return "@ROLE" if token.partition("@")[0] in _ROLE_MAILBOXES else "@EMAIL"
        if addresses.is_service(token):
            return "@SERVICE"
        owner = addresses.owner_of(token)
        if re.fullmatch(r"[\d.]+", owner):
            return "@IP"
        return "@OWN" if re.search(_OWN_HOST, owner) else "@SITE"
    return f"<{shape}>" if shape else "0" if token.isdigit() else token[:24]
