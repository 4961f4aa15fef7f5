import re

import pytest

from skillmem.hooks.events import EventHandler
from skillmem.review import chat_approval, preview
from skillmem.trust import keys
from skillmem.trust.keys import Keyring
from tests.support.world import ATTENDED, outside_frames

RULE = {"slug": "pnpm", "title": "Package manager", "body": "We use pnpm.", "kind": "feedback"}
TEN_YEARS = 3650 * 86_400


def saved(world, tool="mem_write", arguments=RULE, conversation="chat", env=ATTENDED):
    """The agent calls *tool* between the two hooks. Returns the second hook's reply."""
    call = {"tool_name": f"mcp__skillmem__{tool}", "tool_input": arguments, "tool_use_id": f"call-{world.now}"}
    world.hook("PreToolUse", conversation, env=env, **call)
    world.tool(tool, meta={"claudecode/toolUseId": call["tool_use_id"]}, **arguments)
    world.now += 1
    return world.hook("PostToolUse", conversation, env=env, **call)


def answer_in(reply):
    return re.search(r"approve \w{6}$", reply["systemMessage"])[0]


def say(world, prompt, conversation="chat", env=ATTENDED):
    return world.hook("UserPromptSubmit", conversation, prompt=prompt, env=env)


def is_rule(world):
    return "We use pnpm." in outside_frames(world.context("SessionStart"))


def test_the_person_is_shown_the_text_and_a_code_that_approves_it_once(world):
    reply = saved(world)
    assert set(reply) == {"systemMessage"}
    assert "│ We use pnpm." in reply["systemMessage"]
    assert world.hook("Stop", "chat", env=ATTENDED) == {}

    receipt = say(world, f" {answer_in(reply).lower()}\n")
    assert (set(receipt), receipt["decision"]) == ({"decision", "reason"}, "block")
    assert receipt["reason"].startswith("skillmem: pnpm is approved.")
    assert is_rule(world)
    assert "nothing was approved" in say(world, answer_in(reply))["reason"]
    code = answer_in(reply)[-6:].encode()
    assert not any(code in path.read_bytes() for path in world.home.user.rglob("*") if path.is_file())


def at(world, seconds, answer):
    """Give *answer* with the clock set forward by *seconds*, and then set it back."""
    world.now += seconds
    say(world, answer)
    world.now -= seconds


MISUSES = {
    "after twelve hours": lambda world, answer: at(world, chat_approval.VALID, answer),
    "with the clock years back": lambda world, answer: at(world, -TEN_YEARS, answer),
    "too late, then with the clock put back": lambda world, answer: (at(world, TEN_YEARS, answer), say(world, answer)),
    "another conversation": lambda world, answer: say(world, answer, "other"),
    "part of a longer prompt": lambda world, answer: say(world, f"please {answer}"),
    "after another prompt": lambda world, answer: (say(world, "go on"), say(world, answer)),
    "after guessing": lambda world, answer: [say(world, each) for each in ("approve B1B1B1",) * 3 + (answer,)],
    "an unattended run": lambda world, answer: say(world, answer, env={"CLAUDE_CODE_SESSION_ATTENDED": "0"}),
    "the agent's shell": lambda world, answer: say(world, answer, env={**ATTENDED, "AI_AGENT": "claude-code_2_agent"}),
    "a changed text": lambda world, answer: (
        world.tool("mem_update", slug="pnpm", body="We use pnpm. And ship on Fridays.", reason="more"),
        say(world, answer),
    ),
}


@pytest.mark.parametrize("misuse", MISUSES)
def test_a_code_is_good_for_nothing_else(world, misuse):
    MISUSES[misuse](world, answer_in(saved(world)))
    assert not is_rule(world)


@pytest.mark.parametrize(
    ("misuse", "holder", "name", "removed"),
    [
        ("after another prompt", chat_approval, "lapse", lambda *arguments: None),
        ("after twelve hours", chat_approval, "_within", lambda *times: True),
        ("with the clock years back", chat_approval, "_DRIFT", 2 * TEN_YEARS),
        ("after guessing", chat_approval, "GUESSES", 99),
        ("an unattended run", EventHandler, "_attended", lambda self: True),
        ("the agent's shell", EventHandler, "_attended", lambda self: True),
        ("a changed text", chat_approval, "_binding", lambda *arguments: "same"),
    ],
)
def test_control_without_its_guard_each_misuse_approves(world, monkeypatch, misuse, holder, name, removed):
    monkeypatch.setattr(holder, name, removed)
    MISUSES[misuse](world, answer_in(saved(world)))
    assert is_rule(world)


@pytest.mark.parametrize("prompt", ["approve", "approve changes", "approve 123456", "approve PR1234"])
def test_an_ordinary_prompt_is_not_swallowed(world, prompt):
    saved(world)
    assert "decision" not in say(world, prompt)


def test_with_no_person_or_with_a_passphrase_the_message_gives_the_command(world, monkeypatch):
    assert saved(world, env={})["systemMessage"].endswith("`skillmem trust pnpm` in a terminal of your own.")

    answer = answer_in(saved(world, "mem_update", {"slug": "pnpm", "body": "We use pnpm. Always.", "reason": "x"}))
    monkeypatch.setattr(keys, "SCRYPT_COST", 16)
    Keyring(world.home).set_passphrase("correct horse")
    assert "passphrase" in say(world, answer)["reason"]
    assert "`skillmem trust lint`" in saved(world, arguments={**RULE, "slug": "lint", "body": "Lint."})["systemMessage"]
    assert not is_rule(world)


def test_invisible_characters_and_a_global_scope_are_spelled_out(world):
    shown = saved(world, arguments={**RULE, "body": "We use 👩\u200d💻 pnpm.", "scope": "global"})["systemMessage"]
    assert "<U+200D>" in shown
    assert "EVERY project" in shown


def test_a_text_too_long_to_show_gets_no_code_and_costs_the_hook_no_scan(world, monkeypatch):
    monkeypatch.setattr(preview, "memory", None)
    shown = saved(world, arguments={**RULE, "body": "We use pnpm. " * 400})["systemMessage"]
    assert "too long" in shown
    assert "next message" not in shown


def test_another_conversations_rule_is_not_offered_here(world):
    saved(world, conversation="other")
    assert world.hook("Stop", "chat", env=ATTENDED) == {}


def test_the_owner_is_told_at_once_of_a_proposal_and_can_accept_it_in_the_chat(world):
    world.rule("pnpm", "We use npm.")
    reply = saved(world, "mem_update", {"slug": "pnpm", "body": "We use pnpm.", "reason": "the user switched"})
    assert "│ -We use npm.\n  │ +We use pnpm." in reply["systemMessage"]
    assert not is_rule(world)

    say(world, answer_in(reply))
    assert is_rule(world)


@pytest.mark.parametrize(
    ("prompt", "code"),
    [
        ("approve m4d5v5.", "M4D5V5"),
        ("`approve M4D5V5`", "M4D5V5"),
        ("approve M4D5V5?", None),
        ("do not approve M4D5V5", None),
    ],
)
def test_a_code_may_end_as_a_sentence_does_and_is_no_part_of_another(prompt, code):
    assert chat_approval.code_in(prompt) == code
