"""Find what an earlier import made of a note whose file or folder has been renamed, or of a rule that was reworded."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from skillmem.exchange.importing.records import IncomingMemory, Item, Source
from skillmem.exchange.labels import IMPORT
from skillmem.memory import Content, Memory, State
from skillmem.store.memories import Selection
from skillmem.workspace import Workspace

#: Of the words in either text, the share that two versions of one text have in common.
_MIN_SHARED_WORDS = 0.5
#: Past this many pairs, only texts with the same title are compared.
_MAX_PAIRS = 100_000
_COMPARED_CHARS = 20_000


def record_path(workspace: Workspace, source: Source) -> None:
    """Remember where *source* lies, so that a later import can tell a move from a copy. Needs a transaction."""
    if source.follows_renames and source.path and workspace.store.meta(source.label) is None:
        workspace.store.set_meta(source.label, json.dumps(str(source.path)))


class Renames:
    """Links the items of one source to the memories that they became before."""

    def __init__(self, workspace: Workspace, source: Source) -> None:
        self._workspace, self._source = workspace, source
        self._own = _by_slug(self._stored(source.label))
        #: Other sources that may be this one under an old name. True if the old path is known to be gone.
        self._gone: dict[str, bool] = {}
        for label in workspace.store.memories.sources(IMPORT):
            path = workspace.store.meta(label)
            if label != source.label and not (path and os.path.exists(json.loads(path))):
                self._gone[label] = path is not None
        self._others = {label: self._stored(label) for label in self._gone}
        self._seen: set[str] = set()

    def items(self) -> Iterator[Item]:
        """The source's items. One that may have been renamed comes last, when it is known which names are missing."""
        names = {name for memories in self._others.values() for each in memories for name in (each.slug, each.title)}
        waiting: list[IncomingMemory] = []
        for item in self._source.items:
            if not isinstance(item, IncomingMemory) or item.ancestors:  # our own export names its slug
                yield item
            elif item.content.slug in self._own:
                self._seen.add(item.content.slug)
                yield replace(item, earlier=tuple(self._own[item.content.slug]))
            elif self._own or names & {item.content.slug, item.content.title}:
                waiting.append(item)
            else:
                yield item
        yield from self._matched(waiting)

    def missing(self) -> list[Memory]:
        """After `items`: the live memories of this source that it no longer holds."""
        return [memory for memory in self._unseen() if memory.state is State.LIVE]

    def _unseen(self) -> list[Memory]:
        return [memory for slug, memories in self._own.items() if slug not in self._seen for memory in memories]

    def _matched(self, waiting: list[IncomingMemory]) -> Iterator[IncomingMemory]:
        moved = (each for label, memories in self._others.items() if self._moved(label, waiting) for each in memories)
        unclaimed = _by_slug([*self._unseen(), *(each for each in moved if each.slug not in self._own)])
        named = {item.content.slug for item in waiting}
        words = {slug: _words(memories[0]) for slug, memories in unclaimed.items() if slug not in named}
        by_title = defaultdict(list)
        for slug in words:
            by_title[unclaimed[slug][0].title].append(slug)
        thorough = len(words) * len(waiting) <= _MAX_PAIRS
        for item in waiting:
            slug = item.content.slug
            if slug not in unclaimed:
                titled, mine = [each for each in by_title[item.content.title] if each in words], _words(item.content)
                shares = {each: _shared(mine, words[each]) for each in (words if thorough else titled[:100])}
                best = max(shares, key=shares.__getitem__, default="")
                same_file = len(titled) == 1 and titled[0].rpartition("-")[2] == slug.rpartition("-")[2]
                slug = best if shares.get(best, 0) >= _MIN_SHARED_WORDS else titled[0] if same_file else slug
                words.pop(slug, None)
            self._seen.add(slug)
            yield replace(item, earlier=tuple(unclaimed.pop(slug, ())))

    def _moved(self, label: str, waiting: list[IncomingMemory]) -> bool:
        """Whether at least half of the memories of the source *label* are among *waiting*."""
        by_name = {name: item.content for item in waiting for name in (item.content.title, item.content.slug)}
        found = 0
        for memory in self._others[label]:
            if new := by_name.get(memory.slug) or (self._gone[label] and by_name.get(memory.title)):
                same_names = self._gone[label] and (new.slug, new.title) == (memory.slug, memory.title)
                found += same_names or _shared(_words(new), _words(memory)) >= _MIN_SHARED_WORDS
        return found > 0 and 2 * found >= len(self._others[label])

    def _stored(self, label: str) -> list[Memory]:
        scopes = self._workspace.scopes() if self._workspace.for_agent else None
        return list(self._workspace.store.memories.select(Selection(scopes, states=None, source=label)))


def _by_slug(memories: list[Memory]) -> dict[str, list[Memory]]:
    found = defaultdict(list)
    for memory in memories:
        found[memory.slug].append(memory)
    return dict(found)


def _words(content: Content) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", content.body[:_COMPARED_CHARS].casefold()))


def _shared(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / (len(one | other) or 1)
