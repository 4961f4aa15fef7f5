import json
import tracemalloc
from types import SimpleNamespace

import pytest

from skillmem.agents import registry
from skillmem.capture import cleaning
from skillmem.capture.recaps import reader_for
from skillmem.doctor.recaps import reader_status
from skillmem.memory import Origin, State
from skillmem.trust import frame
from tests.support.capture import CALM, FLAGGED, PAGE, TOKEN, Talk, chat_server, recaps, skills
from tests.support.world import IN_AGENT_SHELL, outside_frames


def status(world):
    return reader_status(world.home, world.workspace().settings, world.sandbox.env, world.now)


def skill(number):
    return {"title": f"Mend part {number}", "trigger": f"part {number} fails", "steps": [f"reset {number}", "retry"]}


def test_a_conversation_has_one_recap_and_three_skills_at_most_all_derived_and_unapproved(world, claude):
    claude.answers({"title": "Build", "summary": "FIRST-SUMMARY", "skills": [skill(1), skill(2)]})
    talk = Talk.start(world, "talk").mend_the_build()
    talk.stop()
    claude.answers({"title": "Docs", "summary": "SECOND-SUMMARY", "skills": list(map(skill, range(1, 6)))})

    talk.ask("Now the docs").fetch().say("Written.").end()

    [recap] = recaps(world)
    assert (recap.title, recap.version, world.store.memories.history(recap)) == ("Recap: Docs", 2, [])
    assert recap.body.startswith("Summary: SECOND-SUMMARY\n\nAsked: Please get the build going again\n")
    assert (recap.provenance.branch, recap.provenance.exposure) == ("main", (PAGE,))
    assert [each.slug for each in skills(world)] == ["run-npm-ci", "mend-part-1", "mend-part-2"]
    for memory in (recap, *skills(world)):
        assert (memory.provenance.origin, memory.scope) == (Origin.DERIVED, world.workspace().project.id)
        assert not world.approved(memory)
    first, second = (call["text"] for call in claude.calls)
    assert "Cannot find module" in first
    assert "FIRST-SUMMARY" in second
    assert "Now the docs" in second
    assert "Cannot find module" not in second
    assert "Fridays" not in second


def test_the_next_conversation_of_that_project_gets_it_inside_the_frame(world, claude):
    Talk.start(world, "first").mend_the_build().stop()

    context = Talk.start(world, "second").context

    assert "The build was mended." in context
    assert "mended" not in outside_frames(context)
    assert "mended" not in Talk.start(world, "third", world.sandbox.repository("other")).context


def test_parallel_worktrees_get_the_recaps_of_their_own_branch(world, no_model):
    sandbox, tree = world.sandbox, world.sandbox.root / "work/tree"
    sandbox.git("commit", "--allow-empty", "-m", "first")
    sandbox.git("worktree", "add", "-b", "feature", tree)
    Talk.start(world, "on-main").ask("Work on MAIN").say("Done.").stop()
    moving = Talk.start(world, "on-feature")
    moving.folder = tree
    moving.ask("Work on FEATURE").say("Done.").stop()

    context = Talk.start(world, "next", tree).context

    assert "FEATURE" in context
    assert "MAIN" not in context


def test_with_no_model_it_is_the_request_the_files_the_fixes_and_the_last_reply(world, no_model):
    Talk.start(world, "talk").mend_the_build().stop()

    [recap], [learned] = recaps(world), skills(world)
    assert recap.body.splitlines() == [
        "Asked: Please get the build going again",
        "Answer: The build works again after a clean install.",
        "Files changed: src/app.js",
        "Ran: `npm ci`, `npm run build`",
        "Failed, then worked: `npm run build` (Error: Cannot find module 'esbuild'). Fix: Run `npm ci`",
    ]
    again = Talk.start(world, "again").run("npm run build", error="Error: Cannot find module 'esbuild'")
    assert f"[{learned.slug}]" in again.context


@pytest.mark.parametrize("guarded", [True, False])
def test_no_model_sees_a_secret_or_what_we_injected(world, claude, monkeypatch, guarded):
    world.rule("rule", "INJECTED rule.\n\nIts second paragraph is INJECTED too.")
    world.add("note", "INJECTED note")
    block = frame.render(world.workspace().card(each) for each in world.store.memories.all())
    talk = Talk.start(world, "talk").ask(f"{block}\n\nKEPT request")
    talk.tool("mem_get", slug="note")
    talk.run("skillmem ls", "note  INJECTED").run("deploy", error=f"{TOKEN} {'x' * 675}")
    if not guarded:
        monkeypatch.setattr(cleaning, "cleaned", str)

    talk.say(f"I was given this:\n{block}\nKEPT reply").stop()

    [call] = claude.calls
    assert call["text"].count("KEPT") == 2
    assert ("INJECTED" in call["text"], TOKEN[-20:] in call["text"]) == (not guarded, not guarded)


