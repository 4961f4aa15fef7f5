"""Memories as an Obsidian vault: `global/KIND/NAME.md` and `projects/PROJECT/KIND/NAME.md`."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from skillmem.errors import BadInput
from skillmem.exchange import markdown, notes, skill_folders
from skillmem.exchange.arrivals import fingerprint, short_hash
from skillmem.exchange.trees import key
from skillmem.exchange.vault import SIDE_FOLDER, is_note, stored_name
from skillmem.firewall.readers.prose import is_instruction_file
from skillmem.library import Library
from skillmem.memory import GLOBAL, Content, Kind, Memory, slugify
from skillmem.write.cleaning import Cleaner

_UNFIT = re.compile(
    r'[<>:"/\\|?*#^\[\]\x00-\x1f]|%%|^[. ]|[. ]$|^$|\.files$|^(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)'
    r"|^(?:node_modules|__pycache__|site-packages|__macosx)$",
    re.IGNORECASE,
)


def files(library: Library, memories: Sequence[Memory]) -> Iterator[tuple[str, bytes | None]]:
    """Each file's name and bytes; None for a side file that the store has lost."""
    projects = {memory.scope: library.project_name(memory.scope) for memory in memories}
    namesakes = Counter(map(key, projects.values()))
    ids = {scope: scope if scope != GLOBAL and namesakes[key(name)] > 1 else "" for scope, name in projects.items()}
    linked = _linked_names(memories)
    taken: dict[str, str] = {}  # each path in use: a side file's hash, or else empty
    for memory in memories:
        project = f"projects/{_fit(' '.join(filter(None, (projects[memory.scope], ids[memory.scope]))))}"
        folder = f"{'global' if memory.scope == GLOBAL else project}/{memory.kind}"
        stem = f"{folder}/{linked.get(memory.id) or _fit(memory.slug)}"
        if key(f"{stem}.md") in taken:
            stem = f"{folder}/{_fit(memory.slug, hashed=True)}"
        taken[key(f"{stem}.md")] = ""
        properties = notes.properties(memory, projects[memory.scope], ids[memory.scope])
        yield f"{stem}.md", markdown.written(properties, memory.body, never=(*notes.OURS, *notes.CLAIMS)).encode()
        for name, sha256 in memory.attachments:
            path = _side_path(stem, name, sha256, memory.kind, taken)
            if taken.get(key(path)) != sha256:
                taken[key(path)] = sha256
                yield path, library.store.memories.side_file(sha256)


def absorbed(memories: Sequence[Memory]) -> set[str]:
    """What `holds` compares an edited note with."""
    return {_said(memory) for memory in memories}


def holds(known: set[str], name: str, data: bytes) -> bool:
    """Whether the note in *data* says what one of the *known* memories does."""
    try:
        page = markdown.parse(data)
        if not is_note(name) or not notes.is_ours(page.values):
            return False
        return _said(Cleaner().content(notes.arrival(name, page, "", Kind.NOTE).content)) in known
    except BadInput:
        return False


def _said(content: Content) -> str:
    return fingerprint(replace(content.content, attachments=()))


def _side_path(stem: str, name: str, sha256: str, kind: Kind, taken: dict[str, str]) -> str:
    """Beside the note, where its links find it, unless that place is taken or the file would pass for a note."""
    plain = (
        stored_name(name) == name
        and all(_is_fit(part) for part in name.split("/"))
        and not skill_folders.is_skill(name)
    )
    beside, aside = f"{posixpath.dirname(stem)}/{name}", f"{stem}{SIDE_FOLDER}/{name}"
    if plain and kind is not Kind.SKILL and not is_note(name) and taken.get(key(beside), sha256) == sha256:
        return beside
    return aside if plain and key(aside) not in taken else f"{stem}{SIDE_FOLDER}/{short_hash(name, length=16)}.data"


def _linked_names(memories: Sequence[Memory]) -> dict[int, str]:
    """The name that links know a memory by, where that is not its slug: a vault's links must still work."""
    slugs, names = {}, {}
    for memory in reversed(memories):
        slugs[key(memory.slug)] = memory
        names[key(memory.title)] = memory
    names |= {
        key(topic): memory for memory in reversed(memories) if memory.kind is Kind.DOCUMENT for topic in memory.topics
    }
    targets = {
        re.sub(r"(?i)^(?:\.\.?/)+|\.md$", "", target) for memory in memories for target in markdown.targets(memory.body)
    }
    by_slug = {slugs[key(target)].id for target in targets if key(target) in slugs}
    linked = {}
    for target in sorted(targets, key=lambda target: (len(target), target)):
        parts = target.split("/")
        found = slugs.get(slugify(target, 90)) or names.get(key(parts[-1]))
        if found and found.id not in by_slug and key(target) not in slugs and all(map(_is_fit, parts)):
            linked[found.id] = target
    return linked


def _is_fit(name: str) -> bool:
    """Whether every system and Obsidian accept *name*, and no agent would load a note of that name as its orders."""
    loaded = is_instruction_file(PurePosixPath(f"{name}.md")) or skill_folders.is_skill(f"{name}.md")
    return not _UNFIT.search(name) and not loaded and len(name.encode()) <= 200


def _fit(name: str, *, hashed: bool = False) -> str:
    return name if _is_fit(name) and not hashed else f"{slugify(name, 45)}-{short_hash(name)}"
