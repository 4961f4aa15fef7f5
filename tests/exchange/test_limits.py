"""Input past a limit is refused by name. Most limits are lowered here; the slow test meets the real ones under caps."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from skillmem.exchange import inputs, trees
from skillmem.exchange.importing import json_file, jsonl, side_files
from skillmem.exchange.packs import fetch
from skillmem.git import Git
from tests.support.caps import capped, sparse
from tests.support.exchange import PEER, fill, lines, needs_git, note, stored


@pytest.mark.parametrize(
    ("module", "limit", "source", "words", "code"),
    [
        (inputs, "MAX_RECORDS", "vault", "more than 2 files and folders", 2),
        (inputs, "MAX_RECORDS", "n.jsonl", "more than 2 records", 2),
        (inputs, "MAX_RECORDS", "graph.json", "more than 2 records", 2),
        (inputs, "MAX_RECORDS", PEER / "store/memory.db", "more than 2 rows", 2),
        (json_file, "MAX_MARKS", "n.jsonl", "more than 2 commas and brackets", 2),
        (trees, "MAX_DEPTH", "vault", "more than 2 folders deep", 1),
        (side_files, "MAX_BYTES", "vault", "side files of its memory are more than", 1),
        (jsonl, "MAX_PROPOSALS", "n.jsonl", "last 2 proposals", 0),
        (jsonl, "MAX_VERSIONS", "n.jsonl", "last 2 versions", 0),
    ],
)
def test_a_limit_is_named(world, tmp_path, monkeypatch, module, limit, source, words, code):
    fill(tmp_path / "vault", {"a.md": "![[a.png]]", "a.png": b"\0\0\0", "a/b/c/d.md": "Deep."})
    past = {"history": [note("a", "Old.")] * 3, "proposals": [{"change": "pin"}] * 3}
    lines(tmp_path / "n.jsonl", *(note(slug, slug, **past) for slug in "abc"))
    lines(tmp_path / "graph.json", {"name": "a", "entityType": "b", "observations": ["c", "d", "e"]})
    monkeypatch.setattr(module, limit, 2)
    shown = world.cli("import", tmp_path / source, code=code)
    assert (words in shown, "no note links" in shown) == (True, False)


def test_a_line_that_is_too_long_is_passed_over_and_an_export_warns_of_one(world, tmp_path, monkeypatch):
    for name, value in {"READ_WHOLE": 0, "MAX_TEXT_CHARS": 200, "_PIECE": 64}.items():
        monkeypatch.setattr(json_file, name, value)
    path = lines(tmp_path / "n.jsonl", note("a", "x" * 100), note("long", "x" * 300), note("b", "Last."))
    assert "n.jsonl:2  It is longer than 200 characters" in world.cli("import", path, code=1)
    assert set(stored(world)) == {"a", "b"}
    assert "too long to import" in world.cli("export", tmp_path / "out.jsonl", code=1)


def test_a_column_that_is_a_formula_is_never_computed(world, tmp_path):
    old = shutil.copytree(PEER / "store", tmp_path / "old")
    with closing(sqlite3.connect(old / "memory.db")) as db:
        db.execute("ALTER TABLE memory_items ADD COLUMN large AS (zeroblob(900000000))")
    assert world.json("import", old)["imported"] > 10


@needs_git
def test_a_repository_that_repeats_its_folders_without_end_is_refused(world, monkeypatch):
    monkeypatch.setattr(fetch, "MAX_LISTING_BYTES", 100_000)
    git = Git(world.sandbox.repository("kit"), world.sandbox.env)
    entry = "100644 blob " + git.run("hash-object", "-w", "--stdin").decode().strip()
    for _ in range(4):
        listing = "".join(f"{entry}\t{number}\n" for number in range(1000))
        entry = "040000 tree " + git.run("mktree", stdin=listing.encode()).decode().strip()
    commit = git.text("commit-tree", entry.split()[2], "-m", "many")
    git.run("update-ref", "refs/heads/main", commit)
    assert "printed more than 100,000 bytes" in world.cli("skills", "add", git.folder.as_uri(), code=1)


@pytest.mark.posix
def test_an_export_neither_reads_nor_replaces_a_pipe(world, tmp_path):
    world.rule("rule", "Use pnpm.")
    for name, code in (("AGENTS.md", 2), ("memories.jsonl", 1)):
        os.mkfifo(tmp_path / name)
        assert "not a regular file" in world.cli("export", tmp_path / name, "--force", code=code)


@pytest.mark.slow
@pytest.mark.posix
def test_input_far_past_the_limits_is_refused_under_caps_on_memory_and_time(sandbox, tmp_path):
    laughs = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
    vault = fill(tmp_path / "vault", {"laughs.md": f"---\n{laughs}---\n![[huge.png]]"})
    stores = fill(tmp_path / "stores", {"deep.jsonl": "[" * 1_000_000, "wide.json": "[" + "[]," * 6_000_000})
    for path in (vault / "huge.md", vault / "huge.png", stores / "huge.jsonl", stores / "huge.db"):
        sparse(path)
    os.truncate(fill(stores, {"endless.jsonl": '{"body": "'}) / "endless.jsonl", 210_000_000)
    os.mkfifo(vault / "pipe.md")
    os.mkfifo(stores / "pipe.json")

    shown = "".join(capped(sandbox, "import", folder).stdout for folder in (vault, stores))

    reasons = {"larger than": 4, "not a regular file": 2, "too many values": 1, "nested too deeply.": 2}
    reasons |= {"commas and brackets": 1, "longer than 200,000,000": 1}
    assert {words: shown.count(words) for words in reasons} == reasons
