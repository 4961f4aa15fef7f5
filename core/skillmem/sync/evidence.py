"""Sync usage evidence. Each key writes its own file for each memory, so files never conflict."""

from __future__ import annotations

import hashlib
import re
from contextlib import suppress

from skillmem.errors import BadInput
from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import Evidence, EvidenceKind
from skillmem.memory import Memory
from skillmem.sync.items import SyncItem
from skillmem.sync.layout import EVIDENCE
from skillmem.trust.keys import fingerprint
from skillmem.trust.statements import Statement, StatementKind
from skillmem.write import importing

#: A file has the latest pieces, up to this many.
MAX_EVIDENCE_PER_FILE = 200
#: Once a memory has this many pieces, only accepted keys add more. Each recall of it reads them all.
MAX_EVIDENCE_PER_MEMORY = 5000
#: The id prefix of evidence from another key. Only our own evidence is sent.
FOREIGN = "sync-"

_LINE = re.compile(r"([0-9a-f]{24}) ([a-z]+) ([0-9]{1,12}) ([0-9a-f]{24})")
_LOSSES = (EvidenceKind.FAILED, EvidenceKind.FAULTED, EvidenceKind.BLAMED)
_USES = (EvidenceKind.USED, EvidenceKind.RELEVANT)


def own_part(key: str | None) -> str:
    return f"{EVIDENCE}{fingerprint(key or '')[:16]}.json"


def downgrade_untrusted(kind: EvidenceKind, *, accepted: bool, approved: bool) -> EvidenceKind:
    """Downgrade evidence from a key that is not accepted, so that it cannot suppress an approved memory."""
    if accepted or kind in (EvidenceKind.PRAISED, EvidenceKind.RELEVANT):
        return kind
    if kind in _LOSSES:
        return EvidenceKind.BLAMED
    if kind in (EvidenceKind.FIXED, EvidenceKind.CONFIRMED):
        return EvidenceKind.PRAISED if approved else EvidenceKind.FIXED
    return EvidenceKind.USED


def exchange(item: SyncItem) -> None:
    """Receive and send the evidence of a memory that both sides have."""
    memory, keys = item.live, item.workspace.approvals.keys
    assert memory
    for part in item.present(EVIDENCE):
        if not item.parts[part].taken:
            _receive(item, memory, *_read(item, part))
            item.context.state.take(item.key.path(part))
    ours = [each for each in evidence.about(item.store, memory) if not each.id.startswith(FOREIGN)]
    lines = {
        each.id: " ".join(map(str, each))
        for each in sorted(ours, key=lambda each: (each.at, each.id))[-MAX_EVIDENCE_PER_FILE:]
    }
    lines = {name: line for name, line in lines.items() if _LINE.fullmatch(line)}
    remote = item.context.remote
    # A plain use is not worth a push that a whole team has to fetch. It is sent with the next other evidence.
    worth_sending = {each.id for each in ours if each.id in lines and not (remote.team and each.kind in _USES)}
    if worth_sending and not remote.receive_only and not remote.pull_requests:
        key, sent = _read(item, own_part(keys.public))
        if key != keys.public or worth_sending - {each.id for each in sent}:
            deputy = keys.sync_key()
            statement = Statement.signed(StatementKind.EVIDENCE, [item.key.path(), *lines.values()], deputy)
            item.writes[item.key.path(own_part(deputy.key))] = statement.encode()


def _read(item: SyncItem, part: str) -> tuple[str, list[Evidence]]:
    """Return the key that signed the file *part*, and its evidence. An invalid file has none."""
    with suppress(BadInput):
        found = Statement.verified(item.read(part))
        if found and found.says is StatementKind.EVIDENCE and found.about[0] == item.key.path():
            lines = filter(None, map(_LINE.fullmatch, found.about[1 : MAX_EVIDENCE_PER_FILE + 1]))
            known = (line for line in lines if line[2].upper() in EvidenceKind.__members__)
            return found.key, [Evidence(line[1], EvidenceKind(line[2]), int(line[3]), line[4]) for line in known]
    return "", []


def _receive(item: SyncItem, memory: Memory, key: str, pieces: list[Evidence]) -> None:
    keys, store = item.workspace.approvals.keys, item.store
    if key != keys.public:
        accepted, approved = keys.accepts(key, memory.scope), item.workspace.approved(memory)

        def scoped_id(name: str) -> str:
            """Hash an id with the key, so that no key can overwrite another's evidence or conversation."""
            return hashlib.sha256(f"{key} {memory.id} {name}".encode()).hexdigest()[:24]

        pieces = [
            Evidence(
                FOREIGN + scoped_id(each.id),
                downgrade_untrusted(each.kind, accepted=accepted, approved=approved),
                min(each.at, store.now()),
                scoped_id(each.conversation),
            )
            for each in pieces
        ]
        # How much they count changes when the key is accepted or revoked.
        importing.revalue_evidence(item.workspace, pieces)
        kept = store.evidence.count(memory.id)
        if not accepted and kept >= MAX_EVIDENCE_PER_MEMORY:
            return
    importing.add_evidence(item.workspace, memory, pieces)
