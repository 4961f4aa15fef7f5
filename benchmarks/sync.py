"""What it costs to sync one change, in stores of growing size.

    python -m benchmarks.sync [--sizes 1000,10000] [--changes 15]

Two stores share a bare repository on this disk. A memory has about 700 characters, and one in a hundred is approved.
Times are CPU milliseconds, medians: skillmem's own, and that of the git processes on both ends.
"""

import argparse
import os
import random
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from skillmem.home import Home
from skillmem.memory import Content, Origin, Provenance
from skillmem.review import decisions
from skillmem.sync import remotes, run, setup
from skillmem.trust.accepted_keys import EVERYWHERE
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write import save
from skillmem.write.author import Author

WORDS = ("cache", "queue", "index", "worker", "schema", "replica", "build", "waits", "retries", "locks", "the", "a")
AGENT = Author(Provenance(Origin.AGENT, "benchmark"))


def opened(user: Path) -> Workspace:
    env = {"HOME": str(user), "PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "MEM_SEMANTIC": "0"}
    return Workspace.open(Home.locate(env), env, None, for_agent=False)


def children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def on_disk(user: Path) -> int:
    """The kilobytes of sync's own files."""
    folder = remotes.folder(Home.locate({"HOME": str(user)}))
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) // 1000


def timed_sync(user: Path, *, sent: int = 0, received: int = 0) -> tuple[float, float]:
    """Our own time and git's, from opening the store to closing it."""
    own, git = time.process_time(), children()
    with opened(user) as workspace:
        [result] = run.sync(workspace).values()
    assert (result.error, result.sent, result.received) == ("", sent, received), result
    return (time.process_time() - own) * 1000, (children() - git) * 1000


def measure(root: Path, size: int, changes: int, show: Callable[[str, list[tuple[float, float]]], None]) -> None:
    chance, remote, sender, receiver = random.Random(size), root / "memory.git", root / "sender", root / "receiver"
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", remote], check=True)

    def note(number: int) -> Content:
        return Content(slug=f"note-{number}", title=f"Note {number}", body=" ".join(chance.choices(WORDS, k=120)))

    with opened(sender) as workspace, opened(receiver) as other:
        with workspace.store.transaction():
            for number in range(size):
                memory = save.save(workspace, note(number), AGENT, compare=False).memory
                if memory and number % 100 == 0:
                    decisions.approve(workspace, memory, Owner("benchmark"))
        for each in (workspace, other):
            setup.add(each, str(remote))
        other.approvals.keys.accept(workspace.approvals.keys.sync_key().key, EVERYWHERE, other.approvals.keys.unlock())
    show("send all", [timed_sync(sender, sent=size)])
    show("receive all", [timed_sync(receiver, received=size)])
    joined = on_disk(receiver)
    sending, receiving, idle = [], [], []
    for number in range(changes):
        with opened(sender) as workspace:  # new memories and edits by turns
            content = replace(note(size + number), slug=f"note-{size + number if number % 2 else number + 1}")
            save.save(workspace, content, AGENT, reason="benchmark", compare=False)
        sending.append(timed_sync(sender, sent=1))
        receiving.append(timed_sync(receiver, received=1))
        idle.append(timed_sync(receiver))
    show("send one change", sending)
    show("receive one change", receiving)
    show("nothing new", idle)
    loose = (on_disk(receiver) - joined) / changes
    [clone] = receiver.rglob("clone.git")
    subprocess.run(["git", f"--git-dir={clone}", "gc", "--quiet"], check=True)
    print(f"{'':11}KB on disk: {joined:,} at first, {loose:,.0f} for each change, {on_disk(receiver):,} once packed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", default="1000,10000", help="numbers of memories")
    parser.add_argument("--changes", type=int, default=15, choices=range(1, 99), metavar="N", help="how many to time")
    options = parser.parse_args()
    print(f"{'memories':>9}  {'':20}{'own ms':>9}{'git ms':>9}")
    for size in map(int, options.sizes.split(",")):

        def show(label: str, times: list[tuple[float, float]], size: int = size) -> None:
            own, git = map(statistics.median, zip(*times, strict=True))
            print(f"{size:9,}  {label:20}{own:9,.0f}{git:9,.0f}", flush=True)

        with tempfile.TemporaryDirectory(prefix="skillmem-sync-") as scratch:
            measure(Path(scratch), size, options.changes, show)


if __name__ == "__main__":
    main()
