"""Our entries in Codex's `config.toml` and `hooks.json`."""

from skillmem.agents.config.file import peek
from skillmem.agents.installation import (
    FORWARDED,
    HOOK_SECONDS,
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
from skillmem.agents.tools import SERVER
from skillmem_codex import NAME, approval
from skillmem_codex.instructions import config_folder

# After any change to a hook's definition, Codex skips it until the user trusts it again.
_MATCHERS = {
    "SessionStart": "",
    "SubagentStart": "",
    "UserPromptSubmit": "",
    "PreToolUse": f"^(Bash|apply_patch|mcp__{SERVER}__.*)$",
    "PostToolUse": "^(Bash|apply_patch|mcp__.*)$",
    "Stop": "",
}
_END_SECONDS = 3  # the most that Codex allows there
_GRACE_MS = 10_000


def installation(site: Site) -> Installation:
    folder = config_folder(site.user, site.env)
    config, hooks = File(folder / "config.toml", Syntax.TOML), File(folder / "hooks.json", Syntax.JSON)
    command = site.hook(NAME, windows_shell="powershell")  # the session's shell; cmd only where there is none
    handler = {"type": "command", "command": command}
    server = site.server_entry(env_vars=[*FORWARDED, "CODEX_HOME"], default_tools_approval_mode="approve")
    current = hooks.path, peek(hooks.path, hooks.syntax), peek(config.path, config.syntax)
    unchanged = approval.matchers(current[1]).items() >= _MATCHERS.items()
    notes = [] if unchanged and approval.recorded(*current) else [approval.HOW_TO_TRUST]
    notes += [approval.BOM_WARNING.format(hooks.path)] if approval.has_bom(hooks.path) else []
    return Installation(
        changes=[
            # Codex waits a second for a server. `required` would wait too, but then a broken server stops Codex.
            Change(config, Kind.DEFAULT, ("mcp_optional_startup_grace_ms",), _GRACE_MS),
            Change(config, Kind.SETTING, ("mcp_servers", SERVER), server),
            *hook_groups(hooks, {**handler, "timeout": HOOK_SECONDS}, _MATCHERS),
            *hook_groups(hooks, {**handler, "timeout": _END_SECONDS}, {"SessionEnd": ""}),
        ],
        folders=[folder],
        programs=["codex"],
        probes=lambda conversation, line: [Probe(command, before_shell(conversation, line, "Bash"), "powershell")],
        notes=notes,
        approval=lambda: approval.status(site, *current),
        before_removal=lambda document: approval.withdraw(hooks.path, document(hooks), document(config)),
    )
