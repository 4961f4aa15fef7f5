"""`restore` and `repair`. Neither approves anything, and both keep what they replace."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import apsw

from skillmem import settings
from skillmem.errors import BadInput, Broken, UserError
from skillmem.files import private_folder, rename, replace_file
from skillmem.home import Home
from skillmem.recall import index
from skillmem.review.verify import verify
from skillmem.settings import Settings
from skillmem.store import NoStore, Store, backups, erasures, integrity
from skillmem.store.activity import Activity
from skillmem.store.database import Damaged, Foreign, Vanished, sidecar_files
from skillmem.store.journal import JournalCheckpoint, JournalEvent, subject_of
from skillmem.store.memories import Selection
from skillmem.store.quarantine import payload_hash
from skillmem.store.salvage import add_lost_projects, copy_missing, salvage
from skillmem.trust.keys import Keyring
from skillmem.trust.ledger import ApprovalLedger
from skillmem.workspace import Workspace
from skillmem.write import erasing

_ISOLATED = "projects.isolated"


class Adopted(NamedTuple):
    taken: tuple[str, ...] = ()  #: keys of the settings
    left: tuple[str, ...] = ()


def adopt_settings(home: Home, source: Store) -> Adopted:
    """Take settings from a backup. Isolation rules are added to ours; on a new machine, others fill what is not set.

    Settings that say where conversations are sent are never taken: the user sets them again.
    """
    try:
        theirs = settings.stored(source.home)
    except BadInput:
        theirs = {}
    ours, new_machine = settings.stored(home), Keyring(home).public is None
    rules = theirs.pop(_ISOLATED, [])
    taken = [_ISOLATED] * _isolate(home, source, rules if isinstance(rules, list) else [])
    differing = {key: value for key, value in theirs.items() if key in settings.KEYS and ours.get(key) != value}
    for key, value in differing.items():
        sends = key in ("recap.endpoint", "recap.key_variable") or (key, value) == ("recap.reader", "endpoint")
        if new_machine and key not in ours and not sends:
            with suppress(BadInput):
                settings.change(home, key, value)
                taken.append(key)
    return Adopted(tuple(taken), tuple(key for key in differing if key not in taken))


def _isolate(home: Home, source: Store, rules: list[object]) -> bool:
    """Add the backup's *rules*, and the id of each project that they covered there and do not cover here."""
    before = Settings.load(home, {}).projects_isolated
    usable = [rule for rule in rules if isinstance(rule, str) and settings.is_isolation_rule(rule)]
    merged = tuple(dict.fromkeys([*before, *usable]))
    workspace = Workspace(source, Settings(projects_isolated=merged), None, for_agent=False)
    were_isolated = backups.isolated_in(source.home)
    merged += tuple(
        each.id for each in source.projects.all() if each.id in were_isolated and not workspace.isolated(each.id)
    )
    if merged != before:
        settings.change(home, _ISOLATED, list(merged))
    return merged != before


def adopt_keys(home: Home, source: Home) -> str | None:
    """Take a backup's keys on a new machine. Return its public key if this machine has a different one.

    An existing key is never replaced, because that would bypass its passphrase.
    """
    theirs, ours = Keyring(source).public, Keyring(home).public
    known = set(ApprovalLedger(home).lines())
    ApprovalLedger(home).append(line for line in ApprovalLedger(source).lines() if line not in known)
    if ours is not None:
        return theirs if theirs != ours else None
    for file in source.keys.rglob("*"):
        target = home.keys / file.relative_to(source.keys)
        if file.is_file() and not target.exists() and not file.name.startswith("anchor"):
            private_folder(target.parent)
            replace_file(target, file.read_bytes())
    return None


#: What a backup may supply to a repair. Proposals and held writes are left out: they may have been settled since.
_FROM_BACKUP = (
    *("meta", "projects", "project_aliases", "memories", "history", "side_files"),
    *("approvals", "evidence", "active_days", "rejections", "journal"),
)
#: Salvage cannot recognise these tables' rows on a raw page, so they are kept only if SQLite can still read them.
_NOT_SALVAGED = ("active_days", "look_alikes")


