"""Approved memories in the forms that agents load by themselves. These have no frame, so nothing else goes in."""

import json
import re
from collections.abc import Iterator, Sequence

from skillmem.errors import BadInput
from skillmem.exchange import fields, markdown, notes, skill_folders
from skillmem.exchange.arrivals import fingerprint, headline, short_hash
from skillmem.library import Library
from skillmem.memory import RULES, Memory

BEGIN, END = "<!-- skillmem:begin -->", "<!-- skillmem:end -->"
_PREFACE = "## Approved memory\n\nWritten by `skillmem export`, which replaces this section. Make changes in skillmem."
#: Those of our properties that an approval covers. The others are a writer's labels, and may not reach a model.
_SIGNED = ("title", "slug", "kind", "tags", "topics", "files", "expires")


def skill_files(library: Library, memories: Sequence[Memory]) -> Iterator[tuple[str, bytes | None]]:
    """Each file of each skill's folder; None for a side file that the store has lost."""
    taken: set[str] = set()
    for memory in memories:
        name = _skill_name(memory, taken)
        taken.add(name)
        ours = {field: value for field, value in notes.properties(memory, "").items() if field in _SIGNED}
        ours["fingerprint"] = fingerprint(memory)
        metadata = {
            skill_folders.PREFIX + field: json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
            for field, value in ours.items()
        }
        properties = {"name": name, "description": _description(memory), "metadata": metadata}
        yield f"{name}/SKILL.md", markdown.written(properties, memory.body, restore=skill_folders.KEPT).encode()
        for side, sha256 in memory.attachments:
            # The owner saw a side file's name, not its text: it must not load as a skill or a setting of its own.
            if not skill_folders.is_skill(side) and not re.search(r"(?:^|/)\.", side):
                yield f"{name}/{side}", library.store.memories.side_file(sha256)


def _skill_name(memory: Memory, taken: set[str]) -> str:
    name = "-".join(re.findall("[a-z0-9]+", memory.slug.lower()))
    if name and len(name) <= 64 and memory.slug.isascii() and name not in taken:
        return name
    return f"{name[:55].rstrip('-') or 'skill'}-{short_hash(memory.slug, memory.scope if name in taken else '')}"


def _description(memory: Memory) -> str:
    """What it does and when it applies."""
    found = re.match(r"\*\*trigger:\*\*(.*?)(?=\n\n|\n\*\*\w+:\*\*|\Z)", memory.body, re.DOTALL)
    trigger, title = " ".join(found[1].split()) if found else "", memory.title.rstrip(".…")
    parts = [trigger] if trigger.startswith(title) else [f"{title}.", trigger and f"Use when: {trigger}"]
    if memory.files:
        parts.append(f"Applies to {', '.join(memory.files)}.")
    return headline(" ".join(filter(None, parts)), 1024)


def with_section(data: bytes, memories: Sequence[Memory]) -> bytes:
    """The file *data* with our section put in, replaced, or taken out when there is nothing to say."""
    encoding = json.detect_encoding(data)
    text = fields.decoded(data)
    marks = list(re.finditer(f"^(?:{BEGIN}|{END})(?=[ \t]*\r?$)", text, re.MULTILINE))
    if [mark[0] for mark in marks] not in ([], [BEGIN, END]):
        raise BadInput(f"It must have one line {BEGIN} and then one line {END}, or neither. Mend it by hand.")
    newline = "\r\n" if "\r\n" in text else "\n"
    ordered = sorted(memories, key=lambda memory: memory.kind not in RULES)
    section = "\n\n".join([BEGIN, _PREFACE, *map(_entry, ordered), END]).replace("\n", newline) if memories else ""
    if marks:
        text = text[: marks[0].start()] + section + text[marks[1].end() :]
    elif section:
        gap = "" if not text or text.endswith(newline * 2) else newline if text.endswith(newline) else newline * 2
        text += gap + section + newline
    return text.encode(encoding)


def _entry(memory: Memory) -> str:
    body = memory.body.replace("\r\n", "\n").strip()
    lines = [
        f"### {memory.title}",
        f"Applies to {', '.join(f'`{glob}`' for glob in memory.files)}." if memory.files else "",
        f"Holds until {fields.stamp(memory.expires_at)[:10]}." if memory.expires_at else "",
        "" if body == memory.title else body,
    ]
    return "\n\n".join(filter(None, lines)).replace("<!-- skillmem:", "<!-- skillmem ")
