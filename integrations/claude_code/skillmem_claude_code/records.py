"""Read Claude Code's transcripts."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from skillmem.agents import payloads, tools
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.folders import matching
from skillmem.agents.payloads import flatten, table, text
from skillmem.agents.transcripts import (
    DAMAGED,
    BadInput,
    Entry,
    OpenCalls,
    Role,
    Transcript,
    dated,
    head,
    in_file,
    rows,
    rows_twice,
    said,
    unread,
)
from skillmem_claude_code import ACTIONS
from skillmem_claude_code.instructions import config_folder
from skillmem_claude_code.instructions import instruction_files as instruction_files

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)
_SLASH_COMMAND = re.compile(
    r"\s*(?:<command-message>[^<]*</command-message>\s*)?<command-name>/?([^<]*)</command-name>"
)
#: Slash commands that the client handles itself. They ask nothing of the agent.
_CLIENT_COMMAND = re.compile(
    r"add-dir|agents|clear|color|compact|config|context|copy|cost|doctor|effort|exit|export|fast|feedback|help|hooks"
    r"|ide|login|release-notes|logout|mcp|memory|model|output-style|permissions|plugins?|quit|rename|resume|rewind|sandbox|skills"
    r"|stats|status|statusline|tasks|terminal-setup|theme|todos|usage|vim"
)
_KNOWN_BLOCKS = ("", "text", "tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document")
#: Rows that have a message, and nothing new for a recap.
_SILENT_ROWS = ("assistant", "system", "progress", "api-request-blob")
_MAX_QUEUED_PROMPTS = 50
#: When a plan is approved and the context is cleared, the client writes this prompt, and a note at its end.
_PLAN_PROMPT, _PLAN_NOTE = "Implement the following plan:", "If you need specific details from before exiting plan mode"
#: Other files there are the client's own side jobs, such as a compaction, and repeat the conversation.
_SUBAGENT_FILE = re.compile(r"agent-[0-9a-f]+\.jsonl")


def transcripts(user: Path, env: Environment) -> Iterator[Transcript]:
    files = matching(config_folder(user, env), "projects/*/*.jsonl")
    # Older versions keep a subagent's file beside the conversation's, under the same session id.
    return filter(None, (identify(path) for path in files if not path.name.startswith("agent-")))


def identify(path: Path) -> Transcript | None:
    for row in head(path):
        if row.get("type") in ("user", "assistant") and table(row, "message"):
            # A conversation that continues another starts with rows that carry the other's id.
            name = path.stem if _UUID.fullmatch(path.stem) else text(row, "sessionId") or path.stem
            return in_file(path, name, payloads.path(row, "cwd"))
    return None


def entries(transcript: Transcript) -> Iterator[Entry]:
    first_pass, second_pass = rows_twice(transcript.path)
    reader, abandoned = _RowReader(), _abandoned_rows(first_pass)
    subagents, is_kept = _subagent_files(transcript.path), True
    for number, row in enumerate(second_pass):
        while subagents and subagents[0][0] <= text(row, "timestamp"):
            path = subagents.popleft()[1]
            yield from _subagent_calls(path) if is_kept else ()  # it belongs to the row that came before it
        is_kept = number not in abandoned if "uuid" in row else is_kept
        if number not in abandoned and (found := list(reader.read(row))):
            branch = text(row, "gitBranch")
            yield from dated(found, row.get("timestamp"), "" if branch == "HEAD" else branch)
    for _, path in subagents:
        yield from _subagent_calls(path)
    yield from reader.calls.abandon()


def _subagent_files(conversation: Path) -> deque[tuple[str, Path]]:
    """Return the subagents' transcripts, each with the time of its first row, oldest first."""
    files = matching(conversation.with_suffix(""), "subagents/**/agent-*.jsonl")
    named = (path for path in files if _SUBAGENT_FILE.fullmatch(path.name))
    return deque(sorted((text(next(head(path), {}), "timestamp"), path) for path in named))


def _subagent_calls(path: Path) -> Iterator[Entry]:
    """Yield what a subagent did. Its prompt is not the user's, and its words are not the answer."""
    reader = _RowReader()
    try:
        for row in rows(path):
            calls = (replace(each, by_subagent=True) for each in reader.read(row) if each.tool)
            yield from dated(calls, row.get("timestamp"))
    except BadInput:
        yield unread("transcript of a subagent")


