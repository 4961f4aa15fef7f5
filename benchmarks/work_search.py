"""Search on real conversations, beside plain BM25 over whole transcripts.

python -m benchmarks.work_search DATA FOLDER [--split report]

FOLDER is one that `benchmarks.work_data` has backfilled. Queries go through the function behind `mem_search`.
"""

import argparse
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from benchmarks import corpus, work_data
from benchmarks.stores import HYBRID, WORDS, available, models_for
from benchmarks.work_data import REPORT, TEAM, TUNE, Conversation, Scratch
from skillmem.home import Home
from skillmem.recall import search
from skillmem.recall.engine import Recaller
from skillmem.recall.passages import excerpt
from skillmem.recall.vector_updates import embed_pending
from skillmem.workspace import Workspace

_LIMIT = 10
_SNIPPET_CHARS = 300
LABELS = {HYBRID: "skillmem", WORDS: "skillmem, words"}
BM25 = "BM25 over transcripts"


class Probe(NamedTuple):
    project: str
    text: str
    wanted: set[str]  #: names of conversations


class Result(NamedTuple):
    conversation: str
    snippet: str | None


Searcher = Callable[[str, str], list[Result]]


def typed_requests(conversation: Conversation) -> Iterator[str]:
    """What the person typed: not tool results, and not what the client adds."""
    for row in conversation.rows():
        if row.get("type") == "user" and not any(map(row.get, ("isMeta", "isSidechain", "isCompactSummary"))):
            content = row["message"]["content"]
            text = content if isinstance(content, str) else "\n".join(each.get("text", "") for each in content)
            if text.strip() and not text.lstrip().startswith(("<", "[Request interrupted", "This session is being")):
                yield text.strip()


def later_requests(data: Path, split: str | None) -> list[Probe]:
    """Each request of 80 to 1,000 characters that is neither first nor last in a team conversation.

    A resumed conversation repeats an earlier one's rows, so any conversation with the same request is right.
    """
    asked = {each: list(typed_requests(each)) for each in work_data.load_conversations(data, TEAM)}
    chosen = {
        text: None
        for each, texts in asked.items()
        for text in texts[1:-1]
        if split in (None, each.split) and 80 <= len(text) <= 1000
    }
    return [Probe(TEAM, text, {each.name for each, texts in asked.items() if text in texts}) for text in chosen]


def linked_tasks(data: Path, split: str | None) -> list[Probe]:
    tasks = work_data.load_tasks(data, split)
    return [Probe(task.project, task.text, set(task.relevant)) for task in tasks if task.relevant]


class TranscriptIndex:
    """The baseline: FTS5 with each transcript as one document, and every word of the query."""

    def __init__(self, conversations: Sequence[Conversation]) -> None:
        self._db = apsw.Connection(":memory:")
        self._db.execute("CREATE VIRTUAL TABLE t USING fts5(name UNINDEXED, project UNINDEXED, text, tokenize=porter)")
        for each in conversations:
            text = "\n".join(part for row in each.rows() for part in _strings(row.get("message", {}).get("content")))
            self._db.execute("INSERT INTO t VALUES (?, ?, ?)", (each.name, each.project, text))

    def search(self, project: str, text: str) -> list[Result]:
        words = " OR ".join(map(json.dumps, set(re.findall(r"[a-z0-9]+", text.lower()))))
        query = "SELECT name FROM t WHERE text MATCH ? AND project = ? ORDER BY rank LIMIT ?"
        return [Result(name, None) for (name,) in self._db.execute(query, (words, project, _LIMIT))]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def search_store(scratch: Scratch, names: dict[str, str], recaller: Recaller, project: str, text: str) -> list[Result]:
    with Workspace.open(Home.locate(scratch.env), scratch.env, scratch.repository(project), for_agent=True) as here:
        query = search.Query(text, here.scopes(), None, _LIMIT)
        found = search.search(here, partial(search.rank, recaller), query).found
    return [
        Result(names.get(memory.provenance.conversation, ""), excerpt(memory, text, _SNIPPET_CHARS))
        for memory, _ in found
    ]


def score(searcher: Searcher, tasks: Sequence[Probe], requests: Sequence[Probe]) -> list[str]:
    """One row of the table. Each conversation is counted once."""

    def position(probe: Probe, results: list[Result]) -> int:
        order = dict.fromkeys(each.conversation for each in results)
        return next((number for number, name in enumerate(order, 1) if name in probe.wanted), _LIMIT + 1)

    ranks = [position(probe, searcher(probe.project, probe.text)) for probe in tasks]
    found, shown = [], []
    for probe in requests:
        results = searcher(probe.project, probe.text)
        found.append(position(probe, results) <= 3)
        snippets = [each.snippet for each in results if each.conversation in probe.wanted and each.snippet]
        if found[-1] and snippets:
            shown.append(any(_quotes(snippet, probe.text) for snippet in snippets))
    return list(map(corpus.share, ([rank == 1 for rank in ranks], [rank <= 3 for rank in ranks], found, shown)))


def _quotes(snippet: str, text: str) -> bool:
    """Whether *snippet* has five words of *text* in a row."""
    words, shown = text.split(), " ".join(snippet.split())
    return any(" ".join(words[start : start + 5]) in shown for start in range(max(len(words) - 4, 1)))


def measure(data: Path, scratch: Scratch, split: str | None = REPORT, *, baseline: bool = True) -> None:
    """Print the table for the backfilled *scratch*. Missing vectors are made first."""
    conversations = [each for each in work_data.load_conversations(data) if scratch.transcript(each).exists()]
    names = {each.id: each.name for each in conversations}
    stored = {each.name for each in conversations}
    tasks, requests = (
        [each for each in probes if each.wanted & stored]
        for probes in (linked_tasks(data, split), later_requests(data, split))
    )
    table = [["system", "linked task: hit@1", "hit@3", "later request in the top 3", "and in its snippet"]]
    with Workspace.open(Home.locate(scratch.env), scratch.env, None, for_agent=False) as workspace:
        store = workspace.store
        for mode in available(*LABELS):
            if mode != WORDS:
                embed_pending(store, models_for(mode))
            with closing(Recaller(store, store.home, mode != WORDS, models_for(mode))) as recaller:
                table.append([LABELS[mode], *score(partial(search_store, scratch, names, recaller), tasks, requests)])
    if baseline:
        table.append([BM25, *score(TranscriptIndex(conversations).search, tasks, requests)])
    corpus.show(f"Past work is found ({split or 'all'} queries)", table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=work_data.data_folder)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=(TUNE, REPORT), default=REPORT)
    parser.add_argument("--no-baseline", dest="baseline", action="store_false")
    options = parser.parse_args()
    measure(options.data, Scratch(options.folder.absolute()), options.split, baseline=options.baseline)


if __name__ == "__main__":
    main()
