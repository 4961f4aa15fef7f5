"""Imported rules on their way to an agent: each is given once, and none is left out without a word."""

import pytest

from skillmem.cli.context import CliContext
from tests.exchange.test_rule_files import held_by, live, write


def test_a_rule_of_several_lines_is_said_once(world):
    text = "- Money is in cents.\n  - Never floats.\n\nTo test:\n```sh\npnpm test\n```\n"
    world.cli("import", write(world.sandbox.folder / "CLAUDE.md", text))
    for memory in live(world):
        world.approve(memory)
    assert (len(held_by(world, "claude-code")), held_by(world, "codex")) == (2, [])

    world.cli("export", exported := world.sandbox.folder / "AGENTS.md", "--format", "agents-md")
    assert [exported.read_text().count(words) for words in ("Never floats", "pnpm test")] == [1, 1]
    assert len(held_by(world, "codex")) == 2


@pytest.mark.parametrize("budget", [500, 10_000])
def test_approving_a_list_says_when_the_rules_do_not_fit(world, monkeypatch, budget):
    monkeypatch.setattr(CliContext, "terminal", True)
    world.cli("config", "recall.briefing_budget", budget)
    text = "".join(f"- Module {number} validates its input and returns typed errors.\n" for number in range(20))
    printed = world.cli("import", write(world.sandbox.folder / "CLAUDE.md", text), stdin="y\n")
    assert ("Not all rules fit" in printed) == (budget == 500)
