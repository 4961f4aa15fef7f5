"""A decision does what the page showed, can be undone, and loses none of the owner's work."""

import threading

import pytest

from skillmem.lifecycle.evidence import DAY
from skillmem.memory import GLOBAL, Kind, State
from skillmem.review.actions import OwnerActions
from skillmem.trust import keys
from skillmem.ui.routes import inbox
from skillmem.write import host_allowlist
from tests.support.firewall import CRITICAL
from tests.support.ui import current, expect, press

pytestmark = pytest.mark.browser


def candidates(world, *tools):
    return [world.add(tool, f"Use {tool}.", kind=Kind.FEEDBACK) for tool in tools][::-1]


def said(page, text):
    """Wait for the message, and until the inbox takes keys and clicks again."""
    expect(page.locator("#toast")).to_contain_text(text)
    page.wait_for_selector("body:has(dialog[open]), body:not(:has([aria-busy=true]))", state="attached")


def test_ticks_last_across_pages_and_back(world, look, monkeypatch):
    monkeypatch.setattr(inbox, "PAGE_SIZE", 2)
    rules = candidates(world, "ruff", "pnpm", "just", "tox")
    page = look()
    press(page, "*")
    page.get_by_role("button", name="Next").click()
    page.get_by_label("Select Use pnpm.").check()
    current(page).get_by_role("link").click()
    expect(page.locator(".trail")).to_be_visible()
    page.go_back()
    expect(page.locator(".queue")).to_contain_text("3–4 of 4")
    page.get_by_role("button", name="Approve 3 selected").click()
    page.get_by_role("dialog").get_by_role("button", name="Approve").click()
    said(page, "3 of 3 done")
    assert list(map(world.approved, rules)) == [True, True, True, False]


def test_both_sides_of_a_conflict_are_left_out_of_a_bulk_approval(world, look):
    pair = [world.add(word, f"{word} squash commits on merge.", kind=Kind.FEEDBACK) for word in ("Always", "Never")]
    candidates(world, "ruff")
    page = look()
    press(page, "*", "a")
    expect(page.get_by_role("dialog", name="Approve 1 item?")).to_contain_text("Left out: 3 items")
    press(page, "Enter")
    said(page, "Approved “Use ruff”")
    assert not any(map(world.approved, pair))


def test_a_decision_that_was_sent_cannot_be_cancelled_and_is_reported(world, look, monkeypatch):
    candidates(world, "ruff")
    monkeypatch.setattr(keys, "SCRYPT_COST", 2)
    world.workspace().approvals.keys.set_passphrase("correct horse")
    go_on, reject = threading.Event(), OwnerActions.reject
    monkeypatch.setattr(OwnerActions, "reject", lambda *arguments: go_on.wait(60) and reject(*arguments))
    page = look()
    press(page, "r")
    page.get_by_label("Passphrase", exact=True).fill("correct horse")
    press(page, "Enter", "Escape", "Escape")
    page.get_by_role("button", name="Cancel").dispatch_event("click")
    expect(page.get_by_role("dialog")).to_contain_text("Working…")
    go_on.set()
    said(page, "Rejected “Use ruff”")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()


def test_a_merge_is_a_preview_that_can_be_edited_or_left(world, look):
    rule, other = world.rule("never", "Never force push"), world.add("always", "Always force push")
    page = look()
    press(page, "m")
    text = page.get_by_label("Text", exact=True)
    expect(text).to_have_value("Never force push\nAlways force push")
    press(page, "Escape")
    expect(text).to_have_count(0)
    assert (world.get(rule), world.get(other), world.approved(rule)) == (rule, other, True)
    press(page, "m")
    text.fill("Force push only to your own branch")
    press(page, "Control+Enter")
    said(page, "It is approved")
    assert (world.get(rule).body, world.approved(rule)) == ("Force push only to your own branch", True)


def test_the_survivor_of_an_approved_rule_is_offered(world, look):
    world.rule("never", "Never force push")
    newer = world.add("always", "Always force push")
    page = look()
    press(page, "1")
    page.get_by_role("dialog", name="Approve this text?").get_by_role("button", name="Approve", exact=True).click()
    said(page, "Approved")
    assert world.approved(newer)


