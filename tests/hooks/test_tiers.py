"""Texts and pointers, and what a conversation is spared."""

import pytest

from skillmem.memory import RECAP, Kind, Origin, Provenance, skill_body
from skillmem.recall import gate
from skillmem.render.stats import CHARACTERS_PER_TOKEN
from skillmem.trust import frame
from skillmem.write.author import Author
from tests.support.world import outside_frames

STEPS = "Start the container with `docker compose up db`, and wait until its health check passes."
EXACT, VAGUE = "the integration tests fail because postgres refuses the connection", "postgres seems slow on my laptop"
ERROR = "psycopg.OperationalError: connection refused on socket s.PGSQL.5432"


def learn(world, slug, title, trigger, steps, **fields):
    return world.add(slug, skill_body(trigger, steps, "success"), title=title, kind=Kind.SKILL, compare=False, **fields)


@pytest.fixture
def skill(world):
    return learn(world, "db", "Integration tests fail: postgres refuses the connection", ERROR, STEPS)


def is_pointer(text, slug="db"):
    return f"- [{slug}]" in text and "**steps:**" not in text


def test_a_likely_memory_is_given_and_a_plausible_one_is_one_framed_line(world, skill):
    assert STEPS in world.prompt(EXACT)
    reply = world.hook("UserPromptSubmit", prompt=VAGUE)
    assert reply["additionalContext"].split("\n") == [frame.WARNING, frame.OPEN, f"- [db] {skill.title}", frame.CLOSE]
    assert reply["systemMessage"] == "skillmem pointed to: db"


def test_a_pointer_is_given_once_and_its_text_still_comes_when_it_is_needed(world, skill):
    assert [is_pointer(world.prompt(VAGUE, "one")) for _ in range(2)] == [True, False]
    assert STEPS in world.command("make test", "one", error=ERROR)


def test_a_pointer_that_is_never_fetched_is_offered_less_until_it_is(world, skill):
    offers = [is_pointer(world.prompt(VAGUE)) for _ in range(25)]
    assert offers[:5] == [True] * 5
    assert not offers[-1]
    assert STEPS in world.prompt(EXACT)
    world.tool("mem_get", slug="db")
    assert is_pointer(world.prompt(VAGUE))


def test_one_lesson_under_two_slugs_is_given_once_and_another_fix_is_given_too(world, skill):
    learn(world, "twin", "No database for the integration tests", ERROR, f"{STEPS} That is all.")
    learn(world, "other", "Postgres is on another port", ERROR, "Set `PGPORT=5433` in the environment.")
    given = world.command("make test", "one", error=ERROR) + world.prompt("no database for integration tests", "one")
    assert (given.count("[db]") + given.count("[twin]"), given.count("[other]")) == (1, 1)


def test_an_unapproved_twin_never_hides_an_approved_memory(world, skill):
    world.prompt(EXACT, "one")
    world.approve(learn(world, "ours", "Start the database first", "`make seed` hangs", STEPS))
    assert STEPS in outside_frames(world.command("make seed", "one"))


def test_a_conversation_stays_within_its_budget_and_a_compaction_renews_it(world):
    for number in range(12):
        world.add(f"n{number}", f"Run `tool{number}` first.\n" * 40, files=(f"f{number}.py",), compare=False)

    def read(number):
        return world.context("PostToolUse", "one", tool_name="Read", tool_input={"file_path": f"f{number}.py"})

    given = [read(number) for number in range(12)]
    assert "origin=" in given[0]
    assert 2_500 < len("".join(given)) <= 5_000
    assert given[-1] == ""
    world.context("SessionStart", "one", source="compact")
    assert "origin=" in read(11)


def test_a_common_command_or_file_does_not_call_up_all_that_mention_it(world):
    def calls_up():
        written = world.context("PostToolUse", tool_name="Write", tool_input={"file_path": "test_issue.py"})
        return [text.count("\n- [") for text in (world.command("pytest -x"), written)]

    for number in range(5):
        learn(world, f"s{number}", f"Bug {number}", "a bug", f"Change `f{number}`, then run pytest on test_issue.py.")
        assert number or calls_up() == [1, 1]
    assert calls_up() == [0, 0]


def test_a_follow_up_is_judged_with_the_topic(world):
    learn(world, "sidebar", "Sidebar layout", "changing the sidebar", "To make it wider, set `--rail` in tokens.css.")
    learn(
        world,
        "terminal",
        "Make the terminal wider",
        "output wraps",
        "Export `COLUMNS=200` in the shell, before you start the program.",
    )
    assert "[terminal]" in world.prompt("can we make it wider?")
    world.prompt("add the loyalty badge to the sidebar layout", "one")
    assert "[terminal]" not in world.prompt("can we make it wider?", "one")


