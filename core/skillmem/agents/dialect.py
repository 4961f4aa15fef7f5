"""The hook dialect that began in Claude Code and that other clients now speak."""

from collections.abc import Mapping
from dataclasses import replace

from skillmem.agents import tools
from skillmem.agents.contract import Payload
from skillmem.agents.events import Action, Event, Moment, Output, Reply, Tool
from skillmem.agents.payloads import answer, flatten, path, table, text

MOMENTS = {
    "SessionStart": Moment.START,
    "SubagentStart": Moment.START,
    "UserPromptSubmit": Moment.PROMPT,
    "PreToolUse": Moment.BEFORE_TOOL,
    "PostToolUse": Moment.AFTER_TOOL,
    "PostToolUseFailure": Moment.AFTER_TOOL,
    "Stop": Moment.TURN_END,
    "SessionEnd": Moment.END,
}
# Some clients accept context before a tool too, but all deliver it with the result.
_TAKE_CONTEXT = (Moment.START, Moment.PROMPT, Moment.AFTER_TOOL)


def parse(payload: Payload, actions: Mapping[str, Action], moments: Mapping[str, Moment] = MOMENTS) -> Event | None:
    """The event in *payload*. Whether a tool failed, and whether a person is there, is for the client to add."""
    native = text(payload, "hook_event_name")
    moment = moments.get(native)
    if moment is None:
        return None
    return Event(
        moment,
        conversation=text(payload, "session_id"),
        folder=path(payload, "cwd"),
        native=native,
        subagent=text(payload, "agent_id"),
        prompt=text(payload, "prompt") if moment is Moment.PROMPT else "",
        tool=_tool(payload, actions) if moment in (Moment.BEFORE_TOOL, Moment.AFTER_TOOL) else None,
        transcript=path(payload, "transcript_path"),
        last_reply=text(payload, "last_assistant_message"),
        forgot=moment is Moment.START and text(payload, "source") in ("compact", "clear"),
        resumed=moment is Moment.START and text(payload, "source") not in ("startup", "clear"),
        takes_context=moment in _TAKE_CONTEXT,
        takes_notice=moment is not Moment.END,
    )


def _tool(payload: Payload, actions: Mapping[str, Action]) -> Tool:
    tool = tools.named(actions, text(payload, "tool_name"), table(payload, "tool_input"), text(payload, "tool_use_id"))
    return replace(tool, output=flatten(payload.get("tool_response")) or text(payload, "error"))


def reply(event: Event, reply: Reply) -> Output:
    """*reply* as JSON with only the keys that apply: Codex drops the whole output for one that it does not expect."""
    notice = reply.notice if event.takes_notice else ""
    if reply.deny and event.moment is Moment.PROMPT:
        return answer(decision="block", reason=reply.deny, systemMessage=notice)
    specific = {}
    if reply.deny and event.moment is Moment.BEFORE_TOOL:
        specific = {"permissionDecision": "deny", "permissionDecisionReason": reply.deny}
    elif reply.context and event.takes_context:
        specific = {"additionalContext": reply.context}
    return answer(hookSpecificOutput=specific and {"hookEventName": event.native, **specific}, systemMessage=notice)
