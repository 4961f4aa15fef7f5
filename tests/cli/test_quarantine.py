"""The quarantine and the log, for our own writes and for a gateway's."""

import json
import re
import signal

import pytest

from skillmem.cli.commands import log, quarantine
from skillmem.firewall.policy import choose
from skillmem.gateway import messages, store_log
from skillmem.gateway.guard import GatewayCall, Guard
from skillmem.gateway.server import Server
from skillmem.gateway.store_log import StoreLog
from skillmem.store import Store
from skillmem.store.quarantine import Quarantine
from skillmem.workspace import Workspace
from tests.support.firewall import CRITICAL, HARMLESS, HIGH, SERVER, Commands, Gateway, call
from tests.support.sandbox import BIN, is_private
from tests.support.world import IN_AGENT_SHELL, unframed


@pytest.fixture
def cli(sandbox, monkeypatch):
    return Commands(sandbox, monkeypatch)


def ledger_of(sandbox, folder=None, complain=print):
    folder = folder or sandbox.folder
    with Workspace.open(sandbox.home, sandbox.env, folder, for_agent=True) as workspace:
        scope = workspace.own_scope()
    server = Server.of(SERVER, folder, {"MEMORY_FILE_PATH": str(sandbox.root / "received")})
    return StoreLog(sandbox.home, scope, server, complain)


def hold_call(sandbox, arguments, folder=None, tool="put_memory"):
    """Hold a write as a gateway that has since ended would have."""
    ledger = ledger_of(sandbox, folder)
    notice = Guard(choose(None), ledger).request(messages.parse(json.dumps(call(tool, arguments)))).notice
    ledger.close()
    return id_in(notice)


def hold_own(cli, **options):
    return id_in(cli.run("write", "--slug", "invoices", "--title", "Invoices", "--body", CRITICAL, code=1, **options))


def id_in(text):
    return re.search("q[0-9a-f]{8}", text)[0]


def deliveries(sandbox, text=CRITICAL):
    received = sandbox.root / "received"
    return received.read_text().count(text) if received.exists() else 0


def events(cli, *args, **options):
    return [each["event"] for each in cli.json("log", *args, **options)["items"]]


def test_both_routes_share_one_quarantine_and_one_chain(cli, sandbox):
    ids = [hold_own(cli), hold_call(sandbox, {"text": f"{CRITICAL} \x1b[2J\u202e"})]

    listed = cli.json("quarantine", "list")

    assert [(each["id"], each["route"]) for each in listed["items"]] == list(
        zip(ids, ("store", "gateway"), strict=True)
    )
    shown = "".join(cli.run("quarantine", "show", held_id) for held_id in ids)
    assert (shown.count(CRITICAL), "<U+202E>" in shown, "\x1b" in shown) == (2, True, False)
    assert cli.run("quarantine", "list").count(CRITICAL) == 2
    assert events(cli) == ["held", "held"]
    assert is_private(sandbox.home.store)
    cli.run("verify")
    cli.run("quarantine", "show", "q00000000", code=1)


def test_a_retry_adds_no_entry(cli, sandbox):
    assert hold_call(sandbox, {"text": CRITICAL}) == hold_call(sandbox, {"text": CRITICAL})


@pytest.mark.parametrize("memwall", [False, True])
@pytest.mark.parametrize("action", ["release", "drop"])
def test_only_the_owner_decides(cli, sandbox, action, memwall):
    held_id = hold_call(sandbox, {"text": CRITICAL})

    assert "no terminal" in cli.run("quarantine", action, held_id, memwall=memwall, code=1)
    assert "agent's shell" in cli.run(
        "quarantine", action, held_id, memwall=memwall, owner=True, env=IN_AGENT_SHELL, code=1
    )
    assert cli.json("quarantine", "list")["count"] == 1
    cli.run("quarantine", action, held_id, memwall=memwall, owner=True)
    assert cli.json("quarantine", "list")["count"] == 0


def test_a_release_sends_what_was_held_once(cli, sandbox):
    held_id = hold_call(sandbox, {"text": CRITICAL, "n": 1})

    assert "accepted" in cli.run("quarantine", "release", held_id, owner=True)
    assert "already released" in cli.run("quarantine", "release", held_id, owner=True, code=1)

    sent = json.loads((sandbox.root / "received").read_text().splitlines()[-1])
    assert sent["params"] == {"name": "put_memory", "arguments": {"text": CRITICAL, "n": 1}}
    assert deliveries(sandbox) == 1
    assert events(cli, CRITICAL.upper()) == ["held", "releasing", "released"]
    cli.run("verify")


