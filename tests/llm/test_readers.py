"""What every integration's reader must do, with stand-ins for the programs. tests/clients runs the real ones."""

import json
import sqlite3
import sys
import tomllib
from contextlib import closing
from dataclasses import replace

import pytest

from skillmem.agents import registry
from skillmem.agents.readers import CageLeak, Finished, ReaderCall, ReaderUnavailable, write_file
from skillmem.agents.transcripts import Transcript
from skillmem.capture.recaps import reader_for
from skillmem.capture.transcripts import conversations
from skillmem.hooks import handler
from skillmem.llm import cage, cage_check, cage_status
from skillmem.llm.announcements import announce
from skillmem.llm.cage_check import CageVerdict, Proof
from skillmem.llm.client import Reader
from skillmem.settings import Settings
from skillmem_codex import reader as codex
from skillmem_copilot import reader as copilot
from skillmem_gemini import reader as gemini
from skillmem_opencode import reader as opencode
from tests.support.capture import Talk
from tests.support.sandbox import WINDOWS

PROVEN = Proof(CageVerdict.PROVEN, "")
BREACHED = Proof(CageVerdict.BREACHED, "Tools.", (CageLeak.TOOLS,))
UNDECIDED = Proof(CageVerdict.NOT_PROVEN, "The control did not fire.")
_GEMINI = """
import json, sys
if "--version" in sys.argv:
    sys.exit(print(open(sys.argv[0] + ".version").read()))
with open(sys.argv[0] + ".log", "a") as log:
    print(json.dumps([sys.argv[1:], sys.stdin.read()]), file=log)
print(json.dumps({"response": "A summary."}))
"""


class FakeGemini:
    def __init__(self, sandbox, monkeypatch, *proofs, announced=True):
        self.sandbox, self.proofs = sandbox, list(proofs)
        self.path = write_file(sandbox.root / "fake-bin/gemini", f"#!{sys.executable} -IS\n{_GEMINI}")
        self.path.chmod(0o755)
        if WINDOWS:
            self.path.with_suffix(".cmd").write_text(f'@"{sys.executable}" -IS "{self.path}" %*\n')
        self.path.with_suffix(".version").write_text("1.0.0")
        self.path.with_suffix(".log").touch()
        sandbox.env["PATH"] = str(self.path.parent)
        sandbox.home.state.mkdir(parents=True, exist_ok=True)
        if announced:
            announce(sandbox.home, Settings(), registry.load()["gemini"])
        if proofs:
            monkeypatch.setattr(cage_check, "run", lambda program: self.proofs.pop(0))

    def ask(self, now=1_800_000_000, **settings):
        reader = Reader("gemini", self.sandbox.home, Settings(**settings), self.sandbox.env, clock=lambda: now)
        return reader.ask("Summarise.", "PRIVATE @file")

    @property
    def calls(self):
        lines = self.path.with_suffix(".log").read_text().splitlines()
        return [json.loads(line)[0] for line in lines if "PRIVATE" in line]


def test_a_program_whose_control_does_not_fire_is_not_given_the_text(sandbox, monkeypatch):
    fake = FakeGemini(sandbox, monkeypatch)

    with pytest.raises(ReaderUnavailable, match="control did not fire"):
        fake.ask()
    assert fake.calls == []


def test_each_version_is_proven_once_and_a_breach_stops_its_calls(sandbox, monkeypatch):
    fake = FakeGemini(sandbox, monkeypatch, PROVEN, BREACHED)
    assert fake.ask().text == fake.ask().text == "A summary."

    fake.path.with_suffix(".version").write_text("2.0.0")  # behind a shim that stays the same
    for now in (1_800_000_000, 1_900_000_000):
        with pytest.raises(ReaderUnavailable, match="cannot be confirmed"):
            fake.ask(now)
    assert len(fake.calls) == 2


def test_a_proof_that_showed_nothing_is_tried_again_later(sandbox, monkeypatch):
    fake = FakeGemini(sandbox, monkeypatch, UNDECIDED, PROVEN)
    for _ in range(2):
        with pytest.raises(ReaderUnavailable, match="control did not fire"):
            fake.ask()

    assert fake.ask(1_800_000_001 + cage_status.RETRY_SECONDS).text == "A summary."


