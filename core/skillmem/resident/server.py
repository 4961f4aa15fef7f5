"""The thread of an MCP server that waits to become the resident, and then answers hooks and searches."""

import json
import os
import socket
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from skillmem import diagnostics
from skillmem.files import private_folder
from skillmem.home import Home
from skillmem.hooks import handler, launcher
from skillmem.hooks.resources import HookResources
from skillmem.install import shim
from skillmem.memory import Kind
from skillmem.recall.search import Query, rank
from skillmem.resident import transport
from skillmem.resident.election import Election
from skillmem.resident.tasks import BackgroundTasks

#: Between two tries for the lock, and between two checks that we should still serve.
POLL_SECONDS = 0.25
RETRY_SECONDS = 30
#: The variables that give the default folders. The first names the home folder.
_HOME_VARIABLES = ("USERPROFILE", "LOCALAPPDATA") if sys.platform == "win32" else ("HOME",)


class Resident:
    """Serves with the folder and the variables of each request. Its own belong to another agent."""

    def __init__(self, home: Home, env: Mapping[str, str]) -> None:
        self._home = home
        self._address = shim.socket_path(home)
        self._election = Election(self._address)
        self._build = launcher.build()
        self._agents = handler.integrations(home)
        self._resources = HookResources(home)
        self._own_env = {name: env.get(name, "") for name in ("MEM_SEMANTIC", "SKILLMEM_READONLY")}
        self._tasks = BackgroundTasks(home, self._own_env, self._resources.models)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="resident", daemon=True)
        of_agents = (name for agent in self._agents.values() for name in (*agent.HOOK_VARIABLES, *agent.SHELL_MARKERS))
        self._greeting = " ".join(sorted({*handler.VARIABLES, *_HOME_VARIABLES, *of_agents})).encode()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._thread.join(1)

    def _run(self) -> None:
        while self._should_run():
            try:
                private_folder(self._home.state)
                if self._election.try_to_win():
                    with self._tasks:
                        self._serve()
            except Exception as error:
                # Hooks still work without us, only slower.
                message = f"The resident could not serve ({type(error).__name__}: {error})."
                diagnostics.failed(self._home, "resident", message)
                self._stopping.wait(RETRY_SECONDS)
            finally:
                self._resources.close()
                self._election.resign()
            self._stopping.wait(POLL_SECONDS)

    def _should_run(self) -> bool:
        """Return False once we are stopping, or skillmem was upgraded and a newer server should take over."""
        try:
            return not self._stopping.is_set() and launcher.build() == self._build
        except OSError:
            return False

    def _serve(self) -> None:
        with transport.listen(self._address) as listener:
            with suppress(Exception):  # the first hook reports a store that cannot be opened: it has a person to tell
                self._resources.recaller(self._resources.workspace(self._own_env, None)).warm()
            while self._should_run() and listener.is_reachable:
                with suppress(OSError), listener.accept(self._greeting, POLL_SECONDS) as link:  # nobody came, or left
                    self._answer(link)

    def _answer(self, link: socket.socket) -> None:
        """Reply to one request. With no reply, the caller does the work itself."""
        with link.makefile("rb") as stream:
            fields = stream.read(launcher.MAX_PAYLOAD_BYTES + 100_000).split(b"\0", 5)
        if len(fields) < 6 or fields[0].decode("utf-8", "replace") != self._build:
            return
        pairs = (os.fsdecode(pair).partition("=") for pair in fields[1].split(b"\x01"))
        env = {name: value for name, _, value in pairs if name}
        kind, agent, cwd, payload = fields[2:]
        if not self._has_our_home(env):
            return
        if kind == b"hook":
            event, timeout = handler.read_payload(payload), launcher.REPLY_TIMEOUT_SECONDS - 0.1
            folder = Path(os.fsdecode(cwd))
            answer = handler.answer(self._resources, self._agents, os.fsdecode(agent), event, env, folder, timeout)
            link.sendall(answer.encode() + launcher.END_OF_REPLY)
            return
        with suppress(Exception):  # the caller then meets the error where it can be shown
            query = Query(*json.loads(payload))
            query = query._replace(kinds=query.kinds and list(map(Kind, query.kinds)))
            ranking = rank(self._resources.recaller(self._resources.workspace(env, None)), query)
            link.sendall(json.dumps(ranking).encode() + launcher.END_OF_REPLY)

    def _has_our_home(self, env: Mapping[str, str]) -> bool:
        """Whether the caller uses our folders. A relative path would mean something else to us."""
        paths = (env[name] for name in shim.LOCATION if env.get(name))
        absolute = all(os.path.isabs(path) or path.startswith("~") for path in paths)
        return absolute and _HOME_VARIABLES[0] in env and Home.locate(env) == self._home
