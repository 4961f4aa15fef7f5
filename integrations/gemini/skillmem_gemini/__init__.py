"""Gemini CLI."""

import re
from dataclasses import replace
from pathlib import Path

from skillmem.agents import tools
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.events import Action, Caller, Event, Moment, Output, Reply, Tool
from skillmem.agents.payloads import answer, decoded, flatten, glance, path, table, text

NAME = "gemini"
TITLE = "Gemini CLI"
MCP_CLIENTS: tuple[str, ...] = ("gemini",)
SHELL_MARKERS: tuple[str, ...] = ("GEMINI_CLI", "GEMINI_CLI_IN_SHELL")
HOOK_VARIABLES: tuple[str, ...] = ("GEMINI_CLI_HOME", *SHELL_MARKERS)
CONTEXT_BYTES = 10_000  # the client sets no limit
ESCAPES_ANGLES = True
SEES_WEB = True
READER = "gemini"

ACTIONS = {
    "read_file": Action.READ,
    "write_file": Action.EDIT,
    "replace": Action.EDIT,
    "run_shell_command": Action.COMMAND,
    "web_fetch": Action.FETCH,
    "google_web_search": Action.SEARCH,
}
#: Opens the summary that replaces a compressed history.
SNAPSHOT = "<state_snapshot>"
_MOMENTS = {
    "SessionStart": Moment.START,
    "PreCompress": Moment.START,
    "BeforeAgent": Moment.PROMPT,
    "BeforeTool": Moment.BEFORE_TOOL,
    "AfterTool": Moment.AFTER_TOOL,
    "AfterAgent": Moment.TURN_END,
    "SessionEnd": Moment.END,
}


def claims(payload: Payload, env: Environment) -> bool:
    return False


def parse(payload: Payload, env: Environment) -> Event | None:
    native = text(payload, "hook_event_name")
    moment = _MOMENTS.get(native)
    # An automatic PreCompress precedes every model call, whether or not anything is compressed.
    if moment is None or (native == "PreCompress" and payload.get("trigger") != "manual"):
        return None
    errored = bool(table(payload, "tool_response").get("error"))
    transcript = path(payload, "transcript_path")
    compressed = native == "PreCompress" or (moment is Moment.TURN_END and _compressed_this_turn(transcript))
    return Event(
        moment,
        conversation=text(payload, "session_id"),
        folder=path(payload, "cwd"),
        native=native,
        prompt=without_hook_text(text(payload, "prompt")) if moment is Moment.PROMPT else "",
        tool=_tool(payload, moment, errored) if moment in (Moment.BEFORE_TOOL, Moment.AFTER_TOOL) else None,
        transcript=transcript,
        last_reply=text(payload, "prompt_response"),
        forgot=compressed or payload.get("source") == "clear",
        resumed=moment is Moment.START and payload.get("source") not in ("startup", "clear"),
        # Hooks get no marker of the shell tool, unless this client was started from one: then a model reads its screen.
        attended=not any(map(env.get, SHELL_MARKERS)),
        # Never at the start: that text has its `@file`s expanded, and costs the user their prompt on a resume.
        takes_context=moment is Moment.PROMPT or (moment is Moment.AFTER_TOOL and not errored),
        takes_notice=moment is not Moment.END,
    )


def reply(event: Event, reply: Reply) -> Output:
    notice = reply.notice if event.takes_notice else ""
    if reply.deny and event.moment in (Moment.PROMPT, Moment.BEFORE_TOOL):
        return answer(decision="deny", reason=reply.deny, systemMessage=notice)
    context = event.takes_context and reply.context
    specific = context and {"hookEventName": event.native, "additionalContext": context}
    return answer(hookSpecificOutput=specific, systemMessage=notice)


def caller(meta: Payload) -> Caller:
    return Caller()


def without_hook_text(words: str) -> str:
    """*words* less what any hook added. The client escapes `<` in such text, so it cannot end its own block."""
    return re.sub(r"<hook_context>[^<]*</hook_context>", "", words).strip()


def with_result(tool: Tool, result: str, errored: bool) -> Tool:
    """Add the *result* as the model got it. A command that exits non-zero is no error to the client."""
    output = re.sub(r"\A<untrusted_context>\n|\n</untrusted_context>\Z", "", without_hook_text(result))
    if tool.action is Action.COMMAND:
        output = re.sub(r"\AOutput: |\nProcess Group PGID: \d+\Z", "", output)
        errored = errored or bool(re.search(r"\n(?:Exit Code: -?[1-9]\d*|Signal: \w+)(?:\nBackground .*)?\Z", output))
    return replace(tool, output=output, failed=errored)


def _tool(payload: Payload, moment: Moment, errored: bool) -> Tool:
    arguments = table(payload, "tool_input")
    if server := table(payload, "mcp_context"):
        tool = tools.mcp(text(server, "server_name"), text(server, "tool_name"), arguments)
    else:
        tool = tools.builtin(ACTIONS, text(payload, "tool_name"), arguments)
    if moment is Moment.BEFORE_TOOL:
        return tool
    return with_result(tool, flatten(table(payload, "tool_response").get("llmContent")), errored)


def _compressed_this_turn(transcript: Path | None) -> bool:
    """No hook reports an automatic compression, but the transcript shows it, just before the turn's prompt or after."""
    before_prompt = False
    for row in map(table, map(decoded, glance(transcript, from_end=True))):
        if row.get("type") == "user" and (words := flatten(row.get("content"))):
            if words.lstrip().startswith(SNAPSHOT):
                return True
            before_prompt = True
        elif before_prompt and "tokens" in row:  # a reply of the turn before
            break
    return False
