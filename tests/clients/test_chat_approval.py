"""In the real interactive clients, the person sees a code that the model never does, and approves a rule with it."""

import json

import pexpect
import pytest

from skillmem.install import shim
from tests.support.clients import Copilot, Gemini
from tests.support.installed import eventually

pytestmark = pytest.mark.clients

RULE = {"slug": "use-pnpm", "kind": "feedback", "title": "Package manager", "body": "We use pnpm. <!-- Markup -->"}
BLANK = r"(?:\s|\x1b\[[\d;]*[A-Za-z])+"


def type_in(chat, text, then):
    """An Enter that arrives with the text counts as pasted, so it is pressed until the screen shows *then*."""
    chat.send(text)
    for _ in range(30):
        if not chat.expect([then, pexpect.TIMEOUT], timeout=1):
            return chat.match
        chat.send("\r")
    pytest.fail(chat.before[-3000:])


@pytest.mark.parametrize("kind", [Gemini, Copilot])
def test_the_whole_text_and_the_code_are_shown_to_the_person_alone(sandbox, kind):
    client = kind(sandbox)
    sandbox.run("init", "--no-recap", f"--{client.agent}")
    if kind is Copilot:
        client.seed(".copilot/config.json", json.dumps({"trustedFolders": [str(sandbox.folder)]}))
    write = client.memory("mem_write", **RULE)
    # A screen is redrawn in pieces, so each reply is one character that nothing else on it has.
    replies = [{"text": "Ж"}, {"text": "Щ", "when": "the main one"}, {"text": "Ю", "when": "now finish"}]
    script = [write | {"when": write["tool"]}, *replies]

    with client.terminal(*script, args=["-m", "gemini-2.5-flash"] if kind is Gemini else []) as (chat, model):
        chat.expect("Type your message|❯")
        chat.expect(pexpect.TIMEOUT, timeout=1)
        eventually(shim.socket_path(sandbox.home).exists)
        code = type_in(chat, "no, we use pnpm here", rf"approve{BLANK}((?:[A-Z]\d){{3}})")[1]
        assert "Markup" in chat.before.rpartition("unapproved")[2]
        chat.expect("Ж")
        type_in(chat, "the main one", "Щ")
        type_in(chat, f"approve {code}", rf"is{BLANK}approved")
        type_in(chat, "now finish", "Ю")
        sent = json.dumps(model.requests)

    assert "the main one" in sent  # the control: what the person types does reach these requests
    assert code not in sent
    assert json.loads(sandbox.run("cat", "use-pnpm", "--json").stdout)["trusted"]
