"""Our Gemini CLI extension, and the server's entry in its settings."""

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
    hook_groups,
)
from skillmem.agents.tools import SERVER, deniable
from skillmem_gemini import ACTIONS, NAME
from skillmem_gemini.instructions import config_folder

_SHELL = "run_shell_command"
_MATCHERS = {
    "SessionStart": "",
    "BeforeAgent": "",
    "BeforeTool": f"^({'|'.join(deniable(ACTIONS))}|mcp_{SERVER}_.*)$",
    "AfterTool": f"^({'|'.join(ACTIONS)}|mcp_.*)$",
    "AfterAgent": "",
    "PreCompress": "manual",
    "SessionEnd": "",
}
_MANIFEST = f'{{\n  "name": "{SERVER}",\n  "version": "1.0.0"\n}}\n'


def installation(site: Site) -> Installation:
    folder = config_folder(site.user, site.env)
    settings = File(folder / "settings.json", Syntax.JSON_COMMENTS)
    # Hooks in the settings are skipped in a folder that is not trusted; an extension's run everywhere.
    extension = folder / "extensions" / SERVER
    command = site.hook(NAME, windows_shell="powershell")
    handler = {"type": "command", "name": SERVER, "command": command, "timeout": HOOK_SECONDS * 1000}

    def approval() -> Approval | None:
        current = peek(settings.path, settings.syntax)
        disabled = current.get(("hooksConfig", "disabled"))
        if current.get(("hooksConfig", "enabled")) is False or (isinstance(disabled, list) and SERVER in disabled):
            return Approval(False, f"Our hooks are switched off by hooksConfig in {settings.path}: remove that.")
        return None

    return Installation(
        changes=[
            # An extension cannot mark its own server as trusted, and without that every call asks.
            Change(settings, Kind.SETTING, ("mcpServers", SERVER), site.server_entry(trust=True)),
            Change(File(extension / "gemini-extension.json", Syntax.TEXT), Kind.WHOLE, ("text",), _MANIFEST),
            *hook_groups(File(extension / "hooks" / "hooks.json", Syntax.JSON), handler, _MATCHERS),
        ],
        folders=[folder],
        programs=["gemini"],
        probes=lambda conversation, line: [
            Probe(command, before_shell(conversation, line, _SHELL, "BeforeTool"), "powershell")
        ],
        notes=["Gemini CLI starts MCP servers only in trusted folders. Elsewhere it recalls, but cannot save."],
        approval=approval,
    )
