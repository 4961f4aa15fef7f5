"""File recall: the files and globs that a memory names, matched as names and never as words."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from skillmem.lifecycle.globs import covers, patterns, plain
from skillmem.memory import GLOBAL, RECAP, Memory, Scope
from skillmem.recall.queries import Eligible, Hit
from skillmem.recall.reach import Reach
from skillmem.store import Store

# Only a write needs these two, so a hook does not compile them. Chinese and Japanese stand right against a path.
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
_MOST_NAMES = 200
#: Of the memories that name a file, so many are returned, from among so many.
_SHOWN, _CONSIDERED = 8, 100
#: No system has a longer path.
_LONGEST_PATH = 4096
DECLARED, IN_TITLE, IN_TEXT = 1.0, 0.85, 0.7


class Name(NamedTuple):
    key: str  #: what a path is looked up by: its last part, `*.ending`, or `*`
    weight: float
    pattern: str


def names(memory: Memory) -> list[Name]:
    """What *memory* declares in `files`, and the paths in its text."""
    declared = patterns(memory.files)
    found = [Name(_glob_key(pattern), DECLARED, pattern) for pattern in declared]
    if memory.provenance.source == RECAP:  # it lists every file that was touched, and is about none
        return found
    titled, counts = set(_mentions(memory.title)), Counter(_mentions(f"{memory.title}\n{memory.body}"))
    for pattern, count in counts.most_common(_MOST_NAMES):
        wide = _ANY in pattern or pattern.endswith("/")
        # A folder or a glob in the text is an example unless the memory is about this very project.
        if pattern in declared or (wide and (memory.scope == GLOBAL or "/" not in pattern[:-1] or pattern[0] == _ANY)):
            continue
        weight = (IN_TITLE if pattern in titled else IN_TEXT) + 0.1 * count / (counts.total() + 1) - 0.1 * wide
        found.append(Name(_glob_key(pattern) if wide else pattern.rpartition("/")[2].casefold(), weight, pattern))
    return found


def recall(store: Store, paths: Sequence[str], scopes: Collection[Scope] | None, eligible: Eligible) -> list[Hit]:
    """The memories that name one of *paths*, the closest tie first."""
    reach, best = Reach(scopes), dict[int, tuple[float, str, str]]()
    for given in paths:
        path = plain(given[-_LONGEST_PATH:]).rstrip("/")
        last = path.rpartition("/")[2]
        rows = store.db.execute(
            f"""SELECT memory_id, weight, pattern, scope FROM recall_files JOIN recall_memories ON id = memory_id
                WHERE key IN (?, ?, ?) AND {reach.condition}""",
            (last.casefold(), _glob_key(f"*{last}"), _ANY, *reach.values),
        )
        for memory_id, weight, pattern, scope in rows:
            if score := _score(weight, pattern, path, local=scope != GLOBAL):
                how = "its `files` cover" if weight == DECLARED else "it names"
                best[memory_id] = max(best.get(memory_id, (0, "", "")), (score, f"{how} the file", last))
    leading = sorted(best, key=lambda memory_id: (-best[memory_id][0], -memory_id))[:_CONSIDERED]
    memories = filter(eligible, filter(None, map(store.memories.get, leading)))
    return [Hit(each, *best[each.id][:2], True, best[each.id][2]) for each in islice(memories, _SHOWN)]


def _score(weight: float, pattern: str, path: str, *, local: bool) -> float:
    """0 if *pattern* is another file."""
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
