"""Read other programs' files and databases, within limits. An error never quotes them."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from skillmem import text
from skillmem.errors import BadInput
from skillmem.formats import sqlite

#: Of a database or a JSON Lines file, in bytes.
MAX_INPUT_BYTES = 2_000_000_000
#: The files of a folder, the records of a file, or the rows of a table.
MAX_RECORDS = 500_000
#: Of one row of a database, in bytes.
MAX_ROW_BYTES = 20_000_000

Row = dict[str, Any]


def decoded(data: bytes) -> str:
    try:
        return text.decode(data)
    except UnicodeDecodeError as error:
        raise BadInput(f"It is not valid {error.encoding.upper()} at byte {error.start}. Save it as UTF-8.") from None


def file_size(path: Path, most: int) -> int:
    """The size of a regular file that has at most *most* bytes."""
    with _readable():
        if not path.is_file():  # a pipe would block
            raise BadInput("It is missing, or is not a regular file.")
        if (size := path.stat().st_size) > most:
            raise BadInput(f"It is larger than {most:,} bytes.")
        return size


def file_bytes(path: Path, most: int) -> bytes:
    size = file_size(path, most)
    with _readable(), path.open("rb") as file:
        return file.read(size)


def file_head(path: Path, size: int = 100) -> bytes:
    """Enough of a file to tell its format."""
    file_size(path, MAX_INPUT_BYTES)
    with _readable(), path.open("rb") as file:
        return file.read(size)


def within(root: Path, path: Path) -> bool:
    """Whether *path*, with every link and junction followed, is still under the resolved folder *root*."""
    try:
        return path.resolve().is_relative_to(root)
    except (OSError, ValueError, RuntimeError):
        return False


def check_count(number: int, what: str) -> None:
    if number > MAX_RECORDS:
        raise BadInput(f"It has more than {MAX_RECORDS:,} {what}. Import it in parts.")


def tables(path: Path, names: Collection[str], *, without: Collection[str] = ()) -> dict[str, list[Row]]:
    """The rows of those tables *names* that the SQLite file has, less the columns *without*. It is not changed."""
    try:
        with _readable(), sqlite.open_unchanged(path) as db:
            db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_ROW_BYTES)
            stored = {
                name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage")
            }
            return {name: _rows(db, name, without) for name in names if name in stored}
    except sqlite3.DataError:
        raise BadInput(f"It has a row of more than {MAX_ROW_BYTES:,} bytes.") from None
    except (sqlite3.Error, UnicodeDecodeError) as error:
        cause = getattr(error, "sqlite_errorname", type(error).__name__)
        raise BadInput(f"It is a damaged or encrypted SQLite database ({cause}).") from None


def _rows(db: sqlite3.Connection, table: str, without: Collection[str]) -> list[Row]:
    check_count(db.execute(f"SELECT count(*) FROM {table}").fetchone()[0], "rows in a table")
    # This list leaves out the columns that are formulas, with which a small file can hold any amount.
    names = [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,)) if name not in without]
    quoted = ", ".join(map(sqlite.quoted, names))
    return [dict(zip(names, row, strict=True)) for row in db.execute(f"SELECT {quoted} FROM {table} ORDER BY rowid")]


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"It cannot be read: {error.strerror}.") from None
