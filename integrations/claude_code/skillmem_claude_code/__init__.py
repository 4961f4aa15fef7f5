"""Claude Code."""

from dataclasses import replace

from skillmem.agents import dialect
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.events import Action, Caller, Event, Moment
from skillmem.agents.payloads import items, table, text

NAME = "claude-code"
TITLE = "Claude Code"
MCP_CLIENTS: tuple[str, ...] = ("claude-code",)
SHELL_MARKERS: tuple[str, ...] = ("CLAUDECODE", "CLAUDE_CODE_SESSION_ID")
HOOK_VARIABLES: tuple[str, ...] = ("CLAUDE_CODE_SESSION_ATTENDED", "CLAUDE_CONFIG_DIR")
CONTEXT_BYTES = 10_000
ESCAPES_ANGLES = False
SEES_WEB = True
READER = "claude"
DEFAULT_READER = True
MCP_LOADING = "marked"

ACTIONS = {
    "Read": Action.READ,
    "Edit": Action.EDIT,
    "MultiEdit": Action.EDIT,
    "Write": Action.EDIT,
    "NotebookEdit": Action.EDIT,
    "Bash": Action.COMMAND,
    "PowerShell": Action.COMMAND,
    "Monitor": Action.COMMAND,
    "WebFetch": Action.FETCH,
    "WebSearch": Action.SEARCH,
}

reply = dialect.reply


def claims(payload: Payload, env: Environment) -> bool:
    return False


def parse(payload: Payload, env: Environment) -> Event | None:
    event = dialect.parse(payload, ACTIONS)
    # The end of a background task arrives as a prompt, and nothing but its text tells it from a person's.
    if event is None or event.prompt.startswith(("<task-notification>", "<agent-notification>", "<bash-notification>")):
        return None
    if event.tool and event.moment is Moment.AFTER_TOOL:
        failed = None if payload.get("is_interrupt") else event.native == "PostToolUseFailure"
        output = event.tool.output or _search_results(table(payload, "tool_response"))
        event = replace(event, tool=replace(event.tool, output=output, failed=failed))
    attended = env.get("CLAUDE_CODE_SESSION_ATTENDED")
    # `hook tool-recall` may be wired before a tool alone, as skillmem 0.13's is. The context comes with the result.
    takes_context = event.takes_context or event.moment is Moment.BEFORE_TOOL
    return replace(event, takes_context=takes_context, attended=attended == "1", unattended=attended == "0")


def caller(meta: Payload) -> Caller:
    # The session id in the server's environment is stale after /clear, so the call's id is the only sure tie.
    return Caller(call_id=text(meta, "claudecode/toolUseId"))


def _search_results(response: Payload) -> str:
    """WebSearch answers with a list of passages and of groups of links."""
    lines = []
    for result in items(response, "results"):
        lines += [result] if isinstance(result, str) else []
        lines += [f"{text(link, 'title')} {text(link, 'url')}" for link in items(result, "content")]
    return "\n".join(lines)
