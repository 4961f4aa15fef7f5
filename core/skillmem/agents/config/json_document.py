"""JSON, with or without comments and trailing commas, edited in place."""

import json
import re
from typing import Any, NamedTuple

from skillmem.agents.config.document import TOO_DEEP, ConfigDocument, Keys, Unparsable, nested

MAX_JSON_VALUES = 1_000_000
# A string or a comment that is never closed matches too, or the search for its end would start again at each opening.
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?+'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*[\s\S]*?\*/)|/\*[\s\S]*")
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_SEPARATOR = re.compile(r"[\s,:]*")


def _no_constant(name: str) -> None:
    raise Unparsable(f"it holds {name}, which is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_no_constant)


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int  #: where its value starts
    end: int


class JsonDocument(ConfigDocument):
    def __init__(self, text: str, *, comments: bool = True, trailing_commas: bool = True) -> None:
        self._comments, self._trailing_commas = comments, trailing_commas
        super().__init__(text)

    def _parse(self, text: str) -> dict[str, Any]:
        # The second count leaves out the commas in strings.
        if _values(text) > MAX_JSON_VALUES and _values(re.sub(_STRING, "", text)) > MAX_JSON_VALUES:
            raise Unparsable(f"it has more than {MAX_JSON_VALUES:,} commas and opening brackets")
        self._code = self._strict = text
        self._containers: dict[int, tuple[list[_Member], int]] = {}
        try:
            try:
                data = _DECODER.decode(text)
            except json.JSONDecodeError:
                # Blanking keeps every offset, so the standard parser both checks the file and finds its values.
                self._code = _blanked(_COMMENT, text, "a comment", allowed=self._comments)
                self._strict = _blanked(_TRAILING_COMMA, self._code, "a trailing comma", allowed=self._trailing_commas)
                data = _DECODER.decode(self._strict) if self._strict.strip() else {}
        except json.JSONDecodeError as error:
            raise Unparsable(f"line {error.lineno}, column {error.colno}: {error.msg.removesuffix(' at')}") from None
        except RecursionError:
            raise Unparsable(TOO_DEEP) from None
        except ValueError:
            raise Unparsable("it holds an outsize number") from None
        if not isinstance(data, dict):
            raise Unparsable("it must hold one JSON object")
        return data

    def set(self, keys: Keys, value: Any) -> None:
        if not self._strict.strip():
            self._update(self.text + ("\n" if self.text[-1:].strip() else "") + "{}\n")
        if self.has(keys):
            member = self._member(keys)
            inline = "\n" not in self._gap(self._members(self._start(keys[:-1]))[0][0].start)
            self._splice(member.value, member.end, self._render(value, None if inline else self._indent(member.start)))
            return
        depth = next(depth for depth in range(1, len(keys) + 1) if not self.has(keys[:depth]))
        self._add(keys[: depth - 1], str(keys[depth - 1]), nested(keys[depth:], value), None)

    def insert(self, keys: Keys, index: int, value: Any) -> None:
        self._add(keys, None, value, index)

    def delete(self, keys: Keys) -> None:
        while True:
            self._delete(keys)
            if isinstance(keys[-1], int) or not self.has(keys):  # else the key was given twice
                return

    def _delete(self, keys: Keys) -> None:
        opening = self._start(keys[:-1])
        members, closing = self._members(opening)
        member, text = self._member(keys), self.text
        comma, gap = self._comma(member), self._gap(member.start)
        before, after = text[: member.start], text[member.end :]
        if comma is not None:
            after = text[member.end : comma] + text[comma + 1 :]
        if after.partition("\n")[0].strip() and ("\n" in gap or member != members[-1]):
            after = after.lstrip(" \t")  # what shares its line takes its place
        else:
            before = before[: len(before) - len(gap)]
        if comma is None and len(members) > 1 and (previous := self._comma(members[-2])) is not None:
            before = before[:previous] + before[previous + 1 :]
        if len(members) == 1 and len(before) == opening + 1 and after.lstrip()[0] == text[closing]:
            after = after.lstrip()
        self._update(before + after)

    def _add(self, keys: Keys, key: str | None, value: Any, index: int | None) -> None:
        opening = self._start(keys)
        members, closing = self._members(opening)
        end = len(self.text[:closing].rstrip())
        outer = self._indent(opening)
        if members and "\n" not in self.text[opening : members[0].start] and "\n" not in self.text[end:closing]:
            indent, gap = None, self._space()
        elif not members and keys and "\n" not in self._strict.strip():
            indent, gap = None, ""
        else:
            own_line = members and "\n" in self._gap(members[-1].start)
            indent = self._indent(members[-1].start) if own_line else outer + self._unit()
            gap = f"\n{indent}"
        new = ("" if key is None else f"{json.dumps(key)}:{self._space()}") + self._render(value, indent)
        if index is not None and index < len(members):
            self._splice(members[index].start, members[index].start, f"{new},{gap}")
        elif not members:
            self._splice(end, end, gap + new + (f"\n{outer}" if gap and "\n" not in self.text[end:closing] else ""))
        elif self._comma(members[-1]) is not None:
            self._splice(end, end, f"{gap}{new},")
        else:
            self._splice(members[-1].end, end, f",{self.text[members[-1].end : end]}{gap}{new}")

    def _splice(self, start: int, end: int, new: str) -> None:
        self._update(self.text[:start] + new + self.text[end:])

    def _start(self, keys: Keys) -> int:
        return self._member(keys).value if keys else self._skip(0)

    def _member(self, keys: Keys) -> _Member:
        """Of two members with one key, the last: it is the one that counts."""
        return [member for member in self._members(self._start(keys[:-1]))[0] if member.key == keys[-1]][-1]

    def _members(self, opening: int) -> tuple[list[_Member], int]:
        """What the object or list at *opening* holds, and where it closes."""
        if opening not in self._containers:
            self._containers[opening] = self._read_members(opening)
        return self._containers[opening]

    def _read_members(self, opening: int) -> tuple[list[_Member], int]:
        members: list[_Member] = []
        at = opening + 1
        while self._strict[start := self._skip(at)] not in "]}":
            key, value = len(members), start
            if self._strict[opening] == "{":
                key, at = _DECODER.raw_decode(self._strict, start)
                value = self._skip(at)
            at = _DECODER.raw_decode(self._strict, value)[1]
            members.append(_Member(key, start, value, at))
        return members, start

    def _skip(self, at: int) -> int:
        separator = _SEPARATOR.match(self._strict, at)
        return separator.end() if separator else at

    def _comma(self, member: _Member) -> int | None:
        found = self._code.find(",", member.end, self._skip(member.end))
        return None if found < 0 else found

    def _gap(self, at: int) -> str:
        return self.text[len(self.text[:at].rstrip()) : at]

    def _indent(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _unit(self) -> str:
        first = re.search(r'\n([ \t]+)"', self._strict)
        return self._indent(first.end() - 1) if first else "  "

    def _space(self) -> str:
        return "" if re.match(rf"\s*{{\s*{_STRING}:\S", self._strict) else " "

    def _render(self, value: Any, indent: str | None) -> str:
        style: dict[str, Any] = {"separators": (f",{self._space()}", f":{self._space()}")}
        if indent is not None:
            style = {"indent": self._unit(), "separators": (",", f":{self._space()}")}
        text = json.dumps(value, ensure_ascii=False, **style).replace("\n", f"\n{indent}")
        return text.encode(errors="backslashreplace").decode()  # a lone surrogate becomes its JSON escape


def _blanked(pattern: re.Pattern[str], text: str, what: str, *, allowed: bool) -> str:
    def blank(found: re.Match[str]) -> str:
        if found[1] and not allowed:
            line = text.count("\n", 0, found.start()) + 1
            raise Unparsable(f"line {line}: {what}, which this client does not accept")
        return re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0]

    return pattern.sub(blank, text)


def _values(text: str) -> int:
    return sum(map(text.count, ",[{"))
