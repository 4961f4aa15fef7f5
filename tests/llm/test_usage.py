from contextlib import suppress

import pytest

from skillmem.llm import usage
from skillmem.llm.answers import ReaderUnavailable
from skillmem.llm.usage import DAY

NOW, YEAR, CAP = 1_800_000_000, 365 * DAY, 2
JUMPS = {"ever forward": [1, 2, 3, 4], "ever back": [-1, -2, -3, -4], "to and fro": [5, 0, -5, 0]}


def calls_made(home, times):
    """Try more calls than the cap allows at each of *times*. Returns how many were ever made."""
    for now in times:
        for _ in range(CAP + 1):
            with suppress(ReaderUnavailable):
                usage.record_start(home, now, CAP)
    return usage.usage(home).calls


@pytest.mark.parametrize("years", JUMPS.values(), ids=JUMPS)
def test_a_clock_that_jumps_neither_lifts_the_cap_nor_holds_it_past_a_day(sandbox, years):
    times = [NOW + each * YEAR for each in (0, *years)]
    assert calls_made(sandbox.home, times) == CAP
    assert calls_made(sandbox.home, [times[-1] + DAY - 1]) == CAP
    assert calls_made(sandbox.home, [times[-1] + DAY]) == 2 * CAP


def test_control_if_jumps_counted_as_time_each_would_lift_the_cap(sandbox, monkeypatch):
    monkeypatch.setattr(usage, "CLOCK_JUMP_SECONDS", 100 * YEAR)
    assert calls_made(sandbox.home, [NOW + each * YEAR for each in range(5)]) == 5 * CAP


@pytest.mark.parametrize("junk", ['{"capped_at": ["x", null]}', "[" * 100_000, "[]", ""], ids=range(4))
def test_a_damaged_count_starts_again(sandbox, junk):
    sandbox.home.state.mkdir(parents=True)
    (sandbox.home.state / "usage.json").write_text(junk)
    assert calls_made(sandbox.home, [NOW]) == CAP