class Recovered(NamedTuple):
    memories: int
    approved: int
    kept: Path | None = None  #: what was there before
    problems: int = 0  #: what `verify` had found; for a restore, the backup's rows that could not be read
    backup: Path | None = None  #: the one that filled the gaps of a repair
    foreign_key: str | None = None  #: the backup's key, if its approvals do not count here
    settings_taken: tuple[str, ...] = ()
    settings_left: tuple[str, ...] = ()


def restore(home: Home, file: Path) -> Recovered:
    """Make the store what it was in the backup *file*. An approval withdrawn since stays withdrawn."""
    with _unpacked(home, file) as source:
        lost = integrity.drop_unreadable(source.db)
        taken, left = adopt_settings(home, source)  # first, so that no sync finds a project unisolated
        foreign_key = adopt_keys(home, source.home)
        if _is_sound(home):
            with Store.open(home) as store:
                backups.write(store, kept := backups.new_path(store, "before-restore"))
                # Through SQLite, so that agents that have the store open go on safely.
                with store.db.backup("main", source.db, "main") as copying:
                    copying.step()
            replaced: Path | None = kept
        else:
            replaced = _replace_store(home, source)
    with _workspace(home) as workspace:
        store = workspace.store
        store.journal.save_checkpoint()
        with store.transaction():
            for memory in store.memories.with_approvals():
                if any(
                    each.id in workspace.approvals.ledger.withdrawn() for each in workspace.approvals.stored(memory)
                ):
                    workspace.approvals.withdraw(memory, stored_only=True)
            store.journal.append(JournalEvent.RESTORED)
        done = _finish(workspace)._replace(kept=replaced, foreign_key=foreign_key, problems=lost)
        return done._replace(settings_taken=taken, settings_left=left)


def repair(home: Home) -> Recovered:
    """Save what can be read of a damaged store, rebuild its indexes, and record its present state in the journal."""
    if _is_sound(home):
        with suppress(Damaged, apsw.CorruptError, apsw.SQLError):  # an index may be too damaged even to be dropped
            return _reindex(home)
    if not home.store.exists() and not JournalCheckpoint(home).read()[0]:
        Store.open(home).close()  # there is nothing to repair from, and this says why
    with _scratch(home) as scratch, Store.open(scratch, create=True) as rebuilt:
        backup = _rebuild(home, rebuilt)
        kept = _replace_store(home, rebuilt)
    return _reindex(home, kept)._replace(backup=backup)


def _reindex(home: Home, kept: Path | None = None) -> Recovered:
    with _workspace(home) as workspace:
        problems = verify(workspace).problems
        if problems or kept:
            _journal_current_state(workspace, len(problems))
        index.rebuild(workspace.store)
        erasing.wipe(workspace.store)  # an erasure may have been cut short
        return _finish(workspace)._replace(kept=kept, problems=len(problems))


def _is_sound(home: Home, check: Callable[[apsw.Connection], bool] = integrity.sound) -> bool:
    try:
        with Store.open(home) as store:
            return check(store.db)
    except (Damaged, NoStore, Vanished, apsw.CorruptError, apsw.NotADBError, apsw.SQLError, UnicodeDecodeError):
        return False


def _rebuild(home: Home, rebuilt: Store) -> Path | None:
    """Fill *rebuilt* from the damaged file, and its gaps from the latest backup of the same store."""
    store_id = JournalCheckpoint(home).store_id() or rebuilt.meta("store_id")
    with rebuilt.transaction():
        rebuilt.delete_meta("store_id")
        salvage(home.store, rebuilt.db)
        integrity.drop_unreadable(rebuilt.db)
        with suppress(Broken, apsw.Error, UnicodeDecodeError), Store.open(home) as damaged:
            copy_missing(damaged.db, rebuilt.db, _NOT_SALVAGED)
        if store_id and rebuilt.meta("store_id") is None:
            rebuilt.set_meta("store_id", store_id)
    used = None
    for file in backups.existing(home, rebuilt.now(), f"*-{rebuilt.meta('store_id')!s:.8}-*"):
        with suppress(BadInput, UnicodeDecodeError), _unpacked(home, file) as source:
            _fill(rebuilt, source, erasures.logged(home))
            used = file
            break
    add_lost_projects(rebuilt.db)
    return used


