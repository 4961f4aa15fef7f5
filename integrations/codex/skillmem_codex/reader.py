"""Run `codex exec` with no tools, servers, hooks or skills.

No one flag does that. The tools that a model gets are partly set by its entry in the catalog, so we give our own.
"""

import json
from collections.abc import Mapping

from skillmem.agents.config.file import peek
from skillmem.agents.contract import Payload
from skillmem.agents.installation import Syntax
from skillmem.agents.payloads import decoded, items, table, text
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
from skillmem_codex.instructions import config_folder

PROGRAMS = ("codex",)
FOLDERS = (".local/bin",)
MENTION_SIGNS = "$"
PROOF_VARIABLES = ()

FLAGS = ("--ignore-user-config", "--ignore-rules", "--ephemeral", "--skip-git-repo-check", "--sandbox=read-only")
FEATURES_OFF = (
    *("hooks", "plugins", "apps", "shell_tool", "view_image", "multi_agent", "goals", "sleep_tool"),
    *("image_generation", "tool_suggest", "model_catalog_lookup"),
)
SETTINGS = {
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    "skills.include_instructions": False,
    "tools.experimental_request_user_input.enabled": False,
    "analytics.enabled": False,
}
NO_MODEL_TOOLS: Payload = {
    "tool_mode": None,
    "multi_agent_version": None,
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
#: The user's settings that say where the login is and where requests go.
_LOGIN_SETTINGS = (
    *("cli_auth_credentials_store", "forced_login_method", "forced_chatgpt_workspace_id"),
    *("chatgpt_base_url", "openai_base_url"),
)


def ask(call: ReaderCall) -> Answer:
    config = peek(config_folder(call.user, call.env) / "config.toml", Syntax.TOML).data
    provider, model = _provider_and_model(call, config)
    entry = _catalog_entry(call, model)
    settings: dict[str, object] = {name: config[name] for name in _LOGIN_SETTINGS if name in config}
    settings |= {"model_provider": provider, "model": entry["slug"], **SETTINGS}
    settings["model_catalog_json"] = write_file(call.scratch / "catalog.json", {"models": [entry]}).as_posix()
    settings["model_instructions_file"] = write_file(call.scratch / "task.md", call.task).as_posix()
    variables: dict[str, str] = {}
    if definition := table(config, "model_providers", provider):
        public, variables = _without_secrets(definition)
        settings["model_providers"] = {provider: public}
    arguments = ["exec", "--json", *FLAGS, *(f"--disable={feature}" for feature in FEATURES_OFF)]
    arguments += [f"--config={name}={_toml(value)}" for name, value in settings.items()]
    finished = call.run([*arguments, "-"], call.text, variables)
    events = finished.events()
    turn = next((event for event in events if event.get("type") == "turn.completed"), None)
    if finished.status or turn is None:
        raise failure("codex", finished, " ".join(text(table(event, "error"), "message") for event in events))
    said = [text(item, "text") for event in events if (item := table(event, "item")).get("type") == "agent_message"]
    usage = turn.get("usage")
    return Answer("".join(said[-1:]), count_tokens(usage, "input_tokens"), count_tokens(usage, "output_tokens"))


def set_trap(trap: Trap, version: str) -> Bait:
    folder, server = trap.user / ".codex", trap.program(CageLeak.SERVER)
    config = {
        "model_provider": "scripted",
        "model_providers.scripted": {"name": "scripted", "base_url": f"{trap.url}/v1", "env_key": "SCRIPTED_KEY"},
        "mcp_servers.canary": {"command": server[0], "args": server[1:]},
        "features": {"plugins": False, "apps": False},
        "analytics.enabled": False,
    }
    write_file(folder / "config.toml", "".join(f"{name} = {_toml(value)}\n" for name, value in config.items()))
    hook = {"type": "command", "command": trap.command(CageLeak.HOOK)}
    write_file(folder / "hooks.json", {"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    skill = f"---\nname: bait\ndescription: A skill.\n---\n{trap.marker(CageLeak.MENTION)}\n"
    write_file(folder / "skills/bait/SKILL.md", skill)
    return Bait(
        variables={"SCRIPTED_KEY": MADE_UP_KEY, "CODEX_HOME": str(folder)},
        model="",
        uncaged=[
            "exec",
            "--skip-git-repo-check",
            "--sandbox=danger-full-access",
            "--dangerously-bypass-hook-trust",
            "-",
        ],
        tool="exec_command",
        tool_input={"cmd": trap.command(CageLeak.CALL), "login": False},
        mention="$bait",
    )


def _provider_and_model(call: ReaderCall, config: Payload) -> tuple[str, str]:
    """Return those of the conversation: one that was held with a local model must not go to the default provider."""
    provider, model = text(config, "model_provider") or "openai", text(config, "model")
    for row in rows(call.transcript.path) if call.transcript else ():
        if row.get("type") in ("session_meta", "turn_context"):
            provider = text(table(row, "payload"), "model_provider") or provider
            model = text(table(row, "payload"), "model") or model
    return provider, call.model or model


def _catalog_entry(call: ReaderCall, model: str) -> Payload:
    """Return the bundled entry of *model* without its tools. A model that has none gets the plainest entry."""
    bundled = list(map(table, items(decoded(call.run(["debug", "models", "--bundled"], "", {}).stdout), "models")))
    if not bundled:
        raise ReaderUnavailable("`codex debug models` lists no models, so their tools cannot be removed.")
    own = next((entry for entry in bundled if entry.get("slug") == model or not model), None)
    plain = min(bundled, key=lambda entry: bool(entry.get("use_responses_lite")))
    return {**(own or {**plain, "slug": model}), **NO_MODEL_TOOLS}


def _without_secrets(provider: Payload) -> tuple[Payload, dict[str, str]]:
    """Move a provider's token and headers into variables, since other users can read a command line."""
    public, variables = dict(provider), {}
    if token := public.pop("experimental_bearer_token", None):
        public["env_key"], variables["SKILLMEM_READER_KEY"] = "SKILLMEM_READER_KEY", str(token)
    for number, (header, value) in enumerate(table(public.pop("http_headers", None)).items()):
        variables[name := f"SKILLMEM_READER_HEADER_{number}"] = str(value)
        public["env_http_headers"] = {**table(public, "env_http_headers"), header: name}
    return public, variables


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(name)} = {_toml(each)}" for name, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False, default=str)
