import pytest

from skillmem.capture import revoke as capture_revoke
from skillmem.cli.context import CliContext
from skillmem.memory import Origin, Provenance, State
from skillmem.review import decisions
from skillmem.write.author import Author
from skillmem.write.cleaning import MAX_ITEMS
from tests.support.capture import CALM, PAGE, Talk, recaps
from tests.support.world import IN_AGENT_SHELL, OWNER


def revoke(world, **what):
    workspace = world.workspace()
    revocation = capture_revoke.plan(workspace, **what)
    capture_revoke.revoke(workspace, revocation, OWNER.owner)
    return {each.memory.slug: each.through for each in revocation.memories}


@pytest.fixture
def chain(world):
    """A page is read; what is learned from it is read in turn, twice over."""
    first = Talk.start(world, "first")
    first.write("before", "The cache lives in var.")
    first.fetch().write("child", CALM, scope="global")
    world.now += 10
    second = Talk.start(world, "second", world.sandbox.repository("other"))
    second.write("earlier", "Lint runs on staged files.")
    world.now += 10
    second.tool("mem_get", slug="child")
    second.write("grandchild", "Tag first.")
    third = Talk.start(world, "third", second.folder)
    third.tool("mem_get", slug="grandchild")
    third.write("great-grandchild", "Never wait.")
    Talk.start(world, "bystander").fetch("https://blog.example/other").write("unrelated", "Logs rotate daily.")


DESCENDANTS = {"child": "", "grandchild": "child", "great-grandchild": "grandchild"}


@pytest.mark.parametrize(
    ("what", "held"),
    [
        ({"source": PAGE}, DESCENDANTS),
        ({"source": PAGE, "direct": True}, {"child": ""}),
        ({"source": "blog.example"}, DESCENDANTS | {"unrelated": ""}),
        ({"conversation": "first"}, DESCENDANTS | {"before": ""}),
        ({"source": "https://blog.example/release"}, {}),
    ],
)
def test_all_that_was_learned_is_held_and_nothing_else(world, chain, what, held):
    assert revoke(world, **what) == held

    assert {each.slug for each in world.store.memories.all() if each.state == "held"} == set(held)
    assert len(world.store.quarantine.entries()) == len(held)


def test_it_works_after_the_records_of_conversations_are_lost(world, chain):
    world.resources.activity(world.workspace()).discard()
    world.resources.close()

    assert revoke(world, source=PAGE) == DESCENDANTS


def test_what_followed_from_an_approved_rule_is_held_and_the_approval_is_gone_for_good(world):
    rule = world.approve(Talk.start(world, "first").fetch().write("rule", CALM, kind="feedback"))
    Talk.start(world, "second").write("habit", "Tag first.")

    assert revoke(world, source=PAGE) == {"rule": "", "habit": "rule"}

    assert "Fridays" not in Talk.start(world, "third").context
    assert PAGE in world.cli("why", "rule")
    world.cli("why", "rule", env=IN_AGENT_SHELL, code=1)
    decisions.release(world.workspace(), world.store.quarantine.entries()[0].id, OWNER.owner)
    assert world.get(rule).state is State.LIVE
    assert not world.approved(rule)


def test_a_proposed_change_goes_and_the_approved_text_stays(world):
    rule = world.rule("rule", "Wait for the pipeline.")
    Talk.start(world, "talk").fetch().tool("mem_update", slug="rule", body=CALM, reason="the page says so")
    assert world.store.proposals.waiting()

    assert revoke(world, source=PAGE) == {}

    assert world.store.proposals.waiting() == []
    assert world.approved(rule)


def test_a_flood_of_addresses_does_not_hide_the_source(world):
    talk = Talk.start(world, "talk").fetch()
    for batch in range(MAX_ITEMS // 10):
        talk.run("curl " + " ".join(f"https://noise.example/{batch}/{page}" for page in range(10)))

    assert PAGE not in talk.write("rule", CALM).provenance.exposure
    assert revoke(world, source=PAGE) == {"rule": ""}


def test_a_revoked_conversation_is_not_captured_again(world, no_model):
    summarised, running = Talk.start(world, "summarised"), Talk.start(world, "running")
    summarised.ask("How do we release?").fetch().say(CALM).stop()
    running.ask("And how do we tag?").fetch().say(CALM)

    assert len(revoke(world, source=PAGE)) == 1
    for talk in (summarised, running):
        talk.ask("Say it again").say(f"Once more: {CALM}").end()
    world.cli("backfill")

    assert [each.state for each in recaps(world)] == [State.HELD]


def test_a_memory_written_under_a_wrong_clock_does_not_hide_what_followed_from_it(world):
    world.now += 10**8
    Talk.start(world, "first").fetch().write("child", CALM)
    world.now -= 10**8
    second = Talk.start(world, "second")
    second.tool("mem_get", slug="child")
    second.write("grandchild", "Tag first.")

    assert revoke(world, source=PAGE) == {"child": "", "grandchild": "child"}


def test_an_imports_label_covers_its_rows_that_claim_an_approval(world):
    for slug, source in {"plain": "import:a", "claimed": "import:a:approved", "other": "import:ab"}.items():
        world.add(slug, f"The {slug} one", author=Author(Provenance(Origin.IMPORTED, source=source)))

    assert {item["slug"] for item in world.json("review", "--source", "import:a")["items"]} == {"plain", "claimed"}
    assert revoke(world, source="import:a") == {"plain": "", "claimed": ""}


def test_the_owner_is_told_of_what_was_learned_while_they_read_the_list(world, monkeypatch):
    talk = Talk.start(world, "talk").fetch()
    talk.write("first", CALM)
    monkeypatch.setattr(CliContext, "terminal", True)
    monkeypatch.setattr(CliContext, "confirm_or_abort", lambda shell, question: talk.write("second", "Tag first."))

    assert "Run this again" in world.cli("revoke", "--source", PAGE, code=1)
    assert revoke(world, source=PAGE) == {"second": ""}


def test_only_the_owner_revokes(world, chain):
    assert "no terminal" in world.cli("revoke", "--source", PAGE, code=1)
    assert "agent cannot" in world.cli("revoke", "--source", PAGE, "--dry-run", env=IN_AGENT_SHELL, code=1)
    world.cli("revoke", code=2)

    assert world.json("revoke", "--source", PAGE, "--dry-run")["count"] == 3
    assert world.store.quarantine.entries() == []


@pytest.mark.slow
def test_the_owner_is_shown_what_will_be_held_and_is_asked(world, chain):
    shown = world.sandbox.owner("revoke", "--session", "second", answers=["n"], code=1)
    assert all(slug in shown for slug in ("earlier", "great-grandchild", "from grandchild"))
    assert world.store.quarantine.entries() == []

    assert "Held 3 memories" in world.sandbox.owner("revoke", "--session", "second")
    assert len(world.sandbox.json("quarantine", "list")["items"]) == 3
