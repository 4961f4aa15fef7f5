"""Export to an Obsidian vault: `global/KIND/NAME.md` and `projects/PROJECT/KIND/NAME.md`."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from skillmem.errors import BadInput
from skillmem.exchange import markdown, names
from skillmem.exchange.exporting.agent_files import loads_by_itself
from skillmem.exchange.exporting.folder import ExportFile
from skillmem.exchange.importing import notes
from skillmem.exchange.importing.records import fingerprint
from skillmem.exchange.importing.vault import SIDE_FOLDER, hashed_name, is_note
from skillmem.exchange.labels import short_hash
from skillmem.exchange.names import Names, key
from skillmem.memory import GLOBAL, Content, Kind, Memory, slugify
from skillmem.workspace import Workspace
from skillmem.write.cleaning import Cleaner

#: In characters. With these, a note's side folder and a file in it stay within `names.MAX_PATH_CHARS`.
_MAX_PROJECT_CHARS, _MAX_STEM_CHARS = 60, 90
#: Names that Obsidian cannot link to, and those that an export reserves.
_UNFIT = re.compile(r"[#^\[\]]|%%|(?:\A|/) |\.files(?:/|\Z)|(?:\A|/)[0-9a-f]{16}\.data(?:/|\Z)", re.IGNORECASE)


def files(workspace: Workspace, memories: Sequence[Memory]) -> Iterator[ExportFile]:
    projects = {memory.scope: workspace.project_name(memory.scope) for memory in memories}
    namesakes = Counter(map(key, projects.values()))
    ids = {scope: scope if scope != GLOBAL and namesakes[key(name)] > 1 else "" for scope, name in projects.items()}
    folders = {scope: _folder(projects[scope], ids[scope]) if scope != GLOBAL else "global" for scope in projects}
    linked, taken = _linked_names(memories), Names()
    shared: set[tuple[str, str]] = set()  # the key and hash of each side file that lies beside its notes
    for memory in memories:
        paths = (f"{folders[memory.scope]}/{memory.kind}/{stem}.md" for stem in _stems(memory, linked))
        note = next(filter(None, map(taken.claim, paths)))
        properties = notes.properties(memory, projects[memory.scope], ids[memory.scope])
        yield ExportFile.of(
            note, markdown.written(properties, memory.body, never=(*notes.OURS, *notes.CLAIMS)).encode()
        )
        yield from _side_files(memory, note, taken, shared)


def absorbed(memories: Sequence[Memory]) -> set[str]:
    """Return the texts that `holds` compares an edited note with."""
    return {_text_hash(memory) for memory in memories}


def holds(known: set[str], name: str, data: bytes) -> bool:
    """Whether the note in *data* says what one of the *known* memories does."""
    try:
        page = markdown.parse(data)
        if not is_note(name) or not notes.is_ours(page.values):
            return False
        return _text_hash(Cleaner().content(notes.convert(name, page, "", Kind.NOTE).content)) in known
    except BadInput:
        return False


def _text_hash(content: Content) -> str:
    return fingerprint(replace(content.content, attachments=()))


def _folder(project: str, project_id: str) -> str:
    name = f"{project} {project_id}" if project_id else project
    return (
        f"projects/{name if _is_fit(name) and '/' not in name and len(name) <= _MAX_PROJECT_CHARS else _hashed(name)}"
    )


def _stems(memory: Memory, linked: dict[int, str]) -> Iterator[str]:
    """Yield the file names that a memory's note could have, best first."""
    if memory.id in linked:
        yield linked[memory.id]
    elif _is_stem(memory.slug):
        yield memory.slug
    yield _hashed(memory.slug)
    yield from (_hashed(f"{memory.slug} {number}") for number in count())


def _side_files(memory: Memory, note: str, taken: Names, shared: set[tuple[str, str]]) -> Iterator[ExportFile]:
    """Place side files beside the note, where its links find them, unless a name is taken or looks like a note."""
    side_folder = note.removesuffix(".md") + SIDE_FOLDER
    spellings = Counter(key(name) for name, _ in memory.attachments)
    for name, sha256 in memory.attachments:
        # A name is looked up as Obsidian does, whatever its case, so of two twins neither keeps its own.
        plain = _is_fit(name) and spellings[key(name)] == 1
        beside = f"{posixpath.dirname(note)}/{name}"
        path = None
        if plain and memory.kind is not Kind.SKILL and not is_note(name) and names.is_fit(beside):
            if (key(beside), sha256) in shared:
                continue
            if path := taken.claim(beside):
                shared.add((key(beside), sha256))
        if plain and not path and names.is_fit(f"{side_folder}/{name}"):
            path = taken.claim(f"{side_folder}/{name}")
        yield ExportFile(path or f"{side_folder}/{hashed_name(name)}", sha256)


def _linked_names(memories: Sequence[Memory]) -> dict[int, str]:
    """Find the name that other notes link to each memory by, if not its slug, so that links still work."""
    slugs, titles = {}, {}
    for memory in reversed(memories):
        slugs[key(memory.slug)] = memory
        titles[key(memory.title)] = memory
    titles |= {
        key(topic): memory for memory in reversed(memories) if memory.kind is Kind.DOCUMENT for topic in memory.topics
    }
    targets = {
        re.sub(r"(?i)^(?:\.\.?/)+|\.md$", "", target) for memory in memories for target in markdown.targets(memory.body)
    }
    by_slug = {slugs[key(target)].id for target in targets if key(target) in slugs}
    linked = {}
    for target in sorted(targets, key=lambda target: (len(target), target)):
        parts = target.split("/")
        found = slugs.get(slugify(target, 90)) or titles.get(key(parts[-1]))
        if found and found.id not in by_slug and key(target) not in slugs and _is_stem(target):
            linked[found.id] = target
    return linked


def _is_fit(path: str) -> bool:
    """Whether every system and Obsidian accept *path*, and no agent would load such a file as its orders."""
    return names.is_fit(path) and not _UNFIT.search(path) and not loads_by_itself(path)


def _is_stem(stem: str) -> bool:
    return len(stem) <= _MAX_STEM_CHARS and _is_fit(stem) and _is_fit(f"{stem}.md") and names.is_fit(stem + SIDE_FOLDER)


def _hashed(name: str) -> str:
    return f"{slugify(name, 45)}-{short_hash(name)}"
