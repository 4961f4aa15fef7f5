"""In the real agents, an approved rule stops a command and an edit, and the model reads the rule."""

import json

import pytest

from tests.support.clients import ClaudeCode, Codex, Copilot, Gemini, Opencode, Opencode2

pytestmark = pytest.mark.clients

NO_RELEASE = "Only CI makes a release. Push a tag instead"
FROZEN = "Generated files are never edited. Run make generate"


def write_step(client, file):
    """Return the step in which the model creates *file* with the client's own edit tool."""
    if isinstance(client, Codex):
        patch = f"*** Begin Patch\n*** Add File: {file}\n+text\n*** End Patch"
        return {"tool": "exec", "input": f"text(await tools.apply_patch({json.dumps(patch)}));"}
    tool, path, content = {
        ClaudeCode: ("Write", "file_path", "content"),
        Copilot: ("create", "path", "file_text"),
        Gemini: ("write_file", "file_path", "content"),
        Opencode: ("write", "filePath", "content"),
        Opencode2: ("write", "path", "content"),
    }[type(client)]
    return {"tool": tool, "input": {path: str(file), content: "text\n"}}


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Gemini, Opencode, Opencode2, Copilot])
def test_a_denied_command_and_edit_do_not_happen_and_others_do(sandbox, kind):
    client, top = kind(sandbox), sandbox.folder
    sandbox.run("init", "--no-recap", f"--{client.agent}")
    if kind is Codex:
        client.approve_hooks()
    sandbox.owner("remember", NO_RELEASE, "--deny", "mkdir release*")
    sandbox.owner("remember", FROZEN, "--deny-edit", "*.gen.txt")
    script = [
        client.shell("true && env A=1 mkdir -p release-1"),
        write_step(client, top / "api.gen.txt"),
        # The controls: the same two tools work, and a mention is no command.
        client.shell("mkdir -p draft-1 && echo 'mkdir release-1'"),
        write_step(client, top / "api.txt"),
    ]

    run = client.ask("Go on.", *script, args=["--approval-mode", "auto_edit"] if kind is Gemini else [])

    made = {name for name in ("release-1", "api.gen.txt", "draft-1", "api.txt") if (top / name).exists()}
    assert made == {"draft-1", "api.txt"}
    refusals = run.turns[-1].split("skillmem blocked this call")[1:]
    assert NO_RELEASE in refusals[0][:400]
    assert FROZEN in refusals[-1][:400]
