import random
import sys
import time
from contextlib import closing

import apsw
import pytest

from skillmem.lifecycle.evidence import DAY
from skillmem.review import decisions
from skillmem.store import backups, schema
from skillmem.store.salvage import PAGE_BYTES, TABLES, salvage
from skillmem.write import erasing
from tests.support.sandbox import Sandbox, is_private
from tests.support.world import OWNER, World, outside_frames

LONG = "A long runbook. " + " ".join(f"step{number}" for number in range(4000))


@pytest.fixture
def filled(world):
    world.rule("pnpm", "We use pnpm.", everywhere=True)
    world.edit(world.add("runbook", "First draft", side_files={"a.bin": bytes(range(256)) * 40}), body=LONG)
    for number in range(40):
        world.add(f"note-{number}", f"Note number {number}. " * 30, compare=False)
    return world


@pytest.fixture
def laptop(tmp_path):
    other = World(Sandbox(tmp_path / "laptop"))
    yield other
    other.close()


def is_whole(world):
    verdict = world.json("verify")
    assert (verdict["memories"], verdict["approved"]) == (42, 1)
    assert "We use pnpm." in outside_frames(world.context("SessionStart"))
    assert "First draft" in world.cli("cat", "runbook", "--history", "--project", "shop")
    assert world.json("search", "step3999", "--project", "shop")["results"][0]["slug"] == "runbook"
    return True


def test_a_backup_keeps_approvals_and_history_on_a_new_laptop(filled, laptop, tmp_path):
    filled.cli("backup", tmp_path / "all.zip")
    assert is_private(tmp_path / "all.zip")
    laptop.cli("restore", tmp_path / "all.zip")
    assert is_whole(laptop)


def test_a_restore_keeps_what_it_replaces_and_revives_no_withdrawn_approval(filled, tmp_path):
    filled.cli("backup", tmp_path / "all.zip")
    decisions.untrust(filled.workspace(), filled.workspace().find("pnpm"), OWNER.owner)
    filled.add("later", "Written after the backup")
    filled.prompt("a hook has the store open")

    done = filled.json("restore", tmp_path / "all.zip")

    assert (done["memories"], done["approved"], filled.json("verify")["ok"]) == (42, 0, True)
    assert filled.context("SessionStart") == ""
    assert filled.json("restore", done["kept"])["memories"] == 43


def test_a_backup_cannot_bring_its_own_key_to_a_machine_that_has_one(filled, laptop, tmp_path):
    filled.cli("backup", tmp_path / "all.zip")
    laptop.rule("mine", "My own rule.")
    assert "skillmem keys accept" in laptop.cli("restore", tmp_path / "all.zip")
    assert laptop.context("SessionStart") == ""


@pytest.mark.parametrize("data", [b"", b"plain text", b"PK\x05\x06" + bytes(18), b"SQLite format 3\0" + bytes(5000)])
def test_a_file_that_is_no_backup_changes_nothing(filled, tmp_path, data):
    (tmp_path / "bad").write_bytes(data)
    assert "Nothing was changed" in filled.cli("restore", tmp_path / "bad", code=2)
    assert is_whole(filled)


def test_backup_does_not_overwrite_another_file(world, tmp_path):
    (tmp_path / "thesis.txt").write_text("Chapter 1")
    assert "left alone" in world.cli("backup", tmp_path / "thesis.txt", code=1)
    assert (tmp_path / "thesis.txt").read_text() == "Chapter 1"


def test_daily_backups_rotate_even_when_the_clock_jumps(world):
    world.add("note", "Worth keeping")
    for days in (1, 0, 1, 1, 1, 5000, -5000, 1):
        world.now += days * DAY
        backups.daily(world.store, keep=3)
        assert backups.new_path(world.store, "daily").exists()
    kept = backups.existing(world.home, world.now)
    assert len(kept) == 3
    assert max(kept) == kept[0] == backups.new_path(world.store, "daily"), "the one from the future has gone"


def test_repair_prefers_the_last_backup_to_one_that_a_wrong_clock_dated_ahead(filled):
    filled.now = time.time() + 5000 * DAY
    backups.daily(filled.store, keep=3)
    filled.now = time.time()
    filled.add("later", "Written once the clock was right")
    backups.daily(filled.store, keep=3)
    filled.close()
    filled.home.store.unlink()
    assert filled.json("repair")["memories"] == 43


