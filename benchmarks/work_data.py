"""The data set of real conversations: load it, unpack it into a scratch home, and backfill it.

python -m benchmarks.work_data DATA FOLDER [--split tune] [--python PATH]

FOLDER gets `home/` (transcripts and the store) and `work/PROJECT` (one empty repository for each project).
"""

import argparse
import gzip
import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

TUNE, REPORT = "tune", "report"
#: The project of the team's conversations, and the name of their part of the data set.
TEAM = "team"
SWE = "swe"
#: The folder that every conversation in the data set claims.
RECORDED_FOLDER = "/home/dev/project"
_TEAM_TUNING_CONVERSATIONS = 110
_PASSED_VARIABLES = ("PATH", "HF_HUB_CACHE", "HF_ENDPOINT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "SYSTEMROOT")


class Task(NamedTuple):
    id: str
    project: str
    text: str
    relevant: tuple[str, ...]  #: names of conversations; empty for an unlinked task
    split: str


@dataclass(frozen=True)
class Conversation:
    name: str  #: the file's name without its endings
    project: str
    path: Path
    split: str

    def rows(self, folder: Path | None = None) -> Iterator[dict[str, Any]]:
        """Yield the transcript's rows, with *folder* in place of the recorded one."""
        return map(json.loads, self.lines(folder))

    def lines(self, folder: Path | None = None) -> Iterator[str]:
        replacement = json.dumps(str(folder))[1:-1] if folder else RECORDED_FOLDER
        with gzip.open(self.path, "rt", encoding="utf-8", newline="\n") as file:
            yield from (line.replace(RECORDED_FOLDER, replacement) for line in file if line.strip())

    @property
    def id(self) -> str:
        """The session id, which a memory has as `provenance.conversation`."""
        return next(str(row["sessionId"]) for row in self.rows() if "sessionId" in row)


class Cost(NamedTuple):
    cpu_seconds: float
    peak_megabytes: float
    stdout: str


@dataclass(frozen=True)
class Scratch:
    """A home folder and repositories under *root*. Nothing outside it is read or written."""

    root: Path

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def env(self) -> dict[str, str]:
        passed = {name: os.environ[name] for name in _PASSED_VARIABLES if name in os.environ}
        return {**passed, "HOME": str(self.home), "USERPROFILE": str(self.home)}

    def repository(self, project: str) -> Path:
        """Return the repository of *project*, and make it if it is new."""
        folder = self.root / "work" / project
        if not folder.is_dir():
            folder.mkdir(parents=True)
            subprocess.run(["git", "init", "-q", "-b", "main", str(folder)], check=True, env=self.env)
        return folder

    def transcript(self, conversation: Conversation) -> Path:
        return self.home / ".claude" / "projects" / conversation.project / f"{conversation.name}.jsonl"

    def unpack(self, chosen: Iterable[Conversation]) -> None:
        """Put the transcripts where Claude Code keeps them. Each file is dated by its last row."""
        for conversation in chosen:
            path = self.transcript(conversation)
            path.parent.mkdir(parents=True, exist_ok=True)
            lines = list(conversation.lines(self.repository(conversation.project)))
            path.write_text("".join(lines), encoding="utf-8", newline="\n")
            last = next(row["timestamp"] for row in map(json.loads, reversed(lines)) if "timestamp" in row)
            os.utime(path, (datetime.fromisoformat(last).timestamp(),) * 2)

    def backfill(self, python: str = sys.executable, *, vectors: bool = False) -> Cost:
        """Run `skillmem backfill --json` with the interpreter *python*, and measure it."""
        env = self.env if vectors else {**self.env, "MEM_SEMANTIC": "0"}
        command = [python, "-m", "skillmem", "backfill", "--json"]
        with subprocess.Popen(command, env=env, cwd=self.home, stdout=subprocess.PIPE, text=True) as child:
            assert child.stdout
            stdout = child.stdout.read()
            _, status, used = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command, stdout)
        return Cost(
            used.ru_utime + used.ru_stime, used.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10)), stdout
        )


def data_folder(given: str) -> Path:
    """An argparse type: the folder that holds `swe` and `team`, or its parent."""
    for folder in (Path(given), Path(given) / "work"):
        if (folder / SWE / "tasks.jsonl").is_file():
            return folder.absolute()
    raise argparse.ArgumentTypeError(f"{given} has no swe/tasks.jsonl")


def split_of(name: str) -> str:
    """Return the half that a task or an `swe` conversation belongs to."""
    return TUNE if hashlib.sha256(name.encode()).hexdigest()[0] in "01234567" else REPORT


def load_tasks(data: Path, split: str | None = None) -> list[Task]:
    lines = (data / SWE / "tasks.jsonl").read_text("utf-8").split("\n")
    rows = (json.loads(line) for line in lines if line.strip())
    found = (Task(row["id"], row["project"], row["text"], tuple(row["relevant"]), split_of(row["id"])) for row in rows)
    return [task for task in found if split in (None, task.split)]


def load_conversations(data: Path, part: str | None = None, split: str | None = None) -> list[Conversation]:
    """Return the conversations of *part* (SWE or TEAM) in *split*. The team's come oldest first."""
    found = []
    if part != TEAM:
        for path in sorted(data.glob("swe/conversations/*/*.jsonl.gz")):
            name = path.name.removesuffix(".jsonl.gz")
            found.append(Conversation(name, path.parent.name, path, split_of(name)))
    if part != SWE:
        for number, path in enumerate(sorted(data.glob("team/conversations/*.jsonl.gz"))):
            half = TUNE if number < _TEAM_TUNING_CONVERSATIONS else REPORT
            found.append(Conversation(path.name.removesuffix(".jsonl.gz"), TEAM, path, half))
    return [conversation for conversation in found if split in (None, conversation.split)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=data_folder)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=(SWE, TEAM))
    parser.add_argument("--split", choices=(TUNE, REPORT))
    parser.add_argument("--python", default=sys.executable, help="the interpreter whose skillmem does the backfill")
    options = parser.parse_args()
    scratch = Scratch(options.folder.absolute())
    scratch.unpack(load_conversations(options.data, options.part, options.split))
    cost = scratch.backfill(options.python)
    print(f"{cost.stdout}{cost.cpu_seconds:.1f} s of CPU, {cost.peak_megabytes:.0f} MB at the peak")


if __name__ == "__main__":
    main()
