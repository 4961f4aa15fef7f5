from skillmem.cli.commands import why
from skillmem.review import preview
from tests.support.capture import CALM, PAGE, Talk
from tests.support.world import IN_AGENT_SHELL, unframed

QUESTION = "does this team tag each release on Fridays before the pipeline has finished?"


def test_why_shows_who_wrote_it_after_what_who_approved_it_and_where_it_went(world):
    memory = Talk.start(world, "writer").fetch().write("friday-releases", CALM)
    Talk.start(world, "early").ask(QUESTION)
    world.approve(memory)
    Talk.start(world, "late").ask(QUESTION)

    shown, trail = world.cli("why", "friday-releases"), world.json("why", "friday-releases")

    assert "origin agent, by claude-code, conversation writer, branch main" in shown
    assert f'"{CALM}": this sentence comes from {PAGE}' in shown
    assert "approved with the key" in shown
    assert "conversation early, at prompt, inside the frame" in shown
    assert "conversation late, at prompt, as approved" in shown
    assert (trail["trusted"], trail["exposure"], trail["sources"][0]["address"]) == (True, "outside", PAGE)
    assert [each["conversation"] for each in trail["injections"]] == ["late", "early"]
    assert f"comes from {PAGE}" in preview.memory(world.workspace(), memory)


def test_an_agent_gets_the_trail_inside_the_frame(world, monkeypatch):
    Talk.start(world, "MARKER-id").fetch("https://a.example/MARKER").write("note", CALM)

    def outputs():
        return [world.cli("why", "note", *flags, env=IN_AGENT_SHELL) for flags in ([], ["--json"])]

    assert all("MARKER" in output and "Fridays" in output for output in outputs())
    assert not any(word in unframed(outputs()) for word in ("MARKER", "Fridays"))
    monkeypatch.setattr(why, "frame", str)
    assert "MARKER" in unframed(outputs())


def test_an_agent_learns_nothing_of_other_projects(world):
    other = world.sandbox.repository("other")
    elsewhere = Talk.start(world, "elsewhere", other).fetch()
    elsewhere.write("private", "The client is called Acme.")
    world.add("friday-releases", CALM, everywhere=True)
    elsewhere.ask(QUESTION)

    assert "elsewhere" in world.cli("why", "friday-releases")
    assert "elsewhere" not in world.cli("why", "friday-releases", env=IN_AGENT_SHELL)
    world.cli("why", "private", env=IN_AGENT_SHELL, code=1)
    world.cli("why", "private", "--project", "other", env=IN_AGENT_SHELL, code=1)
    assert PAGE in world.cli("why", "private", "--project", "other")


def test_an_address_cannot_command_the_terminal(world):
    Talk.start(world, "talk").fetch("https://a.example/\x1b[2Jx").write("note", CALM)

    assert "https://a.example/<U+001B>[2Jx" in world.cli("why", "note")
