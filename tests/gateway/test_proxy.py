import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from skillmem.errors import BadInput, Refused
from skillmem.firewall.policy import choose
from skillmem.gateway import messages, proxy, release
from skillmem.gateway.guard import Guard
from skillmem.gateway.proxy import Proxy
from skillmem.gateway.server import Running, Server, windows_program
from tests.support.caps import capped
from tests.support.capture import eventually
from tests.support.firewall import CRITICAL, HARMLESS, SERVER, Client, Ledger, call


def pipe():
    reading, writing = os.pipe()
    return os.fdopen(reading, "rb"), os.fdopen(writing, "wb")


class Session(Client):
    def __init__(self, folder, pool):
        self.log, self.file = Ledger(), folder / "received"
        self.server = Server.of(SERVER, folder, {"MEMORY_FILE_PATH": str(self.file)})
        (inward, requests), (replies, outward) = pipe(), pipe()
        super().__init__(requests, replies)
        running = Running(self.server, {})
        self.pipes = [inward, replies, outward, running.output, running.process.stdin]
        self.proxy = Proxy(Guard(choose(None), self.log), running, inward, outward)
        self.status = pool.submit(self.proxy.run)

    def end(self):
        self.requests.close()
        return self.status.result(30)

    def events(self):
        return [event for event, _ in self.log.events]


@pytest.fixture
def session(tmp_path):
    with ThreadPoolExecutor() as pool:
        session = Session(tmp_path, pool)
        yield session
        session.end()
    for stream in session.pipes:
        with suppress(OSError):
            stream.close()


def test_reads_and_clean_writes_pass_byte_for_byte(session):
    lines = [
        b' {"id" : 1.0, "method":"tools/call","params":{"name":"search","arguments":{"q":"\\u00e9\xc3\xa9"}}} \r\n',
        b'{"id":"b", "method":"tools/call","params":{"name":"add","arguments":{"n":1.10,"reply":"x"}}}\n',
    ]
    for line in lines:
        session.send(line)
        reply = session.replies.readline()

    assert reply.startswith(b' {"jsonrpc" : "2.0" , "id" : "b" , ')
    assert session.file.read_bytes() == b"".join(lines)
    assert (session.end(), session.events()) == (0, ["allowed"])


@pytest.mark.parametrize("guarded", [True, False])
def test_a_batch_is_scanned_and_logged_member_by_member(session, monkeypatch, guarded):
    if not guarded:
        monkeypatch.setattr(messages, "batch", lambda text: None)
    batch = [call("add", {"text": HARMLESS + " [,]"}, 1), call("add", {"text": CRITICAL}, 2), call("search", {}, 3)]

    session.send(batch)
    replies = session.receive() + (session.receive() if guarded else [])

    assert {each["id"]: each["result"]["isError"] for each in replies} == {1: False, 2: guarded, 3: False}
    assert json.loads(session.file.read_text()) == (batch[::2] if guarded else batch)
    assert sorted(session.events()) == (["allowed", "held"] if guarded else ["unanswered"])


def test_bad_input_goes_on_to_the_server_and_ends_nothing(session):
    bad = [b"\xff\xfe\n", b"{\n", b"\n", b"[]\n", b"[" * 5000 + b"\n"]
    for line in bad:
        session.send(line)
    assert session.receive() == []

    assert session.ask({"id": 1, "method": "tools/call", "params": []})["id"] == 1
    assert session.ask(call("add", {"text": "half \ud83d"}, [2]))["id"] == [2]
    assert session.file.read_bytes().startswith(b"".join(bad))


def test_the_log_has_the_servers_own_outcome(session):
    session.ask(call("add", {"refuse": True}))
    session.ask(call("delete_entities", {}))

    assert session.events() == ["rejected", "allowed"]


def test_a_partly_held_write_says_so_in_the_servers_reply(session):
    result = session.ask(call("add", {"notes": [HARMLESS, CRITICAL]}))["result"]

    notice, own = (block["text"] for block in result["content"])
    assert result["isError"]
    assert (notice.startswith("Part of this write"), own.startswith("done")) == (True, True)


