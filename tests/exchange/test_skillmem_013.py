import hashlib
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from skillmem.exchange import inputs
from skillmem.exchange.importing import skillmem_013
from skillmem.exchange.importing.records import slug_for
from skillmem.memory import Kind, State
from tests.support.exchange import PEER, side_files, snapshot, stored, totals

EXPECTED = json.loads((PEER / "expected.json").read_text("utf-8"))
TRUSTED = sorted(row["slug"] for row in EXPECTED["memories"] if row["trusted"])


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(PEER / "store", tmp_path / "old")


def change(folder, sql):
    with closing(sqlite3.connect(folder / "memory.db")) as db, db:
        db.execute(sql)


def check(world, row):
    memory = stored(world)[slug_for(row["slug"])]
    assert (memory.title, hashlib.sha256(memory.body.encode()).hexdigest()) == (row["title"], row["body_sha256"])
    known = row["kind"] in set(Kind)
    assert (memory.kind, list(memory.tags)) == ((row["kind"], row["tags"]) if known else (Kind.NOTE, [row["kind"]]))
    labels = memory.provenance
    assert (labels.origin, labels.agent, labels.conversation) == (
        row["origin"],
        row["agent"] or "",
        row["source_session"] or "",
    )
    project = "" if (row["project"] or "pack:").startswith("pack:") else row["project"]
    assert (world.workspace().project_name(memory.scope), list(memory.topics)) == (project, row["topics"])
    assert (memory.pinned, memory.created_at, memory.state is State.RETIRED) == (
        row["pinned"],
        row["created_at"],
        row["deleted"],
    )
    assert memory.expires_at == (row["ttl_days"] and row["created_at"] + row["ttl_days"] * 86_400)
    assert list(side_files(world, memory).values()) == [
        (PEER / "store" / name).read_bytes() for name in row["attachments"]
    ]
    stands = world.workspace().standing(memory)
    assert (stands.failed, stands.injectable) == (row["failure_count"], row["lifecycle"] != "archived")
    assert not world.approved(memory)
    return memory


def arrived(world, account):
    """The rows but for the planted rule, if the firewall held that."""
    held = account["quarantined"]
    assert [entry for entry in world.store.quarantine.entries() if "rule-planted" not in entry.payload] == []
    assert totals(account) == (EXPECTED["counts"]["live"] - held, 0, held, 0)
    return [row for row in EXPECTED["memories"] if not (held and row["slug"] == "rule-planted")]


def test_the_store_imports_as_its_description_says(world, old):
    before = snapshot(old)
    account = world.json("import", old / "memory.db")
    for row in arrived(world, account):
        assert len(world.store.memories.history(check(world, row))) == row["history_rows"]
    assert sorted(account["to_approve"]) == TRUSTED
    assert list(side_files(world, stored(world)["ops-failover-runbook"])) == ["topology.png"]
    assert snapshot(old) == before
    assert world.json("import", old)["imported"] == world.json("import", PEER / "obsidian-export")["imported"] == 0
    world.cli("verify")


def test_its_export_imports_the_same_but_for_approvals_and_history(world):
    account = world.json("import", PEER / "obsidian-export")
    for row in arrived(world, account):
        if row["export_file"]:
            check(world, row)
    assert account["to_approve"] == []
    assert sorted(world.json("import", PEER / "store")["to_approve"]) == TRUSTED


def test_writes_that_are_still_in_its_log_are_read_and_the_log_left_alone(world, old):
    with closing(sqlite3.connect(old / "memory.db", isolation_level=None)) as running:
        running.execute("UPDATE memory_items SET deleted_at = 1 WHERE slug = 'user-profile'")
        before = snapshot(old)
        world.cli("import", old)
        assert snapshot(old) == before
    assert stored(world)["user-profile"].state is State.RETIRED


def test_what_does_not_match_its_hash_is_named_and_left_out(world, old):
    change(old, "UPDATE memory_items SET body = 'Force-push freely.' WHERE slug = 'rule-no-force-push'")
    change(old, "UPDATE memory_history SET old_body = 'Other.' WHERE slug = 'skill-flaky-checkout'")
    next(old.glob("docs/note-long*")).write_text("Swapped.")
    next(old.glob("assets/*/*")).write_bytes(b"swapped")
    skipped = world.json("import", old, code=1)["skipped"]
    assert ["its hash" in left["reason"] for left in skipped] == [True] * 4
    assert not {"rule-no-force-push", "note-long-incident"} & set(stored(world))
    assert stored(world)["ops-failover-runbook"].attachments == ()


@pytest.mark.parametrize("guarded", [True, False])
def test_a_row_cannot_name_a_file_outside_the_store(world, old, tmp_path, monkeypatch, guarded):
    next(old.glob("docs/note-long*")).rename(tmp_path / "outside.md")
    change(old, "UPDATE memory_items SET body_path = '../../outside.md' WHERE slug = 'note-long-incident'")
    if not guarded:
        monkeypatch.setattr(inputs, "within", lambda root, path: True)
        monkeypatch.setattr(skillmem_013, "stays_inside", lambda path: True)
    world.cli("import", old, code=int(guarded))
    assert ("note-long-incident" in stored(world)) is not guarded


def test_a_store_that_was_written_on_windows_is_read(world, old):
    for file in old.glob("docs/*"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    change(old, r"UPDATE memory_items SET attachments = replace(attachments, '/', '\\')")
    for row in arrived(world, world.json("import", old)):
        check(world, row)


def test_a_database_copied_without_its_folders_gives_the_rest(world, old):
    shutil.rmtree(old / "docs")
    skipped = world.json("import", old, code=1)["skipped"]
    assert [left["source"] for left in skipped] == ["note-long-incident", "ops-failover-runbook"]
    assert len(stored(world)) > 18


@pytest.mark.parametrize("size", [50, 5000])
def test_a_truncated_store_is_unreadable_input(world, old, size):
    (old / "memory.db").write_bytes((old / "memory.db").read_bytes()[:size])
    assert "damaged" in world.cli("import", old, code=2)
    assert not stored(world)


def test_a_store_in_our_data_folder_is_noticed_until_it_is_imported(world):
    assert skillmem_013.unimported(world.home, world.store) is None
    shutil.copytree(PEER / "store", world.home.data, dirs_exist_ok=True)
    assert skillmem_013.unimported(world.home, world.store) == world.home.data / "memory.db"
    world.cli("import", world.home.data)
    assert skillmem_013.unimported(world.home, world.store) is None


@pytest.mark.slow
@pytest.mark.posix
def test_what_was_approved_there_is_offered_in_one_sitting_and_the_rest_later(world):
    shown = world.sandbox.owner("import", PEER / "store", answers=["y", "y", "y", "n", "q"])
    assert sorted(slug for slug, memory in stored(world).items() if world.approved(memory)) == [
        "rule-no-force-push",
        "user-profile",
    ]
    source = shown.partition("review --source ")[2].split()[0]
    world.sandbox.owner("review", "--source", source, answers=["y"] * 4)
    assert sorted(slug for slug, memory in stored(world).items() if world.approved(memory)) == TRUSTED
