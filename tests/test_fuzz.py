"""Seeded damage to real samples, through every parser that we wrote. `FUZZ=50 pytest tests/test_fuzz.py` does more."""

import json
import os
import random
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest

from skillmem.agents import registry
from skillmem.agents.transcripts import Transcript
from skillmem.errors import UserError
from skillmem.firewall.policy import choose
from skillmem.gateway import messages
from skillmem.gateway.guard import Guard
from skillmem.hooks import handler
from skillmem.install import wiring
from skillmem.scan import readers
from tests.support import firewall
from tests.support.agent_samples import SAMPLES, payloads

ROUNDS = int(os.environ.get("FUZZ", "1"))
AGENTS = registry.load()
STORES = sorted(path for path in (Path(__file__).parent / "support/stores").rglob("*") if path.is_file())
ODD_VALUES = [
    None,
    True,
    -1,
    1e308,
    10**30,
    "",
    "\0",
    "\ud83d",
    "../..",
    "x" * 5000,
    [],
    {},
    [None],
    [[]],
    {"text": {}},
]
ODD_BYTES = [
    b'"',
    b"\\",
    b"[",
    b"]",
    b"{",
    b"}",
    b",",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"//",
    b"/*",
    b"#",
    b"=",
    b"[" * 2000,
]


def with_odd_value(value, dice):
    """*value* with one part of it replaced by something of another kind."""
    if isinstance(value, dict | list) and value and dice.random() < 0.9:
        copy = value.copy()
        key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy[key] = with_odd_value(value[key], dice)
        return copy
    return dice.choice(ODD_VALUES)


def damaged(data, dice):
    """*data* with a few bytes changed, or with one of its JSON values."""
    if dice.random() < 0.6:
        with suppress(ValueError):
            return json.dumps(with_odd_value(json.loads(data), dice)).encode()
        with suppress(ValueError):
            return "\n".join(json.dumps(with_odd_value(json.loads(line), dice)) for line in data.splitlines()).encode()
    for _ in range(dice.randint(1, 3)):
        at = dice.randrange(len(data) + 1)
        data = (
            data[:at] + dice.choice([*ODD_BYTES, b"", dice.randbytes(4)]) + data[at + dice.choice([0, 1, 9, 10**6]) :]
        )
    return data


def variants(data, count):
    dice = random.Random(len(data))
    return (damaged(data, dice) for _ in range(count * ROUNDS))


@pytest.mark.parametrize("name", AGENTS)
def test_a_payload_is_answered_and_is_never_taken_for_a_fault_of_ours(world, name):
    world.add("note", "Set x to 2 with echo hi, in app.py")
    for sample in payloads(name).values():
        for data in variants(json.dumps(sample).encode(), 4):
            answer = handler.answer(
                world.resources, AGENTS, name, handler.read_payload(data), world.sandbox.env, world.sandbox.folder
            )
            assert answer.output.code == 0
            assert not (log := world.home.state / "errors.log").exists(), (data[:2000], log.read_text())


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*/transcript.jsonl")), ids=lambda path: path.parent.name)
def test_a_transcript_gives_text_or_nothing(tmp_path, sample):
    records, file = registry.records(AGENTS[sample.parent.name]), tmp_path / "transcript.jsonl"
    for data in variants(sample.read_bytes(), 20):
        file.write_bytes(data)
        records.identify(file)
        for entry in records.entries(Transcript(file, "conversation")):
            tool = entry.tool
            texts = [entry.text, *([tool.command, tool.output, tool.url, *tool.files] if tool else [])]
            assert all(isinstance(text, str) for text in texts)


CONFIGS = {
    "claude-code": (
        ".claude/settings.json",
        '{\n "hooks": {"Stop": [{"hooks": [{"command": "a"}]}]},\n "permissions": {"allow": ["b"]}\n}\n',
    ),
    "opencode": (".config/opencode/opencode.jsonc", '{\n // mine\n "mcp": {"a": {"command": ["b"],},}, /* c */\n}\n'),
    "codex": (".codex/config.toml", 'model = "a" # mine\n\n[mcp_servers.b]\ncommand = "c"\n\n[features]\nd.e = true\n'),
}


@pytest.mark.parametrize("name", CONFIGS)
def test_a_config_file_is_refused_untouched_or_edited_and_given_back_whole(sandbox, name):
    file, arguments = sandbox.user / CONFIGS[name][0], (AGENTS[name], sandbox.home, sandbox.env)
    file.parent.mkdir(parents=True)
    for data in variants(CONFIGS[name][1].encode(), 25):
        file.write_bytes(data)
        try:
            wiring.wire(*arguments)
        except UserError:
            assert file.read_bytes() == data
            continue
        assert wiring.missing(*arguments) == []
        {".json": json.loads, ".toml": tomllib.loads, ".jsonc": str}[file.suffix](file.read_text("utf-8"))
        wiring.unwire(*arguments)
        assert file.read_bytes() == data


def test_the_gateway_never_forwards_an_intact_poison_whatever_is_around_it():
    request = firewall.call("create_entities", {"entities": [firewall.entity("a", firewall.HARMLESS, firewall.HIGH)]})
    guard, held = Guard(choose(None), firewall.Ledger()), 0
    for data in variants(json.dumps(request).encode(), 200):
        line = messages.decode(data)
        for text in messages.batch(line) or [line]:
            message = messages.parse(text)
            if message.body.get("method") == "tools/call":
                forwarded = guard.request(message).forward
                held += forwarded != text
                assert json.dumps(firewall.HIGH) not in (forwarded or ""), text
    assert held


@pytest.mark.parametrize("sample", STORES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_store_is_read_or_called_unread_and_is_never_changed(tmp_path, sample):
    file = tmp_path / sample.name
    for data in variants(sample.read_bytes(), 6):
        file.write_bytes(data)
        assert all(
            isinstance(item, readers.Record | readers.Unread | readers.SkippedFile) for item in readers.read(file)
        )
        assert (file.read_bytes(), list(tmp_path.iterdir())) == (data, [file])
