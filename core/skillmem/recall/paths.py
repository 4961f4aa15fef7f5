"""File recall: the files and globs that a memory names, matched as names and never as words."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from skillmem.lifecycle.globs import covers, patterns, plain
from skillmem.memory import GLOBAL, RECAP, RULES, Memory, Origin, Scope
from skillmem.recall import gate
from skillmem.recall.queries import Eligible, Files, Hit
from skillmem.recall.reach import Reach
from skillmem.store import Store

# These two are compiled on first use. Chinese and Japanese stand right against a path.
_PART = r"[\w@+~*\-\u00c0-\u1fff]"
_TOKEN = (
    rf"(?a)(?<!{_PART})(?:\w{{2,10}}://\S+|{_PART}*+(?:[./\\]{_PART}*+)++\(?|(?:[A-Z]\w*file|LICENSE|CODEOWNERS)\b)"
)
_PATH = r"(?:.*/)?(?:[^/]*\.[A-Za-z][\w-]{0,19}|[A-Z]\w*file|LICENSE|CODEOWNERS)|.*\w/"
#: Names that most projects have many of, or that examples use: without a folder they point at no file.
_GENERIC = frozenset(
    "__init__ __main__ api app bar base common config conftest constants core example file foo helper "  # noqa: SIM905
    "helpers index layout lib main mod model models page readme route run script server setup test tests types util "
    "utils views".split()
)
_ANY = "*"
_MAX_NAMES = 200
#: Of the memories that name a file, so many are returned, from among so many.
_MAX_HITS, _MAX_CANDIDATES = 8, 100
#: A file that more memories than this mention in passing is the subject of none of them.
_MAX_MENTIONS = 3
#: No system has a longer path.
_MAX_PATH_CHARS = 4096
DECLARED, IN_TITLE, IN_TEXT = 1.0, 0.85, 0.7


class Name(NamedTuple):
    key: str  #: what a path is looked up by: its last part, `*.ending`, or `*`
    weight: float
    pattern: str


class _Tie(NamedTuple):
    rule: bool  #: a rule's `files` cover the file
    score: float
    weight: float
    name: str


def names(memory: Memory) -> list[Name]:
    """What *memory* declares in `files`, and the paths in its text."""
    declared = patterns(memory.files)
    found = [Name(_glob_key(pattern), DECLARED, pattern) for pattern in declared]
    if memory.provenance.source == RECAP:  # it lists every file that was touched, and is about none
        return found
    titled, counts = set(_mentions(memory.title)), Counter(_mentions(f"{memory.title}\n{memory.body}"))
    for pattern, count in counts.most_common(_MAX_NAMES):
        wide = _ANY in pattern or pattern.endswith("/")
        # A folder or a glob in the text is an example unless the memory is about this very project.
        if pattern in declared or (wide and (memory.scope == GLOBAL or "/" not in pattern[:-1] or pattern[0] == _ANY)):
            continue
        weight = (IN_TITLE if pattern in titled else IN_TEXT) + 0.1 * count / (counts.total() + 1) - 0.1 * wide
        found.append(Name(_glob_key(pattern) if wide else pattern.rpartition("/")[2].casefold(), weight, pattern))
    return found


def recall(store: Store, cue: Files, scopes: Collection[Scope] | None, eligible: Eligible) -> list[Hit]:
    """The memories that name one of the files, the closest tie first. Every rule whose `files` cover one is there."""
    reach, best = Reach(scopes, RULES if cue.rules_only else None), dict[int, _Tie]()
    for given in cue.paths:
        path = plain(given[-_MAX_PATH_CHARS:]).rstrip("/")
        last = path.rpartition("/")[2]
        rows = store.db.execute(
            f"""SELECT memory_id, weight, pattern, scope, kind FROM recall_files JOIN recall_memories ON id = memory_id
                WHERE key IN (?, ?, ?) AND {reach.condition}""",
            (last.casefold(), _glob_key(f"*{last}"), _ANY, *reach.values),
        )
        for memory_id, weight, pattern, scope, kind in rows:
            rule = kind in RULES and weight == DECLARED
            if (rule or not cue.rules_only) and (score := _score(weight, pattern, path, local=scope != GLOBAL)):
                tie = _Tie(rule, score, weight, last)
                best[memory_id] = max(best.get(memory_id, tie), tie)

    def wanted(memory: Memory) -> bool:
        """Skip derived memories: they name any file that a conversation happened to touch."""
        derived = memory.provenance.origin is Origin.DERIVED and best[memory.id].weight != DECLARED
        return not derived and eligible(memory)

    ranked = sorted(best, key=lambda memory_id: (best[memory_id], memory_id), reverse=True)
    rules = sum(tie.rule for tie in best.values())
    loaded = filter(None, map(store.memories.get, ranked[: rules + _MAX_CANDIDATES]))
    memories = list(islice(filter(wanted, loaded), rules + _MAX_HITS))
    crowded = sum(best[memory.id].weight < IN_TITLE for memory in memories) > _MAX_MENTIONS
    return [_hit(memory, best[memory.id], crowded=crowded) for memory in memories]


def mentioned(text: str) -> list[str]:
    """The words of *text* that look like paths."""
    return list(dict.fromkeys(_mentions(text)))


def _hit(memory: Memory, tie: _Tie, *, crowded: bool) -> Hit:
    if tie.weight == DECLARED:
        base, why = gate.TEXT + 0.1, "its `files` cover the file"
    elif re.search(rf"(?i)(?<![\w.-]){re.escape(tie.name)}", plain(memory.title)):
        base, why = gate.TEXT, "its title names the file"
    elif crowded:
        return Hit(memory, 0, "it is one of many that mention the file", tie.name)
    else:
        base, why = 2 * gate.POINTER, "it mentions the file"
    return Hit(memory, base + tie.score / 10, why, tie.name)


def _score(weight: float, pattern: str, path: str, *, local: bool) -> float:
    """Score how well *pattern* matches *path*. It is 0 if the pattern names another file."""
    if weight == DECLARED or _ANY in pattern or pattern.endswith("/"):
        exactness = min(len(re.sub(r"[*?/]", "", pattern)) / (len(path) or 1), 1)
        return weight + 0.1 * exactness + 0.1 * local if covers(pattern, path) else 0
    named, parts = (each.casefold().lstrip("~/").split("/") for each in (pattern, path))
    shared = min(len(named), len(parts))
    if named[-shared:] != parts[-shared:]:
        return 0
    generic = shared == 1 and parts[-1].partition(".")[0] in _GENERIC
    if generic and not (len(named) == len(parts) and (local or weight >= IN_TITLE)):
        return 0
    return weight + 0.05 * (shared > 1 or named == parts) + 0.1 * local


def _mentions(text: str) -> Iterator[str]:
    # Plain words are most of a text, and are put aside before the slower patterns see them.
    likely = " ".join(word for word in plain(text).split() if not (word.isalpha() and word.islower()))
    for token in re.findall(_TOKEN, re.sub(r"\*\*(?<![/*]..)(?![/*])", " ", likely)):
        name = plain(token.rstrip(".").lstrip("@"))
        if "://" not in token and len(name) < 300 and re.fullmatch(_PATH, name):
            yield name


def _glob_key(pattern: str) -> str:
    _, dot, ending = pattern.rpartition("/")[2].rpartition(".")
    # `.github` and `conf.d` are folders, and only after a wildcard is an ending sure to be a file's.
    return f"*.{ending.casefold()}" if dot and ending.isalnum() and _ANY in pattern.rpartition("/")[2] else _ANY
