"""The trail of a memory: who wrote it, after reading what, who approved it, and where it went."""

from typing import NamedTuple

from skillmem.memory import Memory, Origin, Provenance
from skillmem.render.copied_text import LINK, CopiedText, OutsideSource, copied_sentences, sources
from skillmem.render.diff import when
from skillmem.render.json_views import Json, Removal, removals
from skillmem.store.activity import Activity, Injection
from skillmem.store.journal import JournalEvent, subject_of
from skillmem.workspace import Workspace

_MAX_SECTION_LINES = 20


class Writing(NamedTuple):
    version: int
    at: int
    provenance: Provenance
    by: Origin | None = None  #: who made this version by reusing the text, as a move or a revert does


class OwnerDecision(NamedTuple):
    """An approval, or its end."""

    at: int
    event: str  #: approved, withdrawn or suspended
    route: str  #: where the owner approved
    key: str  #: the fingerprint of the signing key


class Trail(NamedTuple):
    """A memory's history. Its labels, addresses and sentences are untrusted: frame them, or make them `visible`."""

    memory: Memory
    approved: bool
    writings: list[Writing]  #: the current text first
    sources: list[OutsideSource]  #: of the current text
    echoes: list[CopiedText]
    decisions: list[OwnerDecision]
    injections: list[Injection]  #: the latest first
    removals: list[Removal]

    @property
    def exposure(self) -> str:
        read = self.memory.provenance.exposure
        return "outside" if read else "unknown" if read is None else "none"

    def facts(self) -> Json:
        """Return the fields that hold no untrusted text."""
        memory = self.memory
        return {
            "origin": memory.provenance.origin,
            "state": memory.state,
            "trusted": self.approved,
            "exposure": self.exposure,
            "injected": len(self.injections),
        }

    def as_json(self) -> Json:
        fields = ("at", "agent", "conversation", "moment", "approved")
        return self.facts() | {
            "written": [
                {"version": version, "at": at, **origin.as_json(), "changed_by": by}
                for version, at, origin, by in self.writings
            ],
            "removals": [removal._asdict() for removal in self.removals],
            "sources": [source._asdict() for source in self.sources],
            "echoes": [echo._asdict() for echo in self.echoes],
            "approvals": [decision._asdict() for decision in self.decisions],
            "injections": [{name: getattr(each, name) for name in fields} for each in self.injections],
        }

    def text(self) -> str:
        unread = {"none": "nothing from outside", "unknown": "unknown: no hook saw all that its writer read"}
        sections = {
            "Written": [_writing(each, current=each is self.writings[0]) for each in self.writings],
            "After reading": list(map(_source, self.sources)) or [unread.get(self.exposure, "other memories")],
            "Repeats outside text": [f'"{sentence}": this sentence comes from {at}' for sentence, at in self.echoes],
            "Approval": [*map(_decision, self.decisions), "in force" if self.approved else "not approved"],
            "Removed": [f"{when(at)} {event} by {by}" for at, event, by in self.removals],
            "Injected": list(map(_injection, self.injections)) or ["never, as far as the records go back"],
        }
        return "\n".join(_section(heading, lines) for heading, lines in sections.items() if lines)


def writings(workspace: Workspace, memory: Memory) -> list[Writing]:
    """Return every text that *memory* has had, the current one first."""
    history = workspace.store.memories.history(memory) if memory.version > 1 else []
    texts = [(each.number, each.written_at, each.provenance) for each in history]
    texts.append((memory.version, memory.updated_at, memory.provenance))
    makers = [None, *(each.replaced_by for each in history)]
    return [Writing(*text, by) for text, by in zip(texts, makers, strict=True)][::-1]


def trail(workspace: Workspace, memory: Memory) -> Trail:
    """Return the trail of *memory*. An agent is told of injections in its own project alone."""
    with Activity(workspace.store) as activity:
        injections = activity.injections(memory_id=memory.id)
    if workspace.for_agent:
        injections = [each for each in injections if workspace.project and each.scope == workspace.project.id]
    # A move gives a memory another subject in the journal.
    texts = [*(version.content for version in workspace.store.memories.history(memory)), memory]
    journal = workspace.store.journal
    entries = sorted(entry for subject in set(map(subject_of, texts)) for entry in journal.entries(subject=subject))
    decisions = [
        OwnerDecision(entry.at, entry.event, str(entry.details.get("route", "")), str(entry.details.get("key", "")))
        for entry in entries
        if entry.event in (JournalEvent.APPROVED, JournalEvent.WITHDRAWN, JournalEvent.SUSPENDED)
    ]
    read = list(sources(workspace, memory, memory.provenance))
    repeated = copied_sentences(workspace, memory)
    written, removed = writings(workspace, memory), removals(workspace, memory)
    return Trail(memory, workspace.approved(memory), written, read, repeated, decisions, injections, removed)


def _section(heading: str, lines: list[str]) -> str:
    shown = (
        lines
        if len(lines) <= _MAX_SECTION_LINES
        else [*lines[: _MAX_SECTION_LINES - 1], f"and {len(lines) - _MAX_SECTION_LINES + 1:,} more"]
    )
    return "\n".join([f"{heading}:", *(f"  {' '.join(each.split())}" for each in shown)])


def _writing(writing: Writing, *, current: bool) -> str:
    origin = writing.provenance
    outside = [address for address in origin.exposure or () if not address.startswith(LINK)]
    parts = (
        f"{when(writing.at)} version {writing.version}",
        f"changed by {writing.by}, text from origin {origin.origin}" if writing.by else f"origin {origin.origin}",
        origin.agent and f"by {origin.agent}",
        origin.source and f"from {origin.source}",
        origin.conversation and f"conversation {origin.conversation}",
        origin.branch and f"branch {origin.branch}",
        "" if current or not outside else f"after reading {', '.join(outside[:3])}",
    )
    return ", ".join(filter(None, parts))


def _source(source: OutsideSource) -> str:
    return source.address + (f" (through the memory {source.through})" if source.through else "")


def _decision(decision: OwnerDecision) -> str:
    if decision.event == "approved":
        return f"{when(decision.at)} approved with the key {decision.key} ({decision.route})"
    return f"{when(decision.at)} {'approval withdrawn' if decision.event == 'withdrawn' else 'moved to quarantine'}"


def _injection(given: Injection) -> str:
    how = "as approved" if given.approved else "inside the frame"
    return f"{when(given.at)} {given.agent}, conversation {given.conversation}, at {given.moment}, {how}"
