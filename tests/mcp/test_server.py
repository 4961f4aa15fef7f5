import json
import sys

import pytest

from tests.support.mcp import CLASSIC, MODERN, Server

pytestmark = pytest.mark.slow

TEXT = "Tiếng Việt, 数据库迁移, 🚀"
ASCII_LOCALE = {"LANG": "C", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.mark.parametrize("protocol", [CLASSIC, MODERN])
def test_either_protocol_generation_lists_nine_tools_and_names_the_writer(sandbox, protocol):
    with Server(sandbox, "codex-mcp-client", protocol) as server:
        assert "mem_learn" in server.greeting["instructions"]
        tools = server.request("tools/list")["tools"]
        assert len(tools) == 9
        assert all(len(tool["annotations"]) == 4 and not tool["annotations"]["destructiveHint"] for tool in tools)

        server.call("mem_write", slug="note", title="A note", body="Its text")
        assert server.call("mem_get", slug="note")["agent"] == "codex"
        assert "error" in server.call("mem_get", slug="missing")
        assert "no such tool" in server.call("mem_trust", slug="note")["error"]
        assert server.close() == 0


def test_any_script_survives_mcp_hooks_and_the_command_line_in_an_ascii_locale(sandbox):
    sandbox.env |= ASCII_LOCALE
    with Server(sandbox, client=None, protocol=MODERN) as server:
        server.call("mem_write", slug="by-tool", title=TEXT, body=TEXT)
        sandbox.run("write", "--slug", "by-shell", "--title", TEXT, stdin=f"{TEXT} again")
        assert server.call("mem_get", slug="by-shell")["body"].count(TEXT) == 2
    assert TEXT in sandbox.run("cat", "by-tool").stdout
    assert "by-tool" in sandbox.run("search", "数据库").stdout
    given = sandbox.run("hook", "auto-recall", stdin=f'{{"session_id": "s", "prompt": "{TEXT}"}}').stdout
    assert TEXT in json.loads(given)["hookSpecificOutput"]["additionalContext"]


def test_a_library_that_prints_a_banner_does_not_break_the_protocol(sandbox):
    noisy = """if True:
        import os, sys
        from skillmem.recall.engine import Recaller
        from skillmem.cli import main
        real = Recaller.__init__
        def init(*args, **kwargs):
            os.write(1, b"Loading the model...\\n")
            real(*args, **kwargs)
        Recaller.__init__ = init
        sys.argv[1:] = ["mcp"]
        main()
    """
    with Server(sandbox, command=[sys.executable, "-c", noisy]) as server:
        server.call("mem_write", slug="note", title="A note", body="Its text")
        assert server.call("mem_search", query="note")["count"] == 1
