"""Which conversations are owed a recap, and when a worker may be started for one."""

import os
from pathlib import Path

from skillmem.capture.exposure import storable
from skillmem.store.exposure import Exposures


class Requests:
    """Each claim is one statement, so of two hooks that run at once, one starts a worker."""

    def __init__(self, exposures: Exposures) -> None:
        self._db = exposures.db

    def owe(self, conversation: str, transcript: Path | None) -> None:
        self._db.execute(
            """INSERT INTO recap_requests VALUES (?1, ?2, 1, 0, NULL)
               ON CONFLICT DO UPDATE SET owed = 1, transcript = iif(?2 = '', transcript, ?2)""",
            (conversation, storable(transcript or "")),
        )

    def claim(self, conversation: str, now: int, interval: int) -> bool:
        """After a turn: true once in each *interval*."""
        query = """UPDATE recap_requests SET started_at = ?2, size = NULL
                   WHERE conversation = ?1 AND abs(?2 - started_at) >= ?3"""
        self._db.execute(query, (conversation, now, interval))
        return bool(self._db.changes())

    def claim_last(self, conversation: str, now: int, transcript: Path | None) -> bool:
        """At the end, whatever the interval. A client may announce the end several times."""
        size = os.path.getsize(transcript) if transcript and os.path.isfile(transcript) else -now // 60
        query = "UPDATE recap_requests SET started_at = ?2, size = ?3 WHERE conversation = ?1 AND size IS NOT ?3"
        self._db.execute(query, (conversation, now, size))
        return bool(self._db.changes())

    def abandoned(self, agent: str, root: str, before: int) -> list[str]:
        """Conversations of *agent* in *root* whose last turns were never summarised: their end was not announced."""
        query = """SELECT conversation FROM recap_requests JOIN conversations USING (conversation)
                   WHERE owed AND agent = ? AND root = ? AND at <= ? ORDER BY at DESC LIMIT 2"""
        return [conversation for (conversation,) in self._db.execute(query, (agent, root, before))]

    def take(self, conversation: str) -> str | None:
        """For the worker: the transcript's path, which may be empty. None if no recap is owed."""
        query = "UPDATE recap_requests SET owed = 0 WHERE conversation = ? AND owed RETURNING transcript"
        return next((str(path) for (path,) in self._db.execute(query, (conversation,)).fetchall()), None)
