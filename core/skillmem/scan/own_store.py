"""Scan our own store, and quarantine what the firewall would hold today."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from skillmem.agents import registry
from skillmem.firewall.findings import Severity
from skillmem.firewall.policy import labels
from skillmem.memory import Memory
from skillmem.review.decisions import suspend
from skillmem.scan.readers import Record, SkippedFile, Unread
from skillmem.scan.run import Flagged
from skillmem.store.git_folder import locate
from skillmem.store.memories import Selection
from skillmem.store.quarantine import Held
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write.screening import scanned_text
from skillmem.write.side_files import scanned

STORE = "skillmem"


class Suspect(NamedTuple):
    memory: Memory
    findings: list[str]
    approved: bool


def stored(workspace: Workspace) -> Iterator[Record | Unread | SkippedFile]:
    """The live memories in reach, as the write path reads them, and their side files."""
    store, source = workspace.store, str(workspace.store.home.store)
    scopes = workspace.scopes(everywhere=not workspace.for_agent)
    if not workspace.for_agent:
        yield from (
            SkippedFile(f"isolated project {each.id}") for each in store.projects.all() if each.id not in scopes
        )
    for memory in list(store.memories.select(Selection(scopes))):
        entry, project = str(memory.id), workspace.project_name(memory.scope)
        yield Record(memory.slug, source, STORE, scanned_text(memory), entry, subject=project)
        for name, sha256 in memory.attachments:
            if (data := store.memories.side_file(sha256)) is None:
                yield Unread(source, "lacks a side file of a memory; `skillmem verify` names it")
            elif text := scanned(data):
                yield Record(f"{memory.slug}#{name}", source, STORE, text, entry, name, project, instruction_file=True)


def agents_files(user: Path, env: Mapping[str, str], folder: Path, *, for_agent: bool) -> list[Path]:
    """The instruction and memory files that the installed agents load in *folder*, each once."""
    files = {
        Path(os.path.realpath(path)): path
        for agent in registry.load().values()
        for path in registry.records(agent).instruction_files(user, env, folder)
    }
    if for_agent:  # agents keep a `memory` folder for each project, and we cannot tell which is this one's
        root = repository(folder, user).resolve()
        is_project = not user.resolve().is_relative_to(root)  # the home folder, and those above it, hold them all
        return [
            path
            for real, path in files.items()
            if (is_project and real.is_relative_to(root)) or "memory" not in path.parts
        ]
    return list(files.values())


def repository(folder: Path, user: Path) -> Path:
    """The top of the project that *folder* is in."""
    return place.root if (place := locate(folder, user)) else folder


def suspects(workspace: Workspace, flagged: Iterable[Flagged], threshold: Severity) -> list[Suspect]:
    """The stored memories that have a finding at *threshold* or above."""
    found: dict[int, list[str]] = {}
    for each in flagged:
        if each.record.store == STORE and each.reaches(threshold):
            found.setdefault(int(each.record.entry), []).extend(labels(each.findings))
    memories = workspace.store.memories.many(found)
    return [Suspect(memory, found[memory.id], workspace.approved(memory)) for memory in memories]


def hold(workspace: Workspace, found: Iterable[Suspect], owner: Owner | None) -> list[tuple[Suspect, Held]]:
    """Move *found* to quarantine. Without the owner, approved memories stay."""
    return [
        (each, suspend(workspace, each.memory, each.findings, owner)) for each in found if owner or not each.approved
    ]
