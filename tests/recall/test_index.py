import pytest

from skillmem.recall import index
from skillmem.store.database import companions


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
    "damage", ["DROP TABLE recall_words", "DROP TABLE recall_files", "UPDATE recall_totals SET version = 0"]
)
def test_a_missing_or_old_index_is_built_again(shelf, damage):
    shelf.add("a", "Kiln", "porcelain")
    shelf.store.db.execute(damage)
    assert shelf.search("porcelain") == ["a"]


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
    held = b"".join(path.read_bytes() for path in (shelf.home.store, *companions(shelf.home.store)) if path.exists())
    assert (b"zqxjvk" not in held) is purged
    assert shelf.search("porcelain") == ["b"]
