"""Projects whose remote changes, and projects that are forgotten."""

from contextlib import closing

import pytest

from skillmem.review import mixed_projects
from skillmem.sync.notices import Notices
from skillmem.sync.projects import own_ids
from skillmem.write import erasing
from tests.support.sync import SHOP, sync
from tests.support.world import OWNER

STORE = "https://git.example/acme/store.git"
STARTER, ACME = "https://git.example/agency/starter.git", "https://git.example/client/acme.git"


def repoint(machine, url):
    machine.sandbox.git("remote", "set-url", "origin", url)
    machine.prompt("hello there")
    machine.sync()


@pytest.mark.parametrize("accepting", [False, True])
def test_a_renamed_repository_stays_one_project_on_every_machine(network, accepting):
    laptop, desktop = network.joined(2, origin=SHOP, accepting=accepting)
    laptop.rule("deploy", "Run make deploy")
    sync(laptop, desktop)
    desktop.prompt("hello there")
    repoint(laptop, STORE)
    laptop.add("new", "Written under the new name")
    desktop.add("old", "Written under the old name")
    sync(desktop, laptop, desktop)
    later = network.machine(STORE)
    later.join(network.remote)

    for machine in (laptop, desktop, later):
        assert len(machine.store.projects.all()) == 1
        assert all(machine.text(slug) for slug in ("deploy", "new", "old"))
    later.accept(laptop)
    later.sync()
    assert later.trusts("deploy")


def test_a_rename_is_signed_for_machines_that_know_no_move_notices(network):
    [laptop] = network.joined(1, origin=SHOP)
    scope = laptop.add("deploy", "Run make deploy").scope
    laptop.sync()
    repoint(laptop, STORE)
    ids = own_ids(laptop.workspace(), scope)
    with closing(Notices(laptop.workspace())) as notices:
        assert (len(ids), notices.has_claimed(ids)) == (2, True)


def test_a_rename_reaches_a_later_machine_though_nothing_was_saved_since(network):
    [laptop] = network.joined(1, origin=SHOP)
    laptop.rule("deploy", "Run make deploy")
    laptop.sync()
    repoint(laptop, STORE)
    later = network.machine(STORE)
    later.join(network.remote)
    later.accept(laptop)
    later.sync()
    assert later.trusts("deploy")


@pytest.mark.parametrize("accepting", [False, True])
def test_sync_gives_a_starter_nothing_of_the_project_that_left_it(network, accepting):
    [laptop] = network.joined(1, origin=STARTER)
    desktop, later = network.machine(None), network.machine(STARTER)
    desktop.join(network.remote)
    for machine in (desktop, later) if accepting else ():
        machine.accept(laptop)
    laptop.rule("deploy", "Acme deploys on Fridays")
    sync(laptop, desktop)
    repoint(laptop, ACME)
    desktop.sync()
    later.add("own", "A note on the starter")
    later.join(network.remote)

    for machine in (laptop, desktop, later):
        clone = machine.sandbox.repository("globex", STARTER)
        machine.add("theirs", "Globex deploys on Mondays", folder=clone)
        sync(machine, laptop)
        assert machine.text("deploy", clone) is None
        assert machine.text("deploy", machine.sandbox.repository("acme", ACME))
    assert (laptop.text("theirs"), laptop.text("own")) == (None, None)


def test_forgetting_a_project_is_local(network):
    laptop, desktop = network.joined(2, accepting=True)
    laptop.rule("deploy", "Run make deploy")
    sync(laptop, desktop, laptop)
    laptop.cli("config", "sync.automatic", "false")
    assert "Your other machines and your remotes keep it" in laptop.sandbox.owner("project", "forget")
    desktop.add("later", "Written after that")
    sync(laptop, desktop, laptop)
    assert desktop.trusts("deploy")
    assert laptop.store.projects.all() == []
    assert "all in order" in laptop.cli("verify")

    laptop.add("back", "Working here again")
    sync(laptop, desktop)
    assert (laptop.trusts("deploy"), desktop.trusts("deploy")) == (True, True)


def test_a_project_can_be_forgotten_on_all_machines(network):
    laptop, desktop = network.joined(2, accepting=True)
    desktop.rule("deploy", "Run make deploy")
    sync(desktop, laptop)
    erasing.forget(laptop.workspace(), laptop.workspace().project, OWNER, all_machines=True)
    sync(laptop, desktop)
    assert desktop.find("deploy") is None


def test_projects_that_were_split_stay_apart_through_sync(network):
    [laptop] = network.joined(1, origin=ACME)
    globex = laptop.sandbox.repository("globex", "https://git.example/other/globex.git")
    laptop.rule("deploy", "Acme deploys on Fridays")
    laptop.cli("project", "link", "shop", folder=globex)
    theirs = laptop.rule("theirs", "Globex wants squashed commits", folder=globex)
    laptop.sync()

    mixed_projects.split(laptop.workspace(globex), [theirs], OWNER.owner)
    sync(laptop, laptop)
    later = network.machine(ACME)
    later.join(network.remote)

    assert (laptop.trusts("deploy"), laptop.trusts("theirs", globex)) == (True, True)
    assert (laptop.text("theirs"), laptop.text("deploy", globex)) == (None, None)
    assert (later.text("deploy"), later.text("theirs")) == ("Acme deploys on Fridays", None)
    assert later.text("deploy", later.sandbox.repository("globex", "https://git.example/other/globex.git")) is None
    assert [each.body for each in later.store.memories.named("theirs")] == [theirs.body]
