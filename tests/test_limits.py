"""Input far past a limit is refused by name, under a cap on memory and CPU time, and the store stays as it was.

The importers, the scanner, the gateway and sync have such tests beside their own.
"""

import json
import zipfile

import pytest

from skillmem.hooks import launcher
from skillmem.mcp import stdin
from skillmem.store import backups
from skillmem.write.cleaning import LIMITS
from tests.support.caps import capped, sparse, under_caps
from tests.support.mcp import Server
from tests.support.sandbox import BIN

pytestmark = pytest.mark.slow

WRITE = ("write", "--slug", "note", "--title", "A note")


@pytest.fixture(autouse=True)
def _nothing_is_lost(world):
    kept = world.add("kept", "Worth keeping")
    yield
    assert world.get(kept) == kept
    assert world.store.journal.faults() == []


def test_an_endless_body_is_refused_and_the_longest_is_saved(sandbox):
    assert "limit is 1,000,000" in capped(sandbox, *WRITE, "--body-file", "/dev/zero", code=2).stderr
    capped(sandbox, *WRITE, stdin=("Restart the worker. " * 50_000)[: LIMITS["body"]], code=0)


def test_a_huge_or_deeply_nested_settings_file_is_named(sandbox):
    sandbox.home.config.mkdir(parents=True, exist_ok=True)
    sparse(sandbox.home.settings)
    assert "limit is 1,000,000 bytes" in capped(sandbox, "ls", code=2).stderr
    sandbox.home.settings.write_text("a = " + "[" * 900_000)
    assert "cannot be read" in capped(sandbox, "ls", code=2).stderr
    sandbox.home.settings.write_text("a" + ".a" * 400_000 + " = 1")
    assert "more than 200 parts" in capped(sandbox, "ls", code=2).stderr


def test_a_backup_that_would_fill_the_disk_is_refused_before_it_is_unpacked(sandbox, world):
    assert "not a regular file" in capped(sandbox, "restore", "/dev/zero", code=2).stderr
    assert "holds no store" in capped(sandbox, "restore", sparse(sandbox.root / "huge"), code=2).stderr
    for member, named in ((backups.STORE_MEMBER, "bytes free"), ("keys/ledger", "pass the limit")):
        with zipfile.ZipFile(bomb := sandbox.root / "bomb.zip", "w") as archive:
            for name in (backups.STORE_MEMBER, "keys/ledger"):
                archive.writestr(name, b"SQLite format 3\0" + bytes(5000))
            archive.getinfo(member).file_size = 2**60
        assert named in world.cli("restore", bomb, code=2)


def test_a_hook_reads_a_payload_past_its_limit_to_the_end_and_says_nothing(sandbox):
    payload = json.dumps(
        {"hook_event_name": "UserPromptSubmit", "prompt": "worth keeping " * (launcher.MAX_PAYLOAD_BYTES // 10)}
    )
    done = capped(sandbox, "hook", "auto-recall", stdin=payload, megabytes=200, code=0)
    assert done.stdout + done.stderr == ""


def test_the_server_refuses_each_oversized_call_and_answers_the_next(sandbox):
    bodies = [
        (json.dumps("x" * 4 * stdin.MAX_LINE_BYTES), "passes the limit"),
        ("[" + "{}," * (stdin.MAX_LINE_BYTES // 4) + "0]", "passes the limit"),
        ("[" * 500 + "]" * 500, "Parse error"),
    ]
    start = (
        '{"jsonrpc": "2.0", "id": 99, "method": "tools/call", "params": {"name": "mem_write", "arguments": {"body": '
    )
    with Server(sandbox, command=under_caps(BIN / "skillmem", "mcp")) as server:
        for body, named in bodies:
            server.process.stdin.write(f"{start}{body}}}}}}}\n".encode())
            server.process.stdin.flush()
            reply = json.loads(server.process.stdout.readline())
            assert reply["id"] == 99
            assert named in reply["error"]["message"]
        assert server.call("mem_get", slug="kept")["slug"] == "kept"
