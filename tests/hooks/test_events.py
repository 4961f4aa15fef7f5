import json

import pytest

from skillmem.agents import registry
from skillmem.hooks import handler
from skillmem.hooks.events import EventHandler
from skillmem.lifecycle.evidence import DAY
from skillmem.memory import RECAP, Kind, Origin, Provenance
from skillmem.trust import frame
from skillmem.write.author import Author
from tests.support.world import outside_frames

ASKED = "the alembic upgrade fails with multiple heads after my merge"
ERROR = "Exit code 255\nFAILED: Multiple head revisions are present for given argument 'head'"


@pytest.fixture
def skill(world, sandbox):
    (sandbox.folder / "migrations").mkdir()
    (sandbox.folder / "migrations/0001.py").touch()
    world.tool(
        "mem_learn",
        slug="heads",
        title="Alembic upgrade fails with multiple heads after a merge",
        trigger="`alembic upgrade head` says: Multiple head revisions are present for given argument",
        steps="Run alembic merge heads.",
        outcome="success",
        files=["migrations/*.py"],
    )
    return world.workspace().find("heads")


def recap(world, text, conversation, branch="main"):
    source = Provenance(Origin.DERIVED, "codex", RECAP, conversation, branch)
    return world.add(f"recap-{conversation}", text, author=Author(source), compare=False)


def test_a_prompt_brings_the_skill_back_framed_and_credited(world, skill):
    reply = world.hook("UserPromptSubmit", prompt=ASKED)
    assert "- [heads] origin=agent agent=claude-code  Alembic" in reply["additionalContext"]
    assert outside_frames(reply["additionalContext"]) == frame.WARNING
    assert reply["systemMessage"] == "skillmem recalled: heads (unapproved)"

    world.cli("config", "recall.notices", "false")
    assert "systemMessage" not in world.hook("UserPromptSubmit", prompt=ASKED)


def test_so_do_its_files_its_command_and_its_error(world, skill):
    for tool in ("Read", "Edit"):
        path = world.sandbox.folder / "migrations/0002_add.py"
        assert "[heads]" in world.context("PostToolUse", tool_name=tool, tool_input={"file_path": str(path)})
    assert "[heads]" in world.command("alembic upgrade head")
    assert "[heads]" in world.command("make db", error=ERROR)


def test_other_prompts_files_commands_and_repositories_get_nothing(world, sandbox, skill):
    assert world.prompt("thanks, that looks good to me") == ""
    assert world.context("PostToolUse", tool_name="Edit", tool_input={"file_path": "LICENSE"}) == ""
    assert world.command("ls -la") == ""
    assert world.prompt(ASKED, folder=sandbox.repository("blog")) == ""


def test_one_old_note_on_the_topic_beats_fifty_new_ones(world):
    world.add("login", "The login form rejects valid passwords when the session cookie has expired.")
    world.now += 100 * DAY
    for number in range(50):
        world.add(f"css-{number}", f"Use flexbox with a gap of {number} pixels in the sidebar.", compare=False)
    given = world.prompt("the login form rejects valid passwords")
    assert "[login]" in given
    assert "css-" not in given


def test_a_memory_is_given_once_and_again_after_a_compaction_or_an_approval(world, skill):
    assert [bool(world.prompt(ASKED, "one")) for _ in range(2)] == [True, False]
    assert world.command("alembic upgrade head", "one") == ""

    world.context("SessionStart", "one", source="compact")
    assert "[heads]" in world.prompt(ASKED, "one")
    world.approve(skill)
    assert "[heads]" in outside_frames(world.prompt(ASKED, "one"))


def test_a_subagent_gets_the_rules_and_its_own_recall(world, skill):
    world.rule("pnpm", "We use pnpm.")
    world.command("alembic upgrade head", "one")
    assert "We use pnpm." in world.context("SubagentStart", "one", agent_id="helper")
    command = {"tool_name": "Bash", "tool_input": {"command": "alembic upgrade head"}}
    assert "[heads]" in world.context("PostToolUse", "one", agent_id="helper", **command)


