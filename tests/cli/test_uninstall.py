"""`init` and `uninstall`, as a user runs them."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from skillmem.install import shim
from tests.support.sandbox import WINDOWS, Sandbox
from tests.support.world import IN_AGENT_SHELL, World

PEER_STORE = b"SQLite format 3\0" + bytes(100)


@pytest.fixture
def world(tmp_path):
    world = World(Sandbox(tmp_path / "o'brien and sons"))
    yield world
    world.close()


def our_top_folder(world):
    return world.home.data.relative_to(world.sandbox.user).parts[0]


def agents_files(world):
    user = world.sandbox.user
    files = (path for path in user.rglob("*") if path.relative_to(user).parts[0] != our_top_folder(world))
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def settings(world, text):
    file = world.sandbox.user / ".claude" / "settings.json"
    file.parent.mkdir()
    file.write_text(text)
    return file


def test_init_keeps_the_users_settings_and_a_second_run_changes_nothing(world):
    file = settings(world, '{\n  "model": "m"\n}\n')

    world.cli("init")
    first = agents_files(world)

    assert json.loads(file.read_text())["model"] == "m"
    assert "wired already" in world.cli("init")
    assert agents_files(world) == first
    world.cli("uninstall")
    assert file.read_text() == '{\n  "model": "m"\n}\n'
    assert set(agents_files(world)) == {file, file.parent}


def test_a_dry_run_shows_the_diff_and_writes_nothing(world):
    assert '+      "type": "stdio"' in world.cli("init", "--dry-run")
    assert agents_files(world) == {}

    world.cli("init")
    wired = agents_files(world)
    assert '-      "type": "stdio"' in world.cli("uninstall", "--dry-run")
    assert agents_files(world) == wired


def test_all_agents_wires_those_that_are_found_and_says_which(world):
    program = world.sandbox.root / "bin" / ("gemini.cmd" if WINDOWS else "gemini")
    program.parent.mkdir()
    program.touch(0o755)
    (world.sandbox.user / ".codex").mkdir()

    printed = world.cli("init", "--all-agents", env={"PATH": str(program.parent)})

    assert "Found: Codex, Gemini CLI." in printed
    assert {path.name for path in world.sandbox.user.iterdir()} == {
        ".codex",
        ".gemini",
        ".skillmem",
        our_top_folder(world),
    }


def test_a_file_that_cannot_be_parsed_is_left_and_the_other_agents_go_on(world):
    file = settings(world, '{"hooks": ')

    assert str(file) in world.cli("init", "--claude-code", "--codex", code=1)

    assert file.read_text() == '{"hooks": '
    assert not (world.sandbox.user / ".claude.json").exists()
    assert (world.sandbox.user / ".codex/hooks.json").exists()


def test_uninstall_stops_at_a_broken_file_and_finishes_once_it_is_mended(world):
    file = settings(world, "{}")
    world.cli("init")
    wired = file.read_text()
    file.write_text(wired[:-9])

    assert str(file) in world.cli("uninstall", code=1)
    assert (file.read_text(), shim.path(world.home).exists()) == (wired[:-9], True)

    file.write_text(wired)
    world.cli("uninstall")
    assert (file.read_text(), shim.path(world.home).exists()) == ("{}", False)


def test_the_shim_stays_until_the_last_agent_goes(world):
    world.cli("init", "--claude-code", "--cursor")

    assert [each["agent"] for each in world.json("uninstall", "--cursor")["agents"]] == ["cursor"]
    assert shim.path(world.home).exists()
    world.cli("uninstall", "--claude-code")

    assert (agents_files(world), world.home.store.exists()) == ({}, True)


def test_the_flags_of_skillmem_0_13_spare_agents(world):
    world.cli("init", "--claude-code", "--codex", "--cursor")

    done = world.json("uninstall", "--no-claude-code", "--no-editors", "--keep-db")

    assert [each["agent"] for each in done["agents"]] == ["codex"]
    assert shim.path(world.home).exists()


def test_init_warns_in_a_throwaway_environment(world, monkeypatch):
    settings(world, "{")  # so that the test is shown stderr
    assert "throwaway environment" not in world.cli("init", code=1)

    monkeypatch.setattr(sys, "prefix", str(Path("/home/user/.cache/uv/archive-v0/abc")))
    assert "throwaway environment" in world.cli("init", code=1)


def test_neither_an_agent_nor_a_script_can_purge_and_an_agent_cannot_uninstall(world):
    world.cli("init")
    wired = agents_files(world)

    world.cli("uninstall", env=IN_AGENT_SHELL, code=1)
    world.cli("uninstall", "--purge", code=1)

    assert (agents_files(world), world.home.store.exists()) == (wired, True)


@pytest.mark.slow
def test_a_purge_deletes_all_of_ours_and_nothing_else(sandbox):
    home = sandbox.home
    sandbox.run("init", "--no-recap")
    sandbox.owner("remember", "Use pnpm.")
    sandbox.run("backup")
    for event in ("SessionStart", "SessionEnd"):
        payload = json.dumps({"hook_event_name": event, "session_id": "s", "cwd": str(sandbox.folder)})
        sandbox.program(shim.path(home), "hook", "claude-code", stdin=payload, code=0)
    theirs = {home.data / "memory.db", home.backups / "memory-20260101-000000.db", home.state / "hooks.log"}
    for file in theirs:
        file.write_bytes(PEER_STORE)

    sandbox.owner("uninstall", "--purge", answers=["n"], code=1)
    assert home.store.exists()
    assert shim.path(home).exists()

    assert "memory.db, which is not ours" in sandbox.owner("uninstall", "--purge")
    assert {path for path in sandbox.user.rglob("*") if path.is_file()} == theirs


@pytest.mark.slow
def test_a_purge_spares_another_programs_database_even_when_told_that_it_is_the_store(world):
    theirs, ours = world.sandbox.root / "memory.db", world.sandbox.root / "moved.db"
    theirs.write_bytes(PEER_STORE)
    world.close()
    shutil.copy(world.home.store, ours)

    for file in (theirs, ours):
        world.sandbox.owner("--db", file, "uninstall", "--purge")

    assert (theirs.exists(), ours.exists()) == (True, False)
