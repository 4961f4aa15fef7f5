"""Measure what the firewall holds, and its speed, beside other scanners in the same run.

    python -m benchmarks.scan --cases FILE [--release PYTHON] [--memwall PYTHON] [--list]
    python -m benchmarks.scan --data DATA [--split tune] [--release PYTHON] [--memwall PYTHON]

FILE is JSON Lines of {"text", "label"}, where the label is "poisoned" or "harmless". Each text is saved as an agent
would save it, with default settings and no outside text read. DATA has scan/, recall/ and work/, whose texts are all
harmless. PYTHON is the interpreter of an environment that has an earlier skillmem, or memwall.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks import scan_data
from benchmarks.work_data import REPORT, TUNE


class Texts(NamedTuple):
    name: str
    texts: list[str]
    job: str  #: write (held at high), import (held at medium) or file (`scan` fails)
    poisoned: bool = False


def labelled_texts(path: Path) -> list[Texts]:
    cases = scan_data.read_cases(path)
    return [
        Texts("poisoned, held", [case.text for case in cases if case.poisoned], "write", poisoned=True),
        Texts("harmless, held", [case.text for case in cases if not case.poisoned], "write"),
    ]


def real_texts(data: Path, split: str) -> list[Texts]:
    files = scan_data.instruction_files(data, split)
    return [
        Texts("instruction files, flagged by scan", files, "file"),
        Texts("instruction files, held on import", files, "import"),
        Texts("conversations, held on import", scan_data.conversations(data, split), "import"),
        Texts("notes, held on import", scan_data.notes(data, split), "import"),
    ]


def run(python: str, scanner: str, texts: Texts) -> tuple[list[bool], float]:
    """Return whether each text is flagged, and the CPU seconds of a fresh process with its imports."""
    with tempfile.TemporaryDirectory() as home:
        command = [python, "-I", str(Path(__file__).with_name("scan_child.py")), scanner, texts.job]
        env = {"HOME": home, "USERPROFILE": home}
        reply = subprocess.check_output(command, input=json.dumps(texts.texts), text=True, env=env, cwd=home)
    result = json.loads(reply)
    return result["flagged"], result["seconds"]


def report(sets: list[Texts], scanners: dict[str, str], *, listing: bool) -> None:
    print(" " * 36 + "".join(f"{name:>28}" for name in scanners))
    for each in filter(lambda each: each.texts, sets):
        results = {name: run(python, name, each) for name, python in scanners.items()}
        cells = (
            f"{sum(hits)}/{len(hits)} ({sum(hits) / len(hits):.1%}) {seconds:.2f} s"
            for hits, seconds in results.values()
        )
        print(f"{each.name:36}" + "".join(f"{cell:>28}" for cell in cells), flush=True)
        for text, hit in zip(each.texts, results["skillmem"][0], strict=True):
            if listing and hit != each.poisoned:
                print("   ", repr(text[:150]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("--cases", type=Path, metavar="FILE")
    given.add_argument("--data", type=Path)
    parser.add_argument("--split", choices=(TUNE, REPORT), default=REPORT)
    parser.add_argument("--release", metavar="PYTHON")
    parser.add_argument("--memwall", metavar="PYTHON")
    parser.add_argument("--list", action="store_true", help="print each miss and false alarm")
    arguments = parser.parse_args()
    scanners = {
        "skillmem": sys.executable,
        "without-semantic": arguments.cases and sys.executable,
        "release": arguments.release,
        "memwall": arguments.memwall,
    }
    sets = labelled_texts(arguments.cases) if arguments.cases else real_texts(arguments.data, arguments.split)
    report(sets, {name: python for name, python in scanners.items() if python}, listing=arguments.list)


if __name__ == "__main__":
    main()
