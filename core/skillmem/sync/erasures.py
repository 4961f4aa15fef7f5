"""Pass an erasure on to the owner's other stores. It is a signed file beside the removal, and holds only hashes."""

from __future__ import annotations

import re
from contextlib import suppress

from skillmem.errors import BadInput
from skillmem.memory import GLOBAL, Memory, Origin, Provenance
from skillmem.store.erasures import Erasure, Erasures
from skillmem.sync.documents import fingerprint_of
from skillmem.sync.items import SyncItem
from skillmem.sync.layout import ERASED, REMOVED, RIVAL, SIDE_FILE, TEXT
from skillmem.trust.statements import Statement, StatementKind
from skillmem.write import erasing
from skillmem.write.author import Author

#: So that the file stays within `layout.MAX_RECORD_BYTES`.
_MAX_FINGERPRINTS = 500


def receive(entry: SyncItem) -> bool:
    """Carry out the remote's erasure of this memory, once. Returns whether the memory is now gone from the store.

    Anyone who can push can make a key. So unless the key is accepted for every project, as the owner's own are, only
    an unapproved copy that came wholly from this remote is erased. Any other is retired, like any removal.
    """
    key, erasure = _read(entry)
    done, memory = Erasures(entry.store), entry.memory
    if erasure is None or done.is_done(erasure.id, key):
        return False
    if memory is None or not _has_text(entry, memory, erasure):
        done.mark_done(erasure.id, key)
        return False
    if not entry.workspace.approvals.keys.accepts(key, GLOBAL) and not _is_plain_copy(entry, memory):
        return False
    done.mark_done(erasure.id, key)
    entry.received = entry.link.erased = True
    if entry.live and _remote_fingerprint(entry) == fingerprint_of(entry.live):  # it was written anew since
        erasing.remove_versions(entry.store, memory, erasure.fingerprints)
        return False
    author = Author(Provenance(Origin.IMPORTED, source=entry.link.source), importing=True)
    erasing.remove(entry.workspace, memory, author, to_send=False)
    entry.reload()
    return True


def send(entry: SyncItem) -> None:
    """Add this store's erasure to what is sent, and delete the other texts that the remote keeps of the memory."""
    erasure = Erasures(entry.store).to_send(entry.subject)
    removed = entry.key.path(REMOVED) in entry.writes or (entry.blob(REMOVED) and not entry.blob(TEXT))
    replaced = entry.live and not entry.link.remote.team and TEXT in entry.parts
    if erasure is None or not (removed or replaced) or not entry.shared:
        return
    if entry.link.remote.team and entry.memory is not None:
        return
    there = _read(entry)[1]
    if there and there.id == erasure.id:
        entry.link.state.set(f"erasure {erasure.id}", True)
    if there and entry.link.state.get(f"erasure {erasure.id}"):
        return  # it is there, or a later one has taken its place
    fingerprints = dict.fromkeys(erasure.fingerprints + (there.fingerprints if there else ()))
    about = [entry.key.path(), erasure.id, *list(fingerprints)[:_MAX_FINGERPRINTS]]
    statement = Statement.signed(StatementKind.ERASED, about, entry.workspace.approvals.keys.deputy())
    entry.writes[entry.key.path(ERASED)] = statement.encode()
    for part in [] if entry.live else entry.present(RIVAL) + entry.present(SIDE_FILE):
        entry.delete(part)


def _read(entry: SyncItem) -> tuple[str, Erasure | None]:
    """Return the remote's erasure of this memory, and the key that signed it."""
    with suppress(BadInput):
        found = Statement.verified(entry.read(ERASED))
        hashes = found and re.fullmatch("[0-9a-f]{32}( [0-9a-f]{20})+", " ".join(found.about[1:]))
        if found and hashes and found.says is StatementKind.ERASED and found.about[0] == entry.key.path():
            return found.key, Erasure(found.about[1], found.about[2:])
    return "", None


def _has_text(entry: SyncItem, memory: Memory, erasure: Erasure) -> bool:
    texts = [memory, *(each.content for each in entry.store.memories.history(memory))]
    return any(fingerprint_of(each) in erasure.fingerprints for each in texts)


def _is_plain_copy(entry: SyncItem, memory: Memory) -> bool:
    sources = {memory.provenance.source, *(each.provenance.source for each in entry.store.memories.history(memory))}
    waiting = entry.store.proposals.exists(memory)
    return sources == {entry.link.source} and not waiting and not entry.workspace.approvals.stored(memory)


def _remote_fingerprint(entry: SyncItem) -> str | None:
    with suppress(BadInput):
        return fingerprint_of(entry.document(TEXT).content)
    return None
