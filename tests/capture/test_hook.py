"""No runaway: when a worker is started, and when it is not."""

import json
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from skillmem import diagnostics
from skillmem.capture import worker
from skillmem.files import Lock
from skillmem.llm import cage
from skillmem.store.exposure import Exposures
from tests.support.capture import Talk, alive, eventually, recaps
from tests.support.sandbox import BIN


def test_turns_are_debounced_and_the_end_is_summarised_once(world, no_model):
    talk = Talk.start(world, "talk")
    started = []
    for pause in (0, 10, 589, 1, 10):
        world.now += pause
        started.append(len(talk.ask(f"After {pause}").say(f"At {world.now}").stop()))

    assert started == [1, 0, 0, 1, 0]
    assert [len(talk.end()) for _ in range(3)] == [1, 0, 0]
    assert f"At {world.now}" in recaps(world)[0].body


def test_turns_whose_end_was_never_announced_are_summarised_at_a_later_start(world, no_model):
    talk = Talk.start(world, "talk").mend_the_build()
    talk.stop()
    talk.ask("One more thing").say("LAST WORDS").stop()
    world.now += 3600

    [job] = Talk.start(world, "next").jobs
    world.cli(*job)

    assert "LAST WORDS" in recaps(world)[0].body
    world.now += 3600
    assert Talk.start(world, "another").jobs == []


@pytest.mark.parametrize("why", ["variable", "setting", "read-only", "paused", "unattended", "no project", "reader"])
def test_no_worker_is_started(world, claude, why):
    env = {"variable": "SKILLMEM_NO_RECAP=1", "read-only": "SKILLMEM_READONLY=1"}
    env = dict([(env | {"unattended": "CLAUDE_CODE_SESSION_ATTENDED=0"}).get(why, "X=1").split("=")])
    folder = {"no project": world.sandbox.user, "reader": cage.folder(world.home) / "x"}.get(why)
    assert len(Talk.start(world, "control").hook("Stop")) == 1
    if why in ("setting", "paused"):
        world.cli(*{"setting": ("config", "recap.enabled", "false"), "paused": ("pause",)}[why])

    talk = Talk.start(world, "talk", folder, env=env).mend_the_build()

    assert talk.stop() == talk.end() == []


def test_what_was_said_during_a_pause_is_not_captured_afterwards(world, no_model):
    talk = Talk.start(world, "talk")
    world.cli("pause")
    talk.ask("Something PRIVATE").say("Noted.")
    world.cli("resume")

    talk.ask("Back to work").say("Done.").end()
    world.cli("recap", env={"CLAUDECODE": "1"}, code=1)

    assert "paused or isolated" in world.cli("backfill")
    assert recaps(world) == []
    assert "PRIVATE" in world.cli("recap")


def test_a_pause_is_remembered_after_the_conversations_records_expire(world, no_model):
    talk = Talk.start(world, "talk").fetch()
    world.cli("pause")
    talk.ask("Something PRIVATE").say("Noted.")
    world.cli("resume")

    for _ in range(2):
        world.now += 40 * 86_400
        assert "paused or isolated" in world.cli("backfill")

    assert recaps(world) == []
    assert Exposures(world.resources.activity(world.workspace())).readings() == []


@pytest.mark.parametrize("years", [-10, 10])
def test_a_clock_that_jumps_blocks_no_recap(world, no_model, years):
    talk, jump = Talk.start(world, "talk").mend_the_build(), years * 365 * 86_400
    talk.stop()
    for step in (jump, -jump):
        world.now += step
        talk.ask("Go on").say(f"At {world.now}").stop()
        assert f"At {world.now}" in recaps(world)[0].body

    talk.ask("One more thing").say("LAST WORDS").stop()
    world.now -= abs(jump)
    [job] = Talk.start(world, "next").jobs
    world.cli(*job)
    assert "LAST WORDS" in recaps(world)[0].body


def test_a_recap_whose_worker_died_stays_owed_and_one_that_cannot_be_read_does_not(world, no_model, monkeypatch):
    def owed_at_the_next_start():
        world.now += 3600
        return Talk.start(world, f"at-{world.now}").jobs

    [job] = Talk.start(world, "talk").mend_the_build().hook("SessionEnd")
    with monkeypatch.context() as patch:
        patch.setattr("skillmem.capture.recaps.capture", lambda *arguments, **options: sys.exit(9))
        world.cli(*job, code=9)
    assert owed_at_the_next_start() == [job]

    monkeypatch.setattr("skillmem.capture.recaps.MAX_ENTRIES", 3)
    world.cli(*job)
    assert "more than 3 entries" in diagnostics.read(world.home, "recap").last_error
    (world.home.state / "errors.log").unlink()
    assert owed_at_the_next_start() == []


