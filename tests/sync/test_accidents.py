"""What goes wrong around a sync: clocks, damage, a full disk, a copied home and the user's git settings."""

import errno

import apsw
import pytest

from skillmem import recovery
from skillmem.sync import remotes, repository
from skillmem.sync.state import RemoteState
from skillmem.write import erasing
from tests.support.sync import SHOP_FOLDER, sync
from tests.support.world import OWNER

pytestmark = pytest.mark.slow
YEAR = 365 * 86_400

SETTINGS = """
[core]
    autocrlf = true
    ignoreCase = true
    hooksPath = ~/hooks
    abbrev = 4
[color]
    ui = always
[commit]
    gpgSign = true
[push]
    gpgSign = true
    followTags = true
    recurseSubmodules = check
[user]
    useConfigOnly = true
[safe]
    bareRepository = explicit
[clone]
    defaultRemoteName = upstream
[i18n]
    commitEncoding = latin1
[diff]
    orderFile = ~/missing
[transfer]
    fsckObjects = true
"""


@pytest.fixture
def pair(network):
    return network.joined(2, accepting=True)


def test_a_rule_stays_approved_between_machines_whose_clocks_are_years_apart(network, pair):
    laptop, desktop = pair
    laptop.skew = 9 * YEAR
    laptop.rule("release", "Wait for one build.")
    sync(laptop, desktop)

    desktop.reword("release", "Wait for two builds.")
    sync(desktop, laptop)
    assert (laptop.text("release"), laptop.trusts("release")) == ("Wait for two builds.", True)

    laptop.skew = -20 * YEAR
    laptop.reword("release", "Wait for three builds.")
    sync(laptop, desktop)
    assert (desktop.text("release"), desktop.trusts("release")) == ("Wait for three builds.", True)


def test_what_a_repair_lost_comes_back_from_the_remote_and_is_taken_from_nobody(pair):
    laptop, desktop = pair
    for slug in ("lost", "stale", "unsent"):
        laptop.add(slug, f"The first {slug} text.", title="Text")
    laptop.sync()
    laptop.change("stale", "The second text.")
    sync(laptop, desktop)
    laptop.change("unsent", "An edit that has not left.")
    laptop.store.db.execute("DELETE FROM memories WHERE slug = 'lost'")
    laptop.store.db.execute("UPDATE memories SET body = 'The first stale text.' WHERE slug = 'stale'")

    recovery.repair(laptop.home)
    sync(laptop, desktop)

    for machine in pair:
        assert (machine.text("lost"), machine.text("stale")) == ("The first lost text.", "The second text.")
        assert machine.proposals() == ["An edit that has not left."]


def test_neither_a_failed_sync_nor_a_restore_ends_the_approval_of_a_later_text(pair, monkeypatch, tmp_path):
    laptop, desktop = pair
    laptop.rule("release", "Wait for one build.")
    sync(laptop, desktop)
    desktop.cli("backup", tmp_path / "backup.zip")
    laptop.reword("release", "Wait for two builds.")
    laptop.sync()
    with monkeypatch.context() as patch:  # the ledger has the new approval by then, and the store loses it
        patch.setattr(RemoteState, "set_base", raising(apsw.FullError()))
        assert desktop.errors() != [""]
    sync(desktop, laptop)
    assert [machine.trusts("release") for machine in pair] == [True, True]

    desktop.cli("restore", tmp_path / "backup.zip")
    sync(desktop, laptop)

    for machine in pair:
        assert (machine.text("release"), machine.trusts("release")) == ("Wait for two builds.", True)


def test_an_erasure_travels_though_the_sync_that_brought_the_memory_was_cut_short(pair, monkeypatch):
    laptop, desktop = pair
    sync(laptop, desktop)
    laptop.add("secret", "Not to be kept.", everywhere=True)
    laptop.sync()
    desktop.add("mine", "To be sent.", everywhere=True)
    with monkeypatch.context() as patch:
        patch.setattr(repository.Repository, "commit", raising(repository.GitFailed("Cut short.")))
        assert desktop.errors() == ["Cut short."]

    erasing.erase(desktop.workspace(), desktop.find("secret"), OWNER)
    sync(desktop, laptop)

    assert laptop.globals() == {"mine": "To be sent."}


