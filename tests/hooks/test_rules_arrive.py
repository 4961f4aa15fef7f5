"""No approved rule is lost silently, and none is given where it does not apply."""

import json
import shutil
from contextlib import suppress

import pytest

from skillmem.agents import registry
from skillmem.hooks import handler
from skillmem.memory import slugify
from skillmem.render import briefing

PRODUCTION = "Never touch production data."


def edit(world, path, conversation=None):
    tool = {"tool_name": "Edit", "tool_input": {"file_path": str(world.sandbox.folder / path)}}
    return world.context("PostToolUse", conversation, **tool)


def add_rules(world, count, length, slug=slugify):
    texts = [f"Module m{number} is written in its own style".ljust(length, "!") for number in range(count)]
    with world.store.transaction():
        for text in texts:
            world.rule(slug(text), text, compare=False)
    return texts


@pytest.mark.parametrize("slug", [slugify, lambda text: slugify(text)[::-1] + "-" + "x" * 55])
def test_fifty_rules_all_arrive_with_no_slug_that_repeats_or_displaces_one(world, slug):
    texts = add_rules(world, 50, 104, slug)
    reply = world.hook("SessionStart")
    assert reply["additionalContext"].split("\n")[1:] == [f"- {text}" for text in texts]
    assert reply["systemMessage"] == "skillmem recalled: 50 rules"


def test_past_the_limit_prohibitions_stay_the_owner_is_told_and_the_rest_come_when_relevant(world):
    world.rule("production", PRODUCTION + " Ask first." * 40, everywhere=True)
    world.rule("zeppelin", "Deploy the zeppelin service with `airship launch`." + " Then wait." * 40)
    add_rules(world, 30, 400)
    world.cli("config", "recall.notices", "false")

    reply = world.hook("SessionStart", "one")

    missing = [rule.slug for rule in briefing.left_out(world.workspace())]
    assert PRODUCTION in reply["additionalContext"]
    assert "zeppelin" in missing
    assert len(missing) == 32 - reply["additionalContext"].count("\n- ")
    assert f"{len(missing)} rules did not fit" in reply["systemMessage"]
    assert "airship launch" in world.prompt("deploy the zeppelin service", "one")
    assert world.command("airship launch", "one") == ""


@pytest.mark.parametrize("source", ["startup", "compact"])
@pytest.mark.parametrize("cause", ["pause", "typo", "timeout"])
def test_a_missed_start_is_made_up_at_the_next_prompt(world, sandbox, cause, source):
    world.rule("production", PRODUCTION)
    if source == "compact":
        world.context("SessionStart", "one")
    if cause == "pause":
        world.cli("pause")
    elif cause == "typo":
        world.home.settings.parent.mkdir(parents=True, exist_ok=True)
        world.home.settings.write_text("[recall")
    payload = {"hook_event_name": "SessionStart", "session_id": "one", "source": source}
    timeout = -1 if cause == "timeout" else 60
    missed = handler.answer(
        world.resources, registry.load(), "claude-code", payload, sandbox.env, sandbox.folder, timeout
    )
    assert PRODUCTION not in missed.output.stdout
    with suppress(FileNotFoundError):
        world.home.settings.unlink()

    assert [PRODUCTION in world.prompt("hello", "one") for _ in range(2)] == [True, False]


def test_cursor_gets_the_rules_at_its_first_prompt_too_and_after_a_compaction(world, sandbox):
    world.rule("production", PRODUCTION)

    def gets_them(event, **fields):
        payload = {"hook_event_name": event, "conversation_id": "one", "cursor_version": "3", **fields}
        payload["workspace_roots"] = [str(sandbox.folder)]
        answer = handler.answer(world.resources, registry.load(), "cursor", payload, sandbox.env, None)
        return PRODUCTION in json.loads(answer.output.stdout or "{}").get("additional_context", "")

    assert gets_them("sessionStart")
    assert [gets_them("beforeSubmitPrompt", prompt="hello") for _ in range(2)] == [True, False]
    gets_them("preCompact")
    assert [gets_them("postToolUse", tool_name="Read") for _ in range(2)] == [True, False]


