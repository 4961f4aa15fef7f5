"""The contract that every integration must meet, as pytest tests.

`pytest --pyargs skillmem.testing` runs them against all that are installed. To add your client's recorded payloads,
subclass `TestContract` and override the fixtures `agent` and `payloads`.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any, cast

import pytest

from skillmem.agents import instructions, registry
from skillmem.agents.config.file import ConfigFile, Syntax
from skillmem.agents.contract import Agent, Environment, Payload
from skillmem.agents.events import Caller, Event, Moment, Output, Reply
from skillmem.agents.installation import OUR_HOOK, Kind, Site
from skillmem.agents.tools import is_memory_tool
from skillmem.agents.transcripts import Role, Transcript
from skillmem.errors import BadInput, UserError
from skillmem.home import Home
from skillmem.install import wiring

_WRONG: tuple[object, ...] = (None, 7, True, "", "\0\ud800", [], [None, 7], {}, {"text": 7})
_AWKWARD = 'MARK "quoted" \\ <<< правило 規則 \u2028\n{"decision": "block"}'


def _damaged(value: Any) -> Iterator[Any]:
    """*value* with each part in turn missing or of the wrong type."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from ({**value, key: wrong} for wrong in (*_WRONG, *_damaged(part)))


def _words(output: Output) -> str:
    """What a client reads in *output*. Its stdout must be nothing, a JSON object, or one on each line."""

    def strings(value: object) -> list[str]:
        return [value] if isinstance(value, str) else [s for v in _values(value) for s in strings(v)]

    try:
        objects = [json.loads(output.stdout or "{}")]
    except ValueError:
        objects = [json.loads(line) for line in output.stdout.split("\n") if line]
    return "\n".join([*strings(objects), output.stderr])


def _values(value: object) -> list[object]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def _tree(folder: Path) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


