from contextlib import closing

import pytest

from skillmem.recall import index
from skillmem.recall.vector_updates import status
from skillmem.recall.vectors import Vectors
from skillmem.recovery import repair
from skillmem.store.database import Damaged, sidecar_files


def test_an_edit_and_a_retirement_hold_at_once(shelf):
    shelf.add("a", "Kiln", "porcelain")
    memory = shelf.add("a", "Kiln", "stoneware")
    assert (shelf.search("porcelain"), shelf.search("stoneware")) == ([], ["a"])
    shelf.retire(memory)
    assert shelf.search("stoneware") == []


def test_updates_leave_what_a_rebuild_makes(shelf):
    shelf.add("a", "Первая", "слово " * 900)
    shelf.retire(shelf.add("b", "Second", "see src/a.py"))
    shelf.add("a", "First", "word " * 500)
    before = index.ensure(shelf.store)
    shelf.store.db.execute("INSERT INTO recall_words (recall_words, rank) VALUES ('integrity-check', 1)")
    assert index.rebuild(shelf.store) == 1
    assert index.ensure(shelf.store)[3:] == before[3:]


@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE recall_words",
        "DROP TABLE recall_files",
        "UPDATE recall_totals SET version = 0",
        "ALTER TABLE recall_totals DROP COLUMN terms",
        "ALTER TABLE recall_passages DROP COLUMN terms",
        "DELETE FROM recall_words_data WHERE id > 10",
        "UPDATE recall_words_data SET block = x'ffffffffffffffff'",
        "DROP TABLE recall_words_docsize",
    ],
)
def test_a_missing_old_or_damaged_index_is_built_again_by_a_hook(world, damage):
    world.add("kiln", "Fire the porcelain kiln slowly.")
    world.store.db.execute(damage)
    assert "[kiln]" in world.prompt("fire the porcelain kiln")
    assert world.json("verify")["ok"]


@pytest.mark.parametrize("damage", ["DROP TABLE recall_words_config", "a torn page"])
def test_an_index_past_rebuilding_is_named_and_repair_loses_nothing(world, damage):
    world.add("kiln", "Fire the porcelain kiln slowly.")
    db = world.store.db
    start = db.execute("SELECT rootpage - 1 FROM sqlite_schema WHERE name = 'recall_passages'").get
    start *= db.pragma("page_size")
    if damage != "a torn page":
        db.execute(damage)
    world.close()
    if damage == "a torn page":
        with world.home.store.open("r+b") as file:
            file.seek(start)
            file.write(b"\xff" * 100)
    assert "`skillmem repair`" in world.hook("UserPromptSubmit", prompt="fire the porcelain kiln")["systemMessage"]
    assert repair(world.home).memories == 1
    assert "[kiln]" in world.prompt("fire the porcelain kiln")


@pytest.mark.parametrize("table", ["recall_memories", "recall_passages", "recall_words"])
def test_rows_that_the_index_has_lost_are_put_back_by_doctor(world, table):
    world.add("kiln", "Fire the porcelain kiln slowly.")
    world.store.db.execute(f"DELETE FROM {table}")
    status(world.store, world.home, semantic=False)
    assert "[kiln]" in world.prompt("fire the porcelain kiln")


def test_a_hook_names_a_rebuild_that_it_has_no_time_for_and_a_search_does_it(world, monkeypatch):
    world.add("kiln", "Fire the porcelain kiln slowly.")
    world.store.db.execute("UPDATE recall_totals SET version = 0")
    monkeypatch.setattr(index, "_HOOK_INDEX_CHARS", 500)
    assert "Run `skillmem reindex`" in world.hook("UserPromptSubmit", prompt="fire the kiln")["systemMessage"]
    assert world.json("search", "kiln")["count"] == 1
    assert "[kiln]" in world.prompt("fire the porcelain kiln")


def test_a_rebuild_that_does_not_take_says_so_and_is_not_tried_forever(shelf, monkeypatch):
    monkeypatch.setattr(index, "_totals", lambda store: None)
    with pytest.raises(Damaged, match="skillmem repair"):
        index.ensure(shelf.store)


def test_a_rebuild_that_is_cut_short_leaves_the_old_index(shelf, monkeypatch):
    shelf.add("a", "Kiln", "porcelain")
    before = index.ensure(shelf.store)
    monkeypatch.setattr(index, "_add", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        index.rebuild(shelf.store)
    assert (index.ensure(shelf.store), shelf.search("porcelain")) == (before, ["a"])


@pytest.mark.parametrize("purged", [True, False])
def test_only_a_purge_takes_a_removed_word_out_of_the_bytes(shelf, purged):
    memory = shelf.add("a", "Kiln", "zqxjvk")
    shelf.add("b", "Other", "porcelain")
    with shelf.store.transaction():
        index.remove(shelf.store, memory.id)
        shelf.store.memories.delete(memory)
    if purged:
        index.purge(shelf.store)
    shelf.store.db.execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    held = b"".join(path.read_bytes() for path in (shelf.home.store, *sidecar_files(shelf.home.store)) if path.exists())
    assert (b"zqxjvk" not in held) is purged
    assert shelf.search("porcelain") == ["b"]


def test_deleted_vectors_are_overwritten_on_disk(tmp_path):
    with closing(Vectors(tmp_path / "vectors.db", 1)) as vectors:
        assert vectors.db.pragma("secure_delete") == 1
