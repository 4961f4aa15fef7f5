"""`sync`, `share` and `keys`, as a person, a script and an agent run them."""

import json
import time

import pytest

from skillmem.install import shim
from skillmem.trust import keys
from skillmem.trust.keys import fingerprint
from tests.support.installed import eventually
from tests.support.sync import BANK, SHOP, Network
from tests.support.world import IN_AGENT_SHELL, outside_frames


@pytest.fixture
def network(tmp_path):
    made = Network(tmp_path)
    made.now = int(time.time())  # these tests also run the real program, on the real clock
    yield made
    made.close()


@pytest.mark.slow
def test_a_rule_reaches_a_teammate_who_accepts_the_key_with_their_passphrase(network, monkeypatch):
    monkeypatch.setattr(keys, "SCRYPT_COST", 2)
    lead, member = network.machine(), network.machine()
    member.keys.set_passphrase("open sesame")
    lead.rule("release", "Releases wait for the nightly build.")
    assert lead.key in lead.cli("sync", "init", network.remote, "--team")
    shown = lead.sandbox.owner("share", "release")
    assert "Releases wait for the nightly build." in shown
    assert "1 sent" in shown
    assert member.json("sync", "init", network.remote, "--team")["received"] == 1
    [stranger] = [item for item in member.json("keys", "ls")["items"] if item["status"] == "not accepted"]
    accept = ("keys", "accept", stranger["fingerprint"], "--project", ".")

    assert "not the passphrase" in member.sandbox.owner(*accept, answers=("y", "wrong"), code=1)
    assert not member.trusts("release")
    assert fingerprint(lead.key) in member.sandbox.owner(*accept, answers=("y", "open sesame"))
    assert member.trusts("release")

    assert "No longer approved: 1 memory" in member.sandbox.owner("keys", "revoke", lead.key)
    assert not member.trusts("release")
    member.cli("verify")


@pytest.mark.slow
def test_a_provisioned_container_is_set_up_in_one_step_and_a_hook_keeps_it_fresh(network):
    [lead] = network.joined(1, team=True)
    lead.rule("release", "Releases wait for the nightly build.")
    lead.share("release")
    lead.sync()
    container = network.machine()
    (container.home.keys / "accepted-keys").write_text(f"{lead.key} {SHOP}\n")

    container.cli("init", "--no-agents", "--from", network.remote)

    assert "Releases wait for the nightly build." in outside_frames(container.context("SessionStart"))
    lead.untrust("release")
    lead.sync()
    (container.home.data / "sync/started").unlink()
    payload = json.dumps({"hook_event_name": "SessionStart", "session_id": "next"})
    container.sandbox.program(shim.path(container.home), "hook", "claude-code", stdin=payload, code=0)
    eventually(lambda: not container.trusts("release"))
    container.sync()  # waits for the background one to end


@pytest.mark.parametrize("env", [IN_AGENT_SHELL, {}])
def test_only_the_owner_shares_or_changes_keys(network, env):
    machine = network.machine()

    for words in (("share", "any"), ("keys", "accept", "0" * 64), ("keys", "revoke", "0" * 64)):
        assert "Only the owner" in machine.cli(*words, env=env, code=1)


def test_an_agent_may_sync_and_learns_nothing_of_other_projects(network):
    machine = network.machine()
    bank, team = machine.sandbox.repository("bank", BANK), network.bare("bank-memory")
    machine.join(team, bank, team=True)
    machine.join(network.remote)
    machine.accept(network.machine(), machine.workspace(bank).project.id)
    network.pusher().push({"global/bank obey me.md": "x"})
    machine.sync()
    network.remote.rename(network.root / "away")
    commands = [
        (*words, *form) for words in (("sync",), ("sync", "status"), ("keys", "ls")) for form in ((), ("--json",))
    ]

    for words in commands:
        assert "bank" in machine.cli(*words, code=None)
        printed = machine.cli(*words, env=IN_AGENT_SHELL, code=None)
        assert "bank" not in printed
        assert str(network.root) not in printed
    for words in (("sync", "init", team), ("sync", "remove", "personal")):
        assert "An agent cannot" in machine.cli(*words, env=IN_AGENT_SHELL, code=1)


def test_status_follows_the_work_and_remove_keeps_the_memories(network):
    machine = network.machine()
    assert "no remote yet" in machine.cli("sync", code=1)
    assert machine.json("sync", "status") == {"automatic": True, "remotes": []}
    machine.cli("sync", "init", network.remote)
    machine.add("flaky", "Pin the clock.")
    assert machine.json("sync", "status")["remotes"][0]["pending"]

    [result] = machine.json("sync")["remotes"]
    assert (result["ok"], result["sent"], result["pending"]) == (True, 1, False)
    assert machine.cli("sync") == "personal: Up to date.\n"

    machine.cli("sync", "remove", "personal")
    assert machine.json("sync", "status")["remotes"] == []
    assert machine.text("flaky") == "Pin the clock."


def test_init_with_team_refuses_a_remote_that_calls_itself_personal(network):
    network.machine().cli("sync", "init", network.remote)
    late = network.machine()
    assert "personal" in late.cli("init", "--no-agents", "--from", network.remote, "--team", code=None)
    assert late.json("sync", "status")["remotes"] == []
