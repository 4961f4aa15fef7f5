"""A sync: fetch, bring each changed memory into step, push, and look again until nothing is left."""

from __future__ import annotations

import hashlib
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from skillmem.errors import Refused, UserError
from skillmem.exchange.git import GitFailed
from skillmem.exchange.sync import layout, projects, remotes, schedule, testimony, tracking
from skillmem.exchange.sync.entries import Entry, Link
from skillmem.exchange.sync.layout import EVIDENCE, MARKER, REMOVED, RIVAL, TEXT, Key
from skillmem.exchange.sync.merging import merge
from skillmem.exchange.sync.notices import Notices
from skillmem.exchange.sync.projects import Folders
from skillmem.exchange.sync.remotes import Remote, Result
from skillmem.exchange.sync.repository import DamagedClone, Repository, Writes
from skillmem.exchange.sync.state import State
from skillmem.files import Lock
from skillmem.library import Library

#: Memories in one transaction. Other writers wait for it.
BATCH = 50
#: A store that is written all the while always has more to send. That is left for the next sync.
PUSHES = 2
#: How often one sync may lose the race for the remote's branch.
REFUSALS = 8
#: Seconds after which a background sync stops between two batches, and leaves the rest for the next.
BACKGROUND_SECONDS = 300


def unconfined(library: Library) -> Library:
    """Sync covers every project, whoever starts it and wherever."""
    return Library(library.store, library.settings, None, confined=False, approvals=library.approvals, env=library.env)


def lock(library: Library) -> Lock:
    return Lock(remotes.folder(library.store.home) / "sync.lock")


def repository(library: Library, remote: Remote) -> Repository:
    return Repository(remotes.own_folder(library.store.home, remote) / "clone.git", remote.url, library.env)


def sync(library: Library, only: Remote | None = None, *, seconds: float | None = None) -> dict[Remote, Result]:
    """Sync with every remote, or with *only*. A remote's failure is in its result, and does not stop the others."""
    library.require_writable()
    with lock(library):
        return _sync(unconfined(library), only, seconds)


def in_background(library: Library) -> None:
    """One runs and one waits for it. Any more would find nothing that those two do not."""
    queue, running = Lock(remotes.folder(library.store.home) / "queue.lock"), lock(library)
    if library.settings.store_readonly or not queue.acquire():
        return
    try:
        running.acquire(wait=True)
        queue.release()
        if any(result.review for result in _sync(unconfined(library), None, BACKGROUND_SECONDS).values()):
            schedule.leave_word(library.store)
    finally:
        queue.release()
        running.release()


def _sync(library: Library, only: Remote | None, seconds: float | None) -> dict[Remote, Result]:
    home, deadline = library.store.home, time.monotonic() + (seconds or float("inf"))
    chosen = [each for each in remotes.configured(home) if only in (None, each)]
    if not chosen:
        return {}
    with ExitStack() as stack:
        notices = stack.enter_context(closing(Notices(library)))
        rounds = [stack.enter_context(closing(_Round(library, each, notices, deadline))) for each in chosen]
        for each in rounds:
            each.attempt()
        # What came from a later remote may belong on an earlier one.
        for each in rounds[:-1]:
            if not each.error and each.journal != library.store.journal.head():
                each.attempt()
        results = {each.remote: remotes.record(home, each.remote, each.result()) for each in rounds}
    schedule.note(library.store, rounds[-1].journal[1], failed=any(each.error for each in rounds))
    return results


