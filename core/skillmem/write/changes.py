"""Retire, pin, move and rate a memory. If it is approved, a change by anyone but the owner waits as a proposal."""

from dataclasses import replace

from skillmem.errors import BadInput, Refused
from skillmem.lifecycle import evidence
from skillmem.memory import GLOBAL, Content, Memory, Origin, Provenance, Scope, State
from skillmem.recall import index
from skillmem.store.journal import JournalEvent, subject_of
from skillmem.store.memories import wording_of
from skillmem.store.proposals import Proposal, ProposalKind
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write.author import Author
from skillmem.write.cleaning import Cleaner

MAX_PROPOSALS = 20


def reload_unchanged(workspace: Workspace, memory: Memory) -> Memory:
    """Reload *memory*. Raise Refused if it has changed, so that a decision never applies to another text."""
    now = workspace.store.memories.get(memory.id)
    if now is None or (now.digest, now.state) != (memory.digest, memory.state):
        raise Refused(f"{memory.slug} changed after you read it. Look at it again.")
    return now


def require_may_change(workspace: Workspace, memory: Memory, author: Author) -> Memory:
    """Reload *memory*. Raise Refused if it has changed, or is approved and *author* is not the owner."""
    memory = reload_unchanged(workspace, memory)
    if not author.owner and workspace.approved(memory):
        raise Refused(f"{memory.slug} is approved, so only the owner can do this, in a terminal of their own.")
    return memory


def propose(
    workspace: Workspace,
    memory: Memory,
    change: ProposalKind,
    content: Content | None,
    provenance: Provenance,
    reason: str,
) -> None:
    """Queue a cleaned change for the owner, inside a transaction. The same change is queued once."""
    store = workspace.store
    waiting = store.proposals.waiting(memory)
    if any((proposal.change, proposal.content) == (change, content) for proposal in waiting):
        return
    if len(waiting) >= MAX_PROPOSALS:
        raise Refused(f"{MAX_PROPOSALS} changes to {memory.slug} already wait for the owner. Add no more.")
    store.proposals.add(memory, change, content, provenance, reason)
    store.journal.append(
        JournalEvent.PROPOSED, subject_of(memory), (content or memory).digest, provenance.origin, change=change
    )


def drop_proposal(workspace: Workspace, proposal: Proposal) -> None:
    """Remove a proposal that was carried out or is out of date, inside a transaction."""
    workspace.store.proposals.remove(proposal)


def decline(workspace: Workspace, proposal: Proposal, owner: Owner) -> None:
    """Drop *proposal*. A new wording that it asked for is refused from now on."""
    workspace.require_writable()
    store, content = workspace.store, proposal.content
    with store.transaction():
        store.proposals.remove(proposal)
        if memory := store.memories.get(proposal.memory_id):
            store.journal.append(JournalEvent.DECLINED, subject_of(memory), (content or memory).digest, Origin.OWNER)
            if content and proposal.change is ProposalKind.EDIT and wording_of(content) != wording_of(memory):
                store.memories.reject(content)


def reject(workspace: Workspace, memory: Memory, owner: Owner) -> None:
    """Retire *memory*, and refuse its text from now on."""
    with workspace.store.transaction():
        retire(workspace, memory, Author.of(owner))
        workspace.store.memories.reject(memory)


def retire(
    workspace: Workspace, memory: Memory, author: Author, reason: str = "", successor: Memory | None = None
) -> bool:
    """Take *memory* out of recall, and keep its history. False if that has to wait for the owner."""
    workspace.require_writable()
    with workspace.store.transaction():
        memory = reload_unchanged(workspace, memory)
        change = ProposalKind.SUPERSEDE if successor else ProposalKind.RETIRE
        if _propose_if_needed(workspace, memory, author, change, successor and successor.content, reason):
            return False
        deactivate(workspace, memory, State.SUPERSEDED if successor else State.RETIRED, author.provenance, successor)
    return True


def retract(workspace: Workspace, memory: Memory, author: Author, reason: str = "") -> bool:
    """Retire a memory that this agent wrote. For any other, propose that and return False."""
    writer, mine = memory.provenance, author.provenance
    if (writer.origin, writer.agent) == (mine.origin, mine.agent):
        return retire(workspace, memory, author, reason)
    workspace.require_writable()
    cleaner = Cleaner()
    with workspace.store.transaction():
        propose(workspace, memory, ProposalKind.RETIRE, None, cleaner.provenance(mine), cleaner.line("reason", reason))
    return False


