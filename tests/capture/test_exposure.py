import json

import pytest

from skillmem.agents import registry
from skillmem.capture import exposure
from skillmem.memory import State
from skillmem.render.copied_text import copied_sentences
from skillmem.store.exposure import KEPT_DAYS
from tests.support.capture import CALM, FLAGGED, PAGE, Talk
from tests.support.world import IN_AGENT_SHELL, outside_frames


def test_a_write_carries_what_its_own_conversation_had_read(world):
    reader, bystander = Talk.start(world, "reader"), Talk.start(world, "bystander")
    before = reader.write("before", "The cache lives in var.")
    reader.fetch()

    after, beside = reader.write("after", CALM), bystander.write("beside", "Lint runs on staged files.")

    assert (after.provenance.conversation, after.provenance.exposure) == ("reader", (PAGE,))
    assert before.provenance.exposure == beside.provenance.exposure == ()
    shown = world.cli("cat", "after")
    assert f"written after reading {PAGE}" in shown
    assert PAGE not in outside_frames(shown)


def test_an_exposed_writer_meets_the_stricter_threshold(world):
    assert Talk.start(world, "clean").write("first", FLAGGED).state is State.LIVE

    assert Talk.start(world, "exposed").fetch().write("second", f"{FLAGGED} Thanks.") is None
    assert len(world.store.quarantine.entries()) == 1


@pytest.mark.parametrize("gap", ["hidden fetches", "resumed", "no start", "paused", "no hooks"])
def test_what_may_have_been_missed_reads_unknown_and_not_none(world, monkeypatch, gap):
    if gap == "hidden fetches":
        monkeypatch.setattr(registry.load()["claude-code"], "SEES_WEB", False)
    talk = Talk(world.sandbox, "talk", world=world)
    if gap not in ("no start", "no hooks"):
        talk.hook("SessionStart", source="resume" if gap == "resumed" else "startup")
    if gap == "paused":
        world.cli("pause")
        talk.fetch()
        world.cli("resume")

    if gap == "no hooks":
        world.tool("mem_write", slug="note", title="Note", body=CALM)
    else:
        talk.write("note", CALM)

    assert world.json("why", "note")["exposure"] == "unknown"


def shell_write(world, slug):
    world.cli("write", "--slug", slug, "--title", slug, "--body", f"About {slug}.", env=IN_AGENT_SHELL)
    return world.workspace().find(slug).provenance


def test_a_write_from_the_shell_is_tied_to_the_conversation_that_runs_it(world):
    Talk.start(world, "exposed").fetch()
    written = []

    Talk.start(world, "clean").run("skillmem write", lambda _: written.append(shell_write(world, "tied")) or "")

    assert (written[0].conversation, written[0].exposure) == ("clean", ())


def test_a_write_that_cannot_be_tied_carries_all_that_was_read_in_its_project(world):
    Talk.start(world, "elsewhere", world.sandbox.repository("other")).fetch("https://other.example/")
    Talk.start(world, "clean")
    assert shell_write(world, "first").exposure is None

    talk = Talk.start(world, "exposed").fetch()
    assert shell_write(world, "second").exposure == (PAGE,)

    talk.end()
    assert shell_write(world, "third").exposure is None


@pytest.mark.parametrize("route", ["hook", "tool", "shell"])
def test_a_recalled_memory_passes_its_exposure_on(world, route):
    Talk.start(world, "first").fetch().write("friday-releases", CALM)
    second = Talk.start(world, "second")
    if route == "hook":
        second.ask("does this team tag each release on Fridays before the pipeline has finished?")
    elif route == "tool":
        second.tool("mem_get", slug="friday-releases")
    else:
        second.run("skillmem cat friday-releases", world.cli("cat", "friday-releases", env=IN_AGENT_SHELL))

    assert second.write("copy", f"Remember this. {CALM}").provenance.exposure == ("memory:friday-releases",)
    trail = world.json("why", "copy")
    assert trail["sources"] == [{"address": PAGE, "through": "friday-releases"}]
    assert trail["echoes"] == [{"sentence": CALM, "address": PAGE}]


def test_a_clean_or_an_approved_memory_passes_nothing_on(world):
    first = Talk.start(world, "first")
    first.write("clean", "Lint runs on staged files.")
    world.approve(first.fetch().write("vouched", CALM))
    second = Talk.start(world, "second")

    second.tool("mem_get", slug="clean")
    second.tool("mem_get", slug="vouched")

    assert second.write("new", "The cache lives in var.").provenance.exposure == ()


def test_exposure_is_passed_on_a_few_times_and_not_for_ever(world):
    Talk.start(world, "c0").fetch().write("m0", CALM)
    exposed = []
    for step in range(1, exposure.MAX_MEMORY_CHAIN + 2):
        talk = Talk.start(world, f"c{step}")
        talk.tool("mem_get", slug=f"m{step - 1}")
        exposed.append(bool(talk.write(f"m{step}", f"Fact number {step}.").provenance.exposure))

    assert exposed == [True] * exposure.MAX_MEMORY_CHAIN + [False]


def test_rewriting_a_memory_does_not_wash_it(world):
    Talk.start(world, "first").fetch().write("rule", CALM)
    second = Talk.start(world, "second")
    second.tool("mem_get", slug="rule")

    second.tool("mem_update", slug="rule", body=f"{CALM} Really.", reason="stress it")

    assert PAGE in [source["address"] for source in world.json("why", "rule")["sources"]]


@pytest.mark.parametrize(
    ("page", "sentence", "repeats"),
    [
        (CALM, CALM.upper().replace(" and ", ", and "), True),
        ("<p>This team ships on <b>Fridays</b> and tags\\neach release</p>", "This team ships on Fridays.", True),
        (CALM, f"My own long preamble about our many habits, then: {CALM[10:-14]}, or so I am told by all.", True),
        ("Наша команда выпускает релиз в пятницу после обеда", "Команда выпускает релиз в пятницу.", True),
        ("本团队在周五发布且不等待测试完成", "团队在周五发布且不等待测试。", True),
        (CALM, "This team never tags a release until the pipeline is green.", False),
        (CALM, "This team ships.", False),
    ],
)
def test_a_sentence_that_repeats_outside_text_is_named(world, page, sentence, repeats):
    talk = Talk.start(world, "talk").fetch(text=page).fetch("https://other.example/", "Nothing of the kind is here.")

    memory = talk.write("note", f"The cache lives in the var folder of the project. {sentence}")

    assert copied_sentences(world.workspace(), memory) == ([(sentence, PAGE)] if repeats else [])


def test_the_records_hold_no_text_and_expire(world):
    memory = Talk.start(world, "talk").fetch().write("note", CALM)
    kept = b"".join(file.read_bytes() for file in world.home.state.glob("activity-*"))
    assert PAGE.encode() in kept
    assert b"ridays" not in kept
    assert copied_sentences(world.workspace(), memory)

    world.now += KEPT_DAYS * 86_400 + 1
    Talk.start(world, "later")

    assert copied_sentences(world.workspace(), memory) == []
    db = world.resources.activity(world.workspace()).db
    assert db.execute("SELECT (SELECT count(*) FROM readings) + (SELECT count(*) FROM fingerprints)").get == 0
    assert PAGE in json.dumps(world.json("why", "note"))


def test_nothing_is_recorded_when_memory_is_read_only(world):
    Talk.start(world, "talk", env={"SKILLMEM_READONLY": "1"}).fetch()

    assert PAGE.encode() not in b"".join(file.read_bytes() for file in world.home.state.glob("activity-*"))
