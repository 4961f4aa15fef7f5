"""opencode, versions 1 and 2. It has no command hooks: the payloads here are those that `plugin.js` sends."""

from dataclasses import replace

from skillmem.agents import tools
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.events import Action, Caller, Event, Moment, Output, Reply, Tool
from skillmem.agents.payloads import answer, flatten, path, text

NAME = "opencode"
TITLE = "opencode"
MCP_CLIENTS: tuple[str, ...] = ("opencode",)
SHELL_MARKERS: tuple[str, ...] = ("OPENCODE", "OPENCODE_PID", "OPENCODE_SESSION_ID")
HOOK_VARIABLES: tuple[str, ...] = ("OPENCODE_CONFIG_DIR",)
CONTEXT_BYTES = 10_000  # the client sets no limit
ESCAPES_ANGLES = False
SEES_WEB = True
READER = "opencode"

ACTIONS = {
    "read": Action.READ,
    "edit": Action.EDIT,
    "multiedit": Action.EDIT,
    "write": Action.EDIT,
    "patch": Action.EDIT,
    "apply_patch": Action.EDIT,
    "bash": Action.COMMAND,
    "shell": Action.COMMAND,
    "webfetch": Action.FETCH,
    "websearch": Action.SEARCH,
    "codesearch": Action.SEARCH,
}
#: Opens our text. After a tool it is stored as part of the result, and the transcript reader cuts from here.
MARK = "[Recalled by skillmem]"
_MOMENTS = {
    "start": Moment.START,
    "compacted": Moment.START,
    "prompt": Moment.PROMPT,
    "before-tool": Moment.BEFORE_TOOL,
    "after-tool": Moment.AFTER_TOOL,
    "idle": Moment.TURN_END,
    "end": Moment.END,
}


def claims(payload: Payload, env: Environment) -> bool:
    return False


def parse(payload: Payload, env: Environment) -> Event | None:
    native = text(payload, "event")
    moment = _MOMENTS.get(native)
    if moment is None:
        return None
    tool = None
    if moment in (Moment.BEFORE_TOOL, Moment.AFTER_TOOL):
        failed = payload.get("failed")
        tool = describe(text(payload, "tool"), payload.get("args"), text(payload, "call"))
        tool = replace(tool, output=flatten(payload.get("output")), failed=failed if isinstance(failed, bool) else None)
    return Event(
        moment,
        conversation=text(payload, "root", "session"),
        folder=path(payload, "directory"),
        native=native,
        subagent=text(payload, "session") if text(payload, "root") else "",
        prompt=unquoted(text(payload, "prompt")),
        tool=tool,
        forgot=native == "compacted",
        resumed=native == "compacted",
        unattended=payload.get("headless") is True,
        takes_context=native in ("compacted", "prompt", "after-tool"),
        takes_notice=moment is not Moment.END and payload.get("toast") is True,
        # A compaction can fall in the middle of a turn, where only the system prompt can take the rules back.
        approved_only=native == "compacted",
    )


def reply(event: Event, reply: Reply) -> Output:
    return answer(
        context=event.takes_context and reply.context and f"{MARK}\n{reply.context}",
        notice=event.takes_notice and reply.notice,
        deny=event.moment is Moment.BEFORE_TOOL and reply.deny,
    )


def caller(meta: Payload) -> Caller:
    return Caller(text(meta, "ai.opencode/sessionID", "sessionID"))


def describe(name: str, arguments: object, call_id: str) -> Tool:
    """A tool call. MCP tools are named `SERVER_TOOL`, and no other built-in that matters has an underscore."""
    server, _, tool = name.partition("_")
    if tool and name not in ACTIONS and server != "plan":
        return tools.mcp(server, tool, arguments, call_id)
    return tools.builtin(ACTIONS, name, arguments, call_id)


def unquoted(prompt: str) -> str:
    """*prompt* less the quotes that `opencode run` puts round an argument with spaces."""
    inner = prompt[1:-1]
    if len(prompt) > 2 and prompt[0] == prompt[-1] == '"' and '"' not in inner.replace('\\"', ""):
        return inner.replace('\\"', '"')
    return prompt
