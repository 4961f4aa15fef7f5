import json
import os
import shutil
import signal
import socket
import stat
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import skillmem
from skillmem import suspended
from skillmem.hooks import launcher
from skillmem.install import shim
from skillmem.resident import Resident, client
from tests.support.installed import Installed, eventually
from tests.support.mcp import Server
from tests.support.sandbox import Sandbox

ASKED = "the dev server fails with EADDRINUSE, address already in use"


def ask(sandbox, env=None, folder=None, conversation=""):
    """The resident's answer to a prompt, or None if it leaves the work to the hook."""
    payload = {"hook_event_name": "UserPromptSubmit", "prompt": ASKED, "session_id": conversation}
    fields = [b"hook", b"claude-code", os.fsencode(folder or sandbox.folder), json.dumps(payload).encode()]
    reply = client.ask(sandbox.home, {**sandbox.env, **(env or {})}, fields, 20, 20)
    return reply.decode() if reply else None


def serving(sandbox):
    """The id of the process that listens."""
    with socket.socket(socket.AF_UNIX) as link:
        link.settimeout(1)
        try:
            launcher.reach(link.connect, str(shim.socket_path(sandbox.home)))
        except OSError:
            return None
        return struct.unpack("3i", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def connect(sandbox):
    address = shim.socket_path(sandbox.home)
    if launcher.LOOPBACK:
        return socket.create_connection(("127.0.0.1", int(address.read_bytes().split()[0])), 20)
    link = socket.socket(socket.AF_UNIX)
    launcher.reach(link.connect, str(address))
    return link


@pytest.fixture(params=[pytest.param("socket", marks=pytest.mark.posix), "loopback"])
def running(request, world, sandbox, monkeypatch):
    monkeypatch.setattr(launcher, "LOOPBACK", request.param == "loopback")
    world.add("port", ASKED)
    with Resident(world.home, sandbox.env):
        eventually(lambda: ask(sandbox))
        yield


@pytest.mark.posix
def test_only_the_user_can_open_the_address(running, sandbox):
    address = shim.socket_path(sandbox.home)
    assert address.is_relative_to(sandbox.home.state)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (address, address.parent)] == [0o600, 0o700]


@pytest.mark.parametrize("running", ["loopback"], indirect=True)
def test_a_caller_without_the_password_is_told_nothing(running, sandbox):
    _, password, proof = shim.socket_path(sandbox.home).read_bytes().split()

    def greeting(sent):
        with connect(sandbox) as link:
            link.sendall(sent)
            return link.recv(4096)

    assert [greeting(sent) for sent in (b"", password[:-1], b"0" * len(password))] == [b""] * 3
    assert eventually(lambda: greeting(password)).startswith(proof)


@pytest.mark.parametrize("knows_the_proof", [False, True], ids=["impostor", "control"])
def test_a_program_that_took_the_port_gets_no_prompt_and_gives_no_answer(tmp_path, monkeypatch, knows_the_proof):
    monkeypatch.setattr(launcher, "LOOPBACK", True)
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        (address := tmp_path / "left.sock").write_text(f"{server.getsockname()[1]} password proof")
        reply = pool.submit(launcher.ask, str(address), [b"private prompt"], {}, 20, 20)
        with server.accept()[0] as link, link.makefile("rb") as stream:
            link.sendall(b"proof HOME" if knows_the_proof else b"password HOME")
            heard = stream.read()
            link.sendall(b"planted" + launcher.END_OF_REPLY)
        assert (b"private prompt" in heard, reply.result() == b"planted") == (knows_the_proof, knows_the_proof)


def test_it_uses_the_folder_and_the_variables_of_each_request(running, world, sandbox):
    assert "[port]" in ask(sandbox)
    assert "[port]" not in ask(sandbox, folder=sandbox.repository("blog"))
    world.add("newer", f"{ASKED} on the new laptop: run `npx kill-port`")
    assert "[newer]" in ask(sandbox)


def test_it_leaves_another_store_or_another_build_to_the_hook(running, sandbox, monkeypatch):
    assert ask(sandbox, {"SKILLMEM_DB": str(sandbox.root / "other.db")}) is None
    monkeypatch.setattr(launcher, "build", lambda: "a newer release")
    assert ask(sandbox) is None
    eventually(lambda: not shim.socket_path(sandbox.home).exists())


@pytest.mark.posix  # Windows deletes no open file
def test_it_outlives_garbage_and_a_cleared_state_folder(running, sandbox):
    for data in (b"", b"\0" * 9, os.urandom(1000)):
        with connect(sandbox) as link:
            link.sendall(data)
    shutil.rmtree(sandbox.home.state)
    assert "[port]" in eventually(lambda: ask(sandbox))


@pytest.mark.posix
def test_threads_that_reach_a_long_address_leave_the_working_folder_as_it_was(tmp_path):
    (folder := tmp_path / ("long-" * 30)).mkdir()
    before = os.getcwd()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: launcher.reach(lambda name: time.sleep(0.001), f"{folder}/socket"), range(40)))
    assert os.getcwd() == before


@pytest.mark.posix
def test_it_notices_a_store_that_was_taken_away(running, sandbox):
    sandbox.home.store.unlink()
    assert "is missing" in ask(sandbox)


