"""opencode's database of sessions, in the tables of either version, and its instruction files."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from skillmem.agents.contract import Environment, Payload
from skillmem.agents.folders import matching, moved, upwards
from skillmem.agents.payloads import decoded, flatten, items, table, text
from skillmem.agents.transcripts import ROW_BYTES, Entry, Role, Transcript, in_database, query, said, used
from skillmem_opencode import MARK, describe, unquoted

_SESSIONS = "SELECT id, directory, time_updated / 1000.0 FROM {} WHERE parent_id IS NULL"
_PARTS = f"""
    SELECT json_extract(message.data, '$.role'), part.data FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ? AND length(part.data) < {ROW_BYTES}
        AND CASE WHEN json_valid(message.data) THEN json_type(message.data, '$.summary') IS NOT 'true' END
    ORDER BY message.time_created, message.id, part.id
"""
_MESSAGES = f"SELECT type, data FROM session_message WHERE session_id = ? AND length(data) < {ROW_BYTES} ORDER BY seq"
_ROLES = {"user": Role.PERSON, "assistant": Role.ASSISTANT}


def config_folder(user: Path, env: Environment) -> Path:
    return moved(env, "OPENCODE_CONFIG_DIR", moved(env, "XDG_CONFIG_HOME", user / ".config") / "opencode")


def transcripts(user: Path, env: Environment) -> Iterator[Transcript]:
    for database in matching(moved(env, "XDG_DATA_HOME", user / ".local/share"), "opencode/opencode*.db"):
        # Version 2 copies version 1's sessions and leaves the originals.
        found = in_database(database, map(_SESSIONS.format, ("session", "session_v2")))
        yield from {transcript.conversation: transcript for transcript in found}.values()


def identify(path: Path) -> Transcript | None:
    return None  # no conversation has a file of its own


def entries(transcript: Transcript) -> Iterator[Entry]:
    for speaker, part in _parts(transcript):
        if part.get("type") == "tool":
            yield _call(part)
        elif part.get("type") == "text" and speaker in _ROLES and not part.get("synthetic"):
            words = text(part, "text")
            yield from said(_ROLES[speaker], unquoted(words) if speaker == "user" else words)


def instruction_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    yield from matching(config_folder(user, env), "AGENTS.md")
    yield from upwards(folder, "AGENTS.md")


def _parts(transcript: Transcript) -> Iterator[tuple[str, Payload]]:
    database, session = transcript.path, [transcript.conversation]
    tables = {name for (name,) in query(database, "SELECT name FROM sqlite_master")}
    if "session_v2" in tables and list(query(database, "SELECT 1 FROM session_v2 WHERE id = ?", session)):
        for speaker, data in query(database, _MESSAGES, session):
            message = decoded(data)
            parts = items(message, "content") or [{"type": "text", "text": text(message, "text")}]
            yield from ((speaker, table(part)) for part in parts)
    elif "part" in tables:
        yield from ((speaker, table(decoded(data))) for speaker, data in query(database, _PARTS, session))


def _call(part: Payload) -> Entry:
    state = table(part, "state")
    tool = describe(text(part, "tool", "name"), state.get("input"), text(part, "callID", "id"))
    ended = state.get("status") in ("completed", "error")
    failed = state.get("status") == "error" or bool(table(state, "metadata").get("exit"))
    return used(replace(tool, output=flatten(state).partition(MARK)[0].rstrip(), failed=failed if ended else None))
