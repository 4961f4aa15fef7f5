"""Turn a client's tool call into a `Tool`. Clients differ in their tools' names far more than in the arguments."""

import re
from collections.abc import Mapping

from skillmem.agents.events import Action, Tool
from skillmem.agents.payloads import items, table, text

#: What our MCP server is called in every client's configuration.
SERVER = "skillmem"

_FILE_KEYS = ("file_path", "filePath", "path", "notebook_path", "absolute_path", "target_file")
_FILE_LIST_KEYS = ("files", "replacements")
_PATCH_KEYS = ("patchText", "patch", "command", "input")
_PATCHED_FILE = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$"


def deniable(actions: Mapping[str, Action]) -> list[str]:
    """The tools that a deny rule can stop, and so a before-tool hook must see: commands and edits."""
    return [name for name, action in actions.items() if action in (Action.COMMAND, Action.EDIT)]


def is_memory_tool(tool: Tool) -> bool:
    """Whether *tool* is one of our MCP server's."""
    return tool.action is Action.MCP and tool.server == SERVER and tool.name.startswith("mem_")


def patched_files(patch: str) -> tuple[str, ...]:
    """The files that a patch in the `apply_patch` format touches."""
    return tuple(dict.fromkeys(name.strip() for name in re.findall(_PATCHED_FILE, patch)))


def builtin(actions: Mapping[str, Action], name: str, arguments: object, call_id: str = "") -> Tool:
    """A call of one of the client's own tools. *actions* says what each of them does."""
    action = actions.get(name, Action.OTHER)
    given = {"input": arguments} if isinstance(arguments, str) else table(arguments)  # a free-form tool takes one text
    files: tuple[str, ...] = ()
    command = url = ""
    if action in (Action.READ, Action.EDIT):
        files = _named_files(given) or patched_files(text(given, *_PATCH_KEYS))
    elif action is Action.COMMAND:
        command = text(given, "command", "cmd", "command_line")
    elif action is Action.FETCH:
        within = re.search(r"https?://[^\s<>\"']+", text(given, "prompt"))
        listed = (each for each in items(given, "urls") if isinstance(each, str))
        url = text(given, "url") or next(listed, within[0].rstrip(".,;)") if within else "")
    elif action is Action.SEARCH:
        url = text(given, "query", "search_term")
    return Tool(action, name, call_id, files=files, command=command, url=url, arguments=given)


def mcp(server: str, name: str, arguments: object, call_id: str = "") -> Tool:
    return Tool(Action.MCP, name, call_id, server=server, arguments=table(arguments))


def named(actions: Mapping[str, Action], name: str, arguments: object, call_id: str = "") -> Tool:
    """A call in a client that names MCP tools `mcp__SERVER__TOOL`."""
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        return mcp(server, tool, arguments, call_id)
    return builtin(actions, name, arguments, call_id)


def _named_files(arguments: Mapping[str, object]) -> tuple[str, ...]:
    """The one file that a call names, or the several that it lists."""
    parts = [arguments, *(item for key in _FILE_LIST_KEYS for item in items(arguments, key))]
    names = (part if isinstance(part, str) else text(part, *_FILE_KEYS) for part in parts)
    return tuple(dict.fromkeys(filter(None, names)))