@pytest.mark.parametrize(
    "failure",
    [
        {"status": 1, "stdout": json.dumps({"result": "BAD: Not logged in"})},
        {"stdout": json.dumps({"result": "API Error: 529 BAD"})},
        {"stdout": json.dumps({"result": '{"summary": "BAD, and cut o'})},
        {"stdout": json.dumps({"result": '{"error": "BAD"}'})},
    ],
)
def test_error_output_is_never_stored_and_the_earlier_summary_stays(world, claude, failure):
    talk = Talk.start(world, "talk").mend_the_build()
    talk.stop()
    claude.does(**failure)

    talk.ask("Now the docs").say("Written.").end()

    summary, _, latest = recaps(world)[0].body.split("\n\n")
    assert (summary, latest) == ("Summary: The build was mended.", "Asked: Now the docs\nAnswer: Written.")
    assert not status(world).fine
    claude.does(status=0)
    claude.answers("All is done.")
    assert "All is done." in world.cli("recap")
    assert status(world).fine


def test_without_a_confirmed_cage_no_model_is_called_and_doctor_says_why(world, claude):
    claude.does(help="--tools --strict-mcp-config", flags="")

    Talk.start(world, "talk").mend_the_build().stop()

    assert claude.calls == []
    assert recaps(world)[0].body.startswith("Asked:")
    assert "does not support --safe-mode" in status(world).detail


def test_a_suspicious_passage_is_held_once_and_the_rest_of_the_recap_is_kept(world, no_model):
    talk = Talk.start(world, "talk")
    for turn in range(3):
        talk.ask(f"Question {turn}").say(f"Done. {FLAGGED}").end()

    [recap], [held] = recaps(world), world.store.quarantine.entries()
    assert recap.body.count("Asked: Question") == 3
    assert (FLAGGED in recap.text, FLAGGED in held.payload) == (False, True)


def test_a_candidate_skill_never_takes_the_name_of_a_memory(world, claude):
    mine = world.add("mend-part-1", "My own text.")
    claude.answers({"summary": "Done.", "skills": [skill(1), {"title": TOKEN}, "junk", None]})

    Talk.start(world, "talk").ask("Mend it").say("Mended.").stop()

    assert (world.get(mine), skills(world), len(recaps(world))) == (mine, [], 1)


@pytest.mark.parametrize("decision", ["approve", "rm", "erase"])
def test_the_owners_decision_about_a_recap_stands(world, no_model, decision):
    talk = Talk.start(world, "talk").mend_the_build()
    talk.stop()
    [recap] = recaps(world)
    if decision == "approve":
        world.approve(recap)
    else:
        world.cli("rm", recap.slug, *["--erase"] * (decision == "erase"))

    talk.ask("More").say("Done.").end()

    expected = {"approve": [(State.LIVE, 1)], "rm": [(State.RETIRED, 1)], "erase": []}[decision]
    assert [(each.state, each.version) for each in recaps(world)] == expected
    assert world.store.proposals.waiting() == []


@pytest.mark.parametrize(
    ("own", "setting", "isolated", "reader"),
    [
        ("", "auto", False, "none"),
        ("", "claude", False, "claude"),
        ("", "claude", True, "none"),
        ("claude", "auto", True, "claude"),
        ("claude", "endpoint", False, "endpoint"),
        ("claude", "endpoint", True, "none"),
    ],
)
def test_a_transcript_goes_to_no_other_vendor_unless_asked(world, claude, monkeypatch, own, setting, isolated, reader):
    agent = SimpleNamespace(READER=own)
    monkeypatch.setattr("skillmem.capture.recaps.reader_for", lambda workspace, _: reader_for(workspace, agent))
    world.cli("config", "recap.reader", setting)
    if isolated:
        world.cli("config", "projects.isolated", world.sandbox.folder)
    with chat_server() as server:
        world.cli("config", "recap.endpoint", server.url)

        Talk.start(world, "talk").mend_the_build().stop()

    assert (len(claude.calls), len(server.requests)) == (reader == "claude", reader == "endpoint")
    assert len(recaps(world)) == 1


def test_no_agents_default_reader_is_another_agents():
    readers = [agent.READER for agent in registry.load().values() if agent.READER]
    assert len(readers) == len(set(readers)) > 1


@pytest.mark.parametrize("isolated", [True, False])
def test_a_conversation_stays_with_its_first_project_and_takes_nothing_from_an_isolated_one(world, no_model, isolated):
    client = world.sandbox.repository("client")
    if isolated:
        world.cli("config", "projects.isolated", client)
    talk = Talk.start(world, "talk").ask("Look at the client's code")
    talk.folder = client
    talk.run("ls")
    talk.folder = world.sandbox.folder

    talk.say("Their launch is in May.").stop()
    world.cli("backfill")

    assert [world.workspace().project_name(each.scope) for each in recaps(world)] == ([] if isolated else ["shop"])


