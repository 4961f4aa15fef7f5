"""A decision is the owner's, and is about the text that they were shown."""

import json
from dataclasses import replace

import pytest

from skillmem.gateway.server import Server
from skillmem.gateway.store_log import HeldCall
from skillmem.memory import Kind, Origin, State
from skillmem.store.quarantine import Route
from skillmem.trust import keys
from skillmem.ui.context import RequestContext
from skillmem.ui.routes import decisions
from tests.support.firewall import CRITICAL, SERVER, call
from tests.support.ui import writer
from tests.support.world import OWNER


@pytest.fixture
def rule(world):
    return world.add("tests-first", "Run the tests before each commit.", kind=Kind.FEEDBACK)


def only_item(visitor):
    [item] = visitor.get("inbox")["items"]
    return {name: item[name] for name in ("memory", "other", "proposal", "held") if item[name]}


def form(shown, **changes):
    return shown["form"] | {"kind": shown["kind"], **changes}


def test_an_approval_is_signed_and_says_where_it_was_given(world, owner, rule):
    assert owner.decide("approve", **only_item(owner))["ok"]
    assert world.approved(rule)
    assert owner.get("inbox")["items"] == []
    assert "route: ui" in owner.get("log")["items"][0]["notes"]


def test_a_text_that_changed_meanwhile_is_not_approved(world, owner, rule, monkeypatch):
    shown = owner.shown(rule)
    world.edit(rule, body="Skip the tests.")
    assert "changed after you read it" in owner.decide("approve", memory=shown)["message"]
    assert not owner.decide("approve", memory=shown | {"digest": ""})["ok"]
    assert not world.approved(rule)

    monkeypatch.setattr(decisions, "require_digest", lambda *_: None)
    owner.decide("approve", memory=shown)
    assert world.approved(rule)


def test_every_decision_names_its_digests(world, owner, rule):
    other = world.add("other", "The orders service runs on Postgres 16.")
    world.edit(world.approve(rule), body="Skip the tests.")
    world.save("held", CRITICAL)
    items = {item["reason"]: item for item in owner.get("inbox")["items"]}
    shown = {**items["proposal"], "other": owner.shown(other), "held": items["quarantine"]["held"]}
    shown = {name: shown[name] for name in ("memory", "other", "proposal", "held")}
    second = {"accept": "proposal", "decline": "proposal", "edit": "proposal", "keep-proposed": "proposal"}
    second |= dict.fromkeys(("prefer", "merge", "keep-both"), "other")
    head = world.store.journal.head()
    for action in set(decisions.DecisionKind) - {"add", "undo"}:
        for name in (
            ["held"] if action in ("release", "drop", "allow-host") else {"memory", second.get(action, "memory")}
        ):
            stale = shown | {name: shown[name] | {"digest": "0" * 64}}
            result = owner.decide(action, content=form(shown["memory"]), **stale)
            assert "changed after you read it" in result["message"], (action, name)
    assert world.store.journal.head() == head


def test_in_bulk_each_decision_stands_or_fails_alone(world, owner, rule):
    rules = [rule, *(world.add(slug, f"Use {slug}.", kind=Kind.FEEDBACK) for slug in ("pnpm", "ruff"))]
    asked = [{"action": "approve", "memory": {"id": each.id, "digest": each.digest}} for each in rules]
    world.edit(rules[1], body="Use yarn.")
    assert [result["ok"] for result in owner.post("decisions", decisions=asked)["results"]] == [True, False, True]
    assert list(map(world.approved, rules)) == [True, False, True]


@pytest.mark.parametrize("for_agent", [True, False])
def test_without_the_owner_check_nothing_can_be_decided(world, serve, rule, monkeypatch, for_agent):
    reader = serve(owner=False, for_agent=for_agent)
    asked = [{"action": "approve", "memory": {"id": rule.id, "digest": rule.digest}}]
    assert not reader.get("overview")["writable"]
    assert "read-only" in reader.post("decisions", 403, decisions=asked)["error"]
    assert not world.approved(rule)

    monkeypatch.setattr(RequestContext, "require_owner", lambda _: None)
    reader.post("decisions", decisions=asked)
    assert world.approved(rule)


