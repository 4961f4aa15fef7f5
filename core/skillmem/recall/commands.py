"""Command recall: the memories that name a command's program and subcommand."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from skillmem.memory import GLOBAL, RECAP, RULES, Kind, Memory, Scope
from skillmem.recall import lexical
from skillmem.recall.queries import Hit
from skillmem.recall.reach import Reach
from skillmem.recall.terms import common
from skillmem.store import Store


def _set(text: str) -> frozenset[str]:
    return frozenset(each.replace("+", " ") for each in text.split())


#: These run the command that follows them.
_WRAPPERS = _set(
    "! bunx command do doas elif else env exec if nice nohup npx pnpx sudo then time timeout until uvx watch while "
    "xargs bundle+exec conda+run hatch+run npm+exec pdm+run pipenv+run pipx+run pnpm+dlx pnpm+exec poetry+run uv+run"
)
#: The flags of wrappers that take the next word, which is then not the program.
_VALUED = _set(
    "conda+--name conda+-n doas+-u env+-c env+-u npx+--package npx+-p sudo+--user sudo+-g sudo+-u timeout+--signal "
    "timeout+-s uv+--directory uv+--env-file uv+--extra uv+--group uv+--package uv+--project uv+--python uv+--with "
    "uvx+--from uvx+--python uvx+--with powershell+-executionpolicy pwsh+-executionpolicy"
)
_SHELLS = _set("bash cmd powershell pwsh sh zsh")
_INTERPRETERS = _SHELLS | _set("node perl php py python ruby ts-node tsx")
#: These do so many things that the program alone says nothing.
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
_TOKEN = re.compile(r"""(?:[^\s"';&|()`]++|"[^"]*+"|'[^']*+')++|[\n;&|()`]""")
_HERE_DOCUMENT = r"""(?s)(?<!<)<<-?[ \t]*+['"]?([A-Za-z_]\w*+)['"]?([^\n]*+)\n.*?(?:\n[ \t]*+\1\b|\Z)"""
#: The flag after which an interpreter is given code: in sh, cmd and PowerShell.
_CODE = r"-[a-z]{0,3}[ce]|(?i:/c|-command)"
_MOST_COMMANDS = 6
#: Shells within shells.
_DEEPEST = 5
#: The characters that are read of a command line, and of a memory that may name it.
_LONGEST_LINE, _LONGEST_TEXT = 8000, 50_000
_CANDIDATES = 8
#: A command that more notes than this show in passing is the subject of none of them.
_FEW = 3


class Invocation(NamedTuple):
    names: tuple[str, ...]  #: the ways to name it, fullest first: `npm run build`, `npm build`
    program: str
    arguments: str

    @property
    def routine(self) -> bool:
        return self.program in _ROUTINE or not _ROUTINE.isdisjoint(self.names)


def invocations(line: str, depth: int = 0) -> list[Invocation]:
    """The simple commands in a shell *line*, less their wrappers. A here-document is text, and is passed over."""
    line = re.sub(_HERE_DOCUMENT, r"\2", line[:_LONGEST_LINE].replace("\r\n", "\n"))
    commands: list[list[str]] = [[]]
    for token in _TOKEN.findall(line.replace("\\\n", " ")):
        if token in "\n;&|()`":
            commands.append([])
        else:
            commands[-1].append(token)
    found = dict.fromkeys(each for command in commands for each in _read(command, depth))
    return sorted(found, key=lambda each: each.routine)[:_MOST_COMMANDS]


def recall(store: Store, line: str, scopes: Collection[Scope] | None) -> list[Hit]:
    """The memories near the commands in *line*, each with whether it is about one."""
    best: dict[int, Hit] = {}
    for invocation in invocations(line):
        for hit in _about(store, invocation, scopes):
            if hit.memory.id not in best or hit.score > best[hit.memory.id].score:
                best[hit.memory.id] = hit
    return sorted(best.values(), key=lambda hit: (-hit.score, -hit.memory.id))


def _read(tokens: list[str], depth: int) -> Iterator[Invocation]:
    tokens, wrapper = [token.strip("\"'") for token in tokens], ""
    while tokens:
        first, *rest = tokens
        program = _program(first)
        if wrapper in _INTERPRETERS and re.fullmatch(_CODE, first):
            if wrapper in _SHELLS and depth < _DEEPEST:  # cmd and PowerShell need no quotes around it
                yield from invocations(" ".join(rest), depth + 1)
            return
        if rest and f"{program} {rest[0]}" in _WRAPPERS:
            tokens, wrapper = rest[1:], program
        elif program in _WRAPPERS or (program in _INTERPRETERS and rest):  # the script or the module is the program
            tokens, wrapper = rest, program
        elif re.match(r"\w+=|[-\d{}<>$]|/\w$", first):
            tokens = rest[1:] if f"{wrapper} {first.lower()}" in _VALUED else rest
        else:
            if re.fullmatch(r"[\w.+-]{1,60}", program):
                yield Invocation(_names(program, rest), program, " ".join(rest)[:300])
            return


def _program(word: str) -> str:
    """Its name as a note would write it: with no folder, version or ending of Windows."""
    name = re.sub(r"\.(?:exe|cmd|bat)$", "", word.replace("\\", "/").rpartition("/")[2].lower())
    return re.sub(r"^(python|pip)[\d.]+$", r"\1", name)


def _names(program: str, arguments: list[str]) -> tuple[str, ...]:
    names = []
    for before, word, after in zip(["", *arguments], arguments[:8], [*arguments[1:], ""], strict=False):
        if re.fullmatch(r"[a-z][\w:-]*|\w+\.py", word) and program not in _ROUTINE:
            name = f"{program} {word}"
            names += [f"{name} {after}", f"{program} {after}"] if name in _GROUPS and after[:1].isalpha() else [name]
            if not before.startswith("-") or "=" in before:  # after a flag it may be the flag's value
                break
    return tuple(names if names and program in _FAMILIES else [*names, program])


def _about(store: Store, invocation: Invocation, scopes: Collection[Scope] | None) -> Iterator[Hit]:
    # The owner's rule about a program holds for all that it does: "use uv, not pip".
    rules = lexical.with_phrase(store, [invocation.program], Reach(scopes, RULES), _CANDIDATES)
    others = (
        []
        if invocation.routine and not _local(scopes)
        else lexical.with_phrase(
            store, invocation.names, Reach(_local(scopes) if invocation.routine else scopes), _CANDIDATES
        )
    )
    memories = store.memories.many(dict.fromkeys([*rules, *others]))
    asked = set(re.findall(r"\w[\w-]+", invocation.arguments.lower()))
    for memory in memories:
        if memory.provenance.source != RECAP and (tie := _tie(memory, invocation, crowded=len(others) > _FEW)):
            score, why = tie
            if score:
                text = f"{memory.title} {memory.body[:_LONGEST_TEXT]}".lower()
                score += 0.1 * sum(word in text for word in asked) / (len(asked) or 1) + 0.05 * (memory.scope != GLOBAL)
            yield Hit(memory, score, why, score > 0, f"{invocation.program} {invocation.arguments}")


def _local(scopes: Collection[Scope] | None) -> list[Scope]:
    return [scope for scope in scopes or () if scope != GLOBAL]


def _tie(memory: Memory, invocation: Invocation, *, crowded: bool) -> tuple[float, str] | None:
    """How *memory* bears on the command, with the score 0 if too little. None if it only has the same words."""
    trigger = re.match(r"\*\*trigger:\*\*.*", memory.body[:_LONGEST_TEXT])
    headline = f"{memory.title}\n{trigger[0] if trigger else ''}"
    name = next(
        (name for name in invocation.names if _shows(f"{memory.title}\n{memory.body[:_LONGEST_TEXT]}", name)), None
    )
    if memory.kind in RULES:
        if name:
            return 1.0, "a rule that names the command"
        # `git push` in a rule is no reason to give it for `git commit`.
        alone = rf"(?i)(?<![\w./`-]){re.escape(invocation.program)}(?![\w/-])|`{re.escape(invocation.program)}`"
        tool = not invocation.routine and invocation.program != "git" and not common(invocation.program)
        return (
            (0.7, "a rule that names the program") if tool and re.search(alone, memory.text[:_LONGEST_TEXT]) else None
        )
    if name is None:
        return None
    if _shows(headline, name):
        return 0.8 + 0.1 * (" " in name), "its title or trigger names the command"
    if not invocation.routine and (not crowded or memory.scope != GLOBAL or memory.kind is Kind.SKILL):
        return 0.6 + 0.1 * (" " in name), "its text names the command"
    return 0, "it shows a much-used command in passing"


def _shows(text: str, name: str) -> bool:
    """A lone program whose name is an everyday word counts only where it is written as code."""
    written = r"[ \t]+".join(map(re.escape, name.split()))
    before = r"(?:`|\$ |\./)" if common(name) or name in _ROUTINE else r"(?<![\w.-])"
    return re.search(rf"(?i){before}{written}(?![\w/-]|\.\w)", text) is not None
