"""Many processes write, recall, approve and sync on one store while they and the resident are killed at random.

    python -m tests.stress [--seconds 60] [--processes 16] [--seed 1]

It passes if nothing acknowledged is lost, no error reaches a user, `verify` passes and no process is left.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import count
from pathlib import Path

from skillmem.install import shim
from skillmem.memory import Kind
from skillmem.workspace import Workspace
from tests.support.installed import eventually
from tests.support.sandbox import Sandbox
from tests.support.world import World

ROOT = Path(__file__).parents[1]
#: However slow the machine, the run goes on until each operation has been acknowledged this often, and as many killed.
LEAST = 8


class Worker(World):
    def __init__(self, root):
        sandbox = Sandbox.__new__(Sandbox)
        sandbox.root, sandbox.folder, sandbox.env = root, Path.cwd(), dict(os.environ)
        super().__init__(sandbox)

    def clock(self):
        return time.time()

    def step(self, name, dice, written):
        """Do one thing, and return what is acknowledged."""
        operation = dice.choices(["write", "recall", "approve", "sync"], [5, 3, 2, 1])[0] if written else "write"
        if operation == "write":
            self.tool("mem_write", slug=name, title=f"Note {name}", body=f"Text of {name}", check_conflicts=False)
            written.append(name)
        elif operation == "approve":
            name = dice.choice(written)
            self.approve(self.workspace().find(name))
        elif operation == "recall":
            name = dice.choice(written)
            assert name in [
                each["slug"] for each in self.tool("mem_search", query=f"Text of {name}", limit=100)["results"]
            ]
            payload = json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": name, "prompt": f"Note {name}"})
            hook = self.sandbox.program(shim.path(self.home), "hook", "claude-code", stdin=payload, code=0)
            assert "not recalling" not in hook.stdout + hook.stderr, hook.stdout
        else:
            name = dice.choice(written)
            self.cli("sync")
        return operation, name


def work(root, label):
    worker, dice, written = Worker(root), random.Random(label), []
    with (root / "acknowledged").open("ab", buffering=0) as log:
        for number in count():
            log.write(" ".join(worker.step(f"{label}n{number}", dice, written)).encode() + b"\n")


def ours(sandbox):
    """The ids of the processes that have this sandbox's home."""
    found = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [environ.parent.name] * (f"HOME={sandbox.user}".encode() in environ.read_bytes().split(b"\0"))
        except OSError:
            continue
    return found


def stress(root, seconds, processes, seed):
    """Returns how often each thing happened. Raises AssertionError if a promise was broken."""
    sandbox, dice, labels, tally = Sandbox(root), random.Random(seed), count(), Counter()
    sandbox.env |= {"PYTHONPATH": str(ROOT), "SKILLMEM_NO_RECAP": "1"}
    sandbox.git("init", "-q", "--bare", root / "remote.git")
    sandbox.run("init", "--no-agents")
    sandbox.run("sync", "init", root / "remote.git")
    (root / "acknowledged").touch()

    def start(server):
        worker = [sys.executable, "-m", "tests.stress", "--work", root, f"s{seed}w{next(labels)}"]
        with (root / "errors").open("ab") as errors:
            command = [shim.path(sandbox.home), "mcp"] if server else worker
            return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=errors, cwd=sandbox.folder, env=sandbox.env)

    def kill(process):
        process.send_signal(signal.SIGKILL)
        process.communicate()

    def acknowledged():
        return [line.split() for line in (root / "acknowledged").read_text().splitlines()]

    # The last two are MCP servers, of which one is the resident.
    running = [start(place >= processes) for place in range(processes + 2)]
    try:
        eventually(lambda: len(acknowledged()) >= processes and shim.socket_path(sandbox.home).exists(), 240)
        began = time.monotonic()
        while (
            time.monotonic() - began < seconds
            or min(tally[key] for key in ("approve", "recall", "sync", "kill")) < LEAST
        ):
            assert time.monotonic() - began < seconds + 200, f"it makes no progress: {tally}"
            assert not (root / "errors").read_text(), (root / "errors").read_text()
            time.sleep(dice.uniform(0.2, 1.2))
            for place in [dice.randrange(processes)] + [processes, processes + 1] * (tally["kill"] % 6 == 3):
                kill(running[place])
                running[place] = start(place >= processes)
            tally = Counter([operation for operation, _ in acknowledged()], kill=tally["kill"] + 1)
    finally:
        for process in running:
            kill(process)
    eventually(lambda: not ours(sandbox))

    assert not (root / "errors").read_text(), (root / "errors").read_text()
    sandbox.run("sync")
    sandbox.run("verify")
    on_remote = sandbox.git(
        "ls-tree",
        "-r",
        "--name-only",
        "--full-tree",
        sandbox.git("ls-remote", root / "remote.git").split()[0],
        cwd=root / "remote.git",
    )
    with Workspace.open(sandbox.home, sandbox.env, sandbox.folder, for_agent=False) as workspace:
        for operation, name in acknowledged():
            memory = workspace.find(name)
            assert (memory.body, memory.kind) == (f"Text of {name}", Kind.NOTE)
            assert operation != "approve" or workspace.approved(memory), name
            assert f"/{name}.md" in on_remote
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--processes", type=int, default=16)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.work:
        work(Path(arguments.work[0]), arguments.work[1])
    with tempfile.TemporaryDirectory() as scratch:
        print("Passed:", dict(stress(Path(scratch), arguments.seconds, arguments.processes, arguments.seed)))
