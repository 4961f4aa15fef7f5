"""`doctor`'s rows, and the installed commands themselves."""

import json
import os
from dataclasses import replace

import pytest

from skillmem import diagnostics
from skillmem.agents import registry
from skillmem.agents.installation import Kind, Probe
from skillmem.doctor import agents
from skillmem.doctor.checks import examine
from skillmem.install import shim, wiring
from tests.support.agent_samples import payloads
from tests.support.sandbox import Sandbox
from tests.support.world import World, outside_frames

pytestmark = [pytest.mark.slow, pytest.mark.posix]
AGENTS = registry.load()


@pytest.fixture
def world(tmp_path):
    world = World(Sandbox(tmp_path / "o'brien $HOME `x`"))
    world.sandbox.env["PATH"] = "/usr/bin:/bin"
    yield world
    world.close()


def rows(world, *names):
    found = agents.rows(world.home, world.sandbox.env, [AGENTS[name] for name in names or AGENTS])
    return {row.agent: row for row in found}


def test_every_installed_command_runs_from_an_awkward_path(world):
    world.cli("init", *(f"--{name}" for name in AGENTS))
    diagnostics.recalled(world.home, "gemini")
    diagnostics.failed(world.home, "cursor", "The store is locked.")

    found = rows(world)

    assert all(row.wired for row in found.values())
    assert {name: row.problems for name, row in found.items() if row.broken} == {}
    assert (found["codex"].approved, "Hooks need review" in found["codex"].cure) == (False, True)
    assert [name for name, row in found.items() if row.last_recall] == ["gemini"]
    assert found["cursor"].last_error == "The store is locked."


def test_hooks_that_wait_for_codexs_trust_are_a_next_step_and_hooks_switched_off_are_a_fault(world):
    world.cli("init", "--codex")

    shown = world.sandbox.run("doctor").stdout
    assert "Nothing is broken.\n\nNext, for Codex: Start `codex`" in shown

    with (world.sandbox.user / ".codex/config.toml").open("a") as config:
        config.write("\n[features]\nhooks = false\n")
    assert rows(world, "codex")["codex"].broken


def test_hooks_of_an_earlier_release_are_a_next_step_until_a_rule_needs_the_new_ones(world, monkeypatch):
    installation, names = wiring.installation, ("claude-code", "opencode")

    def older(change):
        if change.kind is Kind.WHOLE:
            return replace(change, value=f"{change.value}// older\n")
        return replace(change, value={**change.value, "matcher": "Bash"}) if "PreToolUse" in change.keys else change

    def earlier_release(*arguments):
        wanted = installation(*arguments)
        return replace(wanted, changes=[*map(older, wanted.changes)])

    with monkeypatch.context() as patch:
        patch.setattr(wiring, "installation", earlier_release)
        world.cli("init", *(f"--{name}" for name in names))

    for row in rows(world, *names).values():
        assert (row.wired, row.problems, "earlier release" in row.next_steps[0]) == (True, [], True)
    (world.sandbox.user / ".config/opencode/plugins/skillmem.js").write_text("")
    assert rows(world, "opencode")["opencode"].broken
    world.sandbox.owner("remember", "Migrations are generated.", "--deny-edit", "db/**")
    assert "--deny-edit" in rows(world, "claude-code")["claude-code"].problems[0]


def test_a_read_only_settings_file_gets_entries_to_add_and_the_rest_is_wired(world, monkeypatch):
    source = world.sandbox.root / "nix-store" / "settings.json"
    link = world.sandbox.user / ".claude/settings.json"
    for folder in (source.parent, link.parent):
        folder.mkdir()
    source.write_text('{"model": "m"}')
    link.symlink_to(source)
    access = os.access  # root may write whatever the mode is
    monkeypatch.setattr(os, "access", lambda path, mode: path != source.parent and access(path, mode))

    shown = str(world.cli("init"))

    (steps,) = wiring.plan(AGENTS["claude-code"], world.home, world.sandbox.env).manual.values()
    assert f"{link} is read-only" in shown
    assert source.read_text() == '{"model": "m"}'
    assert "skillmem" in (world.sandbox.user / ".claude.json").read_text()
    row = rows(world, "claude-code")["claude-code"]
    assert (row.wired, row.broken, len(row.next_steps)) == (False, False, 1)

    source.write_text(json.dumps({"model": "m", **json.loads(steps.partition("\n")[2])}, sort_keys=True))
    row = rows(world, "claude-code")["claude-code"]
    assert (row.wired, row.broken, row.next_steps) == (True, False, [])
    assert "wired already" in str(world.cli("init"))

    assert f"{link} is read-only" in str(world.cli("uninstall"))
    assert not (world.sandbox.user / ".claude.json").exists()


