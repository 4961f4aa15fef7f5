"""Import a folder of Markdown: an Obsidian vault, an export, or an agent's memory files."""

import hashlib
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from skillmem.errors import BadInput
from skillmem.exchange import markdown
from skillmem.exchange.fields import Fields
from skillmem.exchange.importing import notes, rule_files, skillmem_013
from skillmem.exchange.importing import skills as importing_skills
from skillmem.exchange.importing.records import (
    Attached,
    IncomingMemory,
    Item,
    Skipped,
    Source,
    fingerprint,
    readable_slugs,
)
from skillmem.exchange.importing.side_files import SideFiles
from skillmem.exchange.labels import short_hash
from skillmem.exchange.trees import Tree
from skillmem.memory import Kind

#: Ends the name of the folder in which an export keeps a note's side files, where they cannot lie beside it.
SIDE_FOLDER = ".files"
_UNLINKED = "It is not a note, and no note links to it."


def is_note(name: str) -> bool:
    return name.lower().endswith(markdown.SUFFIXES)


def hashed_name(name: str) -> str:
    """What an export calls a side file that cannot keep its own name."""
    return f"{short_hash(name, length=16)}.data"


class Vault:
    """A folder of notes. *kind* is the default. Without *memories*, exports and agents' notes are left out."""

    def __init__(self, tree: Tree, kind: Kind = Kind.DOCUMENT, *, memories: bool = True) -> None:
        self._tree, self._kind, self._memories = tree, kind, memories
        self._used: set[str] = set()
        self._refused: set[str] = set()  #: attachments that the report has named already
        # In a vault, a note called `Skill` is just a note, and a SKILL.md at the top does not own all the others.
        is_vault = (tree.root / ".obsidian").is_dir()
        skills = importing_skills.find(tree).items()
        self._skills = {
            name: files for name, files in skills if name[:-3].endswith("SKILL") and ("/" in name or not is_vault)
        }
        owned = {*self._skills, *(name for files in self._skills.values() for name in files)}
        self._files = [name for name in tree.files if name not in owned]
        sides = {posixpath.splitext(name)[0] + SIDE_FOLDER for name in self._files if is_note(name)}
        self._notes = [name for name in self._files if is_note(name) and not _under(name, sides)]
        #: The agents' instruction files among the notes. Each is a source of its own.
        self.rule_files = [name for name in self._notes if rule_files.is_rule_file(tree.root / name)]
        self._files, self._notes = (
            [name for name in each if name not in self.rule_files] for each in (self._files, self._notes)
        )

    def source(self, label: str) -> Source:
        form = "skills" if self._skills and not self._notes else "markdown"
        return Source(form, label, len(self._tree.files) + len(self._tree.left), self._items(), follows_renames=True)

    @property
    def empty(self) -> bool:
        return not self._notes and not self._skills

    def _items(self) -> Iterator[Item]:
        yield from importing_skills.read(self._tree, self._skills)
        stems = {name: posixpath.splitext(name)[0] for name in self._notes}
        slugs = readable_slugs(stems.values())
        for name, stem in stems.items():
            try:
                yield from self._note(name, slugs[stem])
            except BadInput as error:
                yield Skipped(name, str(error))
        others = [name for name in self._files if name not in stems]
        for name in (*others, *sorted(self._used - set(self._tree.files))):
            if name in self._refused:
                continue
            yield (Attached(name) if name in self._used else Skipped(name, _UNLINKED, fault=False))
        yield from self._tree.left

    def _note(self, name: str, slug: str) -> Iterator[Item]:
        page = markdown.parse(self._tree.read(name, markdown.MAX_FILE_BYTES))
        values = page.values
        if not page.entries and not page.body.strip():
            yield Skipped(name, "It is empty.", fault=False)
            return
        if not self._memories and (
            notes.is_ours(values) or notes.is_013_export(values) or notes.is_agent_memory(values)
        ):
            yield Skipped(name, "It is a memory file, and those were to be left out.", fault=False)
            return
        found = notes.convert(name, page, slug, self._kind)
        side_files = SideFiles()
        if notes.is_013_export(values):
            faults = skillmem_013.add_assets(side_files, values, found.content.body, partial(self._asset, name))
        else:
            faults = list(self._add_listed(side_files, name, values)) if notes.is_ours(values) else []
            if not _as_exported(found, side_files.data):
                faults += self._add_linked(side_files, found)
        yield replace(found, side_files=side_files.data)
        self._refused.update(left.place for left in faults)
        yield from faults

    def _asset(self, note: str, name: str, most: int) -> bytes:
        return self._data(self._tree.at("", name) or self._tree.at(posixpath.dirname(note), f"../{name}"), most)

    def _add_listed(self, found: SideFiles, note: str, values: Fields) -> Iterator[Skipped]:
        tree = self._tree
        aside, folder = posixpath.splitext(note)[0] + SIDE_FOLDER, posixpath.dirname(note)
        listed = values.values.get("attachments")
        for name in dict.fromkeys(map(str, listed) if isinstance(listed, list) else values.words("attachments")):
            path = tree.at(aside, hashed_name(name)) or tree.at(aside, name) or tree.linked(folder, name)
            try:
                found.add(name, partial(self._data, path))
            except BadInput as error:
                yield Skipped(path or posixpath.join(folder, name), str(error))

    def _add_linked(self, found: SideFiles, note: IncomingMemory) -> Iterator[Skipped]:
        for target in markdown.targets(note.content.body):
            path = self._tree.linked(posixpath.dirname(note.place), target)
            name = "/".join(part for part in re.split(r"[/\\:\x00-\x1f]", target) if part.strip("."))
            if path and name and not is_note(path) and name not in found.data:
                try:
                    found.add(name, partial(self._data, path))
                except BadInput as error:
                    yield Skipped(path, str(error))

    def _data(self, path: str | None, most: int) -> bytes:
        if path is None:
            raise BadInput("A note lists this attachment, and it is not in the folder.")
        data = self._tree.read(path, most)
        self._used.add(path)
        return data


def _under(name: str, folders: set[str]) -> bool:
    return SIDE_FOLDER + "/" in name and any(str(parent) in folders for parent in PurePosixPath(name).parents)


def _as_exported(found: IncomingMemory, side_files: dict[str, bytes]) -> bool:
    """Whether it is one of our notes that nobody has edited. Its list of attachments is then whole."""
    if not found.ancestors:
        return False
    hashes = tuple(sorted((name, hashlib.sha256(data).hexdigest()) for name, data in side_files.items()))
    return fingerprint(replace(found.content, attachments=hashes)) in found.ancestors
