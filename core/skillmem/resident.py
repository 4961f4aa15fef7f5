"""The resident: the one MCP server that holds the model and answers hooks. When it ends, another takes over."""

from __future__ import annotations

import json
import os
import socket
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from skillmem import diagnostics
from skillmem.agents.contract import Payload
from skillmem.errors import UserError
from skillmem.files import Lock, private_folder
from skillmem.home import Home
from skillmem.hooks import handler, launcher
from skillmem.hooks.handler import HookResult
from skillmem.hooks.resources import HookResources
from skillmem.install import shim
from skillmem.memory import Kind
from skillmem.recall.engine import Recaller
from skillmem.recall.models import Models
from skillmem.recall.search import Query, Ranker, Ranking, rank
from skillmem.recall.vector_updates import embed_pending
from skillmem.settings import Settings
from skillmem.store import Store, backups
from skillmem.workspace import Workspace

#: Seconds between two looks for work, and after a failure.
IDLE, AFTER_FAILURE = 1.0, 60.0
#: Seconds after which it looks for missing vectors even though nothing has changed.
RECHECK = 60
#: A small batch, so that a prompt never waits long for the model.
BATCH = 4


class BackgroundTasks:
    def __init__(self, home: Home, env: Mapping[str, str], models: Models) -> None:
        self._home, self._env, self._models = home, env, models
        self._stopping = threading.Event()

    def __enter__(self) -> None:
        self._stopping.clear()
        self._thread = threading.Thread(target=self._work, name="chores", daemon=True)
        self._thread.start()

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._thread.join(5)

    def _work(self) -> None:
        while not self._stopping.wait(IDLE):
            try:
                # A store that cannot be opened is reported by the next hook, which has a person to tell.
                with suppress(UserError), Store.open(self._home) as store:
                    self._follow(store)
            except Exception as error:
                diagnostics.failed(self._home, "resident", f"Background work failed ({type(error).__name__}).")
                self._stopping.wait(AFTER_FAILURE)

    def _follow(self, store: Store) -> None:
        done = None
        while not store.outdated():
            # A model may arrive, or the vectors be deleted, while nothing is written.
            settings = Settings.load(self._home, self._env)
            head = store.journal.head(), int(time.monotonic() / RECHECK)
            if head != done and not (settings.recall_semantic and embed_pending(store, self._models, limit=BATCH)):
                if not settings.store_readonly:
                    backups.daily(store, settings.store_backups)
                done = head
            if self._stopping.wait(IDLE if head == done else 0):
                return


_END = b"\x04"
#: Seconds between two tries for the lock, and between two looks at whether we are still fit to serve.
POLL = 0.25