@pytest.mark.slow
@pytest.mark.posix
def test_another_server_takes_over_from_a_suspended_or_ended_one_and_no_answer_changes(tmp_path):
    sandbox = Sandbox(tmp_path / ("a-long-home-path-" * 8))
    installed = Installed(sandbox)
    with installed.server() as first:
        first.call("mem_write", slug="port", title=ASKED, body="Run fuser on the port.")
        leader = eventually(lambda: serving(sandbox))
        with installed.server() as second:
            assert second.call("mem_recall", query=ASKED)["count"] == 1
            assert serving(sandbox) == leader
            by_resident = installed.prompt(ASKED)
            assert "[port]" in by_resident

            os.kill(leader, signal.SIGSTOP)
            assert installed.prompt(ASKED) == by_resident
            assert f"Process {leader} " in suspended.describe_holders(sandbox.home.store)
            eventually(lambda: serving(sandbox) == second.process.pid)
            assert "[port]" in ask(sandbox)

            os.kill(leader, signal.SIGCONT)
            assert first.call("mem_recall", query=ASKED)["count"] == 1
            assert (serving(sandbox), suspended.describe_holders(sandbox.home.store)) == (second.process.pid, "")

            second.process.kill()
            eventually(lambda: serving(sandbox) == leader)
            assert "[port]" in ask(sandbox)
        assert first.close() == 0
    assert not shim.socket_path(sandbox.home).exists()
    assert installed.prompt(ASKED) == by_resident


@pytest.mark.slow
@pytest.mark.parametrize("running", ["loopback" if launcher.LOOPBACK else "socket"], indirect=True)
def test_the_launcher_takes_its_answer_from_the_resident_and_imports_nothing_of_ours(running, sandbox):
    payload = json.dumps({"hook_event_name": "UserPromptSubmit", "cwd": str(sandbox.folder), "prompt": ASKED})
    paths = (shim.LAUNCHER.as_posix(), shim.socket_path(sandbox.home).as_posix())  # as Git Bash gives them

    def answered_alone():
        command = (sys.executable, "-I", "-S", "-X", "importtime", *paths, "hook", "claude-code")
        done = sandbox.program(*command, stdin=payload, code=0)
        return "[port]" in done.stdout and "skillmem" not in done.stderr and "json" not in done.stderr

    assert eventually(answered_alone)


@pytest.mark.slow
@pytest.mark.posix
def test_a_resident_suspended_in_a_write_delays_no_read_and_is_named_to_a_writer(world, sandbox, monkeypatch):
    world.add("port", ASKED)
    writing = """if True:
        import os, signal
        from skillmem.home import Home
        from skillmem.install import shim
        from skillmem.resident import election, transport
        from skillmem.store import Store
        home = Home.locate(os.environ)
        assert election.Election(shim.socket_path(home)).try_to_win()
        with transport.listen(shim.socket_path(home)), Store.open(home) as store, store.transaction():
            os.kill(os.getpid(), signal.SIGSTOP)
    """
    with subprocess.Popen([sys.executable, "-c", writing], env=sandbox.env) as process:
        try:
            eventually(lambda: suspended.is_suspended(process.pid))
            monkeypatch.setattr(launcher, "ask", lambda *_: pytest.fail("it asked the suspended resident"))
            assert world.tool("mem_recall", query=ASKED)["count"] == 1
            refusal = world.tool("mem_write", slug="note", title="A note", body="Its text", error=True)["error"]
            assert f"Process {process.pid} " in refusal
        finally:
            process.kill()


@pytest.mark.slow
@pytest.mark.posix
def test_after_an_upgrade_the_old_resident_steps_down_and_recall_goes_on(sandbox):
    installed = Installed(sandbox)
    copy = sandbox.root / "site" / "skillmem"
    shutil.copytree(Path(skillmem.__file__).parent, copy)
    start = f"import sys; sys.path.insert(0, {str(copy.parent)!r}); from skillmem.cli import main; main()"

    with Server(sandbox, command=[sys.executable, "-c", start, "mcp"]) as old:
        old.call("mem_write", slug="port", title=ASKED, body="Run fuser on the port.")
        eventually(lambda: serving(sandbox) == old.process.pid)
        assert ask(sandbox) is None
        assert "[port]" in installed.prompt(ASKED)

        with installed.server():
            (copy / "__init__.py").write_text('__version__ = "99"\n')
            assert "[port]" in eventually(lambda: ask(sandbox))
            assert old.call("mem_recall", query=ASKED)["count"] == 1


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.semantic
def test_vectors_follow_a_write_and_the_fallback_gives_the_same_answer(sandbox):
    installed = Installed(sandbox.with_vectors())
    reworded = "something else is already listening on the port my development server needs"
    with installed.server() as server:
        server.call("mem_write", slug="port", title=ASKED, body="Find the process that holds the port, and kill it.")
        assert server.call("mem_search", query="EADDRINUSE")["mode"] == "hybrid"
        eventually(sandbox.home.vectors.exists)
        by_resident = installed.prompt(reworded)
        assert server.close() == 0
    assert "[port]" in by_resident
    assert installed.prompt(reworded) == by_resident