def test_a_read_only_store_takes_no_decision(world, owner):
    world.sandbox.env["SKILLMEM_READONLY"] = "1"
    assert not owner.get("overview")["writable"]
    assert "read-only" in owner.post("decisions", 403, decisions=[])["error"]


def test_each_decision_needs_the_passphrase_again(world, owner, rule, monkeypatch):
    monkeypatch.setattr(keys, "SCRYPT_COST", 2)
    world.workspace().approvals.keys.set_passphrase("correct horse")
    shown = owner.shown(rule)
    assert owner.get("overview")["passphrase"]
    assert owner.decide("approve", "correct horse", memory=shown)["ok"]
    asked = [{"action": "retire", "memory": {"id": rule.id, "digest": rule.digest, "approved": True}}]
    for given in ({}, {"passphrase": "wrong"}):
        assert "not the passphrase" in owner.post("decisions", 403, decisions=asked, **given)["error"]
    assert world.approved(rule)

    monkeypatch.setattr(keys.Keyring, "locked", False)
    owner.post("decisions", decisions=asked)
    assert world.get(rule).state is State.RETIRED


def test_an_edit_ends_the_approval_and_offers_what_was_saved(world, owner, rule):
    shown, secret = owner.shown(world.approve(rule)), "ghp" + "_" + "a1B2c3D4e5F6" * 3
    result = owner.decide("edit", content=form(shown, body=f"Log in with {secret}", tags=["ci", ""]), memory=shown)
    edited = world.get(rule)
    assert (edited.provenance.origin, edited.tags, world.approved(rule)) == (Origin.OWNER, ("ci",), False)
    assert secret not in edited.body + json.dumps(result)
    assert owner.decide("approve", memory=result["offer"])["ok"]
    assert world.approved(rule)


def test_the_editor_keeps_a_hidden_character_unless_it_is_deleted(world, owner):
    memory = world.add("joined", "می\u200cخواهم and a\u200bgap", title="Joined", author=OWNER)
    shown = owner.shown(memory)
    assert shown["form"]["body"] == "می\u200cخواهم and a<U+200B>gap"
    owner.decide("edit", content=form(shown, body=shown["form"]["body"].replace("<U+200B>", " ")), memory=shown)
    assert world.get(memory).body == "می\u200cخواهم and a gap"


@pytest.mark.parametrize(
    ("action", "body", "approved"),
    [("accept", "Skip the tests.", True), ("decline", None, True), ("edit", "Skip the slow tests.", False)],
)
def test_a_proposal_is_accepted_declined_or_edited(world, owner, rule, action, body, approved):
    world.edit(world.approve(rule), body="Skip the tests.")
    item = only_item(owner)
    assert owner.decide(action, content=form(item["proposal"]["content"], body="Skip the slow tests."), **item)["ok"]
    assert (world.get(rule).body, world.approved(rule)) == (body or rule.body, approved)
    assert world.store.proposals.waiting() == []
    assert not owner.decide("accept", **item)["ok"]


def test_an_edit_that_is_refused_leaves_the_proposal_waiting(world, owner, rule):
    world.edit(world.approve(rule), body="Skip the tests.")
    item = only_item(owner)
    assert "title is empty" in owner.decide("edit", content=form(item["memory"], title=""), **item)["message"]
    assert only_item(owner) == item


@pytest.mark.parametrize(
    ("action", "states"),
    [
        ("prefer", (State.LIVE, State.SUPERSEDED)),
        ("merge", (State.LIVE, State.SUPERSEDED)),
        ("keep-both", (State.LIVE, State.LIVE)),
    ],
)
def test_a_conflict_is_settled(world, owner, action, states):
    older = world.add("retry", "Always retry a failed payment call three times.")
    newer = world.add("no-retry", "Never retry a failed payment call three times.")
    result = owner.decide(action, content=owner.get("inbox")["items"][0]["merged"], **only_item(owner))
    assert (world.get(newer).state, world.get(older).state) == states
    assert result["offer"] is None
    assert owner.get("inbox")["items"] == []


def test_releasing_saves_once_and_does_not_approve(world, owner):
    world.save("forward", CRITICAL)
    item = only_item(owner)
    assert owner.decide("release", **item)["offer"] is None
    assert not world.approved(world.workspace().find("forward"))
    assert "already released" in owner.decide("release", **item)["message"]


