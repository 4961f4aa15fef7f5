"""What each client's payloads mean, and how each wants its answer."""

import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from skillmem.agents import registry, tools
from skillmem.agents.events import Action, Caller, Moment, Output, Reply
from skillmem.agents.transcripts import Role, Transcript
from skillmem.hooks import handler
from skillmem.memory import Origin, Provenance
from skillmem.write.author import Author
from tests.support.agent_samples import SAMPLES, payloads
from tests.support.world import World

AGENTS = registry.load()
PROJECT = Path("/home/user/project")
DEVIN = {"DEVIN_PROJECT_DIR": str(PROJECT)}
COPILOT_CLI = {"COPILOT_PROJECT_DIR": str(PROJECT)}


def event(agent, sample, env=DEVIN, **changes):
    return AGENTS[agent].parse({**payloads(agent)[sample], **changes}, env)


def answer(agent, sample, **reply):
    return json.loads(AGENTS[agent].reply(event(agent, sample), Reply(**reply)).stdout)


@pytest.mark.parametrize(
    ("agent", "sample", "prompt"),
    [
        ("claude-code", "UserPromptSubmit", "Set x to 2"),
        ("codex", "UserPromptSubmit", "Set x to 2"),
        ("copilot", "UserPromptSubmit", "Set x to 2"),
        ("gemini", "BeforeAgent.headless", "fix the bug"),
        ("opencode", "prompt", "fix the bug"),
        ("cursor", "beforeSubmitPrompt", "fix the failing migration test"),
        ("windsurf", "devin.UserPromptSubmit", "fix the failing migration test"),
    ],
)
def test_a_prompt_is_the_persons_words_in_their_project(agent, sample, prompt):
    got = event(agent, sample)

    assert (got.moment, got.prompt, got.folder, got.takes_context) == (Moment.PROMPT, prompt, PROJECT, True)
    assert got.attended is (agent == "gemini")
    assert not event(agent, sample, dict.fromkeys(AGENTS[agent].SHELL_MARKERS, "1")).attended


