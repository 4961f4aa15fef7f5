"""Erasing for good: from the file, its WAL, the indexes, the history and whatever waits for review."""

import apsw

from skillmem.errors import Broken
from skillmem.memory import Memory, Scope, State
from skillmem.recall import index
from skillmem.recall.vector_updates import erase_vectors
from skillmem.store import Store
from skillmem.store.journal import subject_of
from skillmem.store.memories import Selection
from skillmem.store.projects import Project
from skillmem.store.quarantine import HeldStatus, Route
from skillmem.workspace import Workspace
from skillmem.write import changes
from skillmem.write.author import Author
from skillmem.write.save import Draft


def remainder(wiped: bool) -> str:
    """What the person should know after an erasure."""
    pending = "" if wiped else " So does the store's WAL file, until the programs that are reading it end."
    return f"Earlier backups, git remotes, exports and the agents' own transcripts may still hold the text.{pending}"


def erase(workspace: Workspace, memory: Memory, author: Author) -> bool:
    """Erase *memory*. False if another process kept the WAL from being emptied just now."""
    workspace.require_writable()
    with workspace.store.transaction():
        _remove(workspace, changes.require_may_change(workspace, memory, author), author)
        _drop_held(workspace, memory.scope, memory.slug)
    return _finish(workspace.store)


def forget(workspace: Workspace, project: Project, author: Author) -> bool:
    """Erase all of *project*. False as for `erase`."""
    assert author.owner
    workspace.require_writable()
    store = workspace.store
    with store.transaction():
        for memory in list(store.memories.select(Selection([project.id], states=list(State)))):
            _remove(workspace, memory, author)
        _drop_held(workspace, project.id, None)
        drop_project(store, project)
    return _finish(workspace.store)


def drop_project(store: Store, project: Project) -> None:
    """Delete *project* and what names it, inside a transaction, once its memories are gone."""
    store.db.execute("DELETE FROM history WHERE content ->> 'scope' = ?", (project.id,))
    store.db.execute("DELETE FROM active_days WHERE scope = ?", (project.id,))
    store.db.execute("DELETE FROM meta WHERE key GLOB 'pack:*' AND value ->> 'scope' = ?", (project.id,))
    store.db.execute("DELETE FROM meta WHERE key GLOB 'clock-behind:*:' || ?", (project.id,))
    store.db.execute("DELETE FROM rejections WHERE wording GLOB '?*' || ?", (project.id,))
    store.projects.delete(project)


def _remove(workspace: Workspace, memory: Memory, author: Author) -> None:
    store = workspace.store
    workspace.approvals.withdraw(memory)
    index.remove(store, memory.id)
    store.memories.delete(memory)
    store.proposals.follow(memory, None)
    store.journal.append("erased", subject_of(memory), memory.digest, author.provenance.origin)


def _drop_held(workspace: Workspace, scope: Scope, slug: str | None) -> None:
    quarantine = workspace.store.quarantine
    for held in quarantine.entries():
        if held.scope != scope:
            continue
        if slug is None or (held.route is Route.STORE and Draft.decode(held.payload).content.slug == slug):
            quarantine.settle(held, HeldStatus.DROPPED)


def _finish(store: Store) -> bool:
    try:
        return wipe(store)
    except (Broken, apsw.Error) as error:
        raise Broken(
            "It is erased, but the store could not be rewritten (is the disk full?), so the file may still hold copies "
            "of its text. `skillmem repair` finishes the job."
        ) from error


def wipe(store: Store) -> bool:
    """`secure_delete` has zeroed the rows. The word index and the WAL keep copies until they are rewritten."""
    with store.transaction():
        store.memories.drop_unused_side_files()
    index.purge(store)
    erase_vectors(store)
    store.db.execute("VACUUM")  # pages that were split in the past keep stray copies in their unused space
    busy, _, _ = store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").get
    return not busy
