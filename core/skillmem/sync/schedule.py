"""Decide when to start a background sync. Hooks call this, so it reads two small files at most."""

from __future__ import annotations

import os
from contextlib import suppress

from skillmem.agents.events import Moment
from skillmem.files import replace_file
from skillmem.store import Store
from skillmem.sync.remotes import folder
from skillmem.workspace import Workspace

JOB = ("sync", "--background")
#: Seconds between two starts, when this store has nothing new: at a conversation's start, and at any other moment.
START_INTERVAL_SECONDS, IDLE_INTERVAL_SECONDS = 60, 300
#: After a failure, even a changed store waits this long.
RETRY_SECONDS = 60


def due(workspace: Workspace, moment: Moment | None = None) -> list[tuple[str, ...]]:
    """The commands to start in the background now. Without *moment*, for the end of a command that wrote."""
    store, settings = workspace.store, workspace.settings
    if not settings.sync_automatic or settings.store_readonly:
        return []
    if not os.path.exists(folder(store.home) / "remotes.json") or workspace.paused:
        return []
    try:
        at, mark, failed = (folder(store.home) / "started").read_text("ascii").split()
        waited = store.now() - int(at)
    except (OSError, ValueError):
        pass
    else:
        changed = mark != (store.journal.head()[1] or "-")
        interval = (
            int(failed == "1") * RETRY_SECONDS
            if changed
            else START_INTERVAL_SECONDS
            if moment is Moment.START
            else IDLE_INTERVAL_SECONDS
        )
        if 0 <= waited < interval:
            return []
    note(store, store.journal.head()[1], failed=False)
    return [JOB]


def flag_for_review(store: Store) -> None:
    """Record that a background sync left something for review, for a hook to tell the user."""
    (folder(store.home) / "for-review").touch()


def notices(workspace: Workspace) -> list[str]:
    """Return the message for `flag_for_review`, once."""
    try:
        os.unlink(folder(workspace.store.home) / "for-review")
    except OSError:
        return []
    return ["skillmem: a change from another machine waits for you. Run `skillmem review` in a terminal."]


def note(store: Store, link: str, *, failed: bool) -> None:
    """Record that a sync has seen, or is about to see, the store up to the journal's hash *link*."""
    with suppress(OSError):
        line = f"{store.now()} {link or '-'} {int(failed)}\n"
        replace_file(folder(store.home) / "started", line.encode(), durable=False)
