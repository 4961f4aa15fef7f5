"""Read Gemini CLI's chats: a change log in JSON Lines, or from older versions one JSON object."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skillmem.agents import tools
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.events import Tool
from skillmem.agents.folders import matching
from skillmem.agents.payloads import flatten, glance, items, table, text
from skillmem.agents.transcripts import (
    BadInput,
    Entry,
    Role,
    Transcript,
    dated,
    document,
    head,
    in_file,
    rows,
    said,
    unread,
    used,
)
from skillmem_gemini import ACTIONS, SNAPSHOT, with_result, without_hook_text
from skillmem_gemini.instructions import config_folder
from skillmem_gemini.instructions import instruction_files as instruction_files

_ROLES = {"user": Role.PERSON, "gemini": Role.ASSISTANT}
_CLIENT_TEXT_PREFIXES = (
    *("<session_context>", SNAPSHOT, "Got it. Thanks for the additional context!", "System: Please continue."),
    *("Here is the user's editor context", "Here is a summary of changes in the user's editor context"),
)
_PASTED_FILES = re.compile(r"(?s)--- Content from referenced files ---.*")
_KNOWN_KEYS = {"$set", "$patch", "$rewindTo", "sessionId"}
_MAX_REMEMBERED_IDS = 2000


def transcripts(user: Path, env: Environment) -> Iterator[Transcript]:
    files = matching(config_folder(user, env), "tmp/*/chats/session-*.json", "tmp/*/chats/session-*.jsonl")
    # A resumed chat is converted, and its old file stays.
    return iter({found.conversation: found for found in map(identify, files) if found}.values())


def identify(path: Path) -> Transcript | None:
    header: Payload = {}
    with suppress(BadInput):
        header = document(path) if path.suffix == ".json" else next(head(path), {})
    if not (text(header, "sessionId") and "projectHash" in header) or header.get("kind") == "subagent":
        return None
    root = next(iter(glance(path.parent.parent / ".project_root", from_end=False)), "").strip()
    return in_file(path, text(header, "sessionId"), Path(root) if root else None)


def entries(transcript: Transcript) -> Iterator[Entry]:
    # A message is written again, whole, each time that it grows.
    given: deque[str] = deque(maxlen=_MAX_REMEMBERED_IDS)
    rewound = _rewound(transcript.path)
    for row in _rows(transcript.path):
        if role := _ROLES.get(text(row, "type")):
            if text(row, "id") not in rewound:
                yield from dated(_message(role, row, given), row.get("timestamp"))
        elif row.get("type") not in ("info", "warning", "error") and not _KNOWN_KEYS & row.keys():
            yield unread(text(row, "type") or next(iter(row), ""))


def _rows(path: Path) -> Iterator[Payload]:
    return map(table, items(document(path), "messages")) if path.suffix == ".json" else rows(path)


def _rewound(path: Path) -> set[str]:
    """Return the ids of the messages that a rewind took back: the one that it names, and all after it."""
    kept: dict[str, None] = {}
    rewound: set[str] = set()
    for row in _rows(path):
        target = text(row, "$rewindTo")
        while target in kept:
            rewound.add(kept.popitem()[0])
        if name := text(row, "id"):
            kept.setdefault(name)
    return rewound


def _message(role: Role, row: Payload, given: deque[str]) -> Iterator[Entry]:
    # What is displayed is the prompt as typed, before a slash command was expanded or its `@file`s were pasted in.
    words = without_hook_text(flatten(row.get("displayContent") or row.get("content")))
    if words and not words.startswith(_CLIENT_TEXT_PREFIXES) and text(row, "id") not in given:
        given.append(text(row, "id"))
        yield from said(role, _PASTED_FILES.sub("", words))
    for call in map(table, items(row, "toolCalls")):
        if call.get("status") in ("success", "error", "cancelled") and text(call, "id") not in given:
            given.append(text(call, "id"))
            yield used(_tool(call), declined=call.get("status") == "cancelled")


def _tool(call: Payload) -> Tool:
    name = text(call, "name")
    if name.startswith("mcp_"):
        server, _, tool = name.removeprefix("mcp_").partition("_")
        described = tools.mcp(server, tool, call.get("args"), text(call, "id"))
    else:
        described = tools.builtin(ACTIONS, name, call.get("args"), text(call, "id"))
    result = flatten([table(part, "functionResponse", "response") for part in items(call, "result")])
    return with_result(described, result, call.get("status") != "success")
