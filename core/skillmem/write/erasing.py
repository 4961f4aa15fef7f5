"""Erase memories completely: from the file, its WAL, the indexes, the history and the review queue."""

from collections.abc import Collection
from dataclasses import replace

import apsw

from skillmem.errors import Broken
from skillmem.memory import Memory, Scope, State
from skillmem.recall import index
from skillmem.recall.vector_updates import erase_vectors
from skillmem.store import Store
from skillmem.store.erasures import Erasures, fingerprint_of
from skillmem.store.journal import JournalEvent, subject_of
from skillmem.store.memories import Selection
from skillmem.store.projects import Project, id_for
from skillmem.store.quarantine import HeldStatus, Route
from skillmem.workspace import Workspace
from skillmem.write import changes
from skillmem.write.author import Author
from skillmem.write.save import Draft


def describe_leftovers(wiped: bool) -> str:
    """Return a message that says where copies of an erased text may remain."""
    pending = "" if wiped else " So does the store's WAL file, until the programs that are reading it end."
    return f"Earlier backups, git remotes, exports and the agents' own transcripts may still hold the text.{pending}"


def erase(workspace: Workspace, memory: Memory, author: Author) -> bool:
    """Erase *memory*, and have sync pass that on. False if another process kept the WAL from being emptied."""
    workspace.require_writable()
    with workspace.store.transaction():
        remove(workspace, changes.require_may_change(workspace, memory, author), author, to_send=True)
    return _finish(workspace.store)


def remove(workspace: Workspace, memory: Memory, author: Author, *, to_send: bool) -> None:
    """Delete *memory* and all its texts, inside a transaction.

    The caller checks the permission, and then calls `wipe`.
    """
    Erasures(workspace.store).record(memory, to_send=to_send)
    Erasures(workspace.store).log([memory])
    workspace.approvals.withdraw(memory)
    _delete(workspace.store, memory, author)
    _drop_held(workspace, memory.scope, memory.slug)


def remove_versions(store: Store, memory: Memory, fingerprints: Collection[str]) -> bool:
    """Delete the earlier texts of *memory* that have one of *fingerprints*. Returns whether there were any."""
    versions = [each for each in store.memories.history(memory) if fingerprint_of(each.content) in fingerprints]
    store.memories.delete_versions(memory, [each.number for each in versions])
    return bool(versions)


def forget(workspace: Workspace, project: Project, author: Author, *, all_machines: bool = False) -> bool:
    """Erase all of *project* from this store, or with *all_machines* from all. False as for `erase`."""
    assert author.owner
    workspace.require_writable()
    store = workspace.store
    with store.transaction():
        memories = list(store.memories.select(Selection([project.id], states=list(State))))
        Erasures(store).log(memories)
        for memory in memories:
            if all_machines:
                Erasures(store).record(memory, to_send=True)
                workspace.approvals.withdraw(memory)
            else:
                # No withdrawal, because sync would pass it on. And without a revision, sync does not take it for
                # removed.
                store.delete_meta(f"sync:{subject_of(memory)}")
                if workspace.approvals.stored(memory):
                    store.journal.append(JournalEvent.WITHDRAWN, subject_of(memory), memory.digest)
            _delete(store, memory, author, forgotten=not all_machines)
        for alias in [] if all_machines else store.projects.aliases(project):
            if alias.startswith(("remote:", "sync:")):
                store.set_meta(f"forgotten:{id_for(alias)}", "")
        _drop_held(workspace, project.id, None)
        store.projects.delete(project)
    return _finish(workspace.store)


def is_forgotten(store: Store, alias: str) -> bool:
    """Return whether the project with *alias* was forgotten on this machine alone."""
    return store.meta(f"forgotten:{id_for(alias)}") is not None


def _delete(store: Store, memory: Memory, author: Author, **detail: object) -> None:
    index.remove(store, memory.id)
    store.memories.delete(memory)
    store.proposals.follow(memory, None)
    store.journal.append(JournalEvent.ERASED, subject_of(memory), memory.digest, author.provenance.origin, **detail)


def _drop_held(workspace: Workspace, scope: Scope, slug: str | None) -> None:
    quarantine = workspace.store.quarantine
    for held in quarantine.entries():
        if held.scope != scope:
            continue
        name = Draft.decode(held.payload).content.slug if slug and held.route is Route.STORE else ""
        # The flagged passages of a recap are held under slugs of their own.
        if slug in (None, name) or (name.startswith("recap-") and name.startswith(f"{slug}-held-")):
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
    """Remove the last copies of deleted text, from the indexes and the WAL. False if a reader kept the WAL."""
    with store.transaction():
        store.memories.drop_unused_side_files()
    index.purge(store)
    erase_vectors(store)
    return store.compact()


def drop_erased(backup: Store, rebuilt: Store, logged: set[str]) -> None:
    """For a repair: delete from *backup* what the journal of *rebuilt*, or *logged*, says was erased."""
    subjects = {entry.subject for entry in rebuilt.journal.entries() if entry.event == JournalEvent.ERASED}
    erasures = Erasures(backup)
    gone = [each for each in backup.memories.all() if subject_of(each) in subjects or erasures.line(each) in logged]
    for memory in gone:
        erasures.record(memory, to_send=False)
        backup.memories.delete(memory)
    for scope in {memory.scope for memory in gone}:
        forgotten = not rebuilt.projects.get(scope) and not backup.memories.count(Selection([scope], states=None))
        if forgotten and (project := backup.projects.get(scope)):
            backup.projects.delete(project)
    backup.memories.drop_unused_side_files()


def drop_lost_side_files(workspace: Workspace, memory: Memory) -> Memory:
    """For a repair: take the side files that cannot be read off *memory*. That ends its approval."""
    memories = workspace.store.memories
    whole = tuple(each for each in memory.attachments if memories.side_file(each[1]) is not None)
    if whole == memory.attachments:
        return memory
    workspace.approvals.withdraw(memory, stored_only=True)
    content = replace(memory.content, attachments=whole)
    changed = memories.replace(memory, content, memory.provenance, "a side file was lost")
    return memories.set_state(changed, memory.state)