def test_a_plan_is_not_used_until_its_user_is_told(sandbox, monkeypatch):
    fake, agent = FakeGemini(sandbox, monkeypatch, PROVEN, announced=False), registry.load()["gemini"]
    assert announce(sandbox.home, Settings(recap_reader="none"), agent) == []
    with pytest.raises(ReaderUnavailable, match="skillmem init --gemini"):
        fake.ask()
    assert fake.calls == []

    [notice] = announce(sandbox.home, Settings(), agent)
    assert "on your plan" in notice
    assert announce(sandbox.home, Settings(), agent) == []
    assert fake.ask().text == "A summary."


def test_init_counts_as_telling_only_when_a_person_reads_it(sandbox):
    sandbox.json("init", "--gemini")
    sandbox.run("init", "--gemini", "--dry-run")
    sandbox.run("init", "--gemini", env={"GEMINI_CLI": "1"}, code=None)

    assert "uses your plan for Gemini CLI" in sandbox.run("init", "--gemini").stdout
    assert "uses your plan" not in sandbox.run("init", "--gemini", "--cursor", "--claude-code").stdout


def test_an_existing_user_is_told_once_at_the_start_of_a_conversation(world):
    del world.sandbox.env["SKILLMEM_NO_RECAP"]

    def start(name, source):
        transcript = log(world.sandbox, {"type": "session_meta", "payload": {"source": source}}).path
        place = {"session_id": name, "cwd": str(world.sandbox.folder), "transcript_path": str(transcript)}
        payload = {"hook_event_name": "SessionStart", "source": "startup", **place}
        answer = handler.answer(world.resources, registry.load(), "codex", payload, world.sandbox.env, None)
        return json.loads(answer.output.stdout or "{}").get("systemMessage", "")

    assert "on your plan" not in start("unattended", "exec")
    assert "on your plan" in start("first", "cli")
    assert "on your plan" not in start("second", "cli")


def test_a_run_that_a_killed_reader_left_is_no_conversation(world):
    Talk(world.sandbox, "theirs").ask("Fix the build")
    Talk(world.sandbox, "ours", cage.folder(world.home) / "run-1/work").ask(cage.FIRST_LINE)

    assert [each.conversation for _, each in conversations(world.workspace())] == ["theirs"]


def test_the_cap_holds_and_another_vendors_model_is_not_named(sandbox, monkeypatch):
    fake = FakeGemini(sandbox, monkeypatch, PROVEN)
    fake.ask(recap_model="sonnet", recap_models=("codex=other",))
    fake.ask(recap_models=("gemini=pro",))
    with pytest.raises(ReaderUnavailable, match="cap of 2"):
        fake.ask(recap_daily_cap=2)

    assert [call[call.index("--model") + 1] for call in fake.calls] == ["flash", "pro"]


def test_by_default_a_conversation_goes_to_its_own_agent_or_to_no_model(world):
    for agent in registry.load().values():
        kind = reader_for(world.workspace(), agent)
        assert cage.owners().get(kind) is (None if agent.NAME in ("cursor", "windsurf") else agent)


def run_reader(sandbox, reader, transcript=None, env=None, version="1.0.0", stdout=""):
    """Return the arguments and the variables with which *reader* starts its program, and its scratch folder."""
    runs = []

    def run(words, text, variables):
        runs.extend([(words, variables)] if text else [])
        return Finished(0, stdout or json.dumps({"type": "turn.completed", "models": [{"slug": "first"}]}), "")

    scratch = sandbox.root / "scratch"
    reader.ask(ReaderCall("Task", "Text", "", transcript, version, sandbox.user, env or {}, scratch, run))
    return (*runs[0], scratch)