def test_a_home_that_was_copied_to_a_second_machine_syncs_as_two(network):
    [laptop] = network.joined(1)
    laptop.rule("release", "Wait for the build.", everywhere=True)
    laptop.add("lint", "Use the linter.", everywhere=True)
    laptop.sync()
    twin = network.machine(copy_of=laptop)
    laptop.change("lint", "From the laptop.")
    twin.change("lint", "From its copy.")
    twin.reword("release", "Wait for two builds.")

    sync(laptop, twin, laptop)

    for machine in (laptop, twin):
        assert machine.globals() == {"release": "Wait for two builds.", "lint": "From the laptop."}
        assert (machine.trusts("release"), machine.proposals()) == (True, ["From its copy."])


def test_the_users_git_settings_change_nothing(network):
    laptop, desktop = network.machine(), network.machine()
    for machine in (laptop, desktop):
        user = machine.sandbox.user
        with open(user / ".gitconfig", "a", encoding="utf-8") as file:
            file.write(SETTINGS)
        (user / "hooks").mkdir()
        (user / "hooks/pre-push").write_bytes(b"#!/bin/sh\nexit 1\n")
        (user / "hooks/pre-push").chmod(0o700)
        machine.sandbox.env = {name: value for name, value in machine.sandbox.env.items() if "_NAME" not in name}
        machine.sandbox.env["GIT_DEFAULT_HASH"] = "sha256"
    laptop.add("deploy", "one\r\ntwo\n", everywhere=True)
    laptop.add("aux", "A name that Windows keeps for a device.", everywhere=True)
    laptop.join(network.remote)
    desktop.join(network.remote)
    laptop.add("Deploy", "Another memory.", everywhere=True)

    sync(laptop, desktop)

    assert sorted(laptop.globals()) == ["Deploy", "aux", "deploy"]
    assert desktop.globals() == laptop.globals()


def test_a_checkout_that_cannot_tell_two_names_apart_overwrites_no_memory(network):
    [laptop] = network.joined(1)
    laptop.add("deploy", "One memory.")
    laptop.add("Deploy", "Another memory.")
    laptop.sync()
    person = network.pusher()
    if len([name for name in person.files() if name.startswith(SHOP_FOLDER)]) == 1:
        person.push({})  # this disk really is such a one
    else:
        person.push({f"{SHOP_FOLDER}/Deploy.md": person.read(f"{SHOP_FOLDER}/deploy.md")})

    laptop.sync()

    assert (laptop.text("deploy"), laptop.text("Deploy")) == ("One memory.", "Another memory.")


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


def test_a_full_disk_is_named_and_the_next_sync_finishes(pair, monkeypatch):
    laptop, desktop = pair
    laptop.add("lint", "Use the linter.", everywhere=True)
    laptop.sync()
    full = OSError(errno.ENOSPC, "No space left on device")
    for owner, name, error in (
        (RemoteState, "set", apsw.FullError()),
        (RemoteState, "set_base", apsw.FullError()),
        (repository.Repository, "clone", full),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, raising(error))
            patch.setattr(remotes, "replace_file", raising(full))
            [said] = desktop.errors()
        assert "is full" in said or "No space" in said

    desktop.sync()

    assert desktop.globals() == laptop.globals()


def test_damage_deep_in_syncs_own_databases_is_mended(pair):
    laptop, desktop = pair
    laptop.rule("release", "Wait for the build.")
    sync(laptop, desktop)
    for path in (desktop.home.data / "sync").rglob("*.db"):
        data = path.read_bytes()
        path.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))
    laptop.reword("release", "Wait for two builds.")

    assert "personal" in desktop.cli("sync", "status")
    sync(laptop, desktop)

    assert (desktop.text("release"), desktop.trusts("release")) == ("Wait for two builds.", True)
