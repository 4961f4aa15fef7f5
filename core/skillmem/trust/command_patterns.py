"""Match the patterns of `remember --deny` against the commands in a shell line.

A pattern is written as the command is. Its first word is the program. Its options may stand anywhere in the command,
its other words must come in order, and the command may have more of both. `*` stands for any text.
"""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from skillmem import shell
from skillmem.errors import BadInput

#: These only print or search for their arguments, so a pattern that starts with `*` does not apply to them.
_TEXT_ONLY = frozenset(("ack", "ag", "echo", "egrep", "fgrep", "grep", "man", "printf", "rg", "skillmem", "which"))
#: For these programs, the word after such an option is prose.
_PROSE_PROGRAMS, _PROSE_OPTION = ("git", "gh", "glab"), r"-[a-z]{0,3}m|--(?:message|body|title|notes|grep|description)"
_MAX_ARGUMENT_CHARS = 20_000
_REFSPEC_PREFIX = re.compile(r"\A\+?(?:[^:\s]*:)?(?:refs/heads/)?")


class PreparedCommand:
    """One program or wrapper in a line, prepared for matching."""

    def __init__(self, words: list[str], invocation: shell.Invocation, *, direct: bool) -> None:
        self._words, self.assignments = words, invocation.assignments
        self.direct = direct  #: no runner, such as `uv run`, stands before it
        self.path = posixpath.normpath(posixpath.join(invocation.folder, words[0].replace("\\", "/"))).casefold()
        self.program = shell.program_name(words[0])
        self.names = {self.program, self.path.rpartition("/")[2].removesuffix(".exe")}

    @cached_property
    def arguments(self) -> list[str]:
        words = _split_options(self._words[1:])
        if self.program in _PROSE_PROGRAMS:
            pairs = zip(["", *words], words, strict=False)
            words = ["_" if " " in word and re.fullmatch(_PROSE_OPTION, before) else word for before, word in pairs]
        return " ".join(words)[:_MAX_ARGUMENT_CHARS].split()

    @cached_property
    def spellings(self) -> list[list[str]]:
        """The arguments as typed and, for `git push`, with each refspec as the branch that it pushes to."""
        if self.program != "git" or "push" not in self.arguments:
            return [self.arguments]
        return [self.arguments, [_REFSPEC_PREFIX.sub("", word) for word in self.arguments]]


class _Step(NamedTuple):
    """One command of a pattern."""

    program: str
    arguments: tuple[str, ...]
    assignments: tuple[str, ...]
    direct: bool  #: written with `^`: not behind a runner
    exact: bool  #: written with `$`: no further arguments, apart from options

    def matches(self, command: PreparedCommand) -> bool:
        if "/" in self.program:
            named = fnmatchcase(f"/{command.path}", f"*/{self.program.lstrip('/')}")
        elif "*" in self.program:
            named = any(fnmatchcase(name, self.program) for name in command.names)
        else:
            named = self.program in command.names
        if not named or (self.direct and not command.direct) or command.arguments[-1:] == ["--help"]:
            return False
        if self.program == "*" and command.program in _TEXT_ONLY:
            return False
        set_here = all(any(fnmatchcase(each, wanted) for each in command.assignments) for wanted in self.assignments)
        return set_here and any(map(self._matches_arguments, command.spellings))

    def _matches_arguments(self, given: list[str]) -> bool:
        pairs, positional = set(pairwise(given)), []
        for before, word in zip(("", *self.arguments), self.arguments, strict=False):
            if word.startswith("-"):
                if not _has_option(given, word):
                    return False
            elif not (before.startswith("-") and (before, word) in pairs):  # an option's value goes where it goes
                positional.append(word.casefold())
        return _in_order(positional, [word.casefold() for word in given], exact=self.exact)


class CommandLine:
    """The programs of one line, and their wrappers, since a pattern may name either."""

    def __init__(self, invocations: Sequence[shell.Invocation]) -> None:
        self.commands = [
            PreparedCommand(words, invocation, direct=at < invocation.direct)
            for invocation in invocations
            for at, words in enumerate([*invocation.wrappers, invocation.words])
            if words
        ]
        words = (word for each in self.commands for word in (each.program, each.path, *each.arguments))
        self._text = " ".join(words).casefold()

    def matches(self, pattern: str) -> bool:
        """Return whether the line matches *pattern*. The commands of `a | b` must come in that order."""
        literals = _literals(pattern)  # they rule out almost every pattern, at a tenth of the cost
        if literals is None or not all(map(self._text.__contains__, literals)):
            return False
        remaining = iter(self.commands)
        return all(any(map(step.matches, remaining)) for step in parse(pattern))