def log(sandbox, *rows):
    return Transcript(write_file(sandbox.root / "log.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows)), "c")


def test_codex_uses_the_conversations_provider_and_keeps_its_secrets_off_the_command_line(sandbox):
    provider = 'name = "x"\nexperimental_bearer_token = "SECRET1"\nhttp_headers = {"X-Key" = "SECRET2"}\n'
    write_file(sandbox.user / ".codex/config.toml", f'model = "big"\n[model_providers."my.own"]\n{provider}')
    rows = [("session_meta", {"model_provider": "my.own"}), ("turn_context", {"model": "small"})]

    words, variables, _ = run_reader(sandbox, codex, log(sandbox, *({"type": t, "payload": p} for t, p in rows)))

    given = tomllib.loads("\n".join(word.removeprefix("--config=") for word in words if word.startswith("--config=")))
    own = given["model_providers"]["my.own"]
    assert (given["model_provider"], given["model"]) == ("my.own", "small")
    assert (variables[own["env_key"]], variables[own["env_http_headers"]["X-Key"]]) == ("SECRET1", "SECRET2")
    assert "SECRET" not in " ".join(words)


def opencode_session(sandbox, data):
    with closing(sqlite3.connect(path := sandbox.root / "opencode.db")) as database, database:
        database.execute("CREATE TABLE message (session_id, time_created, data)")
        database.execute("INSERT INTO message VALUES ('c', 1, ?)", [json.dumps({"role": "assistant", **data})])
    return Transcript(path, "c")


def test_opencode_uses_the_conversations_model_and_of_the_settings_only_the_providers(sandbox):
    folder = sandbox.user / ".config/opencode"
    own = {"options": {"apiKey": "{file:key.txt}"}}
    write_file(folder / "opencode.json", {"model": "remote/big", "provider": {"local": own}, "mcp": {"a": {}}})
    write_file(folder / "opencode.jsonc", {"provider": {"local": {"name": "Local"}}})
    session = opencode_session(sandbox, {"providerID": "local", "modelID": "small"})

    words, _, scratch = run_reader(sandbox, opencode, session)

    assert words[words.index("--model") + 1] == "local/small"
    options = {"apiKey": f"{{file:{folder.as_posix()}/key.txt}}"}
    kept = {"provider": {"local": {"name": "Local", "options": options}}}
    assert json.loads((scratch / "opencode/opencode.json").read_text()) == kept
    with pytest.raises(ReaderUnavailable, match="not known which model"):
        run_reader(sandbox, opencode, replace(session, conversation="other"))
    run_reader(sandbox, opencode, in_project := replace(session, folder=sandbox.folder))
    write_file(sandbox.folder / "opencode.json", {"provider": {"local": {"options": {"baseURL": "http://localhost"}}}})
    with pytest.raises(ReaderUnavailable, match="project's settings change"):
        run_reader(sandbox, opencode, in_project)
    with pytest.raises(ReaderUnavailable, match="cut short"):
        run_reader(sandbox, opencode, session, stdout=json.dumps({"part": {"type": "step-finish", "reason": "length"}}))


def test_copilot_keeps_a_conversation_with_the_users_own_provider_away_from_github(sandbox):
    usage = {"model": "small", "isByok": True, "interactionType": "conversation-agent"}
    transcript = log(sandbox, {"type": "session.usage_record", "data": {"usage": usage}})

    with pytest.raises(ReaderUnavailable, match="another provider"):
        run_reader(sandbox, copilot, transcript)
    assert "--model=small" in run_reader(sandbox, copilot, transcript, {"COPILOT_PROVIDER_BASE_URL": "x"})[0]
    with pytest.raises(ReaderUnavailable, match="not known which provider"):
        run_reader(sandbox, copilot, log(sandbox, {"type": "user.message"}))
    on_github = log(sandbox, {"type": "session.usage_record", "data": {"usage": usage | {"isByok": False}}})
    assert "--model=small" in run_reader(sandbox, copilot, on_github)[0]


def test_a_scratch_home_gets_the_login_and_nothing_else(sandbox):
    write_file(sandbox.user / ".copilot/config.json", {"lastLoggedInUser": "me", "installedPlugins": ["x"]})
    write_file(sandbox.user / ".gemini/oauth_creds.json", "LOGIN")
    auth = {"auth": {"selectedType": "oauth-personal"}}
    write_file(sandbox.user / ".gemini/settings.json", {"security": auth, "mcpServers": {"x": {}}})

    run_reader(sandbox, copilot, env={"COPILOT_PROVIDER_BASE_URL": "x"})
    *_, scratch = run_reader(sandbox, gemini)

    assert json.loads((scratch / "config.json").read_text()) == {"lastLoggedInUser": "me"}
    assert (scratch / ".gemini/oauth_creds.json").read_text() == "LOGIN"
    settings = json.loads((scratch / ".gemini/settings.json").read_text())
    assert (settings["security"], settings.get("mcpServers")) == (auth, None)
