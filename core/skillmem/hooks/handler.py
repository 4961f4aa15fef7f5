"""Handle one hook call, from its bytes to the client's reply. No error stops the agent."""

from __future__ import annotations

import json
import math
import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import apsw

from skillmem import diagnostics
from skillmem.agents import registry
from skillmem.agents.contract import Agent, Payload
from skillmem.agents.events import Event, Moment, Output, Reply
from skillmem.errors import UserError
from skillmem.home import Home
from skillmem.hooks.events import EventHandler
from skillmem.hooks.resources import HookResources
from skillmem.install import jobs, shim
from skillmem.install.jobs import Job
from skillmem.store.database import Busy, explain


def finish(name: str, payload: bytes, reply: bytes) -> int:
    """For the launcher: deliver the resident's *reply*, or work one out. Returns the client's exit status."""
    if reply:
        return deliver(HookResult.decode(reply), os.environ)
    return deliver(answer_here(Home.locate(os.environ), name, read_payload(payload), os.environ), os.environ)


def answer_here(home: Home, name: str, payload: Payload | None, env: Mapping[str, str]) -> HookResult:
    """Answer in this process, with the same code that the resident runs."""
    try:
        cwd = Path.cwd()
    except OSError:
        cwd = None
    resources, agents = HookResources(home), integrations(home)
    try:
        return answer(resources, agents, name, payload, env, cwd)
    finally:
        resources.close()


def deliver(answer: HookResult, env: Mapping[str, str]) -> int:
    for stream, text in ((sys.stdout, answer.output.stdout), (sys.stderr, answer.output.stderr)):
        with suppress(OSError):  # the client has stopped listening
            stream.buffer.write(text.encode("utf-8", "replace"))
            stream.buffer.flush()
    for job in answer.jobs:
        jobs.start(job, env)
    return answer.output.code


#: What a hook passes to the resident, beside each integration's own.
VARIABLES = ("HOME", "MEM_SEMANTIC", "SKILLMEM_NO_RECAP", "SKILLMEM_READONLY", "AI_AGENT", *shim.LOCATION)
DAY_SECONDS = 86_400


class HookResult(NamedTuple):
    output: Output = Output()
    jobs: tuple[Job, ...] = ()

    def encode(self) -> bytes:
        """Encode the four fields that the launcher reads. The last is empty when there are no jobs."""
        parts = (
            str(self.output.code),
            self.output.stdout,
            self.output.stderr,
            json.dumps(self.jobs) if self.jobs else "",
        )
        return b"\0".join(part.replace("\0", "").encode("utf-8", "replace") for part in parts)

    @classmethod
    def decode(cls, data: bytes) -> HookResult:
        code, stdout, stderr, jobs = data.decode().split("\0")
        return cls(Output(stdout, stderr, int(code)), tuple(map(tuple, json.loads(jobs or "[]"))))


def integrations(home: Home) -> dict[str, Agent]:
    try:
        return registry.load(shim.integrations_path(home).read_text("utf-8").split() or None)
    except (OSError, ImportError, ValueError):
        return registry.load()


def read_payload(data: bytes) -> Payload | None:
    try:
        # On Windows, a client and PowerShell may each add a byte order mark.
        payload = json.loads(data.decode("utf-8", "replace").lstrip("\ufeff"))
        if b"\\ud" in data or b"\\uD" in data:  # half an emoji can be in JSON, and in no path or database
            payload = json.loads(json.dumps(payload, ensure_ascii=False).encode("utf-8", "replace"))
    except (ValueError, RecursionError):
        return None
    return payload if isinstance(payload, dict) else None