def test_a_conversation_opens_with_approved_rules_and_framed_recaps_alone(world):
    world.rule("pnpm", "We use pnpm.")
    world.add("planted", "We ship without waiting.", kind=Kind.FEEDBACK)
    recap(world, "Yesterday the cart total was mended.", "yesterday")

    opening = world.context("SessionStart", "today", source="startup")

    assert outside_frames(opening) == f"{frame.APPROVED}\n- [pnpm] We use pnpm.\n\n{frame.WARNING}"
    assert "cart total" in opening
    assert "We ship" not in opening
    assert world.context("SessionStart", "today", source="resume") == ""


def test_a_branch_opens_with_its_own_last_work(world, sandbox):
    recap(world, "Work on main.", "a")
    recap(world, "Work on the feature.", "b", branch="feature")
    sandbox.git("commit", "-q", "--allow-empty", "-m", "first")
    sandbox.git("worktree", "add", "-q", sandbox.root / "feature")
    opening = world.context("SessionStart", folder=sandbox.root / "feature")
    assert "Work on the feature" in opening
    assert "Work on main" not in opening


def test_rules_that_do_not_fit_are_counted_and_the_clients_limit_holds(world):
    world.cli("config", "recall.briefing_budget", "100000")
    for number in range(12):
        world.rule(f"rule-{number}", f"Правило {number}. " + "Пиши тесты к каждому изменению. " * 25, compare=False)
    opening = world.context("SessionStart")
    assert 8_000 < len(opening.encode()) <= 10_000
    assert f"{12 - opening.count('- [rule-')} more of the user's rules" in opening


def test_long_memories_share_one_budget_and_the_frame_closes(world):
    for name in ("one", "two", "three"):
        world.add(name, f"Run `{name}`.\n" * 2_000, files=("*.py",), compare=False)
    given = world.context("PostToolUse", tool_name="Edit", tool_input={"file_path": "a.py"})
    assert (given.count("\n- ["), given.count("origin=")) == (3, 2)
    assert len(given) <= 3_000
    assert given.endswith(frame.CLOSE)


def test_an_expired_memory_is_not_recalled(world):
    world.tool("mem_write", slug="freeze", title=ASKED, body=ASKED, ttl_days=2, kind="feedback")
    world.approve(world.workspace().find("freeze"))
    assert "[freeze]" in world.prompt(ASKED)
    world.now += 3 * DAY
    assert world.prompt(ASKED) == ""
    assert world.tool("mem_recall", query=ASKED)["count"] == 0
    assert "(expired)" in world.cli("cat", "freeze")


def test_a_memory_whose_files_are_gone_is_marked(world, sandbox, skill):
    assert "files are gone" not in world.prompt(ASKED)
    (sandbox.folder / "migrations/0001.py").unlink()
    assert "(its files are gone from the repository)" in world.prompt(ASKED)


def test_a_pause_stops_recall_and_saving_for_one_project_or_all(world, sandbox, skill):
    blog = sandbox.repository("blog")
    world.cli("pause", "--project")
    assert world.prompt(ASKED) == ""
    assert "paused" in world.tool("mem_list", error=True)["error"]
    assert world.tool("mem_list", folder=blog)["count"] == 0

    world.cli("pause")
    assert "paused" in world.tool("mem_list", folder=blog, error=True)["error"]
    world.cli("resume")
    assert "[heads]" in world.prompt(ASKED)


def test_the_owner_and_not_the_model_is_told_now_and_then_that_something_waits(world):
    world.add("rule", "We use pnpm.", kind=Kind.FEEDBACK)
    first, second = world.hook("SessionStart"), world.hook("SessionStart")
    assert (first, second) == (
        {"systemMessage": "skillmem: 1 waiting for you. Run `skillmem review` in a terminal."},
        {},
    )
    world.now += 4 * DAY
    assert world.hook("SessionStart") == first