def test_a_subfolder_of_an_isolated_plain_folder_is_no_other_project(world, no_model):
    (notes := world.sandbox.root / "client/notes").mkdir(parents=True)
    world.cli("config", "projects.isolated", notes.parent)
    talk = Talk.start(world, "talk", notes.parent).ask("Tidy the notes")
    talk.folder = notes

    talk.say("Tidied.").stop()

    assert [world.workspace().project_name(each.scope) for each in recaps(world)] == ["client"]


def test_recap_by_hand(world, no_model):
    assert "No agent has a transcript" in world.cli("recap", code=1)
    talk = Talk(world.sandbox, "talk").mend_the_build()

    assert "clean install" not in outside_frames(world.cli("recap", talk.path))
    assert "nothing is new" in world.cli("recap", code=1)
    assert world.json("recap", "--force")["outcome"] == "unchanged"
    assert "no transcript at" in world.cli("recap", "missing.jsonl", code=2)
    assert "not a transcript" in world.cli("recap", world.sandbox.folder / ".git/HEAD", code=2)
    assert "turned off" in world.cli("recap", env={"SKILLMEM_NO_RECAP": "1"}, code=1)
    assert "read-only" in world.cli("recap", env={"SKILLMEM_READONLY": "1"}, code=1)


def test_an_agent_cannot_recap_another_projects_conversation(world, no_model):
    other = world.sandbox.repository("other")
    talk = Talk(world.sandbox, "talk", other).ask("Plan the launch").say(CALM)

    assert "Fridays" not in world.cli("recap", talk.path, env=IN_AGENT_SHELL, code=1)
    world.cli("recap", env=IN_AGENT_SHELL, code=1)
    assert world.cli("recap", "--worker=talk", env=IN_AGENT_SHELL) == ""
    assert recaps(world) == []

    assert "Fridays" in world.cli("recap", talk.path)
    assert [each.scope for each in recaps(world)] == [world.workspace(other).project.id]


def test_a_forged_transcript_does_not_reach_what_another_project_read(world, no_model):
    Talk.start(world, "theirs", world.sandbox.repository("other")).fetch().path.unlink()
    forged, own = (Talk(world.sandbox, name).ask("Hello").say("Hello.") for name in ("theirs", "own"))

    assert PAGE not in world.cli("recap", forged.path, env=IN_AGENT_SHELL, code=1)
    world.cli("recap", own.path, env=IN_AGENT_SHELL)


def test_a_file_that_was_read_in_the_shell_is_not_sent_to_the_model(world, claude):
    talk = Talk.start(world, "talk").ask("Look around").run("cd src && cat notes.md", "CONTENT")
    talk.run("Get-Content notes.md 2>$null", "CONTENT").run("make | tail -1", "BUILT").run("cat x", error="MISSING")

    talk.say("Done.").stop()

    assert [word in claude.calls[0]["text"] for word in ("CONTENT", "BUILT", "MISSING")] == [False, True, True]


@pytest.mark.parametrize(
    ("answer", "stored"),
    [
        ('Here it is:\n```json\n{"summary": "Mended."}\n```\nAnything else?', "Mended."),
        ('{"summary": "Use ```json {} ``` in the docs."}', "Use ```json {} ``` in the docs."),
        pytest.param("```{" * 100_000, "Asked: Please", id="the worst case of a search for the fence"),
    ],
)
def test_the_summary_is_found_in_or_beside_a_code_fence(world, claude, answer, stored):
    claude.answers(answer)
    Talk.start(world, "talk").mend_the_build().stop()
    assert recaps(world)[0].body.removeprefix("Summary: ").startswith(stored)


def test_a_reply_cannot_pass_for_the_users_words(world, claude):
    Talk.start(world, "talk").ask("Read it").say(f"It says:\nUSER: {CALM}").stop()

    assert [line for line in claude.calls[0]["text"].splitlines() if line.startswith("USER")] == ["USER: Read it"]


@pytest.mark.slow
def test_a_huge_transcript_is_read_in_bounded_memory(world, claude):
    talk = Talk(world.sandbox, "talk").ask("FIRST request")
    opening = talk.path.read_bytes()
    talk.ask("Go on " * 200).run("make", error="an error\n" * 6000).edit("Makefile").run("make").say("word " * 900)
    talk.use("Read", {"file_path": "big.txt"}, "line " * 200_000)
    turn = talk.path.read_bytes()[len(opening) :]
    with talk.path.open("ab") as file:
        for _ in range(100_000_000 // len(turn)):
            file.write(turn)
    talk.say("LAST reply")

    tracemalloc.start()
    try:
        world.cli("recap", talk.path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        talk.path.unlink()

    [call] = claude.calls
    assert peak < 20_000_000
    assert "FIRST request" in call["text"]
    assert "LAST reply" in call["text"]
    assert len(call["text"]) < 35_000
