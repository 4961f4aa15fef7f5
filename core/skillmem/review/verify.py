"""Check the store's file, the journal's chain, each memory against the journal, and each approval."""

import hashlib
import json
from collections.abc import Iterator
from functools import lru_cache
from json.encoder import encode_basestring_ascii as _quoted
from typing import NamedTuple

from skillmem.memory import GLOBAL, Memory, State
from skillmem.store import integrity
from skillmem.store.journal import JournalEvent, subject_of
from skillmem.store.memories import EVERYTHING
from skillmem.store.quarantine import HeldStatus, payload_hash
from skillmem.trust.frame import safe_slug
from skillmem.workspace import Workspace

#: The state that each event leaves a memory in. After any other event it is as it was.
_STATES: dict[str, State | None] = {
    JournalEvent.WRITTEN: State.LIVE,
    JournalEvent.RETIRED: State.RETIRED,
    JournalEvent.SUPERSEDED: State.SUPERSEDED,
    JournalEvent.SUSPENDED: State.HELD,
    JournalEvent.ERASED: None,
    JournalEvent.MOVED: None,
}


class VerifyResult(NamedTuple):
    entries: int
    memories: int
    approved: int
    problems: list[str]


class _Recorded:
    """What the journal says the store should hold."""

    def __init__(self, workspace: Workspace) -> None:
        self.memories: dict[str, tuple[str, State | None]] = {}
        self.approvals: dict[str, str] = {}
        self.withdrawn: set[str] = set()
        self.held: dict[str, str] = {}
        for entry in workspace.store.journal.entries():
            if entry.event in _STATES:
                self.memories[entry.subject] = entry.digest, _STATES[entry.event]
            elif entry.event == JournalEvent.REPAIRED:
                self.memories, self.approvals, self.held = {}, {}, {}
            elif entry.event == JournalEvent.FOUND:
                self.memories[entry.subject] = entry.digest, entry.details.get("state")
                if "approval" in entry.details:
                    self.approvals[entry.subject] = entry.details["approval"]
            elif entry.event == JournalEvent.APPROVED:
                self.approvals[entry.subject] = str(entry.details.get("approval"))
            elif entry.event == JournalEvent.WITHDRAWN:
                self.approvals.pop(entry.subject, None)
                if isinstance(ids := entry.details.get("approvals"), list):
                    self.withdrawn.update(map(str, ids))
            elif entry.event == HeldStatus.HELD:
                self.held[entry.subject] = entry.digest
            elif entry.event in (HeldStatus.RELEASED, HeldStatus.DROPPED):
                self.held.pop(entry.subject, None)


def verify(workspace: Workspace) -> VerifyResult:
    """Find everything that was damaged, or changed outside skillmem."""
    try:
        return _verify(workspace)
    except UnicodeDecodeError:
        return VerifyResult(0, 0, 0, ["The store holds text that is not UTF-8. Run `skillmem repair`."])


def _verify(workspace: Workspace) -> VerifyResult:
    store = workspace.store
    with store.db:  # one snapshot, while others write
        if (damage := integrity.quick_check(store.db)) != "ok":
            return VerifyResult(0, 0, 0, [f"The store is corrupt ({damage[:200]!r}). Run `skillmem repair`."])
        if any(integrity.unreadable(store.db)):
            return VerifyResult(0, 0, 0, ["The store holds rows that are damaged. Run `skillmem repair`."])
        recorded = _Recorded(workspace)
        problems, approved = [], 0
        memories, reach = store.memories.count(EVERYTHING), workspace.scopes()
        for memory in store.memories.many(sorted(_ids_needing_full_check(workspace, recorded))):
            approved += workspace.approved(memory)
            name = "A memory of another project" if workspace.for_agent and memory.scope not in reach else _name(memory)
            problems += [f"{name}: {flaw}." for flaw in _flaws(workspace, memory, recorded)]
        if missing := sum(state is not None for _, state in recorded.memories.values()):
            problems.append(f"{missing} of the memories in the journal are gone from the store.")
        found = {held.id: payload_hash(held.payload) for held in store.quarantine.entries()}
        if changed := {name for name, _ in found.items() ^ recorded.held.items()}:
            names = ", ".join(sorted(map(safe_slug, changed)))
            problems.append(f"Quarantine entries were changed, added or removed outside skillmem: {names}.")
    return VerifyResult(store.journal.head()[0], memories, approved, store.journal.faults() + problems)


def _ids_needing_full_check(workspace: Workspace, recorded: _Recorded) -> Iterator[int]:
    """Yield the ids of the memories that need the full check, and drop the others from *recorded*.

    This is `subject_of` and `Content.digest` made straight from a row, which takes a third of the time. Should the two
    ever differ, no hash matches here, and every memory is checked the long way.
    """
    rows = integrity.raw_memories(workspace.store.db)
    for memory_id, scope, slug, kind, title, body, tags, topics, files, expires_at, state, more_to_check in rows:
        scope, slug = _quoted(scope), _quoted(slug)
        subject = hashlib.sha256(f"[{scope}, {slug}]".encode()).hexdigest()[:32]
        signed = (
            f'["skillmem-content-1",{scope},{slug},{_quoted(kind)},{_quoted(title)},{_quoted(body)},'
            f"{_compact(tags)},{_compact(topics)},{_compact(files)},{'null' if expires_at is None else expires_at},[]]"
        )
        found = hashlib.sha256(signed.encode()).hexdigest(), state
        if more_to_check or subject in recorded.approvals or recorded.memories.get(subject) != found:
            yield memory_id
        else:
            del recorded.memories[subject]


@lru_cache(maxsize=1024)
def _compact(column: str) -> str:
    """Encode a column of JSON again, the way a digest does."""
    try:
        return json.dumps(json.loads(column), separators=(",", ":"))
    except (ValueError, RecursionError):
        return ""


def _name(memory: Memory) -> str:
    return safe_slug(memory.slug) + (" (global)" if memory.scope == GLOBAL else "")


def _flaws(workspace: Workspace, memory: Memory, recorded: _Recorded) -> Iterator[str]:
    subject = subject_of(memory)
    if recorded.memories.pop(subject, None) != (memory.digest, memory.state):
        yield "it was changed or added outside skillmem"
    stored = workspace.approvals.stored(memory)
    for approval in stored:
        # The ledger is written first, so a crash can leave a withdrawal that the store never recorded. That is safe.
        interrupted = approval.id in workspace.approvals.ledger.withdrawn() and approval.id not in recorded.withdrawn
        if not interrupted and (flaw := workspace.approvals.flaw(approval, memory)):
            yield f"{flaw}, so it reads as unapproved"
    if subject in recorded.approvals and not stored:
        yield "its approval was deleted outside skillmem"
    if any(workspace.store.memories.side_file(sha256) is None for _, sha256 in memory.attachments):
        yield "a side file is missing or was swapped"
