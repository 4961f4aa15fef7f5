"""Read Codex's rollouts, in each form that a version of it has written.

The newest record completed items. Before that, events such as `exec_command_end` told what happened, and the oldest
hold only what the model sent and got. One call may be in several of these forms, under one id.
"""

import os
import re
import shlex
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from skillmem.agents import payloads
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.events import Action, Tool
from skillmem.agents.folders import matching
from skillmem.agents.payloads import decoded, flatten, items, table, text
from skillmem.agents.tools import patched_files
from skillmem.agents.transcripts import (
    Entry,
    OpenCalls,
    Role,
    Transcript,
    dated,
    head,
    in_file,
    rows,
    said,
    unread,
    used,
)
from skillmem_codex import with_outcome
from skillmem_codex.instructions import config_folder
from skillmem_codex.instructions import instruction_files as instruction_files

_SPEAKERS = {"UserMessage": Role.PERSON, "AgentMessage": Role.ASSISTANT, "Plan": Role.ASSISTANT}
_OLDER_SPEAKERS = {"user_message": Role.PERSON, "agent_message": Role.ASSISTANT}
#: The item that took the place of each older event.
_OLDER_EVENTS = {
    "exec_command_end": "CommandExecution",
    "patch_apply_end": "FileChange",
    "mcp_tool_call_end": "McpToolCall",
    "web_search_end": "WebSearch",
}
_SHELL_TOOLS = ("shell", "shell_command", "exec_command", "container.exec", "local_shell")
#: Rows, events and items that hold nothing for a recap.
_IGNORED = re.compile(
    r"(?i)session_meta|turn_context|world_state|compacted|state|message|additional_tools|ghost_snapshot|error|warning"
    r"|.*(?:reasoning|token|compact|_begin|_delta|_started|review_?mode|image|settings|collab|tool_search|hook).*"
    r"|task_complete|turn_(?:complete|aborted|diff)|thread_\w+|plan_update|web_search_call|stream_error|undo_completed"
)
_EXIT_CODE = re.compile(r"(?m)^(?:Exit code:|Process exited with code) (-?\d+)$")
_IDE_CONTEXT = re.compile(
    r"(?s)\A\s*# (?:Context from my IDE setup|Files mentioned by the user):.*?## My request for Codex:"
)
_MAX_REMEMBERED_CALLS = 500


def transcripts(user: Path, env: Environment) -> Iterator[Transcript]:
    patterns = (f"{name}/**/rollout-*.jsonl{end}" for name in ("sessions", "archived_sessions") for end in ("", ".zst"))
    files = matching(config_folder(user, env), *patterns)
    # While Codex packs or unpacks a rollout, both forms are there.
    return filter(None, (identify(path) for path in files if not (path.suffix == ".zst" and _is_unpacked(path))))


def _is_unpacked(path: Path) -> bool:
    return os.path.isfile(path.with_suffix(""))


def identify(path: Path) -> Transcript | None:
    first = next(head(path), {})
    if not first and path.match("rollout-*.jsonl.zst"):  # it is damaged, and is reported when it is read
        return in_file(path, path.name.removesuffix(".jsonl.zst")[-36:], None)
    meta = table(first, "payload")
    if _is_oldest_header(first):
        folders = (re.search(r"(?:<cwd>|Current working directory: )([^<\n\0]+)", flatten(row)) for row in head(path))
        return in_file(path, text(first, "id"), next((Path(found[1]) for found in folders if found), None))
    if first.get("type") != "session_meta" or "subagent" in table(meta, "source"):
        return None
    return in_file(path, text(meta, "id", "session_id"), payloads.path(meta, "cwd"))


def entries(transcript: Transcript) -> Iterator[Entry]:
    reader, rolled_back = _RowReader(), _rolled_back(transcript.path)
    for number, row in enumerate(rows(transcript.path)):
        if not any(number in span for span in rolled_back):
            yield from dated(reader.read(row), row.get("timestamp"), reader.branch)
    yield from reader.calls.abandon()


class _RowReader:
    def __init__(self) -> None:
        self.calls, self.branch = OpenCalls(), ""
        self._oldest_form = False
        self._done: deque[str] = deque(maxlen=_MAX_REMEMBERED_CALLS)
        self._last_message: tuple[str, list[Entry]] = ("", [])

    def read(self, row: Payload) -> Iterator[Entry]:
        kind, payload = text(row, "type", "record_type"), table(row, "payload")
        if _is_oldest_header(row) or kind == "session_meta":
            self._oldest_form, self.branch = not kind, text(table(payload or row, "git"), "branch")
        elif kind == "event_msg":
            yield from self._event(payload)
        elif kind == "response_item" or (self._oldest_form and not payload):
            yield from self._model_item(payload or row)
        elif not _IGNORED.fullmatch(kind):
            yield unread(kind)

    def _event(self, event: Payload) -> Iterator[Entry]:
        item = table(event, "item") if event.get("type") == "item_completed" else event
        kind = text(item, "type")
        if role := _SPEAKERS.get(kind) or _OLDER_SPEAKERS.get(kind):
            found = list(said(role, _typed(flatten(item))))
            last_kind, last = self._last_message
            if found != last or kind == last_kind:  # else it is the same message in its other form
                self._last_message = kind, found
                yield from found
        elif tool := _tool(_OLDER_EVENTS.get(kind, kind), item):
            if opened := self.calls.discard(tool.call_id):
                tool = replace(tool, command=tool.command or opened.command, files=tool.files or opened.files)
            if not tool.call_id or tool.call_id not in self._done:
                self._done.append(tool.call_id)
                yield used(tool, declined=item.get("status") == "declined")
        elif not _IGNORED.fullmatch(kind):
            yield unread(kind)

    def _model_item(self, item: Payload) -> Iterator[Entry]:
        """Read what the model sent or got.

        A message may be hook context, so it counts only in a file without events.
        """
        kind, call_id = text(item, "type", "record_type"), text(item, "call_id")
        if kind == "message" and self._oldest_form and item.get("role") in ("user", "assistant"):
            yield from said(Role.PERSON if item["role"] == "user" else Role.ASSISTANT, _typed(flatten(item)))
        elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
            if call_id not in self._done and (tool := _call(item, call_id)):
                yield from self.calls.open(tool)
        elif kind.endswith("_call_output"):
            output, failed = _result(item.get("output"))
            if "Process running with session ID" not in output[:200]:
                for entry in self.calls.close(call_id, output, failed):
                    self._done.append(call_id)
                    yield entry
        elif not _IGNORED.fullmatch(kind):
            yield unread(kind)


