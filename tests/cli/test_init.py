import json
from pathlib import Path

import pytest

from skillmem.cli.context import CliContext
from skillmem.doctor.checks import examine
from skillmem.install import shim
from tests.support.agent_samples import SAMPLES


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


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_person_is_offered_their_past_conversations_and_doctor_counts_those_left(world, sandbox, monkeypatch, answer):
    monkeypatch.setattr(CliContext, "terminal", True)
    sandbox.env.pop("SKILLMEM_NO_RECAP", None)
    file = sandbox.user / ".copilot/session-state/1/events.jsonl"
    file.parent.mkdir(parents=True)
    sample = (SAMPLES / "copilot/transcript.jsonl").read_text("utf-8")
    file.write_text(sample.replace("/home/user/project", sandbox.folder.as_posix()), "utf-8")

    assert "1 past conversation" in world.cli("init", "--copilot", stdin=f"{answer}\n")

    names = [check.name for check in examine(world.home, sandbox.env, sandbox.folder)]
    assert ("backfill" in names) == (answer == "n")


def test_init_and_doctor_notice_a_rule_file(world, sandbox):
    (sandbox.folder / "AGENTS.md").write_text("- Always use pnpm.\n")

    assert "skillmem import" in world.cli("init")
    assert "rule files" in [check.name for check in examine(world.home, sandbox.env, sandbox.folder)]
