"""Find what changed in the store and on the remote since the last sync, without a full scan."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator

from skillmem.errors import Refused
from skillmem.memory import Content, Scope
from skillmem.store.journal import subject_of
from skillmem.sync import layout, notices
from skillmem.sync.evidence import FOREIGN
from skillmem.sync.items import SyncContext
from skillmem.sync.layout import MARKER, MAX_RECORD_BYTES, NOTICES, REMOVED, TEXT, Key
from skillmem.sync.notices import Notices
from skillmem.sync.remotes import Remote
from skillmem.sync.repository import MAX_READ_BYTES, Repository
from skillmem.sync.state import RemoteState
from skillmem.trust.accepted_keys import EVERYWHERE
from skillmem.workspace import Workspace

#: Raise this when a release can read files that the last one skipped, so that they are read again.
_READER_VERSION = 2


def kind_of(repository: Repository, blob: str | None) -> str | None:
    """What the marker *blob* says the repository is for."""
    return layout.kind_in(repository.read({blob: MAX_RECORD_BYTES}).get(blob, b"")) if blob else None


def require_kind(remote: Remote, found: str | None) -> None:
    if found == "team" and not remote.team:
        raise Refused("That is a team's remote, which must not get all your memories. Join it with --team.")
    if found == "personal" and remote.team:
        raise Refused("That is a personal remote. A team needs a repository of its own.")


def follow_remote(repository: Repository, remote: Remote, state: RemoteState, head: str | None) -> None:
    """Bring the list of the remote's files up to *head*."""
    if state.get("reader") != _READER_VERSION:
        with state.db:
            state.touch_skipped()
            state.set("reader", _READER_VERSION)
    old = state.get("head")
    if head == old:
        return
    changes = repository.changes(old, head) if old and head and repository.descends(head, old) else None
    emptied = changes is not None and is_wipe(state, changes)
    unbroken = changes is not None and not emptied and MARKER not in changes
    if changes is None or not unbroken:
        files = repository.files(head) if head else {}
        require_kind(remote, kind_of(repository, files.get(MARKER)))
        known = dict(state.db.execute("SELECT path, blob FROM files"))
        changes = {path: files.get(path) for path in files.keys() | known.keys() if files.get(path) != known.get(path)}
    with state.db:
        for path, blob in changes.items():
            located = layout.locate(path)
            if located or path in (MARKER, "README.md") or path.startswith(NOTICES) or layout.is_memory_like(path):
                state.put(path, located, blob)
            if located:
                state.touch([located[0]])
            if located and not unbroken and located[1] in (TEXT, REMOVED):
                state.set_base(located[0], None)
            elif blob is None and not (located and unbroken):
                state.drop(path)
        if emptied or MARKER in changes:
            state.set("emptied", emptied and MARKER not in changes)
        state.set("head", head)


def is_wipe(state: RemoteState, changes: dict[str, str | None]) -> bool:
    """Whether most memories have lost their files at once. That is an accident, not so many deletions."""
    gone = (layout.locate(path) for path, blob in changes.items() if blob is None)
    deleted = sum(bool(found and found[1] == TEXT and not changes.get(found[0].path(REMOVED))) for found in gone)
    query = "SELECT count(*) FROM files WHERE part = '' AND blob IS NOT NULL"
    return deleted > 1 and deleted * 2 > state.db.execute(query).get


def read_notices(repository: Repository, state: RemoteState, kept: Notices) -> None:
    """Hand *kept* the notices that are new on the remote, and those that it has lost."""
    known = kept.paths()
    fresh = {
        path: file.blob
        for path, file in state.others().items()
        if path.startswith(NOTICES) and file.blob and (not file.taken or (file.taken == path and path not in known))
    }
    paths = list(fresh)
    # In portions that `read` returns whole, so that no flood of junk can crowd a withdrawal out.
    size = MAX_READ_BYTES // MAX_RECORD_BYTES
    for start in range(0, len(paths), size):
        portion = paths[start : start + size]
        found = repository.read({fresh[path]: MAX_RECORD_BYTES for path in portion})
        kept.receive(found.values())
        with state.db:
            for path in portion:
                state.take(path, notices.path_of(found.get(fresh[path], b"")))


