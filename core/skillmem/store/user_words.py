"""Fingerprints of what the user typed in each conversation, so that the firewall can tell their words from others'."""

import zlib
from array import array
from itertools import pairwise

from skillmem.store.activity import Activity
from skillmem.store.exposure import KEPT_DAYS, words_of

#: A longer prompt is mostly pasted, and pasted text is not the user's own.
MAX_PROMPT_CHARS = 2_000
#: Fingerprints are short, so that many pairs of words share each one and a prompt cannot be read back from them.
_FINGERPRINT_MASK = (1 << 20) - 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS user_words (conversation TEXT, hashes BLOB, at INTEGER, UNIQUE (conversation, hashes));
CREATE INDEX IF NOT EXISTS user_words_by_time ON user_words (at);
"""


def record(activity: Activity, conversation: str, prompt: str, now: int) -> None:
    """Note that the user typed *prompt*, and delete the notes that have expired."""
    if len(prompt) > MAX_PROMPT_CHARS or not (hashes := _fingerprints(prompt)):
        return
    row = (conversation, array("I", sorted(hashes)).tobytes(), now)
    db = activity.db
    with db:
        db.execute(_SCHEMA).fetchall()
        db.execute("INSERT OR IGNORE INTO user_words VALUES (?, ?, ?)", row)
        db.execute("DELETE FROM user_words WHERE at < ?", (now - KEPT_DAYS * 86_400,))


class UserWords:
    """The prompts of one conversation."""

    def __init__(self, activity: Activity, conversation: str) -> None:
        query = "SELECT hashes FROM user_words WHERE conversation = ?"
        rows = activity.db.execute(query, (conversation,)) if activity.db.table_exists("main", "user_words") else ()
        self._prompts = [set(array("I", hashes)) for (hashes,) in rows]

    def include(self, text: str, share: float = 1) -> bool:
        """Whether one prompt has at least this *share* of the pairs of adjacent words in *text*."""
        wanted = _fingerprints(text)
        return bool(wanted) and any(len(wanted & prompt) >= share * len(wanted) for prompt in self._prompts)


def _fingerprints(text: str) -> set[int]:
    return {zlib.crc32(" ".join(pair).encode()) & _FINGERPRINT_MASK for pair in pairwise(words_of(text))}