@pytest.mark.parametrize(
    ("agent", "sample", "expected"),
    [
        ("claude-code", "PostToolUse.Bash", {"command": "echo hi", "output": "hi", "failed": False}),
        ("claude-code", "PostToolUseFailure.Bash", {"command": "ls nofile", "failed": True}),
        ("claude-code", "PostToolUse.Edit", {"action": Action.EDIT, "files": (f"{PROJECT.as_posix()}/app.py",)}),
        ("claude-code", "PostToolUse.WebFetch", {"url": "https://127.0.0.1:8443/page", "output": "page digest"}),
        ("claude-code", "PostToolUse.mcp", {"server": "mem", "name": "mem_recall", "output": "MARK-MCPRESULT"}),
        ("codex", "PostToolUse.apply_patch", {"action": Action.EDIT, "files": ("app.py", "new.py"), "command": ""}),
        ("codex", "PostToolUse.Bash.failed", {"command": "ls nofile", "failed": None}),
        ("codex", "PostToolUse.mcp", {"server": "mem", "arguments": {"query": "deploy"}, "output": "MARK-MCPRESULT"}),
        ("gemini", "AfterTool.read_file", {"action": Action.READ, "files": ("a.py",), "failed": False}),
        ("gemini", "AfterTool.run_shell_command", {"command": "ls nope", "failed": True}),
        ("gemini", "AfterTool.web_fetch.refused", {"url": "http://127.0.0.1:8765/page", "failed": True}),
        ("gemini", "AfterTool.mcp", {"server": "mem", "name": "mem_recall", "output": "MCP-RESULT-MARK <<<x>>>"}),
        ("opencode", "after.apply_patch", {"action": Action.EDIT, "files": ("b.py",)}),
        ("opencode", "after.mcp", {"server": "mem", "name": "mem_recall", "output": "MCP-RESULT"}),
        ("cursor", "postToolUse.Shell", {"command": "pytest -q", "output": "3 passed\n", "failed": False}),
        ("cursor", "postToolUseFailure", {"command": "pytest -q", "output": "1 failed", "failed": True}),
        ("cursor", "postToolUse.Write", {"action": Action.EDIT, "files": (f"{PROJECT.as_posix()}/a.py",)}),
        ("cursor", "beforeShellExecution", {"command": "pytest -q", "failed": None}),
        ("windsurf", "devin.PostToolUse.exec", {"command": "pytest -q", "failed": False}),
        ("windsurf", "devin.PostToolUse.exec.failed", {"command": "pytest -q", "failed": True}),
        ("copilot", "PostToolUse.Read", {"action": Action.READ, "output": "x = 1\n", "failed": False}),
        ("copilot", "PostToolUseFailure.Read", {"output": "Path does not exist", "failed": True}),
        ("copilot", "PostToolUse.Bash", {"command": "ls nofile", "failed": True}),
        ("copilot", "PostToolUse.Bash.subagent", {"command": "echo hi", "output": "hi", "failed": False}),
        ("copilot", "PreToolUse.Edit", {"action": Action.EDIT, "files": ("app.py", "new.py")}),
        ("copilot", "PostToolUse.mcp", {"server": "skillmem", "name": "mem_recall"}),
        ("copilot", "vscode.PreToolUse.multi_replace", {"action": Action.EDIT, "files": ("a.py", "b.py")}),
        ("copilot", "vscode.PostToolUse.terminal", {"command": "pytest -q", "failed": True}),
        ("windsurf", "devin.PostToolUse.webfetch", {"action": Action.FETCH, "url": "https://example.com/page"}),
        ("windsurf", "cascade.post_write_code", {"action": Action.EDIT, "files": (f"{PROJECT.as_posix()}/a.py",)}),
        ("windsurf", "cascade.post_run_command", {"command": "pytest -q", "failed": None}),
    ],
)
def test_a_tool_call_is_understood(agent, sample, expected):
    tool = event(agent, sample).tool

    assert {field: getattr(tool, field) for field in expected} == expected


@pytest.mark.parametrize(
    ("agent", "forgetting"),
    [
        ("claude-code", {"SessionStart.compact"}),
        ("codex", {"SessionStart.compact"}),
        ("gemini", {"SessionStart.clear", "PreCompress.manual"}),
        ("opencode", {"compacted"}),
        ("copilot", {"PreCompact"}),
        ("cursor", {"preCompact"}),
        ("windsurf", {"devin.PostCompaction"}),
    ],
)
def test_only_a_compaction_or_a_clear_forgets(agent, forgetting):
    assert {name for name in payloads(agent) if (got := event(agent, name)) and got.forgot} == forgetting


@pytest.mark.parametrize(
    ("agent", "sample"),
    [
        ("gemini", "SessionStart.startup"),
        ("gemini", "BeforeTool.read_file"),
        ("gemini", "AfterTool.web_fetch.refused"),
        ("cursor", "stop"),
        ("windsurf", "devin.PreToolUse.edit"),
        ("windsurf", "cascade.pre_user_prompt"),
    ],
)
def test_no_context_is_spent_where_the_client_drops_or_misuses_it(agent, sample):
    assert not event(agent, sample).takes_context


def test_each_client_gets_context_in_its_own_words():
    def specific(name):
        return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": "C"}}

    assert answer("claude-code", "PostToolUseFailure.Bash", context="C") == specific("PostToolUseFailure")
    assert answer("codex", "UserPromptSubmit", context="C", notice="N") == {
        **specific("UserPromptSubmit"),
        "systemMessage": "N",
    }
    assert answer("gemini", "AfterTool.read_file", context="C") == specific("AfterTool")
    assert answer("windsurf", "devin.SessionStart", context="C", notice="N") == specific("SessionStart")
    assert answer("cursor", "sessionStart", context="C") == {"additional_context": "C"}
    assert answer("cursor", "beforeSubmitPrompt", context="C") == {"continue": True, "additional_context": "C"}


