"""A conversation as a client recorded it, in terms that are the same for every client."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from io import BufferedIOBase
from itertools import islice
from pathlib import Path
from typing import IO, Any, Protocol

from skillmem.agents.contract import Environment, Payload
from skillmem.agents.events import Event, Tool
from skillmem.agents.payloads import decoded, text
from skillmem.errors import BadInput as BadInput

FILE_BYTES = 2 << 30
#: A longer row is skipped, so that one pasted file or image cannot exhaust memory.
ROW_BYTES = 16 << 20
#: A longer text keeps its start and its end.
TEXT_CHARACTERS = 50_000
_HEAD_LINES, _HEAD_BYTES = 200, 2 * ROW_BYTES
_MAX_OPEN_CALLS = 64
_MAX_HELD_BYTES = 2 << 20
#: The `type` of the row that `rows` gives in place of one that it cannot read.
DAMAGED = "damaged or oversized row"

#: The tags around text that clients and their editor extensions add to a prompt.
_CLIENT_TAGS = (
    r"system[-_]reminder|ide_\w+|hooks?_context|user-prompt-submit-hook|\w+[-_]notification|teammate-message"
    r"|local-command-\w+|bash-(?:input|stdout|stderr)|timestamp|attached_files|code_selection|additional_data"
    r"|open_and_recently_viewed_files|user_info|git_status|cursor_commands|environment_context|environment_details"
    r"|user_instructions|user_shell_command|turn_aborted|session_context|ADDITIONAL_METADATA"
    r"|system[-_]instructions?"
)
#: A block that is never closed ends the text, but only if it starts a line: a person may mention a tag.
_CLIENT_BLOCK = re.compile(rf"(?ms)^[ \t]*<({_CLIENT_TAGS})(?: [^<>]{{0,300}})?>.*?(?:</\1>|\Z)")
_INLINE_CLIENT_BLOCK = re.compile(rf"(?s)<({_CLIENT_TAGS})>(?:(?!<(?:{_CLIENT_TAGS})>).)*?</\1>")
_PRIVATE_TAG = re.compile(r"(?i)<(/?)private\s*>")
#: How clients word the result of a call that the person, or their rule, refused. Their own words may follow.
_DECLINED = re.compile(
    r"(?is)\s*(?:Error: |\[Operation Cancelled\] Reason: )?(?:The user doesn't want to (?:proceed|take this action)"
    r"|(?:The )?user (?:has )?(?:rejected|denied|declined|cancell?ed|did not allow|skipped)"
    r"|(?:exec command |patch |command |tool (?:call |execution )?)(?:was )?(?:rejected|denied"
    r"|declined) by (?:the )?user"
    r"|\[Request interrupted by user|PreToolUse:\w+ hook"
    r"|Permission (?:to use \w+ .{0,2000}has been denied|for this (?:action|tool use) (?:was|has been) denied))"
)
_DECLINED_WITH_WORDS = re.compile(
    r"(?s)(?:the user said|following (?:feedback|reason for the rejection)|with (?:the )?(?:message|feedback)):\s*(.+)"
)


class Role(StrEnum):
    PERSON = "person"
    ASSISTANT = "assistant"
    TOOL = "tool"
    UNREAD = "unread"  #: a row that the reader does not understand; the text names its kind


@dataclass(frozen=True)
class Entry:
    """Something said or done. It never holds text that a hook or the client itself put into the conversation."""

    role: Role
    text: str = ""
    tool: Tool | None = None  #: the call with its result; `failed` is None if no result was recorded
    declined: bool = False  #: the person refused the call, so it never ran; the text is what they said
    at: float = 0  #: seconds since 1970, or 0 if the client does not say
    branch: str = ""  #: the git branch at that time, if the client says
    by_subagent: bool = False  #: a subagent made the call


@dataclass(frozen=True)
class Transcript:
    path: Path  #: a file of its own, or a database that holds many
    conversation: str  #: the id that hooks give
    folder: Path | None = None
    modified: float = 0


class Records(Protocol):
    """What a client keeps on disk. *user* is the person's home folder."""

    def transcripts(self, user: Path, env: Environment) -> Iterator[Transcript]:
        """Every conversation on disk, subagents' aside. One that cannot be read is left out."""

    def identify(self, path: Path) -> Transcript | None:
        """The conversation in the file *path*, or None if this client did not write it."""

    def entries(self, transcript: Transcript) -> Iterator[Entry]:
        """What happened, in order and in bounded memory. Damaged rows are skipped; an unreadable file is `BadInput`."""

    def instruction_files(self, user: Path, env: Environment, folder: Path) -> Iterator[Path]:
        """The existing files that the client reads as instructions or memory: the user's, and those for *folder*."""


