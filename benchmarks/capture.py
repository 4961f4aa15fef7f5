"""What capture costs: in a hook, for one huge transcript, and for a backfill.

python benchmarks/capture.py [--megabytes 200] [--conversations 500]
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from skillmem.agents import registry
from skillmem.agents.events import Action, Event, Moment, Tool
from skillmem.capture.hook import observe
from skillmem.home import Home
from skillmem.store.activity import Activity
from skillmem.workspace import Workspace

CHANCE = random.Random(0)


def prose(words: int) -> str:
    return " ".join(f"word{CHANCE.randrange(5000)}" for _ in range(words))


def in_hook(env: dict[str, str], folder: Path) -> None:
    agent = registry.load()["claude-code"]
    tools = {
        "a file read": lambda: Tool(Action.READ, files=("src/cart.py",)),
        "a command": lambda: Tool(Action.COMMAND, command="pytest -q tests/test_cart.py | tail -5"),
        "a fetch of 2,000 words": lambda: Tool(Action.FETCH, url="https://docs.example/page", output=prose(2000)),
    }
    with (
        Workspace.open(Home.locate(env), env, folder, for_agent=True) as workspace,
        Activity(workspace.store) as activity,
    ):
        for name, tool in tools.items():
            times = []
            for _ in range(300):
                event = Event(Moment.AFTER_TOOL, "benchmark", folder, tool=tool())
                start = time.process_time()
                observe(workspace, activity, agent, event, [])
                times.append((time.process_time() - start) * 1000)
            print(f"hook, {name}: median {statistics.median(times):.2f} ms of CPU")


def turn(name: str, folder: Path) -> Iterator[str]:
    """One request in Claude Code's format: a build that fails, is mended and passes."""

    def row(kind: str, **block: object) -> str:
        return json.dumps({"type": kind, "sessionId": name, "cwd": str(folder), "message": {"content": [block]}}) + "\n"

    yield row("user", type="text", text=prose(30))
    for command, failed in (("make", True), (f"pip install package{CHANCE.randrange(99)}", False), ("make", False)):
        yield row("assistant", type="tool_use", id="call", name="Bash", input={"command": command})
        output = f"{prose(400)}\nerror: {prose(5)}" if failed else prose(400)
        yield row("user", type="tool_result", tool_use_id="call", content=output, is_error=failed)
    yield row("assistant", type="text", text=prose(120))


def measure(label: str, env: dict[str, str], folder: Path, *arguments: str) -> None:
    with subprocess.Popen(
        [sys.executable, "-m", "skillmem", *arguments], env=env, cwd=folder, stdout=subprocess.DEVNULL
    ) as child:
        _, status, used = os.wait4(child.pid, 0)
    assert status == 0
    megabytes = used.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    print(f"{label}: {used.ru_utime + used.ru_stime:.1f} s of CPU, {megabytes:.0f} MB at the peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--conversations", type=int, default=500)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        user, env = Path(scratch), {"HOME": scratch, "MEM_SEMANTIC": "0"}
        folder, kept = user / "shop", user / ".claude/projects/shop"
        for path in (folder, kept):
            path.mkdir(parents=True)
        in_hook(env, folder)
        for megabytes in (1, options.megabytes):
            text = "".join(turn(f"size-{megabytes}", folder))
            with (user / "large.jsonl").open("w") as file:
                file.writelines(text for _ in range(megabytes * 1_000_000 // len(text)))
            measure(f"recap of {megabytes} MB", env, folder, "recap", "--no-model", str(user / "large.jsonl"))
        for number in range(options.conversations):
            rows = (row for _ in range(10) for row in turn(f"past-{number}", folder))
            (kept / f"past-{number}.jsonl").write_text("".join(rows))
        for label in (f"backfill of {options.conversations} conversations of 10 turns", "the same again"):
            measure(label, env, folder, "backfill")


if __name__ == "__main__":
    main()