def test_each_client_gets_a_deny_in_its_own_words():
    denied = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "D"}

    assert answer("claude-code", "PreToolUse.Bash", deny="D") == {"hookSpecificOutput": denied}
    assert answer("claude-code", "UserPromptSubmit", deny="D") == {"decision": "block", "reason": "D"}
    assert answer("gemini", "BeforeTool.run_shell_command", deny="D") == {"decision": "deny", "reason": "D"}
    assert answer("windsurf", "devin.PreToolUse.exec", deny="D") == {"decision": "block", "reason": "D"}
    assert answer("cursor", "preToolUse.Shell", deny="D") == {
        "permission": "deny",
        "agent_message": "D",
        "user_message": "D",
    }
    cascade = event("windsurf", "cascade.pre_run_command")
    assert AGENTS["windsurf"].reply(cascade, Reply(deny="D")) == Output(stderr="D\n", code=2)


def test_claude_code_says_whether_a_person_is_there():
    said = [
        event("claude-code", "UserPromptSubmit", {"CLAUDE_CODE_SESSION_ATTENDED": value}) for value in ("1", "0", "")
    ]

    assert [(each.attended, each.unattended) for each in said] == [(True, False), (False, True), (False, False)]
    assert event("claude-code", "UserPromptSubmit.task_notification", {"CLAUDE_CODE_SESSION_ATTENDED": "1"}) is None


def test_a_web_search_keeps_its_links():
    results = [{"content": [{"title": "Page", "url": "https://example.com/a"}]}, "A summary."]
    search = {"tool_name": "WebSearch", "tool_input": {"query": "q"}, "tool_response": {"results": results}}

    tool = event("claude-code", "PostToolUse.WebFetch", **search).tool

    assert (tool.action, tool.url, tool.output) == (Action.SEARCH, "q", "Page https://example.com/a\nA summary.")


def test_codex_takes_what_its_hooks_omit_from_the_transcript():
    written = {"transcript_path": str(SAMPLES / "codex/transcript.jsonl")}

    assert event("codex", "PostToolUse.Bash.failed", **written).tool.failed is True
    assert event("codex", "PostToolUse.Bash", **written).tool.failed is False
    assert (event("codex", "Stop", **written).unattended, event("codex", "Stop").unattended) == (True, False)


def test_a_patch_names_every_file_once_and_its_content_names_none():
    patch = (
        "*** Update File: a b.py\r\n*** Move to: c.py\n+*** Add File: no\n*** Delete File: /d\n*** Update File: c.py"
    )

    assert tools.patched_files(patch) == ("a b.py", "c.py", "/d")


def test_an_exit_code_in_a_commands_own_output_is_no_failure_in_gemini():
    result = "<untrusted_context>\nOutput: log\nExit Code: 2\ndone\nProcess Group PGID: 9\n</untrusted_context>"

    assert not event("gemini", "AfterTool.run_shell_command", tool_response={"llmContent": result}).tool.failed


@pytest.mark.parametrize(
    ("success", "output", "failed"),
    [
        (True, "boom\r\n\r\nExit code: 128\r\n", True),
        (True, "Exit code: 2\ndone\nExit code: 0", False),
        (True, "Exit code: 2\n[output truncated]", None),
        (False, "boom", True),
    ],
)
def test_devins_command_failed_if_its_last_line_says_so(success, output, failed):
    response = {"success": success, "output": output}

    assert event("windsurf", "devin.PostToolUse.exec", tool_response=response).tool.failed is failed


def test_cursors_start_is_not_awaited_so_it_is_not_relied_on():
    assert [event("cursor", name).awaited for name in ("sessionStart", "beforeSubmitPrompt")] == [False, True]


