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

#: A proposal's reason. It is also how rivals are told from other proposals.
AT_ONCE = FixedReason.AT_ONCE
#: Arrivals leave room for a text that loses here.
MAX_INCOMING_PROPOSALS = changes.MOST_PROPOSALS // 2
_SET_ASIDE = "held"


def keep(item: SyncItem, content: Content, provenance: Provenance) -> None:
    """Send a text of this store's own to review."""
    assert item.memory
    changes.propose(item.workspace, item.memory, ProposalKind.EDIT, content, provenance, AT_ONCE)
    item.waits = True


@contextmanager
def kept(item: SyncItem) -> Iterator[None]:
    """A removal clears a memory's proposals, but one from elsewhere must not: its author may not have seen these."""
    before = _waiting(item)
    yield
    for each in before:
        assert item.memory
        changes.propose(item.workspace, item.memory, ProposalKind.EDIT, each.content, each.provenance, AT_ONCE)


def send(item: SyncItem, content: Content, provenance: Provenance) -> None:
    fingerprint = fingerprint_of(content)
    item.write(f"{RIVAL}{fingerprint}.md", MemoryFile(content, Revision.after(fingerprint), provenance))


def exchange(item: SyncItem) -> None:
    """Take in the remote's rivals, send ours, and drop on each side those that the other has settled."""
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
        if taken not in ("", _SET_ASIDE, *(fingerprint_of(each.content) for each in waiting)):
            item.delete(part)
    for proposal in _waiting(item):
        content = proposal.content
        if content and fingerprint_of(content) not in there and item.may_send(content, proposal.provenance):
            send(item, content, proposal.provenance)


def _waiting(item: SyncItem) -> list[Proposal]:
    return [each for each in item.store.proposals.waiting(item.memory) if each.reason == AT_ONCE]


def _receive(item: SyncItem, part: str) -> str:
    """Queue a rival as any arrival is treated: cleaned, and past the firewall. Returns its fingerprint."""
    assert item.memory
    try:
        document = item.document(part)
        assert document.content
        prepared = save.prepare(document.content, item.author(document), item.side_files(document.content))
    except BadInput:
        return _SET_ASIDE
    known = [item.live and item.live.content, *(each.content for each in item.store.proposals.waiting(item.memory))]
    if prepared.content not in known:
        outcome = save.propose_text(item.workspace, item.memory, prepared, AT_ONCE).outcome
        item.waits |= outcome is not Outcome.DECLINED
        if outcome is Outcome.HELD:
            return _SET_ASIDE
    return fingerprint_of(prepared.content)
