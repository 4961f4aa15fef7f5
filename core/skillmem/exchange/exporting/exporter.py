"""Choose the memories to export, and write them in one format."""

import os
from collections.abc import Callable, Collection, Sequence
from enum import StrEnum
from functools import cache, partial
from pathlib import Path

from skillmem.errors import BadInput, Refused
from skillmem.exchange import inputs
from skillmem.exchange.exporting import agent_files, vault
from skillmem.exchange.exporting import jsonl as exporting_jsonl
from skillmem.exchange.exporting.folder import Export, ExportFile, ExportFolder
from skillmem.exchange.importing import jsonl
from skillmem.exchange.trees import from_disk
from skillmem.files import replace_file
from skillmem.memory import GLOBAL, Kind, Memory, Scope, State
from skillmem.store.memories import Selection
from skillmem.workspace import Workspace

#: Of the file that gets a section, in bytes.
_MAX_AGENTS_MD_BYTES = 50_000_000


class Format(StrEnum):
    OBSIDIAN = "obsidian"
    SKILLS = "skills"
    AGENTS_MD = "agents-md"
    JSONL = "jsonl"

    @property
    def native(self) -> bool:
        """Whether agents load it by themselves, with no frame."""
        return self in (Format.SKILLS, Format.AGENTS_MD)


def export(
    workspace: Workspace,
    path: Path,
    form: Format,
    *,
    project: str | None = None,
    only_global: bool = False,
    kinds: Collection[Kind] | None = None,
    force: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Export:
    """Write to the folder *path*. For the two formats that are one file, *path* may name that file."""
    if workspace.for_agent:
        raise Refused("An agent cannot export.")
    done, store = Export(), workspace.store
    with store.db:  # one snapshot, while others write
        scopes = _scopes(workspace, form, project, only_global, done)
        memories = _ordered(workspace, Selection(scopes, kinds, None if form is Format.JSONL else [State.LIVE]))
        if form.native:
            current = [memory for memory in memories if memory.current(store.now())]
            memories = [memory for memory in current if workspace.approved(memory)]
            done.unapproved = len(current) - len(memories)
        done.memories = len(memories)
        if form is Format.AGENTS_MD:
            _write_section(_file(path, "AGENTS.md", ".md"), memories, done)
            return done
        purpose, known = str(form), cache(partial(vault.absorbed, memories))
        if form is Format.JSONL:
            file = _file(path, jsonl.FILE, ".jsonl")
            path, purpose = file.parent, file.name
            lines = exporting_jsonl.lines(workspace, memories, scopes, kinds or tuple(Kind), done)
            files = [ExportFile.of(from_disk(file.name), b"".join(lines))]
        elif form is Format.SKILLS:
            files = list(agent_files.skill_files(memories, done.renamed))
        else:
            files = list(vault.files(workspace, memories))
        if path.exists() and not path.is_dir():
            raise BadInput(f"{path} is a file, and this format needs a folder.")

        def absorbed(name: str, data: bytes) -> bool:
            return form is Format.OBSIDIAN and vault.holds(known(), name, data)

        ExportFolder(store, path, purpose, done, force=force, public=form.native, absorbed=absorbed).update(
            files, progress
        )
    return done


def _scopes(workspace: Workspace, form: Format, project: str | None, only_global: bool, done: Export) -> list[Scope]:
    if project and only_global:
        raise BadInput("Give --project or --global, not both.")
    if project or only_global:
        return [workspace.named_project(project).id if project else GLOBAL]
    # A file that an agent loads applies wherever it is put, so it gets no other project's memories by default.
    wanted = workspace.scopes() if form.native else [GLOBAL, *(each.id for each in workspace.store.projects.all())]
    free = [scope for scope in wanted if scope == GLOBAL or not workspace.isolated(scope)]
    done.isolated = len(wanted) - len(free)
    return free


def _ordered(workspace: Workspace, selection: Selection) -> list[Memory]:
    """Sort live memories in an order that is the same in every store, then the others, newest first."""
    name = cache(workspace.project_name)
    memories = list(workspace.store.memories.select(selection))
    live = sorted(
        (each for each in memories if each.state is State.LIVE),
        key=lambda each: (name(each.scope), each.scope, each.slug),
    )
    return live + sorted(
        (each for each in memories if each.state is not State.LIVE), key=lambda each: (-each.created_at, -each.id)
    )


def _file(path: Path, name: str, suffix: str) -> Path:
    return path if path.suffix.lower() == suffix and not path.is_dir() else path / name


def _write_section(file: Path, memories: Sequence[Memory], done: Export) -> None:
    if not inputs.within(Path(os.path.realpath(file.parent)), file):
        raise Refused(f"{file} is a link that leads out of its folder. Name the file itself.")
    real = file.resolve()  # AGENTS.md is often a link to CLAUDE.md
    try:
        before = inputs.file_bytes(real, _MAX_AGENTS_MD_BYTES) if real.exists() else b""
        after = agent_files.with_section(before, memories)
    except BadInput as error:
        raise BadInput(f"{file} is left as it is. {error}") from None
    if after == before:
        done.unchanged = int(real.exists())
        return
    real.parent.mkdir(parents=True, exist_ok=True)
    replace_file(real, after, mode=real.stat().st_mode & 0o777 if real.exists() else 0o644)
    done.written = 1