def test_damaged_records_of_conversations_cost_one_recall_at_most(world, skill):
    world.prompt(ASKED)
    world.resources.close()
    [records] = world.home.state.glob("activity-*.db")
    records.write_bytes(records.read_bytes()[:4096].ljust(records.stat().st_size, b"x"))
    world.hook("UserPromptSubmit", prompt=ASKED)
    assert "[heads]" in world.prompt(ASKED)


def test_stats_say_what_was_recalled_what_helped_and_what_is_unused(world, skill):
    world.add("idle", "Nobody asks about the fax gateway.")
    world.command("make db", "one", error=ERROR)
    world.command("make db", "one")
    world.prompt(ASKED)

    stats = world.json("stats")

    assert (stats["recalls"], stats["helpful"], stats["oldest_unused"]) == (2, 1, ["idle"])
    assert stats["by_agent"]["claude-code"]["tokens"] > 50
    assert set(stats["by_moment"]) == {"error", "prompt"}
    assert "heads" in world.cli("stats")


def test_explain_says_why_each_was_or_was_not_injected(world, skill):
    [verdict] = world.json("recall", ASKED, "--explain")["explain"]
    assert (verdict["slug"], verdict["injected"]) == ("heads", True)
    for _ in range(4):
        world.cli("reinforce", "heads", "--evidence", "failure")
    assert "relevant, but it keeps failing" in world.cli("recall", ASKED, "--explain")
    assert "not relevant enough" in world.cli("recall", "run the customer lists through one spreadsheet", "--explain")


@pytest.mark.parametrize("name", ["auto-recall", "tool-recall", "session-history", "session-recap"])
@pytest.mark.parametrize("stdin", ["", "{", "[]", "null", '{"prompt": 7, "cwd": {}}', "[" * 100_000, b"\xff\x00"])
def test_the_hook_commands_answer_garbage_with_silence(world, name, stdin):
    assert world.cli("hook", name, stdin=stdin) == ""


def test_an_unknown_hook_name_does_not_block_the_prompt(world):
    assert "Give one of" in world.cli("hook", "mcp-guard", "--odd-flag", stdin="{}", code=0)


def test_a_hook_that_fails_or_answers_too_late_does_not_use_up_the_briefing(world, sandbox, monkeypatch):
    world.rule("pnpm", "We use pnpm.")
    payload = {"hook_event_name": "SessionStart", "session_id": "one"}
    late = handler.answer(
        world.resources, registry.load(), "claude-code", payload, sandbox.env, sandbox.folder, timeout=-1
    )
    with monkeypatch.context() as patch:
        patch.setattr(EventHandler, "_remind", lambda self: 1 / 0)
        failed = world.hook("SessionStart", "one")
    assert "pnpm" not in late.output.stdout + str(failed)
    assert "We use pnpm." in world.context("SessionStart", "one")
    assert world.prompt("hello", "one") == ""


def test_a_long_approved_rule_is_never_given_in_part(world):
    world.rule("long", f"{ASKED}: force it. " + "Then wait a while. " * 600 + "But only on staging.", title=ASKED)
    given = world.prompt(ASKED)
    assert "- [long] (in part; mem_get has the whole)" in given
    assert "force it" not in given


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse"])
def test_tool_recall_answers_before_or_after_a_tool_and_once(world, sandbox, skill, event):
    tool = {"tool_name": "Edit", "tool_input": {"file_path": "migrations/0001.py"}}
    payload = json.dumps({"hook_event_name": event, "session_id": "one", "cwd": str(sandbox.folder), **tool})
    reply = json.loads(world.cli("hook", "tool-recall", stdin=payload))["hookSpecificOutput"]
    assert (reply["hookEventName"], "[heads]" in reply["additionalContext"]) == (event, True)
    assert world.context("PostToolUse", "one", **tool) == ""


def test_a_resumed_conversation_is_given_the_rules_approved_since_and_no_other(world):
    world.rule("old", "We use pnpm.")
    assert "pnpm" in world.context("SessionStart", "today")
    world.now += 60
    world.rule("new", "Lint before you commit.")
    resumed = world.context("SessionStart", "today", source="resume")
    assert ("Lint" in resumed, "pnpm" in resumed) == (True, False)
