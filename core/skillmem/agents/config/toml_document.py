"""TOML, edited with tomlkit one statement at a time.

Given a whole file, tomlkit takes the comments above a table for the end of the one before, and deletes them with it.
"""

import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from skillmem.agents.config.document import MAX_NESTING_LEVELS, TOO_DEEP, ConfigDocument, Keys, Unparsable, nested

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_STRING = r'"""(?:[^"\\]|\\[\s\S]|"{1,2}(?!"))*+"{3,5}' + r"|'''[\s\S]*?'{3,5}"
_TOKEN = re.compile(rf"{_LONG_STRING}|{_STRING}|#[^\n]*|[\[\]{{}}=\n]|\Z")
# The parsers take quadratic time and memory over the dots of one key.
_DEEP_KEY = re.compile(rf"(?m)(?:^|[{{,])[ \t\[]*+(?:(?:[\w-]++|{_STRING})[ \t]*+\.[ \t]*+){{{MAX_NESTING_LEVELS}}}")

#: Up to this size a file may be TOML 1.1, which only tomlkit reads, ten times as slowly.
_NEWER_CHARACTERS = 200_000


class _Statement(NamedTuple):
    table: Keys  #: the header above it, or its own
    keys: Keys  #: in full, as far as its dots go
    start: int
    end: int
    header: bool


class TomlDocument(ConfigDocument):
    def _parse(self, text: str) -> dict[str, Any]:
        if _DEEP_KEY.search(text):
            raise Unparsable(TOO_DEEP)
        try:
            return _loads(text)
        except RecursionError:
            raise Unparsable(TOO_DEEP) from None
        except (TOMLKitError, ValueError) as error:
            raise Unparsable(str(error)) from None

    def set(self, keys: Keys, value: Any) -> None:
        statements = list(self._statements())
        if holder := _holder(statements, keys):
            self._rewrite(holder, keys, value)
        elif self.has(keys):
            self.delete(keys)
            self.set(keys, value)
        elif isinstance(value, dict):
            self._append(tomlkit.dumps(nested(keys, value)))
        else:
            self._assign(statements, keys, value)

    def insert(self, keys: Keys, index: int, value: Any) -> None:
        items = self.get(keys)
        self.set(keys, [*items[:index], value, *items[index:]])

    def delete(self, keys: Keys) -> None:
        if not self.has(keys):
            return
        statements = list(self._statements())
        if (holder := _holder(statements, keys)) and holder.keys != keys:
            self._rewrite(holder, keys, None)
            return
        text = self.text
        for statement in reversed(statements):
            if statement.keys[: len(keys)] == keys:
                before = text[: statement.start]
                spaced = statement.header and before.endswith("\n\n")
                text = before[: -1 if spaced else None] + text[statement.end :]
        self._update(text if self.text.endswith("\n") else text.removesuffix("\n"))

    def rename(self, keys: Keys, name: str) -> None:
        """Give the table at *keys* another last key, in place if it has a header."""
        for statement in self._statements():
            if statement.header and statement.keys == keys:
                header = tomlkit.dumps(nested((*keys[:-1], name), {}))
                self._update(self.text[: statement.start] + header + self.text[statement.end :])
                return
        value = self.get(keys)
        self.delete(keys)
        self.set((*keys[:-1], name), value)

    def _append(self, lines: str) -> None:
        if not self.text or self.text.endswith("\n"):
            self._update(f"{self.text}\n{lines}" if self.text else lines)
        else:
            self._update(f"{self.text}\n\n{lines[:-1]}")

    def _assign(self, statements: list[_Statement], keys: Keys, value: Any) -> None:
        """Add a plain value after the last one of its table."""
        parent = keys[:-1]
        # A table may have no header of its own, and be written as dotted keys in one above it.
        siblings = [each for each in statements if each.keys[: len(parent)] == parent and len(each.table) < len(keys)]
        if not siblings and parent:
            self._append(tomlkit.dumps(nested(keys, value)))
            return
        at = siblings[-1].end if siblings else 0
        if not at and self.text.startswith("#:schema"):  # editors look for it on the first line
            at = self.text.find("\n") + 1 or len(self.text)
        dotted = tomlkit.key(map(str, keys[len(siblings[-1].table) if siblings else 0 :]))
        line = f"{dotted.as_string().rstrip()} = {tomlkit.item(_inline(value)).as_string()}\n"
        if at and self.text[at - 1] != "\n":
            line = f"\n{line[:-1]}"
        self._update(self.text[:at] + line + self.text[at:])

    def _rewrite(self, statement: _Statement, keys: Keys, value: Any) -> None:
        """Change, or with None delete, a value within one statement, such as an inline table."""
        fragment = tomlkit.parse(self.text[statement.start : statement.end])
        inner = keys[len(statement.table) :]
        parent: Any = fragment
        while len(inner) > 1 and inner[0] in parent:
            parent, inner = parent[inner[0]], inner[1:]
        if value is None:
            del parent[inner[0]]
        else:
            parent[inner[0]] = _inline(nested(inner[1:], value))
        self._update(self.text[: statement.start] + fragment.as_string() + self.text[statement.end :])

    def _statements(self) -> Iterator[_Statement]:
        """Each header and assignment. One ends with the first line break that is in no string and no bracket."""
        table: Keys = ()
        start = depth = equals = 0
        for token in _TOKEN.finditer(self.text):
            depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
            if token[0] == "=":
                equals = equals or token.end()
            elif token[0] in ("\n", "") and not depth:
                if equals:
                    yield _Statement(table, table + _dotted(f"{self.text[start:equals]}0"), start, token.end(), False)
                elif (source := self.text[start : token.end()]).lstrip().startswith("["):
                    table = _dotted(source)
                    yield _Statement(table, table, start, token.end(), True)
                start, equals = token.end(), 0


def _loads(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        if len(text) > _NEWER_CHARACTERS:
            raise
        return tomlkit.parse(text).unwrap()


def _dotted(statement: str) -> Keys:
    """The keys that lead to the table of a header, or to the plain value of an assignment."""
    keys: Keys = ()
    item: Any = _loads(statement)
    while isinstance(item, dict) and item:
        ((key, item),) = item.items()
        keys += (key,)
    return keys


def _holder(statements: list[_Statement], keys: Keys) -> _Statement | None:
    """The assignment whose value is the one at *keys*, or would contain it."""
    return next((each for each in statements if not each.header and keys[: len(each.keys)] == each.keys), None)


def _inline(value: Any) -> Any:
    """*value*, to be written on one line."""
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table
