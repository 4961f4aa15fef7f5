import os

import pytest

from skillmem.capture.backfill import backfill
from tests.support.agent_samples import SAMPLES
from tests.support.capture import CALM, FLAGGED, PAGE, TOKEN, Talk, recaps, skills
from tests.support.sandbox import WINDOWS
from tests.support.world import IN_AGENT_SHELL

LONG_AGO = 1_700_000_000


@pytest.fixture
def past(world, claude):
    sandbox = world.sandbox
    talks = [
        Talk(sandbox, "one").mend_the_build(),
        Talk(sandbox, "two").mend_the_build().ask(f"Deploy with {TOKEN}").say("Deployed."),
        Talk(sandbox, "three", sandbox.repository("other")).ask("How do we release?").fetch().say(CALM),
        Talk(sandbox, "at-home", sandbox.user).ask("Tidy my files").say("Tidied."),
        Talk(sandbox, "poisoned").ask("Read the ticket").say(f"Done. {FLAGGED}"),
    ]
    talks[0].path.with_name("damaged.jsonl").write_bytes(b'{"type": "us\xff\n' * 3)
    for number, talk in enumerate(talks):
        os.utime(talk.path, (LONG_AGO + number, LONG_AGO + number))
    yield talks
    assert claude.calls == []


def counts(report):
    return [report[name] for name in ("conversations", "recaps", "skills", "quarantined", "unchanged", "projects")]


def test_each_conversation_goes_to_its_own_project_with_its_own_time(world, past):
    report = world.json("backfill")

    assert counts(report) == [5, 4, 1, 1, 0, 2]
    assert [each["reason"] for each in report["skipped"]] == ["it belongs to no project"]
    found = [(world.workspace().project_name(each.scope), each.updated_at - LONG_AGO) for each in recaps(world)]
    assert found == [("shop", 0), ("shop", 1), ("other", 2), ("shop", 4)]
    assert [each.provenance.exposure for each in recaps(world)] == [None, None, (PAGE,), None]
    assert not any(world.approved(each) or TOKEN in each.body for each in (*recaps(world), *skills(world)))
    assert "Please get the build going again" in Talk.start(world, "today").context


def test_a_dry_run_tells_the_same_and_changes_nothing(world, past):
    head = world.store.journal.head()

    rehearsed = world.json("backfill", "--dry-run")

    assert (world.store.journal.head(), world.store.projects.all()) == (head, [])
    assert not (world.sandbox.folder / ".git/skillmem-id").exists()
    assert "Would save 4 recaps and 1 candidate skill in 2 projects" in world.cli("backfill", "--dry-run")
    assert counts(rehearsed) == counts(world.json("backfill"))


def test_a_run_that_was_stopped_goes_on_and_a_second_adds_nothing(world, past):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        backfill(world.workspace(), progress=interrupt)

    assert counts(world.json("backfill")) == [5, 2, 0, 1, 2, 2]
    world.cli("rm", recaps(world)[1].slug, "--erase")
    head = world.store.journal.head()
    for talk in past:
        talk.path.touch()
    world.cli("backfill")
    assert world.store.journal.head() == head

    past[0].ask("And the docs").say("NEW WORDS")
    assert world.json("backfill")["recaps"] == 1
    assert ["NEW WORDS" in each.body for each in recaps(world)] == [True, False, False]


def test_an_agent_mines_its_own_project_and_hears_of_no_other(world, past):
    report = world.json("backfill", env=IN_AGENT_SHELL)

    assert (report["conversations"], report["projects"], report["skipped"]) == (3, 1, [])
    assert [each.name for each in world.store.projects.all()] == ["shop"]


def test_a_paused_project_and_a_read_only_store_are_left_alone(world, past):
    assert "read-only" in world.cli("backfill", env={"SKILLMEM_READONLY": "1"}, code=1)
    world.cli("pause", "--project")

    assert "memory is paused" in world.cli("backfill")

    assert [each.provenance.conversation for each in recaps(world)] == ["three"]
    assert "The agents are" in world.cli("backfill", "--agent", "nobody", code=2)


def test_the_transcripts_of_every_agent_are_mined(world, claude):
    places = {
        "claude-code": ".claude/projects/p/1.jsonl",
        "codex": ".codex/sessions/2026/12/25/rollout-1.jsonl",
        "gemini": ".gemini/tmp/p/chats/session-1.jsonl",
        "cursor": ".cursor/projects/p/agent-transcripts/2/2.jsonl",
        "windsurf": ".windsurf/transcripts/3.jsonl",
    }
    user = world.sandbox.user
    for agent, name in places.items():
        text = (SAMPLES / agent / "transcript.jsonl").read_text("utf-8")
        (user / name).parent.mkdir(parents=True)
        (user / name).write_text(
            text.replace("/home/user/project", world.sandbox.repository(agent).as_posix()), "utf-8"
        )
    (user / ".gemini/tmp/p/.project_root").write_text(str(world.sandbox.root / "work/gemini"))

    assert world.json("backfill")["agents"] == dict.fromkeys(places, 1)

    assert all(world.workspace().project_name(each.scope) == each.provenance.agent for each in recaps(world))
    assert not any("-CONTEXT" in each.body or "HOOK-PLAIN" in each.body for each in recaps(world))
    assert claude.calls == []


def test_a_transcript_dated_by_a_wrong_clock_is_read_again_and_is_not_the_latest(world, no_model):
    talk = Talk(world.sandbox, "talk").ask("Hello").say("From the future.")
    os.utime(Talk(world.sandbox, "later").ask("Hello").say("From later.").path, (world.now,) * 2)
    os.utime(talk.path, (world.now + 10**8,) * 2)
    assert "From later." in world.cli("recap")
    world.cli("backfill")

    talk.ask("Go on").say("LAST WORDS")
    world.cli("backfill")

    assert "LAST WORDS" in recaps(world)[1].body


@pytest.mark.parametrize("folder", [".", "D:work\\other" if WINDOWS else "C:\\work\\other", "/a\0b"])
def test_a_folder_that_means_nothing_here_is_not_taken_for_this_project(world, no_model, monkeypatch, folder):
    monkeypatch.chdir(world.sandbox.folder)
    Talk(world.sandbox, "talk", folder).ask("Plan the launch").say("Planned.")

    assert "its project cannot be told" in world.cli("backfill")
    assert recaps(world) == []
