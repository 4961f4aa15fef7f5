"""Check each agent by running its installed commands as the client would."""

import errno
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from skillmem import diagnostics
from skillmem.agents import programs, registry
from skillmem.agents.config.file import is_writable
from skillmem.agents.contract import Agent, Environment, Payload
from skillmem.agents.installation import Probe, Site
from skillmem.agents.payloads import decoded, items, text
from skillmem.agents.programs import ProgramResult
from skillmem.errors import UserError
from skillmem.files import find_program
from skillmem.home import Home
from skillmem.install import shim, wiring
from skillmem.memory import GLOBAL
from skillmem.workspace import Workspace

TIMEOUT_SECONDS = 60
#: A working hook is mostly silent, so it is tested with a command that it must deny.
_OWNER_COMMAND, _DENIAL = "skillmem trust anything", "skillmem trust"
_HANDSHAKE: tuple[Payload, ...] = (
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
class AgentStatus:
    agent: str
    title: str
    found: bool  #: the client seems to be installed
    wired: bool  #: all our entries are in place
    approved: bool | None = None  #: None where the client asks for no approval
    last_recall: float | None = None
    last_error: str | None = None
    last_error_at: float | None = None
    problems: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)  #: what is left of setting up, which only the person can do
    cure: str = ""

    @property
    def broken(self) -> bool:
        """An agent that was never wired is not broken."""
        return bool(self.problems)

    def as_json(self) -> dict[str, object]:
        return {**asdict(self), "broken": self.broken}

    def fail(self, problem: str, fix: str) -> None:
        self.problems.append(problem)
        self.cure = self.cure or fix


def rows(home: Home, env: Environment, agents: Iterable[Agent] | None = None) -> list[AgentStatus]:
    """A row for each of *agents*, or for every integration."""
    chosen = list(registry.load().values() if agents is None else agents)
    with ThreadPoolExecutor(3) as pool:
        # Every agent starts the same server, so once is enough.
        server = pool.submit(server_fault, home, env) if shim.path(home).exists() else None
        return list(pool.map(lambda agent: _row(agent, home, env, server.result if server else lambda: ""), chosen))


def _row(agent: Agent, home: Home, env: Environment, server: Callable[[], str]) -> AgentStatus:
    seen, init = diagnostics.read(home, agent.NAME), f"Run `skillmem init --{agent.NAME}`."
    row = AgentStatus(agent.NAME, agent.TITLE, wiring.detected(agent, home, env), wired=False)
    row.last_recall, row.last_error, row.last_error_at = seen.last_recall, seen.last_error, seen.last_error_at
    expected = wiring.wired(agent, home)
    try:
        lacking = wiring.missing(agent, home, env)
    except UserError as error:
        if expected:
            row.fail(str(error), f"Correct that file. {init}")
        return row
    outdated = [path for path in lacking if wiring.is_outdated(agent, home, env, path)]
    row.wired = lacking == outdated
    if lacking and not expected:
        row.cure = init if row.found else ""
        return row
    if outdated and _denies_edits(home, env):
        row.fail("Its hooks are from an earlier release, so your --deny-edit rules may stop nothing.", init)
    elif outdated:
        row.next_steps.append(f"Its hooks work, but are from an earlier release. {init}")
    for path in lacking:
        if path in outdated:
            continue
        if is_writable(path):
            row.fail(f"Our entries in {path} are missing or out of date, or another skillmem's are there.", init)
        else:
            row.next_steps.append(f"{path} is read-only. `skillmem init --{agent.NAME}` shows what to add.")
    installation = wiring.installation(agent, home, env)
    if not shim.path(home).exists():
        row.fail(f"{shim.path(home)}, which every installed command names, is gone.", init)
    elif faults := [fault for fault in (server(), hook_fault(installation.probes, home, env)) if fault]:
        row.fail(" ".join(faults), init)
    if approval := installation.approval():
        row.approved = approval.given
        if approval.pending and not lacking:
            row.next_steps.append(approval.cure)
        elif not approval.given and not lacking:
            row.fail(f"{agent.TITLE} will not run our hooks.", approval.cure)
    row.cure = row.cure or " ".join(row.next_steps)
    return row