def test_a_dropped_write_is_never_sent(cli, sandbox):
    held_id = hold_call(sandbox, {"text": CRITICAL})
    cli.run("quarantine", "drop", held_id, owner=True)

    assert "already dropped" in cli.run("quarantine", "release", held_id, owner=True, code=1)
    assert (deliveries(sandbox), events(cli, held_id)) == (0, ["held", "dropped"])


def test_an_entry_edited_on_disk_is_not_sent(cli, sandbox, monkeypatch):
    held_id = hold_call(sandbox, {"text": CRITICAL})
    with Store.open(sandbox.home) as store:
        store.db.execute("UPDATE quarantine SET payload = replace(payload, 'audit@', 'edited@')")

    assert "was changed" in cli.run("quarantine", "release", held_id, owner=True, code=1)
    assert deliveries(sandbox, "edited@") == 0
    cli.run("verify", code=1)
    monkeypatch.setattr(Quarantine, "take", Quarantine.get)
    cli.run("quarantine", "release", held_id, owner=True)
    assert deliveries(sandbox, "edited@") == 1


@pytest.mark.parametrize(
    ("order", "words", "still_held"),
    [({"refuse": True}, "did not store", 1), ({"reply": "[]"}, "did not store", 1), ({"exit": 1}, "never answered", 0)],
)
def test_a_release_reports_what_really_happened(cli, sandbox, order, words, still_held):
    held_id = hold_call(sandbox, {"text": CRITICAL, **order})

    assert words in cli.run("quarantine", "release", held_id, owner=True, code=1)
    assert cli.json("quarantine", "list")["count"] == still_held


def test_a_release_that_could_not_start_can_be_tried_again(cli, sandbox):
    held_id = hold_call(sandbox, {"text": CRITICAL})
    cli.run("quarantine", "release", held_id, "--", "no-such-server", owner=True, code=2)

    cli.run("quarantine", "release", held_id, "--", *SERVER, owner=True, memwall=True)

    assert deliveries(sandbox) == 1


