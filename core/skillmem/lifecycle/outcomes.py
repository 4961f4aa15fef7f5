"""Observe whether advice worked: it is given for a failed command, and then that command runs again."""

import hashlib
import json
import re
from collections.abc import Iterable

from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import EvidenceKind
from skillmem.memory import Memory, Origin
from skillmem.store import Store
from skillmem.store.activity import Activity
from skillmem.store.failed_commands import FailedCommands


def is_lesson(memory: Memory) -> bool:
    """Whether capture derived *memory* from a command that failed. Its title is then the whole advice."""
    return memory.provenance.source == "lesson" and memory.provenance.origin is Origin.DERIVED


class OutcomeTracker:
    """Tracks the failed commands of one conversation, and the advice that was given for them."""

    def __init__(self, store: Store, activity: Activity, conversation: str) -> None:
        self._store, self._conversation = store, conversation
        self._failed = FailedCommands(activity, conversation)

    def start(self, command: str, advice: Iterable[Memory]) -> None:
        """Start tracking *command*, which has failed. *advice* are the memories that the model has for it."""
        # What this conversation wrote itself proves nothing by being followed.
        ids = [memory.id for memory in advice if memory.provenance.conversation != self._conversation]
        self._failed.add(_hash(command), ids, self._store.now())

    def ran(self, command: str, *, failed: bool | None) -> None:
        """Record that *command* ran. It is either a tracked command's retry, or perhaps a step of some advice."""
        key, rows = _hash(command), self._failed.all()
        given = {memory_id: followed for tracked, memory_id, followed in rows if tracked == key}
        if not given:
            advice = self._store.memories.many({memory_id for _, memory_id, _ in rows}) if rows else []
            self._failed.mark_followed(memory.id for memory in advice if _advises(memory, command))
        elif failed is not None:
            # Of two that were given, the one whose command was run is judged. If neither's was, both are.
            judged = [memory_id for memory_id, followed in given.items() if followed] or list(given)
            if failed:
                self._failed.clear_followed(key)
            else:
                self._failed.remove(key)
            kind = EvidenceKind.FAILED if failed else EvidenceKind.FIXED
            for memory in self._store.memories.many(judged):
                # A lesson may say to run another command, and then this one is bound to fail again.
                if not (failed and is_lesson(memory) and not given[memory.id]):
                    evidence.record(self._store, memory, kind, self._conversation)


def _advises(memory: Memory, command: str) -> bool:
    """Whether *memory* names a program of *command* with its first argument."""
    text = " ".join((memory.title if is_lesson(memory) else memory.body[:20_000]).split())
    starts = (" ".join(part.split()[:2]) for part in re.split(r"[;&|\n]+", command[:2_000]))
    return any(" " in start and not start.startswith("cd ") and start in text for start in starts)


def _hash(command: str) -> str:
    return hashlib.sha256(json.dumps(command.split()).encode()).hexdigest()[:24]