def test_a_new_laptop_gets_the_settings_that_it_lacks_but_never_an_address_to_send_to(filled, laptop, tmp_path):
    for key, value in {"recall.budget": 900, "recall.memories": 5, "recap.endpoint": "http://models.example"}.items():
        filled.cli("config", key, value)
    filled.cli("backup", tmp_path / "all.zip")
    laptop.cli("config", "recall.memories", 1)

    done = laptop.json("restore", tmp_path / "all.zip")

    assert (done["settings_taken"], done["settings_left"]) == (["recall.budget"], ["recall.memories", "recap.endpoint"])
    assert [laptop.json("config")[key] for key in ("recall.budget", "recall.memories", "recap.endpoint")] == [
        900,
        1,
        "",
    ]


@pytest.mark.parametrize("guarded", [True, False], ids=["guard", "control"])
def test_a_project_stays_isolated_in_a_home_with_another_path(world, laptop, tmp_path, monkeypatch, guarded):
    (folder := world.home.user / "clients" / "acme").mkdir(parents=True)
    world.cli("config", "projects.isolated", "~/clients/*")
    world.add("merger", "Acme will buy Foo.", folder=folder)
    world.cli("backup", tmp_path / "all.zip")
    laptop.rule("mine", "This machine is in use.")
    if not guarded:
        monkeypatch.setattr(backups, "isolated_in", lambda home: [])

    laptop.cli("restore", tmp_path / "all.zip")

    assert ("merger" not in laptop.cli("ls", "--all-projects")) is guarded
    assert "~/clients/*" in laptop.json("config")["projects.isolated"]


def test_one_damaged_row_does_not_cost_a_whole_backup(filled, laptop, tmp_path):
    filled.store.db.execute("UPDATE history SET provenance = '{'")
    filled.cli("backup", tmp_path / "all.zip")
    done = laptop.json("restore", tmp_path / "all.zip")
    assert (done["memories"], done["problems"], laptop.json("verify")["ok"]) == (42, 1, True)


def test_repair_does_not_bring_a_forgotten_project_back_from_a_backup(filled):
    backups.daily(filled.store, keep=1)
    erasing.forget(filled.workspace(), filled.workspace().project, OWNER)
    filled.close()
    filled.home.store.write_bytes(HARM["header"](filled.home.store.read_bytes()))
    assert (filled.json("repair")["memories"], filled.json("project", "ls")["count"]) == (1, 0)


def test_repair_of_one_row_keeps_the_conflicts_that_wait(filled):
    filled.add("always", "Always run the linter before you commit.")
    filled.add("never", "Never run the linter before you commit.")
    before = filled.json("review")
    filled.store.db.execute("UPDATE history SET content = '{'")
    filled.close()
    assert filled.json("repair")["kept"]
    assert filled.json("review") == before
    assert "conflict" in str(before)


def test_repair_leaves_alone_a_file_that_never_was_a_store(world, tmp_path):
    (thesis := tmp_path / "thesis.txt").write_text("Chapter 1\n" * 100)
    assert "left alone" in world.cli("--db", thesis, "repair", code=1)
    assert thesis.read_text() == "Chapter 1\n" * 100


def overwrite(data, at, size):
    return data[:at] + random.Random(1).randbytes(size) + data[at + size :]


