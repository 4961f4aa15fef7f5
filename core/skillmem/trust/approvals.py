"""Approvals: signatures over a memory's digest, checked on every read."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from skillmem.memory import GLOBAL, Content, Memory, Scope, State
from skillmem.store import Store
from skillmem.store.journal import JournalEvent, subject_of
from skillmem.trust.keys import Keyring, Signer, fingerprint, verifies
from skillmem.trust.ledger import ApprovalLedger

#: The latest time that a synced document can state.
_MAX_TIMESTAMP = 10**12 - 1


class Approval(NamedTuple):
    id: str
    scope: Scope  #: as signed. Another machine may know the same project by another id
    digest: str
    key: str
    signed_at: int
    signature: str

    @property
    def message(self) -> bytes:
        return json.dumps(["skillmem-approval-1", self.id, self.digest, self.signed_at]).encode()

    def signs(self, content: Content) -> bool:
        """Verify the signature over *content*. This does not check whose key it is, or that it was not withdrawn."""
        return (
            (self.scope == GLOBAL) == (content.scope == GLOBAL)
            and self.digest == replace(content, scope=self.scope).digest
            and verifies(self.key, self.signature, self.message)
        )


class Approvals:
    """The approvals in one store. Call the methods that change them inside a transaction."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._store_id = store.meta("store_id")
        self.keys = Keyring(store.home)
        self.ledger = ApprovalLedger(store.home)
        self._spared: frozenset[str] = frozenset()

    def stored(self, memory: Memory) -> list[Approval]:
        """Return the approval rows of *memory*, unchecked."""
        return list(map(Approval._make, self._store.approvals.of(memory.id)))

    def valid(self, memory: Memory) -> Approval | None:
        """Return the valid approval of exactly this text, if there is one."""
        return next((approval for approval in self.stored(memory) if self.flaw(approval, memory) is None), None)

    def flaw(self, approval: Approval, memory: Memory) -> str | None:
        """Return why *approval* does not count for *memory*, or None if it does."""
        if approval.id in self.ledger.withdrawn() or memory.state is not State.LIVE:
            return "its approval was withdrawn"
        if not approval.signs(memory):
            return "its text or its approval was changed after it was approved"
        if not self.keys.accepts(approval.key, memory.scope):
            return "its approval is signed by a key that is not accepted here"
        if approval.id not in self.ledger.standing(self._subject(memory)):
            return "its approval was not granted for this memory"
        return None

    def grant(self, memory: Memory, signer: Signer, route: str) -> Approval:
        """Sign *memory* as it stands. *route* says where the owner did so."""
        at = self._signing_time(memory)
        unsigned = Approval(os.urandom(16).hex(), memory.scope, memory.digest, signer.public, at, "")
        approval = unsigned._replace(signature=signer.sign(unsigned.message))
        self.record(memory, approval, route)
        return approval

    def record(self, memory: Memory, approval: Approval, route: str) -> None:
        """Keep a signature. It counts only while it passes every check in `flaw`."""
        self.ledger.grant(approval.id, self._subject(memory))
        self._store.approvals.add(memory.id, approval)
        detail: dict[str, object] = {"approval": approval.id, "key": fingerprint(approval.key), "route": route}
        if approval.signed_at > self._store.now():
            detail["signed_at"] = approval.signed_at
        self._store.journal.append(JournalEvent.APPROVED, subject_of(memory), memory.digest, "owner", **detail)

    @contextmanager
    def sparing(self, ids: Iterable[str]) -> Iterator[None]:
        """Within this block, `withdraw` leaves *ids* alone unless the store has them: they sign a later text.

        The ledger is written first, so after a crash it already grants the approval that a sync brings again.
        """
        before, self._spared = self._spared, frozenset(ids)
        try:
            yield
        finally:
            self._spared = before

    def withdraw(self, memory: Memory, *, stored_only: bool = False) -> None:
        """Withdraw every approval of *memory* permanently, even one whose row was removed to be put back later.

        *stored_only* is for a restored row, which is older than the ledger and must not end a later text's approval.
        """
        strays = set() if stored_only else self.ledger.standing(self._subject(memory)) - self._spared
        ids = sorted({approval.id for approval in self.stored(memory)} | strays)
        if ids:
            self.ledger.withdraw(ids)
            self._store.approvals.delete_of(memory.id)
            self._store.journal.append(JournalEvent.WITHDRAWN, subject_of(memory), memory.digest, approvals=ids)

    def _signing_time(self, memory: Memory) -> int:
        """Return the time to sign with: now, or just after the last approval if a clock is wrong.

        Sync compares these.
        """
        entries = self._store.journal.entries(subject=subject_of(memory))
        earlier = [
            entry.details.get("signed_at", entry.at) for entry in entries if entry.event == JournalEvent.APPROVED
        ]
        return min(max([self._store.now(), *(at + 1 for at in earlier if isinstance(at, int))]), _MAX_TIMESTAMP)

    def _subject(self, memory: Memory) -> str:
        return f"{self._store_id}:{subject_of(memory)}"
