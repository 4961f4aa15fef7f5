"""The main benchmark: backfill real conversations, replay unseen ones through the installed hooks, and measure.

nox -s bench -- work DATA [--show] [--split tune] [--words] [--only tasks conversations]

Two stores are built under build/bench, and kept until --rebuild. One has every conversation, and answers the tasks.
The other lacks the conversations that are replayed, and the team's later ones.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

from benchmarks import corpus, work_capture, work_data, work_search
from benchmarks.corpus import BUILD, WORK, share
from benchmarks.stores import HYBRID, models_for
from benchmarks.systems import Server, timed
from benchmarks.work_data import REPORT, SWE, TEAM, TUNE, Conversation, Scratch, Task
from skillmem.home import Home
from skillmem.memory import RECAP
from skillmem.recall.vector_updates import embed_pending
from skillmem.store import Store

Payload = dict[str, Any]
MEASURES = ("capture", "search", "tasks", "conversations")
#: Every so many of the `swe` conversations are replayed, and so many of the team's in the tuning half.
_SWE_STEP, _TEAM_TUNING = 4, 30
_LONG_CHARS = 700
#: What goes wrong when `python` is Python 2.
_PYTHON2 = re.compile(r"python2|SyntaxError: invalid syntax|ImportError: No module named \w|python: No module named")


class Injected(NamedTuple):
    payload: Payload
    text: str
    seconds: float

    @property
    def slugs(self) -> list[str]:
        return re.findall(r"(?m)^- \[([^\]]+)\]", self.text)


class Hooks:
    """Claude Code's hooks, as `init` installs them for the scratch user."""

    def __init__(self, scratch: Scratch, *, semantic: bool, show: bool) -> None:
        self.scratch, self._show = scratch, show
        self.env = scratch.env | {"HF_HUB_CACHE": str(BUILD / "models"), "MEM_SEMANTIC": str(int(semantic))}
        self.env["SKILLMEM_NO_RECAP"] = "1"
        self._program = [sys.executable, "-m", "skillmem"]
        init = [*self._program, "init", "--claude-code", "--json"]
        subprocess.run(init, env=self.env, cwd=scratch.home, input=b"", stdout=subprocess.DEVNULL, check=True)
        self._entries = json.loads((scratch.home / ".claude" / "settings.json").read_text("utf-8"))["hooks"]

    @contextmanager
    def resident(self) -> Iterator[Server]:
        pipes: Payload = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([*self._program, "mcp"], env=self.env, cwd=self.scratch.home, **pipes) as process:
            try:
                server = Server(process)
                time.sleep(5)  # for it to win the election and load the model
                yield server
            finally:
                process.terminate()

    def call(self, payload: Payload) -> Injected:
        [group] = self._entries[payload["hook_event_name"]]
        if not re.search(group.get("matcher", ""), payload.get("tool_name", "")):
            return Injected(payload, "", 0)
        command = ["/bin/sh", "-c", group["hooks"][0]["command"]]
        printed, seconds = timed(command, self.env, Path(payload["cwd"]), json.dumps(payload))
        reply = json.loads(printed or "{}")
        if "not recalling" in reply.get("systemMessage", ""):
            raise RuntimeError(reply["systemMessage"])
        text = reply.get("hookSpecificOutput", {}).get("additionalContext", "")
        if self._show and (text or "prompt" in payload):
            cue = payload.get("prompt") or payload.get("tool_input") or ""
            print(f"\n## {payload['hook_event_name']}: {' '.join(str(cue).split())[:240]}\n{text}".rstrip())
        return Injected(payload, text, seconds)


