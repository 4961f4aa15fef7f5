"""`vectors.db`: a vector for each passage, by model and digest, and the list of what is still to be embedded.

It is disposable: when it is damaged or old it is made again. This module needs no numpy, so that an install without
the `semantic` extra can still erase from it.
"""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from skillmem.files import Lock
from skillmem.memory import Memory
from skillmem.recall import index
from skillmem.recall.passages import SHIFT
from skillmem.store import Store
from skillmem.store.database import network_mount, sidecar_files

#: Raise it whenever the tables, or the text that stands behind a vector, change.
_FORMAT = 3 + 100 * index.VERSION
_TABLES = """
CREATE TABLE models (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, writes INTEGER NOT NULL DEFAULT 0,
    build TEXT, change INTEGER, journal_seq INTEGER, journal_hash TEXT
);
CREATE TABLE memories (
    model INTEGER, id INTEGER, digest TEXT NOT NULL, change INTEGER NOT NULL, foreign_script INTEGER NOT NULL,
    pending INTEGER NOT NULL, PRIMARY KEY (model, id)
) WITHOUT ROWID;
CREATE INDEX pending ON memories (model, change) WHERE pending;
CREATE TABLE vectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT, model INTEGER NOT NULL, passage INTEGER NOT NULL, scope TEXT NOT NULL,
    kind TEXT NOT NULL, foreign_script INTEGER NOT NULL, scale REAL NOT NULL, vector BLOB NOT NULL,
    UNIQUE (model, passage)
);
"""


#: What reading or writing the file can raise. Damaged pages also give invalid text, and values of any type.
ERRORS = (apsw.Error, ValueError, TypeError)
#: Errors that do not mean that the file is damaged.
_NOT_DAMAGE = (
    *(apsw.BusyError, apsw.LockedError, apsw.ProtocolError, apsw.NoMemError),
    *(apsw.CantOpenError, apsw.PermissionsError, apsw.ReadOnlyError, apsw.FullError, apsw.IOError),
)


class Packed(NamedTuple):
    """A vector as it is stored."""

    numbers: bytes  #: int8
    scale: float  #: times the numbers, it gives a vector of length 1


