"""Cues, the questions that are taken from them, and the hits that answer them."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from skillmem.memory import Memory
from skillmem.recall.terms import common, query_terms

#: Characters read at each end of a huge text.
_END_CHARS = 12_000
#: A longer prompt is a request of its own: no follow-up, and no mere question on a pasted error.
_SHORT_CHARS = 200
_MAX_ERRORS = 3

# The patterns below are compiled on first use: a one-line prompt needs few of them.
_ERROR = (
    r"(?i)error|exception|fatal|fail|panic|denied|refused|reject|cannot|can't|could not|couldn't|unable|not found|"
    r"no such|invalid|undefined|unknown|unexpected|missing|timed? ?out|abort|killed|fault|\bbad\b|\berr\b|not allowed|"
    r"ошибк|не удалось|отказано"
)
_LABELLED = r"(?:[Ee]rror|Exception|fatal|panic)\b[^ ]*:|ERR|FATAL"
#: The frames of a stack, and what tools print around every error.
_SCAFFOLD = (
    r"""(?i)\s*(?:at \S.*(?::\d+|\))\)?$|File ".*", line \d|from \S+:\d+|Traceback \(|During handling of|"""
    r"raise |throw |The above exception|goroutine \d|\.\.\. \d+ more|(?:error: )?exit (?:code|status) \d+$|"
    r"\d+ (?:failed|errors?)\b|[=_-]{3,}|make(?:\[\d+\])?: \*\*\*|npm (?:ERR!|error) A complete log)"
)
_LOGGED = r"\s*(?:\[?\d{4}-\d\d-\d\d|\[?\d\d:\d\d:\d\d|\[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b)"
#: What differs between two sightings of one error: colours, times, addresses, hashes, paths and places in a file.
_INCIDENTAL = (
    r"\x1b\[[0-9;]*[A-Za-z]|\d{4}-\d\d-\d\d\S*|\d\d:\d\d:\d\d\S*|\b0x[0-9a-f]+|\b(?=[a-f-]*\d)[0-9a-f-]{8,}\b|"
    r"(?<!\S)\S*[/\\][^\s^]*|(?<!\S)\S+\.\w+:\d+\S*|\bv?\d+(?:\.\d+)+\S*"
)
#: Words that refer to what was said before.
_BACK_REFERENCE = (
    r"(?i)^\W*(?:and|but|also|now|ok|okay|yes|yeah|no|nope|so|then|why)\b|"
    r"\b(?:it|its|that|this|these|those|them|they|there|still|instead|too|это|его|её|их|тоже|всё ещё)\b"
)


class Question(NamedTuple):
    text: str
    error: bool = False  #: a program's words, which a memory may quote
    typed: bool = False  #: an explicit search, not a cue from a hook


def of_prompt(text: str) -> list[Question]:
    """The whole prompt. If it is a few words and a pasted trace or log: those words, and the lines with the error."""
    text = _ends(text).strip()
    lines = [line[:2000] for line in text.split("\n") if line.strip()]
    if len(lines) == 1:
        return [Question(text)]
    prose, pasted, fenced = "", [], False
    for line in lines:
        fence = line.lstrip().startswith("```")
        fenced ^= fence
        if fence or fenced or _machine_made(line):
            pasted.append(line)
        elif len(prose := f"{prose}\n{line}".strip()) > _SHORT_CHARS:
            return [Question(text), *_errors([each for each in lines if re.search(_LABELLED, each)])[:1]]
    errors = _errors(pasted)
    return [Question(prose), *errors] if errors else [Question(text)]


def is_follow_up(prompt: str) -> bool:
    """Whether *prompt* is short, and refers back or has only everyday words: "can we make it wider?"."""
    if len(prompt) > _SHORT_CHARS:
        return False
    return count_specific_words(prompt) <= (2 if re.search(_BACK_REFERENCE, prompt) else 0)


def count_specific_words(text: str) -> int:
    """Count the words that are not everyday ones. One with a capital inside a sentence is a name: "like Orders"."""
    names = set(query_terms(" ".join(re.findall(r"(?<=[a-z,] )[A-Z][a-z]+", text))))
    return sum(term in names or not (common(term) or term.isdigit()) for term in query_terms(text))


def of_failure(output: str) -> list[Question]:
    """The lines of *output* that name the error; failing that, its last."""
    lines = [line[:2000] for line in re.split(r"[\r\n]+", _ends(output)) if line.strip()]
    said = [line for line in lines if not re.match(_SCAFFOLD, line)]
    return _errors(said) or [Question(text, True) for line in said[-1:] if (text := _distinctive(line))]


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _END_CHARS else f"{text[:_END_CHARS]}\n{text[-_END_CHARS:]}"


def _machine_made(line: str) -> bool:
    if re.match(_LOGGED, line) or re.match(_SCAFFOLD, line):
        return True
    if re.match(r"(?:\s{2,}|\t)(?![-*\d])", line) or (re.search(r"\S: ", line[:120]) and re.search(_ERROR, line)):
        return True
    return sum(letter.isalpha() or letter in " ,.'" for letter in line) < 0.8 * len(line)


def _errors(lines: list[str]) -> list[Question]:
    """Pick the error lines. A label (`error:`, `KeyError`) wins. The first is the cause, the last the result."""
    lines = [line for line in lines if re.search(_ERROR, line) and not re.match(_SCAFFOLD, line)]
    labelled = [line for line in lines if re.search(_LABELLED, line)]
    chosen: dict[str, str] = {}
    for group in (labelled, lines):
        for line in (*group[-1:], *group[:1], *group[-20:][::-1]):
            if text := _distinctive(line):
                chosen.setdefault(re.sub(r"\d+", "", text), text)
    return [Question(text, True) for text in list(chosen.values())[:_MAX_ERRORS]]


def _distinctive(line: str) -> str:
    return " ".join(re.sub(_INCIDENTAL, " ", line[:600]).split())[:300]


class Prompt(NamedTuple):
    text: str


class Files(NamedTuple):
    paths: Sequence[str]  #: relative to the project where they lie inside it
    rules_only: bool = False  #: the paths were only mentioned, so only a rule's `files` count


class Command(NamedTuple):
    line: str


class Failure(NamedTuple):
    command: str
    output: str


Cue: TypeAlias = Prompt | Files | Command | Failure
#: Whether a memory may be given at all. If not, it does not push out another memory.
Eligible: TypeAlias = Callable[[Memory], bool]


class Hit(NamedTuple):
    memory: Memory
    score: float  #: of a search: higher is better. Of a cue: the chance that the memory is needed
    why: str  #: fixed wording, never stored text
    focus: str = ""  #: the part of the cue that it matched, for `excerpt`
    figures: str = ""
