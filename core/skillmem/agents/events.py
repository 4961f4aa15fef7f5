"""Hook events and replies, in a form that is the same for every client."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path


class Moment(StrEnum):
    START = "start"  #: of a conversation or of a subagent
    PROMPT = "prompt"
    BEFORE_TOOL = "before-tool"
    AFTER_TOOL = "after-tool"
    TURN_END = "turn-end"
    END = "end"


class Action(StrEnum):
    READ = "read"
    EDIT = "edit"
    COMMAND = "command"
    FETCH = "fetch"
    SEARCH = "search"  #: on the web
    MCP = "mcp"
    OTHER = "other"


@dataclass(frozen=True)
class Tool:
    action: Action
    name: str = ""  #: for MCP, without the server's prefix: `mem_write`
    call_id: str = ""
    files: tuple[str, ...] = ()  #: absolute, or relative to the event's folder
    command: str = ""
    url: str = ""  #: the address fetched, or the words searched for
    server: str = ""  #: the MCP server's name
    arguments: Mapping[str, object] = field(default_factory=dict)
    output: str = ""  #: after the call: its output or error text
    failed: bool | None = None  #: None before the call, and where the client does not say


@dataclass(frozen=True)
class Event:
    moment: Moment
    conversation: str
    folder: Path | None  #: None where the client does not say
    native: str = ""  #: the client's own name for the event
    subagent: str = ""  #: set when a subagent, with a context of its own, is acting
    prompt: str = ""  #: without any text that a hook added
    tool: Tool | None = None
    transcript: Path | None = None
    last_reply: str = ""
    forgot: bool = False  #: the model has lost what it was given: a compaction or a clear
    resumed: bool = False  #: at a start: the conversation has a past, which our hooks may not have seen
    attended: bool = False  #: a person, and no model, reads this conversation's notices and types its prompts
    unattended: bool = False  #: the client says that nobody is; many say neither
    takes_context: bool = False  #: context in our reply to this event reaches the model
    takes_notice: bool = False  #: a notice in our reply reaches the person, and never the model
    approved_only: bool = False  #: the context goes into a system prompt
    starts_reliably: bool = False  #: has no effect; integrations of release 1.0 may set it
    awaited: bool = True  #: False where the client does not wait for this hook, so its context may be lost


@dataclass(frozen=True)
class Reply:
    context: str = ""  #: for the model
    notice: str = ""  #: for the person alone
    deny: str = ""  #: stop this tool call or prompt, and say why


@dataclass(frozen=True)
class Output:
    """A reply in the client's dialect."""

    stdout: str = ""
    stderr: str = ""
    code: int = 0


@dataclass(frozen=True)
class Caller:
    """What an MCP call says about where it came from. Either field may be empty."""

    conversation: str = ""
    call_id: str = ""  #: equal to `Tool.call_id` in the hooks around the same call
