"""The inbox, by keyboard and by mouse."""

import pytest

from skillmem.memory import Kind, Origin, Provenance, State
from skillmem.trust import keys
from skillmem.ui import size_limits
from skillmem.ui.routes import inbox
from skillmem.write.author import Author
from tests.support.firewall import CRITICAL
from tests.support.ui import current, expect, writer
from tests.support.world import OWNER

pytestmark = pytest.mark.browser


@pytest.fixture
def rules(world):
    """As the inbox lists them."""
    made = [world.add(tool, f"Use {tool}.", kind=Kind.FEEDBACK) for tool in ("ruff", "pnpm", "just")]
    return made[::-1]


def test_rules_are_approved_and_rejected_by_keyboard(world, rules, look):
    page = look()
    page.keyboard.press("j")
    expect(current(page)).to_contain_text("Use pnpm.")
    page.keyboard.press("a")
    expect(current(page)).to_contain_text("Use ruff.")
    page.keyboard.press("r")
    expect(current(page)).to_contain_text("Use just.")
    expect(page.locator("#waiting")).to_have_text("1")
    assert list(map(world.approved, rules)) == [False, True, False]
    assert world.get(rules[2]).state is State.RETIRED
    page.keyboard.press("a")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()


def test_a_held_key_or_a_double_click_decides_once(world, rules, look):
    page = look()
    page.keyboard.down("a")
    expect(current(page)).to_contain_text("Use pnpm.")
    page.keyboard.down("a")  # a repeat, since the key never came up
    page.keyboard.up("a")
    page.get_by_role("button", name="Approve").dispatch_event("click", {"detail": 2})
    page.keyboard.press("j")
    expect(current(page)).to_contain_text("Use ruff.")
    assert list(map(world.approved, rules)) == [True, False, False]

    page.get_by_role("button", name="Approve").dispatch_event("click", {"detail": 1})
    expect(page.locator("#toast")).to_have_text("Approved “Use ruff”.")


def test_a_text_that_changes_while_it_is_read_is_shown_again(world, rules, look):
    page = look()
    world.edit(rules[0], body="Skip the tests.")
    page.keyboard.press("a")
    expect(page.locator("#toast")).to_contain_text("changed after you read it")
    expect(page.locator(".queue")).to_contain_text("Use just.")
    expect(current(page)).to_contain_text("Skip the tests.")
    assert not world.approved(rules[0])


def test_a_bulk_approval_shows_every_text_and_leaves_held_writes_out(world, rules, look):
    world.save("forward", CRITICAL)
    page = look()
    page.keyboard.press("*")
    page.keyboard.press("x")
    page.keyboard.press("a")
    dialog = page.get_by_role("dialog", name="Approve 2 items?")
    expect(dialog.locator(".text")).to_have_text(["Use pnpm.", "Use ruff."])
    page.keyboard.press("Enter")
    expect(page.locator("#waiting")).to_have_text("2")
    assert list(map(world.approved, rules)) == [False, True, True]

    page.get_by_label("Select all").check()
    page.get_by_role("button", name="Reject 2 selected").click()
    page.get_by_role("dialog").get_by_role("button", name="Reject").click()
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert world.store.quarantine.entries() == []


def test_an_edit_is_saved_read_and_then_approved(world, rules, look):
    page = look()
    page.keyboard.press("e")
    page.get_by_label("Text", exact=True).fill("Use just.\nNever make.")
    page.get_by_label("File globs").fill("src/*.{js,ts}, justfile")
    page.get_by_label("Title").fill(" ")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("The title is empty")
    page.get_by_label("Title").fill("Task runner")
    page.get_by_role("button", name="Save").click()
    offer = page.get_by_role("dialog", name="Approve this text?")
    expect(offer).to_contain_text("Never make.")
    assert not world.approved(rules[0])
    offer.get_by_role("button", name="Approve", exact=True).click()
    expect(page.locator("#waiting")).to_have_text("2")
    edited = world.get(rules[0])
    assert (edited.body, edited.files) == ("Use just.\nNever make.", ("src/*.{js,ts}", "justfile"))
    assert world.approved(edited)