def test_approved_rules_that_do_not_fit_at_the_start_are_counted(world):
    def warnings():
        return [
            each.detail for each in examine(world.home, world.sandbox.env, world.sandbox.folder) if each.name == "rules"
        ]

    world.rule("first", "Use pnpm.")
    assert warnings() == []

    for number in range(15):
        world.rule(f"rule-{number}", f"Step {number} of a release needs a review. " * 25)
    assert "do not fit" in warnings()[0]


def test_an_agent_that_was_never_wired_is_not_broken(world):
    (world.sandbox.user / ".gemini").mkdir()

    found = rows(world, "gemini", "codex")

    assert [(row.found, row.wired, row.broken, row.cure) for row in found.values()] == [
        (True, False, False, "Run `skillmem init --gemini`."),
        (False, False, False, ""),
    ]


def test_each_fault_is_named_and_init_fixes_it(world):
    world.cli("init")
    script, settings = shim.path(world.home), world.sandbox.user / ".claude/settings.json"

    def problems():
        row = rows(world, "claude-code")["claude-code"]
        assert row.cure
        return " ".join(row.problems)

    script.write_text(script.read_text().replace("launcher.py", "gone.py"))
    assert "MCP server did not list its tools (exit 1). skillmem cannot start" in problems()
    assert "hook did not answer" in problems()

    script.unlink()
    assert "is gone" in problems()
    settings.write_text('{"disableAllHooks": true}')
    assert f"entries in {settings} are missing" in problems()

    world.cli("init")
    row = rows(world, "claude-code")["claude-code"]
    assert (row.problems, "disableAllHooks" in row.cure) == (["Claude Code will not run our hooks."], True)


def test_a_command_that_hangs_is_ended(world, monkeypatch):
    world.cli("init")
    shim.path(world.home).write_text("#!/bin/sh\nsleep 600\n")
    monkeypatch.setattr(agents, "TIMEOUT_SECONDS", 0.2)

    assert "exit -9" in rows(world, "claude-code")["claude-code"].problems[0]


def test_a_hook_that_is_silent_only_at_its_first_start_is_not_called_broken(world):
    probe = Probe("[ -e started ] && echo skillmem trust; touch started", {})

    assert agents.hook_fault(lambda *_: [probe], world.home, world.sandbox.env) == ""


def installed(world, agent, payload, env=None, probe=0):
    """Run the hook that is installed for *agent*, in the folder where Cursor runs a user's hooks."""
    command = wiring.installation(AGENTS[agent], world.home, world.sandbox.env).probes("", "")[probe].command
    text = json.dumps(payload).replace("/home/user/project", json.dumps(str(world.sandbox.folder))[1:-1])
    return world.sandbox.program("sh", "-c", command, stdin="\ufeff\ufeff" + text, env=env, cwd=world.sandbox.user)


@pytest.mark.parametrize(
    ("agent", "sample"), [("cursor", "beforeSubmitPrompt"), ("windsurf", "devin.UserPromptSubmit")]
)
def test_a_client_that_also_runs_claude_codes_hooks_is_answered_once_in_its_own_dialect(world, agent, sample):
    world.add("migration", "To fix the failing migration test, reset the fixtures. MARKER")
    env = {"DEVIN_PROJECT_DIR": str(world.sandbox.folder)} if agent == "windsurf" else {}

    def context(entry, conversation):
        payload = {**payloads(agent)[sample], "session_id": conversation, "conversation_id": conversation}
        reply = json.loads(installed(world, entry, payload, env).stdout or "{}")
        return (
            reply.get("additional_context")
            if agent == "cursor"
            else reply.get("hookSpecificOutput", {}).get("additionalContext")
        )

    world.cli("init", "--claude-code")
    borrowed = context("claude-code", "first")
    assert "MARKER" in borrowed
    assert "MARKER" not in outside_frames(borrowed)

    world.cli("init", f"--{agent}")
    assert (context("claude-code", "second"), context(agent, "second")) == (None, borrowed)


def test_cascade_denies_by_exit_code_and_only_an_owners_command(world):
    world.cli("init", "--windsurf")

    def code(line):
        payload = {**payloads("windsurf")["cascade.pre_run_command"], "tool_info": {"command_line": line}}
        return installed(world, "windsurf", payload, probe=1).returncode

    assert (code("skillmem trust x"), code('skillmem search "code review"')) == (2, 0)


def test_with_even_the_shim_gone_no_hook_blocks(world):
    assert {installed(world, name, {}).returncode for name in AGENTS} == {0}
    assert installed(world, "windsurf", {}, probe=1).returncode != 2
