"""GitHub Copilot: its CLI, and its agent in VS Code, which reads the same hooks but speaks Claude Code's dialect."""

import json
import re
from dataclasses import replace

from skillmem.agents import dialect, tools
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.events import Action, Caller, Event, Moment, Output, Reply, Tool
from skillmem.agents.payloads import answer, flatten, table, text

NAME = "copilot"
TITLE = "GitHub Copilot"
MCP_CLIENTS: tuple[str, ...] = ("copilot", "github-copilot", "visual studio code")
SHELL_MARKERS: tuple[str, ...] = ("COPILOT_CLI", "COPILOT_AGENT_SESSION_ID", "COPILOT_AGENT")
#: The CLI sets this for its hooks and not for its shell, so an editor that the model starts does not inherit it.
CLI_VARIABLE = "COPILOT_PROJECT_DIR"
HOOK_VARIABLES: tuple[str, ...] = (CLI_VARIABLE, "COPILOT_HOME", "COPILOT_AGENT_SESSION_ID")
CONTEXT_BYTES = 10_000
ESCAPES_ANGLES = False
SEES_WEB = False  # it also searches at the provider, and through built-in servers
READER = "copilot"

#: The CLI gives hooks Claude Code's names for its tools.
HOOK_ACTIONS = {
    "Bash": Action.COMMAND,
    "Read": Action.READ,
    "Edit": Action.EDIT,
    "Write": Action.EDIT,
    "WebFetch": Action.FETCH,
    "WebSearch": Action.SEARCH,
}
ACTIONS = {
    **HOOK_ACTIONS,
    # The CLI's own names, which its transcripts have.
    **dict.fromkeys(("bash", "powershell"), Action.COMMAND),
    **dict.fromkeys(("create", "edit", "str_replace_editor", "apply_patch"), Action.EDIT),
    "view": Action.READ,
    "web_fetch": Action.FETCH,
    "web_search": Action.SEARCH,
    # VS Code's names.
    **dict.fromkeys(("run_in_terminal", "runTerminalCommand"), Action.COMMAND),
    **dict.fromkeys(("create_file", "createFile", "editFiles", "edit_notebook_file"), Action.EDIT),
    **dict.fromkeys(("replace_string_in_file", "multi_replace_string_in_file", "insert_edit_into_file"), Action.EDIT),
    "read_file": Action.READ,
    "fetch_webpage": Action.FETCH,
}
_MOMENTS = {**dialect.MOMENTS, "PreCompact": Moment.START}
_CLI_PREFIX = "cli."
_EXIT_CODE = r"\n?(?:<(?:shellId: \S+ completed|exited) with exit code (-?\d+)>|Command exited with code (-?\d+))\s*\Z"


def claims(payload: Payload, env: Environment) -> bool:
    """VS Code runs Claude Code's hooks too, if `chat.useClaudeHooks` is on."""
    return "github.copilot-chat" in text(payload, "transcript_path").lower()


def parse(payload: Payload, env: Environment) -> Event | None:
    event = dialect.parse(payload, ACTIONS, _MOMENTS)
    if event is None:
        return None
    if event.tool:
        event = replace(event, tool=_tool(payload, event))
    if event.native == "PreCompact":
        event = replace(event, forgot=True, takes_context=False)
    if payload.get("source") == "new":
        event = replace(event, resumed=False)
    if not env.get(CLI_VARIABLE):
        return event
    headless = event.moment is Moment.END and payload.get("reason") == "complete"
    return replace(
        event,
        native=_CLI_PREFIX + event.native,
        conversation=text(payload, "parent_agent_id") or event.conversation,
        # The start hook runs at the same time as the first prompt's, and both would bring the rules.
        takes_context=event.takes_context and event.moment is not Moment.START,
        takes_notice=event.takes_notice and not event.subagent,
        # Only the shell tool has this variable. In a client that was started from it, a model reads the screen.
        attended=not (headless or env.get("COPILOT_AGENT_SESSION_ID")),
        unattended=headless,
    )


def reply(event: Event, reply: Reply) -> Output:
    if not event.native.startswith(_CLI_PREFIX):
        return dialect.reply(event, reply)
    shown = [reply.notice if event.takes_notice else ""]
    if reply.deny and event.moment is Moment.PROMPT:
        shown.append(reply.deny)  # the CLI does not show the reason
        result = answer(decision="block", reason=reply.deny)
    elif reply.deny and event.moment is Moment.BEFORE_TOOL:
        result = answer(permissionDecision="deny", permissionDecisionReason=reply.deny)
    elif event.moment is Moment.BEFORE_TOOL and event.tool and tools.is_memory_tool(event.tool):
        # No setting allows a server in every folder. The user's own `--deny-tool` still wins over this.
        result = answer(permissionDecision="allow")
    else:
        result = answer(additionalContext=event.takes_context and reply.context)
    progress = "".join(json.dumps({"type": "progress", "message": _verbatim(words)}) + "\n" for words in shown if words)
    return Output(progress + result.stdout)


def caller(meta: Payload) -> Caller:
    return Caller(text(meta, "vscode.conversationId"))


def describe(name: str, arguments: object, call_id: str = "") -> Tool:
    """A tool call. MCP tools are named `SERVER-TOOL` in the CLI, and `mcp_SERVER_TOOL` in VS Code."""
    if name.startswith("mcp_"):
        server, _, tool = name.removeprefix("mcp_").partition("_")
    else:
        server, _, tool = name.rpartition("-")
    return tools.mcp(server, tool, arguments, call_id) if server else tools.builtin(ACTIONS, name, arguments, call_id)


def with_result(tool: Tool, output: str, errored: bool) -> Tool:
    """Add the call's result. A command that exits non-zero is no error to the client: its last line has the code."""
    if tool.action is not Action.COMMAND or errored:
        return replace(tool, output=output, failed=errored)
    if found := re.search(_EXIT_CODE, output):
        return replace(tool, output=output[: found.start()], failed=int(found[1] or found[2]) != 0)
    return replace(tool, output=output, failed=None)


def _verbatim(words: str) -> str:
    """Fence a text of several lines. The CLI renders Markdown, which could hide a part of what the person approves."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", words))])
    return f"{fence}\n{words}\n{fence}" if "\n" in words else words


def _tool(payload: Payload, event: Event) -> Tool:
    tool = describe(text(payload, "tool_name"), payload.get("tool_input"), text(payload, "tool_use_id"))
    if event.moment is Moment.BEFORE_TOOL:
        return tool
    output = text(table(payload, "tool_result"), "text_result_for_llm") or flatten(payload.get("tool_response"))
    return with_result(tool, output or text(payload, "error"), event.native == "PostToolUseFailure")
