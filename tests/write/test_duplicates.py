import pytest

from skillmem.memory import Content, State
from skillmem.review import decisions, queue
from skillmem.review.queue import Reason
from skillmem.write.duplicates import opposite
from skillmem.write.outcome import Outcome
from tests.support.world import OWNER

CACHE = "Clear the webpack cache folder when the build shows stale assets after switching branches."


def reasons(world):
    return [item.reason for item in queue.waiting(world.workspace(), {})]


def test_an_exact_repeat_is_a_no_op_that_says_so(world):
    world.add("cache", CACHE, title="Stale assets")
    repeat = world.save("cache-again", CACHE.upper(), title="Stale  assets")
    assert (repeat.outcome, repeat.message) == (Outcome.REPEAT, "cache already says exactly this; nothing was saved.")
    assert world.save("cache", CACHE, title="Stale assets").outcome is Outcome.UNCHANGED
    assert world.json("ls")["count"] == 1


def test_another_project_may_say_the_same(world, sandbox):
    world.add("cache", CACHE)
    written = world.save("cache", CACHE, folder=sandbox.repository("blog"))
    assert (written.outcome, written.look_alikes) == (Outcome.CREATED, ())


def test_a_near_one_is_saved_with_its_match_named_and_can_be_merged(world):
    older = world.add("cache", CACHE, tags=("webpack",))
    written = world.save("stale", f"{CACHE}\nThen restart it.", tags=("build",))
    assert "It is much like cache" in written.message
    assert reasons(world) == [Reason.DUPLICATE]

    merged = decisions.merge(world.workspace(), older, written.memory, OWNER.owner).memory
    assert (merged.body, merged.tags) == (f"{CACHE}\nThen restart it.", ("webpack", "build"))
    assert (world.get(written.memory).state, reasons(world)) == (State.SUPERSEDED, [])


def test_the_opposite_is_saved_and_shown_to_the_owner_as_a_conflict(world):
    world.rule("never", "Never force push")
    written = world.save("always", "Always force push")
    assert (written.outcome, reasons(world)) == (Outcome.CREATED, [Reason.CONFLICT])
    assert "seems to contradict never" in written.message


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("Squash commits before merging.", "Don't squash commits before merging.", True),
        ("Enable the query cache in tests.", "Disable the query cache in tests.", True),
        ("Use tabs instead of spaces.", "Use spaces instead of tabs.", True),
        ("Run migrations before the deploy.", "Run migrations after the deploy.", True),
        ("Всегда запускай линтер перед коммитом.", "Никогда не запускай линтер перед коммитом.", True),
        ("Never force push.", "Do not force push.", False),
        ("Never force push.", "Always run the tests.", False),
        ("Never skip the tests.", "Always run the tests.", False),
        ("Use pnpm. Do not commit on Fridays.", "Use pnpm. Keep the lock file.", False),
    ],
)
def test_what_counts_as_opposite(one, other, expected):
    assert opposite(*(Content(slug="x", title="Rule", body=text) for text in (one, other))) is expected
