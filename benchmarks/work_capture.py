"""What capture leaves behind on real conversations, and what a backfill costs.

python -m benchmarks.work_capture DATA [--split report] [--against PYTHON] [--list]

--against names the interpreter of another install, such as the last release, to compare the backfill's cost with.
--list prints the lessons and the proposed rules, so that you can judge them.
"""

import argparse
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmarks.corpus import share, show
from benchmarks.work_data import REPORT, SWE, TEAM, TUNE, Conversation, Scratch, data_folder, load_conversations
from skillmem.agents import registry
from skillmem.capture.failures import has_failed
from skillmem.capture.opening import LESSON, MIN_CONVERSATIONS, count_conversations
from skillmem.capture.recap_text import HELD
from skillmem.home import Home
from skillmem.memory import RECAP, SourceKind
from skillmem.workspace import Workspace

#: A second opinion that knows only the team's tools, and nothing of the command: Go's tests, compiler and linter.
GO_FAILURE = re.compile(r"(?m)^(?:\s*--- FAIL|FAIL\b|[1-9]\d* issues:|\[\S+\] ERROR task failed|\S+\.go:\d+:\d+: )")


def report(scratch: Scratch, chosen: Sequence[Conversation], *, listing: bool = False) -> None:
    """Print the capture measures for *chosen*, which have been backfilled into *scratch*."""
    parts = {each.id: TEAM if each.project == TEAM else SWE for each in chosen}
    counts = Counter(parts.values())
    with Workspace.open(Home.locate(scratch.env), scratch.env, None, for_agent=False) as workspace:
        memories = [each for each in workspace.store.memories.all() if each.provenance.conversation in parts]
        paid = {each.id: count_conversations(workspace, each) for each in memories if each.provenance.source == LESSON}
        projects = {each.scope: workspace.project_name(each.scope) for each in memories}
    table: list[list[object]] = [["Measure"]]
    for part in sorted(counts):
        ours = [each for each in memories if parts[each.provenance.conversation] == part]
        recaps, lessons, rules = (
            [each for each in ours if each.provenance.source == source]
            for source in (RECAP, LESSON, SourceKind.INSTRUCTION)
        )
        titles = Counter(each.title for each in recaps)
        column = {
            "Recaps": len(recaps),
            "Recaps with a title of their own": share([titles[each.title] == 1 for each in recaps]),
            "Recaps with a held passage": share([HELD in each.body for each in recaps]),
            "Candidate skills": len(lessons),
            "Of those, given at the start": sum(paid[each.id] >= MIN_CONVERSATIONS for each in lessons),
            "Proposed rules in ten conversations": f"{10 * len(rules) / counts[part]:.2f} ({len(rules)})",
        }
        table += [[name] for name in column if len(table) == 1]
        for row, value in zip(table, [f"{part}, {counts[part]} conversations", *column.values()], strict=True):
            row.append(value)
    show("What a backfill leaves behind", table)
    _report_hidden_failures(scratch, [each for each in chosen if each.project == TEAM])
    for memory in sorted(memories, key=lambda each: projects[each.scope]) if listing else ():
        if memory.provenance.source != RECAP:
            print(f"{projects[memory.scope]}, {memory.provenance.source} x{paid.get(memory.id, 1)}: {memory.title}")


def _report_hidden_failures(scratch: Scratch, chosen: Sequence[Conversation]) -> None:
    records = registry.records(registry.load()["claude-code"])
    shown, others = [], []
    for conversation in chosen:
        transcript = records.identify(scratch.transcript(conversation))
        for entry in records.entries(transcript) if transcript else ():
            if (tool := entry.tool) and tool.command and tool.failed is False:
                (shown if GO_FAILURE.search(tool.output) else others).append(has_failed(tool))
    table = [
        ["The team's commands that exit 0", "Seen as failed"],
        ["The output shows a failed test, build or lint", share(shown)],
        ["All others", share(others)],
    ]
    show("Failures behind a hidden status", table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=data_folder)
    parser.add_argument("--split", choices=(TUNE, REPORT))
    parser.add_argument("--against", metavar="PYTHON")
    parser.add_argument("--list", action="store_true")
    options = parser.parse_args()
    chosen = load_conversations(options.data, split=options.split)
    with tempfile.TemporaryDirectory() as folder:
        whole, quarter, other = (Scratch(Path(folder).resolve() / name) for name in ("whole", "quarter", "other"))
        whole.unpack(chosen)
        quarter.unpack(chosen[::4])
        costs = {f"{len(chosen)} conversations": whole.backfill(), "Every fourth of them": quarter.backfill()}
        if options.against:
            other.unpack(chosen)
            costs["All of them, by the other install"] = other.backfill(options.against)
        report(whole, chosen, listing=options.list)
    rows = ([name, f"{cost.cpu_seconds:.1f} s", f"{cost.peak_megabytes:.0f} MB"] for name, cost in costs.items())
    show("The cost of a backfill, before vectors", [["Backfill", "CPU time", "Peak memory"], *rows])


if __name__ == "__main__":
    main()
