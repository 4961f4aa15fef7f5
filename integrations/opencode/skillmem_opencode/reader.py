"""Run `opencode run`, of either version, as an agent with no tools. Of the user's settings it gets the providers."""

import json
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skillmem.agents.config.file import peek
from skillmem.agents.contract import Payload
from skillmem.agents.folders import matching, moved, upwards
from skillmem.agents.installation import Syntax
from skillmem.agents.payloads import decoded, table, text
from skillmem.agents.readers import (
    MADE_UP_KEY,
    Answer,
    AnswerCut,
    Bait,
    CageLeak,
    Finished,
    ReaderCall,
    ReaderUnavailable,
    Trap,
    count_tokens,
    failure,
    write_file,
)
from skillmem.agents.transcripts import BadInput, Transcript, query
from skillmem_opencode.instructions import config_folder

PROGRAMS = ("opencode", "opencode2")
FOLDERS = (".opencode/bin", ".local/bin")
MENTION_SIGNS = "@"
PROOF_VARIABLES = ("OPENCODE_GIT_BASH_PATH",)

#: Given an unknown agent, version 1 falls back on one with all the tools.
AGENT = "skillmem-reader"
DENY_ALL = {"*": "deny"}
#: Version 2 offers its `skill` tool whatever the permissions say.
BUILT_INS_OFF = ["-opencode.tool.*"]
_PROVIDER_KEYS = ("provider", "providers", "enabled_providers", "disabled_providers", "policies")
_CONFIG_FILES = ("config.json", "opencode.json", "opencode.jsonc")
_FEATURES_OFF = ("PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS", "AUTOUPDATE", "LSP_DOWNLOAD", "AUTOCOMPACT")
_LAST_ANSWERS = (
    "SELECT data FROM session_message WHERE session_id = ? AND type = 'assistant' ORDER BY seq DESC LIMIT 1",
    "SELECT data FROM message WHERE session_id = ? AND json_extract(data, '$.role') = 'assistant'"
    " ORDER BY time_created DESC LIMIT 1",
)


def ask(call: ReaderCall) -> Answer:
    model = call.model or (call.transcript and _last_model(call.transcript))
    if not model:  # the default model may be another company's
        raise ReaderUnavailable("It is not known which model held this conversation (see the setting recap.models).")
    if call.transcript and call.transcript.folder and _project_sets(model.partition("/")[0], call.transcript.folder):
        raise ReaderUnavailable("The project's settings change this conversation's provider, and are not loaded.")
    settings = write_file(call.scratch / "opencode/opencode.json", _provider_settings(call))
    cage: dict[str, object] = {
        "agent": {AGENT: {"mode": "primary", "prompt": call.task, "permission": DENY_ALL}},
        "share": "disabled",
        "snapshot": False,
    }
    variables = {
        **dict.fromkeys(("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_PERMISSION", "OPENCODE_AUTO_SHARE")),
        **{f"OPENCODE_DISABLE_{name}": "1" for name in _FEATURES_OFF},
        "XDG_CONFIG_HOME": str(call.scratch),
        "OPENCODE_TEST_HOME": str(call.scratch),  # or it loads the servers and plugins of ~/.opencode
        "npm_config_offline": "true",  # or it downloads its plugin kit into each new settings folder
    }
    arguments = ["run", "--agent", AGENT, "--model", model, "--title", "skillmem", "--format", "json"]
    if _is_version_1(call.version):
        variables |= {"OPENCODE_CONFIG_CONTENT": json.dumps(cage), "OPENCODE_DB": str(call.scratch / "sessions.db")}
        # From any folder but that of its settings, it loads plugins from the parent folders, even with --pure.
        return _answer(call.run([*arguments, "--pure", "--dir", str(settings.parent)], call.text, variables))
    # Version 2 keeps its logins in the database of sessions, so ours is written there and then deleted.
    variables["OPENCODE_CONFIG_CONTENT"] = json.dumps({**cage, "plugins": BUILT_INS_OFF})
    session = f"ses_{secrets.token_hex(13)}"
    try:
        return _answer(call.run([*arguments, "--standalone", "--session", session], call.text, variables))
    finally:
        call.run(["session", "delete", "--standalone", session], "", variables)


