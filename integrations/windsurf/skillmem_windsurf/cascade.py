"""Cascade's hooks. They can watch and deny, but nothing that they print reaches the model."""

from dataclasses import replace

from skillmem.agents import tools
from skillmem.agents.contract import Payload
from skillmem.agents.events import Action, Event, Moment, Output, Reply, Tool
from skillmem.agents.payloads import flatten, path, table, text

MOMENTS = {
    "pre_user_prompt": Moment.PROMPT,
    "pre_run_command": Moment.BEFORE_TOOL,
    "pre_write_code": Moment.BEFORE_TOOL,
    "pre_mcp_tool_use": Moment.BEFORE_TOOL,
    "post_run_command": Moment.AFTER_TOOL,
    "post_read_code": Moment.AFTER_TOOL,
    "post_write_code": Moment.AFTER_TOOL,
    "post_mcp_tool_use": Moment.AFTER_TOOL,
    "post_cascade_response_with_transcript": Moment.TURN_END,
}
_ACTIONS = {"run_command": Action.COMMAND, "read_code": Action.READ, "write_code": Action.EDIT}


def parse(payload: Payload) -> Event | None:
    native = text(payload, "agent_action_name")
    moment = MOMENTS.get(native)
    if moment is None:
        return None
    info = table(payload, "tool_info")
    return Event(
        moment,
        conversation=text(payload, "trajectory_id"),
        folder=path(info, "cwd"),
        native=native,
        prompt=text(info, "user_prompt"),
        tool=_tool(native.partition("_")[2], info) if moment in (Moment.BEFORE_TOOL, Moment.AFTER_TOOL) else None,
        transcript=path(info, "transcript_path"),
    )


def reply(event: Event, reply: Reply) -> Output:
    if reply.deny and event.moment is Moment.BEFORE_TOOL:
        return Output(stderr=reply.deny + "\n", code=2)  # the only deny that Cascade has
    return Output()


def _tool(name: str, info: Payload) -> Tool:
    if name != "mcp_tool_use":
        return tools.builtin(_ACTIONS, name, info)
    tool = tools.mcp(text(info, "mcp_server_name"), text(info, "mcp_tool_name"), info.get("mcp_tool_arguments"))
    return replace(tool, output=flatten(info.get("mcp_result")))
