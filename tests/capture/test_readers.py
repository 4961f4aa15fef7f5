"""Refusals, rewinds, slash commands, the client's own additions and older forms, in each client's records."""

import json

import pytest

from skillmem.agents.transcripts import Transcript
from tests.integrations.test_records import RECORDS, database, place, sample, story


def told(agent, tmp_path, *rows):
    file = place(tmp_path, "t.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    return tell(RECORDS[agent].entries(Transcript(file, "c")))


def tell(entries):
    return "|".join(story([each]) + f" DECLINED {each.text}".rstrip() * each.declined for each in entries)


def claude(kind, content, name=None, parent=None):
    return {"type": kind, "message": {"content": content}} | ({"uuid": name, "parentUuid": parent} if name else {})


def event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def item(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


PROMPTS = {
    "claude-code": lambda text: claude("user", text),
    "codex": lambda text: event("user_message", message=text),
    "gemini": lambda text: {"id": "1", "type": "user", "content": text},
    "cursor": lambda text: {"role": "user", "message": {"content": [{"type": "text", "text": text}]}},
    "windsurf": lambda text: {"type": "user_input", "user_input": {"user_response": text}},
}


@pytest.mark.parametrize("agent", PROMPTS)
@pytest.mark.parametrize(
    ("prompt", "typed"),
    [
        ("<ide_selection>rows of\na sheet</ide_selection>sum <b>it</b>", "sum <b>it</b>"),
        ("sum it\n<attached_files>\n<code_selection>rows</code_selection></attached_files>", "sum it"),
        ("what is an <ide_selection> tag", "what is an <ide_selection> tag"),
        ("pay <private>Ann</private>now", "pay now"),
    ],
)
def test_only_what_the_user_typed_is_their_request(tmp_path, agent, prompt, typed):
    assert told(agent, tmp_path, PROMPTS[agent](prompt)) == f"person {typed}"


def test_claude_codes_slash_commands_and_prompts_typed_during_a_turn(tmp_path):
    command = "<command-message>x</command-message>\n<command-name>/{}</command-name>\n<command-args>{}</command-args>"
    rows = [
        claude("user", command.format("model", "opus")),
        claude("user", command.format("fix", "the coupon rounding bug")),
        {"type": "queue-operation", "operation": "enqueue", "content": "and the tax"},
        {"type": "queue-operation", "operation": "remove"},
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "and the tax"}},
    ]
    assert told("claude-code", tmp_path, *rows) == "person /fix the coupon rounding bug|person and the tax"


def test_claude_code_is_read_along_the_branch_that_was_kept(tmp_path):
    def edit(name, parent):
        call = {"type": "tool_use", "id": name, "name": "Write", "input": {"file_path": f"{name}.py"}}
        return claude("assistant", [call], name, parent)

    def result(name):
        return claude("user", [{"type": "tool_result", "tool_use_id": name}], f"{name}-result", name)

    rows = [
        claude("user", "Add a cache", "1"),
        claude("user", "Use memcached", "2", "1"),
        *(edit("memcached", "2"), result("memcached")),
        claude("user", "Use a map", "3", "1"),
        *(edit("map", "3"), edit("parallel", "map"), result("map"), result("parallel")),
        {"type": "system", "subtype": "compact_boundary", "uuid": "4", "parentUuid": None},
        claude("user", "Thanks", "5", "4"),
    ]
    expected = "person Add a cache|person Use a map|edit map.py|edit parallel.py|person Thanks"
    assert told("claude-code", tmp_path, *rows) == expected


def test_a_conversation_that_continues_another_has_its_own_id(tmp_path):
    own = "0a1b2c3d-0000-4000-8000-0123456789ab"
    file = place(tmp_path, f"{own}.jsonl", json.dumps(claude("user", "Implement the plan") | {"sessionId": "earlier"}))

    assert RECORDS["claude-code"].identify(file).conversation == own