class TestContract:
    @pytest.fixture(params=sorted(registry.load()))
    def agent(self, request: pytest.FixtureRequest) -> Agent:
        return registry.load()[request.param]

    @pytest.fixture
    def payloads(self, agent: Agent) -> list[Payload]:
        """Hook payloads recorded from the client. Those of its `doctor` probes are always checked as well."""
        return []

    @pytest.fixture
    def env(self, tmp_path: Path) -> Environment:
        user = tmp_path / "o'brien 100% $HOME"
        user.mkdir()
        return {"HOME": str(user), "USERPROFILE": str(user), "SKILLMEM_HOME": str(tmp_path / "ours"), "PATH": ""}

    @pytest.fixture
    def home(self, env: Environment) -> Home:
        return Home.locate(env)

    @pytest.fixture
    def samples(self, agent: Agent, payloads: list[Payload], home: Home, env: Environment) -> list[Payload]:
        return [*payloads, *(probe.payload for probe in wiring.installation(agent, home, env).probes("c", "ls"))]

    @pytest.fixture
    def variables(self, agent: Agent, home: Home, env: Environment) -> list[Environment]:
        """The environments in which the client runs hooks: none, and those of its probes."""
        return [{}, *(probe.env for probe in wiring.installation(agent, home, env).probes("c", "ls") if probe.env)]

    @pytest.fixture
    def events(self, agent: Agent, samples: list[Payload], variables: list[Environment]) -> list[Event]:
        return [event for payload in samples for env in variables if (event := agent.parse(payload, env))]

    def test_it_describes_itself(self, agent: Agent) -> None:
        assert re.fullmatch(r"[a-z][a-z0-9-]*", agent.NAME)
        assert agent.TITLE
        assert agent.CONTEXT_BYTES >= 1000
        assert isinstance(agent.READER, str)
        assert {type(agent.ESCAPES_ANGLES), type(agent.SEES_WEB)} == {bool}
        for names in (agent.MCP_CLIENTS, agent.SHELL_MARKERS, agent.HOOK_VARIABLES):
            assert isinstance(names, tuple)
        assert agent.SHELL_MARKERS
        assert agent.MCP_CLIENTS
        others = tuple(name for other in registry.load().values() if other is not agent for name in other.MCP_CLIENTS)
        assert all(name == name.lower() and not name.startswith(others) for name in agent.MCP_CLIENTS)

    def test_a_hook_does_not_pay_for_installing_or_transcripts(self, agent: Agent) -> None:
        code = f"import sys; sys.path[:] = {sys.path!r}; import {agent.__name__}; print(*sys.modules)"
        loaded = subprocess.run([sys.executable, "-S", "-c", code], capture_output=True, text=True, check=True).stdout

        heavy = {f"{agent.__name__}.install", f"{agent.__name__}.records", "apsw", "click", "mcp", "tomlkit"}
        assert heavy.isdisjoint(loaded.split())

    def test_a_damaged_payload_raises_nothing(self, agent: Agent, samples: list[Payload]) -> None:
        assert agent.parse({}, {}) is None
        for payload in (damaged for sample in samples for damaged in _damaged(dict(sample))):
            assert isinstance(agent.claims(payload, {}), bool)
            assert isinstance(agent.caller(payload), Caller)
            if event := agent.parse(payload, {}):
                assert isinstance(event.conversation + event.prompt + event.last_reply, str)
                assert agent.reply(event, Reply()).code == 0

    def test_it_claims_no_other_clients_payload(self, agent: Agent, home: Home, env: Environment) -> None:
        for other in registry.load().values():
            for probe in wiring.installation(other, home, env).probes("c", "ls"):
                assert other is agent or not agent.claims(probe.payload, probe.env or {})

    def test_a_shell_command_is_seen_and_can_be_denied(self, agent: Agent, home: Home, env: Environment) -> None:
        probes = wiring.installation(agent, home, env).probes("conversation-1", "make test")

        assert probes
        for probe in probes:
            event = agent.parse(probe.payload, probe.env or {})
            assert event is not None
            assert event.tool is not None
            assert (event.moment, event.conversation) == (Moment.BEFORE_TOOL, "conversation-1")
            assert event.tool.command == "make test"
            denial = agent.reply(event, Reply(deny=_AWKWARD))
            assert _AWKWARD in _words(denial)
            assert denial.code in (0, 2)

    def test_an_empty_reply_is_silence(self, agent: Agent, events: list[Event]) -> None:
        for event in events:
            output = agent.reply(event, Reply())
            assert output.code == 0, event.native
            # A client with no setting for it may be told to allow our own tools, and nothing else.
            ours = event.moment is Moment.BEFORE_TOOL and event.tool and is_memory_tool(event.tool)
            assert ours or _words(output) == "", event.native

    def test_context_and_notices_go_whole_and_only_where_they_arrive(self, agent: Agent, events: list[Event]) -> None:
        for event in events:
            context, notice = agent.reply(event, Reply(context=_AWKWARD)), agent.reply(event, Reply(notice=_AWKWARD))
            assert (context.code, _AWKWARD in _words(context)) == (0, event.takes_context), event.native
            assert (notice.code, _AWKWARD in _words(notice)) == (0, event.takes_notice), event.native

    def test_events_name_their_conversation_and_do_not_contradict_themselves(self, events: list[Event]) -> None:
        assert not any(event.attended and event.unattended for event in events)
        assert all(event.conversation for event in events)

    @pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
    def test_hooks_name_the_shim_alone(self, agent: Agent, home: Home, env: Environment, platform: str) -> None:
        windows = cast(Path, PureWindowsPath(r"C:\Users\o'brien x\.skillmem\shim.cmd"))
        site = Site(home.user, env, windows if platform == "win32" else home.user / ".skillmem/shim", platform)
        wanted = registry.installer(agent).installation(site)

        hooks = [change.value for change in wanted.changes if change.kind is Kind.HOOK]
        commands = {hook.get("hooks", [hook])[0]["command"] for hook in hooks}
        assert commands <= {probe.command for probe in wanted.probes("c", "ls")}
        assert all(re.search(OUR_HOOK, command) and f" hook {agent.NAME}" in command for command in commands)

    def test_wiring_is_planned_repeatable_and_leaves_no_trace(self, agent: Agent, home: Home, env: Environment) -> None:
        assert not wiring.detected(agent, home, env)
        plan = wiring.plan(agent, home, env)
        assert (bool(plan.diff), _tree(home.user)) == (True, {})

        assert wiring.wire(agent, home, env).files == plan.files
        wired = _tree(home.user.parent)
        assert wiring.detected(agent, home, env)
        assert wiring.missing(agent, home, env) == []
        assert wiring.wire(agent, home, env).files == []
        assert _tree(home.user.parent) == wired

        wiring.unwire(agent, home, env)
        assert _tree(home.user) == {}

    def test_the_users_later_changes_outlast_us(self, agent: Agent, home: Home, env: Environment) -> None:
        drafts = [ConfigFile(draft.path, draft.syntax) for draft in wiring.wire(agent, home, env).drafts]
        drafts = [draft for draft in drafts if draft.syntax is not Syntax.TEXT]
        for draft in drafts:
            draft.document.set(("theirs",), "kept")
            draft.save()

        wiring.unwire(agent, home, env)

        assert all(ConfigFile(draft.path, draft.syntax).document.data == {"theirs": "kept"} for draft in drafts)

    def test_one_broken_file_leaves_all_untouched(self, agent: Agent, home: Home, env: Environment) -> None:
        for draft in wiring.plan(agent, home, env).drafts:
            draft.path.parent.mkdir(parents=True, exist_ok=True)
            draft.path.write_bytes(b"\xff" if draft.syntax is Syntax.TEXT else b'{"cut": [')
            before = _tree(home.user)

            with pytest.raises(UserError, match=re.escape(str(draft.path))):
                wiring.wire(agent, home, env)

            assert _tree(home.user) == before
            assert not wiring.wired(agent, home)
            draft.path.unlink()

    def test_records_cope_with_nothing_and_with_rubbish(self, agent: Agent, home: Home, env: Environment) -> None:
        records = registry.records(agent)
        assert list(records.transcripts(home.user, env)) == []
        assert list(records.instruction_files(home.user, env, home.user)) == []
        assert instructions.rule_files(agent, home.user, env, home.user) == []
        assert instructions.memory_folder(agent, home.user, env, home.user) is None

        for name in ("rubbish.jsonl", "rubbish.db"):
            file = home.user / name
            assert records.identify(file) is None
            with pytest.raises(BadInput):
                list(records.entries(Transcript(file, "c")))
            file.write_bytes(b'\xff\0\n[]\n7\n{"type": 7, "message": []}\n{"a":' * 20 + b"[" * 100_000)
            assert records.identify(file) is None
            with suppress(BadInput):
                assert all(entry.role is Role.UNREAD for entry in records.entries(Transcript(file, "c")))