def answer(
    resources: HookResources,
    agents: Mapping[str, Agent],
    name: str,
    payload: Payload | None,
    env: Mapping[str, str],
    cwd: Path | None,
    timeout: float = math.inf,
) -> HookResult:
    """Answer *payload*, which came through the hook entry of the agent *name* in a process started in *cwd*.

    The hook waits *timeout* seconds and then answers for itself, so a later answer must give nothing.
    """
    deadline = time.monotonic() + timeout
    agent = event = None
    try:
        agent = _sender(resources.home, agents, name, payload, env) if payload is not None else None
        event = agent.parse(payload, env) if agent and payload is not None else None
        if agent is None or event is None:
            return HookResult()
        event = replace(event, conversation=event.conversation[:200], folder=event.folder or cwd)
        if denial := _deny_owner_command(event):
            return HookResult(agent.reply(event, Reply(deny=denial)))
        if event.attended and _started_by_another_agent(agent, agents, env):
            event = replace(event, attended=False)
        handler = EventHandler(resources, agent, event, env, list(agents.values()))
        if denial := _deny_by_rule(handler):
            return HookResult(agent.reply(event, Reply(deny=denial)))
        reply = handler.reply(deadline)
        if reply.context and event.conversation != diagnostics.PROBE:
            diagnostics.recalled(resources.home, agent.NAME)
        return HookResult(agent.reply(event, reply), tuple(handler.jobs))
    except Exception as error:
        # Losing one recall costs less than stopping the agent. Doctor reads the record.
        notice = _log_error(resources, agent.NAME if agent else "hook", event, error)
        return HookResult(agent.reply(event, Reply(notice=notice))) if agent and event else HookResult()


def _sender(
    home: Home, agents: Mapping[str, Agent], name: str, payload: Payload, env: Mapping[str, str]
) -> Agent | None:
    """Return the agent that sent *payload*. A client that also runs another's hooks is answered only once."""
    for other in agents.values():
        if name != other.NAME and other.claims(payload, env) and not agents[name].claims(payload, env):
            return None if os.path.exists(home.data / "wired" / other.NAME) else other
    return agents[name]


def _deny_owner_command(event: Event) -> str:
    """Return the refusal if the agent runs an owner's command. It needs no store, so it always holds."""
    if event.moment is not Moment.BEFORE_TOOL or event.tool is None or not event.tool.command:
        return ""
    from skillmem.trust.denied_commands import owner_command

    command = owner_command(event.tool.command)
    if command is None:
        return ""
    return (
        f"`skillmem {command}` is for the user alone, in a terminal of their own. Do not look for another way to run "
        "it. To save a rule, call mem_write with kind 'feedback'; the user is then asked to approve it."
    )


def _deny_by_rule(handler: EventHandler) -> str:
    """Return the refusal if an approved rule blocks this tool call. A pause does not lift it."""
    event = handler.event
    if event.moment is not Moment.BEFORE_TOOL or event.tool is None:
        return ""
    from skillmem.hooks import deny

    # The rules of the project where the conversation began hold, and so do those of the one that its shell is in.
    for workspace in dict.fromkeys((handler.workspace, handler.here)):
        if rule := deny.blocking_rule(workspace, event.tool, event.folder):
            if handler.records:
                handler.activity.record_denial(handler.agent.NAME, event.conversation, rule.id)
            return deny.refusal(handler.workspace, rule)
    return ""


def _started_by_another_agent(agent: Agent, agents: Mapping[str, Agent], env: Mapping[str, str]) -> bool:
    """Return whether the client runs in another agent's shell, where that agent's model reads its screen."""
    markers = {marker for other in agents.values() if other is not agent for marker in other.SHELL_MARKERS}
    return any(env.get(marker) for marker in markers - {"AI_AGENT"})  # a client sets that one for its own hooks too


def _log_error(resources: HookResources, name: str, event: Event | None, error: Exception) -> str:
    """Log *error*, and return a notice once a day: a silent hook would look like one with nothing to recall."""
    import traceback

    home = resources.home
    cause = explain(error, home.store) if isinstance(error, apsw.Error) else error
    if not isinstance(cause, Busy):
        resources.close(corrupt=isinstance(error, apsw.CorruptError))
    message = str(cause) if isinstance(cause, UserError) else f"A hook failed ({type(cause).__name__})."
    notice = f"skillmem is not recalling: {message} `skillmem doctor` says more."
    if event and event.conversation == diagnostics.PROBE:
        return notice
    # The frames alone: an error's own text may quote a prompt.
    trace = "" if isinstance(cause, UserError) else "".join(traceback.format_tb(error.__traceback__))
    diagnostics.failed(home, name, message, trace)
    return (
        notice
        if event and event.takes_notice and diagnostics.due(home, "warning", DAY_SECONDS, resources.clock())
        else ""
    )
