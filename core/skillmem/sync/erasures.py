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


def receive(item: SyncItem) -> bool:
    """Carry out the remote's erasure of this memory, once. Returns whether the memory is now gone from the store.

    Anyone who can push can make a key. So unless the key is accepted for every project, as the owner's own are, only
    an unapproved copy that came wholly from this remote is erased. Any other is retired, like any removal.
    """
    key, erasure = _read(item)
    done, memory = Erasures(item.store), item.memory
    if erasure is None or done.is_done(erasure.id, key):
        return False
    if memory is None or not _has_text(item, memory, erasure):
        done.mark_done(erasure.id, key)
        return False
    if not item.workspace.approvals.keys.accepts(key, GLOBAL) and not _is_plain_copy(item, memory):
        return False
    done.mark_done(erasure.id, key)
    item.received = item.context.erased = True
    if item.live and _remote_fingerprint(item) == fingerprint_of(item.live):  # it was written anew since
        erasing.remove_versions(item.store, memory, erasure.fingerprints)
        return False
    author = Author(Provenance(Origin.IMPORTED, source=item.context.source), importing=True)
    erasing.remove(item.workspace, memory, author, to_send=False)
    item.reload()
    return True


def send(item: SyncItem) -> None:
    """Add this store's erasure to what is sent, and delete the other texts that the remote keeps of the memory."""
    erasure = Erasures(item.store).to_send(item.subject)
    removed = item.key.path(REMOVED) in item.writes or (item.blob(REMOVED) and not item.blob(TEXT))
    replaced = item.live and not item.context.remote.team and TEXT in item.parts
    if erasure is None or not (removed or replaced) or not item.shared:
        return
    if item.context.remote.team and item.memory is not None:
        return
    there = _read(item)[1]
    if there and there.id == erasure.id:
        item.context.state.set(f"erasure {erasure.id}", True)
    if there and item.context.state.get(f"erasure {erasure.id}"):
        return  # it was sent before, and may since have been replaced by a later one
    fingerprints = dict.fromkeys(erasure.fingerprints + (there.fingerprints if there else ()))
    about = [item.key.path(), erasure.id, *list(fingerprints)[:_MAX_FINGERPRINTS]]
    statement = Statement.signed(StatementKind.ERASED, about, item.workspace.approvals.keys.sync_key())
    item.writes[item.key.path(ERASED)] = statement.encode()
    for part in [] if item.live else item.present(RIVAL) + item.present(SIDE_FILE):
        item.delete(part)


def _read(item: SyncItem) -> tuple[str, Erasure | None]:
    """Return the remote's erasure of this memory, and the key that signed it."""
    with suppress(BadInput):
        found = Statement.verified(item.read(ERASED))
        hashes = found and re.fullmatch("[0-9a-f]{32}( [0-9a-f]{20})+", " ".join(found.about[1:]))
        if found and hashes and found.says is StatementKind.ERASED and found.about[0] == item.key.path():
            return found.key, Erasure(found.about[1], found.about[2:])
    return "", None


def _has_text(item: SyncItem, memory: Memory, erasure: Erasure) -> bool:
    texts = [memory, *(each.content for each in item.store.memories.history(memory))]
    return any(fingerprint_of(each) in erasure.fingerprints for each in texts)


def _is_plain_copy(item: SyncItem, memory: Memory) -> bool:
    sources = {memory.provenance.source, *(each.provenance.source for each in item.store.memories.history(memory))}
    waiting = item.store.proposals.exists(memory)
    return sources == {item.context.source} and not waiting and not item.workspace.approvals.stored(memory)


def _remote_fingerprint(item: SyncItem) -> str | None:
    with suppress(BadInput):
        return fingerprint_of(item.document(TEXT).content)
    return None
