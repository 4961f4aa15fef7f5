"""Check a tool call's arguments against its schema. Unknown ones are dropped, so none can claim origin or trust."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from skillmem.errors import BadInput
from skillmem.mcp.schemas import Schema, ToolSpec

_TYPES = {
    "string": (str, "a string"),
    "integer": (int, "a whole number"),
    "boolean": (bool, "true or false"),
    "array": (list, "a list of strings"),
}
#: In these a comma separates items. In a glob or a command it can be part of one.
_WORD_LISTS = ("tags", "topics")


def checked(spec: ToolSpec, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the known arguments with their defaults. Null stays for a list, and otherwise means absent."""
    arguments: dict[str, Any] = {}
    for name, schema in spec.arguments.items():
        value = _converted(name, schema, given.get(name))
        if value is None and name in given and schema["type"] == "array":
            arguments[name] = None
        elif value is None or (value == "" and name not in spec.required):
            value = schema.get("default")
        if value is not None:
            arguments[name] = _validated(name, schema, value)
    if arguments.get("retract"):
        arguments.setdefault("body", "")
    if missing := [name for name in spec.required if name not in arguments]:
        raise BadInput(f"The argument {missing[0]} is missing.")
    return arguments


def _converted(name: str, schema: Schema, value: Any) -> Any:
    """Convert a value of the wrong type where it can mean only one thing. Models often send `"3"` for 3."""
    wanted = schema["type"]
    if wanted == "string":
        if type(value) is int:
            return str(value)
        return value.strip().lower() if "enum" in schema and isinstance(value, str) else value
    if isinstance(value, str) and (text := value.strip()):
        with suppress(ValueError, RecursionError):
            value = json.loads(text if wanted == "array" else text.lower())
        if wanted == "array" and type(value) in (str, int, float, bool):
            return _split(name, value if isinstance(value, str) else text)
    if wanted == "integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    if wanted == "boolean" and type(value) is int and value in (0, 1):
        return bool(value)
    if wanted == "array" and isinstance(value, list):
        return [str(item) if type(item) is int else item for item in value]
    return value


def _split(name: str, text: str) -> list[str] | str:
    """Read plain text as a list. Text that could be read in two ways is returned as it is, to be refused."""
    if text.startswith(("['", '["', "{")) or (text.startswith("[") and text.endswith("]")):
        return text
    if name in _WORD_LISTS:
        return [word.strip() for word in text.split(",") if word.strip()]
    return text if "," in text or "\n" in text else [text]


def _validated(name: str, schema: Schema, value: Any) -> Any:
    wanted, wording = _TYPES[schema["type"]]
    if type(value) is not wanted or (isinstance(value, list) and not all(isinstance(item, str) for item in value)):
        raise BadInput(f"The argument {name} must be {wording}.")
    if "enum" in schema and value not in schema["enum"]:
        raise BadInput(f"The argument {name} must be one of {', '.join(schema['enum'])}.")
    if "minimum" in schema and value < schema["minimum"]:
        raise BadInput(f"The argument {name} must be {schema['minimum']} or more.")
    if "maximum" in schema and value > schema["maximum"]:
        return schema["maximum"]
    return tuple(value) if isinstance(value, list) else value
