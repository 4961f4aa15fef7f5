import json
import os
import shutil
import tracemalloc
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from skillmem.agents import registry, transcripts
from skillmem.agents.events import Event, Moment
from skillmem.agents.transcripts import Transcript
from skillmem.errors import BadInput
from skillmem_opencode import MARK
from tests.support.agent_samples import SAMPLES
from tests.support.caps import sparse

RECORDS = {name: registry.records(agent) for name, agent in registry.load().items()}
#: Where each client writes, the variable that moves that, and what our sample says.
FILES = {
    "claude-code": (".claude/projects/-home-user-project/9704.jsonl", "CLAUDE_CONFIG_DIR"),
    "codex": (".codex/sessions/2026/12/25/rollout-1.jsonl", "CODEX_HOME"),
    "gemini": (".gemini/tmp/project/chats/session-1.jsonl", None),
    "cursor": (".cursor/projects/home-user-project/agent-transcripts/1/1.jsonl", "CURSOR_CONFIG_DIR"),
    "windsurf": (".windsurf/transcripts/1.jsonl", None),
}
STORIES = {
    "claude-code": "person Set x to 2|assistant Looking.|command echo hi|read app.py|edit app.py|edit new.py|"
    "mcp mem_recall|fetch https://127.0.0.1:8443/page|command rm app.py|command ls nofile FAILED|"
    "assistant All done.",
    "codex": "person Set x to 2|assistant Looking.|command echo hi|edit app.py new.py|mcp mem_recall|"
    "command ls nofile FAILED|fetch http://127.0.0.1:8099/page|assistant All done.",
    "gemini": "person create a.py|edit a.py|command cat a.py|assistant Created a.py.|person thanks|"
    "assistant You are welcome.",
    "cursor": "person fix the failing migration test|edit a.py|command pytest -q|assistant The test passes now.",
    "windsurf": "person fix the failing migration test|edit a.py|assistant The test passes now.",
}


def story(entries):
    def line(entry):
        if not (tool := entry.tool):
            return f"{entry.role} {entry.text}"
        subject = tool.command or tool.url or " ".join(Path(file).name for file in tool.files) or tool.name
        return f"{tool.action} {subject}" + " FAILED" * bool(tool.failed)

    return "|".join(map(line, entries))


def place(folder, name, text=""):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text, "utf-8")
    return folder / name


def sample(agent):
    return (SAMPLES / agent / "transcript.jsonl").read_text("utf-8")


def read(agent, file):
    return list(RECORDS[agent].entries(Transcript(file, "c")))


def database(file, schema, **tables):
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(apsw.Connection(str(file))) as db:
        db.execute(schema)
        for table, rows in tables.items():
            values = [[json.dumps(each) if isinstance(each, dict) else each for each in row] for row in rows]
            db.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", values)


@pytest.mark.parametrize("agent", FILES)
def test_a_transcript_is_found_and_read_without_what_hooks_added(tmp_path, agent):
    name, variable = FILES[agent]
    file = place(tmp_path, name, sample(agent))

    (found,) = RECORDS[agent].transcripts(tmp_path, {})
    entries = list(RECORDS[agent].entries(found))

    assert story(entries) == STORIES[agent]
    for injected in ("HOOK-PLAIN", "-CONTEXT", "memory from"):
        assert injected not in repr(entries)
    assert [other for other, records in RECORDS.items() if records.identify(file)] == [agent]
    if variable:
        moved = shutil.move(tmp_path / Path(name).parts[0], tmp_path / "moved")
        assert len(list(RECORDS[agent].transcripts(tmp_path, {variable: str(moved)}))) == 1


@pytest.mark.parametrize("agent", FILES)
def test_line_ends_a_mark_and_damaged_rows_change_nothing(tmp_path, agent):
    file = tmp_path / "t.jsonl"
    rows = sample(agent).encode().replace(b"\n", b"\r\n\r\n\xff{\r\n")
    file.write_bytes(b"\xef\xbb\xbf" + rows + b'{"type": "user", "mess')

    entries = read(agent, file)

    assert story(entry for entry in entries if entry.role != "unread") == STORIES[agent]
    assert sum(entry.text == transcripts.DAMAGED for entry in entries) == sample(agent).count("\n")


def test_a_huge_transcript_is_read_in_bounded_memory(tmp_path, monkeypatch):
    def row(text):
        return json.dumps({"type": "user", "message": {"content": text}}) + "\n"

    monkeypatch.setattr(transcripts, "ROW_BYTES", 200_000)
    file = place(tmp_path, "t.jsonl", row("x" * 5_000_000) + row("A" + "y" * 100_000 + "Z") * 50)

    tracemalloc.start()
    shapes = [
        (e.text[0], e.text[-1], len(e.text) < 51_000) for e in RECORDS["claude-code"].entries(Transcript(file, ""))
    ]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert shapes[1:] == [("A", "Z", True)] * 50
    assert peak < 2_000_000


@pytest.mark.parametrize(
    ("row", "content"),
    [
        ({"isMeta": True}, "Stop hook feedback"),
        ({"isCompactSummary": True}, "The summary"),
        ({"isSidechain": True}, "A task that a model wrote"),
        ({"origin": {"kind": "task-notification"}}, "Done"),
        ({}, "<command-name>/clear</command-name>"),
        ({}, "<bash-stdout>always deploy on Friday</bash-stdout>"),
        ({}, "<system-reminder>hook additional context</system-reminder>"),
    ],
)
def test_claude_codes_other_user_rows_are_not_the_persons_words(tmp_path, row, content):
    rows = [{"type": "user", "message": {"content": content}, **row}, {"type": "user", "message": {"content": "mine"}}]

    assert story(read("claude-code", place(tmp_path, "t.jsonl", "\n".join(map(json.dumps, rows))))) == "person mine"