def test_a_topic_that_was_served_brings_no_second_best(world, skill):
    learn(world, "pool", "Postgres connection pool", "too many clients", "Lower `POOL_SIZE` in the worker settings.")
    world.cli("config", "recall.memories", "1")
    first = world.prompt(EXACT, "one")
    assert STEPS in first
    assert world.prompt("still failing", "one") == world.prompt(f"{EXACT} again", "one") == ""


def test_a_failure_that_a_pipe_hides_is_seen_and_a_log_is_not_one(world, skill):
    def run(line):
        output = {"stdout": f"E   {ERROR}\n=== 1 failed in 0.2s ==="}
        return world.context("PostToolUse", tool_name="Bash", tool_input={"command": line}, tool_response=output)

    assert STEPS in run("pytest -x 2>&1 | tail -30")
    assert run("cat last-run.log | tail") == ""


def test_a_recap_gives_its_answer_and_not_the_request_again(world):
    asked = "The coupon total is rounded twice, so that the voucher ledger loses a cent"
    body = "Asked: Rename the logo\nAnswer: Renamed.\n\n"
    body += f"Asked: {asked}\nAnswer: Round once, in `total()`.\nFiles changed: cart.py"
    world.add(
        "recap-a", body, title="Recap: Fixed it", author=Author(Provenance(Origin.DERIVED, "", RECAP, "a", "old"))
    )
    given = world.prompt(asked)
    assert "recap  Fixed it\n  Answer: Round once, in `total()`.\n  Files changed: cart.py\n" in given
    assert "Asked" not in given


def test_the_recap_that_opened_a_conversation_can_still_give_its_answer(world):
    asked = "The coupon total is rounded twice, so that the voucher ledger loses a cent"
    body = f"Asked: {asked}\nAnswer: Round once.\nFiles changed: cart.py\n\nAsked: Rename the logo\nAnswer: Renamed."
    world.add("recap-a", body, title="Recap: Fixed it", author=Author(Provenance(Origin.DERIVED, "", RECAP, "a")))
    opening = world.context("SessionStart", "one")
    assert ("[recap-a]" in opening, "Round once" in opening) == (True, False)
    assert "Round once" in world.prompt(asked, "one")


def test_a_lesson_is_one_line_and_comes_once(world):
    source = Author(Provenance(Origin.DERIVED, "", "lesson"))
    learn(world, "socket", "`psql` needs `PGHOST=localhost` here", ERROR, STEPS, author=source)
    assert is_pointer(world.command("psql", "one", error=ERROR), "socket")
    assert world.command("psql shop", "one", error=ERROR) == ""


def test_a_lesson_is_blamed_only_if_it_was_followed(world):
    source = Author(Provenance(Origin.DERIVED, "", "lesson"))
    lesson = learn(world, "start", "On a refused connection, run `pg_ctl start`", ERROR, STEPS, author=source)
    for conversation, step, strength in (("one", "ls", 1), ("two", "pg_ctl start", 0.7)):
        world.command("make test", conversation, error=ERROR)
        world.command(step, conversation)
        world.command("make test", conversation, error=ERROR)
        assert world.workspace().standing(lesson).strength == strength


def test_a_candidate_of_the_first_release_is_injected_only_once_it_is_kept(world):
    old = learn(world, "old", "Tests fail", ERROR, STEPS, author=Author(Provenance(Origin.DERIVED, "", "transcript")))
    assert world.command("make test", error=ERROR) == ""
    world.approve(old)
    assert STEPS in world.command("make test", error=ERROR)


def test_stats_count_frames_results_and_schemas(world, skill):
    injected = world.prompt(EXACT, "one")
    world.tool("mem_list")
    stats = world.json("stats")
    by_source = stats["tokens_by_source"]
    assert by_source["hooks"] == len(injected) // CHARACTERS_PER_TOKEN
    assert by_source["tool_results"] > 20
    assert by_source["schemas"] > 200
    assert stats["tokens"] == pytest.approx(sum(by_source.values()), abs=3)


def test_stats_show_what_a_rule_stopped(world):
    world.rule("pnpm", "We use pnpm.", deny=("npm install*",))
    world.hook("PreToolUse", tool_name="Bash", tool_input={"command": "npm install"})
    assert world.json("stats")["stopped"] == [{"slug": "pnpm", "calls": 1}]


@pytest.mark.parametrize(
    ("prompt", "tier", "start"),
    [(EXACT, "text", "Given:"), (VAGUE, "pointer", "Pointed to:"), ("wait for the ferry to Oslo", "none", "Left out:")],
)
def test_explain_gives_a_sentence_and_keeps_the_figures_for_json(world, skill, prompt, tier, start):
    [verdict] = world.json("recall", prompt, "--explain")["explain"]
    assert (verdict["tier"], verdict["reason"].startswith(start)) == (tier, True)
    assert f"needs {gate.POINTER}" in verdict["figures"]
    printed = world.cli("recall", prompt, "--explain")
    assert (verdict["reason"] in printed, "needs" in printed) == (True, False)
