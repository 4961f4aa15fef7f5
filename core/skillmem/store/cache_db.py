"""Open or rebuild the SQLite files that may be lost: the activity records, and sync's state and notices."""

from contextlib import closing, suppress
from pathlib import Path

import apsw

from skillmem.files import private_folder
from skillmem.store.database import sidecar_files

CORRUPT = (apsw.CorruptError, apsw.NotADBError)
_UNWRITABLE = (OSError, apsw.CantOpenError, apsw.ReadOnlyError, apsw.FullError, apsw.IOError, apsw.BusyError)


def connect(path: Path, schema: str, version: int, *, timeout_ms: int, optional: bool = False) -> apsw.Connection:
    """Open *path*, and run *schema* if the file is older than *version*. A corrupt file is made again.

    An *optional* database is never flushed to disk, and lives in memory when its file cannot be used.
    """
    try:
        try:
            return _open(path, schema, version, timeout_ms, optional)
        except CORRUPT:
            delete(path)
            return _open(path, schema, version, timeout_ms, optional)
    except (*_UNWRITABLE, *CORRUPT):
        if not optional:
            raise
        return _open(None, schema, version, timeout_ms, optional)


def delete(path: Path) -> None:
    """Delete a database. Windows refuses while another process has it open, and then it stays."""
    with suppress(OSError):
        for file in (path, *sidecar_files(path)):
            file.unlink(missing_ok=True)


def is_corrupt(path: Path) -> bool:
    try:
        with closing(apsw.Connection(str(path))) as db:
            db.set_busy_timeout(30_000)
            return bool(db.execute("PRAGMA integrity_check(1)").get != "ok")
    except CORRUPT:
        return True


def _open(path: Path | None, schema: str, version: int, timeout_ms: int, optional: bool) -> apsw.Connection:
    if path and not path.exists():
        private_folder(path.parent)
        path.touch(mode=0o600)
    db = apsw.Connection(str(path or ":memory:"))
    try:
        db.set_busy_timeout(timeout_ms)
        db.pragma("synchronous", "off" if optional else "normal")
        if db.pragma("user_version") < version:
            db.pragma("journal_mode", "wal")
            db.execute(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {version}; COMMIT").fetchall()
    except BaseException:
        db.close(force=True)
        raise
    return db
