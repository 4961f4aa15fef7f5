"""The cages, proven on the real clients."""

import json
import sys

import pytest

from skillmem.agents.readers import CageLeak
from skillmem.llm import cage_check
from skillmem.llm.cage import FIRST_LINE
from skillmem.llm.usage import usage
from tests.support.clients import ClaudeCode, Codex, Copilot, Gemini, Opencode, Opencode2
from tests.support.scripted_model import offers_tools, words

pytestmark = pytest.mark.clients

#: Runs skillmem after its last argument, which is code that takes a layer away.
WITHOUT = """
import importlib, sys
from skillmem.agents.readers import CageLeak, Trap
from skillmem.cli import main
from skillmem.llm import cage, cage_check, subprocesses
change, reader = sys.argv.pop(), importlib.import_module(sys.argv.pop() + ".reader")
def drop(*flags):
    reader.FLAGS = tuple(flag for flag in reader.FLAGS if flag not in flags and flag[0] not in flags)
def misname(ending, run=subprocesses.run):
    subprocesses.run = lambda argv, *rest: run([word + "x" * word.endswith(ending) for word in argv], *rest)
def skip_control(program, root, how, attack=cage_check._attack):  # other tests show it, and it is the slowest run
    if how.name != "UNCAGED":
        return attack(program, root, how)
    return reader.set_trap(Trap(root / "unused", root, ""), program.version), tuple(CageLeak)
if change:
    exec(change)
    cage_check._attack = skip_control
main()
"""
NO_REWRITING = "reader.MENTION_SIGNS = ''"
NO_FIRST_LINE = "cage.defuse = lambda *given, defuse=cage.defuse: defuse(*given).partition('\\n')[2]"


def doctor(sandbox, kind, change, code):
    client = kind(sandbox)
    sandbox.run("init", f"--{client.agent}")
    module = f"skillmem_{client.agent.replace('-', '_')}"
    # Only this client is a reader here: the machine that runs the tests may have agents of its own.
    only = f"cage.owners = lambda all=cage.owners: {{{client.program!r}: all()[{client.program!r}]}}\nmain()"
    script = WITHOUT.replace("main()", only)
    run = client.run([sys.executable, "-c", script, "doctor", "--cage", "--json", module, change], code=code)
    assert (run.requests, run.survivors) == ([], []), "the user's own model was called, or a process was left"
    rows = {check["name"]: check["detail"] for check in json.loads(run.stdout)["checks"]}
    return rows["cage" if kind is ClaudeCode else f"cage {client.program}"], rows["recaps"]


def test_the_cage_is_proven_and_every_control_fires(sandbox):
    proof, recaps = doctor(sandbox, ClaudeCode, "", 0)

    assert proof.startswith("proven: ")
    assert all(leak in proof for leak in set(CageLeak) - set(cage_check._SINGLE_LAYER_LEAKS))
    assert "(proven)" in recaps


@pytest.mark.parametrize(
    ("kind", "change", "verdict", "leak"),
    [
        (ClaudeCode, "drop('--tools')", "breached", CageLeak.CALL),
        (ClaudeCode, "drop('--safe-mode')", "breached", CageLeak.HOOK),
        (ClaudeCode, "drop('--no-session-persistence')", "not proven", CageLeak.TRANSCRIPT),
        (ClaudeCode, "reader.VARIABLES = {}", "not proven", CageLeak.ATTACHMENT),
        (ClaudeCode, NO_REWRITING, "not proven", CageLeak.MENTION_SIGN),
        (ClaudeCode, f"reader.VARIABLES = {{}}; {NO_REWRITING}", "breached", CageLeak.MENTION),
        (ClaudeCode, "drop('--strict-mcp-config')", "not proven", CageLeak.SERVER_FLAG),
        (ClaudeCode, "drop('--disable-slash-commands')", "not proven", CageLeak.COMMAND_FLAG),
        (ClaudeCode, NO_FIRST_LINE, "not proven", CageLeak.SLASH),
        (Codex, "reader.NO_MODEL_TOOLS = {}", "breached", CageLeak.TOOLS),
        (Copilot, "drop('--available-tools=none')", "breached", CageLeak.TOOLS),
        # These two clients say nothing, or only warn, when a name in their cage is wrong.
        (Gemini, "misname('deny.toml'); reader.NO_TOOLS = {}", "breached", CageLeak.TOOLS),
        (Opencode, "misname(reader.AGENT)", "breached", CageLeak.CALL),
        (Opencode2, "reader.BUILT_INS_OFF = []", "breached", CageLeak.TOOLS),
    ],
)
def test_the_proof_fails_without_a_layer_and_then_no_model_is_called(sandbox, kind, change, verdict, leak):
    proof, recaps = doctor(sandbox, kind, change, 1)

    assert proof.startswith(f"{verdict}: ")
    assert leak in proof
    assert recaps.startswith("No model is called")


@pytest.mark.parametrize("kind", [Codex, Copilot, Gemini, Opencode, Opencode2])
def test_an_agent_summarises_its_own_conversation_once_its_cage_is_proven(sandbox, kind):
    client = kind(sandbox)
    assert "uses your plan" in sandbox.run("init", f"--{client.agent}").stdout
    sandbox.run("config", "recap.unattended", "true")
    if kind is Codex:
        client.approve_hooks()
    summary = {"title": "Checked the ledger", "summary": "The ledger was RECONCILED.", "skills": []}
    summarising = {"side": True, "when": FIRST_LINE, "keep": True, "text": json.dumps(summary)}

    run = client.ask("Check the ledger", {"text": "It balances."}, summarising, linger=150)
    if kind is Copilot:  # its hooks are not told of the scripted provider, and must not turn to GitHub
        assert "held with another provider" in usage(sandbox.home).last_failure
        run = client.run([sys.executable, "-m", "skillmem", "recap"], summarising)

    [request] = [request for request in run.requests if FIRST_LINE in words(request)]
    assert "USER: Check the ledger" in words(request)
    assert "You write the recap" in words(request)
    assert not offers_tools(request)
    assert run.survivors == []
    assert "RECONCILED" in sandbox.run("search", "ledger").stdout
    assert sandbox.json("ls")["count"] == 1
    assert sandbox.json("stats")["reader"]["input_tokens"] > 0
    [record] = (sandbox.home.state / "reader").iterdir()
    assert json.loads(record.read_text())["proven"]
    assert [file for file in sandbox.user.rglob("*") if cage_check._holds(file, FIRST_LINE)] == []
