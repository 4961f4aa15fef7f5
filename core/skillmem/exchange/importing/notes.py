"""Convert a Markdown note to a memory. A person, an agent, our export or skillmem 0.13 may have written it."""

import re
import unicodedata
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from skillmem.exchange import fields, markdown
from skillmem.exchange.fields import Fields
from skillmem.exchange.importing import skillmem_013
from skillmem.exchange.importing.records import IncomingMemory, fingerprint, slug_for
from skillmem.exchange.markdown import MarkdownPage
from skillmem.memory import Kind, Memory, Provenance, is_slug
from skillmem.write.cleaning import MAX_ITEMS
from skillmem.write.importing import Past

#: Marks our own export, and holds the fingerprint of the text as it was exported.
MARK = "skillmem"
#: The properties of our own export.
OURS = (
    *("title", "slug", "kind", "project", "project_id", "tags", "topics", "files", "expires", "pinned"),
    *("deny", "deny_edit", "origin", "agent", "created", "attachments", MARK),
)
#: Properties that claim trust or grant tools. They mean nothing here, and are dropped so that none seems to.
CLAIMS = ("trusted", "trusted_at", "trusted_by", "approved", "owner_seal", "allowed-tools")


def is_ours(values: Fields) -> bool:
    return MARK in values.values and "slug" in values.values


def is_013_export(values: Fields) -> bool:
    return values.inner("metadata").label("node_type") == "memory" and "exported_at" in values.values


def is_agent_memory(values: Fields) -> bool:
    """Whether it has the frontmatter of an agent's own memory file."""
    typed = values.label("type") or values.inner("metadata").label("type", "node_type")
    return bool(typed and values.label("name") and values.label("description"))


def properties(memory: Memory, project: str, project_id: str = "") -> dict[str, Any]:
    """Return a memory's frontmatter for export. It does not depend on the store or the time."""
    found = {
        "title": memory.title,
        "slug": memory.slug,
        "kind": str(memory.kind),
        "project": project,
        "project_id": project_id,
        "tags": list(memory.tags),
        "topics": list(memory.topics),
        "files": list(memory.files),
        "deny": list(memory.deny),
        "deny_edit": list(memory.deny_edit),
        "expires": None if memory.expires_at is None else fields.stamp(memory.expires_at),
        "pinned": memory.pinned,
        "origin": str(memory.provenance.origin),
        "agent": memory.provenance.agent,
        "created": fields.stamp(memory.created_at),
        "attachments": [name for name, _ in memory.attachments],
        MARK: fingerprint(memory),
    }
    return {name: value for name, value in found.items() if value}


def exported(place: str, values: Fields, body: str) -> IncomingMemory:
    slug = slug_for(values.text("slug"))
    return IncomingMemory(
        place=place,
        content=fields.content(slug, values.text("title"), body, values.text("kind"), values, expiry="expires"),
        provenance=Provenance(values.origin(), values.label("agent")),
        project=values.text("project").strip(),
        project_id=values.label("project_id"),
        is_global=True,
        past=Past(created_at=values.time("created"), pinned=values.flag("pinned")),
        ancestors=frozenset([values.label(MARK)]),
        notes=values.misdated("created"),
    )


def convert(place: str, page: MarkdownPage, slug: str, kind: Kind) -> IncomingMemory:
    """Convert one note. *slug* and *kind* are the defaults."""
    values = page.values
    if is_ours(values):
        found = exported(place, values, page.with_rest(page.body.removesuffix("\n"), (*OURS, *CLAIMS)))
    elif is_013_export(values):
        found = skillmem_013.exported(place, values, page.body.removeprefix("\n").removesuffix("\n"))
    else:
        found = _convert_plain(place, page, slug, kind)
    return replace(found, notes=(*found.notes, *page.notes))


def _convert_plain(place: str, page: MarkdownPage, slug: str, kind: Kind) -> IncomingMemory:
    """Convert a note that is no export. A property is used only if its value fits, since it may mean anything."""
    values, metadata = page.values, page.values.inner("metadata")
    body = re.sub(r"\A(?:[ \t]*\n)+", "", page.body.replace("\r\n", "\n")).rstrip()
    name = unicodedata.normalize("NFC", PurePosixPath(place).stem)
    used = {*CLAIMS, "tags", "tag"}

    def taken(field: str, value: str) -> str:
        used.update([field] if value else [])
        return value

    def known(field: str, choices: set[str]) -> str:
        return taken(field, value if (value := values.label(field).lower()) in choices else "")

    title = taken("title", values.label("title"))
    if is_agent_memory(values):
        title = title or taken("description", values.label("description"))
        slug = taken("name", given if is_slug(given := values.label("name")) else "") or slug
        used.update(["metadata"] if metadata.label("type", "node_type") else [])
    declared = known("kind", set(Kind)) or known("type", set(Kind)) or metadata.label("type").lower()
    title = title or markdown.heading(body) or name
    project = taken("project", "" if "[[" in values.label("project") else values.label("project"))
    created_at = values.time("created")
    origin = values.origin(metadata.origin())
    used.update(["created"] * (created_at is not None), ["origin"] * (values.label("origin").lower() == origin))
    slug = taken("slug", given if is_slug(given := values.label("slug")) else "") or slug
    tags, understood = _tags(page, body)
    used -= set() if understood else {"tags", "tag"}
    # Links name a note by its file, so that name is kept for search and for export.
    topics = [name[:100]] if name.casefold() not in (title.casefold(), slug.casefold()) else []
    lists = Fields({"tags": tags, "topics": topics})
    return IncomingMemory(
        place=place,
        content=fields.content(slug, title, page.with_rest(body, used), declared, lists, otherwise=kind),
        provenance=Provenance(origin, conversation=metadata.label("originSessionId")),
        project=project,
        past=Past(created_at=created_at),
    )


def _tags(page: MarkdownPage, body: str) -> tuple[list[str], bool]:
    """The tags in the frontmatter and in the text, and whether the frontmatter's could all be read."""
    _, value = page.values.first("tags", "tag")
    if value is None:  # YAML takes `#tag` for a comment
        value = " ".join(
            re.findall(r"#[^\s#,]+", "".join(lines for key, lines in page.entries if key in ("tags", "tag")))
        )
    listed = re.split(r"[,;\s]+", value) if isinstance(value, str) else value if isinstance(value, list) else [value]
    words = [each.strip().lstrip("#") for each in listed if isinstance(each, str) and len(each) <= 100]
    tags: dict[str, str] = {}
    for tag in filter(None, (*words, *markdown.inline_tags(body))):
        tags.setdefault(tag.casefold(), tag)
    understood = len(words) == sum(each is not None for each in listed) < MAX_ITEMS
    return list(tags.values())[: MAX_ITEMS - 1], understood
