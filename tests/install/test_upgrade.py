"""A real install is rebuilt, under another Python where there is one, while an agent runs."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.generated import ROOT
from tests.support.installed import eventually
from tests.support.mcp import Server
from tests.support.sandbox import BIN, DOWNLOAD_VARIABLES, SYSTEM_PATH

pytestmark = [pytest.mark.packaging, pytest.mark.posix, pytest.mark.timeout(900)]

#: Read now, before the fixtures clear the environment.
INSTALLER = {
    name: value for name, value in os.environ.items() if name.startswith(("PIP_", "UV_")) or name in DOWNLOAD_VARIABLES
}
OLD, NEW = (os.environ.get(name, sys._base_executable) for name in ("OLDEST_PYTHON", "NEWEST_PYTHON"))
ASKED = "the dev server fails with EADDRINUSE, address already in use"


def test_no_hook_fails_during_an_upgrade_and_memory_returns_without_init(sandbox, tmp_path_factory):
    sandbox.env["PATH"] = f"{sandbox.user}/.local/bin:{SYSTEM_PATH}"
    installer = {**INSTALLER, "UV_CACHE_DIR": str(tmp_path_factory.getbasetemp() / "downloads/uv")}
    shim, conversations = sandbox.user / ".skillmem/shim", iter(range(1_000_000))

    def uv(*words):
        return sandbox.program(BIN / "uv", *words, env=installer, code=0, timeout=800)

    def hook(prompt=ASKED):
        payload = {"hook_event_name": "UserPromptSubmit", "session_id": f"s{next(conversations)}", "prompt": prompt}
        reply = sandbox.program(shim, "hook", "claude-code", stdin=json.dumps(payload), code=0, timeout=30).stdout
        assert isinstance(json.loads(reply or "{}"), dict)
        return reply

    uv("build", "--wheel", "--python", OLD, "-o", sandbox.root / "dist", ROOT)
    [wheel] = (sandbox.root / "dist").glob("*.whl")
    uv("tool", "install", "--python", OLD, wheel)
    sandbox.program("skillmem", "init", "--no-recap", code=0)
    sandbox.program("skillmem", "write", "--slug", "port", "--title", ASKED, "--body", "Run fuser.", code=0)

    with Server(sandbox, command=[shim, "mcp"]) as running, ThreadPoolExecutor() as pool:
        assert "[port]" in hook()
        upgrade = pool.submit(uv, "tool", "install", "--force", "--reinstall", "--python", NEW, wheel)
        while not upgrade.done():
            hook()
        upgrade.result()

        eventually(lambda: "[port]" in hook())
        assert "port" in str(running.call("mem_search", query=ASKED))
    with Server(sandbox, command=[shim, "mcp"]) as started_since:
        assert "port" in str(started_since.call("mem_search", query=ASKED))
    assert "Nothing is broken" in sandbox.program("skillmem", "doctor", code=0).stdout

    # Then the Python behind it goes, as on `brew upgrade`.
    sandbox.program("skillmem", "init", code=0)
    python = (sandbox.user / ".local/bin/skillmem").resolve().with_name("python")
    python.unlink()
    python.symlink_to(sandbox.root / "gone")
    assert "[port]" in hook()
    assert "install it again" in hook("thanks")

    shutil.rmtree(python.parents[1])
    assert hook() == ""
