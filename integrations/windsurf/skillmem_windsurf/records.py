"""Read Devin's database of sessions and Cascade's transcripts."""

from collections.abc import Iterator
from pathlib import Path

from skillmem.agents import tools
from skillmem.agents.contract import Environment
from skillmem.agents.events import Action
from skillmem.agents.folders import matching
from skillmem.agents.payloads import decoded, flatten, items, table, text
from skillmem.agents.transcripts import (
    ROW_BYTES,
    Entry,
    OpenCalls,
    Role,
    Transcript,
    head,
    in_database,
    in_file,
    query,
    rows,
    said,
    unread,
    used,
)
from skillmem_windsurf import ACTIONS
from skillmem_windsurf.instructions import devin_folder
from skillmem_windsurf.instructions import instruction_files as instruction_files

_SESSIONS = "SELECT id, working_directory, last_activity_at FROM sessions WHERE NOT coalesce(hidden, 0)"
# The table keeps every copy of a rebuilt conversation. The live one is the chain that ends at `main_chain_id`.
_CHAIN = f"""
    WITH RECURSIVE chain(node, depth) AS (
        SELECT main_chain_id, 0 FROM sessions WHERE id = ?1
        UNION ALL
        SELECT parent_node_id, depth + 1 FROM chain JOIN message_nodes ON session_id = ?1 AND node_id = node
        LIMIT (SELECT count(*) FROM message_nodes WHERE session_id = ?1)
    )
    SELECT chat_message FROM chain JOIN message_nodes ON session_id = ?1 AND node_id = node
    WHERE length(chat_message) < {ROW_BYTES} ORDER BY depth DESC
"""
_CASCADE_STEPS = {"code_action": Action.EDIT, "view_file": Action.READ, "run_command": Action.COMMAND}


def transcripts(user: Path, env: Environment) -> Iterator[Transcript]:
    yield from in_database(devin_folder(user, env, data=True) / "cli/sessions.db", [_SESSIONS])
    yield from filter(None, map(identify, matching(user, ".windsurf/transcripts/*.jsonl")))


def identify(path: Path) -> Transcript | None:
    return in_file(path, path.stem, None) if any(table(row, "user_input") for row in head(path)) else None


def entries(transcript: Transcript) -> Iterator[Entry]:
    return _devin(transcript) if transcript.path.suffix == ".db" else _cascade(transcript)


def _devin(transcript: Transcript) -> Iterator[Entry]:
    calls, seen = OpenCalls(), set()
    for (data,) in query(transcript.path, _CHAIN, [transcript.conversation]):
        message = table(decoded(data))
        if name := text(message, "message_id"):
            if name in seen:
                continue
            seen.add(name)
        words = flatten(message.get("content"))
        match message.get("role"):  # a hook's context is a system message
            case "user" if table(message, "metadata").get("is_user_input") is not False:
                yield from said(Role.PERSON, words)
            case "assistant":
                yield from said(Role.ASSISTANT, words)
                for call in map(table, items(message, "tool_calls")):
                    arguments = decoded(call.get("arguments"))
                    yield from calls.open(tools.named(ACTIONS, text(call, "name"), arguments, text(call, "id")))
            case "tool":
                code = table(message, "metadata", "extensions", "chisel/terminal_output", "exit").get("exit_code")
                yield from calls.close(text(message, "tool_call_id"), words, None if code is None else code != 0)
            case "user" | "system":
                pass
            case _:
                yield unread(text(message, "role") or "damaged message")
    yield from calls.abandon()


def _cascade(transcript: Transcript) -> Iterator[Entry]:
    for row in rows(transcript.path):
        yield from said(Role.PERSON, text(table(row, "user_input"), "user_response"))
        yield from said(Role.ASSISTANT, text(table(row, "planner_response"), "response"))
        if (step := text(row, "type")) in _CASCADE_STEPS:
            declined = text(row, "status") in ("rejected", "canceled", "cancelled")
            yield used(tools.builtin(_CASCADE_STEPS, step, row.get(step)), declined=declined)
        elif step not in ("user_input", "planner_response"):
            yield unread(step)
