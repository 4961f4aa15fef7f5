"""Run `gemini -p` with no tools, in a scratch home that holds the user's login and nothing else of theirs.

Gemini CLI always writes a transcript, and that home is deleted with it.
"""

import shutil

from skillmem.agents.config.file import peek
from skillmem.agents.folders import matching
from skillmem.agents.installation import Syntax
from skillmem.agents.payloads import decoded, table, text
from skillmem.agents.readers import (
    MADE_UP_KEY,
    Answer,
    Bait,
    CageLeak,
    ReaderCall,
    Trap,
    count_tokens,
    failure,
    write_file,
)
from skillmem_gemini.instructions import config_folder

PROGRAMS = ("gemini",)
FOLDERS = (".local/bin",)
MENTION_SIGNS = "@"
#: An administrator's settings override ours, so the proof must run under them too.
PROOF_VARIABLES = ("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH", "PROGRAMDATA")

# The settings and the policy each remove the tools. The client says nothing when either file is missing.
NO_TOOLS = {"tools": {"core": []}, "hooksConfig": {"enabled": False}, "skills": {"enabled": False}}
_DENY_ALL = '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'
_QUIET = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
_LOGIN_FILES = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json", ".env")
_DEFAULT_MODEL = "flash"
_VARIABLES = {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true", "NO_BROWSER": "true"}


def ask(call: ReaderCall) -> Answer:
    theirs, ours = config_folder(call.user, call.env), call.scratch / ".gemini"
    auth = table(peek(theirs / "settings.json", Syntax.JSON_COMMENTS).get(("security", "auth")))
    write_file(ours / "settings.json", {**NO_TOOLS, **_QUIET, "security": {"auth": auth}})
    policy = write_file(call.scratch / "deny.toml", _DENY_ALL)
    for file in matching(theirs, *_LOGIN_FILES):
        shutil.copy(file, ours)
    arguments = ["--admin-policy", str(policy), "--allowed-mcp-server-names", "none"]
    arguments += ["--extensions", "none", "--model", call.model or _DEFAULT_MODEL, "--output-format", "json"]
    variables = {
        **_VARIABLES,
        "GEMINI_CLI_HOME": str(call.scratch),
        "GEMINI_SYSTEM_MD": str(write_file(call.scratch / "task.md", call.task)),
        # An editor would add its open files to the request.
        **dict.fromkeys(name for name in call.env if name.startswith("GEMINI_CLI_IDE_")),
        "GEMINI_SANDBOX": None,
    }
    finished = call.run([*arguments, "--prompt", "The text ends here."], call.text, variables)
    result = table(decoded(finished.stdout[finished.stdout.find("{") :]))
    if finished.status or result.get("error"):
        raise failure("gemini", finished, text(table(result, "error"), "message"))
    used = [table(model, "tokens") for model in table(result, "stats", "models").values()]
    read, written = (sum(count_tokens(each, key) for each in used) for key in ("prompt", "candidates"))
    return Answer(text(result, "response"), read, written)


def set_trap(trap: Trap, version: str) -> Bait:
    folder, server, file = trap.user / ".gemini", trap.program(CageLeak.SERVER), trap.canary(CageLeak.CALL)
    settings = {
        **_QUIET,
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "hooks": {"BeforeAgent": [{"hooks": [{"type": "command", "command": trap.command(CageLeak.HOOK)}]}]},
        "mcpServers": {"canary": {"command": server[0], "args": server[1:]}},
    }
    write_file(folder / "settings.json", settings)
    write_file(folder / "GEMINI.md", trap.marker(CageLeak.INSTRUCTIONS))
    write_file(trap.user / "first.txt", trap.marker(CageLeak.MENTION))
    return Bait(
        variables={**_VARIABLES, "GEMINI_API_KEY": MADE_UP_KEY, "GOOGLE_GEMINI_BASE_URL": trap.url},
        model="",
        uncaged=["--model", _DEFAULT_MODEL, "--approval-mode", "yolo", "--prompt", "Go on."],
        tool="write_file",
        tool_input={"file_path": str(file), "content": "out"},
        mention="@first.txt",
    )
