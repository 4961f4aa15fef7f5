"""The installed hook never breaks or stalls its agent."""

import json
import os
import subprocess
import sys

import apsw
import pytest

from skillmem import diagnostics
from skillmem.hooks import launcher
from skillmem.install import shim
from tests.support.installed import Installed
from tests.support.sandbox import Sandbox

pytestmark = pytest.mark.slow

ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
ASKED = "the dev server fails with EADDRINUSE, address already in use"
FIELDS = {"prompt": ASKED, "tool_name": "Bash", "tool_input": {"command": "npm start"}, "error": ASKED}


@pytest.fixture
def installed(sandbox):
    sandbox.run("write", "--slug", "port", "--title", ASKED, "--body", "Run fuser on the port.")
    return Installed(sandbox)


def test_it_works_from_a_home_with_a_space_an_apostrophe_and_an_accent(tmp_path):
    sandbox = Sandbox(tmp_path / "Zoë's $HOME `files`")
    sandbox.run("write", "--slug", "port", "--title", ASKED, "--body", "Run fuser on the port.")
    assert "[port]" in Installed(sandbox).prompt(ASKED)
    assert sandbox.json("doctor")["ok"]


def test_a_repositorys_own_modules_are_never_imported(installed, sandbox):
    for name in ("skillmem", "json", "sitecustomize"):
        (sandbox.folder / f"{name}.py").write_text("open('ran', 'w')")
    hostile = {"PYTHONPATH": str(sandbox.folder)}
    assert "[port]" in installed.prompt(ASKED, env=hostile)
    assert not (sandbox.folder / "ran").exists()

    sandbox.program(sys.executable, launcher.__file__, "-", "hook", "claude-code", env=hostile)  # without -I -S
    assert (sandbox.folder / "ran").exists()


def test_garbage_or_nothing_on_stdin_gets_silence(installed):
    wrong_types = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": {}, "cwd": "a\0b", "session_id": 7})
    for stdin in ("", "\udcff\0{", "[" * 200_000, wrong_types):
        done = installed.raw("UserPromptSubmit", stdin)
        assert (done.stdout, done.stderr) == ("", "")


def test_a_prompt_of_five_megabytes_or_behind_a_byte_order_mark_is_answered(installed, sandbox):
    assert "[port]" in installed.prompt("2026-01-01 INFO heartbeat ok\n" * 180_000 + ASKED)
    payload = {"hook_event_name": "UserPromptSubmit", "cwd": str(sandbox.folder), "prompt": ASKED}
    assert "[port]" in installed.raw("UserPromptSubmit", "\ufeff\ufeff" + json.dumps(payload)).stdout


def test_a_client_that_never_closes_stdin_is_not_held_up(installed, sandbox):
    command = [shim.path(sandbox.home), "hook", "claude-code"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=sandbox.env) as process:
        assert process.wait(60) == 0
    assert diagnostics.read(sandbox.home, "hook").last_error == "A hook ran out of time."


def lock(home):
    db = apsw.Connection(str(home.store))
    db.execute("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; DELETE FROM rejections").fetchall()
    return db


HARM = {
    "is missing": lambda home: home.store.unlink(),
    "has been emptied": lambda home: home.store.write_bytes(b""),
    "is corrupt": lambda home: home.store.write_bytes(b"not a database" * 1000),
    "is locked": lock,
    "cannot be read": lambda home: home.settings.write_text("recall = ["),
}


@pytest.mark.parametrize("cause", HARM)
def test_with_broken_memory_every_hook_exits_0_the_person_is_told_once_and_doctor_names_it(installed, sandbox, cause):
    held = HARM[cause](sandbox.home)  # noqa: F841  the lock lasts as long as its connection

    replies = [installed.hook(event, **FIELDS) for event in installed.hooks]

    [told] = [reply for reply in replies if reply]
    assert list(told) == ["systemMessage"]
    assert cause in told["systemMessage"]
    assert cause in sandbox.run("doctor", code=1).stdout


def test_a_writer_that_holds_the_lock_does_not_stop_recall(installed, sandbox):
    db = apsw.Connection(str(sandbox.home.store))
    db.execute("BEGIN IMMEDIATE")
    assert "[port]" in installed.prompt(ASKED)


@pytest.mark.posix
@pytest.mark.skipif(ROOT and not os.path.exists("/usr/bin/setpriv"), reason="root ignores permissions")
def test_in_a_read_only_home_recall_goes_on_or_says_why_and_a_write_is_refused_clearly(installed, sandbox):
    plain = ["/usr/bin/setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * ROOT
    payload = json.dumps({"hook_event_name": "UserPromptSubmit", "cwd": str(sandbox.folder), "prompt": ASKED})
    sandbox.program("chmod", "-R", "a-w", sandbox.user, code=0)
    try:
        hook = sandbox.program(*plain, shim.path(sandbox.home), "hook", "claude-code", stdin=payload, code=0)
        write = sandbox.program(*plain, "skillmem", "write", "--slug", "a", "--title", "A", "--body", "B", code=1)
    finally:
        sandbox.program("chmod", "-R", "u+w", sandbox.user, code=0)
    assert "[port]" in hook.stdout or "permissions" in hook.stdout
    assert "Check its permissions" in write.stderr
    assert sandbox.json("verify")["memories"] == 1


@pytest.mark.posix
def test_with_our_install_broken_every_hook_exits_0_and_the_person_is_told_once(installed, sandbox):
    script = shim.path(sandbox.home)
    bare = sandbox.root / "bare"
    sandbox.program(sys.executable, "-m", "venv", "--without-pip", bare, code=0)
    (bare / "lib/skillmem/hooks").mkdir(parents=True)
    (bare / "lib/skillmem/hooks/launcher.py").write_bytes(shim.LAUNCHER.read_bytes())
    text = script.read_text().replace(sys.executable, str(bare / "bin/python"))
    script.write_text(text.replace(str(shim.LAUNCHER), str(bare / "lib/skillmem/hooks/launcher.py")))

    [told] = [reply for event in installed.hooks if (reply := installed.hook(event, **FIELDS))]

    assert "skillmem cannot start" in told["systemMessage"]
    assert "skillmem init" in sandbox.run("doctor", code=1).stdout
    sandbox.run("init")
    assert "[port]" in installed.prompt(ASKED)


def test_a_hook_without_vectors_imports_nothing_heavy(installed, sandbox):
    payload = json.dumps({"hook_event_name": "UserPromptSubmit", "cwd": str(sandbox.folder), "prompt": ASKED})
    command = [sys.executable, "-I", "-S", "-X", "importtime", launcher.__file__, "-", "hook", "claude-code"]
    done = sandbox.program(*command, stdin=payload, code=0)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "[port]" in done.stdout
    assert not imported & {"mcp", "click", "rich", "numpy", "onnxruntime", "yaml", "tomlkit", "importlib.metadata"}
