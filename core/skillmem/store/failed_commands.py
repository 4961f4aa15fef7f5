"""The activity database's `on_trial` table: failed commands, and the memories that were given for each."""

from __future__ import annotations

from collections.abc import Iterable

from skillmem.store.activity import Activity


class FailedCommands:
    """The rows of one conversation. A command is named by its hash."""

    def __init__(self, activity: Activity, conversation: str) -> None:
        self._db, self._conversation = activity.db, conversation

    def add(self, command: str, memory_ids: Iterable[int], at: int) -> None:
        rows = [(self._conversation, command, memory_id, at) for memory_id in memory_ids]
        self._db.executemany("INSERT OR IGNORE INTO on_trial VALUES (?, ?, ?, 0, ?)", rows)

    def all(self) -> list[tuple[str, int, int]]:
        """Return each row's command, its memory's id, and whether that memory's advice was followed."""
        query = "SELECT command, memory_id, followed FROM on_trial WHERE conversation = ?"
        return list(self._db.execute(query, (self._conversation,)))

    def mark_followed(self, memory_ids: Iterable[int]) -> None:
        rows = [(self._conversation, memory_id) for memory_id in memory_ids]
        self._db.executemany("UPDATE on_trial SET followed = 1 WHERE conversation = ? AND memory_id = ?", rows)

    def clear_followed(self, command: str) -> None:
        query = "UPDATE on_trial SET followed = 0 WHERE conversation = ? AND command = ?"
        self._db.execute(query, (self._conversation, command))

    def remove(self, command: str) -> None:
        self._db.execute("DELETE FROM on_trial WHERE conversation = ? AND command = ?", (self._conversation, command))
