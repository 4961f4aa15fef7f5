import subprocess
import time

import pytest

from skillmem.exchange.importing import destinations, importer, report
from skillmem.exchange.importing.detect import open_sources
from skillmem.lifecycle import evidence
from skillmem.memory import GLOBAL, State
from tests.support.exchange import POISON, fill, lines, note, snapshot, stored, totals
from tests.support.sandbox import BIN
from tests.support.world import IN_AGENT_SHELL, OWNER, unframed


@pytest.fixture
def bring(world, tmp_path):
    def bring(*records, file="notes.jsonl", flags=(), **options):
        return world.json("import", lines(tmp_path / file, *records), *flags, **options)

    return bring


def test_repeating_an_import_changes_nothing(world, bring):
    records = note("a", "One."), note("a", "Two."), note("a", "Two."), note("held", POISON)
    assert totals(bring(*records)) == (2, 1, 1, 0)
    before = stored(world)
    assert totals(bring(*records)) == (0, 3, 1, 0)
    assert stored(world) == before
    assert len(world.store.quarantine.entries()) == 1


def test_a_change_in_the_source_is_followed_and_the_old_text_kept(world, bring):
    bring(note("a", "One."))
    assert bring(note("a", "Two."))["updated"] == 1
    memory = stored(world)["a"]
    assert [memory.body, world.store.memories.history(memory)[0].content.body] == ["Two.", "One."]


def test_a_change_to_an_approved_memory_waits(world, bring):
    bring(note("a", "One."))
    memory = world.approve(stored(world)["a"])
    assert bring(note("a", "Two."))["proposed"] == 1
    assert (world.get(memory).body, world.approved(memory)) == ("One.", True)


def test_an_edit_made_here_is_never_overwritten(world, bring):
    bring(note("a", "One."))
    world.edit(stored(world)["a"], OWNER, body="Mine.")
    assert totals(bring(note("a", "One."))) == (0, 1, 0, 0)
    assert bring(note("a", "Two."))["proposed"] == bring(note("a", "Two."))["proposed"] == 1
    assert bring(note("a", POISON))["quarantined"] == 1
    assert stored(world)["a"].body == "Mine."
    assert [proposal.content.body for proposal in world.store.proposals.waiting()] == ["Two."]


def test_a_revert_made_here_stays(world, bring):
    bring(note("a", "One."))
    bring(note("a", "Two."))
    world.cli("revert", "a")
    bring(note("a", "Two."))
    assert stored(world)["a"].body == "One."


@pytest.mark.parametrize("guarded", [True, False])
def test_two_sources_may_share_a_slug(world, bring, monkeypatch, guarded):
    if not guarded:
        monkeypatch.setattr(importer, "compare_with_stored", lambda *arguments: importer.Divergence.CHANGED_THERE)
    world.add("a", "Mine.", everywhere=True)
    for _ in range(2):
        bring(note("a", "One."), file="one/notes.jsonl")
        bring(note("a", "Two."), file="two/notes.jsonl")
    assert sorted(memory.body for memory in stored(world).values()) == (
        ["Mine.", "One.", "Two."] if guarded else ["Two."]
    )


def test_what_was_removed_here_stays_removed(world, bring):
    bring(note("a", "One."))
    world.cli("rm", "a")
    assert totals(bring(note("a", "One."))) == totals(bring(note("a", "Two."))) == (0, 0, 0, 1)
    assert stored(world)["a"].state is State.RETIRED


def test_a_dry_run_gives_the_same_account_and_changes_nothing(world, bring):
    records = note("a", "One.", project="web"), note("held", POISON)
    dry = bring(*records, flags=["--dry-run"])
    assert (stored(world), world.store.projects.all(), world.store.journal.head()[0]) == ({}, [], 0)
    assert totals(dry) == totals(bring(*records)) == (1, 0, 1, 0)


def test_a_dry_run_leaves_no_mark_in_the_repository(world, bring):
    before = snapshot(world.sandbox.folder)
    for env in ({}, IN_AGENT_SHELL):
        assert bring(note("a", "One.", project="shop"), flags=["--dry-run"], env=env)["imported"] == 1
    assert snapshot(world.sandbox.folder) == before


def test_many_records_with_one_slug_take_linear_time(world, bring, monkeypatch):
    tried, suffixed = [], importer.suffixed
    monkeypatch.setattr(importer, "suffixed", lambda *arguments: tried.append(1) or suffixed(*arguments))
    records = [note("same", f"Text {number}.") for number in range(30)]
    assert (totals(bring(*records)), len(tried) <= 60) == ((30, 0, 0, 0), True)
    assert totals(bring(*records)) == (0, 30, 0, 0)


