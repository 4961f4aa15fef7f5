"""Run a sync: fetch, merge each changed memory, push, and repeat until nothing is left."""

from __future__ import annotations

import hashlib
import random
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice

import apsw

from skillmem.errors import Broken, Refused, UserError
from skillmem.files import Lock
from skillmem.git import GitFailed
from skillmem.store.database import explain
from skillmem.sync import changes, evidence, layout, projects, remotes, schedule
from skillmem.sync.databases import DAMAGE, rebuild_if_corrupt
from skillmem.sync.items import SyncContext, SyncItem
from skillmem.sync.layout import ERASED, EVIDENCE, MARKER, REMOVED, RIVAL, TEXT, Key
from skillmem.sync.merge import merge
from skillmem.sync.notices import Notices
from skillmem.sync.projects import Folders
from skillmem.sync.remotes import Remote, SyncResult
from skillmem.sync.repository import DamagedClone, Repository, Writes
from skillmem.sync.state import RemoteState
from skillmem.workspace import Workspace
from skillmem.write import erasing

#: The memories in one transaction, and the seconds after which it takes no more. Other writers wait for it.
BATCH_MEMORIES, BATCH_SECONDS = 50, 2
#: A push takes no more memories after this many bytes, so that it finishes in time on a slow connection.
PUSH_BYTES = 10_000_000
#: A store that is written constantly always has more to send. The rest is left for the next sync.
MAX_PUSHES = 2
#: How often one sync may lose the race for the remote's branch.
MAX_REFUSALS = 8
#: Seconds after which a background sync stops between two batches, and leaves the rest for the next.
BACKGROUND_SECONDS = 300


def with_all_projects(workspace: Workspace) -> Workspace:
    """Return *workspace* with access to every project, which a sync needs whoever starts it."""
    return Workspace(
        workspace.store, workspace.settings, None, for_agent=False, approvals=workspace.approvals, env=workspace.env
    )


def lock(workspace: Workspace) -> Lock:
    return Lock(remotes.folder(workspace.store.home) / "sync.lock")


def repository(workspace: Workspace, remote: Remote) -> Repository:
    return Repository(remotes.own_folder(workspace.store.home, remote) / "clone.git", remote.url, workspace.env)


def sync(workspace: Workspace, only: Remote | None = None, *, seconds: float | None = None) -> dict[Remote, SyncResult]:
    """Sync with every remote, or with *only*. A remote's failure is in its result, and does not stop the others."""
    workspace.require_writable()
    with lock(workspace):
        return _sync(with_all_projects(workspace), only, seconds)


def in_background(workspace: Workspace) -> None:
    """Sync in the background. At most one sync runs and one waits: a third would find nothing new."""
    queue, running = Lock(remotes.folder(workspace.store.home) / "queue.lock"), lock(workspace)
    if workspace.settings.store_readonly or not queue.acquire():
        return
    try:
        running.acquire(wait=True)
        queue.release()
        if any(result.review for result in _sync(with_all_projects(workspace), None, BACKGROUND_SECONDS).values()):
            schedule.flag_for_review(workspace.store)
    finally:
        queue.release()
        running.release()


@rebuild_if_corrupt
def _sync(workspace: Workspace, only: Remote | None, seconds: float | None) -> dict[Remote, SyncResult]:
    home, deadline = workspace.store.home, time.monotonic() + (seconds or float("inf"))
    chosen = [each for each in remotes.configured(home) if only in (None, each)]
    if not chosen:
        return {}
    for project in workspace.store.projects.all():
        workspace.follow_remote(project)
    with ExitStack() as stack:
        notices = stack.enter_context(closing(Notices(workspace)))
        syncs = [stack.enter_context(closing(_RemoteSync(workspace, each, notices, deadline))) for each in chosen]
        for each in syncs:
            each.attempt()
        # What came from a later remote may belong on an earlier one.
        for each in syncs[:-1]:
            if not each.error and each.journal != workspace.store.journal.head():
                each.attempt()
        results = {each.remote: remotes.record(home, each.remote, each.result()) for each in syncs}
    schedule.note(workspace.store, syncs[-1].journal[1], failed=any(each.error for each in syncs))
    return results


