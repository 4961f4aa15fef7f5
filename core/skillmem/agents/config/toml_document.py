"""TOML, edited with tomlkit one statement at a time.

Given a whole file, tomlkit takes the comments above a table for the end of the one before, and deletes them with it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from skillmem.agents.config.document import Document, Keys, Unparsable, nested


class _Statement(NamedTuple):
    table: Keys  #: the header above it, or its own
    keys: Keys  #: in full, as far as its dots go
    start: int
    end: int
    header: bool


class TomlDocument(Document):
    def _parse(self, text: str) -> dict[str, Any]:
        try:
            return _loads(text)
        except (TOMLKitError, RecursionError) as error:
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
        siblings = [statement for statement in statements if statement.table == keys[:-1]]
        if not siblings and keys[:-1]:
            self._append(tomlkit.dumps(nested(keys, value)))
            return
        at = siblings[-1].end if siblings else 0
        if not at and self.text.startswith("#:schema"):  # editors look for it on the first line
            at = self.text.find("\n") + 1 or len(self.text)
        line = tomlkit.dumps({str(keys[-1]): value})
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
        table: Keys = ()
        start = end = 0
        for line in self.text.split("\n"):
            end = min(end + len(line) + 1, len(self.text))
            source = self.text[start:end]
            try:
                parsed = tomlkit.parse(source)
            except TOMLKitError:
                continue  # the value goes on
            if parsed:
                header, keys = source.lstrip().startswith("["), _dotted(parsed)
                table = keys if header else table
                yield _Statement(table, keys if header else table + keys, start, end, header)
            start = end


def _loads(text: str) -> dict[str, Any]:
    return tomlkit.parse(text).unwrap()


def _dotted(item: Any) -> Keys:
    """The keys that lead from a parsed statement to its value or its table."""
    if isinstance(item, tomlkit.TOMLDocument | tomlkit.items.Table) and item:
        key = next(iter(item))
        return (key, *_dotted(item[key]))
    return ()


def _holder(statements: list[_Statement], keys: Keys) -> _Statement | None:
    """The assignment whose value is the one at *keys*, or would contain it."""
    return next((each for each in statements if not each.header and keys[: len(each.keys)] == each.keys), None)


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table
