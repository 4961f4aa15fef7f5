"""Our hooks file, which Copilot CLI and VS Code both read, and the server's entry for each."""

from skillmem.agents.config.file import peek
from skillmem.agents.installation import (
    HOOK_SECONDS,
    Approval,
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
from skillmem_copilot import CLI_VARIABLE, HOOK_ACTIONS, NAME
from skillmem_copilot.instructions import config_folder, editor_folders

_WATCHED = f"^({'|'.join(HOOK_ACTIONS)}|.+-.+)$"
# The CLI names the event in its payload only if it is spelled with a capital here. VS Code ignores matchers.
_MATCHERS = {
    "SessionStart": "",
    "SubagentStart": "",
    "UserPromptSubmit": "",
    "PreToolUse": f"^({'|'.join(deniable(HOOK_ACTIONS))}|{SERVER}-.*)$",
    "PostToolUse": _WATCHED,
    "PostToolUseFailure": _WATCHED,
    "PreCompact": "",
    "Stop": "",
    "SessionEnd": "",
}


def installation(site: Site) -> Installation:
    folder, editors = config_folder(site.user, site.env), editor_folders(site.user, site.env, site.platform)
    hooks = File(folder / "hooks" / f"{SERVER}.json", Syntax.JSON)
    # The CLI denies the tool if this exits non-zero, which it does not even when the shim is gone.
    command = site.hook(NAME, windows_shell="powershell")
    server = {"type": "stdio", **site.server_entry()}
    changes = [
        Change(File(folder / "mcp-config.json", Syntax.JSONC), Kind.SETTING, ("mcpServers", SERVER), server),
        *(Change(File(each / "mcp.json", Syntax.JSONC), Kind.SETTING, ("servers", SERVER), server) for each in editors),
        Change(hooks, Kind.DEFAULT, ("version",), 1),
    ]
    for event, matcher in _MATCHERS.items():
        handler = {"type": "command", "command": command, "timeout": HOOK_SECONDS}
        changes.append(Change(hooks, Kind.HOOK, ("hooks", event), handler | ({"matcher": matcher} if matcher else {})))

    def probes(conversation: str, line: str) -> list[Probe]:
        return [
            Probe(command, before_shell(conversation, line, "Bash"), "powershell", {CLI_VARIABLE: str(site.user)}),
            Probe(command, before_shell(conversation, line, "run_in_terminal"), "powershell"),
        ]

    def approval() -> Approval | None:
        for path in (folder / "settings.json", hooks.path):
            if peek(path, Syntax.JSONC).get(("disableAllHooks",)):
                return Approval(False, f"Remove disableAllHooks from {path}.")
        return None

    chats = [editor / "globalStorage" / "github.copilot-chat" for editor in editors]
    return Installation(changes, [folder, *chats], ["copilot"], probes, approval=approval)
