"""Sync conflicts. The losing text waits in `review` on each machine until one of them decides."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from skillmem.errors import BadInput
from skillmem.memory import Content, FixedReason, Provenance, State
from skillmem.store.proposals import Proposal, ProposalKind
from skillmem.sync.documents import MemoryFile, Revision, fingerprint_of
from skillmem.sync.items import SyncItem
from skillmem.sync.layout import RIVAL
from skillmem.write import changes, save
from skillmem.write.outcome import Outcome

#: The reason on a conflict's proposal. It also tells conflicts from other proposals.
AT_ONCE = FixedReason.AT_ONCE
#: Incoming conflicts get half of a memory's proposals, so that a local text that loses still has room.
MAX_INCOMING_PROPOSALS = changes.MAX_PROPOSALS // 2
_NOT_QUEUED = "held"


def queue_for_review(item: SyncItem, content: Content, provenance: Provenance) -> None:
    """Queue this store's losing text for review."""
    assert item.memory
    changes.propose(item.workspace, item.memory, ProposalKind.EDIT, content, provenance, AT_ONCE)
    item.waits = True


@contextmanager
def preserving(item: SyncItem) -> Iterator[None]:
    """Keep the waiting conflicts across a removal by another machine, whose author may not have seen them."""
    before = _waiting(item)
    yield
    for each in before:
        assert item.memory
        changes.propose(item.workspace, item.memory, ProposalKind.EDIT, each.content, each.provenance, AT_ONCE)


def send(item: SyncItem, content: Content, provenance: Provenance) -> None:
    fingerprint = fingerprint_of(content)
    item.write(f"{RIVAL}{fingerprint}.md", MemoryFile(content, Revision.after(fingerprint), provenance))


def exchange(item: SyncItem) -> None:
    """Receive the remote's losing texts, send ours, and drop on each side those that the other has settled."""
    if item.memory is None or item.memory.state is State.HELD:
        return
    state, proposals = item.context.state, item.store.proposals
    for part, file in item.parts.items():
        if part.startswith(RIVAL) and file.blob is None:
            for proposal in _waiting(item):
                if fingerprint_of(proposal.content) == file.taken:
                    changes.drop_proposal(item.workspace, proposal)
            state.drop(item.key.path(part))
    for proposal in _waiting(item):
        if item.live and proposal.content == item.live.content:
            changes.drop_proposal(item.workspace, proposal)
    if not item.shared:
        return
    there = set()
    for part in item.present(RIVAL):
        if not (taken := item.parts[part].taken) and len(_waiting(item)) < MAX_INCOMING_PROPOSALS:
            state.take(item.key.path(part), taken := _receive(item, part))
        there |= {taken, part.removeprefix(RIVAL).removesuffix(".md")}
        waiting = proposals.waiting(item.memory)
        if taken not in ("", _NOT_QUEUED, *(fingerprint_of(each.content) for each in waiting)):
            item.delete(part)
    for proposal in _waiting(item):
        content = proposal.content
        if content and fingerprint_of(content) not in there and item.may_send(content, proposal.provenance):
            send(item, content, proposal.provenance)


def _waiting(item: SyncItem) -> list[Proposal]:
    return [each for each in item.store.proposals.waiting(item.memory) if each.reason == AT_ONCE]


def _receive(item: SyncItem, part: str) -> str:
    """Clean, scan and queue one of the remote's losing texts. Return its fingerprint."""
    assert item.memory
    try:
        document = item.document(part)
        assert document.content
        prepared = save.prepare(document.content, item.author(document), item.side_files(document.content))
    except BadInput:
        return _NOT_QUEUED
    known = [item.live and item.live.content, *(each.content for each in item.store.proposals.waiting(item.memory))]
    if prepared.content not in known:
        outcome = save.propose_text(item.workspace, item.memory, prepared, AT_ONCE).outcome
        item.waits |= outcome is not Outcome.DECLINED
        if outcome is Outcome.HELD:
            return _NOT_QUEUED
    return fingerprint_of(prepared.content)
