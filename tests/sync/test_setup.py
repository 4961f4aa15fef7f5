"""Joining a remote, and what a team gets."""

import pytest

from skillmem.errors import BadInput, Refused, UserError
from skillmem.memory import Origin, Provenance
from skillmem.review import decisions
from skillmem.sync import items, remotes, setup, status
from skillmem.write import erasing
from skillmem.write.author import Author
from tests.support.sync import sync
from tests.support.world import OWNER


@pytest.fixture
def team(network):
    """Two people, and a memory that the first has shared."""
    lead, member = network.joined(2, team=True)
    lead.add("flaky", "Pin the clock.")
    lead.share("flaky")
    sync(lead, member)
    assert member.text("flaky") == "Pin the clock."
    return lead, member


def test_a_team_gets_only_what_the_owner_shared(network, team, monkeypatch):
    lead, member = team
    lead.rule("private-rule", "private approved text")
    lead.add("private-global", "private global text", everywhere=True)
    lead.change("flaky", "private text that an agent added")
    member.change("flaky", "private edit by a member", OWNER)

    sync(lead, member)

    assert "private" not in network.everything()
    assert [status.statuses(each.workspace())[0].unshared for each in team] == [["flaky"], ["flaky"]]
    monkeypatch.setattr(items.SyncItem, "may_send", lambda *arguments: True)
    lead.add("private-note", "private text")
    lead.sync()
    assert "private text" in network.everything()


@pytest.mark.slow
def test_the_owners_later_changes_follow_and_a_members_removal_is_their_own(team):
    lead, member = team
    lead.change("flaky", "Freeze the clock.", OWNER)
    sync(lead, member)
    assert member.text("flaky") == "Freeze the clock."
    lead.approve(lead.change("flaky", "Inject the clock."))
    sync(lead, member)
    assert member.text("flaky") == "Inject the clock."
    lead.untrust("flaky")

    member.remove("flaky")
    sync(member, lead, member)
    assert (lead.text("flaky"), member.text("flaky")) == ("Inject the clock.", None)

    member.share("flaky")
    sync(member, lead)
    assert lead.text("flaky") is None


@pytest.mark.slow
def test_a_shared_name_lets_out_no_text_that_the_owner_has_not_read_or_shared(network, team):
    lead, _ = team
    for source in (Provenance(Origin.AGENT), Provenance(Origin.OWNER, source="notes.md")):
        lead.change(
            "flaky",
            f"A private text with no agent's name, said to be the {source.origin}'s.",
            Author(source, importing=True),
        )
        lead.sync()
    erasing.erase(lead.workspace(), lead.find("flaky"), OWNER)
    lead.sync()
    lead.add("flaky", "A private memory that has only the name of the shared one.", author=OWNER)

    lead.sync()

    assert "private" not in network.everything()
    assert status.statuses(lead.workspace())[0].unshared == ["flaky"]


@pytest.mark.slow
def test_one_members_approval_reaches_those_who_accept_their_key(team):
    author, reviewer = team
    author.accept(reviewer, author.workspace().project.id)

    reviewer.approve(reviewer.find("flaky"))
    sync(reviewer, author)

    assert author.trusts("flaky")


@pytest.mark.slow
def test_a_teams_memory_reaches_ones_other_machine_and_nothing_else_goes_back(network, team):
    _, laptop = team
    desktop, personal = network.machine(), network.bare("personal")
    desktop.add("private-note", "private text")
    laptop.join(personal)
    desktop.join(personal)
    laptop.sync()

    assert (desktop.text("flaky"), laptop.text("private-note")) == ("Pin the clock.", "private text")
    assert "private" not in network.everything()


@pytest.mark.slow
def test_forgetting_a_project_takes_nothing_from_its_team(team):
    lead, member = team
    erasing.forget(lead.workspace(), lead.workspace().project, OWNER)
    assert "sync remove team" in lead.errors()[0]
    lead.add("other", "The project is back.")

    sync(lead, member)

    assert member.text("flaky") == "Pin the clock."


def test_recaps_globals_and_isolated_projects_cannot_be_shared(network):
    [lead] = network.joined(1, team=True)
    lead.add("summary", "What happened.", author=Author(Provenance(Origin.DERIVED, source="recap")))
    lead.add("tone", "Be brief.", everywhere=True)
    lead.add("terms", "The client's terms.")
    lead.share("terms")
    lead.cli("config", "projects.isolated", lead.sandbox.folder)

    for slug, cause in {"summary": "recap", "tone": "global", "terms": "isolated"}.items():
        with pytest.raises(Refused, match=cause):
            lead.share(slug)
    lead.sync()
    assert "terms" not in network.everything()


def test_a_teams_remote_is_never_taken_for_a_personal_one(network):
    lead, early, late = (network.machine() for _ in range(3))
    early.add("private-note", "private text")
    setup.add(early.workspace(), str(network.remote))
    lead.join(network.remote, team=True)

    with pytest.raises(Refused, match="--team"):
        late.join(network.remote)

    assert "--team" in early.errors()[0]
    assert "private" not in network.everything()
    assert setup.set_up_from(late.workspace(), str(network.remote))[0].project == late.workspace().project.id


