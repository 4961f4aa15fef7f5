"""A clock jumps years forward or back, things happen, and it returns. Nothing is faded or hidden for it."""

from contextlib import contextmanager

import pytest

from skillmem.capture import opening
from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import DAY, EvidenceKind
from skillmem.lifecycle.strength import Stage
from skillmem.memory import RECAP, Origin, Provenance
from skillmem.write.author import Author

ASKED = "the dev server fails with EADDRINUSE, address already in use"
ADVICE = "The dev server fails with `EADDRINUSE: address already in use`. Run fuser on the port."
either_way = pytest.mark.parametrize("years", [-10, -1, 10])


@contextmanager
def jumped(world, years):
    world.now += years * 365 * DAY
    yield
    world.now -= years * 365 * DAY - 60


def work(world, days):
    scope = world.workspace().own_scope()
    with world.store.transaction():
        for _ in range(days):
            world.now += DAY
            evidence.note_activity(world.store, scope)


def stage(world, memory):
    return world.workspace().standing(world.get(memory)).stage


def fail(world, memory):
    for conversation in "abcd":
        evidence.record(world.store, memory, EvidenceKind.FAILED, conversation)


@either_way
def test_a_jump_is_one_day_of_work_and_expires_nothing_for_good(world, years):
    memory = world.add("port", ADVICE, expires_at=world.now + 30 * DAY)
    with jumped(world, years):
        assert ("[port]" in world.prompt(ASKED)) is (years < 0)
    assert world.workspace().standing(memory)[:2] == (1, Stage.ACTIVE)
    assert "[port]" in world.prompt(ASKED)


@either_way
@pytest.mark.parametrize("event", ["written", "edited", "used"])
def test_what_happens_during_a_jump_is_recent_afterwards(world, years, event):
    work(world, 300)
    memory = None if event == "written" else world.add("port", ADVICE)
    work(world, 100)
    with jumped(world, years):
        if event == "used":
            world.tool("mem_get", slug="port")
        else:
            memory = world.add("port", f"{ADVICE} Then wait.", reason="test")
    assert stage(world, memory) is Stage.ACTIVE
    assert "[port]" in world.prompt(ASKED)
    work(world, 91)
    assert stage(world, memory) is (Stage.ARCHIVED if years < 0 else Stage.ACTIVE)


def test_without_the_note_of_the_clock_a_memory_from_the_past_is_archived_at_once(world, monkeypatch):
    monkeypatch.setattr(evidence, "note_clock", lambda *_: None)
    work(world, 100)
    with jumped(world, -10):
        memory = world.add("port", ADVICE)
    assert stage(world, memory) is Stage.ARCHIVED


@either_way
@pytest.mark.parametrize("cure", ["kept", "edited"])
@pytest.mark.parametrize("misdated", ["the failures", "the cure"])
def test_a_cure_outweighs_earlier_failures_whatever_their_dates(world, years, cure, misdated):
    memory = world.add("port", ADVICE)
    with jumped(world, years * (misdated == "the failures")):
        fail(world, memory)
    assert world.prompt(ASKED) == ""
    with jumped(world, years * (misdated == "the cure")):
        if cure == "kept":
            evidence.record(world.store, memory, EvidenceKind.KEPT, "terminal")
        else:
            world.edit(memory, body=f"{ADVICE} Then wait.")
    assert "[port]" in world.prompt(ASKED)


def test_the_future_hides_no_later_recap_and_is_not_in_the_statistics(world):
    author = Author(Provenance(Origin.DERIVED, source=RECAP))
    world.add("port", ADVICE)
    with jumped(world, 10):
        for number in range(3):
            world.add(f"recap-{number}", f"Day {number}", author=author, compare=False)
        assert world.prompt(ASKED)
    world.add("recap-today", "Today", author=author)
    assert opening.last_recap(world.workspace()).slug == "recap-today"
    assert world.json("stats")["recalls"] == 0


def test_days_of_work_that_were_dated_ahead_do_not_slow_the_fading_of_later_memories(world):
    with jumped(world, 10):
        work(world, 20)
        world.now -= 20 * DAY
    memory = world.add("port", ADVICE)
    work(world, 30)
    assert evidence.active_days(world.store, memory.scope, memory.created_at, world.now) == 30
