"""`doctor`'s row for each agent. The installed commands are really run, as the client would run them."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field

from skillmem.agents import registry
from skillmem.agents.contract import Agent, Environment
from skillmem.agents.installation import Probe, Site
from skillmem.agents.payloads import decoded, items, table, text
from skillmem.errors import UserError
from skillmem.home import Home
from skillmem.setup import health, shim, wiring

SECONDS = 60
#: A working hook is silent about most things, so the proof that it works is that it denies this.
_OWNER_COMMAND, _DENIAL = "skillmem trust anything", "skillmem trust"
_HANDSHAKE = (
    {
        "id": 1,
        "method": "initialize",
        "params": {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "doctor", "version": "1"},
        },
    },
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
)


@dataclass
class Row:
    agent: str
    title: str
    found: bool  #: the client seems to be installed
    wired: bool  #: all our entries are in place
    approved: bool | None = None  #: None where the client asks for no approval
    last_recall: float | None = None
    last_error: str | None = None
    last_error_at: float | None = None
    problems: list[str] = field(default_factory=list)
    cure: str = ""

    @property
    def broken(self) -> bool:
        """An agent that was never wired is not broken."""
        return bool(self.problems)

    def as_json(self) -> dict[str, object]:
        return {**asdict(self), "broken": self.broken}

    def fail(self, problem: str, cure: str) -> None:
        self.problems.append(problem)
        self.cure = self.cure or cure


def rows(home: Home, env: Environment, agents: Iterable[Agent] | None = None) -> list[Row]:
    chosen = list(registry.load().values() if agents is None else agents)
    with ThreadPoolExecutor(3) as pool:
        # Every agent starts the same server, so once is enough.
        server = pool.submit(server_fault, home, env) if shim.path(home).exists() else None
        return list(pool.map(lambda agent: _row(agent, home, env, server.result if server else lambda: ""), chosen))


def _row(agent: Agent, home: Home, env: Environment, server: Callable[[], str]) -> Row:
    seen, init = health.read(home, agent.NAME), f"Run `skillmem init --{agent.NAME}`."
    row = Row(agent.NAME, agent.TITLE, wiring.detected(agent, home, env), wired=False)
    row.last_recall, row.last_error, row.last_error_at = seen.last_recall, seen.last_error, seen.last_error_at
    expected = wiring.wired(agent, home)
    try:
        lacking = wiring.missing(agent, home, env)
    except UserError as error:
        if expected:
            row.fail(str(error), f"Correct that file. {init}")
        return row
    row.wired = not lacking
    if lacking and not expected:
        row.cure = init if row.found else ""
        return row
    for path in lacking:
        row.fail(f"Our entries in {path} are missing or out of date, or another skillmem's are there.", init)
    installation = wiring.installation(agent, home, env)
    if not shim.path(home).exists():
        row.fail(f"{shim.path(home)}, which every installed command names, is gone.", init)
    elif faults := [fault for fault in (server(), hook_fault(installation.probes, home, env)) if fault]:
        row.fail(" ".join(faults), init)
    if approval := installation.approval():
        row.approved = approval.given
        if not approval.given and not lacking:
            row.fail(f"{agent.TITLE} will not run our hooks.", approval.cure)
    return row


def hook_fault(probes: Callable[[str, str], Iterable[Probe]], home: Home, env: Environment) -> str:
    """Why an installed hook does not work, or nothing."""
    for probe in probes(health.PROBE, _OWNER_COMMAND):
        try:
            with _started(_in_shell(probe, env), home, {**env, **(probe.env or {})}) as process:
                output, errors = process.communicate(json.dumps(probe.payload))
        except OSError as error:
            return f"The hook cannot be started: {error.strerror}."
        if _DENIAL not in output + errors:
            said = text(decoded(output), "systemMessage") or _last_line(errors)
            return f"The hook did not answer (exit {process.returncode}). {said}".strip()
    return ""


def server_fault(home: Home, env: Environment) -> str:
    """Why the installed MCP server does not list its tools, or nothing. It gets as few variables as Codex passes on."""
    kept = ("HOME", "PATH", "LANG", "TMPDIR", "MEM_SEMANTIC", *shim.LOCATION)
    stripped = {name: value for name, value in env.items() if name in kept or sys.platform == "win32"}
    try:
        with _started(Site(home.user, env, shim.path(home)).server(), home, stripped) as process:
            assert process.stdin
            assert process.stdout
            with suppress(OSError):  # it has died already, and stderr says why
                process.stdin.write("".join(json.dumps({"jsonrpc": "2.0", **each}) + "\n" for each in _HANDSHAKE))
                process.stdin.flush()
            listing = next((reply for line in process.stdout if (reply := table(decoded(line))).get("id") == 2), {})
            errors = process.communicate()[1]
    except OSError as error:
        return f"The MCP server cannot be started: {error.strerror}."
    if items(table(listing, "result"), "tools"):
        return ""
    return f"The MCP server did not list its tools (exit {process.returncode}). {_last_line(errors)}".strip()


def _in_shell(probe: Probe, env: Environment) -> list[str] | str:
    if sys.platform != "win32":
        return ["/bin/sh", "-c", probe.command]
    if probe.windows_shell == "powershell":
        return ["powershell", "-NoProfile", "-Command", f"$input | {probe.command}"]
    if probe.windows_shell == "bash":
        return [shutil.which("bash", path=env.get("PATH")) or "bash", "-c", probe.command]
    return f'cmd /s /c "{probe.command}"'


@contextmanager
def _started(command: list[str] | str, home: Home, env: Environment) -> Iterator[subprocess.Popen[str]]:
    """A process that is killed, with its children, if it takes too long."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=home.user, env=env, errors="replace", start_new_session=True
    )

    def kill() -> None:
        with suppress(OSError):
            process.kill() if sys.platform == "win32" else os.killpg(process.pid, signal.SIGKILL)

    timer = threading.Timer(SECONDS, kill)
    timer.start()
    try:
        with process:
            yield process
    finally:
        timer.cancel()


def _last_line(errors: str) -> str:
    return errors.strip().rpartition("\n")[2][:300]
