"""Reading a shell line as commands, in time that grows only with its length. Nothing is expanded or run.

The patterns are compiled on first use, since a hook imports this for every command and parses few.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

#: A line break is added before this is used, or a line of many `<<a` would be searched to its end from each.
_HERE_DOCUMENT = (
    r"""(?ms)(?<!<)<<-?[ \t]*+(?P<quote>['"]?)(?P<name>[^\W\d][\w-]*+)(?P=quote)(?P<rest>[^\n]*+)\n"""
    r"""(?P<text>.*?)(?:(?P<end>^[ \t]*+(?P=name)[ \t\r]*+$)|\Z)"""
)
#: PowerShell's.
_HERE_STRING = r"""(?ms)(?<!\S)@(?P<quote>['"])(?P<rest>)\r?\n(?P<text>.*?)(?:(?P<end>^(?P=quote)@)|\Z)"""


class Dialect(NamedTuple):
    """Each field is a set of characters, as it is written between a pattern's brackets."""

    escapes: str
    operators: str  #: these end a command
    blanks: str


POSIX = Dialect(escapes=r"\\", operators=r"();|&\n`", blanks=r" \t\r")
#: PowerShell and cmd at once. A backslash is a part of a path in both.
WINDOWS = Dialect(escapes="`^", operators=r"(){};|&\n", blanks=r" \t\r,")


class Heredoc(NamedTuple):
    """Text that a line hands to a command."""

    text: str
    expanded: bool  #: the shell runs the substitutions in it


def without_documents(line: str) -> tuple[str, list[Heredoc]]:
    """*line* less its here-documents, and those. One that never ends was something else, and stays."""
    documents = []

    def take(found: re.Match[str]) -> str:
        if not found["end"]:
            return found[0]
        documents.append(Heredoc(found["text"], found["quote"] == ('"' if found[0].startswith("@") else "")))
        return f" {found['rest']}"

    return re.sub(_HERE_STRING, take, re.sub(_HERE_DOCUMENT, take, f"{line}\n")), documents


def substitutions(text: str, dialect: Dialect) -> list[str]:
    """The commands that a shell runs when it expands *text*."""
    unescaped = re.sub(f"[{dialect.escapes}].", "", text)
    return [first or second for first, second in re.findall(r"\$\(([^)]*)|`([^`]*)`", unescaped)]


class ShellCommand(NamedTuple):
    words: list[str]  #: unquoted, less leading assignments and redirections
    substituted: list[str]  #: the commands in its double quotes


def commands(line: str, dialect: Dialect) -> Iterator[ShellCommand]:
    """The simple commands in *line*. A quote that is never closed counts for nothing."""
    escape, operators = f"[{dialect.escapes}]", dialect.operators
    dollar = r"\$'(?P<dollar>(?:[^'\\]|\\.)*+)'|" if dialect is POSIX else ""  # it has escapes, unlike plain '...'
    quoted = rf"""(?s:"(?P<double>(?:[^"{dialect.escapes}]|{escape}.)*+)"|{dollar}\$?'(?P<single>[^']*+)')"""
    piece = (
        rf"(?P<blank>[{dialect.blanks}]++|<<<)|(?P<redirection>(?:(?<!\S)[\d&*])?[<>]{{1,2}}(?P<descriptor>&[\d-])?)"
        rf"""|(?P<operator>[{operators}])|{quoted}|{escape}(?P<escaped>(?s:.))|["']"""
        rf"""|(?P<plain>[^"'$<>{dialect.escapes}{operators}{dialect.blanks}]++|\$)"""
    )
    line = re.sub(rf"{escape}\r?\n", "", line) + "\n"
    command, word, redirected, at = ShellCommand([], []), list[str](), False, 0
    pattern = re.compile(piece)
    while found := pattern.search(line, at):
        at, kind = found.end(), found.lastgroup
        if kind == "plain" and found[0].startswith("#") and not word and line[found.start() - 1] != ")":
            at = line.index("\n", at)
        elif kind == "double":
            command.substituted.extend(substitutions(found[kind], dialect))
            word.append(re.sub(rf'{escape}(["${dialect.escapes}])', r"\1", found[kind]))
        elif kind in ("plain", "single", "dollar", "escaped"):
            word.append(found[kind])
        elif kind:
            if word:
                text, word = "".join(word), []
                if not redirected and (command.words or not re.match(r"\w+=", text)):
                    command.words.append(text)
                redirected = False
            if kind != "blank":
                redirected = kind == "redirection" and not found["descriptor"]
            if kind == "operator" and any(command):
                yield command
                command = ShellCommand([], [])
