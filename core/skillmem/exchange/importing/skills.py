"""Import Agent Skills: each SKILL.md, with the files of its folder. Nothing in them is run."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from skillmem.errors import BadInput
from skillmem.exchange import markdown
from skillmem.exchange.fields import Fields
from skillmem.exchange.importing import notes
from skillmem.exchange.importing.records import Attached, IncomingMemory, Item, Skipped, headline
from skillmem.exchange.importing.side_files import SideFiles
from skillmem.exchange.labels import short_hash
from skillmem.exchange.trees import Files, is_hidden
from skillmem.memory import Content, Kind, slugify

#: The properties that are kept, and that go back into an export. The others can grant tools or name hooks.
KEPT = ("license", "compatibility")
#: Starts the names of our own fields under `metadata`.
PREFIX = "skillmem-"
TRIGGER = "**trigger:** "


def is_skill(name: str) -> bool:
    """Whether *name* is SKILL.md, or a skill in one file such as `deploy.SKILL.md`."""
    return re.search(r"(?:^|/)(?i:skill\.md)\Z|[._-]SKILL\.md\Z", name) is not None


def find(tree: Files) -> dict[str, list[str]]:
    """Each skill with its side files. A file belongs to the nearest skill above it."""
    # Packs repeat a skill in each agent's dot folder, so the plain copy comes first and keeps the name.
    skills = sorted(filter(is_skill, tree.files), key=lambda name: (is_hidden(name), name))
    heads = {posixpath.dirname(name): name for name in skills if posixpath.basename(name).lower() == "skill.md"}
    owned = defaultdict(list)
    for name in tree.files if heads else ():
        folder = owner(posixpath.dirname(name), heads)
        if folder in heads and not is_skill(name) and not is_hidden(name[len(folder) :]):
            owned[heads[folder]].append(name)
    return {name: owned[name] for name in skills}


def owner(folder: str, skills: Container[str]) -> str:
    """The nearest of the folders *skills* that *folder* is or lies in. Else the top, which is empty."""
    while folder.strip("/") and folder not in skills:
        folder = posixpath.dirname(folder)
    return folder


def read(tree: Files, skills: dict[str, list[str]], pack: str = "") -> Iterator[Item]:
    """Yield the skills. With *pack*, slugs start with its name, and a file's project and origin are ignored."""
    slugs: set[str] = set()
    copies: set[tuple[str, str, str]] = set()
    for name, files in skills.items():
        try:
            found = _skill(tree, name, pack)
        except BadInput as error:
            yield Skipped(name, str(error))
            continue
        side_files, reported = _side_files(tree, posixpath.dirname(name), files)
        content = found.content
        copy = content.slug, content.digest, short_hash(*sorted((key, hash(data)) for key, data in side_files.items()))
        if copy in copies:
            yield Skipped(name, "It is a copy of another skill here.", fault=False)
            continue
        copies.add(copy)
        if content.slug in slugs and not found.ancestors:
            content = replace(content, slug=f"{content.slug[:90]}-{short_hash(name, length=6)}")
        slugs.add(content.slug)
        yield replace(found, content=content, side_files=side_files)
        yield from reported


def _skill(tree: Files, place: str, pack: str) -> IncomingMemory:
    page = markdown.parse(tree.read(place, markdown.MAX_FILE_BYTES))
    values, path = page.values, PurePosixPath(place)
    unused = [name for name, _ in page.entries if name and name not in KEPT]
    metadata = values.inner("metadata").values
    ours = Fields({name.removeprefix(PREFIX): value for name, value in metadata.items() if name.startswith(PREFIX)})
    if not pack and ours.label("slug"):
        ours.values[notes.MARK] = ours.label("fingerprint")
        return notes.exported(place, ours, page.with_rest(page.body.removesuffix("\n"), unused))
    given = values.first("description")[1]
    description = " ".join(
        " ".join(values.words("description") if isinstance(given, list) else [values.label("description")]).split()
    )
    body = page.body.replace("\r\n", "\n").strip("\n").rstrip()
    if not description and not body:
        raise BadInput("It has no description and no text.")
    folder = path.name[: -len("-SKILL.md")] or path.parent.name or pack or tree.name
    name = slugify(values.label("name") or folder, 64)
    lead = re.split(r"(?<=[.!?。])\s", description)[0]
    body = "\n\n".join(filter(None, (description and TRIGGER + description, body)))
    return IncomingMemory(
        place=place,
        content=Content(
            slug=f"pack-{pack}-{name}"[:100] if pack else name,
            title=headline(lead or markdown.heading(body) or name, 200),
            body=page.with_rest(body, unused),
            kind=Kind.SKILL,
            tags=(f"pack:{pack}",) if pack else (),
        ),
        notes=(*page.notes, *["It has no description."] * (not description)),
    )


def _side_files(tree: Files, folder: str, files: list[str]) -> tuple[dict[str, bytes], list[Item]]:
    found = SideFiles()
    reported: list[Item] = []
    for name in files:
        try:
            found.add(name[len(folder) :].lstrip("/"), partial(tree.read, name))
        except BadInput as error:
            reported.append(Skipped(name, str(error)))
        else:
            reported.append(Attached(name))
    return found.data, reported
