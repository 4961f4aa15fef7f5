"""Export to the files that agents load by themselves. These have no frame, so only approved memories go in."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import PurePosixPath

from skillmem.errors import BadInput
from skillmem.exchange import fields, inputs, markdown, names
from skillmem.exchange.exporting.folder import ExportFile
from skillmem.exchange.importing import notes, skills
from skillmem.exchange.importing.records import fingerprint, headline
from skillmem.exchange.labels import EXPORT_BEGIN, EXPORT_END, short_hash
from skillmem.exchange.native_rules import repeats_title
from skillmem.exchange.trees import is_hidden
from skillmem.memory import RULES, Memory, slugify
from skillmem.scan.readers.prose import is_instruction_file
from skillmem.text import encoding_of

_PREFACE = "## Approved memory\n\nWritten by `skillmem export`, which replaces this section. Make changes in skillmem."
#: The properties that an approval covers. The others are untrusted labels, and must not reach a model.
_SIGNED = ("title", "slug", "kind", "tags", "topics", "files", "deny", "deny_edit", "expires")


def skill_files(memories: Sequence[Memory], renamed: dict[str, str]) -> Iterator[ExportFile]:
    """Yield the files of each skill's folder. Side files that get another name are added to *renamed*."""
    taken = names.Names()
    for memory in memories:
        name = next(name for name in _skill_names(memory) if taken.claim(f"{name}/SKILL.md"))
        ours = {field: value for field, value in notes.properties(memory, "").items() if field in _SIGNED}
        ours["fingerprint"] = fingerprint(memory)
        metadata = {
            skills.PREFIX + field: json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
            for field, value in ours.items()
        }
        properties = {"name": name, "description": _description(memory), "metadata": metadata}
        text = markdown.written(properties, memory.body, restore=skills.KEPT)
        yield ExportFile.of(f"{name}/SKILL.md", text.encode())
        for side, sha256 in memory.attachments:
            path = next(filter(None, map(taken.claim, _side_paths(name, side))))
            if path != f"{name}/{side}":
                renamed[f"{name}/{side}"] = path
            yield ExportFile(path, sha256)


def loads_by_itself(name: str) -> bool:
    """Return whether an agent, an editor or git would load a file of that name as instructions or settings."""
    return is_hidden(name) or skills.is_skill(name) or is_instruction_file(PurePosixPath(names.key(name)))


def _skill_names(memory: Memory) -> Iterator[str]:
    """The names that the specification allows for *memory*, best first."""
    name = "-".join(re.findall("[a-z0-9]+", memory.slug.lower()))
    if len(name) <= 64 and memory.slug.isascii() and names.is_fit(name):
        yield name
    stem = name[:55].rstrip("-") or "skill"
    yield f"{stem}-{short_hash(memory.slug, '')}"
    yield from (f"{stem}-{short_hash(memory.slug, memory.scope, number)}" for number in count())


def _side_paths(folder: str, name: str) -> Iterator[str]:
    """Yield paths for a side file, best first. The owner never saw its text, so it must not load as instructions."""
    if names.is_fit(f"{folder}/{name}") and not loads_by_itself(name):
        yield f"{folder}/{name}"
    path = PurePosixPath(name)
    suffix = path.suffix if re.fullmatch(r"\.[A-Za-z0-9]{1,10}", path.suffix) else ""
    for number in count():
        plain = f"{slugify(path.stem, 40)}-{short_hash(name, number)}"
        yield f"{folder}/{plain}{'.data' if loads_by_itself(plain + suffix) else suffix}"


def _description(memory: Memory) -> str:
    """Return a skill's description: what it does and when it applies."""
    found = re.match(r"\*\*trigger:\*\*(.*?)(?=\n\n|\n\*\*\w+:\*\*|\Z)", memory.body, re.DOTALL)
    trigger, title = " ".join(found[1].split()) if found else "", memory.title.rstrip(".…")
    parts = [trigger] if trigger.startswith(title) else [f"{title}.", trigger and f"Use when: {trigger}"]
    if memory.files:
        parts.append(f"Applies to {', '.join(memory.files)}.")
    return headline(" ".join(filter(None, parts)), 1024)


def with_section(data: bytes, memories: Sequence[Memory]) -> bytes:
    """Return the file *data* with our section added or replaced, or removed if there are no *memories*."""
    encoding = encoding_of(data)
    text = inputs.decoded(data)
    marks = list(re.finditer(f"^(?:{EXPORT_BEGIN}|{EXPORT_END})(?=[ \t]*\r?$)", text, re.MULTILINE))
    if [mark[0] for mark in marks] not in ([], [EXPORT_BEGIN, EXPORT_END]):
        raise BadInput(
            f"It must have one line {EXPORT_BEGIN} and then one line {EXPORT_END}, or neither. Mend it by hand."
        )
    newline = "\r\n" if "\r\n" in text else "\n"
    ordered = sorted(memories, key=lambda memory: memory.kind not in RULES)
    section = (
        "\n\n".join([EXPORT_BEGIN, _PREFACE, *map(_entry, ordered), EXPORT_END]).replace("\n", newline)
        if memories
        else ""
    )
    if marks:
        text = text[: marks[0].start()] + section + text[marks[1].end() :]
    elif section:
        gap = "" if not text or text.endswith(newline * 2) else newline if text.endswith(newline) else newline * 2
        text += gap + section + newline
    try:
        return text.encode(encoding)
    except UnicodeEncodeError:
        raise BadInput(
            f"It is saved as {encoding}, which lacks a character of these memories. Save it as UTF-8."
        ) from None


def _entry(memory: Memory) -> str:
    body = memory.body.replace("\r\n", "\n").strip()
    heading = memory.title
    if repeats_title(memory) and body[:1].isalnum() and not body.startswith(f"{heading} "):
        heading, _, body = body.partition("\n")  # the rule is said once
    lines = [
        f"### {heading}",
        f"Applies to {', '.join(f'`{glob}`' for glob in memory.files)}." if memory.files else "",
        f"Holds until {fields.stamp(memory.expires_at)[:10]}." if memory.expires_at else "",
        "" if body == heading else body.lstrip("\n"),
    ]
    return "\n\n".join(filter(None, lines)).replace("<!-- skillmem:", "<!-- skillmem ")
