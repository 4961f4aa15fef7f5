"""Memories as JSON. An unapproved one's `body` is its frame, and the fields outside it carry no free text."""

import re
from typing import Any, NamedTuple

from skillmem.agents import registry
from skillmem.memory import GLOBAL, LIST_FIELDS, Memory, State, is_slug
from skillmem.store.journal import JournalEvent, subject_of
from skillmem.store.memories import Version
from skillmem.trust.frame import PLACEHOLDER, DisplayedMemory, ModelText, frame, render, safe_slug
from skillmem.workspace import Workspace

Json = dict[str, Any]

#: Stands for a name that a writer chose, where a model reads it outside the frame.
OTHER = "other"
MAX_BOUNDED_VERSIONS = 10


def result(workspace: Workspace, memory: Memory, text: str | None = None) -> Json:
    """Return one memory as JSON. *text* is the part of its body to show, by default all."""
    return card_json(workspace, workspace.card(memory, text))


def card_json(workspace: Workspace, card: DisplayedMemory) -> Json:
    memory, approved = card.memory, card.approved
    standing = workspace.standing(memory)
    return {
        "slug": safe_slug(memory.slug),
        "title": memory.title if approved else PLACEHOLDER,
        "body": card.text if approved else render([card], full=True),
        "kind": memory.kind,
        "origin": memory.provenance.origin,
        "agent": agent_label(workspace, memory.provenance.agent),
        "project": project_label(workspace, memory.scope),
        "trusted": approved,
        "approved_by": (_name(workspace, workspace.approver(memory).replace(" ", "-")) or None) if approved else None,
        "strength": standing.strength,
        "lifecycle": standing.stage,
        "state": memory.state,
        "pinned": memory.pinned,
        "notes": card.notes,
        **{name: getattr(memory, name) if approved else () for name in LIST_FIELDS},
        "created_at": memory.created_at,
        "updated_at": memory.updated_at,
        "expires_at": memory.expires_at,
        "confirmed_count": standing.helped,
        "failure_count": standing.failed,
        "access_count": standing.uses,
        "last_accessed_at": standing.last_used_at,
    }


def agent_label(workspace: Workspace, name: str) -> str | None:
    return (name if name in registry.load() else _name(workspace, name)) or None


def project_label(workspace: Workspace, scope: str) -> str | None:
    if scope == GLOBAL:
        return None
    name = workspace.project_name(scope)
    # A model already knows the name of the folder that it works in.
    return name if workspace.place and name == workspace.place.name and is_slug(name) else _name(workspace, name)


def _name(workspace: Workspace, name: str) -> str:
    """Return *name* for a script if it is shaped like a slug. A model gets a fixed word."""
    return name if not name or (not workspace.for_agent and len(name) <= 40 and safe_slug(name) == name) else OTHER


def history(workspace: Workspace, memory: Memory, max_characters: int | None = None) -> list[Json]:
    """Return the earlier texts, oldest first and framed. With *max_characters*, the latest few share that room."""
    versions = _with_successors(workspace, memory)
    if max_characters is not None:
        versions = versions[-MAX_BOUNDED_VERSIONS:]
    return [
        {
            "version": version.number,
            "changed_at": version.replaced_at,
            "origin": version.provenance.origin,
            "changed_by": version.replaced_by or successor.provenance.origin,
            "old_title": PLACEHOLDER,
            "old_body": _framed_version(version, max_characters and max_characters // len(versions)),
            "reason": PLACEHOLDER,
        }
        for version, successor in versions
    ]


def history_text(workspace: Workspace, memory: Memory) -> ModelText:
    """Show each change as a diff, with each removal, in one frame."""
    from skillmem.render.diff import diff, when

    steps = [(each.at, 0, f"{each.event} {when(each.at)} by {each.by}") for each in removals(workspace, memory)]
    for version, successor in _with_successors(workspace, memory):
        newer = successor if isinstance(successor, Memory) else successor.content
        source = successor.provenance
        writer = version.replaced_by or " ".join(filter(None, (source.origin, source.agent)))
        heading = f"version {version.number}, replaced {when(version.replaced_at)} by {writer}: {version.reason}"
        steps.append((version.replaced_at, version.number, f"{heading}\n{diff(version.content, newer)}"))
    return frame("\n".join(text for *_, text in sorted(steps))) if steps else ModelText("It has no earlier versions.")


class Removal(NamedTuple):
    at: int
    event: JournalEvent  #: retired or superseded
    by: str  #: an origin


def removals(workspace: Workspace, memory: Memory) -> list[Removal]:
    """Return each time that *memory* was retired or superseded, oldest first, also before it was moved."""
    texts = [version.content for version, _ in _with_successors(workspace, memory)]
    found: list[Removal] = []
    for subject in dict.fromkeys(map(subject_of, [*texts, memory])):
        here: list[Removal] = []
        for entry in workspace.store.journal.entries(subject=subject):
            if entry.event in (JournalEvent.RETIRED, JournalEvent.SUPERSEDED):
                here.append(Removal(entry.at, JournalEvent(entry.event), entry.origin))
            elif entry.event == JournalEvent.MOVED:  # a move is journalled as a retirement first
                del here[-1:]
            elif entry.event == JournalEvent.ERASED:  # what came before was another memory with this name
                here.clear()
        found += here
    return sorted(found)


def links(workspace: Workspace, memory: Memory) -> Json:
    """Return the visible memories that *memory* names in `[[brackets]]`, and those that name it."""
    scopes, memories = [memory.scope, *workspace.scopes()], workspace.store.memories
    targets = list(dict.fromkeys(re.findall(r"\[\[([\w.-]{1,100})[]|#]", memory.body)))[:100]
    named = [found for slug in targets for scope in scopes if (found := memories.find(scope, slug))]
    naming = memories.containing(f"[[{memory.slug}", scopes, 100)
    pattern = re.compile(rf"\[\[{re.escape(memory.slug)}[]|#]")
    return {
        "links_out": sorted({safe_slug(each.slug) for each in named if each.state is State.LIVE}),
        "links_in": sorted({safe_slug(each.slug) for each in naming if pattern.search(each.body)}),
    }


def _with_successors(workspace: Workspace, memory: Memory) -> list[tuple[Version, Version | Memory]]:
    # A memory that was moved out of another project does not take that project's old texts to an agent.
    versions = workspace.store.memories.history(memory)
    if workspace.for_agent:
        versions = [version for version in versions if version.content.scope in workspace.scopes()]
    successors: list[Version | Memory] = [*versions[1:], memory]
    return list(zip(versions, successors, strict=False))


def _framed_version(version: Version, max_characters: int | None) -> ModelText:
    body = version.content.body
    if max_characters is not None and len(body) > max_characters:
        body = f"{body[:max_characters]}…"
    return frame(f"{version.content.title}\n{body}\nreplaced because: {version.reason}")
