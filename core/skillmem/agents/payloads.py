"""Read a client's JSON without trusting its shape: a value of the wrong type reads as empty."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from skillmem.agents.events import Output

_TEXT_KEYS = ("stdout", "stderr", "text", "content", "output", "result", "error", "message")
_FLATTEN_DEPTH = 6
_HOOK_READ_BYTES = 2 << 20


def text(source: object, *keys: str) -> str:
    """The first of *keys* that holds a non-empty string."""
    found = table(source)
    return next((value for key in keys if isinstance(value := found.get(key), str) and value), "")


def table(source: object, *keys: str) -> Mapping[str, object]:
    """The object reached by following *keys* from *source*."""
    for key in keys:
        source = source.get(key) if isinstance(source, Mapping) else None
    return source if isinstance(source, Mapping) else {}


def items(source: object, key: str) -> list[object]:
    """The list under *key*."""
    value = table(source).get(key)
    return value if isinstance(value, list) else []


def path(source: object, *keys: str) -> Path | None:
    """As `text`, for a file or a folder."""
    value = text(source, *keys)
    return Path(value) if value and "\0" not in value else None


def decoded(value: object) -> object:
    """*value*, parsed if it is an object that a client sent as a string of JSON."""
    if isinstance(value, str) and value.startswith("{"):
        try:
            parsed = json.loads(value)
            if "\\ud" in value or "\\uD" in value:  # a client that cuts text short can leave half an emoji
                parsed = json.loads(json.dumps(parsed, ensure_ascii=False).encode("utf-8", "replace"))
            return parsed
        except (ValueError, RecursionError):
            pass
    return value


def flatten(result: object, depth: int = _FLATTEN_DEPTH) -> str:
    """The words in a tool's result, whether it is a string, a list of blocks or an object."""
    if isinstance(result, str):
        return result
    parts = result if isinstance(result, list) else [table(result)[key] for key in _TEXT_KEYS if key in table(result)]
    return "\n".join(words for part in parts if (words := flatten(part, depth - 1))) if depth else ""


def glance(transcript: Path | None, *, from_end: bool) -> list[str]:
    """Read the lines in 2 MB at one end of *transcript*, nearest first. The furthest may be cut."""
    if not (transcript and os.path.isfile(transcript)):
        return []
    try:
        with transcript.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _HOOK_READ_BYTES) if from_end else 0)
            lines = file.read(_HOOK_READ_BYTES).decode(errors="replace").split("\n")
    except OSError:
        return []
    return lines[::-1] if from_end else lines


def answer(**fields: object) -> Output:
    """One JSON object with the *fields* that have a value, or nothing at all if none has."""
    kept = {key: value for key, value in fields.items() if value}
    return Output(json.dumps(kept) + "\n" if kept else "")
