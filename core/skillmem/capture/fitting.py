"""Shorten the record of a conversation until it fits a small model. What matters least to a summary goes first."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator

from skillmem.capture.cleaning import shortened

#: In a record, only the first line of an entry starts at the margin.
_ENTRY_START = re.compile(r"\n(?=\S)")
_ALWAYS_KEPT = re.compile(r"USER:|DECLINED|\[…\]|\w+ \(failed\):")
_ENTRY_CHAR_LIMITS = (1200, 700, 400)
_GAP = "[…]"


def fit_record(record: str, fits: Callable[[str], bool]) -> str:
    """Return the fullest form of *record* that *fits*, or the shortest form if none does."""
    entries: list[str] = []
    for entries in _shorter_forms(_ENTRY_START.split(record)):
        if fits(text := "\n".join(entries)):
            return text
    first, *rest = entries

    def without_oldest(count: int) -> str:
        return "\n".join([first, _GAP, *rest[count:]])

    return without_oldest(bisect_left(range(len(rest)), True, key=lambda count: fits(without_oldest(count))))


def _shorter_forms(entries: list[str]) -> Iterator[list[str]]:
    yield entries
    entries = [each if _is_kept(each) or _is_answer(each) else each.partition("\n")[0] for each in entries]
    yield entries  # without the output of the calls that worked
    entries = [each for each in entries if _is_kept(each) or _is_answer(each) or each.startswith("EDIT")]
    yield entries
    talk = [each for each in entries if not each.startswith("EDIT")]
    following = zip(talk, [*talk[1:], "USER:"], strict=False)
    entries = [each for each, after in following if _is_kept(each) or after.startswith("USER:")] or entries
    yield entries  # requests, failures, and the answer that closes each turn
    for limit in _ENTRY_CHAR_LIMITS:
        # On one line: a cut could otherwise leave quoted text at the margin, where it would pass for the user's.
        yield [shortened(" ".join(each.split()), limit) for each in entries]


def _is_kept(entry: str) -> bool:
    return bool(_ALWAYS_KEPT.match(entry))


def _is_answer(entry: str) -> bool:
    return entry.startswith("AGENT:")