def deactivate(
    workspace: Workspace, memory: Memory, state: State, by: Provenance, successor: Memory | None = None
) -> None:
    """Put *memory* in an inactive *state*, inside a transaction. The caller has checked the permission."""
    store = workspace.store
    workspace.approvals.withdraw(memory)
    store.memories.set_state(memory, state, successor.id if successor else None)
    index.remove(store, memory.id)
    for proposal in store.proposals.waiting(memory):
        store.proposals.remove(proposal)
    store.proposals.follow(memory, None)
    store.memories.set_look_alikes(memory)
    event = JournalEvent.SUSPENDED if state is State.HELD else JournalEvent(state)
    store.journal.append(event, subject_of(memory), memory.digest, by.origin, by=successor and subject_of(successor))


def pin(workspace: Workspace, memory: Memory, author: Author, pinned: bool = True) -> bool:
    """Keep *memory* from fading, or let it fade again. False if that has to wait for the owner."""
    workspace.require_writable()
    with workspace.store.transaction():
        memory = reload_unchanged(workspace, memory)
        if memory.pinned == pinned:
            return True
        if _propose_if_needed(workspace, memory, author, ProposalKind.PIN if pinned else ProposalKind.UNPIN, None, ""):
            return False
        workspace.store.memories.set_pinned(memory, pinned)
        event = JournalEvent.PINNED if pinned else JournalEvent.UNPINNED
        workspace.store.journal.append(event, subject_of(memory), memory.digest, author.provenance.origin)
    return True


def move(workspace: Workspace, memory: Memory, scope: Scope, author: Author) -> Memory:
    """Give *memory* another scope. An approval covers the scope, so it ends here."""
    workspace.require_writable()
    store = workspace.store
    with store.transaction():
        memory = require_may_change(workspace, memory, author)
        if memory.scope == scope:
            return memory
        if memory.scope != GLOBAL and workspace.isolated(memory.scope):
            raise Refused(f"{memory.slug} belongs to an isolated project (projects.isolated), so it cannot leave.")
        if store.memories.find(scope, memory.slug):
            raise Refused(f"There already is a {memory.slug} there. Erase that one first (`rm --erase`).")
        if store.proposals.exists(memory):
            raise Refused(f"A change to {memory.slug} waits. Settle it first, with `skillmem review`.")
        deactivate(workspace, memory, State.RETIRED, author.provenance)
        store.journal.append(JournalEvent.MOVED, subject_of(memory), memory.digest, author.provenance.origin)
        actor = author.provenance.origin
        moved = store.memories.replace(memory, replace(memory.content, scope=scope), memory.provenance, "moved", actor)
        index.update(store, moved)
        evidence.note_clock(store, scope)
        store.journal.append(JournalEvent.WRITTEN, subject_of(moved), moved.digest, actor, reused=True)
    return moved


def reinforce(workspace: Workspace, memory: Memory, author: Author, report: str, conversation: str) -> bool:
    """Record a report on *memory*. False if this conversation has reached its limit of reports."""
    if report not in evidence.REPORTS:
        raise BadInput(f"evidence must be one of {', '.join(evidence.REPORTS)}.")
    workspace.require_writable()
    kind = evidence.reported(report, by_owner=author.owner is not None)
    return evidence.record(workspace.store, memory, kind, conversation)


def keep(workspace: Workspace, memory: Memory, owner: Owner) -> None:
    """Take *memory* out of the archive, and forgive its failures."""
    workspace.require_writable()
    evidence.record(workspace.store, memory, evidence.EvidenceKind.KEPT, owner.route)


def record_use(workspace: Workspace, memory: Memory, conversation: str) -> None:
    """Record that an agent asked for *memory* by name."""
    evidence.record(workspace.store, memory, evidence.EvidenceKind.USED, conversation)


def _propose_if_needed(
    workspace: Workspace, memory: Memory, author: Author, change: ProposalKind, content: Content | None, reason: str
) -> bool:
    removes_the_owners = (
        workspace.for_agent and change is ProposalKind.SUPERSEDE and memory.provenance.origin is Origin.OWNER
    )
    if author.owner or not (removes_the_owners or workspace.approved(memory)):
        return False
    cleaner = Cleaner()
    propose(workspace, memory, change, content, cleaner.provenance(author.provenance), cleaner.line("reason", reason))
    return True
