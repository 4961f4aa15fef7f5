"""The text that lost when two machines changed a memory at once. It waits in `review` on each until one decides."""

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


def keep(entry: SyncItem, content: Content, provenance: Provenance) -> None:
    """Send a text of this store's own to review."""
    assert entry.memory
    changes.propose(entry.workspace, entry.memory, ProposalKind.EDIT, content, provenance, AT_ONCE)
    entry.waits = True


@contextmanager
def kept(entry: SyncItem) -> Iterator[None]:
    """A removal clears a memory's proposals, but one from elsewhere must not: its author may not have seen these."""
    before = _waiting(entry)
    yield
    for each in before:
        assert entry.memory
        changes.propose(entry.workspace, entry.memory, ProposalKind.EDIT, each.content, each.provenance, AT_ONCE)


def send(entry: SyncItem, content: Content, provenance: Provenance) -> None:
    fingerprint = fingerprint_of(content)
    entry.write(f"{RIVAL}{fingerprint}.md", MemoryFile(content, Revision.after(fingerprint), provenance))


def exchange(entry: SyncItem) -> None:
    """Take in the remote's rivals, send ours, and drop on each side those that the other has settled."""
    if entry.memory is None or entry.memory.state is State.HELD:
        return
    state, proposals = entry.link.state, entry.store.proposals
    for part, file in entry.parts.items():
        if part.startswith(RIVAL) and file.blob is None:
            for proposal in _waiting(entry):
                if fingerprint_of(proposal.content) == file.taken:
                    changes.drop_proposal(entry.workspace, proposal)
            state.drop(entry.key.path(part))
    for proposal in _waiting(entry):
        if entry.live and proposal.content == entry.live.content:
            changes.drop_proposal(entry.workspace, proposal)
    if not entry.shared:
        return
    there = set()
    for part in entry.present(RIVAL):
        if not (taken := entry.parts[part].taken) and len(_waiting(entry)) < MAX_INCOMING_PROPOSALS:
            state.take(entry.key.path(part), taken := _receive(entry, part))
        there |= {taken, part.removeprefix(RIVAL).removesuffix(".md")}
        waiting = proposals.waiting(entry.memory)
        if taken not in ("", _SET_ASIDE, *(fingerprint_of(each.content) for each in waiting)):
            entry.delete(part)
    for proposal in _waiting(entry):
        content = proposal.content
        if content and fingerprint_of(content) not in there and entry.may_send(content, proposal.provenance):
            send(entry, content, proposal.provenance)


def _waiting(entry: SyncItem) -> list[Proposal]:
    return [each for each in entry.store.proposals.waiting(entry.memory) if each.reason == AT_ONCE]


def _receive(entry: SyncItem, part: str) -> str:
    """Queue a rival as any arrival is treated: cleaned, and past the firewall. Returns its fingerprint."""
    assert entry.memory
    try:
        document = entry.document(part)
        assert document.content
        prepared = save.prepare(document.content, entry.author(document), entry.side_files(document.content))
    except BadInput:
        return _SET_ASIDE
    known = [entry.live and entry.live.content, *(each.content for each in entry.store.proposals.waiting(entry.memory))]
    if prepared.content not in known:
        outcome = save.propose_text(entry.workspace, entry.memory, prepared, AT_ONCE).outcome
        entry.waits |= outcome is not Outcome.DECLINED
        if outcome is Outcome.HELD:
            return _SET_ASIDE
    return fingerprint_of(prepared.content)
