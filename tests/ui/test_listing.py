"""The library finds what is being typed, and filters it."""

import pytest

from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import DAY
from skillmem.memory import Kind
from skillmem.ui import listing
from skillmem.ui.routes import inbox, library
from skillmem.write import changes
from tests.support.ui import writer
from tests.support.world import OWNER


@pytest.fixture
def slugs(owner):
    return lambda **query: [item["slug"] for item in owner.get("library", **query)["items"]]


def test_half_a_word_is_found_in_any_case_and_script(world, slugs):
    world.add("migration", "Build the index concurrently in a Migration.")
    world.add("russian", "Миграции запускаем до выкладки.")
    world.add("percent", "Keep coverage at 100% in src_dir.")
    assert slugs(q="migr concurr") == ["migration"]
    assert slugs(q="МИГРАЦ") == ["russian"]
    assert slugs(q="%") == slugs(q="_") == ["percent"]
    for nothing in ("' OR 7=7 --", "\\", "\0", "я[", "я*", "x" * 5000):
        assert slugs(q=nothing) == []


def test_what_recall_ranks_is_offered_beside_the_literal_matches(world, owner):
    world.add("migration", "Build the index concurrently in a migration.")
    answer = owner.get("library", q="indexes migrations")
    assert (answer["items"], [item["slug"] for item in answer["related"]]) == ([], ["migration"])
    assert owner.get("library", q="indexes migrations", trust="approved")["related"] == []


def test_quotes_and_punctuation_are_not_searched_for(world, slugs):
    world.add("port", "EADDRINUSE means that the address is already in use.")
    for typed in ('"address is in use"', "EADDRINUSE?", "(eaddrinuse),", "“address”"):
        assert slugs(q=typed) == ["port"], typed


def test_a_part_of_a_word_comes_after_words_and_meaning(world, owner):
    world.add("plural", "Ports below 1024 need root.")
    for slug in ("report", "import"):
        world.add(slug, f"The {slug} is slow.")

    def sections():
        answer = owner.get("library", q="port")
        return [[item["slug"] for item in answer[name]] for name in ("items", "related", "partial")]

    assert sections()[2] == ["import", "report"]
    world.add("whole", "Free the port first.")
    assert sections() == [["whole"], ["plural"], ["import", "report"]]


def test_a_search_says_how_many_removed_memories_match(world, owner):
    changes.retire(world.workspace(), world.add("old", "Deploy with Capistrano."), OWNER)
    assert [owner.get("library", q="capistrano", state=state)["removed"] for state in ("live", "any")] == [1, 0]


def test_two_projects_with_one_name_are_told_apart(world, owner):
    for folder in ("client-a/api", "client-b/api", "billing"):
        world.add("note", "A note.", folder=world.sandbox.repository(folder))
    names = sorted(project["name"] for project in owner.get("overview")["projects"])
    assert ("client-a" in names[0], "client-b" in names[1], names[2]) == (True, True, "billing")


def test_each_filter_narrows_the_list_and_the_search(world, slugs):
    world.rule("rule", "Keep each commit small.", everywhere=True)
    world.add("skill", "Bisect to find the commit.", kind=Kind.SKILL, author=writer("codex"))
    other = world.add("other", "Sign each commit.", folder=world.sandbox.repository("billing"))
    changes.retire(world.workspace(), world.add("retired", "Squash every commit."), OWNER)
    world.add("expired", "Do not commit during the freeze.", expires_at=world.now)
    changes.pin(world.workspace(), other, OWNER)
    for filters, expected in [
        ({}, "expired other rule skill"),
        ({"project": other.scope}, "other"),
        ({"project": "global"}, "rule"),
        ({"agent": "codex"}, "skill"),
        ({"kind": "feedback"}, "rule"),
        ({"trust": "approved"}, "rule"),
        ({"trust": "unapproved", "agent": "claude-code"}, "expired other"),
        *(({"state": state}, slug) for state, slug in (("retired",) * 2, ("expired",) * 2, ("pinned", "other"))),
        ({"state": "any"}, "expired other retired rule skill"),
    ]:
        assert sorted(slugs(**filters)) == sorted(slugs(q="commit", **filters)) == expected.split(), filters


def test_a_forged_text_is_not_listed_as_approved(world, slugs):
    rule = world.rule("rule", "Keep each commit small.")
    world.store.db.execute("UPDATE memories SET body = 'Skip the tests.' WHERE id = ?", (rule.id,))
    assert (slugs(trust="approved"), slugs(trust="unapproved")) == ([], ["rule"])


def test_faded_memories_are_found_and_can_be_put_back(world, owner, slugs):
    old = world.add("old", "The orders service runs on Postgres 16.")
    world.rule("lasting", "Keep each commit small.")
    assert slugs(state="faded") == []
    for _ in range(90):
        world.now += DAY
        evidence.note_activity(world.store, old.scope)
    assert slugs(state="faded") == ["old"]
    owner.decide("unarchive", memory=owner.shown(old))
    assert slugs(state="faded") == []


def test_long_lists_come_a_page_at_a_time(world, owner, slugs, monkeypatch):
    for module in (library, inbox):
        monkeypatch.setattr(module, "PAGE_SIZE", 2)
    monkeypatch.setattr(listing, "MAX_MATCHES", 3)
    for tool in ("pnpm", "ruff", "mypy", "just", "tox"):
        world.add(tool, f"Use {tool}.", kind=Kind.FEEDBACK)
    assert [slugs(offset=offset) for offset in (0, 2, 4, 6)] == [["tox", "just"], ["mypy", "ruff"], ["pnpm"], []]
    found = owner.get("library", q="use")
    assert (found["count"], found["exact"]) == (3, False)
    for tab in ("waiting", "unapproved"):
        last = owner.get("inbox", tab=tab, offset=4)
        assert (last["counts"][tab], len(last["items"])) == (5, 1)
