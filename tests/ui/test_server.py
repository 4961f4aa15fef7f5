"""`skillmem ui` as a person, a script and an agent start it."""

import json
import os
import queue
import re
import stat
import subprocess
import webbrowser
from itertools import takewhile
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pexpect
import pytest

from tests.support.sandbox import BIN
from tests.support.ui import Visitor
from tests.support.world import IN_AGENT_SHELL

ADDRESS = r"http://127\.0\.0\.1:\d+/#key=[\w-]{43}"


def test_the_browser_is_given_a_private_file_and_not_the_key(owner, monkeypatch):
    opened = queue.Queue()
    monkeypatch.setattr(webbrowser, "open", opened.put)
    owner.server.open_browser()
    argument = opened.get(timeout=30)
    page = Path(url2pathname(urlsplit(argument).path))
    address = re.search(ADDRESS, page.read_text())[0]
    assert address.partition("#key=")[2] not in argument
    assert os.name == "nt" or stat.S_IMODE(page.stat().st_mode) == 0o600
    Visitor(owner.port).sign_in(address)
    assert not page.exists()


def test_a_port_in_use_is_named(world, owner):
    assert f"Port {owner.port} cannot be used" in world.cli("ui", "--port", owner.port, code=1)


def opened(address):
    return Visitor(urlsplit(address).port).sign_in(address).get("overview")


@pytest.mark.slow
@pytest.mark.parametrize("env", [{}, IN_AGENT_SHELL])
def test_at_a_terminal_only_a_person_is_the_owner(sandbox, env):
    with sandbox.terminal("ui", "--no-open", env=env) as child:
        child.expect(ADDRESS)
        overview = opened(child.after)
        assert (overview["writable"], overview["confined"]) == (not env, bool(env))
        if not env:
            child.sendline()
            child.expect(ADDRESS)
            assert opened(child.after)["writable"]
        child.sendintr()
        child.expect(pexpect.EOF)
        assert child.wait() == 0, child.before


@pytest.mark.slow
def test_a_script_gets_a_read_only_page(sandbox):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([BIN / "skillmem", "ui", "--json"], env=sandbox.env, cwd=sandbox.folder, **pipes) as child:
        try:
            printed = json.loads("".join(takewhile(lambda line: line != "}\n", child.stdout)) + "}")
            assert not printed["owner"]
            assert not opened(printed["address"])["writable"]
        finally:
            child.terminate()
        assert child.wait(30) == 0