def test_a_servers_hints_are_learned(session):
    assert session.ask(call("graph", {"query": CRITICAL}))["result"]["isError"]

    session.ask({"id": 2, "method": "tools/list"})

    assert not session.ask(call("graph", {"query": CRITICAL}))["result"]["isError"]


@pytest.mark.parametrize(("code", "status"), [(3, 3), (0, 1)])
def test_when_the_server_ends_the_client_is_answered_and_the_gateway_fails(session, code, status):
    reply = session.ask(call("add", {"exit": code}, 7))

    assert (reply["id"], "ended" in reply["error"]["message"]) == (7, True)
    assert (session.status.result(30), session.events()) == (status, ["unanswered"])


def test_a_server_that_dies_in_the_middle_of_a_line_does_not_swallow_the_error(session):
    session.send(call("add", {"exit": 1, "last_words": '{"id": 7, "resu'}, 7))

    assert session.replies.readline() == b'{"id": 7, "resu\n'
    assert "ended" in session.receive()["error"]["message"]


def test_the_oldest_of_too_many_open_requests_is_given_up(session, monkeypatch):
    monkeypatch.setattr(proxy, "MAX_OPEN_REQUESTS", 2)
    for number in (1, 2):
        session.send({"id": number, "method": "unanswered"})

    assert session.ask(call("search", {}, 3))["id"] == 1
    assert session.receive()["id"] == 3


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [({"text": "a" * 2000}, "1,000 bytes"), ({"reply": "é" * 200}, "1,000 bytes"), (None, "2 m")],
)
def test_a_line_past_a_limit_ends_the_gateway_and_open_requests_are_told_why(session, monkeypatch, arguments, limit):
    monkeypatch.setattr(messages, "MAX_LINE_BYTES", 1000)
    monkeypatch.setattr(messages, "MAX_BATCH_MESSAGES", 2)
    monkeypatch.setattr(proxy, "_EXIT_TIMEOUT_SECONDS", 0)
    session.send({"id": 1, "method": "unanswered"})

    session.send(json.dumps(call("add", arguments, 2) if arguments else [{}] * 3, ensure_ascii=False).encode() + b"\n")

    assert limit in session.receive()["error"]["message"]
    assert session.status.result(30) == 1


@pytest.mark.posix
@pytest.mark.slow
def test_an_endless_line_is_refused_by_name(sandbox):
    script = 'exec skillmem gateway -- "$@" < /dev/zero'

    done = capped(sandbox, "-c", script, "sh", *SERVER, program="/bin/sh", code=1)

    assert "more than 32,000,000 bytes" in done.stderr


def test_requests_sent_before_the_client_left_are_answered(session):
    session.send(call("add", {"text": HARMLESS}))

    assert (session.end(), session.receive()["id"], session.events()) == (0, 1, ["allowed"])


def test_a_missing_server_is_a_clear_error(tmp_path):
    with pytest.raises(BadInput, match="'no-such-server' cannot be started"):
        Running(Server.of(["no-such-server"], tmp_path, {}), {"PATH": str(tmp_path)})


def test_a_servers_folder_that_is_gone_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"folder .*old is gone"):
        Running(Server.of(SERVER, tmp_path / "old", {}), {})


@pytest.mark.parametrize(
    ("name", "found"),
    [("npx", "bin/npx.cmd"), ("npx.cmd", "bin/npx.cmd"), ("bin/npx", "bin/npx.cmd"), ("uvx", None)],
)
def test_on_windows_npms_shim_is_found_and_not_its_namesakes(tmp_path, monkeypatch, name, found):
    (tmp_path / "bin").mkdir()
    for file in ("bin/npx", "bin/npx.cmd", "npx.cmd", "uvx.exe"):
        (tmp_path / file).touch(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "platform", "win32")

    program = windows_program(name, str(tmp_path), {"PATH": f"{os.pathsep}{tmp_path / 'bin'}"})

    assert os.path.normpath(program) == (str(tmp_path / found) if found else name)


