"""One client's calls: who is calling, from which conversation, and what they are told when a call fails."""

import os
import re
import time
import traceback
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import apsw

from skillmem import diagnostics
from skillmem.agents import registry
from skillmem.agents.contract import Agent
from skillmem.agents.events import Caller
from skillmem.capture.exposure import attribute
from skillmem.errors import BadInput, Refused, UserError
from skillmem.home import Home
from skillmem.mcp.arguments import checked
from skillmem.mcp.schemas import TOOLS
from skillmem.mcp.tools import HANDLERS, Call
from skillmem.memory import Origin, Provenance
from skillmem.render.json_views import Json
from skillmem.resident import ranker
from skillmem.store.activity import Activity, call_hash
from skillmem.store.database import Clock, explain
from skillmem.workspace import Workspace
from skillmem.write.author import Author

#: Far above real use. It stops a script in a loop from filling the disk.
WRITES_A_MINUTE = 6_000


class Session:
    def __init__(self, home: Home, env: Mapping[str, str], folder: Path | None, clock: Clock = time.time) -> None:
        self._home, self._env, self._folder, self._clock = home, env, folder, clock
        self._own_id = f"mcp-{os.urandom(8).hex()}"
        self._writes = deque[float](maxlen=WRITES_A_MINUTE)

    def call(self, name: str, arguments: Mapping[str, Any], client: str, meta: Mapping[str, Any]) -> tuple[Json, bool]:
        """The result of one tool call, and whether it is an error."""
        try:
            return self._call(name, arguments, client, meta), False
        except UserError as error:
            return {"error": str(error)}, True
        except apsw.Error as error:
            return {"error": str(explain(error, self._home.store))}, True
        except Exception as error:
            # Its text may quote a memory, so the model gets the type alone.
            message = f"A tool call failed ({type(error).__name__})."
            diagnostics.failed(self._home, "mcp", message, "".join(traceback.format_tb(error.__traceback__)))
            return {"error": f"{message} This is a fault in skillmem; `skillmem doctor` has the log."}, True

    def _call(self, name: str, given: Mapping[str, Any], client: str, meta: Mapping[str, Any]) -> Json:
        if name not in TOOLS:
            raise BadInput(f"There is no such tool. The tools are {', '.join(TOOLS)}.")
        arguments = checked(TOOLS[name], given)
        if not TOOLS[name].read_only:
            self._count_write()
        agent = _integration(client)
        caller = agent.caller(meta) if agent else Caller()
        with Workspace.open(self._home, self._env, self._folder, for_agent=True, clock=self._clock) as workspace:
            workspace.require_unpaused()
            label = agent.NAME if agent else _cleaned(self._env.get("SKILLMEM_AGENT") or client)
            branch = workspace.place.branch if workspace.place else ""
            with Activity(workspace.store) as activity:
                conversation = caller.conversation or activity.caller(caller.call_id, call_hash(given))
                declared = Provenance(Origin.AGENT, label, conversation=conversation, branch=branch)
                author = Author(attribute(workspace, activity, declared))
            call = Call(workspace, author, ranker(workspace, self._env), conversation or self._own_id)
            return HANDLERS[name](call, arguments)

    def _count_write(self) -> None:
        now = self._clock()
        if len(self._writes) == WRITES_A_MINUTE and 0 <= now - self._writes[0] < 60:
            raise Refused(f"That is more than {WRITES_A_MINUTE} writes in a minute. For many, use `skillmem import`.")
        self._writes.append(now)


def _integration(client: str) -> Agent | None:
    """The client's name is its own claim: it labels a write, and confers nothing."""
    return next((each for each in registry.load().values() if client.lower().startswith(each.MCP_CLIENTS)), None)


def _cleaned(name: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:40].strip("-") or "unknown"