class _Round:
    def __init__(self, library: Library, remote: Remote, notices: Notices, deadline: float) -> None:
        self.library, self.remote, self.notices, self.deadline = library, remote, notices, deadline
        self.state = State(remotes.own_folder(library.store.home, remote))
        self.repository = repository(library, remote)
        self.received: set[Key] = set()
        self.waiting: set[Key] = set()
        self.sent: set[Key] = set()
        self.error: UserError | None = None
        self.journal = library.store.journal.head()

    def close(self) -> None:
        self.state.close()

    def result(self) -> Result:
        counts = len(self.received), len(self.sent), len(self.waiting)
        detail = self.error.detail if isinstance(self.error, GitFailed) else ""
        return Result(self.library.store.now(), *counts, str(self.error or ""), detail)

    def attempt(self) -> None:
        try:
            try:
                self._run()
            except DamagedClone:
                self.repository.discard()
                self._run()
        except UserError as error:
            self.error = error

    def _run(self) -> None:
        remote, repository, store = self.remote, self.repository, self.library.store
        if remote.project is not None and not store.projects.get(remote.project):
            self.state.db.execute("DELETE FROM shares")  # forgetting a project takes nothing from its team
            raise Refused(f"Its project is no longer here. Run `skillmem sync remove {remote.name}`.")
        repository.clone()
        head = repository.fetch(remote.branch)
        pushes = refusals = 0
        while refusals < REFUSALS:
            writes, keys = self._look(head)
            if not writes or pushes == PUSHES:
                return
            if remote.pull_requests and head:
                self._offer(head, writes, keys)
                return
            commit = repository.commit(head, writes, _message(keys), store.now())
            try:
                repository.push(commit, remote.branch)
            except GitFailed as error:
                head, refusals = self._after_refusal(error, head, refusals), refusals + 1
            else:
                head, pushes = commit, pushes + 1
                self.sent |= keys
        raise UserError("Others kept pushing first. Nothing is lost; the next sync tries again.")

    def _after_refusal(self, error: GitFailed, head: str | None, earlier: int) -> str | None:
        """The commit to build on next, if the push only lost a race."""
        time.sleep(random.uniform(0, 0.2) * earlier)  # so that those who lost the same race part ways
        latest = self.repository.fetch(self.remote.branch)
        if latest == head and ("cannot lock ref" not in error.detail or earlier == REFUSALS - 1):
            raise error
        return latest

    def _look(self, head: str | None) -> tuple[Writes, set[Key]]:
        """A pass changes the store, so one that has nothing to push is followed by a look at those changes."""
        writes, keys = self._pass(head)
        return self._pass(head) if not writes and tracking.has_news(self.library, self.state) else (writes, keys)

    def _offer(self, head: str, writes: Writes, keys: set[Key]) -> None:
        """Put all that waits on our own branch, unless it is there. It waits until it turns up on the remote's."""
        files = sorted((path, data) for path, data in writes.items() if path != MARKER)
        offer = hashlib.sha256(repr(files).encode()).hexdigest()
        if offer != self.state.get("offer"):
            commit = self.repository.commit(head, writes, _message(keys), self.library.store.now())
            self.repository.push(commit, remotes.own_branch(self.library.approvals.keys.deputy().key), replace=True)
            self.state.set("offer", offer)
            self.sent |= keys

    def _pass(self, head: str | None) -> tuple[Writes, set[Key]]:
        """Take in all that is new at *head*. Returns what to push, and the memories whose text that sends."""
        library, remote, state = self.library, self.remote, self.state
        tracking.follow_remote(self.repository, remote, state, head)
        tracking.read_notices(self.repository, state, self.notices)
        self.notices.obey()  # first, so that a withdrawal wins over whatever came with it
        link = Link(
            library, remote, state, self.repository, self.notices, Folders(library, remote, state, self.notices)
        )
        projects.claim(library, self.notices)
        tracking.follow_store(link)
        writes: Writes = {}
        dirty = state.dirty()
        for start in range(0, len(dirty), BATCH):
            if time.monotonic() > self.deadline:
                if start and writes:
                    break
                raise UserError("It ran out of time. The next sync goes on from there.")
            writes |= self._batch(link, dirty[start : start + BATCH])
        self.journal = tuple(state.get("journal"))
        if remote.receive_only:
            return {}, set()
        keys = {found[0] for found in map(layout.locate, writes) if found and found[1] in (TEXT, REMOVED)}
        writes |= self.notices.outgoing(state, link.folders.synced)
        others = state.others()
        if MARKER not in others or state.get("emptied"):
            writes[MARKER] = layout.marker(remote.kind)
            writes |= {} if "README.md" in others else {"README.md": layout.README}
        return writes, keys

    def _batch(self, link: Link, keys: list[Key]) -> Writes:
        state, own = self.state, testimony.own_part(self.library.approvals.keys.public)
        link.blobs = self.repository.read(
            file.blob
            for key in keys
            for part, file in state.parts(key).items()
            if file.blob and (part in (TEXT, REMOVED, own) or (not file.taken and part.startswith((EVIDENCE, RIVAL))))
        )
        writes: Writes = {}
        with self._both():
            for key in keys:
                if (scope := link.folders.scope(key.folder)) is None:
                    state.settle(key)
                    continue
                try:
                    with self._both():
                        entry = Entry(link, key, scope)
                        state.remark(key, merge(entry))
                except Refused as error:
                    state.remark(key, str(error))
                    continue
                self.received |= {key} if entry.received else set()
                self.waiting |= {key} if entry.waits else set()
                writes |= entry.writes
                if not entry.writes or self.remote.receive_only:
                    state.settle(key)
        return writes

    @contextmanager
    def _both(self) -> Iterator[None]:
        """The store commits first. A kill between the two makes us look at the same files again, and no more."""
        with self.state.db, self.library.store.transaction():
            yield


def _message(keys: set[Key]) -> str:
    slugs = sorted({key.slug for key in keys})
    if not slugs:
        return "Update sync records\n"
    return f"Update {', '.join(slugs)}\n" if len(slugs) <= 3 else f"Update {len(slugs)} memories\n"