def _denies_edits(home: Home, env: Environment) -> bool:
    """Whether an approved rule in any project has a --deny-edit glob. A store that does not open has its own check."""
    if home.store.exists():
        with suppress(UserError), Workspace.open(home, env, None, for_agent=False) as workspace:
            store = workspace.store
            patterns = store.memories.deny_patterns([GLOBAL, *(each.id for each in store.projects.all())])
            return any(map(workspace.approved, store.memories.many([rule for rule, _, globs in patterns if globs])))
    return False


def hook_fault(probes: Callable[[str, str], Iterable[Probe]], home: Home, env: Environment) -> str:
    """Why an installed hook does not work, or nothing."""
    for probe in probes(diagnostics.PROBE, _OWNER_COMMAND):
        try:
            code, output, errors = _ask(probe, home, env)
            if (code, output, errors) == (0, "", ""):  # a first start on a busy machine can miss the hook's deadline
                code, output, errors = _ask(probe, home, env)
        except OSError as error:
            return f"The hook cannot be started: {error.strerror}."
        if _DENIAL not in output + errors:
            said = text(decoded(output), "systemMessage") or _last_line(errors)
            return f"The hook did not answer (exit {code}). {said}".strip()
    return ""


def _ask(probe: Probe, home: Home, env: Environment) -> ProgramResult:
    variables = {**env, **(probe.env or {})}
    return programs.ask(_in_shell(probe, env), [probe.payload], home.user, variables, TIMEOUT_SECONDS, rpc=False)


def server_fault(home: Home, env: Environment) -> str:
    """Why the installed MCP server does not list its tools, or nothing. It gets as few variables as Codex passes on."""
    kept = ("HOME", "PATH", "LANG", "TMPDIR", "MEM_SEMANTIC", *shim.LOCATION)
    stripped = {name: value for name, value in env.items() if name in kept or sys.platform == "win32"}
    words = Site(home.user, env, shim.path(home)).server()
    command = _in_cmd(" ".join(f'"{word}"' for word in words), env) if sys.platform == "win32" else words
    try:
        messages = ({"jsonrpc": "2.0", **each} for each in _HANDSHAKE)
        answer = programs.ask(command, messages, home.user, stripped, TIMEOUT_SECONDS, rpc=True)
    except OSError as error:
        return f"The MCP server cannot be started: {error.strerror}."
    if items(answer.result, "tools"):
        return ""
    return f"The MCP server did not list its tools (exit {answer.code}). {_last_line(answer.stderr)}".strip()


def _in_shell(probe: Probe, env: Environment) -> list[str] | str:
    if sys.platform != "win32":
        return ["/bin/sh", "-c", probe.command]
    if probe.windows_shell == "cmd":
        return _in_cmd(probe.command, env)
    if probe.windows_shell == "bash" and (bash := _git_bash(env)):
        return [bash, "-c", probe.command]
    powershell = find_program("pwsh", env) or find_program("powershell", env)
    if powershell is None:
        raise FileNotFoundError(errno.ENOENT, "PowerShell is not on the PATH")
    return [powershell, "-NoProfile", "-NonInteractive", "-Command", probe.command]


def _in_cmd(line: str, env: Environment) -> str:
    return f'"{env.get("COMSPEC") or "cmd.exe"}" /d /s /c "{line}"'


def _git_bash(env: Environment) -> str | None:
    """Return the bash beside git. A `bash` on the PATH is usually WSL's, which is another machine."""
    git = find_program("git", env)
    candidates = (folder / "bin" / "bash.exe" for folder in (Path(git).parents[1:3] if git else ()))
    return next((str(file) for file in candidates if file.is_file()), None)


def _last_line(errors: str) -> str:
    return errors.strip().rpartition("\n")[2][:300]