class Resident:
    """It uses nothing of its own process but *home*: the folder and the variables are those of each request."""

    def __init__(self, home: Home, env: Mapping[str, str]) -> None:
        self._home = home
        self._address = shim.socket_path(home)
        self._lock = Lock(self._address.with_suffix(".lock"))
        self._build = launcher.build()
        self._agents = handler.integrations(home)
        self._resources = HookResources(home)
        self._own_env = {
            "MEM_SEMANTIC": env.get("MEM_SEMANTIC", ""),
            "SKILLMEM_READONLY": env.get("SKILLMEM_READONLY", ""),
        }
        self._tasks = BackgroundTasks(home, self._own_env, self._resources.models)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._stand, name="resident", daemon=True)
        names = {*handler.VARIABLES, *(name for agent in self._agents.values() for name in agent.HOOK_VARIABLES)}
        self._greeting = " ".join(sorted(names)).encode()

    def __enter__(self) -> Resident:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._thread.join(1)

    def _stand(self) -> None:
        """Wait for the lock, and serve while we hold it. After an upgrade we leave it to a newer server."""
        while not self._stopping.is_set() and self._current():
            try:
                if self._lock.acquire():
                    with self._tasks:
                        self._serve()
            except Exception as error:
                # Hooks still work without us, only slower.
                diagnostics.failed(
                    self._home, "resident", f"The resident could not serve ({type(error).__name__}: {error})."
                )
                self._stopping.wait(30)
            finally:
                self._resources.close()
                self._lock.release()
            self._stopping.wait(POLL)

    def _current(self) -> bool:
        try:
            return launcher.build() == self._build
        except OSError:
            return False

    def _serve(self) -> None:
        if sys.platform == "win32":  # no local sockets: hooks answer for themselves, and we do the chores alone
            self._stopping.wait()
            return
        private_folder(self._home.state)
        private_folder(self._address.parent).chmod(0o700)
        self._address.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            launcher.reach(listener.bind, str(self._address))
            self._address.chmod(0o600)
            bound = self._address.stat().st_ino
            listener.listen(64)
            listener.settimeout(POLL)
            self._warm()
            while not self._stopping.is_set() and self._current():
                with suppress(OSError), listener.accept()[0] as link:  # nobody came, or the hook gave up
                    self._talk(link)
                if not self._address.exists() or self._address.stat().st_ino != bound:
                    return  # the state folder was cleared, and the lock with it
            self._address.unlink(missing_ok=True)

    def _warm(self) -> None:
        # A store that cannot be opened is reported by the first hook, which has a person to tell.
        with suppress(Exception):
            self._resources.recaller(self._resources.workspace(self._own_env, None)).warm()

    def _talk(self, link: socket.socket) -> None:
        link.settimeout(1)
        link.sendall(self._greeting)
        with link.makefile("rb") as stream:
            fields = stream.read(launcher.MAX_PAYLOAD_BYTES + 100_000).split(b"\0", 5)
        if len(fields) < 6 or fields[0].decode("utf-8", "replace") != self._build:
            return
        pairs = (os.fsdecode(pair).partition("=") for pair in fields[1].split(b"\x01"))
        env = {name: value for name, _, value in pairs if name}
        kind, subject, cwd, payload = fields[2:]
        relative = any(not env[name].startswith(("/", "~")) for name in shim.LOCATION if env.get(name))
        if relative or "HOME" not in env or Home.locate(env) != self._home:
            return
        if kind == b"hook":
            found = handler.read_payload(payload)
            agent, folder = os.fsdecode(subject), Path(os.fsdecode(cwd))
            answer = handler.answer(
                self._resources, self._agents, agent, found, env, folder, launcher.REPLY_TIMEOUT_SECONDS - 0.1
            )
            link.sendall(answer.encode() + _END)
            return
        with suppress(Exception):  # the asker then searches for itself, and meets the error where it can be shown
            text, scopes, kinds, limit = json.loads(payload)
            query = Query(text, scopes, kinds and list(map(Kind, kinds)), limit)
            link.sendall(
                json.dumps(rank(self._resources.recaller(self._resources.workspace(env, None)), query)).encode() + _END
            )


def hook_answer(
    home: Home, env: Mapping[str, str], agent: str, payload: Payload, cwd: Path | None
) -> HookResult | None:
    """What the launcher would get from the resident."""
    fields = [b"hook", agent.encode(), os.fsencode(cwd or home.user), json.dumps(payload).encode()]
    reply = _ask(home, env, fields, launcher.GREETING_TIMEOUT_SECONDS, launcher.REPLY_TIMEOUT_SECONDS)
    return HookResult.decode(reply) if reply else None


def ranker(workspace: Workspace, env: Mapping[str, str]) -> Ranker:
    """Rank by the resident if there is one, so that this process loads no model."""
    home = workspace.store.home

    def ranked(query: Query) -> Ranking:
        # It waits longer than a hook: a resident that is loading its model is still quicker than loading another.
        if reply := _ask(home, env, [b"search", b"", b"", json.dumps(query).encode()], 5, 10):
            mode, model, limitation, scores = json.loads(reply)
            return Ranking(mode, model, limitation, [(memory_id, score) for memory_id, score in scores])
        with closing(Recaller(workspace.store, home, workspace.settings.recall_semantic)) as recaller:
            return rank(recaller, query)

    return ranked


def _ask(home: Home, env: Mapping[str, str], fields: list[bytes], greeting: float, patience: float) -> bytes:
    environ = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
    return launcher.ask(str(shim.socket_path(home)), fields, environ, greeting, patience)
