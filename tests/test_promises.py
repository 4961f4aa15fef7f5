"""What a program was written against keeps working, and what was stored keeps opening."""

import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import apsw
import pytest

from skillmem import __version__
from skillmem.memory import Content, Kind
from skillmem.store import schema
from tests import generated
from tests.support.sandbox import WINDOWS, Sandbox
from tests.support.world import World, outside_frames

RELEASED = Path(__file__).parent / "released"


def test_nothing_of_the_public_surface_is_taken_away(world):
    released, current = set(generated.SURFACE.read_text("utf-8").splitlines()), generated.surface(world)
    if WINDOWS:  # the snapshot has the commands that are installed elsewhere
        released, current = (
            {line for line in each if not line.startswith("installed")} for each in (released, current)
        )
    assert sorted(released - current) == []
    assert sorted(current - released) == [], "record these with `nox -s docs`"


def test_the_digest_that_approvals_sign_never_changes():
    lists = {"tags": ("a",), "topics": ("b",), "files": ("*.py",), "attachments": (("c.txt", "00"),)}
    content = Content(slug="é", title="T", body="B\n", kind=Kind.SKILL, scope="s", expires_at=1, **lists)
    assert content.digest == "44371fd8d4c084dda132ebe3f9cee3c715414270985a1cb769b13ec9eeb2eafe"


def test_deny_patterns_are_signed():
    plain = Content(slug="a", title="T", body="B")
    variants = [plain, replace(plain, deny=("x",)), replace(plain, deny_edit=("x",)), replace(plain, deny=("y",))]
    assert len({each.digest for each in variants}) == len(variants)
    assert [Content.from_json(json.loads(json.dumps(each.as_json()))) for each in variants] == variants


def test_every_format_has_a_fixture():
    assert len(list(RELEASED.glob("format-*"))) == len(schema.STEPS)


@pytest.mark.parametrize("how", ["in place", "from its backup"])
@pytest.mark.parametrize("fixture", sorted(RELEASED.glob("format-*")), ids=lambda path: path.name)
def test_a_store_of_each_released_format_opens_whole(tmp_path, fixture, how):
    sandbox = Sandbox(tmp_path)
    sandbox.folder = sandbox.repository("clone", "https://git.example/team/shop.git")
    if how == "in place":
        with zipfile.ZipFile(fixture / "backup.zip") as archive:
            archive.extractall(sandbox.home.data)
    world = World(sandbox)
    if how == "from its backup":
        world.cli("restore", fixture / "backup.zip")
    expected = json.loads((fixture / "expected.json").read_text("utf-8"))

    for slug, fields in expected["memories"].items():
        shown = world.json("cat", slug, "--history")
        assert {key: shown[key] for key in fields} == fields
    assert world.json("verify")["ok"]
    assert [[item["reason"], item["slug"]] for item in world.json("review")["items"]] == expected["waiting"]
    assert "We use pnpm." in outside_frames(world.context("SessionStart"))
    assert world.json("search", "EADDRINUSE")["results"][0]["slug"] == "port"
    [(_, sha256)] = world.workspace().find("port").attachments
    assert world.store.memories.side_file(sha256) == bytes(range(256))
    assert world.add("new", "It can still be written.")
    world.close()


def test_a_released_migration_step_is_never_edited(tmp_path):
    for number, fixture in enumerate(sorted(RELEASED.glob("format-*")), 1):
        with zipfile.ZipFile(fixture / "backup.zip") as archive:
            released = apsw.Connection(archive.extract("store.db", tmp_path / fixture.name))
        fresh = apsw.Connection(":memory:")
        fresh.execute("".join(schema.STEPS[:number])).fetchall()
        assert set(fresh.execute("SELECT sql FROM sqlite_schema")) <= set(
            released.execute("SELECT sql FROM sqlite_schema")
        )


def test_server_json_meets_the_rules_of_its_schema():
    """Those of the 2025-12-11 schema that apply to a PyPI package on stdio."""
    server = json.loads((generated.ROOT / "server.json").read_text("utf-8"))
    [package] = server["packages"]
    assert re.fullmatch(r"[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+", server["name"])
    assert 3 <= len(server["name"]) <= 200
    assert all(1 <= len(server[key]) <= 100 for key in ("title", "description"))
    assert server["version"] == package["version"] == __version__
    assert (package["registryType"], package["identifier"], package["transport"]) == (
        "pypi",
        "skillmem-suite",
        {"type": "stdio"},
    )
    assert package["packageArguments"] == [{"type": "positional", "value": "mcp"}]
    assert all("name" in variable for variable in package["environmentVariables"])
    assert f"mcp-name: {server['name']}" in (generated.ROOT / "README.md").read_text("utf-8")
