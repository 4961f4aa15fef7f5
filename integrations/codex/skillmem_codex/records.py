"""Codex's rollouts, instructions and memories."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from skillmem.agents import payloads
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.events import Action, Tool
from skillmem.agents.folders import matching, moved, upwards
from skillmem.agents.payloads import flatten, items, table, text
from skillmem.agents.transcripts import Entry, Role, Transcript, head, in_file, rows, said, used
from skillmem_codex import with_outcome

_SPEAKERS = {"UserMessage": Role.PERSON, "AgentMessage": Role.ASSISTANT}
_OLDER_SPEAKERS = {"user_message": Role.PERSON, "agent_message": Role.ASSISTANT}


def config_folder(user: Path, env: Environment) -> Path:
    return moved(env, "CODEX_HOME", user / ".codex")


def transcripts(user: Path, env: Environment) -> Iterator[Transcript]:
    files = matching(config_folder(user, env), "sessions/**/rollout-*.jsonl", "archived_sessions/**/rollout-*.jsonl")
    return filter(None, map(identify, files))


def identify(path: Path) -> Transcript | None:
    first = next(head(path), {})
    meta = table(first, "payload")
    if first.get("type") != "session_meta" or "subagent" in table(meta, "source"):
        return None
    return in_file(path, text(meta, "id", "session_id"), payloads.path(meta, "cwd"))


def entries(transcript: Transcript) -> Iterator[Entry]:
    # The other rows are the raw model input, where hook context and the client's own text look like messages.
    itemised = False
    for row in rows(transcript.path):
        event = table(row, "payload") if row.get("type") == "event_msg" else {}
        if event.get("type") == "item_completed":
            item = table(event, "item")
            if role := _SPEAKERS.get(text(item, "type")):
                itemised = True
                yield from said(role, flatten(item.get("content")))
            elif tool := _tool(item):
                yield used(tool)
        elif not itemised and (role := _OLDER_SPEAKERS.get(text(event, "type"))):
            yield from said(role, text(event, "message"))


def instruction_files(user: Path, env: Environment, folder: Path) -> Iterator[Path]:
    yield from matching(config_folder(user, env), "AGENTS.md", "AGENTS.override.md", "memories/**/*.md")
    yield from upwards(folder, "AGENTS.md", "AGENTS.override.md")


def _tool(item: Payload) -> Tool | None:
    call, failed = text(item, "id"), item.get("status") != "completed"
    match item.get("type"):
        case "CommandExecution":
            argv = [str(word) for word in items(item, "command")]
            command = argv[-1] if len(argv) > 2 and argv[-2] in ("-lc", "-c", "-Command") else shlex.join(argv)
            output = text(item, "aggregated_output")
            return with_outcome(Tool(Action.COMMAND, "Bash", call, command=command, output=output), item)
        case "FileChange":
            files = tuple(table(item, "changes"))
            return Tool(Action.EDIT, "apply_patch", call, files=files, output=flatten(item), failed=failed)
        case "McpToolCall":
            name, server, given = text(item, "tool"), text(item, "server"), table(item, "arguments")
            return Tool(Action.MCP, name, call, server=server, arguments=given, output=flatten(item), failed=failed)
        case "WebSearch":
            url = text(table(item, "action"), "url")
            action = Action.FETCH if url else Action.SEARCH
            return Tool(action, "web_search", call, url=url or text(item, "query"), failed=False)
    return None