def test_a_rule_for_a_path_comes_with_that_path_alone(world, sandbox):
    world.rule("hooks", "Use hooks, not classes.", files=("frontend/**/*.tsx",))
    world.rule("tokens", "Colours come from the tokens.", files=("frontend/**",))
    (sandbox.folder / "frontend/src").mkdir(parents=True)
    assert world.context("SessionStart", "one") == edit(world, "api/main.py", "one") == ""
    assert "Use hooks, not classes. (for frontend/**/*.tsx)" in edit(world, "frontend/src/App.tsx", "one")
    assert edit(world, "frontend/src/Cart.tsx", "one") == ""

    assert world.context("SessionStart", folder=sandbox.folder / "frontend/src").count("\n- [") == 2
    assert "[hooks]" in world.command("sed -i s/a/b/ frontend/src/App.tsx")
    assert "[tokens]" in world.command("cd frontend && make")
    assert "[hooks]" in world.prompt("have a look at frontend/src/App.tsx")


def test_every_rule_for_a_path_arrives_whatever_the_budgets(world):
    world.cli("config", "recall.conversation_budget", "0")
    for number in range(30):
        world.rule(f"sql-{number}", f"Table t{number} has a rule.".ljust(150, "!"), files=("*.sql",), compare=False)
    assert edit(world, "db/schema.sql").count("\n- [") == 30


def test_a_rule_that_the_agent_reads_from_its_own_file_is_not_given(world, sandbox):
    world.rule("production", PRODUCTION)
    world.rule("pnpm", "We use pnpm.")
    (sandbox.folder / "CLAUDE.md").write_text(f"# Rules\n\n- {PRODUCTION}\n")
    given = world.context("SessionStart", "one") + world.prompt("touch the production data", "one")
    assert ("pnpm" in given, PRODUCTION in given) == (True, False)
    (sandbox.folder / "CLAUDE.md").unlink()
    assert PRODUCTION in world.context("SessionStart")


def test_a_conversation_keeps_its_project_wherever_its_shell_goes(world, sandbox):
    module = sandbox.repository("module")
    world.rule("production", PRODUCTION)
    world.rule("theirs", "The module is written in Zig.", folder=module)
    world.context("SessionStart", "one")

    again = world.context("SessionStart", "one", source="compact", folder=module)

    assert (PRODUCTION in again, "Zig" in again) == (True, False)
    assert "Zig" in world.context("SessionStart", "two", folder=module)


def test_a_conversation_keeps_its_project_when_its_worktree_is_deleted(world, sandbox):
    world.rule("production", PRODUCTION)
    sandbox.git("commit", "-q", "--allow-empty", "-m", "first")
    sandbox.git("worktree", "add", "-q", tree := sandbox.root / "feature")
    world.context("SessionStart", "one", folder=tree)
    shutil.rmtree(tree)
    assert PRODUCTION in world.context("SessionStart", "one", source="compact", folder=tree)
    assert world.context("SessionStart", "two", folder=tree) == ""


def test_the_inject_command_prints_what_the_hook_gives(world):
    add_rules(world, 40, 104)
    assert world.cli("inject").strip() == world.context("SessionStart")


def test_rules_and_recall_go_on_when_the_records_cannot_be_written(world):
    world.rule("production", PRODUCTION)
    world.add("port", "On `Error: listen EADDRINUSE: address already in use`, run fuser on the port.")
    world.context("SessionStart")
    world.resources.activity().db.pragma("query_only", True)
    assert PRODUCTION in world.context("SessionStart", source="compact")
    assert "[port]" in world.command("npm start", error="Error: listen EADDRINUSE: address already in use")