class _RemoteSync:
    """The sync with one remote. It makes a pass over the changed memories before and after each push."""

    def __init__(self, workspace: Workspace, remote: Remote, notices: Notices, deadline: float) -> None:
        self.workspace, self.remote, self.notices, self.deadline = workspace, remote, notices, deadline
        self.state = RemoteState(remotes.own_folder(workspace.store.home, remote))
        self.repository = repository(workspace, remote)
        self.received: set[Key] = set()
        self.waiting: set[Key] = set()
        self.sent: set[Key] = set()
        self.error: UserError | None = None
        self.partial = False  #: the last pass stopped at the size of one push, with more to look at
        self.journal = workspace.store.journal.head()

    def close(self) -> None:
        self.state.close()

    def result(self) -> SyncResult:
        counts = len(self.received), len(self.sent), len(self.waiting)
        detail = self.error.detail if isinstance(self.error, GitFailed) else ""
        return SyncResult(self.workspace.store.now(), *counts, str(self.error or ""), detail)

    def attempt(self) -> None:
        try:
            try:
                self._run()
            except DamagedClone:
                self.repository.discard()
                self._run()
        except DAMAGE:
            raise  # for `rebuild_if_corrupt`
        except UserError as error:
            self.error = error
        except apsw.Error as error:
            self.error = explain(error, self.workspace.store.home.store)
        except OSError as error:
            self.error = Broken(f"Sync's own files cannot be read or written: {error.strerror}. Nothing is lost.")

    def _run(self) -> None:
        remote, repository, store = self.remote, self.repository, self.workspace.store
        if remote.project is not None and not store.projects.get(remote.project):
            self.state.unshare_all()  # forgetting a project takes nothing from its team
            raise Refused(f"Its project is no longer here. Run `skillmem sync remove {remote.name}`.")
        repository.clone()
        head = repository.fetch(remote.branch)
        pushes = refusals = 0
        while refusals < MAX_REFUSALS:
            writes, keys = self._run_passes(head)
            if not writes or pushes == MAX_PUSHES:
                return
            if remote.pull_requests and head:
                self._push_own_branch(head, writes, keys)
                return
            commit = repository.commit(head, writes, _message(keys), store.now())
            try:
                repository.push(commit, remote.branch)
            except GitFailed as error:
                head, refusals = self._after_refusal(error, head, refusals), refusals + 1
            else:
                is_partial_push = self.partial and not keys <= self.sent
                head, pushes = commit, pushes + (not is_partial_push)
                self.sent |= keys
        raise UserError("Others kept pushing first. Nothing is lost; the next sync tries again.")

    def _after_refusal(self, error: GitFailed, head: str | None, earlier: int) -> str | None:
        """Return the commit to retry on, if the push only lost a race. Otherwise raise *error*."""
        time.sleep(random.uniform(0, 0.2) * earlier)  # random backoff
        latest = self.repository.fetch(self.remote.branch)
        if latest == head and ("cannot lock ref" not in error.detail or earlier == MAX_REFUSALS - 1):
            raise error
        return latest

    def _run_passes(self, head: str | None) -> tuple[Writes, set[Key]]:
        """Run a pass. If it changed the store and has nothing to push, run another for those changes."""
        writes, keys = self._run_pass(head)
        return (
            self._run_pass(head) if not writes and changes.store_changed(self.workspace, self.state) else (writes, keys)
        )

    def _push_own_branch(self, head: str, writes: Writes, keys: set[Key]) -> None:
        """Push *writes* to our own branch, unless they are there. They stay pending until they are merged."""
        files = sorted((path, data) for path, data in writes.items() if path != MARKER)
        offer = hashlib.sha256(repr(files).encode()).hexdigest()
        if offer != self.state.get("offer"):
            commit = self.repository.commit(head, writes, _message(keys), self.workspace.store.now())
            self.repository.push(commit, remotes.own_branch(self.workspace.approvals.keys.sync_key().key), replace=True)
            self.state.set("offer", offer)
            self.sent |= keys

    def _run_pass(self, head: str | None) -> tuple[Writes, set[Key]]:
        """Merge all that is new at *head*. Return the files to push, and the memories whose text is among them."""
        workspace, remote, state = self.workspace, self.remote, self.state
        changes.follow_remote(self.repository, remote, state, head)
        changes.read_notices(self.repository, state, self.notices)
        self.notices.apply()  # first, so that a withdrawal wins over whatever came with it
        context = SyncContext(
            workspace, remote, state, self.repository, self.notices, Folders(workspace, remote, state, self.notices)
        )
        projects.claim(workspace, self.notices)
        if remote.team and not remote.receive_only:
            self.notices.announce_name(state, self.repository.committer)
        changes.follow_store(context)
        try:
            writes = self._merge_changed(context)
        finally:
            if context.erased:
                erasing.wipe(workspace.store)
        self.journal = tuple(state.get("journal"))
        if remote.receive_only:
            return {}, set()
        keys = {found[0] for found in map(layout.locate, writes) if found and found[1] in (TEXT, REMOVED)}
        writes |= self.notices.outgoing(state, context.folders.synced)
        others = state.others()
        if MARKER not in others or state.get("emptied"):
            writes[MARKER] = layout.marker(remote.kind)
            writes |= {} if "README.md" in others else {"README.md": layout.README}
        return writes, keys

    def _merge_changed(self, context: SyncContext) -> Writes:
        """Merge the changed memories, until the deadline or the size limit of one push."""
        writes: Writes = {}
        queue, size, self.partial = deque(self.state.dirty()), 0, False
        while queue:
            if time.monotonic() > self.deadline:
                if writes:
                    break
                raise UserError("It ran out of time. The next sync goes on from there.")
            if size > PUSH_BYTES and not self.remote.pull_requests:  # an offer replaces the last, so it must be whole
                self.partial = True
                break
            batch = self._merge_batch(context, queue)
            writes |= batch
            size += _size(batch)
        return writes

    def _merge_batch(self, context: SyncContext, queue: deque[Key]) -> Writes:
        """Merge the next memories of *queue* in one transaction."""
        keys, own = list(islice(queue, BATCH_MEMORIES)), evidence.own_part(self.workspace.approvals.keys.public)
        context.blobs = self.repository.read(
            {
                file.blob: layout.max_bytes(part)
                for key in keys
                for part, file in self.state.parts(key).items()
                if file.blob
                and (part in (TEXT, REMOVED, ERASED, own) or (not file.taken and part.startswith((EVIDENCE, RIVAL))))
            }
        )
        merged: list[SyncItem] = []
        writes: Writes = {}
        with self._transaction():
            until = time.monotonic() + BATCH_SECONDS
            for _ in keys:
                if item := self._merge(context, queue.popleft()):
                    merged.append(item)
                    writes |= item.writes
                if time.monotonic() > until or _size(writes) > PUSH_BYTES:
                    break
        self.received |= {item.key for item in merged if item.received}
        self.waiting |= {item.key for item in merged if item.waits}
        if queue and time.monotonic() > until:
            _yield_lock()
        return {} if self.remote.receive_only else writes

    def _merge(self, context: SyncContext, key: Key) -> SyncItem | None:
        """Merge one memory. If it has something to send, it stays dirty until a later pass finds that on the remote."""
        state = self.state
        if (scope := context.folders.scope(key.folder)) is None:
            state.settle(key)
            return None
        item = SyncItem(context, key, scope)
        state.add_subject(item.subject, scope, key.slug)
        try:
            with self._transaction():
                state.remark(key, merge(item))
        except Refused as error:
            state.remark(key, str(error))
            return None
        if not item.writes or self.remote.receive_only:
            state.settle(key)
        return item

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """A transaction on both databases. The store commits first, so a kill in between only repeats some work."""
        with self.state.db, self.workspace.store.transaction():
            yield


def _yield_lock() -> None:
    """Pause so that a waiting writer gets the store's lock. It may retry only every 0.1 s."""
    time.sleep(0.15)


def _size(writes: Writes) -> int:
    return sum(len(data) for data in writes.values() if data)


def _message(keys: set[Key]) -> str:
    slugs = sorted({key.slug for key in keys})
    if not slugs:
        return "Update sync records\n"
    return f"Update {', '.join(slugs)}\n" if len(slugs) <= 3 else f"Update {len(slugs)} memories\n"
