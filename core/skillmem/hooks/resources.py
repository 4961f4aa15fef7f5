"""The open store, records and index that hook calls use. The resident keeps one; a lone hook opens its own."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path

from skillmem.home import Home
from skillmem.recall.engine import Recaller
from skillmem.recall.models import Models
from skillmem.settings import Settings
from skillmem.store import Store
from skillmem.store.activity import Activity
from skillmem.store.database import Clock
from skillmem.trust.approvals import Approvals
from skillmem.workspace import Workspace

LOCK_TIMEOUT_SECONDS = 0.3


class HookResources:
    """The open store, activity database and search index, reused across hook calls."""

    def __init__(self, home: Home, clock: Clock = time.time) -> None:
        self.home = home
        self.clock = clock
        self.models = Models(home)
        self._open: tuple[Store, Approvals] | None = None
        self._activity: Activity | None = None
        self._recallers: dict[bool, Recaller] = {}

    def workspace(self, env: Mapping[str, str], folder: Path | None) -> Workspace:
        """Return the workspace of an agent in *folder*. Settings are read each time, so a change applies at once."""
        settings = Settings.load(self.home, env)
        store, approvals = self._opened()
        return Workspace(store, settings, folder, for_agent=True, approvals=approvals, env=env)

    def activity(self, workspace: Workspace | None = None) -> Activity:
        """The activity database. It needs no settings, so it works while they are broken."""
        store = workspace.store if workspace else self._opened()[0]
        if self._activity is None:
            self._activity = Activity(store)
        return self._activity

    def _opened(self) -> tuple[Store, Approvals]:
        if self._open and self._open[0].outdated():
            self.close()
        if self._open is None:
            store = Store.open(self.home, clock=self.clock, timeout=LOCK_TIMEOUT_SECONDS)
            self._open = store, Approvals(store)
        return self._open

    def recaller(self, workspace: Workspace) -> Recaller:
        semantic = workspace.settings.recall_semantic
        if semantic not in self._recallers:
            self._recallers[semantic] = Recaller(workspace.store, self.home, semantic, self.models)
        return self._recallers[semantic]

    def close(self, *, corrupt: bool = False) -> None:
        """Close every file; the next call opens them again. If one may be *corrupt*, delete the activity database."""
        opened, activity, recallers = self._open, self._activity, self._recallers
        self._open, self._activity, self._recallers = None, None, {}
        for recaller in recallers.values():
            recaller.close()
        if activity and corrupt:
            activity.discard()
        elif activity:
            activity.db.close(force=True)
        if opened:
            opened[0].db.close(force=True)