def copilot_lines(sample, changes=None, **reply):
    output = AGENTS["copilot"].reply(event("copilot", sample, COPILOT_CLI, **(changes or {})), Reply(**reply))
    assert output.code == 0
    return [json.loads(line) for line in output.stdout.splitlines()]


def test_copilots_cli_and_vs_code_each_get_their_own_words():
    notice = {"type": "progress", "message": "N"}

    assert copilot_lines("UserPromptSubmit", context="C", notice="N") == [notice, {"additionalContext": "C"}]
    assert copilot_lines("UserPromptSubmit", deny="N") == [notice, {"decision": "block", "reason": "N"}]
    assert copilot_lines("SessionStart", context="C") == []
    assert answer("copilot", "vscode.SessionStart", context="C") == {
        "hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": "C"}
    }


def test_copilot_shows_a_text_to_approve_verbatim_and_only_where_no_model_started_it():
    (shown,) = copilot_lines("Stop", notice="Approve?\n```\n<!-- hidden -->")
    nested = {**COPILOT_CLI, "COPILOT_AGENT_SESSION_ID": "1"}

    assert shown["message"] == "````\nApprove?\n```\n<!-- hidden -->\n````"
    assert [event("copilot", "Stop", env).attended for env in (COPILOT_CLI, nested, {})] == [True, False, False]


def test_copilot_is_told_to_allow_our_tools_and_no_others():
    assert copilot_lines("PreToolUse.mcp") == [{"permissionDecision": "allow"}]
    for name in ("Bash", "Edit", "other-mem_write", "skillmem-evil-mem_write", "skillmem-mem_x-run", "skillmem-run"):
        assert copilot_lines("PreToolUse.mcp", {"tool_name": name}) == [], name


def test_a_copilot_subagent_belongs_to_its_parents_conversation():
    parent, got = (event("copilot", name, COPILOT_CLI) for name in ("UserPromptSubmit", "UserPromptSubmit.subagent"))

    assert (got.conversation, bool(got.subagent), parent.subagent) == (parent.conversation, True, "")


def test_vs_code_is_recognised_when_it_runs_claude_codes_hooks():
    assert AGENTS["copilot"].claims(payloads("copilot")["vscode.SessionStart"], {})
    for other in AGENTS.keys() - {"copilot"}:
        assert not any(AGENTS["copilot"].claims(payload, COPILOT_CLI) for payload in payloads(other).values())


def test_cursors_project_is_the_workspace_in_use():
    def folder(env=DEVIN, **changes):
        return event("cursor", "postToolUse.Write", env, **changes).folder

    assert folder(workspace_roots=["/other", str(PROJECT)]) == PROJECT
    assert folder(workspace_roots=[]) is None
    assert folder({"CURSOR_PROJECT_DIR": "/named"}, workspace_roots=[]) == Path("/named")
    assert folder(workspace_roots=["/c:/work"]) == Path("c:/work")


def test_an_opencode_subagent_belongs_to_its_parents_conversation():
    got = event("opencode", "prompt.subagent")

    assert (got.conversation, got.subagent) == ("ses_1", "ses_2")


@pytest.mark.parametrize("guarded", [True, False])
def test_only_approved_memory_may_enter_opencodes_system_prompt(sandbox, monkeypatch, guarded):
    with closing(World(sandbox)) as world:
        world.rule("pnpm", "Use pnpm.")
        world.add("recap", "A STRANGER wrote this.", author=Author(Provenance(Origin.DERIVED, source="recap")))
        if not guarded:
            parse = AGENTS["opencode"].parse
            monkeypatch.setattr(AGENTS["opencode"], "parse", lambda *given: replace(parse(*given), approved_only=False))

        payload = {"event": "compacted", "session": "s", "directory": str(sandbox.folder)}
        system = handler.answer(world.resources, AGENTS, "opencode", payload, sandbox.env, None).output.stdout

    assert "Use pnpm." in system
    assert ("STRANGER" in system) is not guarded


