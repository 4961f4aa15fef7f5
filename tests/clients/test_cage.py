"""The cage, proven on the real Claude Code."""

import json
import sys

import pytest

from skillmem.llm import cage_check
from skillmem.llm.cage_check import CageLeak
from tests.support.clients import ClaudeCode

pytestmark = pytest.mark.clients

WITHOUT = """
import sys
from skillmem.cli import main
from skillmem.llm import cage, cage_check
gone = sys.argv.pop().split()
cage.FLAGS = tuple(flag for flag in cage.FLAGS if flag[0] not in gone)
cage.VARIABLES = {name: value for name, value in cage.VARIABLES.items() if name not in gone}
if "rewriting" in gone:
    cage.defused = lambda text: f"{cage.FIRST_LINE}\\n{text}"
if "first-line" in gone:
    cage.defused = lambda text, defused=cage.defused: defused(text).partition("\\n")[2]
if gone:  # the first test shows the uncaged run, and it is the slowest
    attack = cage_check._attack
    control = cage_check._CONTROL
    cage_check._attack = lambda program, env, how: control if how.name == "UNCAGED" else attack(program, env, how)
main()
"""


def doctor(sandbox, without, code):
    claude = ClaudeCode(sandbox)
    sandbox.run("init", "--claude-code")
    run = claude.run([sys.executable, "-c", WITHOUT, "doctor", "--cage", "--json", without], code=code)
    assert (run.requests, run.survivors) == ([], []), "the user's own model was called, or a process was left"
    return {check["name"]: check["detail"] for check in json.loads(run.stdout)["checks"]}


def test_the_cage_is_proven_and_every_control_fires(sandbox):
    rows = doctor(sandbox, "", 0)

    assert rows["cage"].startswith("proven: ")
    assert all(sign in rows["cage"] for sign in set(CageLeak) - set(cage_check._OF_ONE_LAYER))


@pytest.mark.parametrize(
    ("layers", "verdict", "sign"),
    [
        ("--tools", "breached", CageLeak.CALL),
        ("--safe-mode", "breached", CageLeak.HOOK),
        ("--no-session-persistence", "not proven", CageLeak.TRANSCRIPT),
        ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "not proven", CageLeak.ATTACHMENT),
        ("rewriting", "not proven", CageLeak.AT_SIGN),
        ("CLAUDE_CODE_DISABLE_ATTACHMENTS rewriting", "breached", CageLeak.MENTION),
        ("--strict-mcp-config", "not proven", CageLeak.SERVER_FLAG),
        ("--disable-slash-commands", "not proven", CageLeak.COMMAND_FLAG),
        ("first-line", "not proven", CageLeak.SLASH),
    ],
)
def test_the_proof_fails_without_a_layer(sandbox, layers, verdict, sign):
    rows = doctor(sandbox, layers, 1)

    assert rows["cage"].startswith(f"{verdict}: ")
    assert sign in rows["cage"]
    assert any("No model is called" in detail for detail in rows.values()) == (verdict == "breached")
