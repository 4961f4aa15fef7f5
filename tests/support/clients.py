"""The real agents, from `npm install` in tests/clients, run as a sandbox's user against a scripted model.

    claude = ClaudeCode(sandbox)
    sandbox.run("init", "--claude-code")
    run = claude.ask("save what we learned", claude.memory("mem_learn", slug=...), claude.shell("ls"))
    assert "..." in run.turns[0]

Each gets a made-up key and, where the system allows one, a network namespace with nothing in it but loopback.
"""

import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pexpect
import pytest

from tests.support.sandbox import MODEL_CACHE
from tests.support.scripted_model import ScriptedModel

MODULES = Path(__file__).parents[1] / "clients" / "node_modules"
NODE = shutil.which("node")
KEY = "made-up-key"
_LIST_HOOKS = """
import json, os, pathlib
from skillmem_codex import approval
print(json.dumps(approval.listed("codex", pathlib.Path.home(), os.environ)))
"""


@cache
def isolation():
    """The words that start a command in a network namespace of its own, or none if the system refuses."""
    for words in (["unshare", "--net"], ["unshare", "--map-root-user", "--net"]):
        if shutil.which("unshare") and subprocess.run([*words, "true"], capture_output=True).returncode == 0:
            return words
    return []


def installed(pattern):
    """A file from the pinned packages. Its absence fails the test: a skip would hide that nothing was checked."""
    found = sorted(MODULES.glob(pattern), key=lambda path: len(str(path)))
    if not (found and NODE):
        pytest.fail(f"no {pattern}: install Node.js, then run `npm install` in tests/clients", pytrace=False)
    return found[0]


class _Terminal(pexpect.spawn):
    """pexpect offers no other way to pass a descriptor on."""

    def __init__(self, command, pass_fds, **options):
        self.pass_fds = pass_fds
        screen = {"encoding": "utf-8", "codec_errors": "replace", "dimensions": (60, 200), "timeout": 90}
        super().__init__(command[0], command[1:], **screen, **options)

    def _spawnpty(self, args, **options):
        return super()._spawnpty(args, pass_fds=self.pass_fds, **options)


@dataclass
class Run:
    code: int
    stdout: str
    stderr: str
    requests: list  #: the body of every request to the model
    turns: list  #: the text of each request that offered tools
    survivors: list  #: the command lines of the processes that outlived the client


class Client:
    """Creating one puts its program on the sandbox's PATH and gives it the least settings that it needs."""

    agent = program = pattern = None

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.bin = sandbox.root / "bin" / type(self).__name__
        self.bin.mkdir(parents=True)
        (self.bin / self.program).symlink_to(installed(self.pattern))
        (self.bin / "node").symlink_to(NODE)
        sandbox.env["PATH"] = f"{self.bin}:{sandbox.env['PATH']}"
        self.prepare()

    def prepare(self):
        pass

    def seed(self, name, text):
        file = self.sandbox.user / name
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)

    def ask(self, prompt, *script, args=(), **options):
        """One headless conversation, in which the model follows *script*."""
        return self.run([self.bin / self.program, *self.headless(prompt), *args], *script, **options)

    def run(self, argv, *script, stdin="", cwd=None, env=None, code=0, linger=30, timeout=180):
        """Run any command with this client's variables pointing at a model that follows *script*.

        Whatever it leaves running has *linger* seconds to end.
        """
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

        def start(command, **options):
            return subprocess.Popen(command, encoding="utf-8", start_new_session=True, **pipes, **options)

        with self._started(start, argv, script, cwd, env, linger) as (process, model, channel):
            try:
                stdout, stderr = process.communicate(stdin, timeout)
            finally:
                process.terminate()
                process.wait()
            assert code in (None, process.returncode), f"{argv} exited {process.returncode}:\n{stdout}\n{stderr}"
            with channel.makefile() as report:
                return Run(process.returncode, stdout, stderr, model.requests, model.turns, json.load(report))

    @contextmanager
    def terminal(self, *script, args=(), cwd=None, env=None):
        """The interactive client on a terminal. Yields the pexpect child and the model."""

        def start(command, pass_fds, cwd, env):
            return _Terminal(command, pass_fds, cwd=cwd, env={"TERM": "xterm-256color", **env})

        argv = [self.bin / self.program, *self.interactive(Path(cwd or self.sandbox.folder)), *args]
        with self._started(start, argv, script, cwd, env, 0) as (child, model, _):
            try:
                yield child, model
            finally:
                child.close(force=True)

    def interactive(self, folder):
        return []

    @contextmanager
    def _started(self, start, argv, script, cwd, env, linger):
        ours, theirs = socket.socketpair()
        with ScriptedModel(script) as model, ours:
            with theirs:
                theirs.set_inheritable(True)
                wrapper = [sys.executable, "-I", Path(__file__).with_name("loopback.py"), theirs.fileno()]
                command = [*isolation(), *wrapper, model.port if isolation() else 0, linger, *argv]
                variables = {**self.sandbox.env, **self.variables(model.url), **(env or {})}
                variables["PATH"] = f"{self.bin}:{variables['PATH']}"
                variables["PWD"] = folder = str(cwd or self.sandbox.folder)
                process = start([str(word) for word in command], cwd=folder, env=variables, pass_fds=[theirs.fileno()])
            for descriptor in socket.recv_fds(ours, 1, 1)[1]:
                model.serve(socket.socket(fileno=descriptor))
            yield process, model, ours


