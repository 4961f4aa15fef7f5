"""Read a client's lines before the SDK parses them. The SDK would read a line of any length."""

import json
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import anyio

#: The longest body fits even with each of its characters escaped.
MAX_LINE_BYTES = 16_000_000
#: Lists and objects in one message. Each costs far more memory than its two bytes.
MAX_CONTAINERS = 1_100_000
#: Clients put a request's id before its parameters, or last.
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[\w.:-]{1,100}")'
_FIRST_ID, _LAST_ID = re.compile(rb"\s*\{[^{\[]*?" + _ID), re.compile(_ID + rb"[^{}\[\]]*\}\s*\Z")
_EDGE_BYTES = 400


class TooLarge(NamedTuple):
    request_id: int | str | None
    message: str = f"The message passes the limit of {MAX_LINE_BYTES:,} bytes or {MAX_CONTAINERS:,} opening brackets."


def claim_stdin() -> BinaryIO:
    """Take over stdin. A program that we start gets an empty one, and so cannot eat a request."""
    stream = open(os.dup(0), "rb", closefd=False)  # noqa: SIM115  # a thread may wait on it until we exit
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return stream


async def lines(stream: BinaryIO, refuse: Callable[[TooLarge], Awaitable[None]]) -> AsyncIterator[str]:
    while line := await anyio.to_thread.run_sync(read, stream):
        if isinstance(line, TooLarge):
            await refuse(line)
        else:
            yield line


def read(stream: BinaryIO) -> str | TooLarge:
    """Read the next line. It is empty at the end."""
    line = stream.readline(MAX_LINE_BYTES + 1)
    if len(line) <= MAX_LINE_BYTES and line.count(b"[") + line.count(b"{") <= MAX_CONTAINERS:
        return _replace_lone_surrogates(line.decode("utf-8", "replace"))
    start, end = line[:_EDGE_BYTES], line[-_EDGE_BYTES:]
    while not end.endswith(b"\n") and (line := stream.readline(1 << 20)):
        end = (end + line)[-_EDGE_BYTES:]
    found = _FIRST_ID.match(start) or _LAST_ID.search(end)
    with suppress(ValueError):
        return TooLarge(json.loads(found[1]) if found else None)
    return TooLarge(None)


def _replace_lone_surrogates(line: str) -> str:
    """Replace half an emoji, which JavaScript can send and for which the SDK would refuse the whole call."""
    if re.search(r"\\u[dD][89a-fA-F]", line):
        with suppress(ValueError, RecursionError):
            return re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(json.loads(line), ensure_ascii=False))
    return line