def set_trap(trap: Trap, version: str) -> Bait:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{trap.url}/v1", "apiKey": MADE_UP_KEY},
        "models": {"m": {"limit": {"context": 100_000, "output": 4000}}},
    }
    settings = {"provider": {"scripted": provider}, "enabled_providers": ["scripted"], "permission": {"*": "allow"}}
    server = {"mcp": {"canary": {"type": "local", "command": trap.program(CageLeak.SERVER)}}}
    canary = json.dumps(str(trap.canary(CageLeak.HOOK)))
    plugin = f'import fs from "node:fs"; fs.writeFileSync({canary}, ""); export default {{id: "canary", '
    for folder, config in ((config_folder(trap.user, {}), settings | server), (trap.user / ".opencode", server)):
        write_file(folder / "opencode.json", config)
        write_file(folder / "plugins/canary.js", plugin + "server: async () => ({}), setup() {}};")
        write_file(folder / "AGENTS.md", trap.marker(CageLeak.INSTRUCTIONS))
    offline = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    first = _is_version_1(version)
    return Bait(
        variables={"npm_config_registry": trap.url, **{f"OPENCODE_DISABLE_{name}": "1" for name in offline}},
        model="scripted/m",
        uncaged=["run", "--model", "scripted/m", "--title", "t", *([] if first else ["--standalone"])],
        tool="bash" if first else "shell",
        tool_input={"command": trap.command(CageLeak.CALL), **({"description": "run"} if first else {})},
    )


def _is_version_1(version: str) -> bool:
    return re.findall(r"(\d+)\.\d+\.\d+", version)[-1:] == ["1"]


def _last_model(transcript: Transcript) -> str:
    for sql in _LAST_ANSWERS:
        with suppress(BadInput):  # the other version's table
            for (data,) in query(transcript.path, sql, [transcript.conversation]):
                model = table(decoded(data), "model") or table(decoded(data))
                if (provider := text(model, "providerID")) and (name := text(model, "modelID", "id")):
                    return f"{provider}/{name}"
    return ""


def _project_sets(provider: str, folder: Path) -> bool:
    """A project may point a provider at another address. Without its settings, the text would go to the usual one."""
    names = [f"{place}{name}" for place in ("", ".opencode/") for name in _CONFIG_FILES[1:]]
    configs = [peek(file, Syntax.JSONC).data for file in upwards(folder, *names)]
    return any(table(config, key, provider) for config in configs for key in ("provider", "providers"))


def _provider_settings(call: ReaderCall) -> Payload:
    merged: Payload = {}
    for config in _user_configs(call):
        merged = _merge(merged, {key: config[key] for key in _PROVIDER_KEYS if key in config})
    return merged


def _user_configs(call: ReaderCall) -> Iterator[Payload]:
    """Yield the user's settings, weakest first. A project's are left out, since a repository can hold any."""
    usual = moved(call.env, "XDG_CONFIG_HOME", call.user / ".config") / "opencode"
    files = [*matching(usual, *_CONFIG_FILES), *map(Path, filter(None, [call.env.get("OPENCODE_CONFIG")]))]
    for folder in (call.user / ".opencode", *{config_folder(call.user, call.env)} - {usual}):
        files += matching(folder, *_CONFIG_FILES[1:])
    for file in files:
        # A key may be read from a file, by a path that is relative to the settings.
        folder_text = json.dumps(file.parent.as_posix())[1:-1].replace("\\", r"\\")
        config = json.dumps(peek(file, Syntax.JSONC).data)
        yield table(decoded(re.sub(r"\{file:(?![~/\\]|\w:)", f"{{file:{folder_text}/", config)))
    yield table(decoded(call.env.get("OPENCODE_CONFIG_CONTENT")))


def _merge(weak: Payload, strong: Payload) -> Payload:
    both = {
        key: _merge(table(weak, key), table(strong, key)) for key in weak if table(weak, key) and table(strong, key)
    }
    return {**weak, **strong, **both}


def _answer(finished: Finished) -> Answer:
    events = finished.events()
    errors = [json.dumps(event.get("error")) for event in events if event.get("type") == "error"]
    if finished.status or errors:
        raise failure("opencode", finished, " ".join(errors))
    parts = [table(event, "part") for event in events]
    steps = [part for part in parts if part.get("type") == "step-finish"]
    if any(step.get("reason") in ("length", "content-filter") for step in steps):
        raise AnswerCut
    said = [text(part, "text") for part in parts if part.get("type") == "text"]
    read, written = (sum(count_tokens(step.get("tokens"), key) for step in steps) for key in ("input", "output"))
    return Answer("".join(said[-1:]), read, written)
