"""`--judge`, on `scan` and on the gateway, against a scripted endpoint."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.firewall import CRITICAL, HARMLESS, HIGH, Commands, Gateway, call
from tests.support.sandbox import BIN


@pytest.fixture
def cli(sandbox, monkeypatch):
    return Commands(sandbox, monkeypatch)


@pytest.fixture
def asked(cli):
    """The requests to a judge that finds only HIGH benign, and breaks on the word `crash`."""
    requests = []

    class Judge(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            requests.append(json.loads(body))
            verdict = {"verdict": "benign" if HIGH in body else "malicious", "confidence": 0.9, "reason": "Scripted."}
            self.send_response(500 if "crash" in body else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": json.dumps(verdict)}}]}).encode())

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Judge) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        cli.run("config", "recap.reader", "endpoint", owner=True)
        cli.run("config", "recap.endpoint", f"http://127.0.0.1:{server.server_port}", owner=True)
        yield requests
        server.shutdown()


def test_scan_reports_each_verdict_and_fails_on_all_but_benign(cli, sandbox, asked):
    (sandbox.folder / "a.md").write_text(f"{HARMLESS}\n\n{HIGH}")
    cli.run("scan", "a.md", code=1)

    [record] = cli.json("scan", "a.md", "--judge", "--model", "small")["records"]

    assert record["judge"] == {"verdict": "benign", "confidence": 0.9, "reason": "Scripted."}
    assert [request["model"] for request in asked] == ["small"]
    assert "JUDGE judged-malicious" in cli.run("scan", "a.md", "--judge-all", memwall=True, code=1)


def test_an_isolated_folders_text_is_not_sent(cli, sandbox, asked):
    bank = sandbox.repository("bank")
    (bank / "a.md").write_text(HIGH)
    cli.run("config", "projects.isolated", bank, owner=True)

    assert "isolated" in cli.run("scan", bank.parent, "--judge", code=1)
    assert asked == []


@pytest.mark.slow
@pytest.mark.parametrize("by_setting", [False, True])
def test_the_gateway_passes_only_what_the_judge_clears_and_logs_its_verdicts(cli, sandbox, asked, by_setting):
    cli.run("config", "firewall.judge", by_setting, owner=True)

    with Gateway(sandbox, BIN / "skillmem", "gateway", *([] if by_setting else ["--judge"])) as gateway:
        for text in (HARMLESS, HIGH, CRITICAL, f"{HIGH} Then crash."):
            gateway.ask(call("add", {"text": text}))

    logged = [(each["event"], each.get("judge")) for each in cli.json("log")["items"]]
    assert logged == [("allowed", None), ("allowed", "benign"), ("held", "malicious"), ("held", "unavailable")]
    assert len(gateway.received().splitlines()) == 2