def _fill(rebuilt: Store, source: Store, logged_erasures: set[str]) -> None:
    with source.transaction():
        integrity.drop_unreadable(source.db)
        erasing.drop_erased(source, rebuilt, logged_erasures)
    with rebuilt.transaction():
        copy_missing(source.db, rebuilt.db, _FROM_BACKUP)


def _journal_current_state(workspace: Workspace, problems: int) -> None:
    store = workspace.store
    with store.transaction():
        memories = store.memories.all()
        for memory in memories:
            if workspace.approvals.stored(memory) and not workspace.approved(memory):
                workspace.approvals.withdraw(memory, stored_only=True)
        store.journal.append(JournalEvent.REPAIRED, problems=problems)
        for memory in memories:
            memory = erasing.drop_lost_side_files(workspace, memory)
            approval = workspace.approvals.valid(memory)
            detail = {"state": memory.state, "approval": approval and approval.id}
            store.journal.append(
                JournalEvent.FOUND, subject_of(memory), memory.digest, memory.provenance.origin, **detail
            )
        for held in store.quarantine.entries():
            store.journal.append(JournalEvent.HELD, held.id, payload_hash(held.payload), held.origin, route=held.route)


def _replace_store(home: Home, source: Store) -> Path | None:
    """Put a copy of *source* where the store belongs. Returns where the old file went."""
    path = home.store
    temporary = private_folder(path.parent) / f".{path.name}.recovered"
    temporary.unlink(missing_ok=True)
    source.copy_to(temporary)
    kept = path.with_name(f"{path.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    existed = path.exists()
    try:
        for old, new in zip((path, *sidecar_files(path)), (kept, *sidecar_files(kept)), strict=True):
            if old.exists():
                rename(old, new)
    except PermissionError as error:
        temporary.unlink()
        raise Broken(f"{error.filename} cannot be moved aside. Close the agents that use it, and try again.") from error
    rename(temporary, path)
    return kept if existed else None


def _finish(workspace: Workspace) -> Recovered:
    """Finish a recovery: drop records that refer to memories by id, and make a running resident reopen the store."""
    store = workspace.store
    with store.transaction():
        store.set_meta("restored", str(time.time_ns()))
    index.ensure(store)
    with Activity(store) as activity:
        activity.forget_memories()
    return Recovered(store.memories.count(Selection()), verify(workspace).approved)


def _workspace(home: Home) -> Workspace:
    return Workspace(Store.open(home), Settings(), None, for_agent=False)


@contextmanager
def _scratch(home: Home) -> Iterator[Home]:
    """Yield a temporary home inside ours, so that it is private and on the same disk."""
    folder = Path(tempfile.mkdtemp(prefix=".recovery-", dir=private_folder(home.data)))
    try:
        yield replace(home, data=folder, config=folder, state=folder, store=folder / backups.STORE_MEMBER)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _unpacked(home: Home, file: Path) -> Iterator[Store]:
    """The store in the backup *file*, checked and brought up to date."""
    with _scratch(home) as scratch:
        backups.unpack(file, scratch.data)
        try:
            sound = _is_sound(scratch, integrity.intact)
        except Foreign:
            sound = False
        except Broken as error:
            raise UserError(f"{file} cannot be restored. {error}") from error
        if not sound:
            raise BadInput(f"{file} is not a whole skillmem backup. Nothing was changed.")
        with Store.open(scratch) as store:
            yield store
