"""YAML frontmatter, read safely and written so that it reads back exactly."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

import yaml

from skillmem.errors import BadInput

MAX_CHARS = 262_144
MAX_DEPTH = 20
#: Counted with every alias expanded.
MAX_VALUES = 20_000

_BLOCK = re.compile(r"\A---[ \t]*\r?\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)
_Safe: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class BadFrontmatter(BadInput):
    def __init__(self, why: str) -> None:
        super().__init__(f"The frontmatter {why}.")


class _Typed(_Safe):  # type: ignore[misc]
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        names = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if len(set(names)) < len(names):
            raise BadFrontmatter("has the same key twice")
        return super().construct_mapping(node, deep)


class _AsWritten(_Typed):
    yaml_implicit_resolvers: ClassVar[dict[str, Any]] = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for first, resolvers in _Safe.yaml_implicit_resolvers.items()
    }


# `!!int 0xFFF…` would be a number that cannot be printed, and `!!int 1:1:…` takes quadratic time.
for _tag in ("int", "float"):
    _AsWritten.add_constructor(f"tag:yaml.org,2002:{_tag}", _AsWritten.construct_yaml_str)


def _dumper(base: Any) -> Any:
    def text(dumper: Any, value: str) -> Any:
        # Only double quotes keep every kind of line break, and keep a value on its one line.
        return dumper.represent_scalar("tag:yaml.org,2002:str", str(value), None if value.isprintable() else '"')

    dumper: Any = type("Dumper", (base,), {"ignore_aliases": lambda dumper, value: True})
    dumper.add_representer(str, text)
    dumper.add_multi_representer(str, text)
    return dumper


#: libyaml is much the faster, but it escapes characters that people want to read, such as emoji.
_ANY_TEXT, _ASCII = _dumper(yaml.SafeDumper), _dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper))


def cut(text: str) -> tuple[str, str]:
    """The unparsed frontmatter of *text*, and all that follows it."""
    found = _BLOCK.match(text)
    return (found[1], text[found.end() :]) if found else ("", text)


def split(text: str) -> tuple[dict[str, Any], str]:
    """The fields and the body. With no frontmatter, or one that is never closed, all of *text* is body."""
    block, body = cut(text)
    return parse(block), body


def parse(block: str, *, typed: bool = True) -> dict[str, Any]:
    """The fields in *block*. Without *typed*, `no` and `1.10` stay the text that was written."""
    if len(block) > MAX_CHARS:
        raise BadFrontmatter(f"is longer than {MAX_CHARS:,} characters")
    try:
        _measure(block)
        fields = yaml.load(block, _Typed if typed else _AsWritten)
        if isinstance(fields, dict | None):
            return {str(key): value for key, value in (fields or {}).items()}
    except (yaml.YAMLError, ValueError, OverflowError, LookupError, AttributeError, TypeError) as error:
        # PyYAML's constructors raise the built-in ones on a mistagged value. Its messages quote the text.
        mark = getattr(error, "problem_mark", None)
        raise BadFrontmatter("is not valid YAML" + (f" (line {mark.line + 2})" if mark else "")) from None
    raise BadFrontmatter("is not a set of `key: value` lines")


def join(fields: Mapping[str, Any], body: str) -> str:
    """The text that `split` takes apart into *fields*, in this order, and *body*."""
    dumper = _ASCII if repr(fields).isascii() and "\\" not in repr(fields) else _ANY_TEXT
    block = yaml.dump(dict(fields), Dumper=dumper, allow_unicode=True, sort_keys=False, width=2**30) if fields else ""
    return f"---\n{block}---\n{body}"


def _measure(block: str) -> None:
    """Refuse what would exhaust memory or the stack, before anything is built."""
    sizes: dict[str | None, int] = {}
    nested: list[tuple[str | None, int]] = []
    values = 0
    for event in yaml.parse(block, _Safe):
        if isinstance(event, yaml.AliasEvent):
            values += sizes.get(event.anchor, MAX_VALUES)  # an unknown size is a list that holds itself
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 100
            values += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            nested.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = nested.pop()
            sizes[anchor] = values - before
        if values > MAX_VALUES or len(nested) > MAX_DEPTH:
            raise BadFrontmatter("has too many values, or is nested too deeply")
