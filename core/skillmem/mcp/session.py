"""One client's tool calls: who is calling, from which project, and what they are told when a call fails."""

import json
import os
import re
import time
import traceback
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import apsw

from skillmem import diagnostics
from skillmem.agents import registry
from skillmem.agents.contract import Agent
from skillmem.agents.events import Caller
from skillmem.capture.exposure import attribute
from skillmem.errors import BadInput, Refused, UserError
from skillmem.home import Home
from skillmem.mcp.arguments import checked
from skillmem.mcp.locating import locate_call
from skillmem.mcp.schemas import TOOLS
from skillmem.mcp.tools import HANDLERS, ToolCall
from skillmem.memory import Origin, Provenance
from skillmem.render.json_views import Json
from skillmem.render.stats import record_tool_result
from skillmem.resident import ranker
from skillmem.store.activity import Activity, call_hash
from skillmem.store.database import Clock, explain
from skillmem.text import replace_surrogates
from skillmem.trust.owner import agent_shell
from skillmem.workspace import Workspace
from skillmem.write.author import Author

#: Far above real use. It stops a script in a loop from filling the disk.
MAX_WRITES_PER_MINUTE = 6_000


class Asker(Protocol):
    """What a tool call can ask the client."""

    def list_roots(self) -> list[Path]:
        """Return the folders that the client has open, if it says."""

    def ask_person(self, message: str, choices: Sequence[str]) -> str | None:
        """Show a form, and return the choice. None if it cannot be shown, or is closed without one."""


class Session:
    """The calls of one client, whose server runs in *folder*. With *folder_is_named*, `--folder` chose it."""

    def __init__(
        self,
        home: Home,
        env: Mapping[str, str],
        folder: Path | None,
        clock: Clock = time.time,
        *,
        folder_is_named: bool = False,
    ) -> None:
        self._home, self._env, self._clock = home, env, clock
        self._folder, self._folder_is_named = folder, folder_is_named
        self._own_id = f"mcp-{os.urandom(8).hex()}"
        self._read_up_to: dict[str, int] = {}
        self._writes = deque[float](maxlen=MAX_WRITES_PER_MINUTE)

    def call(
        self, name: str, arguments: Mapping[str, Any], client: str, meta: Mapping[str, Any], asker: Asker | None = None
    ) -> tuple[Json, bool]:
        """Run one tool call. Return its result, and whether that is an error."""
        try:
            return self._call(name, arguments, client, meta, asker), False
        except UserError as error:
            return {"error": str(error)}, True
        except apsw.Error as error:
            return {"error": str(explain(error, self._home.store))}, True
        except Exception as error:
            # Its text may quote a memory, so the model gets the type alone.
            message = f"A tool call failed ({type(error).__name__})."
            diagnostics.failed(self._home, "mcp", message, "".join(traceback.format_tb(error.__traceback__)))
            return {"error": f"{message} This is a fault in skillmem; `skillmem doctor` has the log."}, True

    def _call(
        self, name: str, given: Mapping[str, Any], client: str, meta: Mapping[str, Any], asker: Asker | None
    ) -> Json:
        if name not in TOOLS:
            raise BadInput(f"There is no such tool. The tools are {', '.join(TOOLS)}.")
        arguments = checked(TOOLS[name], given)
        if not TOOLS[name].read_only:
            self._count_write()
        agent = _find_integration(client)
        label = agent.NAME if agent else _slugify(self._env.get("SKILLMEM_AGENT") or client)
        with (
            Workspace.open(self._home, self._env, self._folder, for_agent=True, clock=self._clock) as own,
            Activity(own.store) as activity,
        ):
            conversation, folder = locate_call(
                own,
                activity,
                label,
                agent.caller(meta) if agent else Caller(),
                call_hash(given),
                asker.list_roots if asker else list,
                folder_is_named=self._folder_is_named,
            )
            workspace = Workspace(own.store, own.settings, folder, for_agent=True, env=self._env)
            workspace.require_unpaused()
            branch = workspace.place.branch if workspace.place else ""
            declared = Provenance(Origin.AGENT, label, conversation=conversation, branch=branch)
            call = ToolCall(
                workspace,
                Author(attribute(workspace, activity, declared)),
                ranker(workspace, self._env),
                conversation or self._own_id,
                asker.ask_person if asker and self._forms_reach_only_the_person(agent) else None,
                self._read_up_to,
            )
            result = HANDLERS[name](call, arguments)
            if not own.settings.store_readonly:
                record_tool_result(workspace, activity, label, call.conversation, name, call.given, len(encode(result)))
            return result

    def _forms_reach_only_the_person(self, agent: Agent | None) -> bool:
        """Return whether only the person can answer this client's forms.

        A model can start a server from its shell under any client's name, but the shell's variables give that away.
        """
        is_private = getattr(agent, "ELICITATION_IS_PRIVATE", False)
        return is_private and agent_shell(self._env, registry.load().values()) is None

    def _count_write(self) -> None:
        now = self._clock()
        if len(self._writes) == MAX_WRITES_PER_MINUTE and 0 <= now - self._writes[0] < 60:
            raise Refused(
                f"That is more than {MAX_WRITES_PER_MINUTE} writes in a minute. For many, use `skillmem import`."
            )
        self._writes.append(now)


def encode(result: Json) -> str:
    """Return *result* as the text that the model reads."""
    return replace_surrogates(json.dumps(result, ensure_ascii=False))


def _find_integration(client: str) -> Agent | None:
    return next((each for each in registry.load().values() if client.lower().startswith(each.MCP_CLIENTS)), None)


def _slugify(name: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:40].strip("-") or "unknown"
