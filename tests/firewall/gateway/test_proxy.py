import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from skillmem.errors import BadInput, Refused
from skillmem.firewall.gateway import messages, release
from skillmem.firewall.gateway.guard import Guard
from skillmem.firewall.gateway.proxy import Proxy
from skillmem.firewall.gateway.server import Running, Server
from skillmem.firewall.policy import choose
from tests.support.firewall import CRITICAL, HARMLESS, SERVER, Client, Ledger, call


def pipe():
    reading, writing = os.pipe()
    return os.fdopen(reading, "rb"), os.fdopen(writing, "wb")


class Session(Client):
    def __init__(self, folder, pool):
        self.ledger, self.file = Ledger(), folder / "received"
        self.server = Server.of(SERVER, folder, {"MEMORY_FILE_PATH": str(self.file)})
        (inward, requests), (replies, outward) = pipe(), pipe()
        super().__init__(requests, replies)
        self.proxy = Proxy(Guard(choose(None), self.ledger), Running(self.server, {}), inward, outward)
        self.status = pool.submit(self.proxy.run)

    def end(self):
        self.requests.close()
        return self.status.result(30)

    def events(self):
        return [event for event, _ in self.ledger.events]


@pytest.fixture
def session(tmp_path):
    with ThreadPoolExecutor() as pool:
        session = Session(tmp_path, pool)
        yield session
        session.end()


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


def test_requests_sent_before_the_client_left_are_answered(session):
    session.send(call("add", {"text": HARMLESS}))

    assert (session.end(), session.receive()["id"], session.events()) == (0, 1, ["allowed"])


def test_a_missing_server_is_a_clear_error(tmp_path):
    with pytest.raises(BadInput, match="'no-such-server' cannot be started"):
        Running(Server.of(["no-such-server"], tmp_path, {}), {"PATH": str(tmp_path)})


def test_only_variables_that_locate_a_store_are_remembered(tmp_path):
    env = {"MEMORY_FILE_PATH": "a", "MEM0_API_KEY": "b", "PATH": "c", "DB_KEY_FILE": "d", "LD_LIBRARY_PATH": "e"}

    assert Server.of(["x"], tmp_path, env).variables == {"MEMORY_FILE_PATH": "a"}


def test_a_release_reaches_the_running_server_unseen_by_the_client(session, tmp_path):
    folder = tmp_path / ("long" * 40)
    request = json.dumps(call("add", {"text": CRITICAL}))
    own = session.ask(call("search", {}))["result"]["content"]

    with release.listening(folder, session.server, lambda held_id: session.proxy.release(request, 30)):
        reply = release.through_gateway(release.connect(folder, session.server), "q1")

    assert reply.body["result"]["content"] == own
    assert session.ask(call("search", {}, 9))["id"] == 9
    assert release.connect(folder, session.server) is None


def test_without_a_gateway_the_server_is_started_for_the_one_write(tmp_path):
    server = Server.of(SERVER, tmp_path, {"MEMORY_FILE_PATH": "received"})

    assert messages.succeeded(release.directly(server, {}, json.dumps(call("add", {}))))

    methods = [json.loads(line)["method"] for line in (tmp_path / "received").read_text().splitlines()]
    assert methods == ["initialize", "notifications/initialized", "tools/call"]
    with pytest.raises(Refused, match="nothing was sent"):
        release.directly(server._replace(command=[*SERVER[:3], "-c", ""]), {}, json.dumps(call("add", {})))
