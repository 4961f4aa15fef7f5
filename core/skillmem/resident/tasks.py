"""The resident's background work: vectors for new memories, and the daily backup."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from skillmem import diagnostics
from skillmem.errors import UserError
from skillmem.home import Home
from skillmem.recall.models import Models
from skillmem.recall.vector_updates import embed_pending, lower_priority
from skillmem.settings import Settings
from skillmem.store import Store, backups

IDLE_SECONDS, RETRY_SECONDS = 1.0, 60.0
#: How often to look for missing vectors even though nothing has changed.
RECHECK_SECONDS = 60
#: Small, so that a prompt never waits long for the model.
BATCH_MEMORIES = 2


class BackgroundTasks:
    def __init__(self, home: Home, env: Mapping[str, str], models: Models) -> None:
        self._home, self._env, self._models = home, env, models
        self._stopping = threading.Event()

    def __enter__(self) -> None:
        self._stopping.clear()
        self._thread = threading.Thread(target=self._work, name="background", daemon=True)
        self._thread.start()

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._thread.join(5)

    def _work(self) -> None:
        lower_priority()
        while not self._stopping.wait(IDLE_SECONDS):
            try:
                # A store that cannot be opened is reported by the next hook, which has a person to tell.
                with suppress(UserError), Store.open(self._home) as store:
                    self._follow(store)
            except Exception as error:
                diagnostics.failed(self._home, "resident", f"Background work failed ({type(error).__name__}).")
                self._stopping.wait(RETRY_SECONDS)

    def _follow(self, store: Store) -> None:
        done = None
        while not store.outdated():
            # A model may arrive, or the vectors be deleted, while nothing is written.
            settings = Settings.load(self._home, self._env)
            began = time.monotonic()
            head = store.journal.head(), int(began / RECHECK_SECONDS)
            if head != done and not (
                settings.recall_semantic and embed_pending(store, self._models, limit=BATCH_MEMORIES)
            ):
                if not settings.store_readonly:
                    backups.daily(store, settings.store_backups)
                done = head
            # Rest as long as the batch took, so that a backlog uses half a core at most.
            if self._stopping.wait(IDLE_SECONDS if head == done else time.monotonic() - began):
                return