HARM = {
    "header": lambda data: overwrite(data, 0, 100),
    "application id": lambda data: overwrite(data, 68, 4),
    "schema page": lambda data: overwrite(data, 0, PAGE_BYTES),
    "middle pages": lambda data: overwrite(data, len(data) // PAGE_BYTES // 2 * PAGE_BYTES, 12 * PAGE_BYTES),
    "cut off": lambda data: data[: len(data) * 2 // 3],
    "emptied": lambda data: b"",
    # SQLite's own check passes these.
    "a bit of an earlier text": lambda data: data.replace(b'"title": "First draft"', b'"tihle": "First draft"'),
    "a bit of a column's name": lambda data: data.replace(b"written_at INTEGER", b"writtem_at INTEGER"),
    "a bit that is not UTF-8": lambda data: data.replace(b'"title": "First draft"', b'"title": "First \xe4raft"'),
}


@pytest.mark.parametrize("harm", HARM)
def test_repair_saves_everything_from_the_file_and_the_last_backup(filled, harm):
    backups.daily(filled.store, keep=1)
    filled.close()
    filled.home.store.write_bytes(damaged := HARM[harm](filled.home.store.read_bytes()))
    if not harm.startswith(("middle", "a bit of a column")):
        assert "skillmem repair" in filled.cli("doctor", code=1)

    done = filled.json("repair")

    assert is_whole(filled)
    with open(done["kept"], "rb") as kept:
        assert kept.read() == damaged


def test_repair_goes_round_an_index_that_cannot_be_dropped(filled):
    filled.store.db.execute("UPDATE recall_words_config SET v = 99 WHERE k = 'version'")
    filled.close()
    filled.cli("repair")
    assert is_whole(filled)


def test_salvage_reads_every_row_from_the_pages_and_the_wal(filled, laptop, tmp_path):
    for suffix in ("", "-wal"):  # by another process: closing the file here would drop our locks
        copy = "import shutil, sys; shutil.copyfile(*sys.argv[1:])"
        filled.sandbox.program(
            sys.executable, "-c", copy, f"{filled.home.store}{suffix}", tmp_path / f"copy.db{suffix}", code=0
        )
    assert (tmp_path / "copy.db-wal").stat().st_size

    with laptop.store.transaction():
        salvage(tmp_path / "copy.db", laptop.store.db)

    for table in TABLES[1:]:
        assert set(laptop.store.db.execute(f"SELECT * FROM {table}")) == set(
            filled.store.db.execute(f"SELECT * FROM {table}")
        )


def test_repair_accepts_what_was_changed_outside_and_approves_none_of_it(filled):
    filled.store.db.execute(
        "UPDATE memories SET body = 'We use npm.' WHERE slug = 'pnpm'; DELETE FROM journal WHERE seq = 5"
    )
    filled.cli("verify", code=1)
    done = filled.json("repair")
    assert (done["problems"] > 0, done["approved"], filled.json("verify")["ok"]) == (True, 0, True)


def test_repair_does_not_bring_an_erased_memory_back_from_a_backup(filled):
    backups.daily(filled.store, keep=1)
    filled.cli("rm", "note-3", "--erase")
    filled.close()
    filled.home.store.write_bytes(HARM["header"](filled.home.store.read_bytes()))
    assert filled.json("repair")["memories"] == 41


def test_an_erasure_that_is_cut_short_says_so_and_repair_finishes_it(filled, monkeypatch):
    def holds_the_word():
        probe = "import glob, sys; print(any(b'zebrafish' in open(f, 'rb').read() for f in glob.glob(sys.argv[1])))"
        return filled.sandbox.program(sys.executable, "-c", probe, filled.home.data / "store*[bl]").stdout == "True\n"

    def full(store):
        raise apsw.FullError

    filled.add("private", "zebrafish")
    with monkeypatch.context() as patch:
        patch.setattr(erasing.index, "purge", full)
        assert "It is erased, but" in filled.cli("rm", "private", "--erase", code=1)
    assert holds_the_word()
    filled.cli("repair")
    assert not holds_the_word()


def test_repair_takes_no_backup_of_another_store(filled, sandbox):
    backups.daily(filled.store, keep=1)
    filled.now += 60
    filled.cli("--db", sandbox.root / "other.db", "init", "--no-agents")
    filled.cli("--db", sandbox.root / "other.db", "write", "--slug", "other", "--title", "Other", "--body", "Text")
    filled.close()
    filled.home.store.unlink()
    filled.cli("repair")
    assert is_whole(filled)


def test_salvage_reads_the_shorter_rows_of_the_first_format(world, tmp_path):
    world.add("kept", "Run make deploy")
    world.store.copy_to(old := tmp_path / "old.db")
    with closing(apsw.Connection(str(old))) as db:
        db.execute(
            """DROP INDEX memories_that_deny; ALTER TABLE memories DROP COLUMN deny_edit;
               ALTER TABLE memories DROP COLUMN deny; VACUUM"""
        )
    with closing(apsw.Connection(":memory:")) as db:
        schema.migrate(db)
        salvage(old, db)
        assert db.execute("SELECT slug, deny FROM memories").get == ("kept", "[]")
