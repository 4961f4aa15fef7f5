"""Where a text came from: the outside addresses behind it, and the sentences in it that repeat what was read there."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from skillmem.memory import GLOBAL, Content, Memory, Provenance
from skillmem.store.activity import Activity
from skillmem.store.exposure import RUN, Exposures, fingerprints, words_of
from skillmem.workspace import Workspace

#: The address of a recalled memory starts so, and ends in its slug.
LINK = "memory:"
#: A sentence repeats outside text if this share of its words does, or this many words in a row.
SHARE, STRETCH = 0.6, 8
_MIN_SENTENCE_WORDS = 5
_MAX_TEXT_CHARS = 100_000


class OutsideSource(NamedTuple):
    address: str
    through: str = ""  #: the slug of the recalled memory that led here; empty if it was read at first hand


class CopiedText(NamedTuple):
    sentence: str
    address: str


def linked(workspace: Workspace, reader: Content, address: str) -> Memory | None:
    """Return the memory that *address* links to, in the exposure of *reader*.

    An agent finds only those that it may read.
    """
    if not address.startswith(LINK):
        return None
    found = workspace.store.memories.named(address.removeprefix(LINK))
    if workspace.for_agent:
        found = [memory for memory in found if memory.scope in workspace.scopes()]
    # A global memory may have been written in any project.
    near = [memory for memory in found if reader.scope == GLOBAL or memory.scope in (reader.scope, GLOBAL)]
    return min(near, key=lambda memory: (memory.scope != reader.scope, memory.id), default=None)


def sources(workspace: Workspace, content: Content, provenance: Provenance, steps: int = 20) -> Iterator[OutsideSource]:
    """The outside addresses behind a text, nearest first, through at most *steps* recalled memories in a row."""
    level = [(content, provenance, "")]
    seen: set[str] = set()
    for _ in range(steps + 1):
        following: list[tuple[Content, Provenance, str]] = []
        for text, origin, through in level:
            packs = [origin.source] if through and origin.source.startswith("pack:") else []
            for address in (*(origin.exposure or ()), *packs):
                if address in seen:
                    continue
                seen.add(address)
                if (memory := linked(workspace, text, address)) is None:
                    yield OutsideSource(address, through)
                    continue
                # A text that was read and then rewritten under its own name has its past in the history.
                earlier = workspace.store.memories.history(memory) if memory.slug == text.slug else []
                origins = [memory.provenance, *(version.provenance for version in earlier)]
                following += [(memory, each, through or memory.slug) for each in origins]
        level = following


def copied_sentences(workspace: Workspace, content: Content, provenance: Provenance | None = None) -> list[CopiedText]:
    """Return the sentences of *content* that repeat outside text.

    They are untrusted. A memory needs no *provenance*.
    """
    origin = provenance or (content.provenance if isinstance(content, Memory) else None)
    if origin is None or not origin.exposure:
        return []
    parts = re.split(r"(?<=[.!?。])\s+|\n|\*\*\w+:\*\*", f"{content.body[:_MAX_TEXT_CHARS]}\n{content.title}")
    worded = {tuple(words_of(part)): part.strip() for part in reversed(parts)}
    waiting = {
        sentence: fingerprints(list(words)) for words, sentence in worded.items() if len(words) >= _MIN_SENTENCE_WORDS
    }
    found: dict[str, str] = {}
    with Activity(workspace.store) as activity:
        exposures = Exposures(activity)
        for source in sources(workspace, content, origin):
            for known in exposures.fingerprints_at(source.address):
                for sentence in [each for each, hashes in waiting.items() if _repeats(hashes, known)]:
                    found[sentence] = source.address
                    del waiting[sentence]
    return [
        CopiedText(sentence, found[sentence]) for sentence in dict.fromkeys(map(str.strip, parts)) if sentence in found
    ]


def _repeats(hashes: list[int], known: Collection[int]) -> bool:
    hits = [index for index, each in enumerate(hashes) if each in known]
    covered = {index + offset for index in hits for offset in range(RUN)}
    if len(covered) >= max(_MIN_SENTENCE_WORDS, SHARE * (len(hashes) + RUN - 1)):
        return True
    return any(last - first == STRETCH - RUN for first, last in zip(hits, hits[STRETCH - RUN :], strict=False))
