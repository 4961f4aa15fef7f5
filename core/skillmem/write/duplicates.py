"""Find the memories that a new one nearly repeats or seems to contradict, for the owner to review."""

import re
from typing import NamedTuple

from skillmem.memory import RECAP, Content, Memory
from skillmem.recall.engine import Recaller
from skillmem.workspace import Workspace

MIN_SHARED_WORDS = 0.6  #: the share of their words that two texts have in common
MIN_SHARED_IN_CLAIM = 0.6  #: the same, for two sentences of opposite sense

_FILLER = frozenset(
    "a an the to of in on for and or is are be it this that we our you i do does must should please always with "  # noqa: SIM905
    "trigger steps outcome lessons success partial failure и в на с для что это мы всегда нужно надо".split()
)
_NEGATION = re.compile(
    r"\b(?:never|not|no|cannot|\w+n['’]t|dont|avoid\w*|without|stop|никогда\s+не|не|нельзя|никогда|без|избега\w+)\b"
)
#: Words that are another word, negated.
_ANTONYMS = {
    "disable": "enable",
    "disabled": "enabled",
    "forbid": "allow",
    "forbidden": "allowed",
    "deny": "allow",
    "exclude": "include",
    "skip": "run",
    "off": "on",
    "false": "true",
    "after": "before",
    "decrease": "increase",
    "отключай": "включай",
    "выключай": "включай",
    "запрещено": "разрешено",
    "после": "перед",
}
_CHOICE = re.compile(r"([\w+#.-]+),? (?:instead of|rather than|over|not|вместо|а не) ([\w+#-]+)")
_READ_CHARS = 4_000


class LookAlike(NamedTuple):
    memory: Memory
    opposite: bool


def record(workspace: Workspace, memory: Memory, *, unless: Memory | None) -> tuple[LookAlike, ...]:
    """Note the look-alikes of *memory* in its scope for review, inside a transaction."""
    store = workspace.store
    found = []
    for other in Recaller(store, store.home, semantic=False).similar(memory):
        if other.id not in (memory.id, unless and unless.id) and other.provenance.source != RECAP:
            if opposite(memory, other):
                found.append(LookAlike(other, True))
            elif _share(_words(_comparable_text(memory)), _words(_comparable_text(other))) >= MIN_SHARED_WORDS:
                found.append(LookAlike(other, False))
    store.memories.set_look_alikes(memory, found[:3])
    return tuple(found[:3])


def dismiss(workspace: Workspace, one: Memory, other: Memory) -> None:
    """Keep both memories, and take the pair out of review."""
    workspace.require_writable()
    with workspace.store.transaction():
        workspace.store.memories.drop_look_alike(one, other)


def opposite(one: Content, other: Content) -> bool:
    """Return whether one text denies a sentence of the other, or they make opposite choices."""
    first, second = _comparable_text(one), _comparable_text(other)
    if {(b, a) for a, b in _CHOICE.findall(first)} & set(_CHOICE.findall(second)):
        return True
    ours, theirs = _claims(first), _claims(second)
    return any(
        negated != other_negated and len(words & other_words) > 1 and _share(words, other_words) >= MIN_SHARED_IN_CLAIM
        for words, negated in ours - theirs
        for other_words, other_negated in theirs - ours
    )


def _comparable_text(content: Content) -> str:
    return f"{content.title}\n{content.body[:_READ_CHARS]}".casefold()


def _claims(text: str) -> set[tuple[frozenset[str], bool]]:
    """Return each sentence as its words, and whether it is negated."""
    claims = set()
    for sentence in re.split(r"[\n;:]|[.!?]\s", text):
        flips = len(_NEGATION.findall(sentence)) + sum(word in _ANTONYMS for word in re.findall(r"\w+", sentence))
        claims.add((_words(sentence), flips % 2 == 1))
    return claims


def _words(text: str) -> frozenset[str]:
    """Return the words, cut to five letters. That joins most forms of a word in English and Russian."""
    words = (_ANTONYMS.get(word, word) for word in re.findall(r"\w+", _NEGATION.sub(" ", text)))
    return frozenset(word[:5] if word.isalpha() else word for word in words if word not in _FILLER)


def _share(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / max(1, len(first | second))
