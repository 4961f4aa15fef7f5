"""Open another program's SQLite database without changing it."""

import errno
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from urllib.parse import quote

MAGIC = b"SQLite format 3\0"
#: Of a database with its log.
MAX_DATABASE_BYTES = 4_000_000_000


@contextmanager
def open_unchanged(path: Path) -> Iterator[sqlite3.Connection]:
    """Connect to *path*. One with a log is copied first: even a read-only connection writes beside it."""
    path = path.resolve()
    logs = [log for suffix in ("-wal", "-journal") if (log := Path(f"{path}{suffix}")).is_file() and log.stat().st_size]
    if sum(file.stat().st_size for file in (path, *logs)) > MAX_DATABASE_BYTES:
        raise OSError(errno.EFBIG, f"it is a database of more than {MAX_DATABASE_BYTES // 10**9} GB", str(path))
    with tempfile.TemporaryDirectory(prefix="skillmem-scan-") as folder:
        for file in (path, *logs) if logs else ():
            shutil.copyfile(file, Path(folder, file.name))
        address = _address(Path(folder, path.name)) if logs else f"{_address(path)}?mode=ro&immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as db:
            db.text_factory = lambda data: data.decode("utf-8", "replace")
            db.execute("PRAGMA trusted_schema = OFF")
            yield db


def _address(path: PurePath) -> str:
    """Return the file's URI. Unlike `as_uri`, it keeps a Windows share's host in the path, as SQLite needs."""
    name = path.as_posix()
    return f"file://{'' if name.startswith('/') else '/'}{quote(os.fsencode(name), safe='/:')}"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
