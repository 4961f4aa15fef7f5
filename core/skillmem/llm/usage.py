"""Count model calls and their tokens, and enforce the daily cap."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from skillmem.agents.readers import Answer, ReaderUnavailable
from skillmem.errors import BadInput
from skillmem.files import Lock, read_limited, replace_file
from skillmem.home import Home
from skillmem.llm.answers import TimedOut

DAY = 86_400
#: A clock that is this far past the last call, or is before it, has been set. So how much time passed is not known.
CLOCK_JUMP_SECONDS = 180 * DAY
_MAX_FILE_BYTES = 10_000_000


@dataclass
class Usage:
    calls: int = 0
    failures: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    capped_at: list[int] = field(default_factory=list)  #: when each recent call that counts toward the cap began
    last_failure: str = ""  #: empty once a later call has worked
    timed_out_at: int = 0

    def today(self, now: float) -> int:
        """Count the calls of the last 24 hours that the cap applies to."""
        return len(self.recent(now))

    def recent(self, now: float) -> list[int]:
        """Return when those calls began. After a jump of the clock they move with it, and count for a day at most."""
        gap = int(now) - max(self.capped_at, default=0)
        shift = 0 if 0 <= gap < CLOCK_JUMP_SECONDS else gap
        return [at + shift for at in self.capped_at if now - (at + shift) < DAY]

    def as_json(self, now: float) -> dict[str, int]:
        totals = {name: getattr(self, name) for name in ("calls", "failures", "input_tokens", "output_tokens")}
        return totals | {"calls_today": self.today(now)}


def usage(home: Home) -> Usage:
    """Read what recaps and the judge have used."""
    try:
        stored = json.loads(read_limited(_path(home), _MAX_FILE_BYTES))
        blank = asdict(Usage())
        used = Usage(**{name: stored[name] for name in blank if type(stored.get(name)) is type(blank[name])})
    except (OSError, ValueError, AttributeError, RecursionError, BadInput):
        return Usage()
    used.capped_at = [at for at in used.capped_at if type(at) is int]
    return used


def record_start(home: Home, now: float, cap: int | None) -> None:
    """Count a call before it is made, so that one that is killed counts too."""
    with _changing(home) as used:
        used.capped_at = used.recent(now)  # also for a call that is refused, or after a jump no time would ever pass
        allowed = cap is None or len(used.capped_at) < cap
        if allowed:
            used.calls += 1
            used.capped_at += [] if cap is None else [int(now)]
    if not allowed:
        raise ReaderUnavailable(f"The cap of {cap} model calls a day is reached (the setting recap.daily_cap).")


def record_answer(home: Home, answer: Answer) -> None:
    with _changing(home) as used:
        used.input_tokens += answer.input_tokens
        used.output_tokens += answer.output_tokens
        used.last_failure, used.timed_out_at = "", 0


def record_failure(home: Home, now: float, error: ReaderUnavailable) -> None:
    with _changing(home) as used:
        used.failures += 1
        used.last_failure, used.timed_out_at = str(error), int(now) if isinstance(error, TimedOut) else 0


@contextmanager
def _changing(home: Home) -> Iterator[Usage]:
    try:
        with Lock(home.state / "usage.lock"):
            used = usage(home)
            yield used
            replace_file(_path(home), json.dumps(asdict(used)).encode(), durable=False)
    except OSError as error:  # a call that cannot be counted cannot be capped
        raise ReaderUnavailable(f"Model calls cannot be counted in {home.state}: {error.strerror}.") from error


def _path(home: Home) -> Path:
    return home.state / "usage.json"
