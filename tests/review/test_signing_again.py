"""An approval is signed again without a question only for the owner's own text, in the place that they chose."""

import pytest

from skillmem.cli.context import CliContext
from skillmem.firewall.secrets import Scrubbed
from skillmem.review import mixed_projects, preview
from skillmem.workspace import Workspace
from skillmem.write import cleaning

STARTER, ACME = (f"https://git.example/agency/{name}.git" for name in ("starter", "acme"))


@pytest.fixture
def clone(world, sandbox):
    """The second checkout of a project."""
    world.add("first", "A note on the starter", folder=sandbox.repository("starter", STARTER))
    return sandbox.repository("second", STARTER)


def repoint(world, folder):
    world.sandbox.git("remote", "set-url", "origin", ACME, cwd=folder)
    world.prompt("hello there", folder=folder)


def test_a_rule_follows_its_checkout_to_a_new_project(world, clone):
    rule = world.rule("deploy", "Deploy on Fridays.", folder=clone)
    repoint(world, clone)
    assert world.get(rule).scope == world.workspace(clone).project.id != rule.scope
    assert world.approved(rule)


@pytest.mark.parametrize("guarded", [True, False])
def test_a_new_remote_does_not_sign_a_rule_into_another_project(world, sandbox, monkeypatch, clone, guarded):
    if not guarded:
        monkeypatch.setattr(mixed_projects, "_is_own_new_project", lambda *arguments: True)
    acme = world.add("theirs", "A note on Acme", folder=sandbox.repository("acme", ACME)).scope
    rule = world.rule("deploy", "Deploy on Fridays.", folder=clone)
    repoint(world, clone)
    assert (world.get(rule).scope, world.approved(rule)) == (rule.scope if guarded else acme, True)


@pytest.mark.parametrize("isolated", [True, False])
def test_a_new_remote_takes_nothing_out_of_an_isolated_project(world, clone, isolated):
    note = world.add("prices", "The client pays 900 a day.", folder=clone)
    if isolated:
        world.cli("config", "projects.isolated", note.scope)
    repoint(world, clone)
    assert (world.get(note).scope == note.scope) == isolated


@pytest.mark.parametrize("ours", [True, False])
def test_taking_out_a_secret_does_not_sign_a_rule_that_another_key_approved(world, monkeypatch, ours):
    with monkeypatch.context() as earlier:
        earlier.setattr(cleaning, "scrub", lambda text: Scrubbed(text, ()))
        rule = world.rule("rule", "Read from the replica.\nDB_PASSWORD_RO=k2Jq8zXw41Lm", title="Replica")
    if not ours:
        monkeypatch.setattr(Workspace, "approver", lambda *arguments: "a teammate")
    assert world.approved(rule)
    monkeypatch.setattr(CliContext, "terminal", True)
    printed = world.cli("verify", stdin="y\nn\n")
    assert "k2Jq" not in world.get(rule).body
    assert (world.approved(rule), "Read from the replica" in printed) == (ours, not ours)


def test_the_owner_sees_the_patterns_of_a_rule_that_they_may_replace(world):
    old = world.rule("old", "Nobody pushes to main.", deny=("git push * main",), deny_edit=("dist/**",))
    shown = preview.nearest(world.add("new", "Push to main when CI is green."), [old])
    assert "git push * main" in shown
    assert "dist/**" in shown
