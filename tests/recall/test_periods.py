import time
from datetime import datetime

import pytest

from skillmem.errors import BadInput
from skillmem.recall.periods import parse_period


def at(text):
    return text and int(datetime.fromisoformat(text).timestamp())


WEDNESDAY = "2026-04-01T15:30"


@pytest.mark.parametrize(
    ("since", "until", "start", "end"),
    [
        ("Tuesday", "tue", "2026-03-31", "2026-04-01"),
        ("yesterday", None, "2026-03-31", None),
        (None, " TODAY ", None, "2026-04-02"),
        ("wednesday", None, "2026-04-01", None),
        ("last wednesday", None, "2026-03-25", None),
        ("monday", "friday", "2026-03-23", "2026-03-28"),
        ("last week", "last week", "2026-03-23", "2026-03-30"),
        ("2026-03-02", "2026-03-02", "2026-03-02", "2026-03-03"),
        ("2026-03-02 09:00", "2026-03-03T10:00:00Z", "2026-03-02T09:00", "2026-03-03T10:00+00:00"),
        ("1d", "2 hours ago", "2026-03-31T15:30", "2026-04-01T13:30"),
    ],
)
def test_a_period_is_read_in_local_time(since, until, start, end):
    assert parse_period(since, until, at(WEDNESDAY)) == (at(start), at(end))


@pytest.mark.parametrize("text", ["2026-02-30", "03/04/2026", "3m", "soon", "-3d", "9999-12-31", " ", "\x1b[2J"])
def test_what_is_no_time_is_refused_with_the_forms_that_work(text):
    with pytest.raises(BadInput, match=r"^until cannot be '[ -~]*'\. .*yesterday"):
        parse_period(None, text, at(WEDNESDAY))


def test_an_empty_period_is_refused():
    with pytest.raises(BadInput, match=r"since \(2026-04-01 00:00\) is not before until"):
        parse_period("today", "2026-03-01", at(WEDNESDAY))


@pytest.mark.posix
def test_the_day_on_which_the_clocks_change_has_23_hours(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        since, until = parse_period("2026-03-29", "2026-03-29", 0)
    time.tzset()
    assert (since, until - since) == (at("2026-03-28T23:00+00:00"), 23 * 3600)


def test_search_and_ls_keep_to_the_period_before_they_cut_to_the_limit(world):
    for number in range(40):
        world.add(f"new-{number}", f"Fire the kiln, batch {number}.")
    old = world.add("old", "The glaze ran, long after we had left the workshop with its kiln.")
    day = at("2020-03-03T23:59:59")
    world.store.db.execute("UPDATE memories SET created_at = ?, updated_at = ? WHERE id = ?", (day, day, old.id))
    period = ("--since", "2020-03-03", "--until", "2020-03-03", "--limit", "1")
    assert [each["slug"] for each in world.json("search", "kiln", *period)["results"]] == ["old"]
    assert [each["slug"] for each in world.json("ls", *period)["items"]] == ["old"]
    assert world.json("ls", "--since", "2020-03-04")["count"] == 40
    assert world.json("search", "kiln", "--until", "2020-03-02")["count"] == 0
    assert "since cannot be 'soon'" in world.cli("ls", "--since", "soon", code=2)
