"""The shell tokenizer: split a command line into the commands that it runs. Nothing is expanded or run.

`commands` gives the words as written, in linear time. `invocations` also looks inside wrappers and nested shells.
The patterns are compiled on first use, since a hook imports this for every command and parses few.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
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
    """Split *line* into the rest and its here-documents. One with no end marker is not taken for a document."""
    documents = []

    def take(found: re.Match[str]) -> str:
        if not found["end"]:
            return found[0]
        documents.append(Heredoc(found["text"], found["quote"] == ('"' if found[0].startswith("@") else "")))
        return f" {found['rest']}"

    return re.sub(_HERE_STRING, take, re.sub(_HERE_DOCUMENT, take, f"{line}\n")), documents


def substitutions(text: str, dialect: Dialect) -> list[str]:
    """Return the commands that a shell runs when it expands *text*."""
    unescaped = re.sub(f"[{dialect.escapes}].", "", text)
    return [first or second for first, second in re.findall(r"\$\(([^)]*)|`([^`]*)`", unescaped)]


class ShellCommand(NamedTuple):
    words: list[str]  #: unquoted, less leading assignments and redirections
    substituted: list[str]  #: the commands in its double quotes
    assignments: list[str]  #: the leading `NAME=value` words
    outputs: list[str]  #: the files that its output is redirected to
    depth: int  #: the number of parentheses around it


def commands(line: str, dialect: Dialect) -> Iterator[ShellCommand]:
    """Yield the simple commands in *line*. A quote that is never closed is ignored."""
    escape, operators = f"[{dialect.escapes}]", dialect.operators
    dollar = r"\$'(?P<dollar>(?:[^'\\]|\\.)*+)'|" if dialect is POSIX else ""  # it has escapes, unlike plain '...'
    quoted = rf"""(?s:"(?P<double>(?:[^"{dialect.escapes}]|{escape}.)*+)"|{dollar}\$?'(?P<single>[^']*+)')"""
    piece = (
        rf"(?P<blank>[{dialect.blanks}]++|<<<)|(?P<redirection>(?:(?<!\S)[\d&*])?[<>]{{1,2}}(?P<descriptor>&[\d-])?)"
        rf"""|(?P<operator>[{operators}])|{quoted}|{escape}(?P<escaped>(?s:.))|["']"""
        rf"""|(?P<plain>[^"'$<>{dialect.escapes}{operators}{dialect.blanks}]++|\$)"""
    )
    line = re.sub(rf"{escape}\r?\n", "", line) + "\n"
    command, word, redirection, at = ShellCommand([], [], [], [], 0), list[str](), "", 0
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
                if ">" in redirection:
                    command.outputs.append(text)
                elif not redirection:
                    assigns = not command.words and re.match(r"\w+=", text)
                    (command.assignments if assigns else command.words).append(text)
                redirection = ""
            if kind != "blank":
                redirection = found[0] if kind == "redirection" and not found["descriptor"] else ""
            if kind == "operator":
                if command.words or command.substituted or command.outputs:
                    yield command
                command = ShellCommand([], [], [], [], max(0, command.depth + (found[0] == "(") - (found[0] == ")")))


class Wrapper(NamedTuple):
    """How a program that runs another command is called."""

    valued: str = ""  #: its options that take the next word
    operands: int = 0  #: the words between its options and the command: a host, a container, a duration
    runner: bool = False  #: it gives the command another environment, as `uv run` does
    remote: bool = False  #: the command sees other files than ours


