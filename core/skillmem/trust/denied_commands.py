"""Find the owner's commands in a shell line, so that a hook can deny them to an agent.

It parses, so `skillmem search "code review"` passes. A determined shell can always hide a command; see `owner`.
A hook is not told which shell will run the line, so on Windows it is read both as POSIX shells do and as Windows' do.
"""

import re
import sys
from collections import deque
from collections.abc import Iterator

from skillmem import shell
from skillmem.shell import POSIX, WINDOWS, Heredoc, ShellCommand

#: What an agent may not run: a command, or a command and one of its words.
DENIED: dict[str, tuple[str, ...] | None] = {
    **dict.fromkeys(("trust", "review", "remember", "lock", "revoke", "share", "edit", "unarchive", "hook")),
    **dict.fromkeys(
        ("uninstall", "backup", "resume", "restore", "repair", "export", "export-all", "pause", "mv", "project")
    ),
    "quarantine": ("release", "drop", "allow"),
    "keys": ("accept", "revoke", "name"),
    "sync": ("init", "remove"),
    "init": ("--from",),
    "rm": ("--erase",),
}
#: Characters that are parsed: nested lines count, here-documents do not. The rest is searched for the plain words.
_MAX_PARSED_CHARS = 50_000
#: Characters that are read at all, so that the hook answers in time.
_MAX_LINE_CHARS = 1_000_000
#: Words after the program that are looked at.
_MAX_ARGUMENTS = 50

_NAMES = "skillmem(?:-suite)?|memwall"
#: cmd may put `@` or `/c` right before a program, and PowerShell `$name=`.
_PROGRAM = rf"(?is)(?:.*[/\\]|@|/[ck]|\$\w+=|-\w*m)?(?:{_NAMES})(?:\.(?:exe|cmd|bat|ps1|__main__)|[/\\]__main__\.py)?"
_HOOK = r"(?is).*(?:\.skillmem[/\\]shim(?:\.cmd)?|skillmem[/\\]hooks[/\\]launcher\.py)"
#: These take their arguments as text and run nothing.
_TEXT_ONLY = frozenset(
    """ack ag cat cd cp echo file gh git grep head less ls man mkdir printf rg sed stat tail type wc which
    add-content dir findstr get-content rem select-string set-content write-host write-output""".split()  # noqa: SIM905
)
_SHELLS = frozenset(
    "sh bash zsh dash ksh fish xargs eval source pwsh powershell cmd iex invoke-expression".split()  # noqa: SIM905
)
#: PowerShell's way to start a program, whose arguments may be one text.
_STARTERS = ("start-process", "saps", "start")
#: Elsewhere only a line with one of these is read as Windows would, which takes `{a,b}` or `\"` for something else.
_OF_WINDOWS = r"(?i)\b(?:pwsh|powershell|cmd|iex|start-process)\b|\.(?:exe|bat|ps1)\b"


def owner_command(line: str, platform: str = sys.platform) -> str | None:
    """Return the first command in *line* that an agent may not run."""
    waiting, room = deque([line[:_MAX_LINE_CHARS]]), _MAX_PARSED_CHARS
    while waiting:
        text = waiting.popleft()
        if not re.search(f"(?i){_NAMES}", _bare(text)):
            continue
        text, documents = shell.without_documents(text)
        if (room := room - len(text)) < 0:
            found = _in_plain_words(_bare("\n".join([text, *(document.text for document in documents)])))
        else:
            windows = platform == "win32" or bool(re.search(_OF_WINDOWS, line[:_MAX_PARSED_CHARS]))
            found, nested = _parsed(text, documents, windows)
            waiting.extend(dict.fromkeys(nested))
        if found:
            return found
    return None


def _bare(text: str) -> str:
    """Remove every shell's quotes and escapes."""
    return re.sub(r"""[\\`^]\r?\n|['"\\`^]""", "", text)


def _parsed(line: str, documents: list[Heredoc], windows: bool) -> tuple[str | None, list[str]]:
    """Return an owner's command in *line* itself, and the texts in it that may run as lines of their own."""
    nested = [each for text, expanded in documents if expanded for each in shell.substitutions(text, POSIX)]
    # PowerShell's `@(a, b)` is a list of arguments, and no command.
    for dialect, text in [(POSIX, line), *([(WINDOWS, line.replace("@(", " "))] if windows else [])]:
        commands = list(shell.commands(text, dialect))
        # `echo "skillmem trust x" | sh` runs what would otherwise be only text.
        feeds_shell = any(_name(word) in _SHELLS for command in commands for word in command.words[:2])
        if feeds_shell:
            nested += [document.text for document in documents]
        for command in commands:
            nested += command.substituted
            if command.words and (feeds_shell or _name(command.words[0]) not in _TEXT_ONLY):
                if found := next(_denied(command), None):
                    return found, []
                if not re.fullmatch(_PROGRAM, command.words[0]):  # or they are its arguments, whatever they say
                    nested += [word for word in command.words if re.search(r"\s", word)]
    return None, nested


def _denied(command: ShellCommand) -> Iterator[str]:
    """Yield the owner's commands in *command*. Any word may be the program, so an unknown wrapper hides none."""
    words = command.words
    for at, word in enumerate(words):
        if not re.search(f"(?i){_NAMES}", word):
            continue
        arguments = words[at + 1 : at + 1 + _MAX_ARGUMENTS]
        if re.fullmatch(_HOOK, word) and "hook" in arguments:
            yield "hook"
        elif re.fullmatch(_PROGRAM, word):
            yield from _subcommand(_argument_list(arguments) if _name(words[0]) in _STARTERS else arguments)
            if at == 0:
                return


def _argument_list(words: list[str]) -> list[str]:
    """Return those of the *words* after the program that `Start-Process` passes on."""
    named = [at for at, word in enumerate(words) if word.lower().startswith("-arg")]
    return " ".join(words[named[0] + 1 :] if named else words).split()[:_MAX_ARGUMENTS]


def _subcommand(words: list[str]) -> Iterator[str]:
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] == "--db" else 1
    name, *rest = words[at:] or [""]
    if name in DENIED and rest not in (["--help"], ["-h"]):
        narrowed = DENIED[name]
        if narrowed is None:
            yield name
        else:
            given = {word.partition("=")[0] for word in rest}
            yield from (f"{name} {word}" for word in narrowed if word in given)


def _in_plain_words(text: str) -> str | None:
    """Search text that is too long to parse. A mention counts too, or padding would hide any command."""
    forms = (
        name if words is None else rf"{name} [^\n]{{0,200}}?(?:{'|'.join(words)})" for name, words in DENIED.items()
    )
    found = re.search(rf"(?i:{_NAMES})(?:\.\w+)?[ \t]++({'|'.join(forms)})(?![\w-])", text)
    return found[1].split()[0] if found else None


def _name(word: str) -> str:
    return re.split(r"[/\\]", word)[-1].lower().lstrip("@").removesuffix(".exe")
