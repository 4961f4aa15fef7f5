import os
import re
import unicodedata
from pathlib import PurePosixPath
from types import SimpleNamespace

import pytest

from skillmem.exchange import names
from skillmem.exchange.exporting import agent_files
from skillmem.scan.readers.prose import is_instruction_file
from tests.support.exchange import side_files, snapshot, stored

SLUGS = ["Case", "case", "con", "NUL.txt", "com1", "COM¹", "dot.", "ıd", "ID", "한", unicodedata.normalize("NFD", "한")]
SIDE_FILES = [
    *("run.sh", "RUN.SH", "é.png", "e\u0301.png", "a", "a/b", "Docs/one", "docs/two", "a//c", "./d", "x/C:y", "what?"),
    *("aux.txt", "CONIN$", "con .txt", "dot.", "space ", "SKILL.md.", "SKILL.md/x", "SKILL~1.MD", "skill\u200d.md"),
    *("AGENTS.md", "rules.mdc", ".git/config", "node_modules/x.js", "я" * 150, "deep/" * 55 + "x", "note.md:stream"),
]


def as_any_system_sees(path):
    """Written apart from `names`, so that it can fail it."""
    for part in path.split("/"):
        assert not re.search(r'[<>:"\\|?*\u200d]|[. ]$|~\d', part), path
        assert part.split(".")[0].strip().upper() not in ("CON", "NUL", "AUX", "COM1", "COM¹", "CONIN$"), path
        assert len(part.encode()) <= 230
    assert len(path) <= 200
    return unicodedata.normalize("NFD", path).upper()


@pytest.fixture
def awkward(world):
    for slug in SLUGS:
        world.rule(slug, f"Text of {slug!a}.", everywhere=True)
    world.rule("files", "Text.", side_files={name: b"\0%d" % number for number, name in enumerate(SIDE_FILES)})
    for project in ("Web", "web", "aux", "a:b", "p" * 100):
        world.cli(
            "write", "--slug", "x" * 100, "--title", "T", "--body", "[[Ops/Case]] [[ops/dot.]]", "--project", project
        )


@pytest.mark.parametrize("form", ["obsidian", "skills"])
def test_every_file_of_an_export_is_valid_and_distinct_on_every_system(world, elsewhere, awkward, tmp_path, form):
    done = world.json("export", tmp_path / "out", "--format", form)

    files = snapshot(tmp_path / "out")
    paths = {str(each) for name in files for each in (name, *PurePosixPath(name).parents[:-1])}
    assert len(set(map(as_any_system_sees, paths))) == len(paths)
    assert len(files) == done["written"] == done["exported"] + len(SIDE_FILES)
    orders = [name for name in files if is_instruction_file(PurePosixPath(name)) or "/." in name]
    assert len(orders) == done["exported"] * (form == "skills")
    if form == "skills":
        assert files[done["renamed"]["files/AGENTS.md"]] == b"\0%d" % SIDE_FILES.index("AGENTS.md")
    else:
        elsewhere.cli("import", tmp_path / "out")
        here, there = (side_files(side, stored(side)["files"]) for side in (world, elsewhere))
        assert there == here


def test_without_the_guard_a_side_file_would_load_as_orders(world, tmp_path, monkeypatch):
    monkeypatch.setattr(agent_files, "loads_by_itself", lambda name: False)
    world.rule("files", "Text.", side_files={"AGENTS.md": b"x"})
    world.cli("export", tmp_path / "out", "--format", "skills")
    assert os.path.exists(tmp_path / "out/files/AGENTS.md")


@pytest.mark.parametrize(("platform", "inside"), [("linux", True), ("win32", False)])
def test_a_device_or_a_stream_is_no_file_of_a_folder_on_windows(monkeypatch, platform, inside):
    monkeypatch.setattr(names, "sys", SimpleNamespace(platform=platform))
    assert {names.stays_inside(path) for path in ("docs/NUL", "con.txt", "note.md:stream", ".. /x")} == {inside}
    assert names.stays_inside("./docs/a b.png")
