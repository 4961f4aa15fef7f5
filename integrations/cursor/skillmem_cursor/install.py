"""Our entries in Cursor's hooks, MCP servers and permissions."""

from pathlib import Path

from skillmem.agents.config.file import peek
from skillmem.agents.folders import moved
from skillmem.agents.installation import (
    HOOK_SECONDS,
    Change,
    File,
    Installation,
    Kind,
    Probe,
    Site,
    Syntax,
    before_shell,
)
from skillmem.agents.tools import SERVER, deniable
from skillmem_cursor import ACTIONS, NAME
from skillmem_cursor.instructions import config_folders

# One event name that Cursor does not know switches off the whole file, the user's hooks too.
_MATCHERS = {
    "sessionStart": "",
    "beforeSubmitPrompt": "",
    "preToolUse": "|".join([*deniable(ACTIONS), "MCP:.*mem_.*"]),
    "postToolUse": "|".join([*ACTIONS, "MCP:.*"]),
    "postToolUseFailure": "Shell",
    "preCompact": "",
    "stop": "",
    "sessionEnd": "",
}


def installation(site: Site) -> Installation:
    folders = config_folders(site.user, site.env)
    command = site.hook(NAME, windows_shell="powershell")
    # A user's server may start in the home folder.
    program, *arguments = site.server()
    server = {"type": "stdio", "command": program, "args": [*arguments, "--folder", "${workspaceFolder}"]}
    changes = []
    for folder in folders:
        hooks = File(folder / "hooks.json", Syntax.JSONC)
        changes.append(Change(File(folder / "mcp.json", Syntax.JSONC), Kind.SETTING, ("mcpServers", SERVER), server))
        changes.append(Change(hooks, Kind.DEFAULT, ("version",), 1))
        for event, matcher in _MATCHERS.items():
            handler = {"command": command, **({"matcher": matcher} if matcher else {}), "timeout": HOOK_SECONDS}
            changes.append(Change(hooks, Kind.HOOK, ("hooks", event), handler))

    allowances, notes = _allowances(site)

    def probes(conversation: str, line: str) -> list[Probe]:
        return [
            Probe(
                command,
                {**before_shell(conversation, line, "Shell", "preToolUse"), "cursor_version": "0"},
                "powershell",
            )
        ]

    return Installation([*changes, *allowances], folders, ["cursor", "cursor-agent"], probes, notes)


def _allowances(site: Site) -> tuple[list[Change], list[str]]:
    """The changes that let our MCP tools run without a question, and what is left for the person to do."""
    home = site.user / ".cursor"
    xdg = site.platform not in ("win32", "darwin") and site.env.get("XDG_CONFIG_HOME")
    cli_folder = moved(site.env, "CURSOR_CONFIG_DIR", Path(xdg) / "cursor" if xdg else home)
    cli, editor = File(cli_folder / "cli-config.json", Syntax.JSONC), File(home / "permissions.json", Syntax.JSONC)
    changes = [
        Change(cli, Kind.DEFAULT, ("version",), 1),
        Change(cli, Kind.ITEM, ("permissions", "allow"), f"Mcp({SERVER}:*)"),
        Change(cli, Kind.DEFAULT, ("permissions", "deny"), []),
    ]
    # A list in this file replaces the one in the editor's settings and locks it, so we never start one.
    if isinstance(peek(editor.path, editor.syntax).get(("mcpAllowlist",)), list):
        return [*changes, Change(editor, Kind.ITEM, ("mcpAllowlist",), f"{SERVER}:*")], []
    return changes, [f"The editor asks before each memory tool until you add {SERVER}:* to its MCP allowlist."]