@lru_cache(maxsize=4096)
def _literals(pattern: str) -> tuple[str, ...] | None:
    """Return the texts that any match of *pattern* holds, or None if it is not valid."""
    try:
        words = [word for step in parse(pattern) for word in (step.program, *step.arguments) if word[:1] != "-"]
    except BadInput:
        return None
    return tuple(piece for word in words for piece in re.findall(r"\w+", re.sub(r"\[.*\]", "*", word.casefold())))


def also_blocked(pattern: str, text: str) -> str | None:
    """Return a command behind a runner, such as `uv run pytest`, that *text* names and *pattern* would block."""
    for found in re.finditer(r"(?=\b(\w+(?: [\w:./-]+){1,3}))", text[:2000]):
        line = CommandLine(shell.invocations(found[1]))
        if not pattern.startswith("^") and line.matches(pattern) and not line.matches(f"^{pattern}"):
            return " ".join(found[1].split()[: -len(line.commands[-1].arguments) or None])
    return None


@lru_cache(maxsize=4096)
def parse(pattern: str) -> tuple[_Step, ...]:
    """Split *pattern* into its commands. Raise BadInput if it would block something other than what it seems to."""
    text = pattern.strip()
    direct, exact = text.startswith("^"), text.endswith("$")
    steps = []
    for command in shell.commands(text.removeprefix("^").removesuffix("$"), shell.POSIX):
        if command.outputs:
            raise BadInput("A --deny pattern cannot hold a redirection. To protect a file, use --deny-edit.")
        program, *arguments = " ".join(_split_options(command.words)).split() or [""]
        if program.startswith("*") and program != "*":  # `*prod*` is in any word, and not only the first
            program, arguments = "*", [program, *arguments]
        elif program.startswith("-"):
            program, arguments = "*", ["*", program, *arguments]
        elif program == "*":
            arguments = ["*", *arguments]
        program = posixpath.normpath(program).casefold().removesuffix(".exe")
        steps.append(_Step(program, tuple(arguments), tuple(command.assignments), direct, exact))
    if not any(re.search(r"\w", " ".join((step.program, *step.arguments, *step.assignments))) for step in steps):
        raise BadInput('A --deny pattern must name a command, such as "git push * main" or "npm install*".')
    return tuple(steps)


def _split_options(words: Sequence[str]) -> list[str]:
    """Write `--name=value` as two words."""
    return [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]


def _has_option(given: list[str], wanted: str) -> bool:
    """Short options count in any order and grouping: `-rf` is also `-fr` and `-r -f`."""
    if any(fnmatchcase(word, wanted) for word in given):
        return True
    letters = {letter for word in given if re.fullmatch("-[A-Za-z]{1,4}", word) for letter in word[1:]}
    return bool(re.fullmatch(r"-[A-Za-z]{1,4}\*?", wanted)) and letters >= set(wanted.strip("-*"))


def _in_order(wanted: list[str], given: list[str], *, exact: bool) -> bool:
    """Return whether *given* starts with *wanted*, passing over options and the words that may be their values."""
    text, offsets = "".join(f"{word} " for word in given), [0]
    for word in given:
        offsets.append(offsets[-1] + len(word) + 1)

    def past_options(starts: set[int]) -> set[int]:
        for at, word in enumerate(given):
            if offsets[at] in starts and word.startswith("-"):
                starts.update(offsets[at + 1 : at + (2 if exact or word.startswith("--no-") else 3)])
        return starts

    starts = past_options({0})
    for word in wanted:
        if word == "*":
            first = min(starts)
            starts = {offset for offset in offsets if offset >= first}
        elif not (starts := past_options(_ends(text, starts, f"{word} "))):
            return False
    return not exact or len(text) in starts


def _ends(text: str, starts: set[int], glob: str) -> set[int]:
    """Return where a match of *glob* can end, if it begins at one of *starts*."""
    first, *pieces = glob.split("*")
    ends = {start + len(first) for start in starts if text.startswith(first, start)}
    for piece in filter(None, pieces):
        at, ends = min(ends, default=len(text)) - 1, set()
        while (at := text.find(piece, at + 1)) >= 0:
            ends.add(at + len(piece))
    return ends