def test_codexs_older_events_and_raw_calls_are_each_read_once(tmp_path):
    def call(name, command):
        return item("function_call", name="exec_command", call_id=name, arguments=json.dumps({"cmd": command}))

    def output(name, text):
        return item("function_call_output", call_id=name, output=text)

    rows = [
        event("user_message", message="# Context from my IDE setup:\n## Open tabs\n## My request for Codex:\nfix it"),
        *(call("a", "make"), output("a", "Process running with session ID 7")),
        event("exec_command_end", call_id="a", command=["sh", "-lc", "make"], exit_code=2, status="failed"),
        item("custom_tool_call", name="apply_patch", call_id="b", input="*** Update File: a.c\n"),
        event("patch_apply_end", call_id="b", success=True, changes={"/p/a.c": {}}),
        item("custom_tool_call_output", call_id="b", output="Success"),
        *(call("c", "make test"), output("c", "Wall time: 1\nProcess exited with code 1\nOutput:\nred")),
        *(call("d", "git push"), output("d", "exec command rejected by user")),
        event("exec_command_end", call_id="e", command=["rm", "a.c"], exit_code=-1, status="declined"),
        *(event("user_message", message="use memcached"), event("agent_message", message="Done")),
        *(event("thread_rolled_back", num_turns=1), event("hologram"), event("user_message", message="use a map")),
    ]
    assert told("codex", tmp_path, *rows) == (
        "person fix it|command make FAILED|edit a.c|command make test FAILED|command git push DECLINED|"
        "command rm a.c DECLINED|unread hologram|person use a map"
    )


def test_codexs_oldest_rollouts_are_read(tmp_path):
    rows = [
        {"id": "c", "timestamp": "2025-08-01T00:00:00Z", "instructions": None},
        {"record_type": "state"},
        {
            "type": "message",
            "role": "user",
            "content": [{"text": "<environment_context><cwd>/p</cwd></environment_context>"}],
        },
        {"type": "message", "role": "user", "content": [{"text": "build it"}]},
        {"type": "function_call", "name": "shell", "call_id": "a", "arguments": '{"command": ["bash", "-lc", "make"]}'},
        {"type": "function_call_output", "call_id": "a", "output": '{"output": "no", "metadata": {"exit_code": 2}}'},
    ]
    assert told("codex", tmp_path, *rows) == "person build it|command make FAILED"
    assert RECORDS["codex"].identify(tmp_path / "t.jsonl").folder.name == "p"


def test_geminis_rewinds_refusals_and_older_files(tmp_path):
    refused = {"id": "c", "name": "run_shell_command", "args": {"command": "git push"}, "status": "cancelled"}
    rewound = [{"id": "1", "type": "user", "content": "memcached"}, {"id": "2", "type": "gemini", "content": "Done"}]
    kept = [
        {"id": "3", "type": "user", "content": "A long template", "displayContent": "/fix the cache"},
        {"id": "4", "type": "gemini", "toolCalls": [refused]},
    ]
    chat = json.dumps({"sessionId": "s", "projectHash": "h", "messages": kept}, indent=2)
    place(tmp_path, ".gemini/tmp/h/chats/session-1.json", chat)

    [older] = RECORDS["gemini"].transcripts(tmp_path, {})

    assert told("gemini", tmp_path, *rewound, {"$rewindTo": "1"}, *kept) == tell(RECORDS["gemini"].entries(older))
    assert tell(RECORDS["gemini"].entries(older)) == "person /fix the cache|command git push DECLINED"


def test_opencodes_undo_and_refusals(tmp_path):
    error = "The user rejected permission to use this specific tool call with the following feedback: keep my work"
    call = {"type": "tool", "tool": "bash", "state": {"status": "error", "input": {"command": "rm a"}, "error": error}}
    parts = [
        ("user", {"type": "text", "text": "tidy"}),
        ("assistant", call),
        ("user", {"type": "text", "text": "undone"}),
    ]
    database(
        tmp_path / "opencode.db",
        "CREATE TABLE session(id, revert); CREATE TABLE message(id, session_id, time_created, data);"
        "CREATE TABLE part(id, message_id, data)",
        session=[("s", {"messageID": "m2"})],
        message=[(f"m{number}", "s", number, {"role": role}) for number, (role, _) in enumerate(parts)],
        part=[(number, f"m{number}", part) for number, (_, part) in enumerate(parts)],
    )

    entries = RECORDS["opencode"].entries(Transcript(tmp_path / "opencode.db", "s"))

    assert tell(entries) == "person tidy|command rm a DECLINED keep my work"


@pytest.mark.parametrize("note", ["chats/0a1b/1/meta.json", "projects/{name}/.workspace-trusted", None])
def test_cursors_folder_is_found_when_its_name_was_cut_and_hashed(tmp_path, note):
    project = tmp_path / ("a-very-long-name-" * 3)
    (project / ".git").mkdir(parents=True)
    name = "-".join("".join(each if each.isalnum() else " " for each in str(project)).split())[:-10] + "-0f3a9c1"
    file = place(tmp_path, f".cursor/projects/{name}/agent-transcripts/1/1.jsonl", sample("cursor"))
    if note:
        project = tmp_path / "deleted"
        key = "cwd" if "meta" in note else "workspacePath"
        place(tmp_path / ".cursor", note.format(name=name), json.dumps({key: str(project)}))

    assert RECORDS["cursor"].identify(file).folder == project
