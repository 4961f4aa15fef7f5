"""What one run of `skillmem ui` serves, and to whom."""

from __future__ import annotations

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from skillmem.errors import NotFound, Refused
from skillmem.home import Home
from skillmem.hooks.resources import HookResources
from skillmem.memory import GLOBAL, Memory, Scope, State
from skillmem.store.database import Clock
from skillmem.trust.owner import Owner
from skillmem.ui.arguments import MAX_LIST_ITEMS
from skillmem.ui.presenter import FramedPresenter, Presenter
from skillmem.workspace import Workspace
from skillmem.write.undo import Snapshot

#: The journal says of each approval where it was given.
ROUTE = "ui"

_Value = TypeVar("_Value")


class WebSite:
    """The state that all requests share.

    *owner* is the proof that the command passed the owner check. *for_agent* is true if an agent's shell started it.
    """

    def __init__(
        self,
        home: Home,
        env: Mapping[str, str],
        folder: Path | None,
        *,
        owner: Owner | None,
        for_agent: bool,
        clock: Clock = time.time,
    ) -> None:
        self.home, self.env, self.folder = home, env, folder
        self.owned = owner is not None
        self.for_agent, self._clock = for_agent, clock
        # Hooks note what each conversation has had. For a prompt that is only tried, they do so in a folder of ours.
        self._scratch = TemporaryDirectory(prefix="skillmem-ui-", ignore_cleanup_errors=True)
        self._resources = HookResources(replace(home, state=Path(self._scratch.name)), clock)
        self._resources_lock = threading.Lock()
        self._cache: dict[str, tuple[object, Any]] = {}
        self._undos: dict[str, Snapshot] = {}

    @contextmanager
    def request(self) -> Iterator[RequestContext]:
        """Open the store for one request. It has a connection of its own, so a slow one holds up no other."""
        with Workspace.open(self.home, self.env, self.folder, for_agent=self.for_agent, clock=self._clock) as workspace:
            if workspace.for_agent and workspace.paused:
                raise Refused("The user has paused memory here.")
            yield RequestContext(self, workspace)

    @contextmanager
    def resources(self) -> Iterator[HookResources]:
        """Lend our own hook resources. They keep the model loaded, so a search never waits for the resident."""
        with self._resources_lock:
            yield self._resources

    def cached(self, name: str, workspace: Workspace, compute: Callable[[], _Value]) -> _Value:
        """Return what *compute* returns, and keep that until the store changes."""
        stamp = workspace.store.journal.head()
        known = self._cache.get(name)
        if known is None or known[0] != stamp:
            known = self._cache[name] = stamp, compute()
        value: _Value = known[1]
        return value

    def keep_undo(self, before: Snapshot) -> str:
        """Keep *before* in this process alone, and return the token that `take_undo` needs."""
        token = secrets.token_hex(8)
        self._undos[token] = before
        for oldest in list(self._undos)[:-MAX_LIST_ITEMS]:
            self._undos.pop(oldest, None)
        return token

    def take_undo(self, token: str) -> Snapshot:
        if before := self._undos.pop(token, None):
            return before
        raise Refused("This can no longer be undone.")

    def close(self) -> None:
        with self.resources() as resources:
            resources.close()
        self._scratch.cleanup()


class RequestContext:
    def __init__(self, site: WebSite, workspace: Workspace) -> None:
        self.site, self.workspace, self.store = site, workspace, workspace.store
        self.presenter = Presenter(workspace) if site.owned else FramedPresenter(workspace)
        #: The scopes that may be shown; None for all of them.
        self.reach: list[Scope] | None = (
            None if site.owned else workspace.scopes(everywhere=not workspace.for_agent)  # isolated projects stay out
        )

    def scopes(self) -> list[Scope]:
        return self.reach or [GLOBAL, *(project.id for project in self.store.projects.all())]

    def reaches(self, scope: Scope) -> bool:
        return self.reach is None or scope in self.reach

    def shows(self, memory: Memory) -> bool:
        """Return whether the page may show *memory*. A held memory is shown only in the quarantine."""
        return self.reaches(memory.scope) and memory.state is not State.HELD

    def memory(self, memory_id: int) -> Memory:
        memory = self.store.memories.get(memory_id)
        if memory is None or not self.shows(memory):
            raise NotFound("There is no such memory here. It may have been erased or put in quarantine.")
        return memory

    def require_owner(self) -> None:
        if not self.site.owned:
            raise Refused("This page is read-only. To decide, run `skillmem ui` in a terminal of your own.")

    def owner(self, passphrase: str) -> Owner:
        """Return the owner, for this request alone: neither the passphrase nor the unlocked key outlives it."""
        self.require_owner()
        self.workspace.require_writable()
        owner, keys = Owner(ROUTE, lambda: passphrase), self.workspace.approvals.keys
        if keys.locked:
            owner.signer(keys)
        return owner