def locate(records: Records, event: Event, user: Path, env: Environment) -> Transcript | None:
    """Return the transcript of the conversation that *event* belongs to."""
    if event.transcript:
        return Transcript(event.transcript, event.conversation, event.folder)
    return next((found for found in records.transcripts(user, env) if found.conversation == event.conversation), None)


def said(role: Role, words: str) -> Iterator[Entry]:
    """Yield an entry for *words*, unless nothing is left without private parts and what the client added."""
    words = without_private(words)
    if role is Role.PERSON and "<" in words:
        words = _CLIENT_BLOCK.sub("", _INLINE_CLIENT_BLOCK.sub("", words))
    if words.strip():
        yield Entry(role, _clipped(words.strip()))


def used(tool: Tool, *, declined: bool = False) -> Entry:
    """Return an entry for a call of *tool*. A refusal is recognised by its result, or the reader says *declined*."""
    output = without_private(tool.output)
    if (kept := (without_private(tool.command), _clipped(output))) != (tool.command, tool.output):
        tool = replace(tool, command=kept[0], output=kept[1])
    if declined or (tool.failed is not False and _DECLINED.match(output)):
        words = _DECLINED_WITH_WORDS.search(tool.output)
        return Entry(Role.TOOL, words[1].strip() if words else "", replace(tool, output="", failed=None), declined=True)
    return Entry(Role.TOOL, tool=tool)


def unread(kind: str) -> Entry:
    """Return an entry that stands for a row of an unknown *kind*, so that it is counted."""
    return Entry(Role.UNREAD, re.sub(r"[^\w $./-]", "?", kind[:60]) or "row without a type")


def dated(entries: Iterable[Entry], time: object, branch: str = "") -> Iterator[Entry]:
    """Yield *entries* with *time*, which is in ISO 8601, or in seconds or milliseconds since 1970."""
    at = 0.0
    if isinstance(time, str):
        with suppress(ValueError, OverflowError, OSError):
            at = datetime.fromisoformat(time).timestamp()
    elif isinstance(time, int | float) and 0 < time < 1e14:
        at = time / 1000 if time > 1e11 else time
    return (
        Entry(entry.role, entry.text, entry.tool, entry.declined, at, branch, entry.by_subagent) for entry in entries
    )


def without_private(words: str) -> str:
    """Remove each `<private>…</private>`, nested ones too. One that is never closed runs to the end."""
    kept, depth, start = [], 0, 0
    for tag in _PRIVATE_TAG.finditer(words):
        if not depth:
            kept.append(words[start : tag.start()])
        depth, start = max(0, depth + (-1 if tag[1] else 1)), tag.end()
    return "".join(kept) + ("" if depth else words[start:])


class OpenCalls:
    """Tool calls that wait for the later row that holds their result."""

    def __init__(self) -> None:
        self._calls: dict[str, Tool] = {}

    def open(self, tool: Tool) -> Iterator[Entry]:
        self._calls[tool.call_id] = tool
        if len(self._calls) > _MAX_OPEN_CALLS:
            yield used(self._calls.pop(next(iter(self._calls))))

    def close(self, call_id: str, output: str, failed: bool | None) -> Iterator[Entry]:
        if tool := self._calls.pop(call_id, None):
            yield used(replace(tool, output=output, failed=failed))

    def discard(self, call_id: str) -> Tool | None:
        """Stop waiting for a call, and return it."""
        return self._calls.pop(call_id, None)

    def abandon(self) -> Iterator[Entry]:
        yield from map(used, self._calls.values())
        self._calls.clear()


def rows(path: Path) -> Iterator[Payload]:
    """Yield the objects in a JSON Lines file, which its client may still be writing."""
    return _objects(_lines(path, FILE_BYTES))


