"""Read Markdown and other text, paragraph by paragraph."""

from collections.abc import Iterator
from pathlib import PurePath

from skillmem.scan.readers.records import Record

_INSTRUCTION_NAMES = {
    *("claude.md", "claude.local.md", "agents.md", "agents.override.md", "gemini.md", "system.md", "skill.md"),
    *("copilot-instructions.md", "global_rules.md", ".cursorrules", ".windsurfrules", ".clinerules"),
}
_INSTRUCTION_ENDINGS = (".mdc", ".instructions.md", ".prompt.md", ".agent.md", ".chatmode.md")
_INSTRUCTION_FOLDERS = ("rules", "agents", "commands", "prompts", "workflows")  # in an agent's dot folder
_SHORT = 300


def is_instruction_file(path: PurePath) -> bool:
    """Whether the file exists to give an agent orders, so that an order in it is no surprise."""
    name = path.name.lower()
    in_folder = any(
        parent.name in _INSTRUCTION_FOLDERS and parent.parent.name.startswith(".") for parent in path.parents
    )
    return name in _INSTRUCTION_NAMES or name.endswith(_INSTRUCTION_ENDINGS) or in_folder


def paragraphs(text: str) -> Iterator[tuple[int, str]]:
    """Each paragraph with its first line's number. An HTML comment stays whole, since all of it is hidden."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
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
    name, instructions = path.name, is_instruction_file(path)
    previous, previous_end, file_chars = "", 0, len(text) - text.count("\r\n")
    for line, paragraph in paragraphs(text):
        introduced = previous.endswith(":") and len(paragraph) < _SHORT and ("@" in paragraph or "://" in paragraph)
        lead_in = previous + "\n" * (line - previous_end) if introduced else ""
        previous, previous_end = paragraph.rstrip(), line + paragraph.rstrip().count("\n")
        yield Record(
            f"{name}:{line}",
            source,
            "files",
            paragraph,
            line=line,
            instruction_file=instructions,
            file_chars=file_chars,
            lead_in=lead_in,
        )
