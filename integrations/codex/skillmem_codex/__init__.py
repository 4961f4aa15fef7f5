"""Codex CLI."""

import os
from dataclasses import replace
from pathlib import Path

from skillmem.agents import dialect
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.events import Action, Caller, Event, Moment, Tool
from skillmem.agents.payloads import decoded, items, table, text

NAME = "codex"
TITLE = "Codex"
MCP_CLIENTS: tuple[str, ...] = ("codex",)
SHELL_MARKERS: tuple[str, ...] = ("CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_CI", "CODEX_SANDBOX")
HOOK_VARIABLES: tuple[str, ...] = ()
CONTEXT_BYTES = 10_000
ESCAPES_ANGLES = False
SEES_WEB = False  # a search runs at the provider, and shows only in the transcript

ACTIONS = {"Bash": Action.COMMAND, "apply_patch": Action.EDIT}
_TAIL_BYTES = 2 << 20

reply = dialect.reply


def claims(payload: Payload, env: Environment) -> bool:
    return False


def parse(payload: Payload, env: Environment) -> Event | None:
    event = dialect.parse(payload, ACTIONS)
    if event and event.moment is Moment.AFTER_TOOL and event.tool and event.tool.action is Action.COMMAND:
        return replace(event, tool=with_outcome(event.tool, _execution(event.transcript, event.tool.call_id)))
    return event


def caller(meta: Payload) -> Caller:
    return Caller(text(meta, "sessionId", "threadId"), text(meta, "callId"))


def with_outcome(tool: Tool, execution: Payload) -> Tool:
    """Add what only the transcript knows of a command: its exit code, and the files that it read."""
    code = execution.get("exit_code")
    read = (text(step, "path", "name") for step in items(execution, "parsed_cmd") if text(step, "type") == "read")
    return replace(tool, failed=code != 0 if isinstance(code, int) else None, files=tuple(filter(None, read)))


def _execution(transcript: Path | None, call_id: str) -> Payload:
    """The transcript's record of the command that has just ended, if it is written yet."""
    if not (transcript and call_id and os.path.isfile(transcript)):
        return {}
    try:
        with transcript.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read(_TAIL_BYTES).split(b"\n")
    except OSError:
        return {}
    wanted = call_id.encode(errors="replace")
    rows = (decoded(line.decode(errors="replace")) for line in reversed(lines) if wanted in line)
    return next((item for row in rows if (item := table(row, "payload", "item")).get("id") == call_id), {})