def test_a_dry_run_makes_no_store(world, bring, tmp_path):
    assert bring(note("a", "One."), flags=["--dry-run"], env={"SKILLMEM_HOME": str(tmp_path / "new")})["imported"] == 1
    assert not (tmp_path / "new").exists()


def test_an_interrupted_import_can_be_run_again(world, tmp_path, monkeypatch):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(importer, "_BATCH", 1)
    path = lines(tmp_path / "n.jsonl", *(note(f"n{number}", f"Text {number}.") for number in range(5)))
    with pytest.raises(KeyboardInterrupt):
        importer.Importer(world.workspace()).take(*open_sources(path, world.home, {}), interrupt)
    assert totals(world.json("import", path)) == (3, 2, 0, 0)
    world.cli("verify")


@pytest.mark.slow
def test_others_write_during_an_import_and_killing_it_loses_nothing(world, sandbox, tmp_path):
    path = lines(
        tmp_path / "n.jsonl", *(note(f"n{number}", f"Service {number} is slow. " * 9) for number in range(30_000))
    )
    with subprocess.Popen([BIN / "skillmem", "import", path], env=sandbox.env, cwd=sandbox.folder) as child:
        while not world.store.journal.head()[0] and child.poll() is None:
            time.sleep(0.05)
        world.add("mine", "Written meanwhile.", compare=False)
        assert child.poll() is None
        child.kill()
    kept = len(stored(world)) - 1
    assert 0 < kept < 30_000
    world.cli("verify")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[: kept + 5]))
    assert totals(world.json("import", path)) == (5, kept, 0, 0)


def test_an_old_note_is_not_archived_on_arrival(world, bring):
    for _ in range(100):
        world.now += evidence.DAY
        evidence.note_activity(world.store, GLOBAL)
    bring(note("old", "Text.", created_at="2020-01-31"))
    memory = stored(world)["old"]
    assert (memory.created_at, world.workspace().standing(memory).injectable) == (1580428800, True)


def test_the_flags_overrule_the_sources_project(world, bring):
    bring(note("a", "One.", project="web"), flags=["--global"])
    bring(note("b", "Two.", project="web"), flags=["--project", "shop"])
    assert (stored(world)["a"].scope, stored(world)["b"].scope) == (GLOBAL, world.workspace().project.id)


def test_an_agent_imports_into_its_own_project_and_the_globals_alone(world, bring):
    records = note("a", "One."), note("b", "Two.", project="shop"), note("c", "Three.", project="web")
    assert totals(bring(*records, env=IN_AGENT_SHELL, code=1)) == (2, 0, 0, 1)
    assert [project.name for project in world.store.projects.all()] == ["shop"]
    assert totals(bring(*records)) == (1, 2, 0, 0)


@pytest.mark.parametrize("guarded", [True, False])
def test_nothing_leaves_an_isolated_folder(world, bring, monkeypatch, guarded):
    folder = world.sandbox.folder
    fill(world.home.config, {"config.toml": f"[projects]\nisolated = ['{folder}']\n"})
    if not guarded:
        monkeypatch.setattr(destinations.Destinations, "of", lambda *arguments: GLOBAL)
    bring(note("by-agent", "One."), env=IN_AGENT_SHELL)
    bring(note("from-there", "Two."), file=folder / "n.jsonl", folder=world.sandbox.user)
    assert [memory.scope != GLOBAL for memory in stored(world).values()] == [guarded] * 2
    assert "cannot write there" in world.cli("import", folder / "n.jsonl", "--global", env=IN_AGENT_SHELL, code=1)


@pytest.mark.parametrize("guarded", [True, False])
@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_an_agent_is_shown_no_file_name_outside_the_frame(world, tmp_path, monkeypatch, flags, guarded):
    files = {
        "a MARKER.md": POISON,
        "b MARKER.md": b"\xff\xfe\xfd",
        "c MARKER.txt": "x",
        "d MARKER.md": "---\nMARKER: [\n---\nx",
    }
    vault = fill(tmp_path / "vault", files)
    before = snapshot(vault)
    if not guarded:
        monkeypatch.setattr(report, "frame", str)
        monkeypatch.setattr("skillmem.cli.importing.frame", str)
    shown = world.cli("import", vault, *flags, env=IN_AGENT_SHELL, code=1)
    assert "MARKER" in shown
    assert ("MARKER" in unframed(shown)) is not guarded
    assert snapshot(vault) == before
