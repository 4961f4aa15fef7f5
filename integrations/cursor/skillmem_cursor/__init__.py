"""Cursor, the editor and its CLI."""

import re
from dataclasses import replace
from pathlib import Path

from skillmem.agents import tools
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.events import Action, Caller, Event, Moment, Output, Reply, Tool
from skillmem.agents.payloads import answer, decoded, flatten, items, path, table, text

NAME = "cursor"
TITLE = "Cursor"
MCP_CLIENTS: tuple[str, ...] = ("cursor",)
SHELL_MARKERS: tuple[str, ...] = ("CURSOR_AGENT", "CURSOR_CONVERSATION_ID")
HOOK_VARIABLES: tuple[str, ...] = ("CURSOR_PROJECT_DIR",)
CONTEXT_BYTES = 10_000
ESCAPES_ANGLES = False
SEES_WEB = False
READER = ""

ACTIONS = {
    "Read": Action.READ,
    "Write": Action.EDIT,
    "StrReplace": Action.EDIT,
    "Edit": Action.EDIT,
    "Delete": Action.EDIT,
    "Shell": Action.COMMAND,
    "WebFetch": Action.FETCH,
    "mcp_web_fetch": Action.FETCH,
    "WebSearch": Action.SEARCH,
}
_MOMENTS = {
    "sessionStart": Moment.START,
    "preCompact": Moment.START,
    "beforeSubmitPrompt": Moment.PROMPT,
    "preToolUse": Moment.BEFORE_TOOL,
    "beforeShellExecution": Moment.BEFORE_TOOL,
    "postToolUse": Moment.AFTER_TOOL,
    "postToolUseFailure": Moment.AFTER_TOOL,
    "stop": Moment.TURN_END,
    "sessionEnd": Moment.END,
}
_TAKE_CONTEXT = ("sessionStart", "beforeSubmitPrompt", "postToolUse", "postToolUseFailure")


def claims(payload: Payload, env: Environment) -> bool:
    """Return whether Cursor sent *payload*. It runs Claude Code's hooks too, with its own payload."""
    return "cursor_version" in payload


def parse(payload: Payload, env: Environment) -> Event | None:
    native = text(payload, "hook_event_name")
    moment = _MOMENTS.get(native)
    if moment is None:
        return None
    return Event(
        moment,
        conversation=text(payload, "conversation_id", "session_id"),
        folder=_folder(payload, env),
        native=native,
        prompt=text(payload, "prompt") if moment is Moment.PROMPT else "",
        tool=_tool(payload, native) if moment in (Moment.BEFORE_TOOL, Moment.AFTER_TOOL) else None,
        transcript=path(payload, "transcript_path"),
        forgot=native == "preCompact",
        resumed=native == "preCompact",
        unattended=payload.get("is_background_agent") is True,
        takes_context=native in _TAKE_CONTEXT,
        awaited=native != "sessionStart",
    )


def reply(event: Event, reply: Reply) -> Output:
    if reply.deny and event.moment is Moment.BEFORE_TOOL:
        return answer(permission="deny", agent_message=reply.deny, user_message=reply.deny)
    # Never "allow": it might stand in for the user's own approval of the command.
    context = event.takes_context and reply.context
    return answer(**{"continue": bool(context) and event.moment is Moment.PROMPT, "additional_context": context})


def caller(meta: Payload) -> Caller:
    return Caller()


def describe(name: str, arguments: object, call_id: str = "") -> Tool:
    """A tool call. `MCP:TOOL` seldom names its server, so ours is known by its tools' prefix."""
    if name.startswith("MCP:"):
        server, _, tool = name.removeprefix("MCP:").rpartition(":")
        return tools.mcp(server or (tools.SERVER if tool.startswith("mem_") else ""), tool, decoded(arguments), call_id)
    return tools.builtin(ACTIONS, name, decoded(arguments), call_id)


def _folder(payload: Payload, env: Environment) -> Path | None:
    """The workspace in use. A user's hooks run in `~/.cursor`, so the process's own folder says nothing."""
    # On Windows a root is written /c:/work.
    named = [root for root in items(payload, "workspace_roots") if isinstance(root, str) and "\0" not in root]
    roots = [Path(re.sub(r"^/(?=\w:)", "", root)) for root in named]
    arguments = table(payload, "tool_input")
    working = path(arguments, "file_path", "path") or path(payload, "cwd")
    holding = [root for root in roots if working and working.is_relative_to(root)]
    return next(iter(holding + roots), None) or path(env, "CURSOR_PROJECT_DIR") or path(payload, "cwd")


def _tool(payload: Payload, native: str) -> Tool:
    if native == "beforeShellExecution":
        return describe("Shell", {"command": payload.get("command")})
    tool = describe(text(payload, "tool_name"), payload.get("tool_input"), text(payload, "tool_use_id"))
    if native == "postToolUseFailure":
        stopped = payload.get("is_interrupt") or payload.get("failure_type") == "permission_denied"
        return replace(tool, output=text(payload, "error_message"), failed=None if stopped else True)
    if native == "postToolUse":
        result = decoded(payload.get("tool_output"))
        code = table(result).get("exitCode", None if tool.action is Action.COMMAND else 0)
        return replace(tool, output=flatten(result), failed=code != 0 if isinstance(code, int) else None)
    return tool
