"""The plugin by itself, in Node, against hooks that misbehave."""

import json
from importlib.resources import files

import pytest

from skillmem.agents.installation import Site
from skillmem_opencode import install
from tests.support.clients import NODE, installed

pytestmark = pytest.mark.clients

DRIVER = """
import plugin from "./plugin.mjs";
const toasts = [];
const client = { tui: { showToast: ({ body }) => toasts.push(body.message) } };
await plugin.setup({}); // as version 1 does
const hooks = await plugin.server({ client, directory: "/work" });
const call = { tool: "bash", sessionID: "s", callID: "c", args: { command: "ls" } };
const parts = [{ id: "p", type: "text", text: "x".repeat(300_000) }];
const result = { output: "out" };
await hooks["chat.message"]({ sessionID: "s" }, { message: { id: "m" }, parts });
const denied = await hooks["tool.execute.before"](call, call).then(() => null, (error) => error.message);
await hooks["tool.execute.after"](call, result);
for (const hook of Object.values(hooks)) await hook({}, {}); // a later version's shapes must not throw
console.log(JSON.stringify({ added: parts.slice(1).map((part) => part.text), denied, output: result.output, toasts }));
"""
UNTOUCHED = {"added": [], "denied": None, "output": "out", "toasts": []}


def drive(sandbox, script, milliseconds=10_000):
    installed(".bin/oxlint")
    shim = sandbox.root / 'o\'b "x" ${y}' / "shim"
    if script:
        shim.parent.mkdir()
        shim.write_text(f"#!/bin/sh\n{script}\n")
        shim.chmod(0o700)
    source = install.plugin(Site(sandbox.user, {}, shim)).replace("TIMEOUT_MS = 10_000", f"TIMEOUT_MS = {milliseconds}")
    (sandbox.folder / "plugin.mjs").write_text(source)
    (sandbox.folder / "driver.mjs").write_text(DRIVER)
    return json.loads(sandbox.program(NODE, "driver.mjs", code=0, timeout=60).stdout)


def test_it_passes_the_linter(sandbox):
    plugin = files("skillmem_opencode") / "plugin.js"

    sandbox.program(NODE, installed(".bin/oxlint"), "-D", "correctness", "-D", "suspicious", plugin, code=0)


def test_an_answer_is_applied(sandbox):
    seen = drive(sandbox, """grep -q '"session":"s"' && echo '{"context": "правило", "deny": "no", "notice": "N"}'""")

    assert seen == {"added": ["правило"], "denied": "no", "output": "out\n\nправило", "toasts": ["N"] * 4}


@pytest.mark.parametrize("script", [None, "exit 2", "echo not json", "echo null"])
def test_a_missing_or_broken_hook_changes_nothing(sandbox, script):
    assert drive(sandbox, script) == UNTOUCHED


def test_a_hook_that_hangs_is_ended_with_its_children(sandbox):
    # Node waits for the pipe that `sleep` holds, so returning at all shows that it was killed.
    assert drive(sandbox, "sleep 600; :", milliseconds=200) == UNTOUCHED
