"""In Codex the form that approves a rule reaches the person alone, and nothing else answers it."""

import json
import re

import pexpect
import pytest

from tests.support.clients import Codex

pytestmark = pytest.mark.clients

RULE = {"slug": "pnpm", "title": "Use pnpm", "body": "We use pnpm, never npm.", "kind": "feedback"}


@pytest.fixture
def codex(sandbox):
    client = Codex(sandbox)
    sandbox.run("init", "--codex", "--no-recap")
    return client


def test_with_nobody_there_and_full_access_the_form_approves_nothing_and_holds_nothing_up(codex, sandbox):
    run = codex.ask("we use pnpm", codex.memory("mem_write", **RULE))
    assert "Saved pnpm" in run.turns[-1]
    assert not sandbox.json("cat", "pnpm")["trusted"]


def test_the_person_answers_while_the_model_waits_and_never_sees_the_form(codex, sandbox):
    with (sandbox.user / ".codex/config.toml").open("a") as file:
        file.write(f'\n[projects.{json.dumps(str(sandbox.folder))}]\ntrust_level = "trusted"\n')
    codex.approve_hooks()
    # Codex also asks the model for a title, in a request without our instructions.
    script = [
        codex.memory("mem_write", **RULE) | {"when": "propose a rule"},
        {"text": "FINISHED", "when": "Saved pnpm"},
    ]

    with codex.terminal(*script, args=["we use pnpm"]) as (screen, model):
        screen.expect("Approve")
        screen.expect(pexpect.TIMEOUT, timeout=1)
        assert "Saved pnpm" not in "".join(model.turns)
        assert not sandbox.json("cat", "pnpm")["trusted"]
        screen.send("2")
        screen.expect(pexpect.TIMEOUT, timeout=0.5)
        screen.send("\r")
        screen.expect("FINISHED")

    assert sandbox.json("cat", "pnpm")["trusted"]
    assert "pnpm is approved" in "".join(model.turns)
    assert not re.search("make this your rule|Not now", json.dumps(model.requests))
