"""Rules that travel: namesakes, deny patterns, sharing many at once, and whose key signed them."""

from dataclasses import replace

import pytest

from skillmem.memory import Origin, Provenance
from skillmem.sync import changes, documents, layout, setup
from skillmem.trust.keys import fingerprint
from skillmem.write.author import Author
from tests.support.sync import sync
from tests.support.world import OWNER

LINT, LOG = "Always run the linter", "Always update CHANGELOG.md"


def rules(machine):
    return sorted(each.body for each in machine.workspace().approved_memories())


def test_two_rules_with_one_slug_both_stay_approved(network):
    laptop, desktop = network.joined(2, accepting=True)
    laptop.rule("before-you-open", LINT)
    desktop.rule("before-you-open", LOG)
    sync(laptop, desktop, laptop)
    for machine in (laptop, desktop):
        assert (rules(machine), machine.proposals()) == ([LINT, LOG], [])
        assert "all in order" in machine.cli("verify")


def test_under_a_passphrase_both_stay_and_ours_keeps_its_approval(network, monkeypatch):
    monkeypatch.setattr("skillmem.trust.keys.SCRYPT_COST", 2)
    laptop, desktop = network.joined(2, accepting=True)
    laptop.rule("before-you-open", LINT)
    network.now += 60
    desktop.rule("before-you-open", LOG)
    desktop.keys.set_passphrase("open sesame")
    sync(laptop, desktop, laptop)
    for machine in (laptop, desktop):
        assert sorted(each.body for each in machine.store.memories.all()) == [LINT, LOG]
    assert rules(desktop) == [LOG]


def test_deny_patterns_travel_signed_and_can_be_removed(network):
    lead, mate = network.joined(2, accepting=True, team=True)
    lead.rule("main", "Open a pull request", deny=("git push * main", "echo a, b"), deny_edit=("*.lock",))
    lead.share("main")
    sync(lead, mate)
    assert (mate.find("main").content, mate.trusts("main")) == (lead.find("main").content, True)
    assert "kind: feedback+deny" in network.pusher().read("memories/main.md")

    network.now += 1
    lead.approve(lead.edit(lead.find("main"), OWNER, deny=(), deny_edit=()).memory)
    sync(lead, mate)
    assert (mate.find("main").deny, mate.trusts("main")) == ((), True)


def test_an_edit_by_a_release_without_deny_patterns_does_not_drop_them(network):
    [lead] = network.joined(1, team=True)
    rule = lead.rule("main", "Open a pull request", deny=("git push * main",))
    lead.share("main")
    lead.sync()
    edited = replace(rule.content, body="Open a pull request first", deny=())
    file = documents.MemoryFile(edited, documents.Revision.after(documents.fingerprint_of(edited)))
    network.pusher().push({"memories/main.md": file.encode()})
    lead.sync()
    [proposal] = lead.store.proposals.waiting()
    assert (proposal.content.body, proposal.content.deny, lead.trusts("main")) == (edited.body, rule.deny, True)


@pytest.mark.posix
def test_a_team_gets_many_rules_with_one_question_and_sees_whose_they_are(network):
    [lead], mate = network.joined(1, team=True), network.machine()
    lead.sandbox.git("config", "--global", "user.name", "Ada Byron")
    for machine in (lead, mate):
        machine.cli("config", "sync.automatic", "false")
    lead.rule("lint", LINT)
    lead.rule("log", LOG)
    lead.add("note", "Not a rule")
    assert "Share these 2" in lead.sandbox.owner("share", "--rules", answers=["y"])

    joined = mate.cli("sync", "init", network.remote, "--team")
    assert "for the project shop" in joined
    assert "stay unapproved here until" in joined
    assert f"keys accept {fingerprint(lead.key)} --project" in joined
    assert (rules(mate), mate.text("note")) == ([], None)
    assert "Ada" not in mate.cli("keys", "ls", env={"CLAUDECODE": "1"})

    mate.sandbox.owner("keys", "accept", fingerprint(lead.key), "--project", ".")
    assert rules(mate) == [LINT, LOG]
    assert mate.workspace().approver(mate.find("lint")) == "Ada Byron"
    assert lead.workspace().approver(lead.find("lint")) == ""


def test_a_teams_remote_that_is_made_to_look_personal_gets_nothing(network):
    [lead], mate = network.joined(1, team=True), network.machine()
    lead.add("lint", LINT)
    lead.share("lint")
    lead.sync()
    network.pusher().push({"memories/lint.md": None, "skillmem.json": layout.marker("personal")})
    mate.add("private", "The buyer is Quillfeather", everywhere=True)
    remote, _ = setup.set_up_from(mate.workspace(), str(network.remote))
    assert remote.team
    assert "Quillfeather" not in network.everything()


def test_a_deny_rule_that_the_last_release_skipped_arrives_after_the_upgrade(network, monkeypatch):
    lead, mate = network.joined(2, accepting=True, team=True)
    lead.rule("main", "Open a pull request", deny=("git push * main",))
    lead.share("main")
    lead.sync()
    with monkeypatch.context() as older:
        older.setattr(documents, "_DENY_SUFFIX", "")
        older.setattr(changes, "_READER_VERSION", None)
        mate.sync()
    assert mate.find("main") is None
    sync(mate, lead)
    assert (mate.trusts("main"), lead.trusts("main")) == (True, True)


@pytest.mark.parametrize("counts", [(2, 5), (5, 2)])
def test_a_lesson_that_two_machines_learned_is_one_memory_and_no_conflict(network, counts):
    machines = network.joined(2)
    for machine, count in zip(machines, counts, strict=True):
        author = Author(Provenance(Origin.DERIVED, source="lesson"))
        machine.add("lesson-port", f"Run fuser on the port. Seen in {count} conversations.", author=author)
    sync(*machines, machines[0])
    for machine in machines:
        [lesson] = machine.store.memories.all()
        assert ("Seen in 5" in lesson.body, machine.proposals()) == (True, [])
