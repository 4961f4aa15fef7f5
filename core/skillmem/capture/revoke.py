"""Quarantine all that was learned from a source or a conversation, and what was learned from that in turn."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from skillmem.capture import progress
from skillmem.capture.addresses import covers
from skillmem.capture.provenance import writings
from skillmem.memory import GLOBAL, RECAP, Memory, Provenance, State
from skillmem.render.copied_text import LINK
from skillmem.review import decisions
from skillmem.store.activity import Activity
from skillmem.store.exposure import Exposures
from skillmem.store.proposals import Proposal
from skillmem.store.quarantine import Held
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write.cleaning import MAX_ITEMS

#: Stands in the quarantine where a firewall's finding would.
REVOKED = "REVOKED:HIGH"


class Learned(NamedTuple):
    memory: Memory
    at: int  #: since when it has held such a text
    through: str = ""  #: the slug of the memory that it was learned from; empty at first hand


@dataclass
class Revocation:
    """What a `revoke` would do."""

    memories: list[Learned] = field(default_factory=list)  #: the live ones
    proposals: list[Proposal] = field(default_factory=list)
    conversations: set[str] = field(default_factory=set)  #: nothing more is captured from these


class _Write(NamedTuple):
    """A text that was written or proposed."""

    subject: Memory | Proposal
    at: int
    provenance: Provenance
    since: int  #: the earliest time at which it may have had such a text


class _Followers:
    """Finds the writes that were made after reading a memory, without a pass over all of them for each."""

    def __init__(self, writes: list[_Write]) -> None:
        self._by_conversation = defaultdict[str, list[_Write]](list)
        self._by_address = defaultdict[str, list[_Write]](list)
        for write in writes:
            self._by_conversation[write.provenance.conversation].append(write)
            for address in write.provenance.exposure or ():
                self._by_address[address].append(write)

    def of(self, memory: Memory, since: int, given: dict[str, int]) -> Iterator[_Write]:
        """*given* says when each conversation was shown *memory*. Those records expire, and a write's own do not."""
        for conversation, shown_at in given.items():
            yield from (write for write in self._by_conversation[conversation] if write.at >= shown_at)
        for write in self._by_address[LINK + memory.slug]:
            text = write.subject.content if isinstance(write.subject, Proposal) else write.subject
            if write.at >= since and (
                text is None or GLOBAL in (text.scope, memory.scope) or text.scope == memory.scope
            ):
                yield write


def plan(workspace: Workspace, *, source: str = "", conversation: str = "", direct: bool = False) -> Revocation:
    """Return what was learned from *source* or in *conversation*, in every project. *direct*: at first hand only."""
    writes, now = list(_writes(workspace, source)), workspace.store.now()
    with Activity(workspace.store) as activity:
        readings = Exposures(activity).readings() if source else []
        readers: dict[str, int] = {}
        for reading in sorted(readings, key=lambda each: -_credible(each.at, now)):
            if covers(source, reading.address):
                readers[reading.conversation] = _credible(reading.at, now)
        revocation = Revocation(conversations={*readers, *filter(None, [conversation])})
        waiting = deque((each, "") for each in writes if _first_hand(each, source, conversation, readers))
        learned: dict[int, Learned] = {}
        proposals: dict[int, Proposal] = {}
        followers = _Followers(writes)
        while waiting:
            (subject, _, provenance, since), through = waiting.popleft()
            at = _credible(since, now)
            revocation.conversations.update(filter(None, [provenance.conversation]))
            if isinstance(subject, Proposal):
                proposals[subject.id] = subject
            elif subject.id not in learned or at < learned[subject.id].at:
                learned[subject.id] = learned.get(subject.id, Learned(subject, at, through))._replace(at=at)
                if not direct:
                    given = {name: _credible(shown, now) for name, shown in _given(activity, subject, at).items()}
                    revocation.conversations.update(given)
                    waiting += ((each, subject.slug) for each in followers.of(subject, at, given))
    revocation.memories = [each for each in learned.values() if each.memory.state is State.LIVE]
    revocation.proposals = list(proposals.values())
    return revocation


def revoke(workspace: Workspace, revocation: Revocation, owner: Owner) -> list[Held]:
    """Carry out *revocation*, all of it or none. `quarantine release` brings a memory back, unapproved."""
    workspace.require_writable()
    store = workspace.store
    with store.transaction():
        for proposal in revocation.proposals:
            decisions.decline(workspace, proposal, owner)
        for name in revocation.conversations:
            progress.write(store, name, progress.read(store, name)._replace(revoked=True))
        return [decisions.suspend(workspace, each.memory, [REVOKED], owner) for each in revocation.memories]


def _writes(workspace: Workspace, source: str) -> Iterator[_Write]:
    """Yield the writes that can be traced. An earlier text counts too: a small edit does not make a memory clean."""
    for memory in workspace.store.memories.traceable(source):
        for each in reversed(writings(workspace, memory)):
            # A recap keeps no earlier texts, and is dated by its conversation: that covers all of its time.
            if each.provenance.source == RECAP:
                yield _Write(memory, max(each.at, workspace.store.now()), each.provenance, memory.created_at)
            else:
                yield _Write(memory, each.at, each.provenance, each.at)
    yield from (
        _Write(each, each.created_at, each.provenance, each.created_at) for each in workspace.store.proposals.waiting()
    )


def _first_hand(write: _Write, source: str, conversation: str, readers: dict[str, int]) -> bool:
    origin = write.provenance
    if conversation and origin.conversation == conversation:
        return True
    if not source:
        return False
    if origin.source == source or origin.source.startswith(f"{source}:"):
        return True
    if any(covers(source, address) for address in origin.exposure or ()):
        return True
    # A memory lists only so many addresses, and a client may show a fetch only afterwards, in its transcript.
    complete = origin.exposure is not None and len(origin.exposure) < MAX_ITEMS
    read_at = readers.get(origin.conversation)
    return read_at is not None and not complete and (origin.exposure is None or write.at >= read_at)


def _given(activity: Activity, memory: Memory, since: int) -> dict[str, int]:
    """Return when each conversation was first shown *memory* as it has been *since*."""
    injected = {each.conversation: each.at for each in activity.injections(memory_id=memory.id, since=since)}
    asked = Exposures(activity).lookups(memory.id, since)
    return {name: min(at, asked.get(name, at)) for name, at in (asked | injected).items() if name}


def _credible(at: int, now: int) -> int:
    """Return *at*, or 0 if it is in the future: a wrong clock gave it, so anything may have followed it."""
    return at if at <= now else 0
