"""Track which conversations are owed a recap, and when a worker may be started for one."""

import os
from pathlib import Path

from skillmem.store.exposure import Exposures
from skillmem.text import replace_surrogates

#: Values of the column `owed`. A recap that a worker has taken is still owed, since the worker may be killed.
_SETTLED, _OWED, _TAKEN = 0, 1, 2


class RecapRequests:
    """The requests for recaps. Each claim is one statement, so of two concurrent hooks only one starts a worker."""

    def __init__(self, exposures: Exposures) -> None:
        self._db = exposures.db

    def owe(self, conversation: str, transcript: Path | None) -> None:
        self._db.execute(
            """INSERT INTO recap_requests VALUES (?1, ?2, ?3, 0, NULL)
               ON CONFLICT DO UPDATE SET owed = ?3, transcript = iif(?2 = '', transcript, ?2)""",
            (conversation, replace_surrogates(str(transcript or "")), _OWED),
        )

    def claim(self, conversation: str, now: int, interval: int) -> bool:
        """Claim a worker after a turn. This succeeds once in each *interval*."""
        query = """UPDATE recap_requests SET started_at = ?2, size = NULL
                   WHERE conversation = ?1 AND abs(?2 - started_at) >= ?3"""
        self._db.execute(query, (conversation, now, interval))
        return bool(self._db.changes())

    def claim_last(self, conversation: str, now: int, transcript: Path | None) -> bool:
        """Claim a worker at the end, whatever the interval. A client may announce the end several times."""
        try:
            size = os.path.getsize(transcript or "")
        except (OSError, ValueError):  # with no file to tell one end from the next, once a minute
            size = -now // 60
        query = "UPDATE recap_requests SET started_at = ?2, size = ?3 WHERE conversation = ?1 AND size IS NOT ?3"
        self._db.execute(query, (conversation, now, size))
        return bool(self._db.changes())

    def abandoned(self, agent: str, root: str, now: int, quiet: int) -> list[str]:
        """Return the conversations of *agent* in *root* that are owed a recap and were silent for *quiet* seconds."""
        query = """SELECT conversation FROM recap_requests JOIN conversations USING (conversation)
                   WHERE owed AND agent = ? AND root = ? AND abs(? - at) >= ? ORDER BY at DESC LIMIT 2"""
        return [conversation for (conversation,) in self._db.execute(query, (agent, root, now, quiet))]

    def take(self, conversation: str) -> str | None:
        """Start the work, and return the transcript's path, which may be empty. None if no recap is owed."""
        query = "UPDATE recap_requests SET owed = ? WHERE conversation = ? AND owed RETURNING transcript"
        return next((str(path) for (path,) in self._db.execute(query, (_TAKEN, conversation)).fetchall()), None)

    def settle(self, conversation: str) -> None:
        """Record that the worker has finished. A turn that ended while it worked is owed still."""
        query = "UPDATE recap_requests SET owed = ? WHERE conversation = ? AND owed = ?"
        self._db.execute(query, (_SETTLED, conversation, _TAKEN))
