import re

import pytest

from skillmem.cli.context import CliContext
from skillmem.hooks import handler
from skillmem.hooks.events import EventHandler
from skillmem.memory import Content, Kind, Origin, Provenance, State
from skillmem.review import chat_approval, preview, replacing
from skillmem.trust import keys
from skillmem.trust.keys import Keyring
from skillmem.write.author import Author
from tests.support.world import ATTENDED, OWNER, outside_frames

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
    "after twelve hours": lambda world, answer: at(world, chat_approval.VALID_SECONDS, answer),
    "with the clock years back": lambda world, answer: at(world, -TEN_YEARS, answer),
    "too late, then with the clock put back": lambda world, answer: (at(world, TEN_YEARS, answer), say(world, answer)),
    "another conversation": lambda world, answer: say(world, answer, "other"),
    "part of a longer prompt": lambda world, answer: say(world, f"please {answer}"),
    "after the model has read it": lambda world, answer: (say(world, f"{answer} and go on"), say(world, answer)),
    "in a client that another agent started": lambda world, answer: say(
        world, answer, env={**ATTENDED, "GEMINI_CLI": "1"}
    ),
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
        ("after the model has read it", chat_approval, "lapse", lambda *arguments: None),
        ("in a client that another agent started", handler, "_started_by_another_agent", lambda *arguments: False),
        ("after twelve hours", chat_approval, "_within", lambda *times: True),
        ("with the clock years back", chat_approval, "_CLOCK_DRIFT_SECONDS", 2 * TEN_YEARS),
        ("after guessing", chat_approval, "MAX_GUESSES", 99),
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
    shown = saved(world, arguments={**RULE, "body": "We use 👩\u200d pnpm.", "scope": "global"})["systemMessage"]
    assert "<U+200D>" in shown
    assert "EVERY project" in shown


def test_a_text_too_long_to_show_gets_no_code_and_costs_the_hook_no_scan(world, monkeypatch):
    monkeypatch.setattr(preview, "memory", None)
    shown = saved(world, arguments={**RULE, "body": "We use pnpm. " * 400})["systemMessage"]
    assert "too long" in shown
    assert "message of its own" not in shown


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
        ("approve m4d5v5, K2K3K4 and approve A2A3A4", "M4D5V5 K2K3K4 A2A3A4"),
        ("approve M4D5V5 and deploy", None),
        ("approve M4D5V5?", None),
        ("do not approve M4D5V5", None),
    ],
)
def test_a_code_may_end_as_a_sentence_does_and_is_no_part_of_another(prompt, code):
    assert chat_approval.code_in(prompt) == code


def codes_in(reply):
    return re.findall(r"approve (\w{6})$", reply["systemMessage"], re.MULTILINE)


def test_several_codes_work_at_once_after_other_prompts_and_a_wrong_one_costs_only_itself(world):
    [first], [second] = (
        codes_in(saved(world)),
        codes_in(saved(world, arguments={**RULE, "slug": "lint", "body": "Lint."})),
    )
    say(world, "yes, the second option")
    receipt = say(world, f"approve {first} B1B1B1 {second}")["reason"]
    assert "pnpm is approved. lint is approved. B1B1B1: That code is wrong" in receipt
    assert world.json("verify")["approved"] == 2


def test_a_code_that_reached_the_model_is_replaced_at_the_end_of_the_turn(world):
    say(world, f"{answer_in(saved(world))}, and then fix the tests")
    say(world, answer_in(world.hook("Stop", "chat", env=ATTENDED)))
    assert is_rule(world)


def test_a_rule_found_in_the_persons_words_is_offered_once_in_any_conversation(world):
    heard = Author(Provenance(Origin.DERIVED, "codex", "instruction", "earlier"))
    world.add("pnpm", "We use pnpm.", kind=Kind.FEEDBACK, author=heard)
    reply = world.hook("Stop", "chat", env=ATTENDED)
    assert "you said this" in reply["systemMessage"]
    assert world.hook("Stop", "later", env=ATTENDED) == {}
    say(world, answer_in(reply))
    assert is_rule(world)


MOVED = {**RULE, "title": "Frontend", "body": "We moved the frontend to pnpm."}


@pytest.mark.parametrize(("choice", "state"), [(0, State.LIVE), (1, State.SUPERSEDED)])
def test_the_nearest_rule_is_shown_with_a_code_that_replaces_it(world, choice, state):
    old = world.rule("bun", "The frontend uses bun.")
    world.rule("yarn", "Use yarn.", everywhere=True)
    world.rule("commits", "Write commit messages in the imperative.")
    reply = saved(world, arguments=MOVED)
    assert "1. The frontend uses bun.\n  - Use yarn. (in every project)\nTo approve" in reply["systemMessage"]
    assert len(codes_in(reply)) == 2

    say(world, f"approve {codes_in(reply)[choice]}")
    assert world.get(old).state is state
    assert world.approved(world.workspace().find("pnpm"))


def test_a_rule_that_changed_after_it_was_shown_is_not_replaced(world):
    old = world.rule("bun", "The frontend uses bun.")
    code = codes_in(saved(world, arguments=MOVED))[1]
    world.edit(old, OWNER, body="The frontend uses bun, and so do the scripts.")
    assert "changed after" in say(world, f"approve {code}")["reason"]
    assert (world.get(old).state, world.json("verify")["approved"]) == (State.LIVE, 0)


@pytest.mark.parametrize("command", ["remember", "trust"])
def test_the_terminal_offers_to_replace_the_nearest_rule(world, monkeypatch, command):
    monkeypatch.setattr(CliContext, "terminal", True)
    old = world.rule("bun", "The frontend uses bun.")
    argument = MOVED["body"] if command == "remember" else world.add("pnpm", MOVED["body"], kind=Kind.FEEDBACK).slug
    assert "1. The frontend uses bun." in world.cli(command, argument, stdin="1\n")
    assert world.get(old).state is State.SUPERSEDED
    assert MOVED["body"] in outside_frames(world.context("SessionStart"))


def test_rules_that_share_only_the_words_of_any_rule_are_not_near(world):
    world.rule("lint", "Always run the linter before you push.")
    new = Content(
        slug="a", title="T", body="Always use UTC in logs.", kind=Kind.FEEDBACK, scope=world.workspace().own_scope()
    )
    assert replacing.nearest_rules(world.workspace(), new) == []


def test_an_approval_says_when_the_rules_no_longer_fit_at_the_start(world):
    assert "fit" not in say(world, answer_in(saved(world)))["reason"]
    for number in range(12):
        world.rule(f"long-{number}", f"Keep to guide {number}. " * 50)
    answer = answer_in(saved(world, arguments={**RULE, "slug": "lint", "title": "Lint", "body": "Lint."}))
    assert "Not all rules fit at the start" in say(world, answer)["reason"]


def test_another_interface_can_ask_for_the_same_approval(world):
    workspace = world.workspace()
    assert chat_approval.offer_for(workspace, world.save("note", "Not a rule.")) is None
    offer = chat_approval.offer_for(
        workspace := world.workspace(), world.save("pnpm", "We use npm.", kind=Kind.FEEDBACK)
    )
    chat_approval.accept(workspace, offer, OWNER.owner)
    change = chat_approval.offer_for(workspace, world.edit(offer.memory, body="We use pnpm."))
    assert "+We use pnpm." in change.text
    chat_approval.accept(workspace, change, OWNER.owner)
    assert is_rule(world)