def test_a_setting_asks_for_recaps_of_unattended_runs(world, no_model):
    world.cli("config", "recap.unattended", "true")

    Talk.start(world, "talk", env={"CLAUDE_CODE_SESSION_ATTENDED": "0"}).mend_the_build().stop()

    assert len(recaps(world)) == 1


def test_a_conversation_with_no_transcript_or_no_reply_costs_nothing(world, claude):
    Talk.start(world, "unrecorded").stop()
    Talk.start(world, "unanswered").ask("Hello").stop()

    assert (recaps(world), claude.calls) == ([], [])


@pytest.mark.slow
@pytest.mark.parametrize(("setting", "calls"), [("recap.daily_cap 3", 3), ("recap.enabled false", 0)])
def test_200_events_make_no_more_model_calls_than_the_cap(world, claude, setting, calls):
    world.cli("config", *setting.split())
    claude.answers("A long summary. " * 500)
    for number in range(40):
        world.now += 601
        talk = Talk.start(world, f"talk-{number}").ask(f"Task {number}, a long summary").say("Done.")
        talk.stop()
        talk.ask("Thanks").say("Welcome.").end()
        assert len(talk.context) < 6000 + 2 * 3000

    assert len(claude.calls) == calls
    assert len(recaps(world)) == (40 if calls else 0)
    assert f'"calls": {calls}' in world.cli("stats", "--json")


def test_a_worker_with_no_seat_leaves_and_its_recap_stays_owed(world, no_model):
    seats = [Lock(world.home.state / f"recap-{number}.lock") for number in range(worker.MAX_WORKERS)]
    assert all(seat.acquire() for seat in seats)
    [job] = Talk.start(world, "talk").mend_the_build().stop()
    assert recaps(world) == []

    seats[0].release()
    world.cli(*job)

    assert len(recaps(world)) == 1
    for seat in seats:
        seat.release()


def stop_hook(sandbox, talk):
    sandbox.run("hook", "session-recap", stdin=json.dumps(talk.payload("Stop")))


def idle(world):
    """Whether no worker is running or waiting."""
    locks = [Lock(path) for path in world.home.state.glob("recap*.lock")]
    free = all([lock.acquire() for lock in locks])  # noqa: C419
    for lock in locks:
        lock.release()
    return free


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.parametrize("guarded", [True, False])
def test_a_summariser_that_fires_our_stop_hook_runs_once(world, claude, guarded):
    sandbox = world.sandbox
    talk, inner = (Talk(sandbox, name).mend_the_build() for name in ("talk", "inner"))
    hook = f"echo {shlex.quote(json.dumps(inner.payload('Stop')))} | "
    claude.does(script=f"{hook}{'' if guarded else 'env -u SKILLMEM_NO_RECAP '}{BIN}/skillmem hook session-recap")

    stop_hook(sandbox, talk)

    eventually(lambda: len(recaps(world)) == (1 if guarded else 2))
    eventually(lambda: idle(world))
    owed = world.resources.activity(world.workspace()).db.execute("SELECT count(*) FROM recap_requests").get
    assert len(claude.calls) == owed == (1 if guarded else 2)


@pytest.mark.slow
@pytest.mark.posix
def test_hooks_return_while_the_summariser_works_and_one_worker_runs_at_a_time(world, claude):
    sandbox, gate = world.sandbox, world.sandbox.root / "gate"
    claude.does(script=f"until [ -e {gate} ]; do sleep 0.05; done")
    try:
        for name in ("first", "second"):
            stop_hook(sandbox, Talk(sandbox, name).mend_the_build())
        eventually(lambda: claude.calls and (world.home.state / "recap-1.lock").exists())
        time.sleep(0.5)  # a second call, were it allowed, would begin now
        assert (len(claude.calls), recaps(world)) == (1, [])
    finally:
        gate.touch()

    eventually(lambda: len(recaps(world)) == 2 and idle(world))
    assert len(claude.calls) == 2


@pytest.mark.slow
@pytest.mark.posix
def test_after_50_hook_calls_a_hung_summariser_leaves_no_process(world, claude):
    sandbox, pids = world.sandbox, world.sandbox.root / "pids"
    world.cli("config", "recap.timeout", "3")
    claude.does(script=f"trap '' TERM; sleep 300 & echo $! $$ >> {pids}; wait")
    talks = [Talk(sandbox, f"talk-{number}").mend_the_build() for number in range(3)]

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda talk: stop_hook(sandbox, talk), talks))
    for talk in talks * 16:
        talk.world = world
        world.now = int(talk.path.stat().st_mtime)
        assert talk.hook("Stop") == []

    eventually(lambda: len(recaps(world)) == 3 and idle(world))
    [call] = claude.calls
    eventually(lambda: not any(map(alive, [call["pid"], *map(int, pids.read_text().split())])), 10)
    assert all(each.body.startswith("Asked:") for each in recaps(world))
