"""Add, update and remove packs: other people's skills, pinned to a commit and unapproved."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from skillmem.errors import BadInput, Refused
from skillmem.exchange.importing import skills as importing_skills
from skillmem.exchange.importing.importer import Importer
from skillmem.exchange.importing.records import Item, Skipped, Source
from skillmem.exchange.importing.report import ImportOutcome, ImportReport, ReportLine
from skillmem.exchange.labels import short_hash
from skillmem.exchange.packs import fetch, records
from skillmem.exchange.packs.records import Pack, installed, members
from skillmem.exchange.trees import Files
from skillmem.firewall.secrets import scrub
from skillmem.memory import Content, Memory, Origin, Provenance, slugify
from skillmem.render.diff import diff, hunks
from skillmem.workspace import Workspace
from skillmem.write import changes
from skillmem.write.author import Author
from skillmem.write.save import destination
from skillmem.write.side_files import as_text

Progress = Callable[[int, int], None]
#: Of a side file that is compared line by line, in bytes. The diff of the skill itself shows that any has changed.
_COMPARED = 200_000


class Loaded(NamedTuple):
    pack: Pack
    report: ImportReport
    diffs: dict[str, str]  #: by slug; raw text


def new(workspace: Workspace, source: str, name: str | None, ref: str | None, folder: Path | None) -> Pack:
    """The pack that `add` would load: a new one, or the one that is installed from the same address."""
    address = fetch.address_of(source, folder)
    shown = fetch.without_login(address)
    last = re.split("[/:\\\\]", shown.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
    name = records.checked_name(name or slugify(last, records.NAME_LENGTH))
    if not records.exists(workspace, name):
        return Pack(name, address, ref or "")
    old = next((pack for pack in installed(workspace) if pack.name == name and pack.address == shown), None)
    if old is None:
        raise Refused(f"Another pack is called {name}. Give this one a name with --name, or remove that one first.")
    return replace(old, address=address, ref=old.ref if ref is None else ref)


def load(
    workspace: Workspace,
    pack: Pack,
    env: Mapping[str, str],
    progress: Progress,
    *,
    project: str | None = None,
    everywhere: bool = False,
    dry_run: bool = False,
) -> Loaded:
    """Update the store to *pack* as it is upstream. *project* or *everywhere* says where a new pack goes."""
    known = records.exists(workspace, pack.name)
    if known:
        if project and workspace.named_project(project).id != pack.scope:
            raise Refused(f"{pack.name} is installed elsewhere. Give this copy a name with --name.")
        project = pack.scope or None
    elif workspace.for_agent and workspace.isolated() and workspace.place and not project:
        project = workspace.place.name
    elif not project and not everywhere and _lies_inside_project(workspace, pack):
        project = "."
    importer = Importer(
        workspace,
        dry_run=dry_run,
        project=project,
        everywhere=not project,
        revives=lambda slug: short_hash(slug) not in pack.skills,
    )
    with fetch.fetched(pack.address, pack.ref, env) as (tree, commit):
        skills = importing_skills.find(tree)
        if not skills and not known:
            raise BadInput("It holds no SKILL.md, so it is not a pack. For other Markdown there is `skillmem import`.")
        total = sum(1 + len(files) for files in skills.values())
        report = importer.take(Source("pack", pack.source, total, _items(tree, skills, pack.name)), progress)
        diffs = dict(_diffs(workspace, report, tree, skills))
        licence = _licence(tree)
    present = {short_hash(slug) for _, slug in importer.taken}
    # A skill that cannot be read has not been removed, and its slug is not known.
    unread = (entry.place for entry in report.entries if entry.fault)
    if any(importing_skills.is_skill(place) or place.endswith("/") for place in unread):
        present |= set(pack.skills)
    gone = set(pack.skills) - present
    with importer.transaction():
        author = Author(Provenance(Origin.IMPORTED, source=pack.source), importing=True)
        for memory in members(workspace, pack):
            if short_hash(memory.slug) in gone:
                report.entries.append(_retire(workspace, memory, author, "It was removed upstream."))
        scope = pack.scope if dry_run else destination(workspace, project=project, everywhere=not project)
        address = fetch.without_login(pack.address)
        pack = replace(pack, address=address, commit=commit, scope=scope, licence=licence, skills=sorted(present))
        if present or known:
            records.save(workspace, pack)
    return Loaded(pack, report, diffs)


def _lies_inside_project(workspace: Workspace, pack: Pack) -> bool:
    """Whether *pack* is a folder of the repository that is being worked in, and no repository of its own."""
    here, there = workspace.place, workspace.locate(Path(pack.address)) if os.path.isdir(pack.address) else None
    return bool(here and here.git and there and there.git == here.git and Path(pack.address).resolve() != here.root)


def remove(workspace: Workspace, pack: Pack, author: Author, reason: str) -> ImportReport:
    """Retire its skills. Without the owner, the approved ones stay as proposals, and so does the pack."""
    workspace.require_writable()
    with workspace.store.transaction():
        entries = [_retire(workspace, memory, author, "", reason) for memory in members(workspace, pack)]
        if staying := [short_hash(entry.slug) for entry in entries if entry.outcome is ImportOutcome.PROPOSED]:
            records.save(workspace, replace(pack, skills=staying))
        else:
            records.delete(workspace, pack)
    return ImportReport(entries=entries)


def _retire(
    workspace: Workspace, memory: Memory, author: Author, why: str, reason: str = "removed upstream"
) -> ReportLine:
    if changes.retire(workspace, memory, author, reason):
        return ReportLine(memory.slug, ImportOutcome.RETIRED, memory.slug, why)
    return ReportLine(
        memory.slug,
        ImportOutcome.PROPOSED,
        memory.slug,
        f"{why} It is approved, so it stays until the owner agrees.".strip(),
    )


def _items(tree: Files, skills: dict[str, list[str]], name: str) -> Iterator[Item]:
    yield from importing_skills.read(tree, skills, name)
    folders = {path.rpartition("/")[0] for path in skills}
    owned = {*skills, *(file for files in skills.values() for file in files)}
    for file in tree.files:
        above = (file[: dot.start()] for dot in re.finditer(r"/\.", file))
        if file not in owned and any(importing_skills.owner(folder, folders) for folder in above):
            yield Skipped(file, "It is hidden.", fault=False)
    yield from (left for left in tree.left if left.fault)


def _licence(tree: Files) -> str:
    for name in tree.files:
        if re.fullmatch(r"(?i)(?:licen[cs]e|copying)(?:\.\w+)?", name):
            with suppress(BadInput):
                first = tree.read(name, 200_000).decode("utf-8", "replace").strip().partition("\n")[0]
                return scrub(first.strip()).text[:100]
    return ""


def _diffs(
    workspace: Workspace, report: ImportReport, tree: Files, skills: dict[str, list[str]]
) -> Iterator[tuple[str, str]]:
    """Yield the diff of each changed skill, with its side files: a changed script matters as much as the text."""
    for entry in report.entries:
        if entry.change:
            old, new = entry.change
            folder = entry.place[: entry.place.rfind("/") + 1]
            names = sorted({name for name, _ in set(old.attachments) ^ set(new.attachments)})
            sides = (
                _side_diff(workspace, old, name, tree, folder + name, folder + name in skills[entry.place])
                for name in names
            )
            yield entry.slug, "\n".join(filter(None, (diff(old, new), *sides)))


def _side_diff(workspace: Workspace, old: Content, name: str, tree: Files, path: str, exists: bool) -> str:
    before = workspace.store.memories.side_file(dict(old.attachments).get(name, "")) or b""
    try:
        after = tree.read(path, _COMPARED) if exists else b""
    except BadInput:
        after = None
    if after is None or len(before) > _COMPARED:
        return f"{name} has changed, and is too large to compare."
    lines = list(hunks((as_text(before) or "").splitlines(), scrub(as_text(after) or "").text.splitlines()))
    return "\n".join([f"--- {name}", f"+++ {name}", *lines]) if lines else ""
