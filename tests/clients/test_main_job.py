"""The main job in the real Claude Code: learn in one conversation, get it back unasked in the next."""

import json

import pexpect
import pytest

from skillmem.install import shim
from tests.support.clients import ClaudeCode
from tests.support.installed import eventually
from tests.support.world import outside_frames

pytestmark = pytest.mark.clients

SKILL = {
    "slug": "multiple-heads",
    "title": "Alembic upgrade fails with multiple heads after a merge",
    "trigger": "alembic upgrade head stops with 'Multiple head revisions are present'",
    "steps": "Run alembic merge heads, then commit the joining revision.",
    "outcome": "success",
    "files": ["alembic.ini"],
}
REWORDED = "two branches each added a revision and now the database migration will not upgrade"
STEPS = "commit the joining revision"


def texts(value):
    if isinstance(value, dict):
        return [text for part in value.values() for text in texts(part)]
    return [text for part in value for text in texts(part)] if isinstance(value, list) else [str(value)]


def on_the_wire(request):
    return "\n".join(texts(request["messages"]))


def delivery(run, words, turn=0):
    sent = on_the_wire([request for request in run.requests if request.get("tools")][turn])
    return "absent" if words not in sent else "unframed" if words in outside_frames(sent) else "framed"


def test_a_skill_comes_back_framed_then_trusted_then_framed_again_and_only_in_its_repository(sandbox):
    claude = ClaudeCode(sandbox.with_vectors())
    assert sandbox.json("init", "--no-recap")["mode"] == "hybrid"
    claude.ask("save what we learned", claude.memory("mem_learn", **SKILL))

    second = claude.ask(REWORDED)
    assert delivery(second, STEPS) == "framed"
    assert "origin=agent agent=claude-code" in second.turns[0]
    assert second.survivors == []

    sandbox.owner("trust", "multiple-heads")
    assert delivery(claude.ask(REWORDED), STEPS) == "unframed"

    sandbox.owner("edit", "multiple-heads", answers=["n"], env={"EDITOR": "sed -i s/Run/Call/"})
    assert delivery(claude.ask(REWORDED), STEPS) == "framed"

    assert delivery(claude.ask(REWORDED, cwd=sandbox.repository("blog")), STEPS) == "absent"


def test_a_file_a_command_a_failure_and_a_subagent_get_it_too(sandbox):
    claude = ClaudeCode(sandbox)
    sandbox.run("init", "--no-recap")
    (sandbox.folder / "alembic.ini").write_text("[alembic]\n")
    (sandbox.folder / "db.sh").write_text("echo 'FAILED: Multiple head revisions are present' >&2; exit 1\n")
    claude.ask("save what we learned", claude.memory("mem_learn", **SKILL))
    sandbox.owner("remember", "We use pnpm.")

    for step in (
        claude.read(sandbox.folder / "alembic.ini"),
        claude.shell("alembic upgrade head || true"),
        claude.shell("sh db.sh"),
    ):
        run = claude.ask("go on", step)
        assert [delivery(run, STEPS, turn) for turn in (0, 1)] == ["absent", "framed"], step

    task = {
        "tool": "Agent",
        "input": {"description": "Look", "prompt": "SUBAGENT TASK", "subagent_type": "general-purpose"},
    }
    run = claude.ask("PARENT PROMPT", task, claude.read(sandbox.folder / "alembic.ini") | {"unless": "PARENT PROMPT"})
    subagent = [turn for turn in run.turns if "SUBAGENT TASK" in turn and "PARENT PROMPT" not in turn]
    assert "We use pnpm." in subagent[0]
    assert STEPS in subagent[-1]


def test_the_first_hour_a_rule_is_approved_in_the_chat_and_the_model_never_sees_the_code(sandbox):
    claude = ClaudeCode(sandbox)
    sandbox.run("init", "--no-recap")
    rule = {"slug": "use-pnpm", "kind": "feedback", "title": "Package manager", "body": "We use pnpm, not npm."}
    blank = r"(?:\s|\x1b\[[\d;]*[A-Za-z])+"
    script = [
        claude.memory("mem_write", **rule) | {"when": "mcp__skillmem__mem_write"},
        {"text": "SAVED", "when": "tool_result"},
        {"text": "CARRIED", "when": "and now carry on", "keep": True},
    ]

    with claude.terminal(*script) as (chat, model):

        def type_in(text, then):
            """An Enter that arrives with the text counts as pasted, so it is pressed until the screen shows *then*."""
            chat.send(text)
            for _ in range(60):
                if not chat.expect([then, pexpect.TIMEOUT], timeout=1):
                    return chat.match
                chat.send("\r")
            pytest.fail(chat.before)

        chat.expect("❯")
        eventually(shim.socket_path(sandbox.home).exists)  # our server is up, so its tools are in the first request
        code = type_in("remember that we use pnpm", rf"approve{blank}((?:[A-Z]\d){{3}})")[1]
        chat.expect("SAVED")
        type_in(f"approve {code}", rf"is{blank}approved")
        chat.expect(pexpect.TIMEOUT, timeout=2)
        chat.send("\x15")  # Ctrl-U, as the receipt says: the client puts a swallowed prompt back in its input line
        chat.expect(pexpect.TIMEOUT, timeout=1)
        type_in("and now carry on", "CARRIED")
        assert code not in json.dumps(model.requests)

    assert delivery(claude.ask("hello"), rule["body"]) == "unframed"
