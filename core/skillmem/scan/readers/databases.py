"""Read SQLite cell by cell: mem0's history, LangGraph's stores and checkpoints, and any other database."""

import pickletools
import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from skillmem.formats import json_text, memory_stores, sqlite
from skillmem.scan.readers import msgpack
from skillmem.scan.readers.records import Reading, Record, Unread

MAX_CELL_BYTES = 32_000_000
_VECTOR_COLUMN = re.compile(r"embed|vec", re.IGNORECASE)
#: The tables in which a virtual table keeps its index. The text that it indexes is in another.
_INDEX_TABLE = re.compile(r"data|idx|docsize|segments|segdir|stat|node|chunks|vector_chunks\d+|metadatachunks\d+")
_HASH_BYTES = 32  # ids and hashes are no longer than this
_PICKLED = "pickles, which are never loaded; only the strings in them were scanned"
_UNKNOWN = "bytes in an unknown encoding; only the text that shows in them was scanned"
_PAST_LIMIT = f"MessagePack of more than {msgpack.MAX_VALUES:,} values, or nested too deeply"

Row = dict[str, Any]


class _Table(NamedTuple):
    name: str
    columns: list[str]
    is_index: bool

    @property
    def store(self) -> str:
        columns = set(self.columns)
        if memory_stores.is_mem0_history(columns):
            return "mem0"
        return "langgraph" if {"prefix", "key", "value"} <= columns or "checkpoint_ns" in columns else "sqlite"


def read(path: Path, source: str) -> Reading:
    """The texts in every cell of every table."""
    try:
        with sqlite.open_unchanged(path) as db:
            db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_CELL_BYTES)
            for table in _tables(db):
                try:
                    yield from _cells(db, table, source)
                except sqlite3.Error as error:
                    yield Unread(source, f"table {_shown(table.name)} cannot be read ({_cause(error)})")
    except (sqlite3.Error, UnicodeDecodeError) as error:
        yield Unread(source, f"is a damaged or encrypted SQLite database ({_cause(error)})")


def _cause(error: Exception) -> str:
    # SQLite's own message may quote the file's schema.
    name = str(getattr(error, "sqlite_errorname", type(error).__name__))
    return f"a cell is larger than {MAX_CELL_BYTES // 10**6} MB" if name == "SQLITE_TOOBIG" else name


def _shown(name: str) -> str:
    return name if re.fullmatch(r"\w{1,40}", name, re.ASCII) else "with an unusual name"


def _tables(db: sqlite3.Connection) -> list[_Table]:
    """The tables that hold rows. Views and virtual tables are code, and show only what these hold."""
    found = db.execute("SELECT name, rootpage FROM sqlite_master WHERE type LIKE 'table' ORDER BY name").fetchall()
    virtual = [f"{name}_" for name, page in found if not page]
    return [
        _Table(
            name,
            [column for (column,) in db.execute("SELECT name FROM pragma_table_info(?)", (name,))],
            any(name.startswith(prefix) and _INDEX_TABLE.fullmatch(name[len(prefix) :]) for prefix in virtual),
        )
        for name, page in found
        if page and not name.startswith("sqlite_")
    ]


def _rows(db: sqlite3.Connection, table: _Table) -> Iterator[tuple[object, Row]]:
    selection = f"{', '.join(map(sqlite.quoted, table.columns))} FROM {sqlite.quoted(table.name)}"
    try:
        rows = db.execute(f"SELECT _rowid_, {selection} ORDER BY 1")
    except sqlite3.OperationalError:  # WITHOUT ROWID
        rows = db.execute(f"SELECT row_number() OVER (), {selection}")
    for rowid, *cells in rows:
        yield rowid, dict(zip(table.columns, cells, strict=True))


def _cells(db: sqlite3.Connection, table: _Table, source: str) -> Reading:
    store, name = table.store, json_text.shortened(table.name)
    current = _current_rows(db, table) if store == "mem0" else None
    faults: dict[tuple[str, str], int] = {}
    for rowid, row in _rows(db, table):
        entry, subject = f"{name}#{rowid}", _subject(store, row)
        for column, cell in zip(map(json_text.shortened, row), row.values(), strict=True):
            if isinstance(cell, bytes):
                cell, fault = (None, "") if table.is_index else _decoded(cell, row.get("type"))
                if fault in (_UNKNOWN, _PAST_LIMIT) and _VECTOR_COLUMN.search(column):
                    continue
                if fault:
                    faults[column, fault] = faults.get((column, fault), 0) + 1
            live = current is None or (rowid in current and column != "old_memory")
            for field, text in json_text.texts(cell, column):
                label = f"{name}.{column}#{rowid}{field[len(column) :]}"
                yield Record(label, source, store, text, entry, field, subject, live=live)
    for (column, fault), count in faults.items():
        yield Unread(source, f"column {_shown(column)} of table {_shown(table.name)} holds {fault} (rows: {count})")


def _current_rows(db: sqlite3.Connection, table: _Table) -> set[object]:
    """In mem0's history, the last row of each memory that was not deleted."""
    last = {row["memory_id"]: (rowid, row["event"]) for rowid, row in _rows(db, table)}
    return {rowid for rowid, event in last.values() if event != "DELETE"}


def _subject(store: str, row: Row) -> str:
    """What the store's own API calls the row."""
    keys = {"mem0": ("memory_id",), "langgraph": ("prefix", "key", "thread_id", "checkpoint_id")}.get(store, ())
    return json_text.shortened("/".join(str(row[key]) for key in keys if key in row))


def _decoded(blob: bytes, encoding: object) -> tuple[Any, str]:
    """The plain data in *blob*, and what kept any of it from being read."""
    with suppress(UnicodeDecodeError):
        text = blob.decode()
        if (
            "\0" not in text
            and encoding != "pickle"
            and (encoding != "msgpack" or json_text.embedded(text) is not None)
        ):
            return text, ""
    if encoding == "pickle" or re.match(rb"\x80[\x02-\x05].", blob, re.DOTALL):
        return pickled_strings(blob), _PICKLED
    try:
        return msgpack.unpack(blob), ""
    except msgpack.PastLimit:
        return msgpack.readable(blob), _PAST_LIMIT
    except ValueError:
        return msgpack.readable(blob), _UNKNOWN if len(blob) > _HASH_BYTES else ""


def pickled_strings(data: bytes) -> list[str]:
    """The strings in a pickle, from a listing of its opcodes. None of them is run."""
    try:
        return [argument for _, argument, _ in pickletools.genops(data) if isinstance(argument, str)]
    except ValueError:
        return msgpack.readable(data)
