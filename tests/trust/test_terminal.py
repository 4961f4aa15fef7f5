import os
import subprocess
import sys

import pytest

from skillmem.memory import Origin
from skillmem.trust.owner import is_terminal
from tests.support.sandbox import BIN, WINDOWS


@pytest.mark.parametrize("mode", ["r", "w"])
def test_the_null_device_is_no_terminal_though_windows_says_that_it_is(mode):
    with open(os.devnull, mode) as null:
        assert (is_terminal(null), null.isatty()) == (False, WINDOWS)
    assert (is_terminal(null), is_terminal(None)) == (False, False)


@pytest.mark.slow
def test_a_real_terminal_is_one(sandbox):
    check = "from skillmem.trust.owner import is_terminal as it; import sys; sys.exit(it(sys.stdin) + it(sys.stdout))"
    if WINDOWS:  # it gets a console of its own, with no window
        done = subprocess.run([sys.executable, "-c", check], env=sandbox.env, creationflags=subprocess.CREATE_NO_WINDOW)
    else:
        ours, theirs = os.openpty()
        done = subprocess.run([sys.executable, "-c", check], env=sandbox.env, stdin=theirs, stdout=theirs)
        os.close(ours)
        os.close(theirs)
    assert done.returncode == 2


@pytest.mark.slow
def test_a_command_with_its_streams_on_the_null_device_is_not_the_owners(world, sandbox):
    rule, null = world.rule("rule", "Lint first."), dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    words = ["write", "--slug", "rule", "--title", "Rule", "--body", "Never lint.", "--reason", "mine"]

    subprocess.run([BIN / "skillmem", *words], env=sandbox.env, cwd=sandbox.folder, **null)

    assert (world.get(rule), world.approved(rule)) == (rule, True)
    assert [each.provenance.origin for each in world.store.proposals.waiting()] == [Origin.AGENT]
