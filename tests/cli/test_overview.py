"""`skillmem --help`, and `skillmem` with no command."""

import re
import sys

import click
import pytest

from skillmem.cli import group
from skillmem.memory import Kind
from tests.support.world import IN_AGENT_SHELL, unframed


def listed(world):
    text = world.cli("--help").partition("Every day:")[2]
    return re.findall(r"(?m)^  (\S+)", text), text


def test_help_lists_each_visible_command_once_with_its_own_summary(world):
    context = click.Context(group.skillmem)
    commands = [group.skillmem.get_command(context, name) for name in group.skillmem.list_commands(context)]
    visible = {command.name: command.get_short_help_str(300) for command in commands if not command.hidden}
    names, _ = listed(world)
    assert (names[0], sorted(names)) == ("remember", sorted(visible))
    assert {name: group.read_summary(name) for name in names} == visible
    assert set(" ".join(group.SECTIONS.values()).split()) <= set(visible)


def test_a_command_in_no_section_is_still_listed(world, monkeypatch):
    monkeypatch.delitem(group.SECTIONS, "Backup and repair")
    assert "reindex" in listed(world)[1].partition("Other:")[2]


@pytest.mark.slow
def test_help_imports_no_command_and_no_database(sandbox):
    done = sandbox.program(sys.executable, "-X", "importtime", "-m", "skillmem", "--help", code=0)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"apsw", "rich", "skillmem.cli.context"}


@pytest.mark.slow
def test_before_setup_it_points_to_init_and_makes_no_store(sandbox):
    assert "skillmem init" in sandbox.run().stdout
    assert not sandbox.home.store.exists()


def test_the_next_step_follows_the_state(world):
    assert re.search(r"none wired.*nothing yet.*Next: `skillmem init", world.cli(), re.DOTALL)
    world.cli("init", "--no-recap")
    assert re.search(r"shop\nAgents +Claude Code.*Next: `skillmem backfill", world.cli(), re.DOTALL)
    world.rule("lint", "Lint first.")
    world.add("pnpm", "We use pnpm.", kind=Kind.FEEDBACK, everywhere=True)
    world.add("port", "Free the port.", kind=Kind.SKILL)
    shown = world.cli()
    assert "2 rules, 1 skill (1 approved, 1 global)" in shown
    assert re.search(r"1 for review.*Next: `skillmem review", shown, re.DOTALL)


def test_an_agent_sees_its_own_project_alone_and_unapproved_titles_in_the_frame(world, sandbox):
    world.add("theirs", "The blog is sold.", kind=Kind.FEEDBACK, folder=sandbox.repository("blog"))
    world.add("ours", "The staging host is rebuilt nightly.")
    shown = world.cli(env=IN_AGENT_SHELL)
    assert "nightly" in shown
    assert "nightly" not in unframed(shown)
    assert not re.search("blog|theirs|other projects|skillmem review", shown)
    assert "1 in other projects" in world.cli()
