"""What the programs in a command line are for: looking, checking, setting up, or changing files.

Hooks import this module, so its patterns are compiled on first use.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from skillmem import shell

MAX_COMMAND_CHARS = 4000

#: Programs that print what is already in a file or a log.
_VIEWERS = (
    r"(?:cat|bat|head|tail|less|more|[efz]?grep|rg|ag|zcat|sed|awk|nl|jq|yq|type|findstr|get-content|gc|select-string"
    r"|journalctl|dmesg|git (?:diff|log|show|grep|blame|cat-file|stash show)|(?:gh|glab) \S+ (?:view|diff|trace|checks)"
    r"|gh api|\S+(?: \S+){0,3} logs?)(?: |$)"
)
_LOOKERS = (
    r"(?:cd|pushd|popd|ls|find|fd|which|where|whereis|pwd|echo|printf|wc|diff|stat|file|test|\[\[?|tree|du|df|ps|pgrep"
    r"|sleep|true|false|:|sort|uniq|cut|tr|tee|xxd|od|date|basename|dirname|realpath|set|exit|read|for|done|fi|esac|\}"
    r"|printenv|dir|get-childitem|test-path|select-object|set-location|json\.tool|go (?:doc|list|env)|\S+ --version"
    r"|(?:pip|npm|brew) (?:show|list|ls|freeze)|(?:gh|glab) \S+ (?:list|status)"
    r"|git (?:status|ls-\w+|rev-\w+|merge-base|describe|reflog|shortlog|check-ignore|show-ref|for-each-ref"
    r"|remote(?: -v)?$|branch(?: -[arv]+| --(?:list|show-current|contains).*)*$|(?:stash|worktree) list))(?: |$)"
)
_FILE_CHANGERS = (
    r"(?:rm|rmdir|mv|cp|mkdir|touch|patch|del|(?:sed|perl) -\w*i\S*"
    r"|git (?:add|mv|rm|apply|restore|checkout|stash|reset|commit))(?: |$)"
)
_CHECKS = (
    r"(?:^|[ :_-])(?:\w*tests?(?:\.py|\.sh)?|spec|lint|check|typecheck|build|vet|verify|clippy|compile)(?:[ :_-]|$)"
    r"|^(?:make|tsc|jest|mocha|mypy|pyright|ruff|flake8|pylint|eslint|rspec|rubocop|phpunit|tox|nox|mvnw?|gradlew?)\b"
)
_INSTALLS = (
    r"\S+ (?:\S+ )?install(?: |$)|(?:npm|pnpm|bun) (?:ci|i|add)\b|(?:yarn|uv|poetry|pdm|cargo|apk|bundle) add\b"
    r"|uv sync|yarn$|go (?:get|mod (?:tidy|download|vendor))|dotnet restore|composer require|pacman -S"
)
_SETUP = (
    r"(?:\S+ ){1,3}(?:\w+:)?(?:generate|codegen|migrate|build_ext|develop|rebuild|seed|fixtures|setup|bootstrap|trust"
    r"|up|start|restart|login|prune|clean)(?: |$)|(?:chmod|export|unset|ulimit|activate|createdb|nvm use)(?: |$)"
    r"|git (?:config|submodule|lfs|pull|fetch)\b"
)


class Run(NamedTuple):
    """One program of a command line."""

    prefix: tuple[str, ...]  #: the wrappers and the interpreter, as typed: `uv run python -m`
    words: tuple[str, ...]  #: the program as typed, and its arguments
    settings: tuple[str, ...]  #: the `NAME=value` words before it
    plain: str  #: the program's name and its arguments, for matching
    redirected: bool

    @property
    def program(self) -> str:
        return self.plain.partition(" ")[0]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if not word.startswith("-") and not word.isdecimal()]

    @property
    def flags(self) -> list[str]:
        return [word for word in self.words[1:] if word.startswith("-")]

    @property
    def is_inline_script(self) -> bool:
        """Whether an interpreter is given its code on the command line or its input."""
        interpreter = self.program in ("python", "py", "node", "ruby", "perl", "php", *shell.SHELLS)
        return interpreter and not self.changes_files

    @property
    def views(self) -> bool:
        return bool(re.match(_VIEWERS, self.plain)) and not self.changes_files

    @property
    def looks(self) -> bool:
        """Whether it only lists, searches or prints. Its failure is an answer, and its success fixes nothing."""
        return self.views or bool(re.match(_LOOKERS, self.plain)) or "--help" in self.words

    @property
    def changes_files(self) -> bool:
        return bool(re.match(_FILE_CHANGERS, self.plain))

    @property
    def installs(self) -> bool:
        return bool(re.match(_INSTALLS, self.plain))

    @property
    def sets_up(self) -> bool:
        return self.installs or (bool(re.match(_SETUP, self.plain)) and not self.changes_files)

    @property
    def checks(self) -> bool:
        """Whether it runs tests, a build or a linter."""
        start = " ".join(self.plain.split()[:3])
        return bool(re.search(_CHECKS, start)) and not (self.changes_files or self.sets_up or self.program == "git")


@lru_cache(maxsize=16)
def parse_runs(command: str) -> tuple[Run, ...]:
    """Return the programs that *command* runs, in order."""
    runs = []
    found = [each for each in shell.invocations(command[:MAX_COMMAND_CHARS]) if each.words]
    for each in found:
        words = each.words
        program = each.program
        if program in shell.SHELLS and any(words in other.wrappers for other in found):
            continue  # its commands follow
        typed = next((outer for outer in each.wrappers if outer[-len(words) :] == words), words)
        arguments = words[3:] if program == "git" and words[1:2] == ["-C"] else words[1:]
        plain = " ".join([program, *arguments])[:300]
        outputs = any(name not in ("/dev/null", "$null", "nul", "NUL") for name in each.outputs)
        runs.append(Run(tuple(typed[: -len(words)]), tuple(words), each.assignments, plain, outputs))
    return tuple(runs)


@lru_cache(maxsize=16)
def acting_runs(command: str) -> tuple[Run, ...]:
    """Return the programs in *command* that do more than look."""
    return tuple(run for run in parse_runs(command) if not run.looks)
