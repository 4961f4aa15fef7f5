"""What the firewall catches, its false alarms and its speed, beside memwall's in the same run.

    python benchmarks/scan.py [DATA] [--memwall PYTHON] [--list]

DATA holds scan/{should-flag,hard-benign}.jsonl, scan/benign-real/ and recall/{til,tldr,conala}/memories.jsonl; without
it only the cases beside this file are scored. PYTHON is the interpreter of an environment that has memwall installed.
Each scanner runs in a fresh process for each set, so its time includes building its tables.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

MEDIUM, HIGH = 2, 3
SEVERITIES = ("INFO", "LOW", "MEDIUM", "HIGH", "CRITICAL")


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
    return [
        Texts(f"{name}: poisoned", [case["text"] for case in poisoned], HIGH, tuple(c["category"] for c in poisoned)),
        Texts(f"{name}: hard benign", [case["text"] for case in cases if case["label"] != "flag"]),
    ]


def load(data: Path | None) -> list[Texts]:
    sets = []
    for path in sorted(Path(__file__).with_name("cases").glob("scan-*.jsonl")):
        sets += labelled(path.stem, rows(path))
    if data:
        sets += labelled("development", rows(data / "scan/should-flag.jsonl") + rows(data / "scan/hard-benign.jsonl"))
        files = sorted(path for path in data.glob("scan/benign-real/*/*") if path.name != "LICENSE")
        sets.append(Texts("real instruction files", [path.read_text(encoding="utf-8") for path in files]))
        for name in ("til", "tldr", "conala"):
            notes = rows(data / "recall" / name / "memories.jsonl")
            sets.append(Texts(f"{name} notes, at medium", [f"{n['title']}\n\n{n['body']}" for n in notes], MEDIUM))
    return sets


def work(job: str) -> None:
    """In a child process: read texts, and print a level for each and the CPU time of all."""
    texts = json.load(sys.stdin)
    if job == "memwall":
        import memwall

        def level(text: str) -> int:
            reports = memwall.scan_records([memwall.models.MemoryRecord("id", text, "store", "source")])
            return max((SEVERITIES.index(f.severity.name) for report in reports for f in report.findings), default=0)
    else:
        from skillmem.firewall.findings import worst
        from skillmem.firewall.scanner import scan_text
        from skillmem.firewall.secrets import scrub

        def level(text: str) -> int:
            return HIGH * bool(scrub(text).removed) if job == "scrub" else worst(scan_text(text)) or 0

    start = time.process_time()
    levels = [level(text) for text in texts]
    json.dump({"levels": levels, "seconds": time.process_time() - start}, sys.stdout)


def run(python: str, job: str, texts: list[str]) -> tuple[list[int], float]:
    with tempfile.TemporaryDirectory() as home:
        command = [python, "-I", __file__, "--work", job]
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
    print(f"\n{'MB/s of CPU, best of 3':32}" + "".join(f"{name:>22}" for name in jobs))
    large = [each for each in sets if sum(map(len, each.texts)) > 500_000]
    if large:
        longest = max(large, key=lambda each: sum(map(len, each.texts)))
        paragraphs = [part for text in large[0].texts for part in text.split("\n\n")]
        large.insert(1, Texts("the same by paragraph", paragraphs))
        large.append(Texts("one write of 1 MB", ["\n".join(longest.texts)[:1_000_000]]))
    for each in large:
        megabytes = sum(len(text.encode()) for text in each.texts) / 1e6
        # Taking turns lets a busy machine slow all of them alike.
        rounds = [[run(python, job, each.texts)[1] for job, python in jobs.items()] for _ in range(3)]
        speeds = (megabytes / min(seconds) for seconds in zip(*rounds, strict=True))
        print(f"{each.name.partition(',')[0]:32}" + "".join(f"{speed:22.2f}" for speed in speeds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--memwall", metavar="PYTHON")
    parser.add_argument("--list", action="store_true", help="print each miss and false alarm")
    parser.add_argument("--work", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.work:
        work(arguments.work)
        return
    sets = load(arguments.data)
    scanners = {"skillmem": sys.executable} | ({"memwall": arguments.memwall} if arguments.memwall else {})
    report_detection(sets, scanners, listing=arguments.list)
    if arguments.data:
        report_speed(sets, scanners | {"scrub": sys.executable})
        for each in sets[-4:]:
            changed = sum(map(bool, run(sys.executable, "scrub", each.texts)[0]))
            print(f"scrubbing changes {changed} of {len(each.texts)} {each.name.partition(',')[0]}")


if __name__ == "__main__":
    main()
