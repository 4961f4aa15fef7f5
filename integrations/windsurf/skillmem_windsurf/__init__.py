"""Windsurf: today's Devin Desktop, which speaks Claude Code's hook dialect, and the older Cascade."""

import re
from dataclasses import replace

from skillmem.agents import dialect
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.events import Action, Caller, Event, Moment, Output, Reply, Tool
from skillmem.agents.payloads import answer, path, table, text
from skillmem_windsurf import cascade

NAME = "windsurf"
TITLE = "Windsurf (Devin Desktop)"
MCP_CLIENTS: tuple[str, ...] = ("windsurf", "devin")
SHELL_MARKERS: tuple[str, ...] = (
    "WINDSURF_CASCADE_TERMINAL",
    "WINDSURF_CASCADE_TERMINAL_ID",
    "CHISEL_SESSION_DB",
    "AI_AGENT",  # other agents set it too, but it is the only mark of the current Devin CLI
)
HOOK_VARIABLES: tuple[str, ...] = ("DEVIN_PROJECT_DIR",)
CONTEXT_BYTES = 10_000  # none is documented
ESCAPES_ANGLES = False
SEES_WEB = False  # Devin's hooks do, Cascade's do not
READER = ""

ACTIONS = {
    "read": Action.READ,
    "notebook_read": Action.READ,
    "edit": Action.EDIT,
    "write": Action.EDIT,
    "apply_patch": Action.EDIT,
    "notebook_edit": Action.EDIT,
    "exec": Action.COMMAND,
    "webfetch": Action.FETCH,
    "web_search": Action.SEARCH,
}
_MOMENTS = {**dialect.MOMENTS, "PostCompaction": Moment.START}


def claims(payload: Payload, env: Environment) -> bool:
    """Return whether Devin sent *payload*. A client that only inherited Devin's variable also names a transcript."""
    return bool(env.get("DEVIN_PROJECT_DIR")) and "hook_event_name" in payload and "transcript_path" not in payload


def parse(payload: Payload, env: Environment) -> Event | None:
    if "agent_action_name" in payload:
        return cascade.parse(payload)
    event = dialect.parse(payload, ACTIONS, _MOMENTS)
    if event is None:
        return None
    if event.tool and event.moment is Moment.AFTER_TOOL:
        event = replace(event, tool=_with_outcome(event.tool, table(payload, "tool_response")))
    if event.native == "PostCompaction":
        # Nobody has shown that context arrives from here, so the briefing waits for the next prompt.
        event = replace(event, forgot=True, takes_context=False)
    return replace(event, folder=path(env, "DEVIN_PROJECT_DIR") or event.folder, takes_notice=False)


def reply(event: Event, reply: Reply) -> Output:
    if event.native in cascade.MOMENTS:
        return cascade.reply(event, reply)
    if reply.deny and event.moment in (Moment.PROMPT, Moment.BEFORE_TOOL):
        return answer(decision="block", reason=reply.deny)
    return dialect.reply(event, reply)


def caller(meta: Payload) -> Caller:
    return Caller()


def _with_outcome(tool: Tool, response: Payload) -> Tool:
    """Add whether the call failed. A command has `success` whatever its exit code, which is its output's last line."""
    success = response.get("success")
    if tool.action is not Action.COMMAND or success is False:
        return replace(tool, failed=not success if isinstance(success, bool) else None)
    output, _, last_line = text(response, "output").rstrip().rpartition("\n")
    if code := re.fullmatch(r"Exit code: (-?\d+)", last_line):
        return replace(tool, output=output.rstrip(), failed=int(code[1]) != 0)
    return tool  # it is still running, or its output was cut
