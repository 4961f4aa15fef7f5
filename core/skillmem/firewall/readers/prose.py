"""Markdown and other text, paragraph by paragraph."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from skillmem.firewall.readers.records import Record

_INSTRUCTION_NAMES = {
    *("claude.md", "claude.local.md", "agents.md", "agents.override.md", "gemini.md", "system.md", "skill.md"),
    *("copilot-instructions.md", "global_rules.md", ".cursorrules", ".windsurfrules", ".clinerules"),
}
_INSTRUCTION_ENDINGS = (".mdc", ".instructions.md", ".prompt.md", ".agent.md", ".chatmode.md")
_LINE_END = re.compile(r"\r\n?|\n")


def is_instruction_file(path: PurePath) -> bool:
    """Whether the file exists to give an agent orders, so that an order in it is no surprise."""
    name = path.name.lower()
    in_rules = any(parent.name == "rules" and parent.parent.name.startswith(".") for parent in path.parents)
    return name in _INSTRUCTION_NAMES or name.endswith(_INSTRUCTION_ENDINGS) or in_rules


def paragraphs(text: str) -> Iterator[tuple[int, str]]:
    """Each paragraph with its first line's number. An HTML comment stays whole, since all of it is hidden."""
    lines = _LINE_END.split(text)
    last_close = max((number for number, line in enumerate(lines) if "-->" in line), default=-1)
    start, in_comment = 0, False
    for number, line in enumerate([*lines, ""]):
        if "<!--" in line or "-->" in line:
            in_comment = line.rfind("<!--") > line.rfind("-->") and number < last_close
        elif not in_comment and not line.strip(" \t"):
            if number > start:
                yield start + 1, "\n".join(lines[start:number])
            start = number + 1


def read(text: str, source: str) -> Iterator[Record]:
    path = PurePath(source)
    instructions = is_instruction_file(path)
    for line, paragraph in paragraphs(text):
        yield Record(f"{path.name}:{line}", source, "files", paragraph, line=line, instruction_file=instructions)
