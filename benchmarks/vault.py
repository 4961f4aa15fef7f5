"""Importing and exporting made-up vaults of growing size, beside skillmem 0.13 in the same run.

    python -m benchmarks.vault [--sizes 1000,2500,10000] [--peer PATH]

Each note has about 1 KB, frontmatter, tags and links; every tenth embeds a picture. Time is the process's CPU time,
with the time on the clock in brackets. The import is linear if the time per note stays level.
"""

import argparse
import os
import pty
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SUBJECTS = ("service", "migration", "index", "queue", "cache", "worker", "build", "schema", "replica", "gateway")
VERBS = ("waits for", "retries", "replaces", "depends on", "is slower than", "locks", "reads from", "was moved to")
SYLLABLES = ("ba", "ke", "li", "mo", "nu", "ra", "si", "to", "ve", "zu", "dor", "pel", "quin", "sha", "wex")


def make_vault(folder: Path, size: int) -> None:
    chance = random.Random(size)

    def thing() -> str:
        return f"the {''.join(chance.choices(SYLLABLES, k=3))} {chance.choice(SUBJECTS)}"

    for number in range(size):
        inner = folder / f"area {number % 50}"
        inner.mkdir(parents=True, exist_ok=True)
        text = " ".join(f"{thing().capitalize()} {chance.choice(VERBS)} {thing()}." for _ in range(18))
        links = f"See [[Note {chance.randrange(size)}]] and [[Note {chance.randrange(size)}|this]]."
        if number % 10 == 0:
            (inner / f"picture {number}.png").write_bytes(b"\x89PNG\0" + chance.randbytes(2000))
            links += f" ![[picture {number}.png]]"
        head = f"---\ntitle: About {thing()}\ntags: [{chance.choice(SUBJECTS)}, ops]\nstatus: draft\n---\n"
        (inner / f"Note {number}.md").write_text(f"{head}{text}\n\n{links}\n", "utf-8")


def timed(home: Path, *argv: str | Path) -> tuple[float, float]:
    """CPU and clock seconds of one command, run as a scratch user. The peer insists on a terminal as its input."""
    home.mkdir(exist_ok=True)
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "MEM_SEMANTIC": "0"}
    terminal = pty.openpty()
    before, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    done = subprocess.run(argv, cwd=home, env=env, stdin=terminal[1], capture_output=True, text=True)
    for descriptor in terminal:
        os.close(descriptor)
    if done.returncode:
        sys.exit(f"{argv} exited {done.returncode}:\n{done.stdout[-1000:]}{done.stderr[-1000:]}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", default="1000,2500,10000", help="numbers of notes")
    parser.add_argument("--peer", type=Path, help="the executable of skillmem 0.13, in an environment of its own")
    options = parser.parse_args()
    programs = {"skillmem": Path(sys.executable).with_name("skillmem")}
    if options.peer:
        programs["0.13"] = options.peer.absolute()
    print(f"{'':10}{'notes':>7}{'import s':>16}{'ms a note':>11}{'again s':>16}{'export s':>16}")
    for size in map(int, options.sizes.split(",")):
        with tempfile.TemporaryDirectory(prefix="skillmem-vault-") as scratch:
            vault = Path(scratch, "vault")
            make_vault(vault, size)
            for name, program in programs.items():
                home = Path(scratch, name)
                first, again = (timed(home, program, "import-vault", vault) for _ in range(2))
                out = timed(home, program, "export-all", home / "out")
                if (notes := len(list(home.glob("out/**/*.md")))) != size:
                    sys.exit(f"{name} kept {notes} of {size} notes.")
                cells = [f"{f'{cpu:.1f} ({clock:.1f})':>16}" for cpu, clock in (first, again, out)]
                print(f"{name:10}{size:7}{cells[0]}{first[0] / size * 1000:11.2f}{cells[1]}{cells[2]}", flush=True)


if __name__ == "__main__":
    main()
