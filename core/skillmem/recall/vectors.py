"""`vectors.db`: a vector for each passage, by model and digest, and the list of what is still to be embedded.

It is disposable: when it is damaged or old it is made again. Its tables are ordinary ones that sqlite-vec's functions
search, so an install without that extension can still erase from them.
"""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import apsw

from skillmem.files import Lock
from skillmem.memory import Memory
from skillmem.recall import index
from skillmem.recall.passages import SHIFT
from skillmem.recall.queries import Reach
from skillmem.store import Store
from skillmem.store.database import companions, network_mount

#: Raise it whenever the tables, or the text that stands behind a vector, change.
_FORMAT = 1 + 100 * index.VERSION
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
    id INTEGER PRIMARY KEY AUTOINCREMENT, model INTEGER NOT NULL, passage INTEGER NOT NULL, vector BLOB NOT NULL,
    UNIQUE (model, passage)
);
-- One bit for each number of a vector, in rows narrow enough to scan.
CREATE TABLE signs (
    id INTEGER PRIMARY KEY, model INTEGER NOT NULL, passage INTEGER NOT NULL, scope TEXT NOT NULL, kind TEXT NOT NULL,
    foreign_script INTEGER NOT NULL, bits BLOB NOT NULL
);
"""


#: What reading or writing the file can raise. Damaged pages also give text that is no text, and values of any type.
ERRORS = (apsw.Error, ValueError, TypeError)
#: These say nothing against the file.
_PASSING = (
    *(apsw.BusyError, apsw.LockedError, apsw.ProtocolError, apsw.NoMemError, apsw.ExtensionLoadingError),
    *(apsw.CantOpenError, apsw.PermissionsError, apsw.ReadOnlyError, apsw.FullError, apsw.IOError),
)


class Packed(NamedTuple):
    """A vector as it is stored."""

    numbers: bytes  #: int8
    signs: bytes


class Vectors:
    """One connection. Its methods raise ERRORS; after one that shows it `damaged`, call `discard`."""

    def __init__(self, path: Path, patience: float) -> None:
        self._path = path
        self._searchable = False
        try:
            self.db = _connect(path, patience)
        except ERRORS as error:
            if not damaged(error):
                raise
            discard(path)
            self.db = _connect(path, patience)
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
            # The head is read first: what is written meanwhile is then met again next time.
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
                for table in ("memories", "vectors", "signs"):
                    self.db.execute(f"DELETE FROM {table} WHERE model = ?", (model,))

    def pending(self, model: int, limit: int = -1) -> list[int]:
        """The memories that wait for vectors, newest first."""
        query = "SELECT id FROM memories INDEXED BY pending WHERE model = ? AND pending ORDER BY change DESC LIMIT ?"
        return [memory_id for (memory_id,) in self.db.execute(query, (model, limit))]

    def put(self, model: int, embedded: Iterable[tuple[Memory, Sequence[Packed]]]) -> None:
        """Store the vectors of each memory's passages, unless it changed or another process was quicker."""
        with _immediate(self.db):
            for memory, vectors in embedded:
                script = self.db.execute(
                    """UPDATE memories SET pending = 0 WHERE model = ? AND id = ? AND digest = ? AND pending
                       RETURNING foreign_script""",
                    (model, memory.id, memory.digest),
                ).get
                for passage, vector in enumerate(vectors if script is not None else (), memory.id << SHIFT):
                    self.db.execute("INSERT INTO vectors VALUES (NULL, ?, ?, ?)", (model, passage, vector.numbers))
                    self.db.execute(
                        "INSERT INTO signs VALUES (last_insert_rowid(), ?, ?, ?, ?, ?, ?)",
                        (model, passage, memory.scope, str(memory.kind), script, vector.signs),
                    )
            self.db.execute("UPDATE models SET writes = writes + 1 WHERE id = ?", (model,))

    def give_up(self, model: int, ids: Iterable[int], change: int) -> None:
        """Stop waiting for those of *ids* that `put` passed over because their rows were changed behind the index."""
        self.db.execute(
            """UPDATE memories SET pending = 0
               WHERE model = ? AND id IN (SELECT value FROM json_each(?)) AND +pending AND change <= ?""",
            (model, json.dumps(list(ids)), change),
        )

    def shortlist(self, model: int, query: Packed, reach: Reach, foreign_only: bool, limit: int) -> list[int]:
        """The passages whose signs differ least from *query*'s; among equals, the first in the store."""
        rows = self._search(
            f"""SELECT passage FROM signs WHERE model = ? AND foreign_script >= ? AND {reach.condition}
                ORDER BY vec_distance_hamming(vec_bit(bits), vec_bit(?)), passage LIMIT ?""",
            (model, foreign_only, *reach.values, query.signs, limit),
        )
        return [passage for (passage,) in rows]

    def cosines(self, model: int, query: Packed, passages: Iterable[int]) -> dict[int, float]:
        """The similarity to *query* of those of *passages* that have a vector."""
        return dict(
            self._search(
                """SELECT passage, coalesce(1 - vec_distance_cosine(vec_int8(vector), vec_int8(?)), 0) FROM vectors
                   WHERE model = ? AND passage IN (SELECT value FROM json_each(?))""",
                (query.numbers, model, json.dumps(list(passages))),
            )
        )

    def foreign_among(self, model: int, passages: Iterable[int]) -> list[int]:
        query = f"""SELECT value FROM json_each(?) CROSS JOIN memories m
                    ON model = ? AND m.id = value >> {SHIFT} AND foreign_script"""
        return [passage for (passage,) in self.db.execute(query, (json.dumps(list(passages)), model))]

    def check(self) -> None:
        """Raise for damage that a search would meet only later, or that would only make it miss."""
        self.load_search()
        with self.db:  # one snapshot
            whole = self.db.execute("PRAGMA quick_check(1)").get == "ok"
            paired = self.db.execute("SELECT (SELECT count(*) FROM vectors) = (SELECT count(*) FROM signs)").get
        if not (whole and paired):
            raise apsw.CorruptError("the vectors are incomplete")

    def wipe(self) -> None:
        """Rewrite the file, so that nothing deleted stays in it."""
        self.db.execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def load_search(self) -> None:
        """Load sqlite-vec, by its path: importing its module would import numpy."""
        if not self._searchable:
            spec = find_spec("sqlite_vec")
            self.db.enable_load_extension(True)
            self.db.load_extension(str(Path((spec and spec.origin) or "").with_name("vec0")))
            self.db.enable_load_extension(False)
            self._searchable = True

    def _search(self, query: str, values: "tuple[apsw.SQLiteValue, ...]") -> apsw.Cursor:
        self.load_search()
        return self.db.execute(query, values)

    def _followed(self, store: Store, key: str, totals: index.Totals) -> tuple[int, int]:
        """The model's number, and the last change that it has seen: -1 if the store was rebuilt or restored since."""
        row = self.db.execute("SELECT id, build, change, journal_seq, journal_hash FROM models WHERE key = ?", (key,))
        model, build, change, seq, link = row.get or (0, None, 0, 0, None)
        same = build == totals.build and change <= totals.changes
        same = same and link == (store.db.execute("SELECT hash FROM journal WHERE seq = ?", (seq,)).get or "")
        return model, change if same else -1

    def _digest(self, model: int, memory_id: int) -> str | None:
        query = "SELECT digest FROM memories WHERE model = ? AND id = ?"
        digest: str | None = self.db.execute(query, (model, memory_id)).get
        return digest

    def _drop(self, model: int, memory_id: int) -> None:
        rows = self.db.execute(
            "DELETE FROM vectors WHERE model = ? AND passage >= ? AND passage < ? RETURNING id",
            (model, memory_id << SHIFT, (memory_id + 1) << SHIFT),
        ).fetchall()
        self.db.executemany("DELETE FROM signs WHERE id = ?", rows)
        self.db.execute("DELETE FROM memories WHERE model = ? AND id = ?", (model, memory_id))


