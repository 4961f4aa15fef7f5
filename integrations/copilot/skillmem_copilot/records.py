"""Copilot's event logs. The CLI and VS Code write the same events, but VS Code records no tool results."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from skillmem.agents import payloads, tools
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.events import Action, Tool
from skillmem.agents.folders import matching
from skillmem.agents.instructions import read_settings
from skillmem.agents.payloads import decoded, table, text
from skillmem.agents.transcripts import Entry, OpenCalls, Role, Transcript, head, in_file, rows, said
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
    calls, commands = OpenCalls(), set()
    for row in rows(transcript.path):
        data, by_subagent = table(row, "data"), "agentId" in row
        call_id = text(data, "toolCallId")
        match row.get("type"):
            # A `source` marks text from a skill, another agent or the client. Hooks' text is in `transformedContent`.
            case "user.message" if not by_subagent and text(data, "source") in ("", "user"):
                yield from said(Role.PERSON, text(data, "content"))
            case "assistant.message" if not by_subagent:
                yield from said(Role.ASSISTANT, text(data, "content"))
            case "tool.execution_start":
                tool = _call(data, call_id)
                if tool.action is Action.COMMAND:
                    commands.add(call_id)
                yield from calls.open(tool)
            case "tool.execution_complete":
                output = _HOOK_TEXT.sub(
                    "", text(table(data, "result"), "content") or text(data.get("error"), "message")
                )
                action = Action.COMMAND if call_id in commands else Action.OTHER
                commands.discard(call_id)
                result = with_result(Tool(action), output, data.get("success") is False)
                yield from calls.close(call_id, result.output, result.failed)
    yield from calls.abandon()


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
