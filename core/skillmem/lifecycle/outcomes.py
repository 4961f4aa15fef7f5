"""Observe whether advice worked: it is given for a failed command, and then that command runs again."""

import hashlib
import json
import re
from collections.abc import Iterable

from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import EvidenceKind
from skillmem.memory import Memory
from skillmem.store import Store
from skillmem.store.activity import Activity


class OutcomeTracker:
    """Tracks the failed commands of one conversation, and the advice that was given for them."""

    def __init__(self, store: Store, activity: Activity, conversation: str) -> None:
        self._store, self._db, self._conversation = store, activity.db, conversation

    def start(self, command: str, advice: Iterable[Memory]) -> None:
        """Start tracking *command*, which has failed. *advice* are the memories that the model has for it."""
        # What this conversation wrote itself proves nothing by being followed.
        ids = [memory.id for memory in advice if memory.provenance.conversation != self._conversation]
        rows = [(self._conversation, _hash(command), memory_id, self._store.now()) for memory_id in ids]
        self._db.executemany("INSERT OR IGNORE INTO on_trial VALUES (?, ?, ?, 0, ?)", rows)

    def ran(self, command: str, *, failed: bool | None) -> None:
        """Record that *command* ran. It is either a tracked command's retry, or perhaps a step of some advice."""
        key = self._conversation, _hash(command)
        rows = list(
            self._db.execute("SELECT command, memory_id, followed FROM on_trial WHERE conversation = ?", key[:1])
        )
        tried = {memory_id: followed for trial, memory_id, followed in rows if trial == key[1]}
        if not tried:
            advice = self._store.memories.many({memory_id for _, memory_id, _ in rows}) if rows else []
            steps = [(self._conversation, memory.id) for memory in advice if _advises(memory, command)]
            self._db.executemany("UPDATE on_trial SET followed = 1 WHERE conversation = ? AND memory_id = ?", steps)
        elif failed is not None:
            # Of two that were given, the one whose command was run is judged. If neither's was, both are.
            judged = [memory_id for memory_id, followed in tried.items() if followed] or list(tried)
            verb = "UPDATE on_trial SET followed = 0" if failed else "DELETE FROM on_trial"
            self._db.execute(f"{verb} WHERE conversation = ? AND command = ?", key)
            for memory in self._store.memories.many(judged):
                evidence.record(
                    self._store, memory, EvidenceKind.FAILED if failed else EvidenceKind.FIXED, self._conversation
                )


def _advises(memory: Memory, command: str) -> bool:
    """Whether *memory* names a program of *command* with its first argument."""
    text = " ".join(memory.body[:20_000].split())
    starts = (" ".join(part.split()[:2]) for part in re.split(r"[;&|\n]+", command[:2_000]))
    return any(" " in start and not start.startswith("cd ") and start in text for start in starts)


def _hash(command: str) -> str:
    return hashlib.sha256(json.dumps(command.split()).encode()).hexdigest()[:24]
