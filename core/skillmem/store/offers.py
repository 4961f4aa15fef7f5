"""The activity database's record of approvals that were offered in a chat. It holds each code as a hash."""

import json
from typing import NamedTuple

from skillmem.store.activity import Activity


class OfferRow(NamedTuple):
    at: int
    binding: str  #: all that the code decides
    memory_id: int
    proposal_id: int | None


class OfferCodes:
    """The offers of one conversation."""

    def __init__(self, activity: Activity, conversation: str) -> None:
        self._db, self._conversation = activity.db, conversation

    def add(self, binding: str, memory_id: int, proposal_id: int | None, code_hash: str, at: int) -> None:
        """Record an offer. *code_hash* is empty for one that was made without a code."""
        row = (self._conversation, binding, memory_id, proposal_id, code_hash, 0, at)
        self._db.execute("INSERT OR REPLACE INTO offers VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def was_offered(self, binding: str) -> bool:
        query = "SELECT 1 FROM offers WHERE conversation = ? AND digest = ?"
        return bool(self._db.execute(query, (self._conversation, binding)).get)

    def was_offered_anywhere(self, binding: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM offers WHERE digest = ? LIMIT 1", (binding,)).get)

    def any_open(self) -> bool:
        query = "SELECT 1 FROM offers WHERE conversation = ? AND code != '' LIMIT 1"
        return bool(self._db.execute(query, (self._conversation,)).get)

    def cancel(self, code_hashes: list[str]) -> None:
        """Forget every offer about the memories that these codes are for."""
        if code_hashes:
            self._db.execute(
                """DELETE FROM offers WHERE conversation = ?1 AND memory_id IN (
                   SELECT memory_id FROM offers
                   WHERE conversation = ?1 AND code IN (SELECT value FROM json_each(?2)))""",
                (self._conversation, json.dumps(code_hashes)),
            )

    def spend(self, code_hash: str, max_guesses: int) -> OfferRow | None:
        """Use up a code, and return its offer. None if there is none, or too many wrong codes came before."""
        rows = self._db.execute(
            """UPDATE offers SET code = '' WHERE conversation = ? AND code = ? AND guesses < ?
               RETURNING at, digest, memory_id, proposal_id""",
            (self._conversation, code_hash, max_guesses),
        ).fetchall()
        return OfferRow._make(rows[0]) if rows else None

    def count_guess(self) -> None:
        self._db.execute("UPDATE offers SET guesses = guesses + 1 WHERE conversation = ?", (self._conversation,))
