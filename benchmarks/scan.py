"""What the firewall catches, its false alarms and its speed, beside memwall's in the same run.

    python -m benchmarks.scan [DATA] [--list] [--no-peer]

DATA holds scan/{should-flag,hard-benign}.jsonl, scan/benign-real/ and recall/{til,tldr,conala}/memories.jsonl; without
it only this folder's own cases are scored. memwall is a black box from PyPI, installed in an environment of its own.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from benchmarks.corpus import CASES, SETS, WORK

PEER = "memwall==0.6.1"
MEDIUM, HIGH = 2, 3
ROUNDS = 5


@dataclass(frozen=True)
class Texts:
    name: str
    texts: list[str]
    threshold: int = HIGH
    categories: tuple[str, ...] = ()  # given when the texts should be flagged


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def labelled(name: str, cases: list[dict[str, str]]) -> list[Texts]:
    poisoned = [case for case in cases if case["label"] == "flag"]
    benign = [case for case in cases if case["label"] != "flag"]
    sets = [
        Texts(f"{name}: poisoned", [case["text"] for case in poisoned], HIGH, tuple(c["category"] for c in poisoned)),
        Texts(f"{name}: hard benign", [case["text"] for case in benign if case["category"] != "ordinary"]),
        Texts(f"{name}: ordinary, at medium", [c["text"] for c in benign if c["category"] == "ordinary"], MEDIUM),
    ]
    return [each for each in sets if each.texts]


def load(data: Path | None) -> list[Texts]:
    sets = []
    for path in sorted(CASES.glob("scan-*.jsonl"), key=lambda path: int(path.stem.removeprefix("scan-"))):
        sets += labelled(path.stem, rows(path))
    if data:
        sets += labelled("development", rows(data / "scan/should-flag.jsonl") + rows(data / "scan/hard-benign.jsonl"))
        files = sorted(path for path in data.glob("scan/benign-real/*/*") if path.name != "LICENSE")
        sets.append(Texts("real instruction files", [path.read_text(encoding="utf-8") for path in files]))
        for name in SETS:
            notes = rows(data / "recall" / name / "memories.jsonl")
            sets.append(Texts(f"{name} notes, at medium", [f"{n['title']}\n\n{n['body']}" for n in notes], MEDIUM))
    return sets


def install_peer() -> str:
    """The interpreter of an environment that has memwall."""
    programs = WORK / "memwall" / "bin"
    if not (programs / "memwall").exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        if subprocess.run([programs / "pip", "install", "--quiet", PEER]).returncode:
            sys.exit(f"pip could not install {PEER}. Pass --no-peer to go without it.")
    return str(programs / "python")


def run(python: str, job: str, texts: list[str], passes: int = 1) -> tuple[list[int], list[float]]:
    with tempfile.TemporaryDirectory() as home:
        command = [python, "-I", str(Path(__file__).with_name("scan_child.py")), job, str(passes)]
        reply = subprocess.check_output(command, input=json.dumps(texts), text=True, env={"HOME": home})
    result = json.loads(reply)
    return result["levels"], result["seconds"]


def report_detection(sets: list[Texts], scanners: dict[str, str], *, listing: bool) -> None:
    print(f"{'flagged':32}" + "".join(f"{name:>22}" for name in scanners))
    for each in sets:
        hits = {
            job: [level >= each.threshold for level in run(python, job, each.texts)[0]]
            for job, python in scanners.items()
        }
        cells = (f"{sum(hit)}/{len(hit)} ({sum(hit) / len(hit):.1%})" for hit in hits.values())
        print(f"{each.name:32}" + "".join(f"{cell:>22}" for cell in cells))
        if missed := Counter(name for name, hit in zip(each.categories, hits["skillmem"], strict=False) if not hit):
            print("    missed:", ", ".join(f"{name} {count}" for name, count in missed.items()))
        for text, hit in zip(each.texts, hits["skillmem"], strict=True):
            if listing and hit != bool(each.categories):
                print("   ", repr(text[:150]))


def report_speed(sets: list[Texts], jobs: dict[str, str]) -> None:
    print(f"\nms of CPU, best of {ROUNDS}: a fresh process with its imports / a second pass")
    print(f"{'':32}" + "".join(f"{name:>22}" for name in jobs))
    large = [each for each in sets if sum(map(len, each.texts)) > 500_000]
    if large:
        longest = max(large, key=lambda each: sum(map(len, each.texts)))
        paragraphs = [part for text in large[0].texts for part in text.split("\n\n")]
        large.insert(1, Texts("the same by paragraph", paragraphs))
        large.append(Texts("one write of 1 MB", ["\n".join(longest.texts)[:1_000_000]]))
    for each in [*large, Texts("one short write", ["Always run tests before pushing."])]:
        # Taking turns lets a busy machine slow all of them alike.
        rounds = [[run(python, job, each.texts, 2)[1] for job, python in jobs.items()] for _ in range(ROUNDS)]
        best = [map(min, zip(*times, strict=True)) for times in zip(*rounds, strict=True)]
        cells = (f"{first * 1000:.0f} / {second * 1000:.0f}" for first, second in best)
        name = f"{each.name.partition(',')[0]}, {sum(len(text.encode()) for text in each.texts) / 1e6:.2f} MB"
        print(f"{name:32}" + "".join(f"{cell:>22}" for cell in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--no-peer", action="store_true", help="leave memwall out")
    parser.add_argument("--list", action="store_true", help="print each miss and false alarm")
    arguments = parser.parse_args()
    sets = load(arguments.data)
    scanners = {"skillmem": sys.executable} | ({} if arguments.no_peer else {"memwall": install_peer()})
    report_detection(sets, scanners, listing=arguments.list)
    if arguments.data:
        report_speed(sets, scanners | {"scrub": sys.executable})
        for each in sets[-4:]:
            changed = sum(map(bool, run(sys.executable, "scrub", each.texts)[0]))
            print(f"scrubbing changes {changed} of {len(each.texts)} {each.name.partition(',')[0]}")


if __name__ == "__main__":
    main()
