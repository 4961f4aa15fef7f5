"""Nothing that a reader starts outlives it. These run on every system, each with its own way to end a tree."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from skillmem import process
from skillmem.llm import subprocesses
from skillmem.llm.answers import ReaderUnavailable, TimedOut
from tests.support.capture import alive, eventually

PYTHON = [sys.executable, "-I", "-S", "-c"]
_PARENT = """
import os, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
sleeper = [sys.executable, "-I", "-S", "-c", "import time; time.sleep(60)"]
child = subprocess.Popen(sleeper, start_new_session="detached" in sys.argv)
with open("pid.new", "w") as file:
    file.write(str(child.pid))
os.rename("pid.new", "pid")
if "hangs" in sys.argv:
    time.sleep(60)
print("done")
"""


def child_in(folder):
    return int(eventually(lambda: (folder / "pid").exists() and (folder / "pid").read_text()))


def time_out(sandbox, monkeypatch, *how):
    """Run a reader that hangs, whose time is up once it has a child. Returns the child."""
    wait = subprocesses._wait
    monkeypatch.setattr(
        subprocesses, "_wait", lambda child, _, outputs: child_in(sandbox.root) and wait(child, 0, outputs)
    )
    with pytest.raises(TimedOut):
        subprocesses.run([*PYTHON, _PARENT, "hangs", *how], "", sandbox.root, sandbox.env, 0)
    return child_in(sandbox.root)


@pytest.mark.parametrize("how", ["attached", "detached"])
def test_a_timeout_ends_the_reader_with_its_children(sandbox, monkeypatch, how):
    child = time_out(sandbox, monkeypatch, how)
    eventually(lambda: not alive(child), 10)


@pytest.mark.posix
def test_without_proc_as_on_macos_a_detached_child_is_found_by_ps(sandbox, monkeypatch):
    monkeypatch.setattr(process, "_PROC", sandbox.root / "no-proc")
    if not os.path.exists("/bin/ps"):  # as in a slim container: this prints what it would
        listing = "for file in /proc/[0-9]*/stat; do sed 's/ (.*) . / /' $file | cut -d' ' -f1,2; done"
        monkeypatch.setattr(process, "_PS", ("/bin/sh", "-c", listing))
    child = time_out(sandbox, monkeypatch, "detached")
    eventually(lambda: not alive(child), 10)


def test_control_ending_the_reader_alone_leaves_its_child(sandbox, monkeypatch):
    @contextmanager
    def alone(argv, **options):
        with subprocess.Popen(argv, **options) as reader:
            try:
                yield reader
            finally:
                reader.kill()

    monkeypatch.setattr(process, "started", alone)
    child = time_out(sandbox, monkeypatch)
    assert alive(child)
    os.kill(child, getattr(signal, "SIGKILL", signal.SIGTERM))


def test_what_a_finished_reader_leaves_behind_is_ended(sandbox):
    assert subprocesses.run([*PYTHON, _PARENT], "", sandbox.root, sandbox.env, 30).stdout.strip() == "done"
    eventually(lambda: not alive(child_in(sandbox.root)), 10)


@pytest.mark.slow
def test_a_reader_does_not_outlive_a_worker_that_is_killed(sandbox):
    code = "import os, sys; from skillmem.llm.subprocesses import run; run(sys.argv[1:], '', '.', os.environ, 60)"
    argv = [sys.executable, "-c", code, *PYTHON, _PARENT, "hangs"]
    with subprocess.Popen(argv, cwd=sandbox.root, env=sandbox.env) as worker:
        child = child_in(sandbox.root)
        assert alive(child)
        worker.kill()

    eventually(lambda: not alive(child), 10)


def test_endless_output_is_cut_off(sandbox):
    with pytest.raises(ReaderUnavailable, match="more than 2,000,000 bytes"):
        subprocesses.run([*PYTHON, "while True: print('y' * 9999)"], "", sandbox.root, sandbox.env, 30)


def test_a_program_that_cannot_be_started_is_named(sandbox):
    with pytest.raises(ReaderUnavailable, match="missing cannot be started"):
        subprocesses.run([str(sandbox.root / "missing")], "", sandbox.root, sandbox.env, 30)
