"""Command recall: the memories that name a command's program and subcommand."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from skillmem import shell
from skillmem.memory import GLOBAL, RULES, Memory, Origin, Scope
from skillmem.recall import gate, lexical
from skillmem.recall.queries import Eligible, Hit
from skillmem.recall.reach import Reach
from skillmem.recall.terms import common, query_terms, terms
from skillmem.store import Store


def _set(text: str) -> frozenset[str]:
    return frozenset(each.replace("+", " ") for each in text.split())


#: Programs with many subcommands. The program's name alone says nothing.
_FAMILIES = _set(
    "apt apt-get aws az brew bun bundle cargo composer conda deno docker dotnet gcloud gem gh git go gradle gradlew "
    "helm heroku just kubectl make mise mix mvn npm pip pnpm podman poetry rails rake systemctl terraform uv yarn"
)
#: Subcommands that are families themselves.
_GROUPS = _set("bun+run docker+buildx docker+compose gh+issue gh+pr gh+run go+mod npm+run pnpm+run uv+pip yarn+run")
#: An agent runs these all day to look around. Half of all notes show one in passing.
_ROUTINE = _set(
    "[ awk basename cat cd cp cut date diff dirname done echo exit export false fi file find for grep head jq less ls "
    "mkdir mv nl printf pwd read rg rm sed set sleep sort source stat tail tee test touch tr tree true uniq wc which "
    "git+add git+branch git+diff git+grep git+log git+ls-files git+rev-parse git+show git+status"
)
_MAX_COMMANDS = 6
#: The characters that are read of a command line, and of a memory that may name it.
_MAX_LINE_CHARS, _MAX_TEXT_CHARS = 8000, 50_000
_CANDIDATES = 8
#: A command that more memories than this name is too common to tell which of them is needed.
_MAX_MEMORIES_PER_COMMAND = 2
_RULE, _HEADLINE, _MENTION = "it names the command", "its title or trigger names the command", "it mentions the command"
#: The chance that a memory is needed: if few are tied to the command in that way, and if many are.
_CHANCES = {
    _RULE: (gate.TEXT + 0.2, gate.TEXT + 0.2),
    _HEADLINE: (gate.TEXT + 0.1, gate.POINTER),
    _MENTION: (2 * gate.POINTER, 0),
}


class NamedCommand(NamedTuple):
    names: tuple[str, ...]  #: the ways to name it, fullest first: `npm run build`, `npm build`
    program: str
    arguments: str

    @property
    def routine(self) -> bool:
        return self.program in _ROUTINE or not _ROUTINE.isdisjoint(self.names)


def named_commands(line: str) -> list[NamedCommand]:
    """The programs that a shell *line* runs, routine ones last."""
    found = dict.fromkeys(
        NamedCommand(_names(each.program, each.words[1:]), each.program, " ".join(each.words[1:])[:300])
        for each in _invocations(line)
        if re.fullmatch(r"[\w.+-]{1,60}", each.program) and each.program not in shell.SHELLS
    )
    return sorted(found, key=lambda each: each.routine)[:_MAX_COMMANDS]


def paths_in(line: str) -> list[str]:
    """The folders that *line* works in and the words of it that look like paths, relative to where it starts."""
    found = []
    for each in _invocations(line):
        words = [word for word in (*each.words, *each.outputs) if re.fullmatch(r"[^\s=:-][^\s=:]*[./][^\s=:]*", word)]
        found += [posixpath.join(each.folder, word) for word in (*words, "")]
    return list(filter(None, dict.fromkeys(found)))


def recall(store: Store, line: str, scopes: Collection[Scope] | None, eligible: Eligible) -> list[Hit]:
    """The memories that name a command in *line*, best first."""
    best: dict[int, Hit] = {}
    for command in named_commands(line):
        for hit in _about(store, command, scopes, eligible):
            if hit.memory.id not in best or hit.score > best[hit.memory.id].score:
                best[hit.memory.id] = hit
    return sorted(best.values(), key=lambda hit: (-hit.score, -hit.memory.id))


@lru_cache(maxsize=1)
def _invocations(line: str) -> list[shell.Invocation]:
    return shell.invocations(line[:_MAX_LINE_CHARS])


def _names(program: str, arguments: list[str]) -> tuple[str, ...]:
    names = []
    for before, word, after in zip(["", *arguments], arguments[:8], [*arguments[1:], ""], strict=False):
        if re.fullmatch(r"[a-z][\w:-]*|\w+\.py", word) and program not in _ROUTINE:
            name = f"{program} {word}"
            names += [f"{name} {after}", f"{program} {after}"] if name in _GROUPS and after[:1].isalpha() else [name]
            if not before.startswith("-") or "=" in before:  # after a flag it may be the flag's value
                break
    return tuple(names if names and program in _FAMILIES else [*names, program])


def _about(store: Store, command: NamedCommand, scopes: Collection[Scope] | None, eligible: Eligible) -> Iterator[Hit]:
    # The owner's rule about a program holds for all that it does: "use uv, not pip".
    rules = lexical.with_phrase(store, [command.program], Reach(scopes, RULES), 4 * _CANDIDATES)
    within = [scope for scope in scopes or () if scope != GLOBAL] if command.routine else scopes
    others = lexical.with_phrase(store, command.names, Reach(within), 2 * _CANDIDATES) if within != [] else []
    memories = store.memories.many(dict.fromkeys([*rules, *others]))
    # What capture derived names every command that a conversation happened to run.
    written = (each for each in memories if each.kind in RULES or each.provenance.origin is not Origin.DERIVED)
    ties = [(memory, tie) for memory in written if (tie := _tie(memory, command)) and eligible(memory)]
    counts = Counter(tie for _, tie in ties)
    asked = set(query_terms(command.arguments)) - set(query_terms(" ".join(command.names)))
    for memory, tie in ties:
        shared = sum(not common(term) for term in asked.intersection(terms(_headline(memory))))
        chance = _CHANCES[tie][counts[tie] > _MAX_MEMORIES_PER_COMMAND and not shared]
        bonus = 0.02 * min(shared, 3) + 0.01 * (memory.scope != GLOBAL)
        yield Hit(memory, chance and chance + bonus, tie, f"{command.program} {command.arguments}")


def _headline(memory: Memory) -> str:
    trigger = re.match(r"\*\*trigger:\*\*.*", memory.body[:2000])
    return f"{memory.title}\n{trigger[0] if trigger else ''}"


def _tie(memory: Memory, command: NamedCommand) -> str | None:
    """Return how *memory* relates to the command, or None if it only has the same words."""
    text = f"{memory.title}\n{memory.body[:_MAX_TEXT_CHARS]}"
    name = next((name for name in command.names if _names_command(text, name)), None)
    if memory.kind in RULES:
        # `git push` in a rule is no reason to give it for `git commit`.
        alone = rf"(?i)(?<![\w./`-]){re.escape(command.program)}(?![\w/-])|`{re.escape(command.program)}`"
        tool = not command.routine and command.program != "git" and not common(command.program)
        return _RULE if name or (tool and re.search(alone, text)) else None
    if name is None:
        return None
    if _names_command(_headline(memory), name):
        return _HEADLINE
    return None if command.routine else _MENTION


def _names_command(text: str, name: str) -> bool:
    """Return whether *text* names the command. A name that is an everyday word counts only if written as code."""
    written = r"[ \t]+".join(map(re.escape, name.split()))
    before = r"(?:`|\$ |\./)" if common(name) or name in _ROUTINE else r"(?<![\w.-])"
    return re.search(rf"(?i){before}{written}(?![\w/-]|\.\w)", text) is not None
