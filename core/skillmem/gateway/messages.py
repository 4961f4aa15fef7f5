"""Parse and build JSON-RPC lines. Nothing that a model puts in the arguments may make a line unreadable."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import IO, Any, NamedTuple

from skillmem.formats import json_text

#: In a request's `_meta` since the protocol dropped its handshake.
PROTOCOL_VERSION = "io.modelcontextprotocol/protocolVersion"
MAX_LINE_BYTES = 32_000_000
MAX_BATCH_MESSAGES = 10_000
_MAX_DEPTH = 64
_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[\]{},]', re.DOTALL)


class Message(NamedTuple):
    text: str  #: as it came
    body: dict[str, Any]  #: empty if the text is no JSON object
    exact: bool  #: whether writing the body out again says the same; if not, only the text may be sent on

    @property
    def id(self) -> str | int | float | None:
        found = self.body.get("id")
        return found if isinstance(found, str | int | float) else None

    @property
    def params(self) -> dict[str, Any]:
        return member(self.body, "params")

    @property
    def tool(self) -> str:
        return name if isinstance(name := self.params.get("name"), str) else ""


def member(value: dict[str, Any], key: str) -> dict[str, Any]:
    """The object at *key*, or an empty one if something else is there."""
    return found if isinstance(found := value.get(key), dict) else {}


class TooLong(Exception):
    """A line is past a limit. Its id is unknown, so it cannot be answered, and the conversation cannot go on."""


def lines(stream: IO[bytes]) -> Iterator[str]:
    """The lines of *stream*, each with its line break, unless the stream ends without one."""
    while line := stream.readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES:
            raise TooLong(f"a message of more than {MAX_LINE_BYTES:,} bytes")
        yield decode(line)


def decode(line: bytes) -> str:
    return line.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def dump(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a repeated key")
    return members


def _finite(digits: str) -> float:
    if not math.isfinite(number := float(digits)):
        raise ValueError("a number out of range")
    return number


_STRICT = json.JSONDecoder(object_pairs_hook=_distinct, parse_float=_finite, parse_constant=_finite)


def parse(text: str) -> Message:
    with suppress(ValueError, RecursionError):
        body = _STRICT.decode(text)
        if isinstance(body, dict) and not _too_deep(body):
            return Message(text, body, exact=json_text.whole_characters(text) is text)
    try:
        body = json_text.DECODER.decode(_flattened(text.removeprefix("\ufeff")))
    except ValueError:
        body = None
    return Message(text, body if isinstance(body, dict) else {}, exact=False)


def _too_deep(body: dict[str, Any]) -> bool:
    level: list[Any] = [body]
    for _ in range(_MAX_DEPTH):
        members = (each for outer in level for each in (outer.values() if isinstance(outer, dict) else outer))
        if not (level := [each for each in members if isinstance(each, dict | list)]):
            return False
    return True


def _tokens(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each string, bracket and comma, with the number of brackets around it."""
    depth = 0
    for token in _TOKEN.finditer(text):
        depth -= token[0] in ("]", "}")
        yield token, depth
        depth += token[0] in ("[", "{")


def _flattened(text: str) -> str:
    """*text* with each value that is nested too deeply replaced by a list of the strings in it."""
    kept: list[str] = []
    strings: list[str] = []
    position = 0
    for token, depth in _tokens(text):
        if depth > _MAX_DEPTH and token[0][0] == '"':
            strings.append(token[0])
        elif depth == _MAX_DEPTH and token[0] in ("[", "{"):
            kept.append(text[position : token.start()])
            position = len(text)
        elif depth == _MAX_DEPTH and token[0] in ("]", "}"):
            kept.append(f"[{','.join(strings)}]")
            strings, position = [], token.end()
    return "".join(kept) + text[position:]


def batch(text: str) -> list[str] | None:
    """The members of a batch, each as it came, or None if *text* is not one."""
    if not re.match(r"[\s\ufeff]*\[", text):
        return None
    outermost = (token for token, depth in _tokens(text) if depth == 0 or (depth == 1 and token[0] == ","))
    edges = list(islice(outermost, MAX_BATCH_MESSAGES + 2))
    if len(edges) > MAX_BATCH_MESSAGES + 1:
        raise TooLong(f"a batch of more than {MAX_BATCH_MESSAGES:,} messages")
    if len(edges) < 2 or edges[-1][0] != "]":
        return None
    return [text[before.end() : after.start()] for before, after in pairwise(edges)]


def with_id(request: str, request_id: str) -> str:
    """*request* with an id of ours as its last member, which is the one that counts."""
    return f'{request.rstrip()[:-1]},"id":{dump(request_id)}}}'


def refusal(request: Message, text: str) -> str:
    """A tool result that tells the model why nothing was done."""
    result: dict[str, Any] = {"content": [{"type": "text", "text": text}], "isError": True}
    if PROTOCOL_VERSION in member(request.params, "_meta"):
        result["resultType"] = "complete"
    return dump({"jsonrpc": "2.0", "id": request.id, "result": result})


def failure(request_id: object, text: str) -> str:
    return dump({"jsonrpc": "2.0", "id": request_id, "error": {"code": -32000, "message": text}})


def succeeded(reply: Message) -> bool:
    result = member(reply.body, "result")
    return "result" in reply.body and not result.get("isError") and result.get("resultType") != "input_required"