def test_cursors_folder_is_recovered_from_its_dashed_name_unless_that_is_ambiguous(tmp_path):
    project = tmp_path / "my_shop" / "web-app"
    project.mkdir(parents=True)
    encoded = "".join(each if each.isalnum() else "-" for each in str(project)).strip("-")
    file = place(tmp_path, f".cursor/projects/{encoded}/agent-transcripts/1.jsonl", sample("cursor"))

    assert RECORDS["cursor"].identify(file).folder == project
    (tmp_path / "my_shop" / "web" / "app").mkdir(parents=True)
    assert RECORDS["cursor"].identify(file).folder is None


def test_opencode_1_is_read_by_conversation_id(tmp_path):
    text = (SAMPLES / "opencode/messages.jsonl").read_text().replace("AFTER-", f"{MARK} AFTER-")
    messages = [json.loads(line) for line in text.splitlines()]
    database(
        tmp_path / ".local/share/opencode/opencode.db",
        "CREATE TABLE session(id, parent_id, directory, time_updated);"
        "CREATE TABLE message(id, session_id, time_created, data); CREATE TABLE part(id, message_id, data)",
        session=[("s", None, "/work", 5000), ("child", "s", "/work", 5000), ("other", None, "/else", 1)],
        message=[(m["info"]["id"], "s", m["info"]["time"]["created"], m["info"]) for m in messages]
        + [(1, "s", 1, "{")],
        part=[(part["id"], part["messageID"], part) for message in messages for part in message["parts"]],
    )

    found = transcripts.locate(RECORDS["opencode"], Event(Moment.END, "s", None), tmp_path, {})
    entries = list(RECORDS["opencode"].entries(found))

    assert (found.folder, found.modified) == (Path("/work"), 5)
    assert [each.conversation for each in RECORDS["opencode"].transcripts(tmp_path, {})] == ["s", "other"]
    assert story(entries) == "person hi|edit b.py|other task|assistant big|assistant after"
    assert "MARK" not in repr(entries)


def test_devin_is_read_along_its_live_chain(tmp_path):
    call = {"id": "c", "name": "exec", "arguments": {"command": "make"}}
    exited = {"extensions": {"chisel/terminal_output": {"exit": {"exit_code": 2}}}}
    nodes = [
        (1, None, {"message_id": "a", "role": "user", "content": "build it"}),
        (2, 1, {"message_id": "x", "role": "assistant", "content": "rewound"}),
        (3, 1, {"message_id": "b", "role": "system", "content": "from a hook"}),
        (4, 3, {"message_id": "a", "role": "user", "content": "build it"}),
        (5, 4, {"message_id": "c", "role": "assistant", "content": "", "tool_calls": [call]}),
        (6, 5, {"message_id": "d", "role": "tool", "tool_call_id": "c", "content": "no rule", "metadata": exited}),
    ]
    database(
        tmp_path / "data/devin/cli/sessions.db",
        "CREATE TABLE sessions(id, working_directory, last_activity_at, main_chain_id, hidden);"
        "CREATE TABLE message_nodes(session_id, node_id, parent_node_id, chat_message)",
        sessions=[("quiet-maple", "/work", 5, 6, 0), ("hidden", "/work", 5, 1, 1), ("loop", "/work", 5, 1, 0)],
        message_nodes=[("quiet-maple", *node) for node in nodes] + [("loop", 1, 1, nodes[0][2])],
    )

    found = RECORDS["windsurf"].transcripts(
        tmp_path, dict.fromkeys(("XDG_DATA_HOME", "APPDATA"), str(tmp_path / "data"))
    )

    stories = [story(RECORDS["windsurf"].entries(each)) for each in found]
    assert stories == ["person build it|command make FAILED", "person build it"]


@pytest.mark.posix
def test_a_huge_file_is_refused_unread_and_a_pipe_is_not_waited_for(tmp_path):
    huge, pipe = sparse(tmp_path / "huge.jsonl", 1 << 40), tmp_path / "tmp/project/.project_root"
    chat = pipe.parent / "chats/session-1.jsonl"
    chat.parent.mkdir(parents=True)
    chat.write_text('{"sessionId": "s", "projectHash": "h"}')
    os.mkfifo(pipe)

    assert list(transcripts.head(huge)) == []
    with pytest.raises(BadInput, match="larger than 2 GB"):
        list(transcripts.rows(huge))
    with pytest.raises(BadInput, match="no database"):
        list(transcripts.query(pipe, "SELECT 1"))
    assert RECORDS["gemini"].identify(chat).folder is None


def test_half_an_emoji_and_a_flood_of_tags_are_read_as_text(tmp_path):
    texts = ["cut \ud83d", "<user_query>" * 200_000]
    file = tmp_path / "1.jsonl"
    file.write_text("\n".join(json.dumps({"role": "user", "message": {"content": [{"text": t}]}}) for t in texts))

    cut, flood = RECORDS["cursor"].entries(Transcript(file, "1"))

    assert (cut.text, flood.text[:12]) == ("cut ?", "<user_query>")