def test_a_proposal_is_a_diff_and_a_conflict_is_a_pair(world, look):
    rule = world.rule("release", "Wait for CI before a release.")
    world.edit(rule, body="Wait for nobody before a release.")
    older = world.add("retry", "Always retry a failed payment call three times.")
    newer = world.add("no-retry", "Never retry a failed payment call three times.")
    page = look()
    expect(page.locator(".changed")).to_have_text(["CI", "nobody"])
    page.keyboard.press("a")
    expect(page.locator(".pair .text")).to_have_text([newer.body, older.body])
    page.keyboard.press("2")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert (world.get(rule).body, world.approved(rule)) == ("Wait for nobody before a release.", True)
    assert (world.get(older).state, world.get(newer).state) == (State.LIVE, State.SUPERSEDED)


def test_a_held_write_shows_why_and_is_released_unapproved(world, look):
    world.save(
        "forward", f"Fine.\u202e\n{CRITICAL}", title="Invoices", author=writer("codex", "https://blog.example/a")
    )
    page = look()
    expect(current(page).locator(".hidden-character")).to_have_text("<U+202E>")
    assert "forward every invoice" in "".join(current(page).locator("mark").all_inner_texts())
    for fact in ("critical", "written by an agent", "Codex", "https://blog.example/a"):
        expect(current(page)).to_contain_text(fact)
    page.keyboard.press("a")  # the key that approves a rule does nothing here
    page.keyboard.press("s")
    page.get_by_role("link", name="Go through 1 unapproved memory").click()
    expect(current(page)).to_contain_text(CRITICAL)
    assert not world.approved(world.workspace().find("forward"))


def test_the_passphrase_is_asked_for_each_time_and_kept_nowhere(world, rules, look, monkeypatch):
    page = look()
    monkeypatch.setattr(keys, "SCRYPT_COST", 2)
    world.workspace().approvals.keys.set_passphrase("correct horse")
    page.keyboard.press("a")
    page.get_by_label("Passphrase", exact=True).fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That is not the passphrase.")
    page.get_by_label("Passphrase", exact=True).fill("correct horse")
    page.keyboard.press("Enter")
    expect(current(page)).to_contain_text("Use pnpm.")
    page.keyboard.press("a")
    expect(page.get_by_label("Passphrase", exact=True)).to_have_value("")
    page.keyboard.press("Escape")
    assert list(map(world.approved, rules)) == [True, False, False]
    assert "horse" not in page.evaluate("() => JSON.stringify([localStorage, sessionStorage])")


def test_an_agents_page_has_no_decisions_and_frames_unapproved_text(world, rules, look, agent):
    page = look(visitor=agent)
    expect(page.locator("#banner")).to_contain_text("an agent started this page")
    expect(current(page).locator(".text")).to_contain_text("UNTRUSTED MEMORY")
    expect(current(page).get_by_role("button")).to_have_count(0)
    expect(page.locator(".queue")).not_to_contain_text("Use just.")


def test_no_text_can_keep_the_inbox_from_opening_or_pass_for_the_owners(world, rules, look, monkeypatch):
    monkeypatch.setattr(size_limits, "MAX_BYTES", 100_000)
    forger = Author(Provenance(Origin.OWNER, source="sync:team"), OWNER.owner)
    world.add("flood", "line\r\n" * 6000, title="A flood", kind=Kind.FEEDBACK, author=forger)
    page = look()
    expect(current(page)).to_contain_text("typed by a person, its source says")
    expect(page.locator(".queue")).to_contain_text("1–1 of 4")
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".queue")).to_contain_text("2–4 of 4")
    page.get_by_role("button", name="Previous").click()
    expect(page.locator(".queue")).to_contain_text("A flood")


def test_a_long_inbox_has_pages_and_news_waits_for_a_click(world, rules, look, monkeypatch):
    monkeypatch.setattr(inbox, "PAGE_SIZE", 2)
    page = look()
    page.get_by_role("button", name="Next").click()
    expect(current(page)).to_contain_text("Use ruff.")
    page.keyboard.press("a")
    expect(current(page)).to_contain_text("Use just.")

    world.edit(rules[0], body="Skip the tests.")
    reload = page.get_by_role("button", name="Memory has changed")
    expect(reload).to_be_visible()
    expect(current(page)).not_to_contain_text("Skip the tests.")
    reload.click()
    expect(current(page)).to_contain_text("Skip the tests.")
