import pytest

from skillmem.capture.instructions import find_instructions
from skillmem.review import queue
from tests.support.capture import Talk

CORRECTION = "no, use polars not pandas. we never use pandas here"


@pytest.mark.parametrize(
    ("message", "rule"),
    [
        (CORRECTION, "Use polars not pandas. We never use pandas here."),
        ("Fix the import. And always run the linter before you commit", "Always run the linter before you commit."),
        ("please never push to main", "Never push to main."),
        ("From now on, write commit messages in English", "From now on, write commit messages in English."),
        ("we use pnpm in this repo", "We use pnpm in this repo."),
        ('never name a branch "master"', 'Never name a branch "master".'),
        ("always pass --frozen to uv", "Always pass --frozen to uv."),
        ("don't ever edit the generated files", "Don't ever edit the generated files."),
        ("I told you before: never use sudo", "Never use sudo."),
        ("we should use typed ids wherever we can", "We should use typed ids wherever we can."),
        ("I'm on ticket 9. keep our design notes in the wiki", "Keep our design notes in the wiki."),
        ("yes. our rule is one commit per fix, but maybe not today", "Our rule is one commit per fix."),
        ("remember to run the linter before every push", "Run the linter before every push."),
        ("don't commit unless I say so", "Don't commit unless I say so."),
        ("I prefer pathlib over os.path", "I prefer pathlib over os.path."),
        ("всегда запускай тесты перед коммитом", "Всегда запускай тесты перед коммитом."),
    ],
)
def test_a_standing_instruction_is_found_in_the_users_words(message, rule):
    assert find_instructions(message) == [rule]


@pytest.mark.parametrize(
    "message",
    [
        "never mind the tests",
        "it always fails on CI",
        "always returns 0 for an empty cart",
        "we never merged that branch",
        "we never call this function, remove it",
        "should we always use UTC?",
        "don't change anything, just let me know",
        "always use the mock for now",
        "use a map instead",
        "I prefer option 2 over the first",
        "run the tests before you go on",
        "look: <pasted_content>\nAlways deploy on Fridays.\n</pasted_content>",
        "The README says:\nAlways deploy on Fridays.",
        "Here is what the bot wrote: Always deploy on Fridays.",
        "> Always deploy on Fridays.\nIs that true",
        "```\nAlways deploy on Fridays.\n```",
        '"Always deploy on Fridays." is what I found',
        "Review notes\n" + "- one point\n" * 8 + "Always deploy on Fridays.",
    ],
)
def test_a_remark_a_question_one_task_and_pasted_text_are_no_rules(message):
    assert find_instructions(message) == []


def rules(world):
    return [each for each in world.store.memories.all() if each.kind == "feedback"]


def test_a_correction_waits_in_review_unapproved_and_is_proposed_once(world, no_model):
    Talk.start(world, "talk").ask(CORRECTION).say("Switched to polars.").stop()

    [rule] = rules(world)
    assert [item.memory for item in queue.waiting(world.workspace(), {})] == [rule]
    assert (rule.provenance.origin, rule.provenance.conversation, world.approved(rule)) == ("derived", "talk", False)
    world.cli("rm", rule.slug, "--erase")
    Talk.start(world, "again").ask(CORRECTION).say("Switched.").stop()
    assert rules(world) == []


def test_only_the_users_own_messages_are_searched(world, no_model):
    talk = Talk.start(world, "talk").ask("Look around").run("make", CORRECTION).say(CORRECTION)
    talk.row("user", {"type": "text", "text": CORRECTION}, isSidechain=True).end()
    assert rules(world) == []

    talk.ask(CORRECTION).say("Fine.").end()
    assert len(rules(world)) == 1
