"""Claude Code's transcripts, instructions and auto-memory."""

import re
from collections.abc import Iterator
from pathlib import Path

from skillmem.agents import payloads, tools
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.folders import matching, moved, upwards
from skillmem.agents.payloads import flatten, items, table, text
from skillmem.agents.transcripts import Entry, OpenCalls, Role, Transcript, head, in_file, rows, said
from skillmem_claude_code import ACTIONS

_NOT_TYPED = re.compile(r"\s*(?:<(?:command-|local-command-|bash-|task-notification)|\[Request interrupted by user)")
_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)


def config_folder(user: Path, env: Environment) -> Path:
    return moved(env, "CLAUDE_CONFIG_DIR", user / ".claude")


def transcripts(user: Path, env: Environment) -> Iterator[Transcript]:
    return filter(None, map(identify, matching(config_folder(user, env), "projects/*/*.jsonl")))


def identify(path: Path) -> Transcript | None:
    for row in head(path):
        if row.get("type") in ("user", "assistant") and table(row, "message"):
            return in_file(path, text(row, "sessionId") or path.stem, payloads.path(row, "cwd"))
    return None


def entries(transcript: Transcript) -> Iterator[Entry]:
    calls = OpenCalls()
    for row in rows(transcript.path):
        if row.get("type") == "assistant" and not row.get("isApiErrorMessage"):
            for block in _blocks(row):
                if text(block, "type") == "text" and not row.get("isSidechain"):
                    yield from said(Role.ASSISTANT, text(block, "text"))
                elif text(block, "type") == "tool_use":
                    call = tools.named(ACTIONS, text(block, "name"), table(block, "input"), text(block, "id"))
                    yield from calls.open(call)
        elif row.get("type") == "user":
            for block in map(table, _blocks(row)):
                if block.get("type") == "tool_result":
                    output = _REMINDER.sub("", flatten(block.get("content")))
                    yield from calls.close(text(block, "tool_use_id"), output, bool(block.get("is_error")))
                elif _by_person(row) and not _NOT_TYPED.match(words := _REMINDER.sub("", text(block, "text"))):
                    yield from said(Role.PERSON, words)
    yield from calls.abandon()


def instruction_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    memory = ("projects/*/memory/**/*.md", "agent-memory/**/*.md")
    yield from matching(config_folder(user, env), "CLAUDE.md", "rules/**/*.md", *memory)
    inside = (".claude/CLAUDE.md", ".claude/rules/**/*.md", ".claude/agent-memory*/**/*.md")
    yield from upwards(folder, "CLAUDE.md", "CLAUDE.local.md", *inside)


def _blocks(row: Payload) -> list[object]:
    message = table(row, "message")
    return items(message, "content") or [{"type": "text", "text": text(message, "content")}]


def _by_person(row: Payload) -> bool:
    made = row.get("isMeta") or row.get("isCompactSummary") or row.get("isSidechain")
    return not made and text(table(row, "origin"), "kind") in ("", "human")