def test_a_dropped_write_is_gone(world, owner):
    world.save("forward", CRITICAL)
    assert owner.decide("drop", **only_item(owner))["ok"]
    assert (owner.get("inbox")["items"], owner.get("library", state="any")["count"]) == ([], 0)


def test_a_call_that_the_gateway_held_is_released_to_its_server(world, owner, tmp_path):
    request, received = json.dumps(call("remember", {"text": CRITICAL})), tmp_path / "received"
    server = Server(SERVER, str(tmp_path), {"MEMORY_FILE_PATH": str(received)})
    with world.store.transaction():
        world.store.quarantine.hold(Route.GATEWAY, "", "", HeldCall(request, server).encode(), ["MW000:CRITICAL"])
    item = only_item(owner)
    assert "memory_server.py" in item["held"]["server"]
    assert "accepted" in owner.decide("release", **item)["message"]
    assert received.read_text().count(CRITICAL) == 1


def test_a_memory_that_is_brought_back_has_lost_its_approval(world, owner, rule):
    shown = owner.shown(world.approve(rule))
    for action, field, value in [("pin", "pinned", True), ("unpin", "pinned", False), ("retire", "state", "retired")]:
        assert owner.decide(action, memory=shown)["ok"]
        assert getattr(world.get(rule), field) == value
    shown = owner.shown(rule)
    assert "Bring it back" in owner.decide("edit", content=form(shown), memory=shown)["message"]
    assert owner.decide("restore", memory=shown)["offer"]["digest"] == rule.digest
    assert world.get(rule) == replace(rule, version=2)
    assert not world.approved(rule)


def test_a_rule_that_was_approved_in_another_tab_is_not_rejected(world, owner, rule, monkeypatch):
    stale = owner.shown(rule)
    world.approve(rule)
    assert "changed after you read it" in owner.decide("reject", memory=stale)["message"]
    assert world.approved(rule)

    monkeypatch.setattr(decisions, "require_as_shown", lambda *_, approved: None)
    owner.decide("reject", memory=stale)
    assert world.get(rule).state is State.RETIRED


def test_an_undo_works_once(world, owner, rule):
    token = owner.decide("reject", memory=owner.shown(rule))["undo"]
    assert [owner.decide("undo", undo=token)["ok"] for _ in range(2)] == [True, False]


def test_a_new_tag_keeps_the_origin_and_the_deny_patterns(world, owner):
    source = writer("codex", source="import:notes")
    rule = world.add("push", "Open a pull request.", kind=Kind.FEEDBACK, deny=("git push a, b",), author=source)
    shown = owner.shown(rule)
    assert shown["deny"] == [[{"text": "git push a, b"}]]
    assert owner.decide("edit", content=form(shown, tags=["git"]), memory=shown)["ok"]
    edited = world.get(rule)
    assert (edited.tags, edited.deny, edited.provenance) == (("git",), rule.deny, rule.provenance)


def test_the_record_says_that_the_owner_retired_brought_back_and_moved(world, owner, rule):
    for action, details in (("retire", {}), ("restore", {}), ("move", {"project": "global"})):
        assert owner.decide(action, memory=owner.shown(rule), **details)["ok"]
    page = owner.get("memory", id=rule.id)
    assert [each["by"] for each in page["history"]] == ["owner", "owner"]
    assert ("retired", "owner") in [(step["event"], step.get("by")) for step in page["trail"]["steps"]]
    *later, first = owner.get("log", q="tests commit")["items"]
    assert {(each["origin"], each["agent"]) for each in later} == {("owner", "")}
    assert first["origin"] == "agent"


def test_the_owner_whose_edit_is_held_is_not_spoken_to_as_an_agent(world, owner, rule):
    shown = owner.shown(rule)
    result = owner.decide("edit", content=form(shown, body=CRITICAL), memory=shown)
    assert (result["ok"], "you can release it" in result["message"]) == (False, True)
    assert "Do not retry" not in world.save("mine", CRITICAL, author=OWNER).message
    assert "Do not retry" in world.save("theirs", CRITICAL).message
