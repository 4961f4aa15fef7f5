"""The library, a memory, activity and health: what they show, and that each can be used by everyone."""

from datetime import date

import pytest

from skillmem.lifecycle.evidence import DAY
from skillmem.memory import RECAP, Kind, Origin, Provenance
from skillmem.ui.routes import library
from skillmem.write import changes
from skillmem.write.author import Author
from tests.support.ui import expect, furnish, press
from tests.support.world import OWNER

pytestmark = pytest.mark.browser

#: Controls and pictures that a screen reader would announce with no name.
NEED_NAMES = {"button", "link", "textbox", "searchbox", "combobox", "checkbox", "image", "meter", "table", "dialog"}


def titles(page):
    return page.locator(".memories .title")


def settled(page):
    expect(page.locator("h1")).to_be_visible()
    expect(page.locator(".loading, [aria-busy]")).to_have_count(0)


def test_the_library_is_searched_as_you_type_and_filtered(world, look):
    furnish(world)
    page = look()
    page.keyboard.press("/")
    page.get_by_role("searchbox").press_sequentially("migrat")
    expect(titles(page)).to_have_text(["Unblock a stuck migration"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Unblock a stuck migration")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("migrat")
    page.get_by_label("Project").select_option(label="billing")
    page.get_by_role("link", name="Clear the search and filters").click()
    expect(page.get_by_role("searchbox")).to_have_value("")
    page.get_by_label("Trust").select_option("approved")
    page.get_by_label("Kind").select_option("skill")
    expect(titles(page)).to_have_text(["Fix the flaky checkout test"])


def test_a_long_list_shows_more(world, look, monkeypatch):
    monkeypatch.setattr(library, "PAGE_SIZE", 2)
    for tool in ("ruff", "pnpm", "just"):
        world.add(tool, f"Use {tool}.")
    page = look("library")
    page.get_by_role("button", name="Show more").click()
    expect(titles(page)).to_have_text(["Use just.", "Use pnpm.", "Use ruff."])
    expect(page.get_by_role("button", name="Show more")).to_have_count(0)


def test_a_memory_has_its_history_plot_trail_and_decisions(world, look):
    memory = furnish(world)
    page = look(f"memory/{memory.id}")
    expect(page.locator(".versions .added")).to_contain_text("payment fixtures")
    expect(page.get_by_role("img", name="Strength went from 1.00")).to_be_visible()
    for step in ("forum.example/t/frozen-clocks", "Written by Claude Code", "Changed by you", "Given to agents"):
        expect(page.locator(".trail")).to_contain_text(step)
    page.get_by_role("button", name="Withdraw approval").click()
    expect(page.locator(".trail")).to_contain_text("Not approved")
    assert not world.approved(memory)


def test_a_tried_prompt_shows_exactly_what_the_hook_gives(world, look):
    furnish(world)
    prompt = "a migration waits for a lock on the orders table"
    page = look("activity")
    expect(page.get_by_role("img", name="by day. The most was")).to_have_count(3)
    page.get_by_role("textbox", name="Prompt").fill(prompt)
    page.keyboard.press("Enter")
    world.context("SessionStart", "talk", source="startup")
    assert page.locator(".context").text_content() == world.prompt(prompt, "talk")
    verdicts = page.get_by_role("table", name="The nearest memories")
    expect(verdicts).not_to_contain_text("Score")
    verdicts.get_by_role("link", name="Unblock a stuck migration").click()
    expect(page.locator(".trail")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("textbox", name="Prompt")).to_have_value(prompt)
    expect(verdicts).to_be_visible()


def test_health_has_doctors_table_and_a_log_to_search(world, look):
    furnish(world)
    page = look("health")
    expect(page.get_by_role("table", name="Checks")).to_contain_text("integrity")
    expect(page.get_by_role("table", name="Agents")).to_contain_text("Codex")
    page.get_by_role("searchbox").fill("invoices even")
    links = page.get_by_role("table", name="Audit log").get_by_role("link")
    expect(links).to_have_text(["rounding"])
    links.scroll_into_view_if_needed()
    scrolled = page.evaluate("() => scrollY")
    links.click()
    expect(page.locator(".trail")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("invoices even")
    assert scrolled > 0
    page.wait_for_function("(top) => scrollY === top", arg=scrolled)


def test_the_library_finds_recaps_dates_patterns_and_rules_that_do_not_fit(world, look):
    talk = "We renamed a button. " * 200 + "The walrus cache was stale. " + "We fixed a typo. " * 200
    world.add("talk", talk, title="A long day", author=Author(Provenance(Origin.DERIVED, source=RECAP)))
    world.now += 3 * DAY
    world.rule("push", "Open a pull request.", deny=("git push * main",))
    world.add("long", "Test it. " * 2000, title="A long rule", kind=Kind.FEEDBACK)
    changes.retire(world.workspace(), world.add("old", "The walrus is gone."), OWNER)
    page = look()
    press(page, "a")
    expect(page.locator("#toast")).to_contain_text("Not all rules fit")
    page.get_by_role("link", name="1 rule does not fit").click()
    expect(titles(page)).to_have_text(["A long rule"])
    page.get_by_label("Only").select_option("deny")
    expect(page.locator(".memories .token")).to_have_text(["git push * main"])
    page.get_by_label("Only").select_option("")
    page.get_by_label("To", exact=True).fill(date.fromtimestamp(world.now - DAY).isoformat())
    expect(titles(page)).to_have_text(["A long day"])
    page.get_by_label("To", exact=True).fill("")
    page.get_by_role("searchbox").fill("walrus")
    expect(page.get_by_role("link", name="1 retired or superseded memory matches")).to_be_visible()
    titles(page).click()
    expect(page.locator(".text b")).to_have_text(["walrus"])


def test_g_is_forgotten_after_a_moment_and_w_shows_this_week(world, look):
    world.add("rounding", "Invoices round half to even.")
    page = look()
    press(page, "g")
    page.clock.set_fixed_time(page.evaluate("() => Date.now() / 1000 + 5"))
    press(page, "w")
    expect(page.locator(".detail")).to_contain_text("Saved by an agent this week")


def test_each_empty_view_says_what_to_run(look):
    page = look()
    for view in ("Library", "Activity", "Health", "Inbox"):
        page.get_by_role("link", name=view).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(view)
        expect(page.locator(".empty code").first).to_contain_text("skillmem")


def test_each_view_fits_a_phone_and_names_its_controls(world, look):
    views = ["library", f"memory/{furnish(world).id}", "activity", "health", "inbox"]
    page = look(viewport={"width": 320, "height": 640})
    devtools = page.context.new_cdp_session(page)
    for view in views:
        page.goto(f"{page.url.partition('#')[0]}#/{view}")
        expect(page).to_have_title(f"{view.partition('/')[0].capitalize()} · skillmem")
        settled(page)
        assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth"), view
        nodes = [node for node in devtools.send("Accessibility.getFullAXTree")["nodes"] if not node["ignored"]]
        controls = [(node["role"]["value"], node["name"]["value"]) for node in nodes if "name" in node]
        assert len(controls) > 20
        assert [role for role, name in controls if role in NEED_NAMES and not name] == [], view


def test_the_theme_follows_the_system_until_one_is_chosen(look):
    page = look(color_scheme="dark")
    dark = page.evaluate("() => getComputedStyle(document.body).backgroundColor")
    page.get_by_role("button", name="Theme").click()
    page.reload()
    expect(page.get_by_role("button", name="Theme")).to_have_text("Theme: light")
    expect(page.locator("body")).not_to_have_css("background-color", dark)


def test_a_server_that_has_stopped_is_reported(look, owner):
    page = look()
    page.route("**/api/**", lambda route: route.abort())
    page.get_by_role("link", name="Library").click()
    expect(page.get_by_role("alert")).to_contain_text("run skillmem ui again")
