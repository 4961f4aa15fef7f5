"""Codex CLI."""

from dataclasses import replace
from pathlib import Path

from skillmem.agents import dialect
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.events import Action, Caller, Event, Moment, Tool
from skillmem.agents.payloads import decoded, glance, items, table, text

NAME = "codex"
TITLE = "Codex"
MCP_CLIENTS: tuple[str, ...] = ("codex",)
SHELL_MARKERS: tuple[str, ...] = ("CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_CI", "CODEX_SANDBOX")
HOOK_VARIABLES: tuple[str, ...] = ("CODEX_HOME",)
CONTEXT_BYTES = 10_000
ESCAPES_ANGLES = False
SEES_WEB = False  # a search runs at the provider, and shows only in the transcript
READER = "codex"
MCP_LOADING = "deferred"
ELICITATION_IS_PRIVATE = True

ACTIONS = {"Bash": Action.COMMAND, "apply_patch": Action.EDIT}

reply = dialect.reply


def claims(payload: Payload, env: Environment) -> bool:
    return False


def parse(payload: Payload, env: Environment) -> Event | None:
    event = dialect.parse(payload, ACTIONS)
    if event and event.moment is Moment.AFTER_TOOL and event.tool and event.tool.action is Action.COMMAND:
        return replace(event, tool=with_outcome(event.tool, _execution(event.transcript, event.tool.call_id)))
    if event and event.moment in (Moment.START, Moment.TURN_END, Moment.END):
        header = decoded(next(iter(glance(event.transcript, from_end=False)), ""))
        return replace(event, unattended=table(header, "payload").get("source") == "exec")
    return event


def caller(meta: Payload) -> Caller:
    return Caller(text(meta, "sessionId", "threadId"), text(meta, "callId"))


def with_outcome(tool: Tool, execution: Payload) -> Tool:
    """Add what only the transcript knows of a command: its exit code, and the files that it read."""
    code, steps = execution.get("exit_code"), items(execution, "parsed_cmd")
    files = tuple(filter(None, (text(step, "path", "name") for step in steps if text(step, "type") == "read")))
    # Codex has no tool for reading: it runs `cat` or `sed`.
    only_reads = files and code == 0 and all(text(step, "type") != "unknown" for step in steps)
    action = Action.READ if only_reads else tool.action
    return replace(tool, action=action, files=files, failed=code != 0 if isinstance(code, int) else None)


def _execution(transcript: Path | None, call_id: str) -> Payload:
    """The transcript's record of the command that has just ended, if it is written yet."""
    rows = (decoded(line) for line in glance(transcript, from_end=True) if call_id and call_id in line)
    return next((item for row in rows if (item := table(row, "payload", "item")).get("id") == call_id), {})