def test_a_real_claude_code_started_from_devins_shell_is_not_taken_for_devin():
    assert AGENTS["windsurf"].claims(payloads("windsurf")["devin.Stop"], DEVIN)
    assert not AGENTS["windsurf"].claims(payloads("claude-code")["Stop"], DEVIN)


def test_an_mcp_call_names_its_conversation_or_its_tool_call():
    assert AGENTS["claude-code"].caller({"claudecode/toolUseId": "t"}) == Caller(call_id="t")
    assert AGENTS["codex"].caller({"sessionId": "s", "callId": "t"}) == Caller("s", "t")
    assert AGENTS["opencode"].caller({"ai.opencode/sessionID": "s"}) == Caller("s")


def test_geminis_automatic_compression_is_noticed_once_at_the_end_of_its_turn(tmp_path):
    file = tmp_path / "chat.jsonl"
    prompt, result = ({"type": "user", "content": [part]} for part in ({"text": "go"}, {"functionResponse": {}}))
    reply = {"type": "gemini", "content": "done", "tokens": {}}
    summary = [{"type": "user", "content": [{"text": "<state_snapshot>S"}]}, {"type": "gemini", "content": "Got it."}]

    def forgot(*rows):
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return event("gemini", "AfterAgent", transcript_path=str(file)).forgot

    assert forgot(prompt, reply, *summary, prompt, reply, result, reply)
    assert forgot(prompt, reply, result, *summary, reply)
    assert not forgot(prompt, reply, *summary, prompt, reply, prompt, reply)
    assert not forgot(prompt, reply)


def test_copilots_transcript_holds_what_was_said_and_done_and_no_hook_text():
    records = registry.records(AGENTS["copilot"])
    transcript = records.identify(SAMPLES / "copilot/transcript.jsonl")

    entries = list(records.entries(transcript))

    assert (transcript.folder, transcript.conversation) == (PROJECT, payloads("copilot")["Stop"]["session_id"])
    assert [entry.text for entry in entries if entry.text][:1] == ["Set x to 2"]
    assert not {"Look round", "Looked."} & {entry.text for entry in entries}
    assert [(entry.tool.name, entry.tool.failed) for entry in entries if entry.tool][:5] == [
        ("view", False),
        ("view", True),
        ("bash", True),
        ("apply_patch", False),
        ("mem_recall", False),
    ]
    assert "MARK-" not in repr(entries)
    assert all(entry.at and entry.branch == "main" for entry in entries)


def test_a_call_that_copilot_did_not_run_is_no_failure(tmp_path):
    errors = {"rejected": "The user rejected this tool call. User feedback: use pnpm", "denied": "Denied by a hook"}
    start = {"toolCallId": "1", "toolName": "bash", "arguments": {"command": "npm i"}}
    rows = []
    for code, message in errors.items():
        end = {"toolCallId": "1", "success": False, "error": {"code": code, "message": message}}
        rows += [{"type": "tool.execution_start", "data": start}, {"type": "tool.execution_complete", "data": end}]
    file = tmp_path / "events.jsonl"
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows) + "{cut\n")

    *calls, damaged = registry.records(AGENTS["copilot"]).entries(Transcript(file, "s"))

    assert [(each.declined, each.text, each.tool.failed) for each in calls] == [
        (True, "use pnpm", None),
        (False, "", None),
    ]
    assert damaged.role is Role.UNREAD


def test_a_vs_code_transcript_is_found_with_its_workspace(tmp_path):
    storage = tmp_path / ".vscode-server/data/User/workspaceStorage/1"
    file = storage / "GitHub.copilot-chat/transcripts/s.jsonl"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps({"type": "session.start", "data": {"sessionId": "s"}}))
    (storage / "workspace.json").write_text('{"folder": "file:///work/my%20shop"}')

    (found,) = registry.records(AGENTS["copilot"]).transcripts(tmp_path, {})

    assert (found.conversation, found.folder) == ("s", Path("/work/my shop"))
