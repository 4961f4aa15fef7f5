"""A memory that may not be given takes no other's place."""

import pytest

from skillmem.lifecycle.evidence import DAY

ASKED = "the dev server fails with EADDRINUSE, address already in use"


@pytest.fixture
def crowd(world):
    """One memory that holds, behind twelve better matches that have expired."""
    world.add("holds", "When the dev server's address is in use, stop the old server with fuser. Then start it again.")
    world.add("holds-too", "Ports are set in web/ports.toml.", title="Ports")
    with world.store.transaction():
        for number in range(12):
            fields = {"expires_at": world.now + DAY, "files": ("web/ports.toml",), "compare": False}
            world.add(f"old-{number}", f"{ASKED} ({number})", **fields)
    assert "[old-" in world.prompt(ASKED)
    world.now += 2 * DAY


def test_in_a_prompt_and_its_explanation(world, crowd):
    assert "[holds]" in world.prompt(ASKED)
    verdicts = {each["slug"]: each for each in world.json("recall", ASKED, "--explain")["explain"]}
    assert verdicts["holds"]["injected"]
    assert "it has expired" in verdicts["old-11"]["reason"]


def test_for_a_file(world, crowd):
    assert "[holds-too]" in world.context("PostToolUse", tool_name="Edit", tool_input={"file_path": "web/ports.toml"})


def test_in_a_search(world, crowd):
    assert [each["slug"] for each in world.json("recall", ASKED, "-n", 1)["results"]] == ["holds"]


def test_a_kind_named_twice_is_listed_once(world):
    world.rule("pnpm", "We use pnpm.")
    assert world.json("inject", "--types", "feedback,feedback").items() >= {"count": 1, "omitted": 0}.items()
