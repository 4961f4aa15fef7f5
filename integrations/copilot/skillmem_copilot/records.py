"""Copilot's event logs. The CLI and VS Code write the same events, but VS Code records no tool results."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from skillmem.agents import payloads, tools
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.events import Tool
from skillmem.agents.folders import matching
from skillmem.agents.instructions import read_settings
from skillmem.agents.payloads import decoded, table, text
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
    without_private,
)
from skillmem_copilot import describe, with_result
from skillmem_copilot.instructions import config_folder, editor_folders
from skillmem_copilot.instructions import instruction_files as instruction_files

_HOOK_TEXT = re.compile(r'\n*Tool "[^"\n]*" \w+\. Additional guidance from \w+ hooks:.*', re.DOTALL)


def transcripts(user: Path, env: Environment) -> Iterator[Transcript]:
    files = list(matching(config_folder(user, env), "session-state/*/events.jsonl"))
    for editor in editor_folders(user, env):
        files += matching(editor, "workspaceStorage/*/GitHub.copilot-chat/transcripts/*.jsonl")
    return filter(None, map(identify, files))


def identify(path: Path) -> Transcript | None:
    first = next(head(path), {})
    start = table(first, "data")
    if first.get("type") != "session.start" or not text(start, "sessionId"):
        return None
    return in_file(path, text(start, "sessionId"), payloads.path(table(start, "context"), "cwd") or _workspace(path))


def entries(transcript: Transcript) -> Iterator[Entry]:
    calls, branch = OpenCalls(), ""
    for row in rows(transcript.path):
        if text(row, "type") in ("session.start", "session.resume", "session.context_changed"):
            branch = text(table(row, "data", "context") or table(row, "data"), "branch")
        yield from dated(_row_entries(row, calls), row.get("timestamp"), branch)
    yield from calls.abandon()


def _row_entries(row: Payload, calls: OpenCalls) -> Iterator[Entry]:
    kind, data, by_subagent = text(row, "type"), table(row, "data"), "agentId" in row
    if kind == "user.message":
        # A `source` marks text from a skill, another agent or the client. Hooks' text is in `transformedContent`.
        if not (by_subagent or data.get("isAutopilotContinuation")) and text(data, "source") in ("", "user"):
            yield from said(Role.PERSON, text(data, "content"))
    elif kind == "assistant.message":
        yield from said(Role.ASSISTANT, "" if by_subagent else text(data, "content"))
    elif kind == "tool.execution_start":
        yield from calls.open(_call(data, text(data, "toolCallId")))
    elif kind == "tool.execution_complete":
        if tool := calls.discard(text(data, "toolCallId")):
            yield replace(_completed(tool, data), by_subagent=by_subagent)
    elif "data" not in row:  # the client has many other events, all for its own bookkeeping
        yield unread(kind)


def _completed(tool: Tool, data: Payload) -> Entry:
    error = table(data, "error")
    if error.get("code") == "rejected":
        feedback = text(error, "message").partition("User feedback:")[2]
        return replace(used(tool, declined=True), text=without_private(feedback).strip())
    if error.get("code") == "denied":  # a hook or a rule stopped it, so it neither ran nor failed
        return used(tool)
    output = _HOOK_TEXT.sub("", text(table(data, "result"), "content") or text(error, "message"))
    return used(with_result(tool, output, data.get("success") is False))


def _call(data: Payload, call_id: str) -> Tool:
    arguments = decoded(data.get("arguments"))
    if server := text(data, "mcpServerName"):
        return tools.mcp(server, text(data, "mcpToolName"), arguments, call_id)
    return describe(text(data, "toolName"), arguments, call_id)


def _workspace(transcript: Path) -> Path | None:
    """The folder of a VS Code transcript, from the `workspace.json` in its workspace's storage."""
    address = text(read_settings(transcript.parent.parent.parent / "workspace.json"), "folder")
    if not address.startswith("file:///"):
        return None
    return payloads.path({"folder": re.sub(r"^/(?=\w:)", "", unquote(urlsplit(address).path))}, "folder")