@pytest.mark.slow
def test_a_pusher_cannot_turn_a_teams_remote_into_a_personal_one(network, team):
    lead, _ = team
    lead.add("private-note", "private text")
    network.pusher().push({"skillmem.json": '{"format": 1, "kind": "personal"}', "memories/flaky.md": None})

    assert "personal remote" in lead.errors()[0]
    assert (
        "personal remote" in setup.set_up_from(network.machine().workspace(), str(network.remote), team=True)[1].error
    )

    assert "private" not in network.everything()


@pytest.mark.slow
def test_a_repository_of_code_is_left_alone_unless_memory_gets_its_own_branch(network):
    machine, person = network.machine(), network.pusher()
    (person.folder / "main.py").touch()
    for words in (("add", "-A"), ("commit", "-qm", "Code"), ("push", "-q", "origin", "HEAD:main")):
        person.git(*words)
    head = network.head()
    machine.add("flaky", "Pin the clock.")

    with pytest.raises(Refused, match="other files"):
        machine.join(network.remote)
    machine.join(network.remote, branch="memory")

    assert network.head() == head
    assert "Pin the clock." in network.everything()


@pytest.mark.slow
def test_a_receive_only_machine_never_pushes(network):
    [laptop] = network.joined(1)
    laptop.add("flaky", "Pin the clock.")
    laptop.sync()
    container, head = network.machine(), network.head()
    container.add("scratch", "From a job.")

    container.join(network.remote, receive_only=True)
    assert (container.text("flaky"), network.head()) == ("Pin the clock.", head)

    container.join(network.remote)
    assert "From a job." in network.everything()


@pytest.mark.slow
def test_with_pull_requests_the_team_gets_a_memory_when_it_is_merged(network, team):
    lead, member = team
    member.join(network.remote, team=True, pull_requests=True)
    head, branch = network.head(), remotes.own_branch(member.key)
    for slug in ("lint", "draft"):
        member.add(slug, f"About {slug}.")
        member.share(slug)
    assert [member.sync().sent, member.sync().sent, network.head()] == [2, 0, head]
    setup.stop_sharing(member.workspace(), member.find("draft"), *remotes.configured(member.home))
    member.sync()

    reviewer = network.pusher()
    reviewer.git("merge", "-q", "--squash", f"origin/{branch}")
    reviewer.git("commit", "-qm", "Merge")
    reviewer.git("push", "-q")
    sync(lead, member)

    assert (lead.text("lint"), lead.text("draft")) == ("About lint.", None)
    assert not status.statuses(member.workspace())[0].pending


@pytest.mark.slow
def test_a_newer_format_is_neither_read_nor_written(network, team):
    lead, _ = team
    network.pusher().push({"skillmem.json": '{"format": 2}', "memories/new.md": "In a way that we do not know."})
    lead.change("flaky", "Freeze the clock.", OWNER)

    assert "newer skillmem" in lead.errors()[0]

    assert lead.find("new") is None
    assert "Freeze" not in network.everything()


def test_a_remote_that_cannot_be_used_is_not_kept(network):
    machine = network.machine()
    for url, options, error in (
        ("--upload-pack=true", {}, BadInput),
        ("ext::true", {}, BadInput),
        (network.remote, {"name": "../up"}, BadInput),
        (network.remote, {"branch": "a:b"}, BadInput),
        (network.remote, {"branch": "a.lock"}, BadInput),
        (network.remote, {"team": None}, Refused),
    ):
        with pytest.raises(error):
            setup.add(machine.workspace(), str(url), **options)
    with pytest.raises(UserError, match=r"(?s)cannot be reached.*missing\.git"):  # in git's words too
        setup.add(machine.workspace(), str(network.root / "missing.git"))

    assert remotes.configured(machine.home) == []


def test_another_store_does_not_inherit_the_remotes(network, tmp_path):
    [machine] = network.joined(1)

    assert "no remote yet" in machine.cli("--db", tmp_path / "other.db", "sync", code=1)


@pytest.mark.slow
@pytest.mark.parametrize("guarded", [True, False], ids=["guard", "control"])
def test_a_name_that_is_erased_and_used_again_between_two_syncs_is_not_shared(network, team, monkeypatch, guarded):
    lead, member = team
    if not guarded:
        monkeypatch.setattr(items.SyncItem, "_removed_since", lambda *arguments: False)
    erasing.erase(lead.workspace(), lead.find("flaky"), OWNER)
    lead.add("flaky", "A private memory.", author=OWNER)
    lead.sync()
    assert ("private" not in network.everything()) is guarded

    lead.share("flaky")
    lead.change("flaky", "Shared again, and then reworded.", OWNER)
    sync(lead, member)
    assert member.text("flaky") == "Shared again, and then reworded."


@pytest.mark.slow
def test_a_merge_sends_a_team_no_line_of_an_unshared_memory(network, team):
    lead, _ = team
    lead.change("flaky", "Freeze the clock.", OWNER)
    mine = lead.add("mine", "Freeze the clock.\nA private line.")
    lead.sync()
    assert "private" in decisions.merge(lead.workspace(), lead.find("flaky"), mine, OWNER.owner).memory.body

    lead.sync()
    assert "private" not in network.everything()

    lead.share("flaky")
    lead.sync()
    assert "private" in network.everything()
