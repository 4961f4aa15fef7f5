"""The changes that an integration wants in its client's configuration. `install.wiring` makes and undoes them."""

import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol

from skillmem.agents.config.document import ConfigDocument
from skillmem.agents.config.file import Syntax
from skillmem.agents.contract import Environment, Payload

__all__ = ["Approval", "Change", "File", "Installation", "Installer", "Kind", "Probe", "Site", "Syntax", "Upkeep"]

#: Past this a client gives up on a hook. Ours keeps a shorter deadline of its own.
HOOK_SECONDS = 10
#: What a client that strips the environment should pass on to the server, so that it agrees with the hooks.
FORWARDED = (
    *("SKILLMEM_HOME", "SKILLMEM_DB", "SKILLMEM_STATE_DIR", "SKILLMEM_READONLY", "SKILLMEM_NO_RECAP", "MEM_SEMANTIC"),
    *("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"),
)
#: Matches the command of a hook of ours, wherever the shim was when it was installed.
OUR_HOOK = r"""[\\/]\.skillmem[\\/]shim(?:\.cmd)?['"]? hook [\w-]+(?:(?: \|\||;) exit (?:0|\$LASTEXITCODE))?$"""


@dataclass(frozen=True)
class Site:
    """Where we are being installed."""

    user: Path
    env: Environment
    shim: Path
    platform: str = sys.platform

    def server(self) -> list[str]:
        """The MCP server's command line. On Windows the client quotes it for cmd, which `cmd /c` here would undo."""
        return [str(self.shim), "mcp"]

    def server_entry(self, **more: object) -> dict[str, object]:
        """The server as most clients list one."""
        program, *arguments = self.server()
        return {"command": program, "args": arguments, **more}

    def hook(self, agent: str, *, windows_shell: str, may_block: bool = False) -> str:
        """The hook's command line. It must never change between releases: Codex ties its approval to it.

        *windows_shell* is `bash`, `cmd` or `powershell`. Unless the client denies by exit code (*may_block*), the
        line exits 0 even with the shim gone.
        """
        if self.platform != "win32" or windows_shell == "cmd":
            path = f'"{self.shim}"' if self.platform == "win32" else shlex.quote(self.shim.as_posix())
            return f"{path} hook {agent}" + ("" if may_block else " || exit 0")
        # One line for Git Bash and PowerShell: Claude Code takes whichever is there, and other clients run its hooks.
        # Bash reads the shim's first line, and PowerShell starts it. Left to itself, PowerShell makes exit 2 into 1.
        ending = "$LASTEXITCODE" if may_block else "0"
        return f". {_for_bash_and_powershell(self.shim.as_posix())} hook {agent}; exit {ending}"


def _for_bash_and_powershell(path: str) -> str:
    """Quote *path* for both bash and PowerShell.

    Both join the quoted pieces of a word that starts unquoted, and they escape an apostrophe differently.
    """
    if re.fullmatch(r"[\w:/.-]+", path, re.ASCII):
        return path
    apostrophes = "'\u2018\u2019\u201a\u201b"  # PowerShell takes the curly ones for quotes too
    root = path.index("/") + 1
    pieces = re.findall(f"[{apostrophes}]+|[^{apostrophes}]+", path[root:])
    return path[:root] + "".join(f'"{piece}"' if piece[0] in apostrophes else f"'{piece}'" for piece in pieces)


@dataclass(frozen=True)
class File:
    """One of the client's files, and how the client reads it."""

    path: Path
    syntax: Syntax


class Kind(StrEnum):
    SETTING = "setting"  #: the value at the keys is ours, and displaces what was there
    DEFAULT = "default"  #: set only where the user has no value of their own
    ITEM = "item"  #: an item of the list at the keys, unless the user has it already
    HOOK = "hook"  #: a handler, or a group of them, last in the list at the keys
    WHOLE = "whole"  #: the whole of a text file
    PASSAGE = "passage"  #: a marked passage at the end of the user's text file
    EVICT = "evict"  #: takes away the list items and handlers under the keys that match the value, a pattern


@dataclass(frozen=True)
class Change:
    """One entry of ours. In a text file the keys are `("text",)`."""

    file: File
    kind: Kind
    keys: tuple[str, ...]
    value: Any


@dataclass(frozen=True)
class Probe:
    """How `doctor` runs an installed hook as its client would."""

    command: str
    payload: Payload  #: says that the model is about to run a shell command
    windows_shell: str = "cmd"  #: as for `Site.hook`; `bash` falls back on PowerShell where Git is not installed
    env: Environment | None = None


@dataclass(frozen=True)
class Approval:
    """Whether the client will run our hooks."""

    given: bool
    cure: str = ""  #: what the person must do
    pending: bool = False  #: the client's usual question is not answered yet: a next step, and no fault


#: Removes a client's own records of our entries, just before the entries are removed.
Upkeep = Callable[[Callable[[File], ConfigDocument]], None]


@dataclass(frozen=True)
class Installation:
    """All that `init`, `uninstall` and `doctor` need to know of one client."""

    changes: Sequence[Change]
    folders: Sequence[Path]  #: the client is here if one of these exists,
    programs: Sequence[str]  #: or one of these is on the PATH
    probes: Callable[[str, str], Sequence[Probe]]  #: given a conversation id and a shell command
    notes: Sequence[str] = ()  #: what the person must know or do after `init`
    approval: Callable[[], Approval | None] = lambda: None  #: None: there is nothing to approve or switch on
    before_removal: Upkeep | None = None


class Installer(Protocol):
    def installation(self, site: Site) -> Installation:
        """What to install at *site*. It may read files, and changes none."""


def hook_groups(file: File, handler: Mapping[str, object], matchers: Mapping[str, str]) -> list[Change]:
    """Hooks in Claude Code's shape: one group for each event, with its matcher if it has one."""
    groups = {event: {"matcher": matcher} if matcher else {} for event, matcher in matchers.items()}
    return [Change(file, Kind.HOOK, ("hooks", event), {**group, "hooks": [handler]}) for event, group in groups.items()]


def before_shell(conversation: str, command: str, tool: str, event: str = "PreToolUse") -> dict[str, object]:
    """A probe's payload in Claude Code's shape."""
    return {"hook_event_name": event, "session_id": conversation, "tool_name": tool, "tool_input": {"command": command}}
