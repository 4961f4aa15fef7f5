"""Approval by a form (MCP elicitation). tests/clients/test_elicitation.py shows who can answer one."""

from types import SimpleNamespace

import pytest

from skillmem.mcp.session import Session
from skillmem.memory import State
from tests.support.mcp import CLASSIC, MODERN, Server

RULE = {"slug": "pnpm", "title": "Use pnpm", "body": "The frontend uses pnpm for packages.", "kind": "feedback"}


def call(world, answer, *, tool="mem_write", client="codex", env=None, **changed):
    """Call a tool, with a person who answers by `answer(choices)`. Return the forms shown, and the result."""
    shown = []

    def ask_person(message, choices):
        shown.append(message)
        return answer(choices)

    session = Session(world.home, world.sandbox.env | (env or {}), world.sandbox.folder, world.clock)
    asker = SimpleNamespace(list_roots=list, ask_person=ask_person)
    return shown, session.call(tool, RULE | changed, client, {}, asker)[0]


def approve(choices):
    return "Approve"


def is_approved(world):
    return world.approved(world.workspace().find("pnpm"))


def test_the_person_is_shown_the_text_and_what_it_would_block(world):
    [form], result = call(world, approve, deny=["npm install*"])
    assert all(words in form for words in (RULE["body"], "npm install*"))
    assert (is_approved(world), "pnpm is approved" in result["message"]) == (True, True)


@pytest.mark.parametrize("answer", [lambda choices: choices[0], lambda choices: None], ids=["first choice", "closed"])
def test_any_other_answer_leaves_the_rule_waiting(world, answer):
    shown, result = call(world, answer)
    assert (len(shown), result["outcome"], is_approved(world)) == (1, "created", False)


@pytest.mark.parametrize(
    "how",
    [{"client": "cursor"}, {"client": "unknown"}, {"env": {"CODEX_THREAD_ID": "1"}}, {"kind": "note"}],
    ids=["untested client", "unknown client", "started from an agent's shell", "not a rule"],
)
def test_no_form_is_shown(world, how):
    assert (call(world, approve, **how)[0], is_approved(world)) == ([], False)


def test_a_text_that_changes_while_the_form_is_open_is_not_approved(world):
    def slowly(choices):
        world.edit(world.workspace().find("pnpm"), body="The frontend uses yarn.")
        return "Approve"

    assert "approval failed" in call(world, slowly)[1]["message"]
    assert not is_approved(world)


def test_the_form_offers_to_replace_a_rule_in_force(world):
    old = world.rule("bun", "The frontend uses bun for packages.")
    call(world, lambda choices: choices[-1])
    assert (is_approved(world), world.get(old).state) == (True, State.SUPERSEDED)


def test_a_change_to_an_approved_rule_is_asked_too(world):
    old = world.rule("pnpm", "The frontend uses bun.")
    call(world, approve, tool="mem_update", reason="we moved")
    assert (is_approved(world), world.get(old).body) == (True, RULE["body"])


@pytest.mark.slow
@pytest.mark.parametrize("protocol", [CLASSIC, MODERN])
def test_over_either_protocol_only_an_accepted_form_with_the_choice_approves(sandbox, protocol):
    answers = [
        {"action": "accept"},
        {"action": "decline", "content": {"decision": "Approve"}},
        {"action": "accept", "content": {"decision": "Approve"}},
    ]
    with Server(sandbox, "codex", protocol, offers={"elicitation": lambda _: answers.pop(0)}) as server:
        slugs = [server.call("mem_write", **RULE | {"slug": each, "body": f"Use {each}."})["slug"] for each in "abc"]
        assert [server.call("mem_get", slug=slug)["trusted"] for slug in slugs] == [False, False, True]