class _RowReader:
    def __init__(self) -> None:
        self.calls = OpenCalls()
        self._queued: deque[str] = deque(maxlen=_MAX_QUEUED_PROMPTS)
        self._delivered: deque[str] = deque(maxlen=_MAX_QUEUED_PROMPTS)

    def read(self, row: Payload) -> Iterator[Entry]:
        kind = row.get("type")
        if kind == "assistant" and not row.get("isApiErrorMessage"):
            yield from self._assistant(row)
        elif kind == "user":
            yield from self._user(row)
        elif kind == "queue-operation":
            yield from self._queue(row)
        elif kind == "attachment" and (attached := table(row, "attachment")).get("type") == "queued_command":
            if text(attached, "commandMode") in ("", "prompt") and _by_person(row) and _by_person(attached):
                yield from self._during_turn(flatten(attached.get("prompt")))
        elif kind == DAMAGED or (kind not in _SILENT_ROWS and table(row, "message")):
            yield unread(text(row, "type"))

    def _assistant(self, row: Payload) -> Iterator[Entry]:
        for block in _blocks(row):
            kind = block.get("type", "")
            if kind == "text" and not row.get("isSidechain") and table(row, "message").get("model") != "<synthetic>":
                yield from said(Role.ASSISTANT, text(block, "text"))
            elif kind == "tool_use":
                call = tools.named(ACTIONS, text(block, "name"), table(block, "input"), text(block, "id"))
                yield from self.calls.open(call)
            elif kind not in _KNOWN_BLOCKS:
                yield unread(f"{kind} block")

    def _user(self, row: Payload) -> Iterator[Entry]:
        for block in _blocks(row):
            if block.get("type") == "tool_result":
                output = _REMINDER.sub("", flatten(block.get("content")))
                yield from self.calls.close(text(block, "tool_use_id"), output, bool(block.get("is_error")))
        yield from _prompt(row)

    def _queue(self, row: Payload) -> Iterator[Entry]:
        """Read a queue operation.

        A prompt typed during a turn has no row: it only leaves the queue when the model gets it.
        """
        operation = row.get("operation")
        if operation == "enqueue":
            self._queued.append(flatten(row.get("content")))
        elif operation == "popAll":
            self._queued.clear()
        elif self._queued and (words := self._queued.popleft()) and operation == "remove":
            yield from self._during_turn(words)

    def _during_turn(self, words: str) -> Iterator[Entry]:
        if words not in self._delivered:
            self._delivered.append(words)
            yield from said(Role.PERSON, _typed(words))


def _prompt(row: Payload) -> Iterator[Entry]:
    texts = [text(block, "text") for block in _blocks(row) if "text" in block] if row.get("type") == "user" else []
    if texts and _by_person(row):
        yield from said(Role.PERSON, "\n".join(map(_typed, texts)))


def _typed(words: str) -> str:
    """Return a prompt as it was typed: the client stores a slash command as tags."""
    if words.startswith("[Request interrupted by user"):
        return ""
    if words.startswith(_PLAN_PROMPT):
        return words.rpartition(_PLAN_NOTE)[0] or words
    if words.startswith("/") and _CLIENT_COMMAND.fullmatch(words[1:].strip()):
        return ""
    if not (command := _SLASH_COMMAND.match(words)):
        return "" if words.lstrip().startswith("<command-") else words
    arguments = words.partition("<command-args>")[2].rpartition("</command-args>")[0]
    return "" if _CLIENT_COMMAND.fullmatch(command[1]) else f"/{command[1]} {arguments}"


def _abandoned_rows(found: Iterable[Payload]) -> set[int]:
    """Return the numbers of the rows that a rewind took back, or that repeat an earlier row.

    Rows form a tree. A prompt that is not an ancestor of the last row was abandoned, with all that follows from it.
    Other side branches stay, since parallel tool calls make them too.
    """
    numbers: dict[str, int] = {}
    parents: dict[int, int] = {}
    prompts, abandoned, last = set(), set[int](), -1
    for number, row in enumerate(found):
        name, parent_name = row.get("uuid"), row.get("parentUuid", "")
        if not isinstance(name, str) or row.get("isSidechain"):
            continue
        if name in numbers:
            abandoned.add(number)
            continue
        prompt = next(_prompt(row), None) if row.get("type") == "user" else None
        if prompt:
            prompts.add(number)
        starts_again = prompt and parent_name is None and not prompt.text.startswith(_PLAN_PROMPT)
        # After a compaction or a plan, or where a row is missing, the parent is unknown: it is the row before.
        parents[number] = -1 if starts_again else numbers.get(str(parent_name), last)
        numbers[name] = last = number
    kept = set()
    while last >= 0:
        kept.add(last)
        last = parents[last]
    rewound: set[int] = set()
    for number, parent in parents.items():
        if number not in kept and (number in prompts or parent in rewound):
            rewound.add(number)
    return abandoned | rewound


def _blocks(row: Payload) -> list[Payload]:
    content = message.get("content") if isinstance(message := row.get("message"), dict) else None
    if isinstance(content, list):
        return [block for block in content if isinstance(block, dict)]
    return [{"type": "text", "text": content}]


def _by_person(row: Payload) -> bool:
    made = row.get("isMeta") or row.get("isCompactSummary") or row.get("isSidechain")
    return not made and text(table(row, "origin"), "kind") in ("", "human")
