"""The resident: the one MCP server that holds the model and answers hooks. When it ends, another takes over."""

from __future__ import annotations

import json
import os
import socket
import sys
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from skillmem.agents.contract import Payload
from skillmem.files import Lock, private_folder
from skillmem.home import Home
from skillmem.hooks import call, launcher
from skillmem.hooks.call import Answer
from skillmem.hooks.chores import Chores
from skillmem.hooks.desk import Desk
from skillmem.library import Library
from skillmem.memory import Kind
from skillmem.read.results import Query, Ranker, Ranking, rank
from skillmem.recall.engine import Recaller
from skillmem.setup import health, shim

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
        self._agents = call.integrations(home)
        self._desk = Desk(home)
        self._own_env = {
            "MEM_SEMANTIC": env.get("MEM_SEMANTIC", ""),
            "SKILLMEM_READONLY": env.get("SKILLMEM_READONLY", ""),
        }
        self._chores = Chores(home, self._own_env, self._desk.models)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._stand, name="resident", daemon=True)
        names = {*call.VARIABLES, *(name for agent in self._agents.values() for name in agent.HOOK_VARIABLES)}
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
                    with self._chores:
                        self._serve()
            except Exception as error:
                # Hooks still work without us, only slower.
                health.failed(
                    self._home, "resident", f"The resident could not serve ({type(error).__name__}: {error})."
                )
                self._stopping.wait(30)
            finally:
                self._desk.close()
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
            self._desk.recaller(self._desk.library(self._own_env, None)).warm()

    def _talk(self, link: socket.socket) -> None:
        link.settimeout(1)
        link.sendall(self._greeting)
        with link.makefile("rb") as stream:
            fields = stream.read(launcher.LARGEST + 100_000).split(b"\0", 5)
        if len(fields) < 6 or fields[0].decode("utf-8", "replace") != self._build:
            return
        pairs = (os.fsdecode(pair).partition("=") for pair in fields[1].split(b"\x01"))
        env = {name: value for name, _, value in pairs if name}
        kind, subject, cwd, payload = fields[2:]
        relative = any(not env[name].startswith(("/", "~")) for name in shim.LOCATION if env.get(name))
        if relative or "HOME" not in env or Home.locate(env) != self._home:
            return
        if kind == b"hook":
            found = call.read_payload(payload)
            agent, folder = os.fsdecode(subject), Path(os.fsdecode(cwd))
            answer = call.answer(self._desk, self._agents, agent, found, env, folder, launcher.PATIENCE - 0.1)
            link.sendall(answer.encode() + _END)
            return
        with suppress(Exception):  # the asker then searches for itself, and meets the error where it can be shown
            text, scopes, kinds, limit = json.loads(payload)
            query = Query(text, scopes, kinds and list(map(Kind, kinds)), limit)
            link.sendall(json.dumps(rank(self._desk.recaller(self._desk.library(env, None)), query)).encode() + _END)


def hook_answer(home: Home, env: Mapping[str, str], agent: str, payload: Payload, cwd: Path | None) -> Answer | None:
    """What the launcher would get from the resident."""
    fields = [b"hook", agent.encode(), os.fsencode(cwd or home.user), json.dumps(payload).encode()]
    reply = _ask(home, env, fields, launcher.GREETING, launcher.PATIENCE)
    return Answer.decode(reply) if reply else None


def ranker(library: Library, env: Mapping[str, str]) -> Ranker:
    """Rank by the resident if there is one, so that this process loads no model."""
    home = library.store.home

    def ranked(query: Query) -> Ranking:
        # It waits longer than a hook: a resident that is loading its model is still quicker than loading another.
        if reply := _ask(home, env, [b"search", b"", b"", json.dumps(query).encode()], 5, 10):
            mode, model, limitation, scores = json.loads(reply)
            return Ranking(mode, model, limitation, [(memory_id, score) for memory_id, score in scores])
        with closing(Recaller(library.store, home, library.settings.recall_semantic)) as recaller:
            return rank(recaller, query)

    return ranked


def _ask(home: Home, env: Mapping[str, str], fields: list[bytes], greeting: float, patience: float) -> bytes:
    environ = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
    return launcher.ask(str(shim.socket_path(home)), fields, environ, greeting, patience)