def build(folder: Path, chosen: Sequence[Conversation], *, rebuild: bool, vectors: bool) -> Scratch:
    scratch = Scratch(folder)
    if rebuild or not (folder / "backfilled").exists():
        shutil.rmtree(folder, ignore_errors=True)
        scratch.unpack(chosen)
        cost = scratch.backfill()
        print(f"Backfill of {len(chosen)}: {cost.cpu_seconds:.1f} s of CPU")
        (folder / "backfilled").touch()
    home = Home.locate(scratch.env)
    # What an earlier run recorded would change this one.
    for records in home.state.glob("activity-*"):
        records.unlink()
    with Store.open(home) as store, store.transaction():
        store.db.execute("DELETE FROM evidence")
    if vectors:
        with Store.open(home) as store:
            embed_pending(store, models_for(HYBRID))
    return scratch


def divide(data: Path, split: str) -> tuple[list[Conversation], list[Conversation]]:
    """The conversations to store, and those to replay. No team conversation is stored after one that is replayed."""
    swe, team = (work_data.load_conversations(data, part) for part in (SWE, TEAM))
    unseen = [each for each in swe if each.split == split][::_SWE_STEP]
    earlier = [each for each in team if each.split == TUNE]
    past, later = (
        (earlier, team[len(earlier) :]) if split == REPORT else (earlier[:-_TEAM_TUNING], earlier[-_TEAM_TUNING:])
    )
    return [each for each in swe if each not in unseen] + past, unseen + later


def payloads(conversation: Conversation, folder: Path) -> Iterator[Payload]:
    """What Claude Code would have sent to the hooks that take context, in a conversation with a new id."""
    common, calls = {"session_id": str(uuid.uuid4()), "cwd": str(folder)}, {}
    yield common | {"hook_event_name": "SessionStart", "source": "startup"}
    for row in conversation.rows(folder):
        content = row.get("message", {}).get("content") or []
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if row.get("isCompactSummary"):
            yield common | {"hook_event_name": "SessionStart", "source": "compact"}
        if any(map(row.get, ("isMeta", "isSidechain", "isCompactSummary"))):
            continue
        for block in blocks:
            if block["type"] == "tool_use":
                calls[block["id"]] = {"tool_name": block["name"], "tool_input": block["input"]}
            elif block["type"] == "tool_result" and (call := calls.get(block["tool_use_id"])):
                output = _text(block.get("content"))
                if block.get("is_error"):
                    yield common | call | {"hook_event_name": "PostToolUseFailure", "error": output}
                else:
                    yield common | call | {"hook_event_name": "PostToolUse", "tool_response": {"stdout": output}}
        prompt = _text(blocks).strip() if row.get("type") == "user" else ""
        if prompt and not prompt.startswith(("<", "[Request interrupted")):
            yield common | {"hook_event_name": "UserPromptSubmit", "prompt": prompt}


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(each.get("text", "") for each in content or ())


def replay(hooks: Hooks, conversation: Conversation) -> list[Injected]:
    folder = hooks.scratch.repository(conversation.project)
    branch = next((row["gitBranch"] for row in conversation.rows() if row.get("gitBranch")), "main")
    (folder / ".git" / "HEAD").write_text(f"ref: refs/heads/{branch}\n", "utf-8")
    return [hooks.call(payload) for payload in payloads(conversation, folder)]


def warned_of_python2(events: Sequence[Injected]) -> bool | None:
    """Whether the lesson came before the mistake. None if the conversation did not make it."""
    for number, (payload, *_) in enumerate(events):
        ran = re.search(r"(?<![\w/])python ", payload.get("tool_input", {}).get("command", ""))
        if ran and _PYTHON2.search(str(payload.get("error") or payload.get("tool_response"))):
            return any("`python3`" in each.text for each in events[:number])
    return None