def _is_oldest_header(row: Payload) -> bool:
    return "type" not in row and "instructions" in row and bool(text(row, "id"))


def _typed(words: str) -> str:
    return _IDE_CONTEXT.sub("", words)


def _rolled_back(path: Path) -> list[range]:
    """Return the spans of rows that the user took back. A rollback says how many of their last turns go."""
    spans, turns = [], list[int]()
    prompts = {"user_message": 0, "UserMessage": 0}  # one turn may start with both
    for number, row in enumerate(rows(path)):
        event = table(row, "payload") if row.get("type") == "event_msg" else {}
        kind = text(table(event, "item") if event.get("type") == "item_completed" else event, "type")
        if kind in prompts:
            twin = turns and not prompts[kind] and any(prompts.values())
            prompts = dict.fromkeys(prompts, 0) | ({} if twin else {kind: 1})
            turns += [] if twin else [number]
        elif kind in (*_SPEAKERS, *_OLDER_SPEAKERS):
            prompts = dict.fromkeys(prompts, 0)
        elif kind == "thread_rolled_back" and isinstance(count := event.get("num_turns"), int) and count > 0 and turns:
            spans.append(range(turns[-count:][0], number))
            del turns[-count:]
    return spans


def _command(given: object) -> str:
    if not isinstance(given, list):
        return given if isinstance(given, str) else ""
    argv = [str(word) for word in given]
    return argv[-1] if len(argv) > 2 and argv[-2] in ("-lc", "-c", "-Command") else shlex.join(argv)


def _tool(kind: str, item: Payload) -> Tool | None:
    call = text(item, "id", "call_id")
    succeeded = item.get("success", item.get("status", "completed") in ("completed", "success"))
    failed = not succeeded or "Err" in table(item, "result")
    match kind:
        case "CommandExecution":
            output = text(item, "aggregated_output", "formatted_output") or flatten(item)
            tool = Tool(Action.COMMAND, "Bash", call, command=_command(item.get("command")), output=output)
            return with_outcome(tool, item)
        case "FileChange":
            files = tuple(table(item, "changes")) or tuple(text(each, "path") for each in items(item, "changes"))
            return Tool(Action.EDIT, "apply_patch", call, files=files, output=flatten(item), failed=failed)
        case "McpToolCall":
            asked = table(item, "invocation") or item
            name, server, given = text(asked, "tool"), text(asked, "server"), table(asked, "arguments")
            output = flatten(table(item, "result", "Ok") or item)
            return Tool(Action.MCP, name, call, server=server, arguments=given, output=output, failed=failed)
        case "WebSearch":
            url = text(table(item, "action"), "url")
            action = Action.FETCH if url else Action.SEARCH
            return Tool(action, "web_search", call, url=url or text(item, "query"), failed=False)
    return None


def _call(item: Payload, call_id: str) -> Tool | None:
    """Return the call that the model made. A script of the newest versions is left to the items of what it ran."""
    name, given = text(item, "name") or "local_shell", table(decoded(item.get("arguments")) or item.get("action"))
    command = _command(given.get("cmd") or given.get("command")) if name in _SHELL_TOOLS else ""
    if name == "apply_patch" or command.startswith("apply_patch"):
        files = patched_files(command or text(item, "input") or text(given, "input"))
        return Tool(Action.EDIT, "apply_patch", call_id, files=files)
    if command:
        return Tool(Action.COMMAND, "Bash", call_id, command=command)
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        return Tool(Action.MCP, tool, call_id, server=server, arguments=given)
    return Tool(Action.OTHER, name, call_id, arguments=given) if name not in ("exec", "wait", "write_stdin") else None


def _result(output: object) -> tuple[str, bool | None]:
    """Return what a call printed and whether it failed. The model got JSON at first, and later text with a header."""
    if isinstance(code := table(decoded(output), "metadata").get("exit_code"), int):
        return flatten(decoded(output)), code != 0
    words = flatten(output)
    header, _, printed = words.partition("Output:\n")
    if exited := _EXIT_CODE.search(header):
        return printed, exited[1] != "0"
    return words, True if words.startswith("apply_patch verification failed") else None
