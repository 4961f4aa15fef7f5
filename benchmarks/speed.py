"""Hook times as whole processes, taken in turn with the peer's and a bare interpreter's; import time; memory.

The stores are the data sets' texts, repeated to size. They are built on the first run and kept under build/bench.
Only the first copy of each text is embedded; the others get its vector with noise, which costs a search the same.
"""

import os
import random
import re
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import apsw
import numpy as np

from benchmarks import corpus, systems
from benchmarks.corpus import ENGLISH, Row
from benchmarks.stores import HYBRID, RememberingModels, fill, models_for
from benchmarks.systems import Ours, Peer, System
from skillmem.home import Home
from skillmem.recall.vector_updates import embed_pending
from skillmem.store import Store

Probe = Callable[[int], float]
COMMANDS = ("git rebase -i main", "ls -la src", "bundle exec rspec spec/models", "npm install", "psql -c 'select 1'")
#: Calls of something that takes seconds.
SLOW_ROUNDS = 5


def texts(data: Path, count: int) -> list[Row]:
    pool = [each for name in corpus.SETS for each in corpus.memories(data, name)]
    random.Random(0).shuffle(pool)
    copies = enumerate(islice(cycle(pool), count))
    return [{"title": f"{each['title']} #{number:06}", "body": each["body"]} for number, each in copies]


class Copying(RememberingModels):
    """Gives a copy its original's vector, with noise."""

    _encode: Any = None
    _dice = np.random.default_rng(0)

    def load(self, installed: Any) -> Any:
        self._encode = self._encode or cache(super().load(installed).encode)
        return self

    def encode(self, text: str) -> Any:
        vector = self._encode(re.sub(r" #\d{6}\b", "", text, count=1))
        return vector + self._dice.standard_normal(vector.shape, np.float32) / 100


def our_store(memories: Sequence[Row]) -> Path:
    folder = systems.kept(f"ours-{len(memories)}", memories)
    if not (folder / "loaded").exists():
        shutil.rmtree(folder, ignore_errors=True)
        ours = Ours(folder, semantic=False)
        ours.run("config", "store.backups", "0")
        with Store.open(Home.locate(ours.env)) as store:
            fill(store, memories)
        (folder / "loaded").touch()
    with Store.open(home := Home.locate(Ours(folder, semantic=True).env)) as store:
        models_for(HYBRID)
        embed_pending(store, Copying(home), limit=len(memories))
    return folder


def peer_store(memories: Sequence[Row]) -> Path:
    """The peer would embed them for a quarter of an hour, so its column of vectors is filled with noise."""
    peer = systems.peer_with(str(len(memories)), memories, semantic=False)
    with closing(apsw.Connection(str(peer.store))) as db, db:
        for (row,) in list(db.execute("SELECT id FROM memory_items WHERE embedding IS NULL")):
            vector = np.random.default_rng(row).normal(size=384)
            unit = (vector / np.linalg.norm(vector)).astype(np.float32)
            db.execute("UPDATE memory_items SET embedding = ? WHERE id = ?", (unit.tobytes(), row))
    return peer.folder


def take_turns(probes: dict[str, Probe], rounds: int, ours: System) -> dict[str, list[float]]:
    """Each probe once a round, so that a busy moment slows all alike. The first round only warms the disk cache."""
    bare = {"bare interpreter": lambda _: systems.timed([sys.executable, "-c", ""], ours.env, ours.project)[1]}
    seconds = defaultdict(list)
    for turn in range(rounds + 1):
        for name, probe in (bare | probes).items():
            seconds[name].append(probe(turn))
    return {name: taken[1:] for name, taken in seconds.items()}


def report(title: str, seconds: dict[str, list[float]], against: dict[str, str] | None = None) -> None:
    bare, rows = median(seconds["bare interpreter"]), []
    for name, taken in seconds.items():
        middle, high = median(taken), quantiles(taken, n=20, method="inclusive")[-1]
        peer = seconds.get((against or {}).get(name, ""))
        faster = f"{median(peer) / middle:.1f}x" if peer else ""
        rows.append(
            [name, f"{middle * 1e3:,.1f}", f"{high * 1e3:,.1f}", f"{middle / bare:.2f}", f"{high / bare:.2f}", faster]
        )
    corpus.show(title, [["", "median ms", "95% ms", "median / bare", "95% / bare", "faster than the peer"], *rows])


def report_imports(memories: Sequence[Row], peer: bool) -> None:
    """The peer gets a tenth of them, which flatters it: it slows down as it fills."""
    rows = []
    for system, given in ((Ours, memories), (Peer, memories[: len(memories) // 10]))[: 1 + peer]:
        with tempfile.TemporaryDirectory(dir=corpus.WORK) as folder:
            seconds = system(Path(folder), semantic=False).load(given)
        rows.append([system.name, f"{len(given):,}", f"{seconds:.1f}", f"{len(given) / seconds:,.0f}"])
    corpus.show("Import, before vectors", [["system", "memories", "seconds", "memories a second"], *rows])


def main() -> None:
    parser = corpus.arguments(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000], help="the peer runs at the first")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--build-only", action="store_true", help="make the stores, and time nothing")
    options = parser.parse_args()
    prompts = [each["text"] for each in corpus.queries(options.data, "til", ENGLISH)]
    paths = [
        each["text"].removeprefix("/home/dev/shop/")
        for each in corpus.queries(options.data, "til", ("path", "none-path"))
    ]
    for each in (prompts, paths):
        random.Random(0).shuffle(each)

    def prompt(system: System, turn: int) -> float:
        return system.prompt(prompts[turn % len(prompts)])[1]

    def edit(system: System, turn: int) -> float:
        return system.tool("Edit", file_path=str(system.project / paths[turn % len(paths)]))[1]

    def command(system: System, turn: int) -> float:
        return system.tool("Bash", command=COMMANDS[turn % len(COMMANDS)])[1]

    for size in options.sizes:
        memories, first = texts(options.data, size), size == options.sizes[0]
        folder = our_store(memories)
        theirs = peer_store(memories) if first and not options.no_peer else None
        if options.build_only:
            continue
        hybrid, words = Ours(folder, semantic=True), Ours(folder, semantic=False)
        with hybrid.serving() as server:
            systems.search(server, "warm")
            time.sleep(2)  # for it to win the election
            probes = {
                f"prompt: {hybrid.mode}": partial(prompt, hybrid),
                "file edit": partial(edit, hybrid),
                "command": partial(command, hybrid),
            }
            report(f"With a resident, {size:,} memories", take_turns(probes, options.rounds, hybrid))
            print(f"\nPeak memory of the resident: {server.megabytes() or 0:.0f} MB. Load: {os.getloadavg()[0]:.1f}")
        if first:
            probes = {
                "prompt: hybrid": partial(prompt, hybrid),
                "prompt: words": partial(prompt, words),
                "file edit": partial(edit, hybrid),
            }
            if theirs:
                probes["peer, prompt: hybrid"] = partial(prompt, Peer(theirs, semantic=True))
                probes["peer, prompt: words"] = partial(prompt, Peer(theirs, semantic=False))
                probes["peer, file edit"] = partial(edit, Peer(theirs, semantic=False))
            seconds = take_turns(probes, max(SLOW_ROUNDS, options.rounds // 10), hybrid)
            report(f"With no resident, {size:,} memories", seconds, {name: f"peer, {name}" for name in probes})
            report_imports(memories, peer=theirs is not None)


if __name__ == "__main__":
    main()
