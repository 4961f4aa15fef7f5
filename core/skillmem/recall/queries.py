"""What recall is asked, and what it answers."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from skillmem.memory import Memory

#: Characters read at each end of a huge text.
_READ = 12_000
#: A prompt up to this long is also asked whole.
WHOLE = 400
_MOST_ERRORS = 3

# The patterns below are compiled on first use: a one-line prompt needs few of them.
_ERROR = (
    r"(?i)error|exception|fatal|fail|panic|denied|refused|reject|cannot|can't|could not|couldn't|unable|not found|"
    r"no such|invalid|undefined|unknown|unexpected|missing|timed? ?out|abort|killed|fault|\bbad\b|\berr\b|not allowed|"
    r"ошибк|не удалось|отказано"
)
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


class Question(NamedTuple):
    text: str
    error: bool = False  #: a program's words, which a memory may quote
    typed: bool = False  #: a search, not something overheard


def of_prompt(text: str) -> list[Question]:
    """One vector for many sentences stands for none of them, so each is asked alone."""
    text = _ends(text).strip()
    lines = [line[:2000] for line in text.split("\n") if line.strip()]
    prose, pasted = lines, list[str]()
    if len(lines) > 1:
        prose, fenced = [], False
        for line in lines:
            fence = line.lstrip().startswith("```")
            fenced ^= fence
            (pasted if fence or fenced or _machine_made(line) else prose).append(line)
    errors = _errors(pasted)
    # A line that goes on in lower case was wrapped, not ended.
    joined = re.sub(r"(?<=[a-zа-я,])\n(?=[a-zа-я])", " ", "\n".join(prose)) if len(prose) > 1 else "".join(prose)
    sentences = [each.strip() for each in re.split(r"(?<=[.!?])\s+|(?<=[。！？])|\n", joined)]
    whole = [joined] if len(joined) <= WHOLE else []
    parts = [part for sentence in sentences for part in _clauses(sentence) if len(part) > 12]
    asked = [Question(each) for each in dict.fromkeys([*whole, *parts, *prose[1:2] * (len(lines) <= 3)]) if each]
    return [*asked, *errors] or [Question(text[:WHOLE])]


def of_failure(output: str) -> list[Question]:
    """The lines of *output* that name the error; failing that, its last."""
    lines = [line[:2000] for line in re.split(r"[\r\n]+", _ends(output)) if line.strip()]
    said = [line for line in lines if not re.match(_SCAFFOLD, line)]
    return _errors(said) or [Question(text, True) for line in said[-1:] if (text := _distinctive(line))]


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _READ else f"{text[:_READ]}\n{text[-_READ:]}"


def _clauses(sentence: str) -> list[str]:
    if len(sentence) <= WHOLE:
        return [sentence]
    from skillmem.recall.passages import split

    return [part.strip() for part in split(sentence, WHOLE // 2)]


def _machine_made(line: str) -> bool:
    if re.match(_LOGGED, line) or re.match(_SCAFFOLD, line):
        return True
    if re.match(r"(?:\s{2,}|\t)(?![-*\d])", line) or (re.search(r"\S: ", line[:120]) and re.search(_ERROR, line)):
        return True
    return sum(letter.isalpha() or letter in " ,.'" for letter in line) < 0.8 * len(line)


def _errors(lines: list[str]) -> list[Question]:
    """A label such as `error:` or `KeyError` beats a mere word. The first error is the cause, the last the verdict."""
    lines = [line for line in lines if re.search(_ERROR, line) and not re.match(_SCAFFOLD, line)]
    labelled = [line for line in lines if re.search(r"(?:[Ee]rror|Exception|fatal|panic)\b[^ ]*:|ERR|FATAL", line)]
    chosen: dict[str, str] = {}
    for group in (labelled, lines):
        for line in (*group[-1:], *group[:1], *group[-20:][::-1]):
            if text := _distinctive(line):
                chosen.setdefault(re.sub(r"\d+", "", text), text)
    return [Question(text, True) for text in list(chosen.values())[:_MOST_ERRORS]]


def _distinctive(line: str) -> str:
    return " ".join(re.sub(_INCIDENTAL, " ", line[:600]).split())[:300]


class Prompt(NamedTuple):
    text: str


class Files(NamedTuple):
    paths: Sequence[str]  #: relative to the project where they lie inside it


class Command(NamedTuple):
    line: str


class Failure(NamedTuple):
    command: str
    output: str


Cue: TypeAlias = Prompt | Files | Command | Failure
#: Whether a memory may be given at all. One that may not takes no other's place.
Eligible: TypeAlias = Callable[[Memory], bool]


class Hit(NamedTuple):
    memory: Memory
    score: float  #: higher is better; comparable within one answer
    why: str  #: figures and fixed wording, never stored text
    passed: bool = True  #: whether it is relevant enough to inject
    focus: str = ""  #: the part of the cue that it matched, for `excerpt`