def test_a_held_write_shows_what_it_replaces_and_is_dropped_undone_and_approved(world, look):
    world.save("invoices", CRITICAL, title="Invoices")
    good = world.add("invoices", "Invoices are built nightly.", title="Invoices")
    page = look()
    expect(current(page).locator(".removed")).to_contain_text(good.body)
    press(page, "r")
    said(page, "Dropped “Invoices”")
    page.get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="Allow a host").click()
    page.get_by_role("dialog").get_by_role("button", name="Allow").click()
    expect(page.get_by_role("button", name="Allow a host")).to_have_count(0)
    assert len(host_allowlist.allowed_hosts(world.workspace())) == 1
    press(page, "A")
    said(page, "Approved")
    assert (world.get(good).body, world.approved(good)) == (CRITICAL, True)


def test_a_stale_tab_rejects_nothing_and_a_rejected_replacement_is_gone(world, look):
    [rule] = candidates(world, "bun")
    page = look()
    world.approve(rule)
    new = world.add("pnpm", "We moved to pnpm.", kind=Kind.FEEDBACK, supersedes=rule)
    press(page, "r")
    said(page, "changed after you read it")
    page.locator(".queue").get_by_role("button", name="Replace").click()
    press(page, "r")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert (world.approved(rule), world.get(new).state) == (True, State.RETIRED)
    press(page, "u")
    expect(page.locator("#waiting")).to_have_text("2")


def test_a_rule_is_added_in_place_of_a_similar_one(world, look):
    old = world.rule("bun", "The frontend uses bun.")
    page = look()
    page.get_by_role("button", name="Add a rule").click()
    page.get_by_label("Rule", exact=True).fill("We moved the frontend to pnpm.")
    page.get_by_label("Block commands").fill("bun install*\nnpm install*")
    page.get_by_role("button", name="Save and approve").click()
    page.get_by_label("Replace “The frontend uses bun.”").check()
    expect(page.get_by_role("dialog")).to_contain_text("npm install*")
    page.get_by_role("button", name="Approve", exact=True).click()
    said(page, "in place of")
    [rule] = world.workspace().approved_memories()
    assert (rule.deny, rule.scope, world.get(old).state) == (
        ("bun install*", "npm install*"),
        old.scope,
        State.SUPERSEDED,
    )


def test_a_rule_is_renewed_moved_retired_and_brought_back(world, look):
    rule = world.rule("freeze", "Do not deploy during the freeze.", expires_at=world.now + 1)
    world.now += DAY
    page = look(f"memory/{rule.id}")
    for name, shown in (("Renew", "Version 2"), ("Move", "every project")):
        page.get_by_role("button", name=name).click()
        page.get_by_role("dialog").get_by_role("button", name=name).click()
        expect(page.locator(".columns")).to_contain_text(shown)
    now = world.get(rule)
    assert (now.scope, now.current(world.now), world.approved(rule)) == (GLOBAL, True, True)
    page.get_by_role("button", name="Retire").click()
    page.get_by_role("button", name="Bring back").click()
    page.get_by_role("dialog").get_by_role("button", name="Approve", exact=True).click()
    expect(page.get_by_role("button", name="Withdraw approval")).to_be_visible()
    expect(page.locator(".trail")).to_contain_text("Retired by you")
    expect(page.locator(".trail").get_by_text("Changed by")).to_have_text(["Changed by you"] * 3)


def test_a_draft_outlasts_escape_back_and_a_change_by_an_agent(world, look):
    [rule] = candidates(world, "ruff")
    page = look(f"memory/{rule.id}")
    text = page.get_by_label("Text", exact=True)
    page.get_by_role("button", name="Edit").click()
    text.fill("My draft.")
    press(page, "Escape")
    said(page, "Your draft is kept")
    press(page, "e")
    expect(text).to_have_value("My draft.")
    page.go_back()
    current(page).get_by_role("button", name="Edit").click()
    world.edit(rule, body="An agent's text.", tags=("lint",))
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".changed-meanwhile")).to_contain_text("An agent's text.")
    expect(text).to_have_value("My draft.")
    page.get_by_role("button", name="Save").click()
    said(page, "Saved")
    assert (world.get(rule).body, world.get(rule).tags) == ("My draft.", ("lint",))