def damaged(error: Exception) -> bool:
    """Whether *error* is the file's fault. A full disk is no reason to throw away an hour of embedding."""
    return not isinstance(error, _PASSING) or getattr(error, "extendedresult", 0) == apsw.SQLITE_IOERR_SHORT_READ


def trouble(path: Path, error: Exception) -> str:
    """What *error* means for the person."""
    if isinstance(error, apsw.ExtensionLoadingError):
        return "sqlite-vec is installed, but does not load. Install skillmem again."
    if isinstance(error, apsw.BusyError | apsw.LockedError):
        return "Another program is writing the vectors. Try again in a moment."
    cure = "Run `skillmem reindex --all`." if damaged(error) else "Check its permissions and disk, or delete it."
    return f"The vectors in {path} cannot be used ({type(error).__name__}). {cure}"


def discard(path: Path) -> None:
    """Windows keeps a file that another process has open. The next to meet its damage then tries again."""
    for each in (*companions(path), path):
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
    """Under a lock, or a second process could delete the WAL that the first has just begun."""
    with suppress(OSError), Lock(path.with_name(f"{path.name}.new.lock")):
        if path.exists():
            return
        # A process that has the deleted file open still uses its WAL and its shared memory.
        for leftover in companions(path):
            with suppress(OSError):
                leftover.unlink()
        # Only when it is new: closing any descriptor of a database drops this process's locks on it.
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def _connect(path: Path, patience: float) -> apsw.Connection:
    if not path.exists():
        _create(path)
    db = apsw.Connection(str(path))
    try:
        db.set_busy_timeout(int(patience * 1000))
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
