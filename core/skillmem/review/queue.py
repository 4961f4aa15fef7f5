"""What waits for the owner. Review must not become a job, so recaps and bulk imports never do."""

from collections.abc import Collection, Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple

from skillmem.lifecycle.strength import Stage
from skillmem.memory import RECAP, RULES, Kind, Memory
from skillmem.render.json_views import Json, project_label
from skillmem.store.memories import Selection
from skillmem.store.proposals import Proposal
from skillmem.store.quarantine import Held
from skillmem.trust.frame import safe_slug
from skillmem.workspace import Workspace

#: How the sources of imports start.
BULK_SOURCES = ("import:", "pack:")


class Reason(StrEnum):
    PROPOSAL = "proposal"
    CONFLICT = "conflict"
    RULE = "rule"
    QUARANTINE = "quarantine"
    HELPED = "helped"
    DUPLICATE = "duplicate"
    ASKED = "asked"  #: the owner asked to see it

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
    """All that waits, in every project. *uses* counts each memory's injections: the most used come first."""
    items = [*_proposals(workspace), *_look_alikes(workspace), *_candidates(workspace)]
    items += [Item(Reason.QUARANTINE, held=held) for held in workspace.store.quarantine.entries()]
    order = list(Reason)
    return sorted(
        items, key=lambda item: (-uses.get(item.memory.id if item.memory else 0, 0), order.index(item.reason))
    )


def unapproved(workspace: Workspace, kinds: Collection[Kind] | None, source: str | None = None) -> list[Item]:
    """Every unapproved memory of *kinds* or from *source*, for an owner who asks for more than the queue."""
    # An import adds to its label for the rows that claim to have been approved elsewhere.
    labels = "SELECT DISTINCT source FROM memories WHERE source = ?1 OR instr(source, ?1 || ':') = 1"
    sources = [None] if source is None else [label for (label,) in workspace.store.db.execute(labels, (source,))]
    found = [
        memory for each in sources for memory in workspace.store.memories.select(Selection(kinds=kinds, source=each))
    ]
    return [Item(Reason.ASKED, memory) for memory in found if not workspace.approved(memory)]


def _proposals(workspace: Workspace) -> Iterator[Item]:
    for proposal in workspace.store.proposals.waiting():
        if memory := workspace.store.memories.get(proposal.memory_id):
            yield Item(Reason.PROPOSAL, memory, proposal)


def _look_alikes(workspace: Workspace) -> Iterator[Item]:
    for newer, older, opposite in list(workspace.store.db.execute("SELECT * FROM look_alikes")):
        pair = workspace.store.memories.many([newer, older])
        if len(pair) == 2 and any(_fresh(workspace, memory) for memory in pair):
            yield Item(Reason.CONFLICT if opposite else Reason.DUPLICATE, pair[0], other=pair[1])


def _candidates(workspace: Workspace) -> Iterator[Item]:
    store = workspace.store
    scopes = ["", *(project.id for project in store.projects.all())]
    rules = [rule for rule in store.memories.select(Selection(scopes, RULES)) if not is_bulk(rule)]
    helped = store.memories.where("id IN (SELECT memory_id FROM evidence WHERE kind = 'fixed')")
    skills = [skill for skill in helped if skill.kind is Kind.SKILL and not is_bulk(skill)]
    for reason, memories in ((Reason.RULE, rules), (Reason.HELPED, skills)):
        yield from (Item(reason, each) for each in memories if not workspace.approved(each) and _fresh(workspace, each))


def is_bulk(memory: Memory) -> bool:
    return memory.provenance.source == RECAP or memory.provenance.source.startswith(BULK_SOURCES)


def _fresh(workspace: Workspace, memory: Memory) -> bool:
    """What nobody has used for a while stops waiting."""
    return memory.current(workspace.store.now()) and workspace.standing(memory).stage is Stage.ACTIVE
