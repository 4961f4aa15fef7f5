"""The interface of an integration. Its package satisfies `Agent` as a module, and is cheap to import.

Two modules inside it are imported only when needed: `install` satisfies `installation.Installer`, and `records`
satisfies `transcripts.Records`. A third, `reader`, is optional and satisfies `readers.Cage`.
"""

from collections.abc import Mapping
from typing import Protocol

from skillmem.agents.events import Caller, Event, Output, Reply

Payload = Mapping[str, object]
Environment = Mapping[str, str]


class Agent(Protocol):
    __name__: str
    NAME: str  #: the label on what it writes, and its flag for `init`
    TITLE: str
    MCP_CLIENTS: tuple[str, ...]  #: lower-case prefixes of its `clientInfo.name`
    SHELL_MARKERS: tuple[str, ...]  #: variables set in the shell that its model commands
    HOOK_VARIABLES: tuple[str, ...]  #: the variables that `claims`, `parse` and `rule_files` read; a hook has no others
    CONTEXT_BYTES: int  #: the most UTF-8 bytes of context that arrive whole
    ESCAPES_ANGLES: bool  #: it rewrites `<` and `>`, so the frame uses none
    SEES_WEB: bool  #: every fetch and web search reaches our hooks, so seeing none means that there was none
    READER: str  #: the name of the reader that may be shown its transcripts, which is its own vendor's; or empty

    def claims(self, payload: Payload, env: Environment) -> bool:
        """Whether this client sent *payload*, though it came through another client's hook entry."""

    def parse(self, payload: Payload, env: Environment) -> Event | None:
        """The event in *payload*, or None if it is not one that we act on."""

    def reply(self, event: Event, reply: Reply) -> Output:
        """*reply* as this client wants it. An empty reply must let the client go on."""

    def caller(self, meta: Payload) -> Caller:
        """What the `_meta` of one of this client's MCP calls says about its conversation and tool call."""
