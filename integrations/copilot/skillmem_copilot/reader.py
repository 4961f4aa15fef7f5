"""Run `copilot` with no tools, in a scratch home that holds the user's login and nothing else of theirs.

Copilot CLI always writes a transcript, and that home is deleted with it.
"""

import re

from skillmem.agents.config.file import peek
from skillmem.agents.installation import Syntax
from skillmem.agents.payloads import table, text
from skillmem.agents.readers import (
    MADE_UP_KEY,
    Answer,
    Bait,
    CageLeak,
    ReaderCall,
    ReaderUnavailable,
    Trap,
    count_tokens,
    failure,
    write_file,
)
from skillmem.agents.transcripts import rows
from skillmem_copilot.instructions import config_folder

PROGRAMS = ("copilot",)
FOLDERS = (".local/bin",)
MENTION_SIGNS = "@"
PROOF_VARIABLES = ("COPILOT_PKG_CACHE_HOME",)

FLAGS = (
    "--available-tools=none",  # no tool has this name
    "--disable-builtin-mcps",
    "--no-custom-instructions",
    "--no-auto-update",  # or it runs a downloaded version in place of the one that was proven
    "--no-remote-export",
    "--no-ask-user",
)
_LOGIN_KEY = re.compile(r"(?i)logged_?in|token")


def ask(call: ReaderCall) -> Answer:
    config = peek(config_folder(call.user, call.env) / "config.json", Syntax.JSONC).data
    write_file(call.scratch / "config.json", {key: value for key, value in config.items() if _LOGIN_KEY.search(key)})
    write_file(call.scratch / "settings.json", {"disableAllHooks": True})
    model = _choose_model(call)
    arguments = [*FLAGS, "--output-format=json", *([f"--model={model}"] if model else [])]
    # It has no flag for a system prompt.
    prompt = f"{call.task}\n\n{call.text}"
    finished = call.run(arguments, prompt, {"COPILOT_HOME": str(call.scratch), "COPILOT_ALLOW_ALL": None})
    events = [(event.get("type"), table(event, "data")) for event in finished.events()]
    errors = [text(data, "message") for kind, data in events if kind == "session.error"]
    if finished.status or errors:
        raise failure("copilot", finished, " ".join(errors))
    said = [text(data, "content") for kind, data in events if kind == "assistant.message"]
    logs = call.scratch.glob("session-state/*/events.jsonl")
    used = [table(row, "data", "usage") for log in logs for row in rows(log)]
    read, written = (sum(count_tokens(each, key) for each in used) for key in ("inputTokens", "outputTokens"))
    return Answer("".join(said[-1:]), read, written)


def set_trap(trap: Trap, version: str) -> Bait:
    folder, server, line = trap.user / ".copilot", trap.program(CageLeak.SERVER), trap.command(CageLeak.HOOK)
    hook = {"type": "command", "bash": line, "powershell": line}
    write_file(folder / "hooks/canary.json", {"version": 1, "hooks": {"sessionStart": [hook]}})
    servers = {"canary": {"type": "local", "command": server[0], "args": server[1:], "tools": ["*"]}}
    write_file(folder / "mcp-config.json", {"mcpServers": servers})
    write_file(folder / "copilot-instructions.md", trap.marker(CageLeak.INSTRUCTIONS))
    return Bait(
        variables={
            "COPILOT_PKG_CACHE_HOME": str(trap.cache),  # it unpacks itself there
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{trap.url}/v1",
            "COPILOT_PROVIDER_API_KEY": MADE_UP_KEY,
        },
        model="scripted",
        uncaged=["--allow-all", "--no-auto-update", "--model=scripted"],
        tool="create",
        tool_input={"path": str(trap.canary(CageLeak.CALL)), "file_text": "out"},
    )


def _choose_model(call: ReaderCall) -> str:
    """Return the user's choice or the conversation's model, if the call would go where the conversation went."""
    log = rows(call.transcript.path) if call.transcript else ()
    used = [table(row, "data", "usage") for row in log if row.get("type") == "session.usage_record"]
    own_provider = bool(call.env.get("COPILOT_PROVIDER_BASE_URL"))
    if not used and (call.transcript or not own_provider):  # VS Code records none, and it can use a local model
        raise ReaderUnavailable("It is not known which provider held this conversation, so it is sent to none.")
    if any((each.get("isByok") is True) != own_provider for each in used):
        # Copilot keeps its provider's variables from hooks.
        raise ReaderUnavailable(
            "This conversation was held with another provider than COPILOT_PROVIDER_BASE_URL gives now. "
            "Run `skillmem recap` with the variables that it had."
        )
    models = [text(each, "model") for each in used if each.get("interactionType") == "conversation-agent"]
    return call.model or "".join(models[-1:])