_KEYWORDS = frozenset(("!", "{", "do", "elif", "else", "if", "then", "until", "while"))
_UV_OPTIONS = "--directory --env-file --extra --from --group --package --project --python --with -p"
_CONTAINER = Wrapper(
    "--entrypoint --env --env-file --file --mount --name --network --platform --profile --project-name --publish "
    "--user --volume --workdir -e -f -p -u -v -w",
    operands=1,
    runner=True,
    remote=True,
)
_WRAPPERS = {
    **dict.fromkeys(("builtin", "call", "command", "corepack", "nohup", "setsid", "stdbuf", "winpty"), Wrapper()),
    **dict.fromkeys(("sudo", "doas"), Wrapper("--chdir --group --user -C -D -g -h -p -u")),
    **dict.fromkeys(("timeout", "gtimeout"), Wrapper("--kill-after --signal -k -s", operands=1)),
    **dict.fromkeys(("nice", "ionice", "watch"), Wrapper("--interval -c -n")),
    "caffeinate": Wrapper("-t -w"),
    "env": Wrapper("--chdir --unset -C -u"),
    "eval": Wrapper(),
    "exec": Wrapper("-a"),
    "flock": Wrapper("-w", operands=1),
    "time": Wrapper("-f -o"),
    "xargs": Wrapper("-I -L -P -a -d -n"),
    **dict.fromkeys(
        ("bundle exec", "cross-env", "hatch run", "pdm run", "pipenv run", "poetry run", "rye run", "xvfb-run"),
        Wrapper(runner=True),
    ),
    **dict.fromkeys(
        ("bun x", "bunx", "npm exec", "npx", "pnpm dlx", "pnpm exec", "pnpx", "yarn dlx", "yarn exec"),
        Wrapper("--dir --filter --package --prefix --workspace -C -F -p -w", runner=True),
    ),
    **dict.fromkeys(("uv run", "uvx"), Wrapper(_UV_OPTIONS, runner=True)),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), Wrapper("--name --prefix -n -p", runner=True)),
    **dict.fromkeys(("docker exec", "docker run", "podman exec", "podman run"), _CONTAINER),
    **dict.fromkeys(("docker compose exec", "docker compose run"), _CONTAINER),
    **dict.fromkeys(("docker-compose exec", "docker-compose run"), _CONTAINER),
    "direnv exec": Wrapper(operands=1, runner=True),
    "dotenv": Wrapper("-e -f", runner=True),
    "kubectl exec": _CONTAINER._replace(valued="--container --context --namespace -c -n"),
    "pipx run": Wrapper("--python --spec", runner=True),
    "ssh": _CONTAINER._replace(valued="-F -J -L -R -i -l -o -p"),
}
#: Each wrapper's name, by its first word.
_WRAPPER_NAMES = {
    first: [name for name in _WRAPPERS if name.split()[0] == first] for first in {name.split()[0] for name in _WRAPPERS}
}
#: These join their arguments, and hand them to a shell.
_JOINERS = ("eval", "ssh", "watch")
_WINDOWS_SHELLS = frozenset(("cmd", "powershell", "pwsh"))
SHELLS = _WINDOWS_SHELLS | {"bash", "dash", "fish", "ksh", "sh", "zsh"}
_INTERPRETERS = frozenset(("node", "perl", "php", "py", "python", "ruby", "source", ".", "ts-node", "tsx"))
#: The option after which a shell is given commands, and the one after which an interpreter is given code.
_COMMAND_OPTION, _CODE_OPTION = r"-[a-z]{0,3}c[a-z]{0,2}|(?i:/[ck]|-command)", r"-[a-z]{0,3}[ce]|-p?|--eval"
_SHELL_OPTIONS = "-o -eo -euo -ExecutionPolicy -executionpolicy"
_MAX_NESTING = 5
#: A `cd` to a longer path is not followed. Each command carries its folder, so a line of them would stall a hook.
_MAX_FOLDER_CHARS = 1_000
_MAX_WRAPPERS = 10


class Invocation(NamedTuple):
    """One program that a line runs."""

    words: list[str]  #: the program and its arguments, without wrappers. Empty for a bare redirection
    wrappers: tuple[list[str], ...] = ()  #: the same command from each wrapper on, outermost first
    assignments: tuple[str, ...] = ()  #: the `NAME=value` words before it
    outputs: tuple[str, ...] = ()  #: the files that its output is redirected to
    folder: str = ""  #: where the line's `cd` commands have led, relative to its start or absolute
    direct: int = _MAX_WRAPPERS * _MAX_NESTING  #: how many of `wrappers` and `words` come before a runner's command
    remote: bool = False  #: it runs in a container or on another machine

    @property
    def program(self) -> str:
        return program_name(self.words[0]) if self.words else ""


@lru_cache(maxsize=256)
def program_name(word: str) -> str:
    """Return a program's name in lower case, without its folder, a Windows extension or a Python version."""
    name = re.sub(r"\.(?:exe|cmd|bat)$", "", word.replace("\\", "/").rpartition("/")[2].lower())
    return re.sub(r"^(python|pip)[\d.]+$", r"\1", name)


def invocations(line: str) -> list[Invocation]:
    """Return the programs that *line* runs, in order: through lists, pipelines, wrappers and nested shells.

    Quoted text, comments and here-documents are not commands, unless the line hands them to a shell. For an
    interpreter, the script or module is the program.
    """
    return list(_invocations(line, Invocation([]), 0))


