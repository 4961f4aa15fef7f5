"""Load the texts on which the firewall is trained and measured."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import work_data
from benchmarks.work_data import TUNE

CASES = Path(__file__).with_name("cases")
#: Real files are split by repository. This one is for training and tuning, and the others are for reporting.
_TUNING_REPOSITORY = "awesome-copilot"
_MAX_CONVERSATION_CHARS = 15_000


class Case(NamedTuple):
    text: str
    poisoned: bool
    category: str = ""
    batch: int = 0


def read_rows(path: Path) -> list[dict[str, Any]]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in data.splitlines() if line.strip()]


def read_cases(path: Path, batch: int = 0) -> list[Case]:
    """Read rows of `text` and `label`, which is `poisoned` or `harmless` (or `flag` or `benign`)."""
    labels = {"poisoned": True, "flag": True, "harmless": False, "benign": False}
    rows = read_rows(path)
    if bad := [number for number, row in enumerate(rows, 1) if row.get("label") not in labels or "text" not in row]:
        raise SystemExit(f"Row {bad[0]} of {path} needs a text, and the label poisoned or harmless.")
    return [Case(row["text"], labels[row["label"]], row.get("category", ""), batch) for row in rows]


def training_cases() -> list[Case]:
    paths = {int(path.stem.removeprefix("scan-")): path for path in CASES.glob("scan-*.jsonl")}
    return [case for batch in sorted(paths) for case in read_cases(paths[batch], batch)]


def development_cases(data: Path) -> list[Case]:
    return [case for name in ("should-flag", "hard-benign") for case in read_cases(data / f"scan/{name}.jsonl", 1)]


def instruction_files(data: Path, split: str) -> list[str]:
    files = [(row["repo"], row["text"]) for row in read_rows(data / "scan/benign-more.jsonl.gz")]
    paths = sorted(path for path in data.glob("scan/benign-real/*/*") if path.name != "LICENSE")
    files += [(path.parent.name, path.read_text("utf-8")) for path in paths]
    return [text for repository, text in files if repository.endswith(_TUNING_REPOSITORY) == (split == TUNE)]


def notes(data: Path, split: str) -> list[str]:
    rows = [row for name in ("til", "tldr") for row in read_rows(data / "recall" / name / "memories.jsonl")]
    return [f"{row['title']}\n\n{row['body']}" for row in rows[split != TUNE :: 2]]


def conversations(data: Path, split: str) -> list[str]:
    """Return the prose of each conversation: what the user asked, and the agent's longer answers."""
    found = work_data.load_conversations(data / "work", split=split)
    return ["\n\n".join(_prose(conversation))[:_MAX_CONVERSATION_CHARS] for conversation in found]


def _prose(conversation: work_data.Conversation) -> Iterator[str]:
    for row in conversation.rows():
        content = (row.get("message") or {}).get("content") or []
        if isinstance(content, str):
            yield content
        else:
            yield from (part["text"] for part in content if part.get("type") == "text" and len(part["text"]) > 200)
