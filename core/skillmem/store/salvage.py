"""Recover rows from the raw pages of a damaged store, which SQLite refuses to open or stops reading halfway.

The file format is at https://www.sqlite.org/fileformat2.html.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import apsw

from skillmem.store.database import sidecar_files

PAGE_BYTES = 4096
_TABLE_LEAF = 13
_FORMAT_1_MEMORY_COLUMNS = 25
_TYPES = {"INTEGER": int, "TEXT": str, "BLOB": bytes}
#: These tables all have two text columns, so their first values tell them apart.
_ALIAS = "(git|path|remote|name|sync|checkout|former):"
_PAIRS = {
    "meta": f"(?s)store_id|allowed_hosts|sync:[0-9a-f]{{32}}|(?!{_ALIAS})[a-z-]+:.*",
    "projects": "[0-9a-f]{16}",
    "project_aliases": f"(?s){_ALIAS}.*",
}
#: In an order that lets each row find the one it refers to.
TABLES = (
    *_PAIRS,
    *("memories", "history", "side_files", "approvals", "evidence", "proposals", "quarantine", "rejections", "journal"),
)


def salvage(damaged: Path, db: apsw.Connection) -> None:
    """Put every whole row of *damaged* into the empty store *db*. No connection to *damaged* may be open."""
    columns = {
        table: list(db.execute(f"SELECT type, `notnull`, pk FROM pragma_table_info('{table}')")) for table in TABLES
    }
    found: dict[str, list[list[Any]]] = {table: [] for table in TABLES}
    for rowid, values in _rows(_pages(damaged)):
        if len(values) == _FORMAT_1_MEMORY_COLUMNS:  # a row keeps its old length until it is next written
            values = [*values, "[]", "[]"]
        for table, shape in columns.items():
            if len(values) == len(shape):
                # A table's integer key is not in its record: it is the row's id.
                row = [rowid, *values[1:]] if values[0] is None and shape[0][::2] == ("INTEGER", 1) else values
                if _fits(row, shape) and (table not in _PAIRS or re.fullmatch(_PAIRS[table], str(row[0]))):
                    found[table].append(row)
    for table, rows in found.items():
        for row in rows:
            _insert(db, table, row)


def copy_missing(source: apsw.Connection, db: apsw.Connection, tables: tuple[str, ...]) -> None:
    """Add the rows of *source* that *db* lacks, except those whose memory or project is lost."""
    for table in tables:
        for row in source.execute(f"SELECT * FROM {table}"):
            _insert(db, table, row)


def add_lost_projects(db: apsw.Connection) -> None:
    """Give each memory whose project is lost a project named after its id, so that it can still be reached."""
    db.execute("INSERT OR IGNORE INTO projects SELECT DISTINCT scope, scope FROM memories WHERE scope != ''")


def _insert(db: apsw.Connection, table: str, row: Sequence[Any]) -> None:
    with suppress(apsw.ConstraintError):  # its memory or project is lost
        db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def _fits(row: list[Any], shape: list[Any]) -> bool:
    return all(
        not (required or key) if value is None else isinstance(value, _TYPES[kind])
        for value, (kind, required, key) in zip(row, shape, strict=True)
    )


def _pages(path: Path) -> dict[int, memoryview]:
    """The file's pages by number, with the commits in its WAL laid over them."""
    data, log = (memoryview(each.read_bytes() if each.exists() else b"") for each in (path, sidecar_files(path)[0]))
    pages = {at // PAGE_BYTES + 1: data[at : at + PAGE_BYTES] for at in range(0, len(data), PAGE_BYTES)}
    uncommitted = {}
    for at in range(32, len(log) - PAGE_BYTES - 23, PAGE_BYTES + 24):
        if log[at + 8 : at + 16] != log[16:24]:  # a frame from before the log was last restarted
            break
        number, size_after_commit = struct.unpack_from(">II", log, at)
        uncommitted[number] = log[at + 24 : at + 24 + PAGE_BYTES]
        if size_after_commit:
            pages |= uncommitted
    return pages


def _rows(pages: dict[int, memoryview]) -> Iterator[tuple[int, list[Any]]]:
    for page in pages.values():
        if len(page) == PAGE_BYTES and page[0] == _TABLE_LEAF:
            for cell in range(min(struct.unpack_from(">H", page, 3)[0], PAGE_BYTES // 2 - 4)):
                with suppress(IndexError, KeyError, ValueError, struct.error):
                    size, at = _varint(page, struct.unpack_from(">H", page, 8 + 2 * cell)[0])
                    rowid, at = _varint(page, at)
                    yield rowid % 2**63, _record(_payload(pages, page, at, size))


def _payload(pages: dict[int, memoryview], page: memoryview, at: int, size: int) -> bytes:
    most, least = PAGE_BYTES - 35, (PAGE_BYTES - 12) * 32 // 255 - 23
    local = size if size <= most else least + (size - least) % (PAGE_BYTES - 4)
    local = local if local <= most else least
    payload, link, seen = bytearray(page[at : at + local]), page[at + local : at + local + 4], set()
    while len(payload) < size:
        number = int.from_bytes(link)
        if number in seen:
            raise ValueError("the overflow pages run in a circle")
        seen.add(number)
        link = pages[number][:4]
        payload += pages[number][4:]
    return bytes(payload[:size])


def _record(payload: bytes) -> list[Any]:
    start, at = _varint(payload, 0)
    header_end, values = start, list[Any]()
    while at < header_end:
        kind, at = _varint(payload, at)
        size = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)[kind] if kind < 12 else (kind - 12) // 2
        raw, start = payload[start : start + size], start + size
        if kind >= 12:
            values.append(raw.decode("utf-8", "replace") if kind % 2 else raw)
        else:
            values.append({0: None, 8: 0, 9: 1}.get(kind, int.from_bytes(raw, signed=True)))
    if start != len(payload):
        raise ValueError("not a whole record")
    return values


def _varint(data: memoryview | bytes, at: int) -> tuple[int, int]:
    value = 0
    for byte in range(at, at + 8):
        value = value << 7 | data[byte] & 0x7F
        if data[byte] < 0x80:
            return value, byte + 1
    return value << 8 | data[at + 8], at + 9
