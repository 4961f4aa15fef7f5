"""The product in this process, on a clock that the test moves: the write path, MCP calls, hooks and the owner."""

import json
from dataclasses import replace

from click.testing import CliRunner

from skillmem.agents import registry
from skillmem.cli.context import CliContext
from skillmem.cli.group import skillmem
from skillmem.errors import UserError
from skillmem.hooks import handler
from skillmem.hooks.resources import HookResources
from skillmem.mcp.session import Session
from skillmem.memory import Content, Kind, Origin, Provenance
from skillmem.review import decisions
from skillmem.settings import Settings
from skillmem.store import Store
from skillmem.trust import frame
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write import save
from skillmem.write.author import Author

AGENT = Author(Provenance(Origin.AGENT, "claude-code"))
OWNER = Author.of(Owner("test"))
IN_AGENT_SHELL = {"CLAUDECODE": "1"}
ATTENDED = {"CLAUDE_CODE_SESSION_ATTENDED": "1", "AI_AGENT": "claude-code_2-1-358_harness"}


def outside_frames(text):
    """*text* without what its frames hold. A frame opens and closes only at the start of a line."""
    kept, inside = [], False
    for line in text.split("\n"):
        if line.startswith(("<<< UNTRUSTED MEMORY", "=== UNTRUSTED MEMORY")):
            inside = True
        elif line.startswith((frame.CLOSE, "=== END UNTRUSTED MEMORY")):
            inside = False
        elif not inside:
            kept.append(line)
    assert not inside, "a frame was left open"
    return "\n".join(kept)


def unframed(output):
    """All that stands outside a frame in *output*: text, JSON, or text that is JSON."""
    if isinstance(output, dict):
        return "\n".join(unframed(part) for pair in output.items() for part in pair)
    if isinstance(output, list | tuple):
        return "\n".join(map(unframed, output))
    text = str(output)
    try:
        return unframed(json.loads(text)) if text.startswith(("{", "[")) else outside_frames(text)
    except ValueError:
        return outside_frames(text)


class World:
    def __init__(self, sandbox):
        self.sandbox, self.now, self._conversations = sandbox, 1_800_000_000, 0
        sandbox.env["SKILLMEM_NO_RECAP"] = "1"
        self.home = sandbox.home
        self.store = Store.open(self.home, create=True, clock=self.clock)
        self.store.db.pragma("synchronous", "off")
        self.resources = HookResources(self.home, self.clock)

    def close(self):
        self.resources.close()
        self.store.close()

    def clock(self):
        return self.now

    def workspace(self, folder=None, *, for_agent=False):
        env = self.sandbox.env
        return Workspace(
            self.store, Settings.load(self.home, env), folder or self.sandbox.folder, for_agent=for_agent, env=env
        )

    def save(self, slug, body, *, title=None, author=AGENT, folder=None, everywhere=False, reason=None, **fields):
        workspace = self.workspace(folder)
        options = {name: fields.pop(name) for name in ("supersedes", "side_files", "compare") if name in fields}
        scope = save.destination(workspace, everywhere=everywhere)
        content = Content(slug=slug, title=title or body[:60], body=body, scope=scope, **fields)
        return save.save(workspace, content, author, reason=reason, **options)

    def add(self, slug, body, **options):
        return self.save(slug, body, **options).memory

    def approve(self, memory):
        decisions.approve(self.workspace(), memory, OWNER.owner)
        return memory

    def rule(self, slug, body, **options):
        """An approved rule."""
        return self.approve(self.add(slug, body, kind=Kind.FEEDBACK, **options))

    def get(self, memory):
        return self.store.memories.get(memory.id)

    def approved(self, memory):
        return self.workspace().approved(self.get(memory))

    def edit(self, memory, author=AGENT, **fields):
        return save.save(self.workspace(), replace(self.get(memory).content, **fields), author, reason="test")

    def tool(self, name, *, client="claude-code", folder=None, meta=None, error=False, session=None, **arguments):
        """Call an MCP tool, and insist that it fails or does not. With error=None, either will do."""
        session = session or Session(self.home, self.sandbox.env, folder or self.sandbox.folder, self.clock)
        result, failed = session.call(name, arguments, client, meta or {})
        assert error in (None, failed), result
        return json.loads(json.dumps(result))

    def hook(self, event, conversation=None, *, folder=None, env=None, **fields):
        """Claude Code's hook, flattened into one dict. With no *conversation*, a new one."""
        self._conversations += 1
        payload = {
            "hook_event_name": event,
            "session_id": conversation or f"conversation-{self._conversations}",
            "cwd": str(folder or self.sandbox.folder),
            **fields,
        }
        answer = handler.answer(
            self.resources, registry.load(), "claude-code", payload, {**self.sandbox.env, **(env or {})}, None
        )
        assert answer.output.code == 0
        reply = json.loads(answer.output.stdout or "{}")
        return {**reply, **reply.get("hookSpecificOutput", {})}

    def context(self, event, conversation=None, **fields):
        reply = self.hook(event, conversation, **fields)
        assert "not recalling" not in reply.get("systemMessage", ""), reply
        return reply.get("additionalContext", "")

    def prompt(self, text, conversation=None, **options):
        return self.context("UserPromptSubmit", conversation, prompt=text, **options)

    def command(self, line, conversation=None, *, error=None):
        """A shell command that passed, or failed with *error*."""
        event, fields = ("PostToolUseFailure", {"error": error}) if error else ("PostToolUse", {})
        return self.context(event, conversation, tool_name="Bash", tool_input={"command": line}, **fields)

    def cli(self, *args, env=None, folder=None, stdin=None, code=0):
        """Run a command with no terminal. Returns what it printed, with an error's message."""
        shell = CliContext({**self.sandbox.env, **(env or {})}, folder or self.sandbox.folder, self.clock)
        result = CliRunner().invoke(skillmem, [str(arg) for arg in args], obj=shell, input=stdin)
        error, status = result.exception, result.exit_code
        if isinstance(error, UserError):
            status = error.exit_code
        elif error and not isinstance(error, SystemExit):
            raise error
        printed = result.stdout if "--json" in args and not status else result.output
        printed += str(error) if isinstance(error, UserError) else ""
        assert code in (None, status), printed
        return printed

    def json(self, *args, **options):
        return json.loads(self.cli(*args, "--json", **options))
