import json
from pathlib import Path

import pytest

from skillmem.install import shim


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_it_keeps_the_users_settings_and_a_second_run_changes_nothing(sandbox):
    settings = sandbox.user / ".claude/settings.json"
    settings.parent.mkdir()
    theirs = {"hooks": [{"type": "command", "command": "notify"}]}
    settings.write_text(json.dumps({"theme": "dark", "hooks": {"Stop": [theirs]}}))

    shown = sandbox.run("init").stdout
    after = snapshot(sandbox.user)

    assert all(words in shown for words in ("by words alone", "your own plan", "recap.enabled false"))
    assert (json.loads(settings.read_text())["theme"], json.loads(settings.read_text())["hooks"]["Stop"][0]) == (
        "dark",
        theirs,
    )
    assert "wired already" in sandbox.run("init").stdout
    assert snapshot(sandbox.user) == after


def test_a_dry_run_shows_the_diff_and_writes_nothing(world, sandbox):
    before = set(sandbox.user.rglob("*"))
    assert '+  "hooks"' in world.cli("init", "--dry-run")
    assert set(sandbox.user.rglob("*")) == before


def test_a_file_that_cannot_be_parsed_is_left_untouched(world, sandbox):
    (sandbox.user / ".claude.json").write_text('{"half": ')
    assert ".claude.json" in world.cli("init", code=1)
    assert (sandbox.user / ".claude.json").read_text() == '{"half": '


def test_all_agents_wires_those_that_it_finds_and_says_which(world, sandbox):
    (sandbox.user / ".codex").mkdir()
    assert "Found: Codex." in world.cli("init", "--all-agents", env={"PATH": ""})


@pytest.mark.parametrize(
    ("prefix", "throwaway"),
    [
        ("/home/a/.cache/uv/archive-v0/Xy12", True),
        ("/home/a/.cache/pipx/7f3a", True),
        ("/home/a/.local/pipx/.cache/7f3a", True),
        ("/home/a/.local/share/uv/tools/skillmem-suite", False),
        ("/home/a/.local/share/pipx/venvs/skillmem-suite", False),
    ],
)
def test_a_throwaway_environment_is_recognised(prefix, throwaway):
    assert shim.throwaway(Path(prefix)) is throwaway


@pytest.mark.slow
def test_the_demo_goes_as_told_and_leaves_nothing(sandbox):
    steps = sandbox.json("demo", env={"CLAUDECODE": "1"})["steps"]
    assert [step["as_told"] for step in steps] == [True] * 7
    assert list(sandbox.user.iterdir()) == list((sandbox.root / "tmp").iterdir()) == []


def test_a_dry_run_lets_no_file_command_the_terminal(world, sandbox):
    rules = sandbox.user / ".codeium/windsurf/memories/global_rules.md"
    rules.parent.mkdir(parents=True)
    rules.write_text("Be brief.\x1b]0;title\x07\n")

    shown = world.cli("init", "--windsurf", "--dry-run")

    assert ("Be brief." in shown, "\x07" in shown) == (True, False)
