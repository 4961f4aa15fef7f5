"""Open the store, and run its transactions."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import apsw

from skillmem import suspended
from skillmem.errors import Broken
from skillmem.files import Lock, private_folder, rename
from skillmem.home import Home
from skillmem.store import schema
from skillmem.store.approvals import ApprovalTable
from skillmem.store.evidence import ActiveDays, EvidenceTable
from skillmem.store.journal import Journal, JournalCheckpoint
from skillmem.store.memories import Memories
from skillmem.store.projects import Projects
from skillmem.store.proposals import Proposals
from skillmem.store.quarantine import Quarantine

MOUNT_TABLE = Path("/proc/self/mounts")
_SHARED = ("nfs", "cifs", "smb", "9p", "virtiofs", "vboxsf", "afs", "ceph", "lustre", "fuse.sshfs", "fuse.grpcfuse")


def network_mount(path: Path) -> str | None:
    """The type of the shared file system under *path*, if it is on one. macOS has no table to read."""
    real = path.resolve()
    if str(real).startswith("\\\\"):
        return "smb"
    try:
        rows = [line.split() for line in MOUNT_TABLE.read_text("utf-8", "replace").splitlines()]
    except OSError:
        return None
    types = {re.sub(r"\\(\d{3})", lambda octal: chr(int(octal[1], 8)), row[1]): row[2] for row in rows if len(row) > 2}
    found = next((types[str(folder)] for folder in (real, *real.parents) if str(folder) in types), "")
    return found if found.startswith(_SHARED) else None


Clock = Callable[[], float]
#: How long a reader waits for the write lock, to record something optional.
READER_LOCK_SECONDS = 0.05
#: After this long a writer checks whether the lock's holder is suspended, and so will never finish.
_SUSPENDED_CHECK_SECONDS = 3
_FIX = "Run `skillmem repair`, or `skillmem restore` with a backup."


class NoStore(Broken):
    def __init__(self, path: Path) -> None:
        super().__init__(f"There is no store at {path}. Run `skillmem init`.")


class Vanished(Broken):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"The store at {path} is missing. Is its disk mounted? If it is gone for good, run "
            "`skillmem restore` with a backup, or `skillmem init` to start with an empty one."
        )


class Damaged(Broken):
    def __init__(self, path: Path, how: str) -> None:
        super().__init__(f"The store at {path} {how}. {_FIX}")


class Foreign(Broken):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is another program's database, so it is left alone. "
            "To bring its memories in, name another store and run `skillmem import` on this file."
        )


class Busy(Broken):
    def __init__(self, path: Path) -> None:
        advice = suspended.describe_holders(path) or "End that program, or try again."
        super().__init__(f"The store at {path} is locked by another program. {advice}")


def explain(error: apsw.Error, path: Path) -> Broken:
    """Turn an SQLite error into one that tells the user what to do."""
    if isinstance(error, apsw.BusyError | apsw.LockedError):
        return Busy(path)
    if is_disk_full(error, path):
        return Broken(f"The disk that holds {path} is full, so nothing was saved. Free some space.")
    if isinstance(error, apsw.ReadOnlyError | apsw.CantOpenError | apsw.PermissionsError | apsw.IOError):
        return Broken(f"The store at {path} cannot be opened or written ({error}). Check its permissions and disk.")
    return Damaged(path, f"is corrupt ({type(error).__name__})")


def is_disk_full(error: apsw.Error, path: Path) -> bool:
    """Whether *error* comes from a full disk. With no room for its shared-memory file, SQLite reports an I/O error."""
    import shutil

    no_room = (apsw.SQLITE_IOERR_SHMSIZE, apsw.SQLITE_IOERR_SHMOPEN)  # also under a quota
    if isinstance(error, apsw.FullError) or getattr(error, "extendedresult", None) in no_room:
        return True
    if not isinstance(error, apsw.IOError | apsw.CantOpenError | apsw.ReadOnlyError):
        return False
    try:
        return shutil.disk_usage(path.parent).free < 65_536
    except OSError:
        return False


class Store:
    """One connection to the store. One thread uses it at a time."""

    def __init__(self, db: apsw.Connection, home: Home, clock: Clock, timeout: float = 30) -> None:
        self.db = db
        self._timeout = timeout
        self.home = home
        self.clock = clock
        self.journal = Journal(db, JournalCheckpoint(home), self.now)
        self.approvals = ApprovalTable(db)
        self.evidence = EvidenceTable(db)
        self.active_days = ActiveDays(db)
        self.memories = Memories(db, self.now)
        self.projects = Projects(db, home.user)
        self.proposals = Proposals(db, self.now)
        self.quarantine = Quarantine(db, self.journal, self.now)
        self._identity = self._identify()

    @classmethod
    def open(cls, home: Home, *, create: bool = False, clock: Clock = time.time, timeout: float = 30) -> Self:
        """Open the store, and bring its format up to date. It waits *timeout* seconds for a lock."""
        try:
            if not _size(home.store):
                _create(home, create)
            try:
                db = _connect(home.store, timeout)
            except (apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError):
                db = _connect_snapshot(home.store)
            try:
                store = cls(db, home, clock, timeout)
                store._upgrade()
            except BaseException:
                db.close()
                raise
        except Foreign:
            if JournalCheckpoint(home).read()[0]:  # a store of ours was here, so its header may be what was overwritten
                raise Damaged(home.store, "has been overwritten or replaced") from None
            raise
        except apsw.Error as error:
            if isinstance(error, apsw.NotADBError) and home.store_is_moved and not JournalCheckpoint(home).read()[0]:
                raise Broken(
                    f"{home.store} is not a skillmem store, so it is left alone. Name another file."
                ) from error
            raise explain(error, home.store) from error
        except OSError as error:
            raise Broken(f"The store at {home.store} cannot be opened: {error.strerror}.") from error
        return store

    def _upgrade(self) -> None:
        found = schema.version(self.db)
        if found > len(schema.STEPS):
            raise Broken(f"The store at {self.home.store} has format {found}, from a newer skillmem. Upgrade skillmem.")
        if found < len(schema.STEPS):
            self.copy_to(private_folder(self.home.backups) / f"format-{found}-{self.now()}-{os.getpid()}.db")
            with self.transaction():
                schema.migrate(self.db)
            self._identity = self._identify()

    def now(self) -> int:
        return int(self.clock())

    @contextmanager
    def transaction(self, *, timeout: float | None = None) -> Iterator[None]:
        """Run a block in a transaction. Inside another transaction, a failure undoes only this block.

        *timeout* is the seconds to wait for the write lock, if not those that the store was opened with.
        """
        if self.db.in_transaction:
            with self.db:
                yield
            return
        try:
            # A read that turns into a write fails at once, whatever the busy timeout.
            self._begin(self._timeout if timeout is None else timeout)
            try:
                yield
                self.db.execute("COMMIT")
            finally:
                if self.db.in_transaction:
                    self.db.execute("ROLLBACK")
        except apsw.Error as error:
            raise explain(error, self.home.store) from error
        self.journal.committed()

    def _begin(self, timeout: float) -> None:
        self.db.set_busy_handler(_busy_handler(self.home.store, timeout))
        try:
            self.db.execute("BEGIN IMMEDIATE")
        finally:
            self.db.set_busy_handler(_busy_handler(self.home.store, self._timeout))

    def meta(self, key: str) -> str | None:
        value: str | None = self.db.execute("SELECT value FROM meta WHERE key = ?", (key,)).get
        return value

    def set_meta(self, key: str, value: str) -> None:
        self.db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))

    def meta_values(self, prefix: str) -> list[str]:
        """Return the values whose keys start with *prefix*, in the order of the keys."""
        query = "SELECT value FROM meta WHERE key >= ? AND key < ? ORDER BY key"
        return [value for (value,) in self.db.execute(query, (prefix, prefix + "\U0010ffff"))]

    def delete_meta(self, key: str) -> None:
        self.db.execute("DELETE FROM meta WHERE key = ?", (key,))

    def compact(self) -> bool:
        """Rewrite the file and empty the WAL, so that no deleted text stays. False if a reader kept the WAL."""
        self.db.execute("VACUUM")  # pages that were split in the past keep stray copies in their unused space
        busy, _, _ = self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").get
        return not busy

    def copy_to(self, path: Path) -> None:
        """Write a whole copy. Copying the file itself would miss what is in the WAL."""
        path.touch(mode=0o600, exist_ok=False)
        self.db.execute("VACUUM INTO ?", (str(path),))

    def outdated(self) -> bool:
        """Whether the file was removed, replaced, emptied or upgraded since we opened it, or we read a snapshot."""
        return self.db.readonly("main") or not _size(self.home.store) or self._identify() != self._identity

    def _identify(self) -> tuple[object, ...]:
        status = self.home.store.stat()
        return status.st_dev, status.st_ino, schema.version(self.db), self.meta("store_id"), self.meta("restored")

    def close(self) -> None:
        self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def sidecar_files(path: Path) -> list[Path]:
    """Return the WAL, shared-memory and journal files of the database at *path*."""
    return [path.with_name(path.name + suffix) for suffix in ("-wal", "-shm", "-journal")]


def _create(home: Home, allowed: bool) -> None:
    """Build a new store under a temporary name and rename it, so that nobody opens a half-made one."""
    path, checkpoint = home.store, JournalCheckpoint(home)
    if checkpoint.read()[0] and not _size(path):
        raise Damaged(path, "has been emptied" if path.exists() else "is missing")
    if _was_set_up(home) and not _size(path):
        raise Vanished(path)
    if not allowed:
        raise NoStore(path)
    private_folder(home.data)
    with Lock(home.keys / "create.lock"):
        if _size(path):
            return
        temporary = private_folder(path.parent) / f".{path.name}.new"
        for leftover in (temporary, *sidecar_files(temporary), *sidecar_files(path)):
            leftover.unlink(missing_ok=True)
        temporary.touch(mode=0o600)
        db = apsw.Connection(str(temporary))
        try:
            with db:
                schema.migrate(db)
            if not network_mount(path):
                db.pragma("journal_mode", "wal")
        finally:
            db.close()
        rename(temporary, path)


def _was_set_up(home: Home) -> bool:
    try:
        return home.store_pointer.read_bytes() == os.fsencode(home.store)
    except OSError:
        return False


def _busy_handler(path: Path, timeout: float) -> Callable[[int], bool]:
    """Return a busy handler that retries often, at random intervals.

    SQLite's own slows to ten tries a second, so on a slow disk new writers keep overtaking one that has waited long.
    """
    started, checked = 0.0, False

    def try_again(tries: int) -> bool:
        nonlocal started, checked
        if not tries:
            started, checked = time.monotonic(), False
        time.sleep((1 + os.urandom(1)[0] / 64) / 1000)
        waited = time.monotonic() - started
        if waited > _SUSPENDED_CHECK_SECONDS and not checked:
            checked = True
            if suspended.describe_holders(path):
                return False
        return waited < timeout

    return try_again


def _connect(path: Path, timeout: float) -> apsw.Connection:
    had_wal = sidecar_files(path)[0].exists()
    db = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE)
    try:
        db.set_busy_handler(_busy_handler(path, timeout))
        if db.pragma("application_id") != schema.APPLICATION_ID:
            db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int(had_wal))
            raise Foreign(path)
        wanted = "delete" if network_mount(path) else "wal"
        if db.pragma("journal_mode") != wanted:
            with suppress(apsw.BusyError, apsw.ReadOnlyError):  # either mode works; the next to open it tries again
                db.pragma("journal_mode", wanted)
        db.execute(
            "PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF; PRAGMA synchronous = FULL;"
            "PRAGMA fullfsync = ON;"  # on a Mac, a plain flush stops at the disk's cache
            "PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216"
        ).fetchall()
    except BaseException:
        db.close()
        raise
    return db


def open_snapshot(path: Path) -> apsw.Connection:
    """Open a WAL database for reading where nothing can be written: on a full disk, or in a read-only folder.

    It takes no lock and needs no shared-memory file, so close it soon: it does not see later writes.
    """
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    if not _size(sidecar_files(path)[0]):
        return apsw.Connection(f"{path.as_uri()}?immutable=1", flags=flags)
    db = apsw.Connection(path.as_uri(), flags=flags, vfs="win32-none" if os.name == "nt" else "unix-none")
    db.pragma("locking_mode", "exclusive")  # keeps the WAL's index in memory
    return db


def _connect_snapshot(path: Path) -> apsw.Connection:
    db = open_snapshot(path)
    try:
        if db.pragma("application_id") != schema.APPLICATION_ID:
            raise Foreign(path)
        db.execute("PRAGMA trusted_schema = OFF; PRAGMA temp_store = MEMORY").fetchall()
    except BaseException:
        db.close()
        raise
    return db