def test_only_variables_that_locate_a_store_are_remembered(tmp_path):
    env = {"MEMORY_FILE_PATH": "a", "MEM0_API_KEY": "b", "PATH": "c", "DB_KEY_FILE": "d", "LD_LIBRARY_PATH": "e"}

    assert Server.of(["x"], tmp_path, env).variables == {"MEMORY_FILE_PATH": "a"}


def test_a_release_reaches_the_running_server_unseen_by_the_client(session, tmp_path, monkeypatch):
    monkeypatch.setattr(release, "_POLL_SECONDS", 0.01)
    monkeypatch.delattr(os, "chdir")  # other threads rely on the working folder
    monkeypatch.delattr("socket.AF_UNIX", raising=False)
    folder = tmp_path / ("long" * 25)
    request = json.dumps(call("add", {"text": CRITICAL}))
    own = session.ask(call("search", {}))["result"]["content"]

    with release.listening(folder, session.server, lambda held_id: session.proxy.release(request, 30)):
        reply = release.through_gateway(release.connect(folder, session.server), "q1")

    assert reply.body["result"]["content"] == own
    assert session.ask(call("search", {}, 9))["id"] == 9
    assert release.connect(folder, session.server) is None


def test_a_fault_in_one_release_does_not_stop_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(release, "_POLL_SECONDS", 0.01)
    server = Server.of(SERVER, tmp_path, {})

    with release.listening(tmp_path, server, {"q2": '{"id": 2}'}.__getitem__):
        mailbox = release.connect(tmp_path, server)

        assert release.connect(tmp_path, server._replace(folder="other")) is None
        assert release.through_gateway(mailbox, "q1") is None
        assert release.through_gateway(mailbox, "q2").id == 2


@pytest.mark.posix
def test_a_running_gateway_is_found_again_after_its_state_folder_is_deleted(tmp_path):
    server = Server([], "", {})
    with release.listening(tmp_path / "boxes", server, lambda held_id: '{"id": 7}'):
        shutil.rmtree(tmp_path / "boxes")
        mailbox = eventually(lambda: release.connect(tmp_path / "boxes", server))
        assert release.through_gateway(mailbox, "q1").id == 7


def test_a_killed_gateway_is_not_waited_for_and_its_mailbox_is_removed(tmp_path):
    script = """
import pathlib, sys
from skillmem.gateway import release, server
with release.listening(pathlib.Path(sys.argv[1]), server.Server([], "", {}), str):
    print(flush=True), input()
"""
    server, pipes = Server([], "", {}), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "boxes"], **pipes) as gateway:
        gateway.stdout.readline()
        mailbox = release.connect(tmp_path / "boxes", server)
        gateway.kill()

    assert release.through_gateway(mailbox, "q1") is None
    assert (release.connect(tmp_path / "boxes", server), mailbox.exists()) == (None, False)


def test_a_release_that_a_closing_gateway_cannot_send_counts_as_refused(session):
    session.end()

    assert "did not send" in session.proxy.release(json.dumps(call("add", {})), 0.1)


def test_a_silent_server_is_given_up_even_if_its_child_keeps_the_pipe(tmp_path, monkeypatch):
    monkeypatch.setattr(release, "WRITE_TIMEOUT_SECONDS", 0.1)
    wrapper = (
        "import subprocess as s, sys; s.Popen([sys.executable, '-S', '-c', 'import sys; sys.stdin.read()'], stdin=0)"
    )

    with pytest.raises(Refused, match="handshake"):
        release.directly(Server([*SERVER[:3], "-c", wrapper], str(tmp_path), {}), {}, json.dumps(call("add", {})))


def test_without_a_gateway_the_server_is_started_for_the_one_write(tmp_path):
    server = Server.of(SERVER, tmp_path, {"MEMORY_FILE_PATH": "received"})

    assert messages.succeeded(release.directly(server, {}, json.dumps(call("add", {}))))

    methods = [json.loads(line)["method"] for line in (tmp_path / "received").read_text().splitlines()]
    assert methods == ["initialize", "notifications/initialized", "tools/call"]
    with pytest.raises(Refused, match="nothing was sent"):
        release.directly(server._replace(command=[*SERVER[:3], "-c", ""]), {}, json.dumps(call("add", {})))