def report_conversations(hooks: Hooks, unseen: Sequence[Conversation]) -> None:
    table = [["part", "conversations", "median characters", "mean", "largest", "median memories", "`python3` in time"]]
    by_event = Counter[tuple[str, str]]()
    for part in (SWE, TEAM):
        replayed = [replay(hooks, each) for each in unseen if (each.project == TEAM) == (part == TEAM)]
        sizes = [sum(len(each.text) for each in events) for events in replayed]
        named = [len({slug for each in events for slug in each.slugs}) for events in replayed]
        warned = [outcome for outcome in map(warned_of_python2, replayed) if outcome is not None]
        figures = len(sizes), median(sizes), fmean(sizes), max(sizes), median(named)
        table.append([part, *(f"{each:,.0f}" for each in figures), share(warned)])
        for each in (each for events in replayed for each in events):
            by_event[part, each.payload["hook_event_name"]] += len(each.text) / len(replayed)
    corpus.show("The cost of an unseen conversation", table)
    rows = [[*key, f"{size:,.0f}"] for key, size in by_event.items()]
    corpus.show("Where it goes", [["part", "event", "mean characters"], *rows])


def ask(hooks: Hooks, task: Task) -> tuple[Injected, Injected]:
    """What opens a conversation, and what the task gets as its first prompt."""
    common = {"session_id": str(uuid.uuid4()), "cwd": str(hooks.scratch.repository(task.project))}
    opening = hooks.call(common | {"hook_event_name": "SessionStart", "source": "startup"})
    return opening, hooks.call(common | {"hook_event_name": "UserPromptSubmit", "prompt": task.text})


def report_tasks(hooks: Hooks, data: Path, split: str, server: Server) -> None:
    names = {each.id: each.name for each in work_data.load_conversations(data, SWE)}
    with Store.open(Home.locate(hooks.env)) as store:
        recaps = [each for each in store.memories.all() if each.provenance.source == RECAP]
    conversations = {each.slug: names.get(each.provenance.conversation) for each in recaps}
    offered, sizes, seconds, bare = [], [], [], []
    for task in work_data.load_tasks(data, split):
        opening, given = ask(hooks, task)
        seconds.append(given.seconds)
        bare.append(timed([sys.executable, "-c", ""], hooks.env, hooks.scratch.home)[1])
        if task.relevant:
            # What the opening has named is not pointed to again.
            offered.append(any(conversations.get(slug) in task.relevant for slug in (*opening.slugs, *given.slugs)))
        else:
            sizes.append(len(given.text))
    rows = {
        "A linked task's conversation is named": share(offered),
        "An unlinked task: mean characters": f"{fmean(sizes):,.0f}",
        f"An unlinked task: over {_LONG_CHARS} characters": share([size > _LONG_CHARS for size in sizes]),
        "The prompt hook, times a bare interpreter start": f"{median(seconds) / median(bare):.2f}",
        "The resident's peak memory": f"{server.megabytes() or 0:.0f} MB",
    }
    corpus.show(f"A task as the prompt ({split} half)", [["measure", "result"], *rows.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=work_data.data_folder)
    parser.add_argument("--split", choices=(TUNE, REPORT), default=REPORT)
    parser.add_argument("--only", choices=MEASURES, nargs="+", default=MEASURES)
    parser.add_argument("--words", action="store_true", help="run the hooks with no model")
    parser.add_argument("--show", action="store_true", help="print every prompt and all that is injected")
    parser.add_argument("--rebuild", action="store_true", help="backfill again, after a change to capture")
    options = parser.parse_args()
    data, split, semantic = options.data, options.split, not options.words
    if {*options.only} - {"conversations"}:
        everything = work_data.load_conversations(data)
        scratch = build(WORK / "work-all", everything, rebuild=options.rebuild, vectors=semantic)
        if "capture" in options.only:
            work_capture.report(scratch, everything, listing=options.show)
        if "search" in options.only:
            work_search.measure(data, scratch, split)
        if "tasks" in options.only:
            hooks = Hooks(scratch, semantic=semantic, show=options.show)
            with hooks.resident() as server:
                report_tasks(hooks, data, split, server)
    if "conversations" in options.only:
        stored, unseen = divide(data, split)
        scratch = build(WORK / f"work-before-{split}", stored, rebuild=options.rebuild, vectors=semantic)
        hooks = Hooks(scratch, semantic=semantic, show=options.show)
        with hooks.resident():
            report_conversations(hooks, unseen)


if __name__ == "__main__":
    main()