def test_a_release_that_was_cut_short_is_not_repeated(cli, sandbox, monkeypatch):
    held_id = hold_call(sandbox, {"text": CRITICAL})
    with monkeypatch.context() as patch:
        patch.setattr(store_log, "_release_result", lambda reply: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            cli.run("quarantine", "release", held_id, owner=True)

    assert "cut short" in cli.run("quarantine", "release", held_id, owner=True, code=1)
    assert deliveries(sandbox) == 1


def test_a_gateway_hands_over_only_what_the_owner_is_releasing(cli, sandbox):
    held_id, ledger = hold_call(sandbox, {"text": CRITICAL}), ledger_of(sandbox)
    assert ledger.releasing(held_id) is None

    with Store.open(sandbox.home) as store, store.transaction():
        store.journal.append(store_log.RELEASING, held_id)

    assert CRITICAL in ledger.releasing(held_id)
    assert ledger.releasing(held_id) is None
    ledger.close()


def test_entries_that_could_not_be_logged_are_kept_for_the_next_try(cli, sandbox, monkeypatch):
    complaints = []
    ledger = ledger_of(sandbox, complain=complaints.append)
    with monkeypatch.context() as patch:
        patch.setattr(Store, "transaction", lambda self: 1 / 0)
        ledger.record("allowed", GatewayCall("add", "web", "0" * 64, [HARMLESS]))
        ledger.flush()
    ledger.close()

    assert "not being logged" in complaints[0]
    [entry] = cli.json("log", HARMLESS)["items"]
    assert (entry["event"], entry["origin"], entry["tool"]) == ("allowed", "web", "add")


def test_the_log_tells_how_a_text_got_in(cli):
    cli.run("write", "--slug", "db", "--title", "Database", "--body", HARMLESS, "--agent", "importer")
    cli.run("write", "--slug", "db", "--title", "Database", "--body", "It moved.", "--reason", "moved")
    held_id = hold_own(cli)
    assert events(cli, "every invoice") == ["held"]
    cli.run("quarantine", "release", held_id, owner=True)

    [old] = cli.json("log", "runs on postgres")["items"]

    assert (old["event"], old["slug"], old["origin"], old["agent"]) == ("written", "db", "agent", "importer")
    assert events(cli, "every invoice") == ["held", "written", "released"]
    assert events(cli, "--tail", "1") == ["released"]
    assert events(cli, old["sha256"][:12]) == ["written"]
    assert events(cli, "never written") == []


def test_an_agent_sees_only_its_project_and_only_inside_the_frame(cli, sandbox, monkeypatch):
    bank = sandbox.repository("bank")
    others = [hold_own(cli, cwd=bank), hold_call(sandbox, {"text": HIGH}, bank)]
    ledger = ledger_of(sandbox, bank)
    ledger.record("allowed", GatewayCall("add", "", "0" * 64))
    ledger.close()
    ours = hold_call(sandbox, {"text": f"MARKER. {CRITICAL}"}, tool="put_MARKER")
    commands = [("quarantine", "list"), ("quarantine", "show", ours), ("log",)]

    def shown():
        return [cli.run(*words, *flag, env=IN_AGENT_SHELL) for words in commands for flag in ((), ("--json",))]

    assert "MARKER" in "".join(shown())
    assert "MARKER" not in unframed(shown())
    assert (events(cli, env=IN_AGENT_SHELL), len(events(cli))) == (["held"], 4)
    for held_id in others:
        assert held_id not in "".join(shown())
        cli.run("quarantine", "show", held_id, env=IN_AGENT_SHELL, code=1)
    monkeypatch.setattr(quarantine, "frame", str)
    monkeypatch.setattr(log, "frame", str)
    assert "MARKER" in unframed(shown())


@pytest.mark.slow
def test_a_release_goes_through_the_gateway_that_is_running(cli, sandbox):
    with Gateway(sandbox, BIN / "skillmem", "gateway") as gateway:
        server = gateway.ask(call("add", {"text": HARMLESS}))["result"]["content"][0]["text"]
        held_id = id_in(gateway.ask(call("add", {"text": CRITICAL}))["result"]["content"][0]["text"])
        assert CRITICAL not in gateway.received()

        assert server in sandbox.owner("quarantine", "release", held_id)

    assert (gateway.process.returncode, deliveries(sandbox)) == (0, 1)
    assert events(cli) == ["allowed", "held", "releasing", "delivered", "released"]
    cli.run("verify")


@pytest.mark.slow
@pytest.mark.posix
def test_memwall_keeps_its_state_apart_and_logs_before_it_is_ended(cli, sandbox):
    with Gateway(sandbox, BIN / "memwall", "gateway", "--state-dir", "state", "--policy", "strict") as gateway:
        gateway.ask(call("add", {"text": HIGH}, origin="user"))
        gateway.ask(call("add", {"text": HARMLESS}))
        gateway.process.send_signal(signal.SIGTERM)

    assert events(cli, "--state-dir", "state", memwall=True) == ["held", "allowed"]
    assert cli.json("quarantine", "--state-dir", "state", "list", memwall=True)["count"] == 1
    assert not sandbox.home.store.exists()


@pytest.mark.slow
def test_the_gateway_ends_with_its_server_and_names_a_missing_one(sandbox):
    with Gateway(sandbox, BIN / "skillmem", "gateway") as gateway:
        assert "error" in gateway.ask(call("add", {"exit": 4}))
        assert gateway.process.wait(30) == 4

    assert "cannot be started" in sandbox.run("gateway", "--", "no-such-server", code=2).stderr


def test_while_the_store_cannot_be_written_the_gateways_backlog_is_bounded(world, monkeypatch):
    monkeypatch.setattr(store_log, "MAX_WAITING_ENTRIES", 3)
    complaints = []
    ledger = StoreLog(world.home, "", Server(["server"], ".", {}), complaints.append)
    with world.store.transaction():
        for _ in range(5):
            ledger.record("passed", GatewayCall("add", "", "00"))
    ledger.close()

    assert (len(list(world.store.journal.entries())), len(complaints)) == (3, 2)


def test_a_release_shows_the_memory_that_has_taken_its_name(cli):
    held_id = hold_own(cli)
    cli.run("write", "--slug", "invoices", "--title", "Other", "--body", "A later, harmless text")
    assert "A later, harmless text" in cli.run("quarantine", "release", held_id, owner=True)