class ClaudeCode(Client):
    agent, program, pattern = "claude-code", "claude", "@anthropic-ai/claude-code-*/claude"

    def variables(self, url):
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "30000",
        }

    def headless(self, prompt):
        # Our MCP tools are not listed: `init` must have allowed them.
        return ["-p", prompt, "--permission-mode", "manual", "--allowedTools", "Bash Edit Write WebFetch"]

    def interactive(self, folder):
        file = self.sandbox.user / ".claude.json"
        state = json.loads(file.read_text()) if file.exists() else {}
        state.update(hasCompletedOnboarding=True, customApiKeyResponses={"approved": [KEY]})
        state.setdefault("projects", {}).setdefault(str(folder), {})["hasTrustDialogAccepted"] = True
        file.write_text(json.dumps(state))
        return ["--permission-mode", "manual"]

    def shell(self, command):
        return {"tool": "Bash", "input": {"command": command}}

    def read(self, file):
        return {"tool": "Read", "input": {"file_path": str(file)}}

    def memory(self, tool, **arguments):
        return {"tool": f"mcp__skillmem__{tool}", "input": arguments}


class Codex(Client):
    agent, program, pattern = "codex", "codex", "@openai/codex/bin/codex.js"

    def prepare(self):
        self.seed(
            ".codex/config.toml",
            'model_provider = "scripted"\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n'
            "features.plugins = false\nfeatures.apps = false\n\n"
            '[model_providers.scripted]\nname = "scripted"\nenv_key = "SCRIPTED_KEY"\nwire_api = "responses"\n'
            'base_url = "http://127.0.0.1:9/v1"\n',
        )

    def variables(self, url):
        file = self.sandbox.user / ".codex/config.toml"
        file.write_text(re.sub(r"http://127.0.0.1:\d+", url, file.read_text()))
        return {"SCRIPTED_KEY": KEY}

    def headless(self, prompt):
        return ["exec", "--skip-git-repo-check", "-s", "danger-full-access", prompt]

    def approve_hooks(self):
        """Do what the user does under "Hooks need review"."""
        listing = self.run([sys.executable, "-c", _LIST_HOOKS]).stdout
        with (self.sandbox.user / ".codex/config.toml").open("a") as file:
            for hook in json.loads(listing):
                file.write(f'\n[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def shell(self, command, **more):
        return {"tool": "exec", "input": f"text(await tools.exec_command({json.dumps({'cmd': command, **more})}));"}

    def read(self, file):
        return self.shell(f"cat {shlex.quote(str(file))}")

    def memory(self, tool, **arguments):
        return {"tool": "exec", "input": f"text(await tools.mcp__skillmem__{tool}({json.dumps(arguments)}));"}


class Gemini(Client):
    agent, program, pattern = "gemini", "gemini", "@google/gemini-cli/bundle/gemini.js"

    def prepare(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        self.seed(".gemini/settings.json", json.dumps(settings, indent=2))

    def variables(self, url):
        return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_CLI_TRUST_WORKSPACE": "true"}

    def headless(self, prompt):
        return ["-m", "gemini-2.5-flash", "--allowed-tools", "run_shell_command", "-p", prompt]

    def shell(self, command):
        return {"tool": "run_shell_command", "input": {"command": command}}

    def read(self, file):
        return {"tool": "read_file", "input": {"file_path": str(file)}}

    def memory(self, tool, **arguments):
        return {"tool": f"mcp_skillmem_{tool}", "input": arguments}


class Opencode(Client):
    agent, program, pattern = "opencode", "opencode", "opencode-*-*/bin/opencode"

    def variables(self, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
            "models": {"m": {"limit": {"context": 100_000, "output": 4000}}},
        }
        models = {"model": "scripted/m", "small_model": "scripted/m", "enabled_providers": ["scripted"]}
        unwanted = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        return {
            "OPENCODE_CONFIG_CONTENT": json.dumps({**models, "provider": {"scripted": provider}}),
            "npm_config_registry": url,
            **{f"OPENCODE_DISABLE_{name}": "1" for name in unwanted},
        }

    def headless(self, prompt):
        return ["run", "--title", "t", prompt]

    def shell(self, command):
        return {"tool": "bash", "input": {"command": command, "description": "run"}}

    def read(self, file):
        return {"tool": "read", "input": {"filePath": str(file)}}

    def memory(self, tool, **arguments):
        return {"tool": f"skillmem_{tool}", "input": arguments}


class Opencode2(Opencode):
    pattern = "@opencode/cli-*/bin/opencode"

    def headless(self, prompt):
        return [*super().headless(prompt), "--standalone"]

    def shell(self, command):
        return {"tool": "shell", "input": {"command": command}}

    def read(self, file):
        return {"tool": "read", "input": {"path": str(file)}}


class Copilot(Client):
    agent, program, pattern = "copilot", "copilot", "@github/copilot-*/copilot"

    def variables(self, url):
        return {
            "COPILOT_PKG_CACHE_HOME": str(MODEL_CACHE.with_name("copilot")),  # it unpacks itself, once for all tests
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "scripted",
        }

    def headless(self, prompt):
        # Our MCP tools are not listed: `init` must have allowed them.
        return ["-p", prompt, "--allow-tool=shell", "--allow-tool=write", "--allow-all-paths"]

    def shell(self, command):
        return {"tool": "bash", "input": {"command": command, "description": "run"}}

    def read(self, file):
        return {"tool": "view", "input": {"path": str(file)}}

    def memory(self, tool, **arguments):
        return {"tool": f"skillmem-{tool}", "input": arguments}
