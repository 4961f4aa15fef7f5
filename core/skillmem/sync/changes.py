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
    """Return the repository's kind, `personal` or `team`, from its marker file."""
    return layout.kind_in(repository.read({blob: MAX_RECORD_BYTES}).get(blob, b"")) if blob else None


def require_kind(remote: Remote, found: str | None) -> None:
    if found == "team" and not remote.team:
        raise Refused("That is a team's remote, which must not get all your memories. Join it with --team.")
    if found == "personal" and remote.team:
        raise Refused("That is a personal remote. A team needs a repository of its own.")


def follow_remote(repository: Repository, remote: Remote, state: RemoteState, head: str | None) -> None:
    """Update our list of the remote's files to the commit *head*."""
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
        known = state.blobs()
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
    """Return whether most memories lost their files at once. That is treated as an accident, not as deletions."""
    gone = (layout.locate(path) for path, blob in changes.items() if blob is None)
    deleted = sum(bool(found and found[1] == TEXT and not changes.get(found[0].path(REMOVED))) for found in gone)
    return deleted > 1 and deleted * 2 > state.count_texts()


def read_notices(repository: Repository, state: RemoteState, kept: Notices) -> None:
    """Pass *kept* the notices that are new on the remote, or that *kept* no longer has."""
    known = kept.paths()
    fresh = {
        path: file.blob
        for path, file in state.others().items()
        if path.startswith(NOTICES) and file.blob and (not file.taken or (file.taken == path and path not in known))
    }
    paths = list(fresh)
    # Read in batches that fit one `read`, so that a flood of junk files cannot crowd out a withdrawal.
    size = MAX_READ_BYTES // MAX_RECORD_BYTES
    for start in range(0, len(paths), size):
        batch = paths[start : start + size]
        found = repository.read({fresh[path]: MAX_RECORD_BYTES for path in batch})
        kept.receive(found.values())
        with state.db:
            for path in batch:
                state.take(path, notices.path_of(found.get(fresh[path], b"")))


def follow_store(context: SyncContext) -> None:
    """Mark as dirty the memories that changed here, or whose project or accepted keys changed."""
    store, state = context.workspace.store, context.state
    with state.db, store.db:  # one snapshot of the store
        seq, last_hash = state.get("journal") or (0, "")
        journal_intact = not seq or store.journal.hash_at(seq) == last_hash
        identity = [store.meta("store_id"), store.meta("restored")]
        if not journal_intact or state.get("store") != identity:
            _start_over(context)
            state.set("store", identity)
        else:
            subjects = {each.subject for each in store.journal.entries(after=seq) if len(each.subject) == 32}
            _mark_dirty(context, _resolve_subjects(context, subjects))
        _mark_dirty(context, _with_new_evidence(context))
        state.set("journal", store.journal.head())
        _follow_trust(context)


def store_changed(workspace: Workspace, state: RemoteState) -> bool:
    """Return whether the store has changed since the last pass."""
    return tuple(state.get("journal") or (0, "")) != workspace.store.journal.head()


def _start_over(context: SyncContext) -> None:
    """Forget what was recorded about the store, because it is new or was restored."""
    context.state.forget_store()


def _follow_trust(context: SyncContext) -> None:
    """Mark as dirty each scope that is new to this remote, or whose folders, ids or accepted keys changed."""
    store, state, folders = context.workspace.store, context.state, context.folders
    accepted, before, stamps = context.workspace.approvals.keys.accepted(), state.get("scopes") or {}, {}
    for scope, names in folders.synced.items():
        keys = sorted(each.key for each in accepted if each.reach in (EVERYWHERE, scope))
        stamp = json.dumps([names, sorted(folders.signed_as(scope)), keys])
        stamps[scope] = hashlib.sha256(stamp.encode()).hexdigest()[:16]
        if before.get(scope) != stamps[scope]:
            _mark_dirty(context, store.memories.names_in(scope))
            for name in names:
                state.touch_folder(name)
    state.set("scopes", stamps)


def _resolve_subjects(context: SyncContext, subjects: set[str]) -> Iterator[tuple[Scope, str]]:
    """Yield the scope and slug for each journal hash in *subjects*.

    An unknown hash nearly always belongs to one of the newest memories, so those are tried first.
    """
    state, unknown = context.state, set()
    for subject in subjects:
        if known := state.find_subject(subject):
            yield known
        else:
            unknown.add(subject)
    names = context.workspace.store.memories.newest_names()
    while unknown and (name := next(names, None)):
        if (row := _subject_row(name))[0] in unknown:
            unknown.remove(row[0])
            state.add_subject(*row)
            yield row[1:]
    names.close()


def _with_new_evidence(context: SyncContext) -> list[tuple[Scope, str]]:
    """Return the memories with new local evidence. Evidence is not in the journal, so its table is read."""
    evidence = context.workspace.store.evidence
    seen = context.state.get("evidence") or (0, "")
    context.state.set("evidence", evidence.last_row())
    return evidence.memories_since(seen, skip_prefix=FOREIGN)


def _mark_dirty(context: SyncContext, names: Iterable[tuple[Scope, str]]) -> None:
    context.state.touch(
        [Key(folder, slug) for scope, slug in names for folder in context.folders.synced.get(scope, ())]
    )


def _subject_row(name: tuple[str, ...]) -> tuple[str, str, str]:
    scope, slug = name
    return subject_of(Content(scope=scope, slug=slug, title="", body="")), scope, slug
