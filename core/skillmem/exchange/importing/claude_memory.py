"""Import Claude Code's memory folders, `projects/NAME/memory`. NAME is the project's path, with dashes."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from skillmem.agents import registry, transcripts
from skillmem.agents.contract import Agent, Environment
from skillmem.exchange.importing.records import Attached, IncomingMemory, Item, Skipped, Source
from skillmem.exchange.importing.vault import Vault
from skillmem.exchange.labels import label_of
from skillmem.exchange.trees import Tree
from skillmem.memory import Kind, Origin, Provenance

_INDEX = "MEMORY.md"


def folders(path: Path) -> list[Path]:
    """The memory folders that *path* is or holds: it may be any folder from the client's own down to one of them."""
    real = path.resolve()
    found = (each for pattern in ("projects/*/memory", "*/memory", "memory") for each in sorted(real.glob(pattern)))
    return [each for each in (real, *found) if _is_memory(each)]


def installed(agents: Iterable[Agent], user: Path, env: Environment) -> list[Path]:
    """The memory folders that the agents on this machine keep."""
    files = (file for agent in agents for file in registry.records(agent).instruction_files(user, env, user))
    return sorted({folder for file in files for folder in file.parents if _is_memory(folder)})


def open_folder(folder: Path) -> Source:
    """The memories in *folder*, for the project that it is about. Any other folder of such files names none."""
    source = Vault(Tree(folder), Kind.NOTE).source(label_of(folder))
    real = folder.resolve()
    return source._replace(format="claude-memory", items=_with_project(source.items, real), path=real)


def open_notes(folder: Path, project: Path, *, isolating: bool) -> Source | None:
    """The notes that an agent keeps in *folder* on *project*, to follow as they change. None if they may not be.

    A folder that the person has moved holds notes on every project, so it is left alone where any is isolated.
    """
    if isolating and not _is_memory(folder):
        return None
    source = open_folder(folder)
    about = project if _is_memory(folder) else None
    items = (_as_note(item, about) if isinstance(item, IncomingMemory) else item for item in source.items)
    return source._replace(items=items, retires=lambda memory: True)


def _as_note(item: IncomingMemory, about: Path | None) -> IncomingMemory:
    """An agent wrote the file and nobody asked for this import, so it cannot name its own origin or project."""
    title, body = map(transcripts.without_private, (item.content.title, item.content.body))
    content = replace(item.content, title=title.strip() or item.content.slug, body=body)
    provenance = Provenance(Origin.IMPORTED)
    return replace(item, content=content, provenance=provenance, folder=about, project="", is_global=True)


def _is_memory(folder: Path) -> bool:
    # An absolute path, spelled with dashes, starts with one or with a drive.
    dashed = re.fullmatch(r"(?:[A-Za-z]-)?-[A-Za-z0-9-]*", folder.parent.name)
    return folder.name == "memory" and folder.parent.parent.name == "projects" and bool(dashed) and folder.is_dir()


def _with_project(items: Iterable[Item], folder: Path) -> Iterator[Item]:
    about, name = _decode_project(folder.parent) if _is_memory(folder) else (None, "")
    for item in items:
        place = f"{folder.parent.name}/{folder.name}/{item.place}"
        if not isinstance(item, IncomingMemory):
            yield item._replace(place=place) if isinstance(item, Skipped | Attached) else item
        elif item.place == _INDEX and _is_index(item.content.body):
            yield Skipped(place, "It only lists the other files.", fault=False)
        elif name:
            lost = "Its project's folder is gone, so it waits under a name (see `skillmem project link`)."
            yield replace(item, place=place, folder=about, project=name, notes=(*item.notes, lost))
        else:
            yield replace(item, place=place, folder=about)


def _is_index(body: str) -> bool:
    return all(re.match(r"\s*(?:#|$|[-*] *\[[^\]]*\]\([^)]*\.md\))", line) for line in body.split("\n"))


def _decode_project(project: Path) -> tuple[Path | None, str]:
    """Return the folder that the name of *project* encodes or, if it is not on this machine, a name for it."""
    for transcript in sorted(project.glob("*.jsonl")):
        working = next((row["cwd"] for row in transcripts.head(transcript) if isinstance(row.get("cwd"), str)), "")
        for folder in (Path(str(working)), *Path(str(working)).parents):
            if folder.is_absolute() and _dashed(str(folder)) == project.name:
                return (folder, "") if os.path.isdir(folder) else (None, folder.name[:100])
    drive = re.match("([A-Za-z])--", project.name)
    start, rest = (Path(f"{drive[1]}:/"), project.name[3:]) if drive else (Path("/"), project.name[1:])
    found = list(_matching_folders(start, rest)) if rest else [start]
    return (found[0], "") if len(found) == 1 else (None, project.name.strip("-")[-100:])


def _matching_folders(folder: Path, rest: str) -> Iterator[Path]:
    """Yield the folders below *folder* that *rest* encodes. A dash may stand for a slash, a dot or a dash."""
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            dashed = _dashed(name)
            if dashed == rest and os.path.isdir(folder / name):
                yield folder / name
            elif rest.startswith(dashed + "-"):
                yield from _matching_folders(folder / name, rest[len(dashed) + 1 :])


def _dashed(path: str) -> str:
    return re.sub("[^A-Za-z0-9]", "-", path)
