"""Renaming a note's file or folder does not leave its old text behind."""

import shutil

import pytest

from skillmem.store.memories import Selection

OLD, NEW = "# Failover\nPromote the replica by hand.", "# Failover\nRun patronictl switchover."
BACKUP = "# Backup\nDump the database every night and keep thirty copies."


@pytest.fixture
def notes(world, tmp_path):
    (tmp_path / "notes/ops").mkdir(parents=True)
    (tmp_path / "notes/ops/failover.md").write_text(OLD)
    (tmp_path / "notes/ops/backup.md").write_text(BACKUP)
    world.cli("import", tmp_path / "notes")
    return tmp_path / "notes"


def bodies(world):
    return sorted(memory.body for memory in world.store.memories.select(Selection()))


@pytest.mark.parametrize("renamed", ["folder", "subfolder", "both"])
def test_a_note_edited_after_a_rename_is_updated(world, notes, renamed):
    if renamed != "subfolder":
        notes = notes.rename(notes.with_name("wiki"))
    inner = notes / "ops" if renamed == "folder" else (notes / "ops").rename(notes / "runbooks")
    (inner / "failover.md").write_text(NEW)
    assert world.json("import", notes)["updated"] == 1
    assert world.json("import", notes)["unchanged"] == 2
    assert bodies(world) == [BACKUP, NEW]


def test_a_renamed_file_is_known_by_its_words(world, notes):
    (notes / "ops/backup.md").unlink()
    (notes / "dumps.md").write_text(edited := BACKUP.replace("thirty", "sixty"))
    world.cli("import", notes)
    assert bodies(world) == [edited, OLD]


def test_a_copy_is_another_source(world, notes):
    copy = shutil.copytree(notes, notes.with_name("copy"))
    (copy / "ops/failover.md").write_text(NEW)
    world.cli("import", copy)
    assert bodies(world) == [BACKUP, OLD, NEW]


def test_another_folder_with_one_file_name_in_common_replaces_nothing(world, notes):
    shutil.rmtree(notes)
    (other := notes.with_name("other") / "ops").mkdir(parents=True)
    (other / "backup.md").write_text("# Phone\nPlug it in.")
    world.cli("import", other.parent)
    assert len(bodies(world)) == 3


@pytest.mark.parametrize(
    ("text", "encoding"), [("# Café\nThe “naïve” résumé costs €5.", "cp1252"), ("# Заметка\nНе трогай базу.", "cp1251")]
)
def test_a_note_saved_in_a_windows_code_page_reads_the_same(world, tmp_path, text, encoding):
    (tmp_path / "note.md").write_bytes(text.encode(encoding))
    world.cli("import", tmp_path / "note.md")
    assert bodies(world) == [text]


@pytest.mark.parametrize(("form", "name"), [("jsonl", "all.jsonl"), ("obsidian", "vault"), ("skills", "skills")])
def test_deny_patterns_survive_an_export(world, tmp_path, form, name):
    rule = world.rule("no-push", "Never push.", deny=("git push * {a,b}",), deny_edit=("*.lock",))
    world.cli("export", tmp_path / name, "--format", form)
    assert world.json("import", tmp_path / name, "--project", "other")["imported"] == 1
    copy = next(each for each in world.store.memories.select(Selection()) if each.id != rule.id)
    assert (copy.deny, copy.deny_edit) == (rule.deny, rule.deny_edit)
