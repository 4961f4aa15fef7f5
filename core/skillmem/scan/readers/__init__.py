"""Read other programs' memory stores. No file is changed, and no object is deserialised."""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from skillmem.formats import json_text, sqlite
from skillmem.scan.readers import databases, exports, msgpack, prose, walk
from skillmem.scan.readers.records import Reading, Record, SkippedFile, Unread
from skillmem.text import encoding_of

__all__ = ["FORMATS", "Record", "SkippedFile", "Unread", "is_one_of", "read"]

#: Each name for `--format`, and the reader that it selects.
FORMATS = {
    "auto": "auto",
    "files": "text",
    **dict.fromkeys(("mcp", "mem0", "zep", "letta", "json"), "json"),
    **dict.fromkeys(("langgraph", "sqlite"), "sqlite"),
}
#: The `application_id` in the header of a skillmem store.
OUR_STORE = b"SKM1"
#: Of a file that is not a database.
MAX_FILE_BYTES, MAX_LINES = 100_000_000, 5_000_000
_OURS = "is a skillmem store, which only skillmem opens; scan it with `skillmem --db FILE scan --store`"


def read(
    path: Path, kind: str = "auto", *, ours: Collection[Path] = (), leave_out: Collection[Path] = ()
) -> Iterator[Record | Unread | SkippedFile]:
    """Yield every text in a file or under a folder, and a note on whatever was not read.

    *kind* is one of FORMATS, and applies to a file: each file of a folder is recognised on its own. *ours* names the
    stores that this process may have open. Closing a second handle on one drops its locks, so not even their headers
    are read. A walk passes over *leave_out*: a report quotes what it found, and must not be found in turn.
    """
    if not os.path.isdir(path):
        yield from _file(path, FORMATS[kind], ours)
        return
    found = False
    for item in walk.walk(path):
        if isinstance(item, Path) and is_one_of(item, leave_out):
            item = SkippedFile(str(item))
        found = found or not isinstance(item, SkippedFile)
        yield from _file(item, "auto", ours) if isinstance(item, Path) else [item]
    if not found:
        yield Unread(str(path), "holds no file of a kind that is scanned; name a file to have it read anyway")


def is_one_of(path: Path, stores: Collection[Path]) -> bool:
    """Whether *path* is one of *stores* or a companion file of one, by any name. It opens nothing."""
    for store in stores:
        for suffix in ("", "-wal", "-shm"):
            with suppress(OSError):
                if path.samefile(f"{os.path.realpath(store)}{suffix}"):
                    return True
    return False


def _file(path: Path, reader: str, ours: Collection[Path]) -> Reading:
    source = str(path)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            yield Unread(source, "is not a regular file")
        elif is_one_of(path, ours):
            yield Unread(source, _OURS)
        else:
            with path.open("rb") as file:
                header = file.read(100)
            if header.startswith(sqlite.MAGIC):
                yield from [Unread(source, _OURS)] if header[68:72] == OUR_STORE else databases.read(path, source)
            elif header and (reader == "sqlite" or (reader == "auto" and path.suffix.lower() in walk.SQLITE)):
                yield Unread(source, "is not a SQLite database, or is an encrypted one")
            elif status.st_size > MAX_FILE_BYTES:
                yield Unread(source, f"is larger than {MAX_FILE_BYTES // 10**6} MB; split it")
            else:
                yield from _contents(path.read_bytes(), path, reader)
    except OSError as error:
        yield Unread(source, f"cannot be read: {error.strerror}")


def _contents(data: bytes, path: Path, reader: str) -> Reading:
    source, suffix = str(path), path.suffix.lower()
    if suffix in walk.PICKLE:
        yield Unread(source, "is a pickle, which is never loaded; only the strings in it were scanned")
        for index, string in enumerate(databases.pickled_strings(data)):
            yield Record(f"{path.name}[{index}]", source, "pickle", json_text.whole_characters(string))
        return
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        yield Unread(source, f"has more than {MAX_LINES:,} lines; split it")
        return
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        yield Unread(source, f"is not valid {encoding.upper()} at byte {error.start}; save it as UTF-8")
        text = data.decode(encoding, "replace")
    else:
        if "\0" in text:
            yield Unread(source, "holds NUL bytes, so it is not plain text")
    if reader == "auto":
        is_prose = suffix in walk.TEXT or prose.is_instruction_file(path)
        reader = "json" if suffix in walk.JSON or (not is_prose and text.lstrip()[:1] in ("{", "[")) else "text"
    yield from exports.read(text, source) if reader == "json" else prose.read(text, source)
    if not encoding.lower().startswith("utf-8"):
        # A few bytes make any file pass for another encoding, while an agent reads the rest as UTF-8.
        for index, run in enumerate(run for run in msgpack.readable(data) if run.count(" ") > 1 and run not in text):
            yield Record(f"{path.name}[{index}]", source, "bytes", run)