class Vectors:
    """A connection to `vectors.db`. Its methods raise ERRORS; if one is `damaged`, call `discard`."""

    def __init__(self, path: Path, timeout: float) -> None:
        self._path = path
        try:
            self.db = _connect(path, timeout)
        except ERRORS as error:
            if not damaged(error):
                raise
            discard(path)
            self.db = _connect(path, timeout)
        self._identity = _identity(path)

    def replaced(self) -> bool:
        return _identity(self._path) != self._identity

    def close(self) -> None:
        self.db.close(force=True)

    def follow(self, store: Store, key: str, *, reads_foreign: bool) -> int:
        """Drop the vectors of texts that are gone, and list those that are new. Returns the model's number here."""
        totals = index.ensure(store)
        model, change = self._followed(store, key, totals)
        if model and change == totals.changes:
            return model
        with _immediate(self.db):
            # Read the head first, so that what is written meanwhile is seen next time.
            head, totals = store.journal.head(), index.ensure(store)
            self.db.execute("INSERT OR IGNORE INTO models (key) VALUES (?)", (key,))
            model, change = self._followed(store, key, totals)
            for memory_id, digest, number, script in store.db.execute(
                "SELECT id, digest, change, foreign_script FROM recall_memories WHERE change > ?", (change,)
            ):
                if (known := self._digest(model, memory_id)) != digest:
                    if known:
                        self._drop(model, memory_id)
                    row = model, memory_id, digest, number, script, reads_foreign or not script
                    self.db.execute("INSERT INTO memories VALUES (?, ?, ?, ?, ?, ?)", row)
            if self.db.execute("SELECT count(*) FROM memories WHERE model = ?", (model,)).get != totals.memories:
                live = store.db.execute("SELECT json_group_array(id) FROM recall_memories").get
                gone = "SELECT id FROM memories WHERE model = ? AND id NOT IN (SELECT value FROM json_each(?))"
                for (memory_id,) in list(self.db.execute(gone, (model, live))):
                    self._drop(model, memory_id)
            self.db.execute(
                """UPDATE models SET build = ?, change = ?, journal_seq = ?, journal_hash = ?, writes = writes + 1
                   WHERE id = ?""",
                (totals.build, totals.changes, *head, model),
            )
        return model

    def models(self) -> list[str]:
        return [key for (key,) in self.db.execute("SELECT key FROM models")]

    def keep_only(self, keys: Collection[str]) -> None:
        """Drop the vectors of other models."""
        for key in set(self.models()).difference(keys):
            with _immediate(self.db):
                model = self.db.execute("DELETE FROM models WHERE key = ? RETURNING id", (key,)).get
                for table in ("memories", "vectors"):
                    self.db.execute(f"DELETE FROM {table} WHERE model = ?", (model,))

    def pending(self, model: int, limit: int = -1) -> list[int]:
        """The memories that wait for vectors, newest first."""
        query = "SELECT id FROM memories INDEXED BY pending WHERE model = ? AND pending ORDER BY change DESC LIMIT ?"
        return [memory_id for (memory_id,) in self.db.execute(query, (model, limit))]

    def put(self, model: int, embedded: Iterable[tuple[Memory, Mapping[int, Packed]]]) -> None:
        """Store the vectors of each memory by passage number, unless it changed or another process was quicker."""
        with _immediate(self.db):
            for memory, vectors in embedded:
                script = self.db.execute(
                    """UPDATE memories SET pending = 0 WHERE model = ? AND id = ? AND digest = ? AND pending
                       RETURNING foreign_script""",
                    (model, memory.id, memory.digest),
                ).get
                for number, vector in vectors.items() if script is not None else ():
                    passage, group = (memory.id << SHIFT) + number, (memory.scope, str(memory.kind), script)
                    row = model, passage, *group, vector.scale, vector.numbers
                    self.db.execute("INSERT INTO vectors VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)
            self.db.execute("UPDATE models SET writes = writes + 1 WHERE id = ?", (model,))

    def give_up(self, model: int, ids: Iterable[int], change: int) -> None:
        """Stop waiting for those of *ids* that `put` skipped because their rows were changed without the index."""
        self.db.execute(
            """UPDATE memories SET pending = 0
               WHERE model = ? AND id IN (SELECT value FROM json_each(?)) AND +pending AND change <= ?""",
            (model, json.dumps(list(ids)), change),
        )

    def writes(self, model: int) -> int:
        """A number that changes whenever the model's vectors do."""
        return int(self.db.execute("SELECT writes FROM models WHERE id = ?", (model,)).get or 0)

    def after(self, model: int, row_id: int) -> Iterator[Any]:
        """The rows written after *row_id*."""
        columns = "id, passage, scope, kind, foreign_script, scale, vector"
        return self.db.execute(f"SELECT {columns} FROM vectors WHERE id > ? AND +model = ?", (row_id, model))

    def count(self, model: int) -> int:
        return int(self.db.execute("SELECT count(*) FROM vectors WHERE model = ?", (model,)).get)

    def ids(self, model: int) -> list[int]:
        query = "SELECT json_group_array(id) FROM vectors WHERE model = ?"
        return list(json.loads(self.db.execute(query, (model,)).get))

    def check(self) -> None:
        """Raise for damage that a search would meet only later."""
        if self.db.execute("PRAGMA quick_check(1)").get != "ok":
            raise apsw.CorruptError("the vectors are damaged")

    def wipe(self) -> None:
        """Rewrite the file, so that nothing deleted stays in it."""
        self.db.execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def _followed(self, store: Store, key: str, totals: index.Totals) -> tuple[int, int]:
        """The model's number, and the last change that it has seen: -1 if the store was rebuilt or restored since."""
        row = self.db.execute("SELECT id, build, change, journal_seq, journal_hash FROM models WHERE key = ?", (key,))
        model, build, change, seq, link = row.get or (0, None, 0, 0, None)
        same = build == totals.build and change <= totals.changes
        same = same and link == (store.journal.hash_at(seq) or "")
        return model, change if same else -1

    def _digest(self, model: int, memory_id: int) -> str | None:
        query = "SELECT digest FROM memories WHERE model = ? AND id = ?"
        digest: str | None = self.db.execute(query, (model, memory_id)).get
        return digest

    def _drop(self, model: int, memory_id: int) -> None:
        span = memory_id << SHIFT, (memory_id + 1) << SHIFT
        self.db.execute("DELETE FROM vectors WHERE model = ? AND passage >= ? AND passage < ?", (model, *span))
        self.db.execute("DELETE FROM memories WHERE model = ? AND id = ?", (model, memory_id))


def damaged(error: Exception) -> bool:
    """Return whether *error* means that the file is damaged. A full disk is no reason to discard the vectors."""
    return not isinstance(error, _NOT_DAMAGE) or getattr(error, "extendedresult", 0) == apsw.SQLITE_IOERR_SHORT_READ


def explain(path: Path, error: Exception) -> str:
    """Say what *error* means for the user, and the fix."""
    if isinstance(error, apsw.BusyError | apsw.LockedError):
        return "Another program is writing the vectors. Try again in a moment."
    fix = "Run `skillmem reindex --all`." if damaged(error) else "Check its permissions and disk, or delete it."
    return f"The vectors in {path} cannot be used ({type(error).__name__}). {fix}"


def discard(path: Path) -> None:
    """Delete the file. On Windows that fails while another process has it open; the next reader tries again."""
    for each in (*sidecar_files(path), path):
        with suppress(OSError):
            each.unlink()


@contextmanager
def _immediate(db: apsw.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


def _create(path: Path) -> None:
    """Create the file under a lock, or a second process could delete the WAL that the first has just begun."""
    with suppress(OSError), Lock(path.with_name(f"{path.name}.new.lock")):
        if path.exists():
            return
        # A process that has the deleted file open still uses its WAL and its shared memory.
        for leftover in sidecar_files(path):
            with suppress(OSError):
                leftover.unlink()
        # Only when it is new: closing any descriptor of a database drops this process's locks on it.
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def _connect(path: Path, timeout: float) -> apsw.Connection:
    if not path.exists():
        _create(path)
    db = apsw.Connection(str(path))
    try:
        db.set_busy_timeout(int(timeout * 1000))
        db.execute("PRAGMA trusted_schema = OFF; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON").fetchall()
        if not db.pragma("user_version"):
            if not network_mount(path):
                with suppress(apsw.BusyError):  # another process is doing the same
                    db.pragma("journal_mode", "wal")
            with _immediate(db):
                if not db.pragma("user_version"):
                    db.execute(f"{_TABLES} PRAGMA user_version = {_FORMAT}").fetchall()
        if db.pragma("user_version") != _FORMAT:
            raise apsw.SchemaChangeError("the vectors are in another release's format")
    except BaseException:
        db.close(force=True)
        raise
    return db


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
