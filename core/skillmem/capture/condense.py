"""What is worth keeping of a transcript, gathered in one pass and in bounded memory."""

import re
from collections import deque
from pathlib import Path

from skillmem.agents.events import Action, Tool
from skillmem.agents.tools import SERVER
from skillmem.agents.transcripts import Entry, Role
from skillmem.capture.addresses import commands, is_ours, program_of, taken_in
from skillmem.capture.cleaning import clipped, line, tail
from skillmem.capture.fixes import Fixes, only_looks

#: The most that a model is given of what is new.
MODEL_CHARACTERS = 30_000
_LATEST_ENTRIES = 150
_LATEST_REQUESTS = 3
#: Anything shorter is a "yes" or a "thanks".
_SHORTEST_REQUEST = 10
_FILES = 200


class Digest:
    """Texts are shortened only when they are used: a secret that was cut in two would no longer be recognised."""

    def __init__(self, *roots: Path | None) -> None:
        self._roots = [root for root in roots if root]
        self.first_request = ""
        self.later_requests: deque[str] = deque(maxlen=_LATEST_REQUESTS)
        self.last_reply = ""
        self.edited: dict[str, None] = {}
        self.fixes = Fixes()
        self._latest: deque[Entry] = deque(maxlen=_LATEST_ENTRIES)

    @property
    def empty(self) -> bool:
        """Whether the agent has yet to say or do anything."""
        return all(entry.role is Role.PERSON for entry in self._latest)

    def add(self, entry: Entry) -> None:
        if entry.tool:
            self._add_tool(entry.tool)
            return
        if entry.role is Role.ASSISTANT:
            self.last_reply = entry.text
        elif not self.first_request:
            self.first_request = entry.text
        elif len(entry.text) >= _SHORTEST_REQUEST:
            self.later_requests.append(entry.text)
        self._latest.append(entry)

    def for_model(self) -> str:
        """The first request, and as much of the end as fits. It holds no secret, recalled text or fetched content."""
        lines: list[str] = []
        room = MODEL_CHARACTERS
        for entry in reversed(self._latest):
            if (room := room - len(text := _for_model(entry))) < 0:
                break
            lines.append(text)
        opening = _for_model(Entry(Role.PERSON, self.first_request))
        if self.first_request and opening not in lines:
            lines += ["[…]", opening]
        return "\n".join(reversed(lines))

    def _add_tool(self, tool: Tool) -> None:
        if is_ours(tool) or _runs_us(tool.command):
            return  # memory must not feed on itself
        files = tuple(self._relative(name[:500]) for name in tool.files[:20])
        output = tool.output if _output_is_kept(tool) else ""
        tool = Tool(
            tool.action,
            tool.name[:200],
            server=tool.server[:200],
            files=files,
            command=tool.command[:20_000],
            url=tool.url[:2000],
            output=output,
            failed=tool.failed,
        )
        if tool.action is Action.EDIT and not tool.failed and len(self.edited) < _FILES:
            self.edited |= dict.fromkeys(files)
        self.fixes.add(tool)
        self._latest.append(Entry(Role.TOOL, tool=tool))

    def _relative(self, name: str) -> str:
        path = Path(name)
        return next((path.relative_to(root).as_posix() for root in self._roots if path.is_relative_to(root)), name)


def _output_is_kept(tool: Tool) -> bool:
    """Not what was fetched, and not a file's content, which some agents read with `cat`."""
    return tool.action is Action.COMMAND and not taken_in(tool) and bool(tool.failed or not only_looks(tool.command))


def _runs_us(command: str) -> bool:
    named = (word for words in commands(command[:20_000]) for word in words[:3]) if SERVER in command else ()
    return any(program_of(word) == SERVER for word in named) and bool(
        re.search(r"\b(?:recall|search|cat|ls|inject|why|quarantine|recap|learn|write)\b", command)
    )


def _for_model(entry: Entry) -> str:
    tool = entry.tool
    if tool is None:
        words = "\n  ".join(clipped(entry.text, 2000).splitlines())  # no line of it can pass for the user's
        return f"{'USER' if entry.role is Role.PERSON else 'AGENT'}: {words}"
    subject = tool.command or ", ".join(tool.files) or " ".join(taken_in(tool)[:1]) or tool.name
    call = f"{tool.action.upper()}{' (failed)' if tool.failed else ''}: {line(subject, 400)}"
    return f"{call}\n{tail(tool.output, 700 if tool.failed else 200)}".rstrip()
