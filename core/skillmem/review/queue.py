"""List what waits for the owner. Recaps and bulk imports never wait, so that the list stays short."""

from collections.abc import Collection, Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple

from skillmem.lifecycle.evidence import DAY, EvidenceKind
from skillmem.lifecycle.strength import Stage
from skillmem.memory import GLOBAL, RULES, Kind, Memory, Origin, SourceKind
from skillmem.render.json_views import Json, project_label
from skillmem.store import browsing
from skillmem.store.memories import Selection
from skillmem.store.proposals import Proposal
from skillmem.store.quarantine import Held
from skillmem.trust.frame import safe_slug
from skillmem.workspace import Workspace

_BULK_SOURCES = (SourceKind.RECAP, SourceKind.IMPORT, SourceKind.PACK)
RECENT_DAYS = 7


class Reason(StrEnum):
    PROPOSAL = "proposal"
    CONFLICT = "conflict"
    RULE = "rule"
    QUARANTINE = "quarantine"
    HELPED = "helped"
    DUPLICATE = "duplicate"
    ASKED = "asked"  #: the owner asked to see it
    RECENT = "recent"

    @property
    def wording(self) -> str:
        return {
            Reason.PROPOSAL: "A proposed change",
            Reason.CONFLICT: "Two memories that seem to contradict each other",
            Reason.RULE: "A rule",
            Reason.QUARANTINE: "A write that was held",
            Reason.HELPED: "A skill that was seen to help",
            Reason.DUPLICATE: "Two memories that are much alike",
            Reason.ASKED: "An unapproved memory",
            Reason.RECENT: "Saved by an agent this week",
        }[self]


class Item(NamedTuple):
    reason: Reason
    memory: Memory | None = None  #: None for a held write
    proposal: Proposal | None = None
    other: Memory | None = None  #: the older of two look-alikes
    held: Held | None = None

    def as_json(self, workspace: Workspace, uses: Mapping[int, int]) -> Json:
        return {
            "reason": self.reason,
            "slug": self.memory and safe_slug(self.memory.slug),
            "project": self.memory and project_label(workspace, self.memory.scope),
            "origin": self.memory.provenance.origin if self.memory else self.held and self.held.origin,
            "change": self.proposal and self.proposal.change,
            "other": self.other and safe_slug(self.other.slug),
            "quarantine_id": self.held and self.held.id,
            "injected": uses.get(self.memory.id, 0) if self.memory else 0,
        }


def waiting(workspace: Workspace, uses: Mapping[int, int]) -> list[Item]:
    """Return all that waits, in every project. *uses* counts each memory's injections: the most used come first."""
    items = [*_proposals(workspace), *_look_alikes(workspace), *_candidates(workspace)]
    items += [Item(Reason.QUARANTINE, held=held) for held in workspace.store.quarantine.entries()]
    order = list(Reason)
    return sorted(
        items, key=lambda item: (-uses.get(item.memory.id if item.memory else 0, 0), order.index(item.reason))
    )


def unapproved(workspace: Workspace, kinds: Collection[Kind] | None, source: str | None = None) -> list[Item]:
    """Return every unapproved memory of *kinds* or from *source*, for an owner who asks for more than the queue."""
    # An import adds to its label for the rows that claim to have been approved elsewhere.
    sources = [None] if source is None else [source, *workspace.store.memories.sources(f"{source}:")]
    found = [
        memory for each in sources for memory in workspace.store.memories.select(Selection(kinds=kinds, source=each))
    ]
    return [Item(Reason.ASKED, memory) for memory in found if not workspace.approved(memory)]


def recent(workspace: Workspace) -> list[Item]:
    """Return the unapproved memories that agents saved or changed in the last week, newest first."""
    memories = workspace.store.memories
    found = memories.many(
        browsing.written_since(workspace.store, Origin.AGENT, workspace.store.now() - RECENT_DAYS * DAY)
    )
    return [Item(Reason.RECENT, each) for each in found if not _is_bulk(each) and not workspace.approved(each)]


def in_conflict(workspace: Workspace) -> set[int]:
    """Return the ids of the memories in a conflict that waits. They are never approved in bulk."""
    return {each for *pair, opposite in workspace.store.memories.look_alikes() if opposite for each in pair}


def _proposals(workspace: Workspace) -> Iterator[Item]:
    for proposal in workspace.store.proposals.waiting():
        if memory := workspace.store.memories.get(proposal.memory_id):
            yield Item(Reason.PROPOSAL, memory, proposal)


def _look_alikes(workspace: Workspace) -> Iterator[Item]:
    for newer, older, opposite in workspace.store.memories.look_alikes():
        pair = workspace.store.memories.many([newer, older])
        if len(pair) == 2 and any(_is_active(workspace, memory) for memory in pair):
            yield Item(Reason.CONFLICT if opposite else Reason.DUPLICATE, pair[0], other=pair[1])


def _candidates(workspace: Workspace) -> Iterator[Item]:
    store = workspace.store
    scopes = [GLOBAL, *(project.id for project in store.projects.all())]
    rules = [rule for rule in store.memories.select(Selection(scopes, RULES)) if not _is_bulk(rule)]
    helped = store.memories.with_evidence(EvidenceKind.FIXED)
    skills = [skill for skill in helped if skill.kind is Kind.SKILL and not _is_bulk(skill)]
    for reason, memories in ((Reason.RULE, rules), (Reason.HELPED, skills)):
        yield from (
            Item(reason, each) for each in memories if not workspace.approved(each) and _is_active(workspace, each)
        )


def _is_bulk(memory: Memory) -> bool:
    return memory.provenance.source_kind in _BULK_SOURCES


def _is_active(workspace: Workspace, memory: Memory) -> bool:
    """Return whether *memory* is in use. A faded memory no longer waits for review."""
    return memory.current(workspace.store.now()) and workspace.standing(memory).stage is Stage.ACTIVE
