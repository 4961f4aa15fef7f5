"""Read `--since` and `--until`: dates, weekdays and ages, in local time."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from skillmem.errors import BadInput

#: For help texts and errors.
FORMS = "2026-03-31, 2026-03-31T14:00, today, yesterday, tuesday, last week, or an age such as 12h, 3d or 2w"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_AGE = r"(\d{1,6}) ?(min|minutes?|h|hours?|d|days?|w|weeks?)(?: ago)?"
_UNIT_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class Period(NamedTuple):
    """Unix times. *since* is included and *until* is not. None leaves that end open."""

    since: int | None = None
    until: int | None = None


def parse_period(since: str | None, until: str | None, now: int) -> Period:
    """Parse a period. Both end days are included, so `tuesday` to `tuesday` is all of that day."""
    end = _span("until", until, now)[1] if until else None
    start = _span("since", since, now)[0] if since else None
    if since and start is not None and end is not None and start >= end:
        if _weekday(since.strip().lower()) is None:
            raise BadInput(f"The period is empty: since ({_show(start)}) is not before until ({_show(end)}).")
        start = _span("since", since, end - 1)[0]  # on a Wednesday, monday to friday is last week's
    return Period(start, end)


def _span(name: str, text: str, now: int) -> tuple[int, int]:
    """When the time that *text* names begins and ends."""
    words = " ".join(text.lower().split())
    if age := re.fullmatch(_AGE, words):
        moment = max(now - int(age[1]) * _UNIT_SECONDS[age[2][0]], 0)
        return moment, moment
    try:
        if days := _days(words, date.fromtimestamp(now)):
            first, count = days
            return _midnight(first), _midnight(first + timedelta(count))
        moment = int(datetime.fromisoformat(words.upper()).timestamp())
    except (ValueError, OverflowError, OSError) as error:
        raise BadInput(f"{name} cannot be {text[:40]!r}. Give a real date or time as {FORMS}.") from error
    return moment, moment


def _days(words: str, today: date) -> tuple[date, int] | None:
    """The first of the days that *words* names, and how many they are."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d|\d{8}", words):
        return date.fromisoformat(words), 1
    if words in ("today", "yesterday"):
        return today - timedelta(words == "yesterday"), 1
    if words in ("this week", "last week"):
        return today - timedelta(today.weekday() + 7 * (words == "last week")), 7
    if (weekday := _weekday(words.removeprefix("last "))) is not None:
        back = (today.weekday() - weekday) % 7
        return today - timedelta(back or 7 * words.startswith("last ")), 1
    return None


def _weekday(word: str) -> int | None:
    return next((number for number, name in enumerate(_WEEKDAYS) if len(word) >= 3 and name.startswith(word)), None)


def _midnight(day: date) -> int:
    return int(datetime.combine(day, time()).timestamp())


def _show(moment: int) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M}"
