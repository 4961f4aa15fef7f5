import io
import json

import pytest

from skillmem.mcp import stdin

LONG = "x" * 5000


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setattr(stdin, "MAX_LINE_BYTES", 1000)
    monkeypatch.setattr(stdin, "MAX_CONTAINERS", 50)


@pytest.mark.parametrize(
    ("message", "request_id"),
    [
        ({"jsonrpc": "2.0", "id": 7, "params": {"id": 1, "body": LONG}}, 7),
        ({"params": {"id": 1, "body": LONG}, "jsonrpc": "2.0", "id": "call-8"}, "call-8"),
        ({"id": 9, "params": [[]] * 60}, 9),
        ({"params": {"id": 1, "body": LONG, "last": {"id": 2}}}, None),
    ],
)
def test_a_line_past_a_limit_is_refused_by_its_own_id_and_the_next_is_read(message, request_id):
    stream = io.BytesIO(json.dumps(message).encode() + b"\r\nnext\n")
    assert [stdin.read(stream) for _ in range(3)] == [stdin.TooLarge(request_id), "next\n", ""]


def test_half_an_emoji_is_replaced_and_a_whole_one_kept():
    line = json.dumps({"body": "\U0001f680 \ud83d \\ud83d"}).encode()
    assert json.loads(stdin.read(io.BytesIO(line))) == {"body": "\U0001f680 \ufffd \\ud83d"}
