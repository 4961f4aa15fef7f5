"""Finding the owner's commands in a shell line, so that a hook can deny them to an agent.

It parses, so `skillmem search "code review"` passes. A determined shell can always hide a command; see `owner`.
"""

import re
import shlex
from collections.abc import Iterator

#: What an agent may not run: a command, or a command and one of its words.
DENIED: dict[str, tuple[str, ...] | None] = {
    **dict.fromkeys(("trust", "review", "remember", "lock", "revoke", "share", "edit", "unarchive", "hook")),
    **dict.fromkeys(
        ("uninstall", "backup", "resume", "restore", "repair", "export", "export-all", "pause", "mv", "project")
    ),
    "quarantine": ("release", "drop"),
    "keys": ("accept", "revoke"),
    "sync": ("init", "remove"),
    "init": ("--from",),
    "rm": ("--erase",),
}
_PROGRAM = re.compile(r"(?:.*[/\\])?(?:(?:skillmem|memwall)(?:\.exe)?|skillmem[/\\]__main__\.py)|-mskillmem", re.I)
_HOOK = re.compile(r".*(?:\.skillmem[/\\]shim(?:\.cmd)?|skillmem[/\\]hooks[/\\]launcher\.py)", re.I)
#: These take their arguments as text and run nothing.
_TEXT_ONLY = frozenset(
    "ack ag cat cd cp echo file gh git grep head less ls man mkdir printf rg sed stat tail type wc which".split()  # noqa: SIM905
)
_SHELLS = frozenset(("sh", "bash", "zsh", "dash", "ksh", "fish", "pwsh", "powershell", "xargs", "eval", "source"))
_OPERATORS = "();|&\n`"
_HERE_DOCUMENT = re.compile(r"""<<-?[ \t]*(['"]?)(\w+)\1([^\n]*)\n(.*?)(?:\n[ \t]*\2[ \t]*$|\Z)""", re.S | re.M)
_REDIRECTION = re.compile(r"(?:(?<=\s)[\d&])?[<>]{1,2}(?:&[\d-]|\s*[\w/.~$-]+)")
_SUBSTITUTION = re.compile(r"'[^']*'|\\.|(\"(?:[^\"\\]|\\.)*\")", re.S)
_DEEPEST = 5
_LONGEST = 200_000


def owner_command(line: str) -> str | None:
    """The first command in *line* that an agent may not run."""
    if not re.search("skillmem|memwall", re.sub(r"""['"\\\n]""", "", line), re.I):
        return None
    return next(_denied(line[:_LONGEST].replace("\\\n", ""), 0), None)


def _denied(line: str, depth: int) -> Iterator[str]:
    if depth > _DEEPEST:
        return
    documents = [found[4] for found in _HERE_DOCUMENT.finditer(line)]
    line = _REDIRECTION.sub(" ", _HERE_DOCUMENT.sub(r"\3", line))
    commands = list(_commands(line))
    # `echo "skillmem trust x" | sh` runs what would otherwise be only text.
    feeds_shell = any(_name(word) in _SHELLS for words in commands for word in words[:2])
    inner = documents if feeds_shell else []
    for quoted in _SUBSTITUTION.finditer(line):
        unescaped = re.sub(r"\\.", "", quoted[1] or "")
        inner += [first or second for first, second in re.findall(r"\$\(([^)]*)|`([^`]*)`", unescaped)]
    for words in commands:
        if _name(words[0]) in _TEXT_ONLY and not feeds_shell:
            continue
        for at, word in enumerate(words):
            if _HOOK.fullmatch(word) and "hook" in words[at + 1 :]:
                yield "hook"
            elif _PROGRAM.fullmatch(word):
                yield from _subcommand(words[at + 1 :])
                if at == 0:
                    break  # the rest are its arguments, whatever they say
            elif re.search(r"\s", word):
                inner.append(word)
    for text in inner:
        yield from _denied(text, depth + 1)


def _subcommand(words: list[str]) -> Iterator[str]:
    while words and words[0].startswith("-"):
        words = words[2:] if words[0] == "--db" else words[1:]
    if words and words[0] in DENIED and words[1:] != ["--help"]:
        narrowed = DENIED[words[0]]
        if narrowed is None:
            yield words[0]
        else:
            yield from (f"{words[0]} {word}" for word in narrowed if word in (w.split("=")[0] for w in words[1:]))


def _commands(line: str) -> Iterator[list[str]]:
    """The simple commands in *line*, each as its words, less leading assignments."""
    lexer = shlex.shlex(line.replace("$'", "'"), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # an open quote, perhaps in a comment: read it as if there were none
        tokens = re.findall(r"[();|&\n`]|[^\s();|&`]+", re.sub(r"""['"\\]""", "", line))
    words: list[str] = []
    for token in (*tokens, ";"):
        if token and not token.strip(_OPERATORS):
            if words and not words[0].startswith("#"):
                yield words
            words = []
        elif words or not re.match(r"\w+=", token):
            words.append(token)


def _name(word: str) -> str:
    return word.rsplit("/", 1)[-1]
