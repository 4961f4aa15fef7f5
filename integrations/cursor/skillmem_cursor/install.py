"""Our entries in Cursor's `hooks.json` and `mcp.json`."""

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

    def probes(conversation: str, line: str) -> list[Probe]:
        return [
            Probe(
                command,
                {**before_shell(conversation, line, "Shell", "preToolUse"), "cursor_version": "0"},
                "powershell",
            )
        ]

    return Installation(changes, folders, ["cursor", "cursor-agent"], probes)
