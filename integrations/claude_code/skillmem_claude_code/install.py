"""Our entries in Claude Code's user settings."""

from skillmem.agents.config.file import peek
from skillmem.agents.folders import moved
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
from skillmem_claude_code import ACTIONS, NAME
from skillmem_claude_code.instructions import config_folder

_WATCHED = f"^({'|'.join(ACTIONS)}|mcp__.*)$"
_MATCHERS = {
    "SessionStart": "",
    "SubagentStart": "",
    "UserPromptSubmit": "",
    "PreToolUse": f"^({'|'.join(deniable(ACTIONS))}|mcp__{SERVER}__.*)$",
    "PostToolUse": _WATCHED,
    "PostToolUseFailure": _WATCHED,
    "Stop": "",
    "SessionEnd": "",
}
#: The hooks of skillmem 0.13, and its deny globs, which also stop harmless commands such as `search "code review"`.
_SKILLMEM_013_HOOK = (
    r"""(?:^|[\s/\\'"])skillmem(?:\.exe|\.cli)?['"]*(?: --db .+?)? (?:inject(?: |$)|hook """
    r"(?:mcp-guard|session-history|verify-gate|auto-recall|tool-recall|session-recap|pending-rules)\b)"
)
_SKILLMEM_013_DENY = (
    r"^Bash\((?:\*?skillmem(?:\.cli)?[ *]+"
    r"(?:trust|review|rm ?|hook |import-vault|skills-archive|skills-restore|--purge-db|--db|eval|[$`])"
    r"|\*(?:[$`]|eval)\*skillmem|\*owner_prompt)\*\)$"
)


def installation(site: Site) -> Installation:
    folder = config_folder(site.user, site.env)
    settings = File(folder / "settings.json", Syntax.JSON)
    state = File(moved(site.env, "CLAUDE_CONFIG_DIR", site.user) / ".claude.json", Syntax.JSON)
    command = site.hook(NAME, windows_shell="bash")
    current = peek(settings.path, settings.syntax)
    # Without this glob of skillmem 0.13's, a rule such as `Bash(skillmem trust*)` is the user's own.
    has_013_denies = "Bash(*skillmem*--purge-db*)" in str(current.get(("permissions", "deny")))

    def approval() -> Approval | None:
        disabled = current.get(("disableAllHooks",))
        return Approval(False, f"Remove disableAllHooks from {settings.path}.") if disabled else None

    return Installation(
        changes=[
            # No `alwaysLoad`: it would load all nine tools. The server marks those that most conversations need.
            Change(state, Kind.SETTING, ("mcpServers", SERVER), {"type": "stdio", **site.server_entry()}),
            Change(settings, Kind.EVICT, ("hooks",), _SKILLMEM_013_HOOK),
            *([Change(settings, Kind.EVICT, ("permissions", "deny"), _SKILLMEM_013_DENY)] if has_013_denies else []),
            Change(settings, Kind.ITEM, ("permissions", "allow"), f"mcp__{SERVER}"),
            *hook_groups(settings, {"type": "command", "command": command, "timeout": HOOK_SECONDS}, _MATCHERS),
        ],
        folders=[folder],
        programs=["claude"],
        probes=lambda conversation, line: [Probe(command, before_shell(conversation, line, "Bash"), "bash")],
        approval=approval,
    )
