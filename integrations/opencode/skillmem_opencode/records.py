"""Read opencode's database of sessions, in the tables of either version."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from skillmem.agents.contract import Environment, Payload
from skillmem.agents.folders import matching, moved
from skillmem.agents.payloads import decoded, flatten, items, table, text
from skillmem.agents.transcripts import (
    ROW_BYTES,
    Entry,
    Role,
    Transcript,
    dated,
    in_database,
    query,
    said,
    unread,
    used,
)
from skillmem_opencode import MARK, describe, unquoted
from skillmem_opencode.instructions import instruction_files as instruction_files

_SESSIONS = "SELECT id, directory, time_updated / 1000.0 FROM {} WHERE parent_id IS NULL"
_PARTS = f"""
    SELECT message.id, json_extract(message.data, '$.role'), message.time_created, part.data
    FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ? AND length(part.data) < {ROW_BYTES}
        AND CASE WHEN json_valid(message.data) THEN json_type(message.data, '$.summary') IS NOT 'true' END
    ORDER BY message.time_created, message.id, part.id
"""
_MESSAGES = (
    f"SELECT type, data, {{}} FROM session_message WHERE session_id = ? AND length(data) < {ROW_BYTES} ORDER BY seq"
)
_ROLES = {"user": Role.PERSON, "assistant": Role.ASSISTANT}
#: Parts that hold nothing for a recap.
_IGNORED = (
    "text",
    "reasoning",
    "step-start",
    "step-finish",
    "snapshot",
    "patch",
    "file",
    "agent",
    "compaction",
    "retry",
)


def transcripts(user: Path, env: Environment) -> Iterator[Transcript]:
    for database in matching(moved(env, "XDG_DATA_HOME", user / ".local/share"), "opencode/opencode*.db"):
        # Version 2 copies version 1's sessions and leaves the originals.
        found = in_database(database, map(_SESSIONS.format, ("session", "session_v2")))
        yield from {transcript.conversation: transcript for transcript in found}.values()


def identify(path: Path) -> Transcript | None:
    return None  # no conversation has a file of its own


def entries(transcript: Transcript) -> Iterator[Entry]:
    for speaker, time, part in _parts(transcript):
        kind = text(part, "type")
        if kind == "tool":
            yield from dated([_call(part)], time)
        elif kind == "subtask":  # a slash command that runs in a subagent
            yield from dated(said(Role.PERSON, text(part, "description", "prompt")), time)
        elif kind == "text" and speaker in _ROLES and not (part.get("synthetic") or part.get("ignored")):
            words = text(part, "text")
            yield from dated(said(_ROLES[speaker], unquoted(words) if speaker == "user" else words), time)
        elif kind not in _IGNORED:
            yield unread(f"{kind or 'damaged'} part")


def _parts(transcript: Transcript) -> Iterator[tuple[str, object, Payload]]:
    """Yield each part with its speaker and time. Messages that were undone stay in the tables until the next prompt."""
    database, session = transcript.path, [transcript.conversation]
    tables = {name for (name,) in query(database, "SELECT name FROM sqlite_master")}

    def column(table_name: str, name: str) -> str:
        return name if (name,) in list(query(database, "SELECT name FROM pragma_table_info(?)", [table_name])) else "''"

    def first_undone(table_name: str) -> str:
        found = list(query(database, f"SELECT {column(table_name, 'revert')} FROM {table_name} WHERE id = ?", session))
        return text(decoded(found[0][0]), "messageID") if found else ""

    if "session_v2" in tables and list(query(database, "SELECT 1 FROM session_v2 WHERE id = ?", session)):
        undone = first_undone("session_v2")
        for speaker, data, name in query(database, _MESSAGES.format(column("session_message", "id")), session):
            if undone and name == undone:
                return
            message = decoded(data)
            parts = items(message, "content") or [{"type": "text", "text": text(message, "text")}]
            yield from ((speaker, table(message, "time").get("created"), table(part)) for part in parts)
    elif "part" in tables:
        undone = first_undone("session")
        for name, speaker, time, data in query(database, _PARTS, session):
            if undone and name == undone:
                return
            yield speaker, time, table(decoded(data))


def _call(part: Payload) -> Entry:
    state = table(part, "state")
    tool = describe(text(part, "tool", "name"), state.get("input"), text(part, "callID", "id"))
    ended = state.get("status") in ("completed", "error")
    failed = state.get("status") == "error" or bool(table(state, "metadata").get("exit"))
    return used(replace(tool, output=flatten(state).partition(MARK)[0].rstrip(), failed=failed if ended else None))
