"""Store an imported memory with its dates, history, state and evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import Evidence
from skillmem.memory import Content, Memory, State
from skillmem.store.memories import Version
from skillmem.store.quarantine import Held
from skillmem.workspace import Workspace
from skillmem.write import changes, save
from skillmem.write.author import Author
from skillmem.write.cleaning import LIMITS, Cleaner
from skillmem.write.outcome import Outcome, Written
from skillmem.write.save import Prepared

#: An import keeps this many of one memory's latest versions and pieces of evidence.
MAX_VERSIONS, MAX_EVIDENCE = 10_000, 100_000


@dataclass(frozen=True, kw_only=True)
class Past:
    """What a source says happened to a memory before it came here."""

    created_at: int | None = None
    updated_at: int | None = None
    pinned: bool = False
    state: State = State.LIVE
    held_for: tuple[str, ...] = ()  #: for a held one that still waits for the owner
    history: tuple[Version, ...] = ()  #: oldest first
    old_files: tuple[bytes, ...] = ()  #: side files that only its history names
    evidence: tuple[Evidence, ...] = ()


def create(
    workspace: Workspace, prepared: Prepared, author: Author, past: Past, successor: Memory | None, *, revive: bool
) -> Written:
    """Make a memory with its *past*, inside a transaction. One that is not live in its source is never live here."""
    created_at = None if past.created_at is None else min(past.created_at, workspace.store.now())
    if past.state is State.LIVE:
        written = save.commit(workspace, prepared, author, compare=False, created_at=created_at, revive=revive)
    else:
        written = _store_inactive(workspace, prepared, author, past.state, created_at)
    if (memory := written.memory) is None or past == Past():
        return written
    removed = _record_past(workspace, memory, past, author)
    written = written._replace(removed=tuple(dict.fromkeys((*written.removed, *removed))))
    if past.state is State.HELD:
        changes.deactivate(workspace, memory, State.HELD, author.provenance)
        return written._replace(held=hold(workspace, prepared, past.held_for, "released") if past.held_for else None)
    if past.state is not State.LIVE:
        state = State.SUPERSEDED if successor else State.RETIRED
        changes.deactivate(workspace, memory, state, author.provenance, successor)
    return written


def catch_up(workspace: Workspace, memory: Memory, past: Past, author: Author) -> bool:
    """Add *past* to a memory that was released from the quarantine without it. False if it has its own history."""
    store = workspace.store
    if not (past.history or past.evidence) or workspace.for_agent or memory.version > 1 or workspace.approved(memory):
        return False
    if memory.provenance != Cleaner().provenance(author.provenance) or evidence.about(store, memory):
        return False
    created_at = min(past.created_at or memory.created_at, memory.created_at)
    _record_past(workspace, store.memories.set_times(memory, created_at, memory.updated_at), past, author)
    return True


def hold(
    workspace: Workspace,
    prepared: Prepared,
    findings: Sequence[str],
    reason: str | None,
    supersedes: Memory | None = None,
) -> Held:
    """Quarantine what was held in its source for *findings*, inside a transaction."""
    save.store_side_files(workspace, prepared.cleaner)
    reason = None if reason is None else Cleaner().line("reason", reason[: LIMITS["reason"]])
    draft = save.Draft(prepared.content, prepared.provenance, reason, supersedes.id if supersedes else None)
    held = save.hold(workspace, draft, [*findings, *prepared.screened.labels]).held
    assert held
    return held


def _store_inactive(
    workspace: Workspace, prepared: Prepared, author: Author, state: State, created_at: int | None
) -> Written:
    """Store a text that will be deactivated at once. Unlike a live one, it may repeat an inactive memory."""
    workspace.require_writable()
    content, provenance, cleaner, screened = prepared
    # A retired text can be read and brought back, so a flagged one is declined and not stored.
    if workspace.store.memories.was_rejected(content) or (screened.hold and state is not State.HELD):
        return Written(Outcome.DECLINED, content.slug)
    save.store_side_files(workspace, cleaner)
    written = save.admit(workspace, save.Draft(content, provenance), author, screened, created_at=created_at)
    return written._replace(removed=cleaner.removed)


def _record_past(workspace: Workspace, memory: Memory, past: Past, author: Author) -> tuple[str, ...]:
    """Store the history, dates and evidence in *past*. Return the kinds of secret that were removed."""
    store, now, cleaner = workspace.store, workspace.store.now(), Cleaner()
    for number, version in enumerate(past.history, 1):
        content = cleaner.content(replace(version.content, slug=memory.slug, scope=memory.scope))
        times = min(version.written_at, now), min(version.replaced_at, now)
        reason = cleaner.line("reason", version.reason[: LIMITS["reason"]])
        provenance = cleaner.provenance(version.provenance)
        store.memories.add_version(memory, Version(number, content, provenance, *times, reason, version.replaced_by))
    for data in past.old_files:
        cleaner.content(Content(slug="file", title="file", body=""), {"file": data})
        store.memories.add_side_file(cleaner.side_files["file"])
    updated_at = min(max(past.updated_at or 0, memory.created_at), now)
    if evidence.active_days(store, memory.scope, updated_at, now):
        updated_at = now  # days of work before it arrived must not count as days that it lay unused
    if updated_at != memory.updated_at:
        store.memories.set_times(memory, memory.created_at, updated_at)
    if not workspace.for_agent:  # an agent cannot write itself a good record
        named = (
            each._replace(id=f"import:{memory.id}:{n}", at=min(each.at, now)) for n, each in enumerate(past.evidence)
        )
        evidence.add(store, memory, named)
    if past.pinned:
        changes.pin(workspace, memory, author)
    return cleaner.removed


def add_evidence(workspace: Workspace, memory: Memory, pieces: Sequence[Evidence]) -> None:
    """Add evidence from another store, inside a transaction."""
    evidence.add(workspace.store, memory, pieces)


def revalue_evidence(workspace: Workspace, pieces: Sequence[Evidence]) -> None:
    """Give stored evidence the kinds in *pieces*, after its key was accepted or revoked."""
    workspace.store.evidence.set_kinds((each.kind, each.id) for each in pieces)