def follow_store(context: SyncContext) -> None:
    """Mark the memories that have changed here, and those whose project or accepted keys have."""
    store, state = context.workspace.store, context.state
    with state.db, store.db:  # one snapshot of the store
        seq, chained = state.get("journal") or (0, "")
        whole = not seq or store.db.execute("SELECT hash FROM journal WHERE seq = ?", (seq,)).get == chained
        identity = [store.meta("store_id"), store.meta("restored")]
        if not whole or state.get("store") != identity:
            _start_over(context)
            state.set("store", identity)
        else:
            subjects = {each.subject for each in store.journal.entries(after=seq) if len(each.subject) == 32}
            _touch(context, _named(context, subjects))
        _touch(context, _with_new_evidence(context))
        state.set("journal", store.journal.head())
        _follow_trust(context)


def has_news(workspace: Workspace, state: RemoteState) -> bool:
    """Whether the store has changed since the last look."""
    return tuple(state.get("journal") or (0, "")) != workspace.store.journal.head()


def _start_over(context: SyncContext) -> None:
    """This is a new store, or one that was restored, so what was concluded about it no longer holds."""
    context.state.db.execute(
        """DELETE FROM bases; DELETE FROM facts WHERE name IN ('scopes', 'evidence');
           UPDATE files SET taken = '' WHERE folder IS NOT NULL;
           INSERT OR IGNORE INTO dirty SELECT folder, slug FROM files WHERE folder IS NOT NULL"""
    ).fetchall()


def _follow_trust(context: SyncContext) -> None:
    """Mark all of a scope that is new to this remote, or whose folders, ids or accepted keys have changed."""
    store, state, folders = context.workspace.store, context.state, context.folders
    accepted, before, stamps = context.workspace.approvals.keys.accepted(), state.get("scopes") or {}, {}
    for scope, names in folders.synced.items():
        keys = sorted(each.key for each in accepted if each.reach in (EVERYWHERE, scope))
        stamp = json.dumps([names, sorted(folders.signed_as(scope)), keys])
        stamps[scope] = hashlib.sha256(stamp.encode()).hexdigest()[:16]
        if before.get(scope) != stamps[scope]:
            here = list(store.db.execute("SELECT scope, slug FROM memories WHERE scope = ?", (scope,)))
            _touch(context, here)
            for name in names:
                state.touch_folder(name)
    state.set("scopes", stamps)


def _named(context: SyncContext, subjects: set[str]) -> Iterator[tuple[Scope, str]]:
    """The journal names a memory by a hash. One that is new to us is nearly always among the store's last rows."""
    state, unknown = context.state, set()
    for subject in subjects:
        if row := state.db.execute("SELECT scope, slug FROM subjects WHERE subject = ?", (subject,)).get:
            yield row
        else:
            unknown.add(subject)
    rows = context.workspace.store.db.execute("SELECT scope, slug FROM memories ORDER BY id DESC")
    while unknown and (name := rows.fetchone()):
        if (row := _subject_row(name))[0] in unknown:
            unknown.remove(row[0])
            state.name(*row)
            yield row[1:]
    rows.close(force=True)


def _with_new_evidence(context: SyncContext) -> list[tuple[Scope, str]]:
    """Evidence is not journalled, so its rows are followed. An erasure renumbers them, and then all are looked at."""
    db = context.workspace.store.db
    number, name = context.state.get("evidence") or (0, "")
    if db.execute("SELECT id FROM evidence WHERE rowid = ?", (number,)).get != name:
        number = 0
    context.state.set("evidence", db.execute("SELECT rowid, id FROM evidence ORDER BY rowid DESC LIMIT 1").get)
    fresh = "SELECT memory_id FROM evidence WHERE rowid > ? AND id NOT LIKE ?"
    return list(db.execute(f"SELECT scope, slug FROM memories WHERE id IN ({fresh})", (number, f"{FOREIGN}%")))


def _touch(context: SyncContext, names: Iterable[tuple[Scope, str]]) -> None:
    context.state.touch(
        [Key(folder, slug) for scope, slug in names for folder in context.folders.synced.get(scope, ())]
    )


def _subject_row(name: tuple[str, ...]) -> tuple[str, str, str]:
    scope, slug = name
    return subject_of(Content(scope=scope, slug=slug, title="", body="")), scope, slug
