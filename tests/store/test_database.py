import shutil
import sys
from types import SimpleNamespace

import apsw
import pytest

from skillmem.errors import Broken
from skillmem.store import Store, database, schema
from skillmem.store.database import Busy, Damaged, Foreign, NoStore, explain
from tests.support.sandbox import is_private

ADD_COLUMN = "ALTER TABLE memories ADD COLUMN later TEXT; UPDATE memories SET later = slug;"


def test_a_new_store_is_private_and_in_wal_mode(world):
    assert is_private(world.home.store)
    assert is_private(world.home.data)
    assert world.store.db.pragma("journal_mode") == "wal"


def test_opening_creates_nothing_unless_asked(sandbox):
    with pytest.raises(NoStore, match="skillmem init"):
        Store.open(sandbox.home)
    assert not sandbox.home.data.exists()


def test_a_migration_keeps_every_row_and_takes_a_backup_first(world, monkeypatch):
    for number in range(30):
        world.add(f"note-{number}", "The same body", title=f"Note {number}", compare=False)
    monkeypatch.setattr(schema, "STEPS", [*schema.STEPS, ADD_COLUMN])

    with Store.open(world.home) as store:
        assert store.db.execute("SELECT count(later) FROM memories").get == 30
        assert schema.version(store.db) == len(schema.STEPS)

    [backup] = world.home.backups.glob("format-*.db")
    before = apsw.Connection(str(backup))
    assert (schema.version(before), before.execute("SELECT count(*) FROM memories").get) == (len(schema.STEPS) - 1, 30)
    assert world.store.outdated()


def test_a_migration_that_fails_midway_changes_nothing(world, monkeypatch):
    world.add("note", "Kept")
    with monkeypatch.context() as patch:
        patch.setattr(schema, "STEPS", [*schema.STEPS, ADD_COLUMN, "DELETE FROM memories; SELECT no_such_column;"])
        with pytest.raises(Broken):
            Store.open(world.home)

    with Store.open(world.home) as store:
        assert store.db.execute("SELECT body FROM memories").get == "Kept"
        assert "later" not in store.db.execute("SELECT sql FROM sqlite_schema WHERE name = 'memories'").get


def test_a_store_from_a_newer_release_is_refused(world):
    world.store.db.pragma("user_version", len(schema.STEPS) + 1)
    with pytest.raises(Broken, match="newer skillmem"):
        Store.open(world.home)


def test_another_programs_database_is_never_written(sandbox):
    path = sandbox.root / "memory.db"
    other = apsw.Connection(str(path))
    other.execute("PRAGMA journal_mode = wal; CREATE TABLE memory_items (slug)").fetchall()
    other.close()
    before = path.read_bytes()
    sandbox.env["SKILLMEM_DB"] = str(path)

    with pytest.raises(Foreign, match="skillmem import"):
        Store.open(sandbox.home, create=True)

    assert path.read_bytes() == before
    assert list(sandbox.root.glob("memory.db?*")) == []


@pytest.mark.parametrize(("harm", "words"), [("unlink", "is missing"), ("empty", "has been emptied")])
def test_a_lost_store_is_reported_and_not_replaced(world, harm, words):
    world.add("note", "Worth keeping")
    world.close()
    world.home.store.unlink() if harm == "unlink" else world.home.store.write_bytes(b"")

    with pytest.raises(Damaged, match=words):
        Store.open(world.home, create=True)


def test_a_data_folder_that_has_vanished_is_reported_until_the_user_restores_or_starts_again(world, tmp_path):
    world.cli("init", "--no-agents")
    world.add("note", "Worth keeping")
    world.cli("backup", tmp_path / "all.zip")
    world.close()
    for cure, memories in ((["restore", tmp_path / "all.zip"], 1), (["init", "--no-agents"], 0)):
        shutil.rmtree(world.home.data)
        assert "is missing" in world.tool("mem_write", slug="a", title="A", body="B", error=True)["error"]
        assert "is missing" in world.cli("ls", code=1)
        assert "mounted" in world.cli("repair", code=1)
        assert not world.home.data.exists()
        world.cli(*cure)
        assert world.json("verify")["memories"] == memories


@pytest.mark.posix
def test_on_a_network_mount_wal_is_off_and_doctor_warns(world, tmp_path, monkeypatch):
    world.add("note", "Kept")
    world.close()
    table = tmp_path / "mounts"
    table.write_text(f"/dev/sda1 / ext4 rw 0 0\nserver:/home {world.home.user} nfs4 rw 0 0\n")
    monkeypatch.setattr(database, "MOUNT_TABLE", table)

    with Store.open(world.home) as store:
        assert store.db.pragma("journal_mode") == "delete"
    assert "shared file system (nfs4)" in world.cli("doctor")


def test_a_lock_that_outlasts_our_patience_is_named(world):
    other = Store.open(world.home, timeout=0.01)
    with other, world.store.transaction(), pytest.raises(Busy, match="locked"), other.transaction():
        pass


def test_a_full_disk_loses_nothing_and_says_so(world):
    kept = world.add("kept", "Saved before the disk filled")
    world.store.db.pragma("max_page_count", world.store.db.pragma("page_count"))

    with pytest.raises(Broken, match="is full"):
        world.add("large", "many words " * 20_000)

    assert world.get(kept).body == kept.body
    assert world.json("verify")["memories"] == 1


@pytest.mark.parametrize(("free", "words"), [(0, "is full"), (10**9, "permissions")])
def test_an_io_error_is_put_down_to_a_full_disk_when_it_is_one(tmp_path, monkeypatch, free, words):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=free))
    assert words in str(explain(apsw.IOError(), tmp_path / "store.db"))


@pytest.mark.slow
def test_eight_processes_that_open_a_new_store_together_lose_no_write(sandbox):
    from concurrent.futures import ThreadPoolExecutor

    script = """if True:
        import sys, skillmem
        with skillmem.Client("writer") as memory:
            for n in range(100):
                memory.write(f"w{sys.argv[1]}-{n}", title=f"w{sys.argv[1]}n{n}", body=f"x{sys.argv[1]}y{n}")
    """
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: sandbox.program(sys.executable, "-c", script, n, code=0), range(8)))

    assert sandbox.json("ls")["count"] == 800
    assert sandbox.json("project", "ls")["count"] == 1
    assert sandbox.json("verify")["ok"]


@pytest.mark.posix
@pytest.mark.parametrize("left_a_wal", [False, True])
def test_reading_needs_no_free_space(sandbox, left_a_wal):
    script = """if True:
        import os, resource, sys, skillmem
        from skillmem.errors import Broken
        if sys.argv[1] == "read":
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))  # no file can grow
        with skillmem.Client("writer") as memory:
            if sys.argv[1] == "read":
                print(memory.recall("fuser"))
            try:
                memory.write(sys.argv[1], title="Free a busy port", body=f"Run fuser on it, {sys.argv[1]}.")
            except Broken:
                print("not saved")
            if sys.argv[1] == "killed":
                os._exit(0)
    """
    sandbox.program(sys.executable, "-c", script, "killed" if left_a_wal else "closed", code=0)
    sandbox.home.store.with_name("store.db-shm").unlink(missing_ok=True)
    assert sandbox.home.store.with_name("store.db-wal").exists() == left_a_wal

    said = sandbox.program(sys.executable, "-B", "-c", script, "read", code=0).stdout

    assert "Run fuser on it" in said
    assert "not saved" in said
    assert sandbox.json("verify")["memories"] == 1