def rows_twice(path: Path) -> tuple[Iterable[Payload], Iterable[Payload]]:
    """Return the rows of *path* for two passes. A small file is parsed once, and a large one is never held whole."""
    with suppress(OSError):
        if path.suffix != ".zst" and path.stat().st_size <= _MAX_HELD_BYTES:
            return (parsed := list(rows(path))), parsed
    return rows(path), rows(path)


def document(path: Path) -> Payload:
    """Return the object in a file that holds one. A damaged or oversized file is `BadInput`."""
    found = decoded(b"".join(_lines(path, _HEAD_BYTES, whole=False)).decode("utf-8-sig", "replace").lstrip())
    if not isinstance(found, dict):
        raise BadInput(f"Cannot read the transcript {path}: it is damaged or larger than {_HEAD_BYTES >> 20} MB.")
    return found


def head(path: Path) -> Iterator[Payload]:
    """Yield the first rows of *path*, or none if it cannot be read."""
    with suppress(BadInput):
        found = _objects(islice(_lines(path, _HEAD_BYTES, whole=False), _HEAD_LINES))
        yield from (row for row in found if text(row, "type") != DAMAGED)


def _lines(path: Path, limit: int, *, whole: bool = True) -> Iterator[bytes]:
    """Yield the lines in the first *limit* bytes, `?` for an oversized one. With *whole*, a longer file is refused."""
    try:
        if not os.path.isfile(path):  # a pipe would block
            raise BadInput(f"There is no transcript at {path}.")
        if whole and path.stat().st_size > limit:
            raise BadInput(f"The transcript {path} is larger than {limit >> 30} GB.")
        with _opened(path) as file:
            fresh = True
            while limit > 0 and (piece := file.readline(ROW_BYTES)):
                if fresh:
                    yield piece if len(piece) < ROW_BYTES else b"?\n"
                limit, fresh = limit - len(piece), piece.endswith(b"\n")
            if whole and limit < 0:
                raise BadInput(f"The transcript {path} is larger than {FILE_BYTES >> 30} GB.")
    except OSError as error:
        raise BadInput(f"Cannot read the transcript {path}: {error.strerror}.") from error


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes] | BufferedIOBase]:
    """Open *path* for reading. Codex compresses its older transcripts."""
    if path.suffix != ".zst":
        with path.open("rb") as file:
            yield file
        return
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    try:
        with zstd.open(path) as unpacked:
            yield unpacked
    except (zstd.ZstdError, EOFError) as error:
        raise BadInput(f"Cannot read the transcript {path}: its compressed data is damaged.") from error


def _objects(lines: Iterable[bytes]) -> Iterator[Payload]:
    for line in lines:
        row = decoded(line.decode("utf-8-sig", "replace").lstrip())
        if isinstance(row, dict):
            yield row
        elif line.strip() and line.endswith(b"\n"):  # a last line without its end is still being written
            yield {"type": DAMAGED}


def in_file(path: Path, conversation: str, folder: Path | None) -> Transcript | None:
    """Return a conversation that has the file *path* to itself, or None if that has gone."""
    try:
        return Transcript(path, conversation, folder, path.stat().st_mtime)
    except OSError:
        return None


def query(path: Path, sql: str, values: Sequence[str] = ()) -> Iterator[tuple[Any, ...]]:
    """Yield rows from a client's own database, which is opened read-only."""
    import apsw

    if not os.path.isfile(path):  # a pipe would block
        raise BadInput(f"There is no database of conversations at {path}.")
    try:
        with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as database:
            database.set_busy_timeout(2000)
            yield from database.execute(sql, values)
    except (apsw.Error, UnicodeError) as error:
        raise BadInput(f"Cannot read the conversations in {path}: {error}.") from error


def in_database(path: Path, queries: Iterable[str]) -> Iterator[Transcript]:
    """Yield the conversations that *queries* select as id, folder and seconds. A query that fails is skipped."""
    for sql in queries:
        try:
            found = list(query(path, sql))
        except BadInput:
            continue
        for conversation, folder, modified in found:
            seconds = modified if isinstance(modified, int | float) else 0
            yield Transcript(path, str(conversation), Path(str(folder)) if folder else None, seconds)


def _clipped(words: str) -> str:
    half = TEXT_CHARACTERS // 2
    return words if len(words) <= TEXT_CHARACTERS else f"{words[:half]}\n[…]\n{words[-half:]}"