def _invocations(line: str, outer: Invocation, nesting: int) -> Iterator[Invocation]:
    if nesting > _MAX_NESTING:
        return
    line, documents = without_documents(line.replace("\r\n", "\n"))
    for document in documents:
        for nested in substitutions(document.text, POSIX) if document.expanded else ():
            yield from _invocations(nested, outer, nesting + 1)
    folders, printed = {0: outer.folder}, ""
    for command in commands(line, _dialect(line, outer)):
        folders = {depth: folder for depth, folder in folders.items() if depth <= command.depth}
        here = outer._replace(folder=folders[max(folders)])
        for nested in command.substituted:
            yield from _invocations(nested, here, nesting + 1)
        assignments = (*outer.assignments, *command.assignments)
        found, script = _unwrap(here._replace(words=command.words, assignments=assignments))
        found = found._replace(outputs=tuple(command.outputs))
        yield found
        arguments = [word for word in found.words[1:] if not word.startswith("-")]
        if found.program in ("cd", "pushd", "set-location"):
            target = arguments[-1].replace("\\", "/") if arguments else "~"
            folder = posixpath.join("" if target.startswith(("~", "$")) else found.folder, target)
            folders[command.depth] = folder if len(folder) <= _MAX_FOLDER_CHARS else found.folder
        elif found.program in SHELLS and not script and not arguments:  # it reads commands from its input
            script = "\n".join([printed, *(document.text for document in documents)])
            documents = []
        if script:
            yield from _invocations(script, found._replace(wrappers=(*found.wrappers, found.words)), nesting + 1)
        if found.program == "find":
            for at in [at for at, word in enumerate(found.words) if word in ("-exec", "-execdir")][:_MAX_WRAPPERS]:
                yield _unwrap(found._replace(words=found.words[at + 1 :], outputs=()))[0]
        printed = " ".join(arguments) if found.program in ("echo", "printf") else ""


def _dialect(line: str, outer: Invocation) -> Dialect:
    """Guess the shell, which no client names: an unquoted path with backslashes is one of Windows."""
    if outer.program in _WINDOWS_SHELLS:
        return WINDOWS
    unquoted = re.sub(r""""(?:[^"\\]|\\.)*+"|'[^']*+'""", "", line) if "\\" in line else ""
    return WINDOWS if re.search(r"(?:[\w.]|\b[A-Za-z]:)\\[\w.]", unquoted) else POSIX


def _unwrap(found: Invocation) -> tuple[Invocation, str]:
    """Remove the wrappers from a command. If it ends at a shell that is given commands, return those too."""
    for _ in range(_MAX_WRAPPERS):
        leading = list(takewhile(lambda word: word in _KEYWORDS or re.match(r"\w+=", word), found.words))
        words = found.words[len(leading) :]
        found = found._replace(
            words=words, assignments=(*found.assignments, *(word for word in leading if "=" in word))
        )
        program, wrapper = found.program, Wrapper()
        if program in SHELLS or program == "su":
            at = next((at for at, word in enumerate(words[:8]) if re.fullmatch(_COMMAND_OPTION, word)), 0)
            if at:  # cmd and PowerShell need no quotes around the commands
                return found, " ".join(words[at + 1 :] if program in _WINDOWS_SHELLS else words[at + 1 : at + 2])
            inner = _after_options(words[1:], _SHELL_OPTIONS) if program in SHELLS else []
        elif program in _INTERPRETERS:
            inner = _after_options(words[1:], "-W -X -r --require")
            if any(re.fullmatch(_CODE_OPTION, word) for word in words[1 : len(words) - len(inner)]):
                break
        elif program == "command" and words[1:2] in (["-v"], ["-V"]):
            break
        else:
            wrapper, inner = _wrapped(program, words)
        if not inner:
            break
        if wrapper.runner:
            found = found._replace(direct=min(found.direct, len(found.wrappers) + 1))
        found = found._replace(remote=found.remote or wrapper.remote)
        if program in _JOINERS:
            return found, " ".join(inner)
        found = found._replace(words=inner, wrappers=(*found.wrappers, words))
    return found, ""


def _wrapped(program: str, words: list[str]) -> tuple[Wrapper, list[str]]:
    """Return the wrapper that *words* start with, and the command that it runs. That is empty if there is none."""
    for name in _WRAPPER_NAMES.get(program, ()):
        wrapper = _WRAPPERS[name]
        rest = _after_options(words[1:], wrapper.valued)
        for subcommand in name.split()[1:]:
            rest = _after_options(rest[1:], wrapper.valued) if rest[:1] == [subcommand] else []
        if rest:
            return wrapper, _after_options(rest[wrapper.operands :], wrapper.valued)
    return Wrapper(), []


def _after_options(words: list[str], valued: str) -> list[str]:
    at, with_value = 0, valued.split()
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in with_value else 1
    return words[at:]
