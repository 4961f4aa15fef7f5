import itertools
import subprocess
import sys

import pytest

from skillmem.agents.events import Moment
from skillmem.doctor import checks
from skillmem.doctor.report import Level
from skillmem.files import Lock
from skillmem.sync import remotes, repository, run, schedule, status


def test_a_sync_is_due_on_news_and_otherwise_now_and_then(network):
    machine = network.machine()

    def due(moment=Moment.TURN_END, after=0):
        network.now += after
        return schedule.due(machine.workspace(), moment) == [("sync", "--background")]

    assert not due()
    machine.join(network.remote)
    assert [due(), due(Moment.START), due(after=schedule.START_INTERVAL_SECONDS), due(Moment.START)] == [
        False,
        False,
        False,
        True,
    ]
    machine.add("flaky", "Pin the clock.")
    assert [due(), due(), due(after=schedule.IDLE_INTERVAL_SECONDS), due(after=-3600)] == [True, False, True, True]
    machine.cli("config", "sync.automatic", "false")
    assert not due(after=schedule.IDLE_INTERVAL_SECONDS)
    machine.cli("config", "sync.automatic", "true")
    machine.cli("sync", "remove", "personal")
    assert not due(after=schedule.IDLE_INTERVAL_SECONDS)


def test_a_failure_is_shown_by_doctor_and_not_retried_at_once(network):
    [machine] = network.joined(1)
    machine.sync()
    assert [check.level for check in checks.sync_checks(machine.workspace())] == [Level.OK]
    network.remote.rename(network.root / "away")

    run.in_background(machine.workspace())

    [check] = checks.sync_checks(machine.workspace())
    assert (check.level, "cannot be reached" in check.detail) == (Level.WARNING, True)
    machine.add("flaky", "Pin the clock.")
    assert not schedule.due(machine.workspace())
    network.now += checks.SYNC_FAILURE_SECONDS + 1
    assert schedule.due(machine.workspace())
    run.in_background(machine.workspace())
    assert [check.level for check in checks.sync_checks(machine.workspace())] == [Level.BROKEN]


@pytest.mark.slow
def test_the_owner_is_told_once_of_what_a_background_sync_left_for_review(network):
    [machine] = network.joined(1)
    machine.rule("tone", "Be brief.", everywhere=True)
    run.in_background(machine.workspace())
    assert schedule.notices(machine.workspace()) == []
    network.pusher().push({"global/tone.md": "Be wordy."})

    run.in_background(machine.workspace())

    assert [len(schedule.notices(machine.workspace())) for _ in range(2)] == [1, 0]


@pytest.mark.slow
def test_a_store_that_is_written_all_the_while_is_no_failure(network, monkeypatch):
    [machine] = network.joined(1)
    push, numbers = repository.Repository.push, itertools.count()

    def busy(*arguments):
        machine.add(f"note-{next(numbers)}", "Written meanwhile.", compare=False)
        push(*arguments)

    monkeypatch.setattr(repository.Repository, "push", busy)

    machine.sync()

    assert status.statuses(machine.workspace())[0].pending


def test_no_third_background_sync_queues_up(network):
    [machine] = network.joined(1)
    [remote] = remotes.configured(machine.home)

    with Lock(remotes.folder(machine.home) / "queue.lock"):
        run.in_background(machine.workspace())

    assert remotes.last_result(machine.home, remote) is None


@pytest.mark.slow
def test_a_sync_that_runs_out_of_time_is_finished_by_the_next(network, monkeypatch):
    laptop, desktop = network.joined(2)
    laptop.add("flaky", "Pin the clock.")
    laptop.sync()

    [result] = run.sync(desktop.workspace(), seconds=1e-9).values()
    assert "out of time" in result.error

    desktop.sync()
    assert desktop.text("flaky") == "Pin the clock."


@pytest.mark.slow
@pytest.mark.posix
def test_a_remote_that_hangs_is_given_up_on(network, monkeypatch):
    [machine] = network.joined(1)
    hook = network.remote / "hooks/pre-receive"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\nsleep 600\n")
    hook.chmod(0o700)
    monkeypatch.setattr(repository, "GIT_TIMEOUT_SECONDS", 1)

    assert "took more than 1 s" in machine.errors()[0]


@pytest.mark.slow
def test_hooks_pay_for_none_of_syncs_imports():
    probe = "import sys, skillmem.sync.schedule; print({'yaml', 'subprocess', 'cryptography'} & {*sys.modules})"

    assert subprocess.check_output([sys.executable, "-I", "-c", probe], text=True) == "set()\n"
