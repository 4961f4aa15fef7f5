"""In the real Gemini CLI, the person sees a code that the model never does, and approves a rule with it."""

import json

import pexpect
import pytest

from tests.support.clients import Gemini

pytestmark = pytest.mark.clients

RULE = {"slug": "use-pnpm", "kind": "feedback", "title": "Package manager", "body": "We use pnpm, not npm."}
BLANK = r"(?:\s|\x1b\[[\d;]*[A-Za-z])+"


def type_in(chat, text, then):
    """An Enter that arrives with the text counts as pasted, so it is pressed until the screen shows *then*."""
    chat.send(text)
    for _ in range(60):
        if not chat.expect([then, pexpect.TIMEOUT], timeout=1):
            return chat.match
        chat.send("\r")
    pytest.fail(chat.before[-3000:])


def test_gemini_shows_the_code_to_the_person_alone(sandbox):
    gemini = Gemini(sandbox)
    sandbox.run("init", "--no-recap", "--gemini")
    script = [
        gemini.memory("mem_write", **RULE) | {"when": "mcp_skillmem_mem_write"},
        {"text": "WHICH-BRANCH"},
        {"text": "CARRIED", "when": "the main one"},
        {"text": "FINISHED", "when": "now finish"},
    ]

    with gemini.terminal(*script, args=["-m", "gemini-2.5-flash"]) as (chat, model):
        chat.expect("Type your message")
        code = type_in(chat, "no, we use pnpm here", rf"approve{BLANK}((?:[A-Z]\d){{3}})")[1]
        chat.expect("WHICH-BRANCH")
        type_in(chat, "the main one", "CARRIED")
        type_in(chat, f"approve {code}", rf"is{BLANK}approved")
        type_in(chat, "now finish", "FINISHED")
        sent = json.dumps(model.requests)

    assert "the main one" in sent  # the control: what the person types does reach these requests
    assert code not in sent
    assert json.loads(sandbox.run("cat", "use-pnpm", "--json").stdout)["trusted"]
