"""What this machine knows about one remote. It commits after the store, and repeating a step is always safe."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from skillmem.sync.databases import connect
from skillmem.sync.documents import Revision
from skillmem.sync.layout import ERASED, TEXT, Key

_SCHEMA = """
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
-- The remote's files at the commit `head`. One that is not part of a memory has no folder.
CREATE TABLE IF NOT EXISTS files (
    path TEXT PRIMARY KEY, folder TEXT, slug TEXT, part TEXT, blob TEXT, taken TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS files_by_key ON files (folder, slug);
CREATE TABLE IF NOT EXISTS bases (
    folder TEXT, slug TEXT, blob TEXT, line TEXT, seq INTEGER, refused INTEGER, pinned INTEGER,
    PRIMARY KEY (folder, slug)
) WITHOUT ROWID;
-- The memories that have to be looked at, since one side or the other has changed.
CREATE TABLE IF NOT EXISTS dirty (folder TEXT, slug TEXT, PRIMARY KEY (folder, slug)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS remarks (
    folder TEXT, slug TEXT, problem TEXT, PRIMARY KEY (folder, slug)
) WITHOUT ROWID;
-- What the journal's hashes name. Once a memory is erased, nothing else says so.
CREATE TABLE IF NOT EXISTS subjects (subject TEXT PRIMARY KEY, scope TEXT, slug TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS folders (folder TEXT PRIMARY KEY, scope TEXT);
-- Approvals that have been on this remote, so that their withdrawal belongs there too.
CREATE TABLE IF NOT EXISTS carried (id TEXT PRIMARY KEY, key TEXT) WITHOUT ROWID;
-- What may go to a team. If this is lost, changes wait until the owner shares them again.
CREATE TABLE IF NOT EXISTS shares (slug TEXT PRIMARY KEY, fingerprint TEXT);
"""
#: The problem recorded for a memory that changed here, and may not be sent until it is shared again.
UNSHARED = "unshared"


class RemoteFile(NamedTuple):
    blob: str | None  #: None once it has been deleted
    taken: str  #: empty until this blob has been dealt with


class Base(NamedTuple):
    """A memory's file at the last pass. Unless git's history was rewritten, the next file descends from it."""

    blob: str  #: empty if a person had deleted the file
    revision: Revision
    seq: int  #: where the journal stood when this blob was first seen
    refused: bool = False  #: the firewall held it, or its text was rejected before
    pinned: bool = False  #: when both sides last agreed on that


class RemoteState:
    def __init__(self, folder: Path) -> None:
        self.db = connect(folder / "state.db", _SCHEMA)

    def close(self) -> None:
        self.db.close()

    def get(self, name: str) -> Any:
        return json.loads(self.db.execute("SELECT value FROM facts WHERE name = ?", (name,)).get or "null")

    def set(self, name: str, value: object) -> None:
        self.db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def parts(self, key: Key) -> dict[str, RemoteFile]:
        rows = self.db.execute("SELECT part, blob, taken FROM files WHERE folder = ? AND slug = ?", key)
        return {part: RemoteFile(blob, taken) for part, blob, taken in rows}

    def others(self) -> dict[str, RemoteFile]:
        """The files that are no part of a memory, by path."""
        rows = self.db.execute("SELECT path, blob, taken FROM files WHERE folder IS NULL")
        return {path: RemoteFile(blob, taken) for path, blob, taken in rows}

    def blobs(self) -> dict[str, str | None]:
        """Return the blob of every known file, by path."""
        return dict(self.db.execute("SELECT path, blob FROM files"))

    def text_blobs(self) -> list[tuple[str, str | None]]:
        """Return the path and blob of each memory's Markdown file."""
        return list(self.db.execute("SELECT path, blob FROM files WHERE part = ?", (TEXT,)))

    def count_texts(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM files WHERE part = ? AND blob IS NOT NULL", (TEXT,)).get)

    def has_files(self, folder: str) -> bool:
        return bool(self.db.execute("SELECT 1 FROM files WHERE folder = ? LIMIT 1", (folder,)).get)

    def put(self, path: str, located: tuple[Key, str] | None, blob: str | None) -> None:
        """Record a changed file. A deleted one keeps its row and its `taken` value."""
        if blob is None:
            self.db.execute("UPDATE files SET blob = NULL WHERE path = ?", (path,))
        else:
            where = (*located[0], located[1]) if located else (None, None, None)
            self.db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, '')", (path, *where, blob))

    def take(self, path: str, mark: str = "yes") -> None:
        """Mark the file's current blob as processed. *mark* is any value that the caller needs later."""
        self.db.execute("UPDATE files SET taken = ? WHERE path = ?", (mark, path))

    def drop(self, path: str) -> None:
        self.db.execute("DELETE FROM files WHERE path = ?", (path,))

    def base(self, key: Key) -> Base | None:
        query = "SELECT blob, line, seq, refused, pinned FROM bases WHERE folder = ? AND slug = ?"
        if (row := self.db.execute(query, key).get) is None:
            return None
        own, *follows = row[1].split()
        return Base(row[0], Revision(own, tuple(follows)), row[2], bool(row[3]), bool(row[4]))

    def set_base(self, key: Key, base: Base | None) -> None:
        if base is None:
            self.db.execute("DELETE FROM bases WHERE folder = ? AND slug = ?", key)
        else:
            row = (*key, base.blob, " ".join(base.revision.line), *base[2:])
            self.db.execute("INSERT OR REPLACE INTO bases VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def forget_store(self) -> None:
        """Drop all that was recorded about the store, and mark every memory of the remote as dirty."""
        self.db.execute(
            """DELETE FROM bases; DELETE FROM facts WHERE name IN ('scopes', 'evidence');
               UPDATE files SET taken = '' WHERE folder IS NOT NULL;
               INSERT OR IGNORE INTO dirty SELECT folder, slug FROM files WHERE folder IS NOT NULL"""
        ).fetchall()

    def folders(self) -> dict[str, str]:
        """Return the scope that each folder was last synced with."""
        return dict(self.db.execute("SELECT * FROM folders"))

    def set_folders(self, scopes: dict[str, str]) -> None:
        self.db.executemany("INSERT OR REPLACE INTO folders VALUES (?, ?)", scopes.items())

    def find_subject(self, subject: str) -> tuple[str, str] | None:
        """Return the scope and slug for a journal hash."""
        return self.db.execute("SELECT scope, slug FROM subjects WHERE subject = ?", (subject,)).get or None

    def add_subject(self, subject: str, scope: str, slug: str) -> None:
        self.db.execute("INSERT OR IGNORE INTO subjects VALUES (?, ?, ?)", (subject, scope, slug))

    def touch(self, keys: Iterable[Key]) -> None:
        self.db.executemany("INSERT OR IGNORE INTO dirty VALUES (?, ?)", keys)

    def touch_folder(self, folder: str) -> None:
        """Mark all that the remote has in *folder* as dirty, evidence included."""
        self.db.execute("INSERT OR IGNORE INTO dirty SELECT folder, slug FROM files WHERE folder = ?", (folder,))
        self.db.execute("UPDATE files SET taken = '' WHERE folder = ? AND part LIKE 'evidence-%'", (folder,))

    def touch_skipped(self) -> None:
        """Mark as dirty the memories whose files could not be read, or that have an erasure."""
        skipped = "SELECT folder, slug FROM remarks UNION SELECT folder, slug FROM files WHERE part = ?"
        self.db.execute(f"INSERT OR IGNORE INTO dirty {skipped}", (ERASED,))

    def dirty(self) -> list[Key]:
        """Return the dirty memories in merge order.

        Removals come last, after what superseded them. A project's git remote comes before its older name.
        """
        there = "SELECT 1 FROM files WHERE path = dirty.folder || '/' || dirty.slug || '.md' AND blob IS NOT NULL"
        return list(map(Key._make, self.db.execute(f"SELECT * FROM dirty ORDER BY NOT EXISTS ({there}), 1 DESC, 2")))

    def has_dirty(self) -> bool:
        return bool(self.db.execute("SELECT 1 FROM dirty LIMIT 1").get)

    def settle(self, key: Key) -> None:
        self.db.execute("DELETE FROM dirty WHERE folder = ? AND slug = ?", key)

    def remark(self, key: Key, problem: str) -> None:
        """Record why *key* is not in sync. An empty *problem* clears the record."""
        if problem:
            self.db.execute("INSERT OR REPLACE INTO remarks VALUES (?, ?, ?)", (*key, problem))
        else:
            self.db.execute("DELETE FROM remarks WHERE folder = ? AND slug = ?", key)

    def remarks(self) -> dict[Key, str]:
        return {Key(folder, slug): problem for folder, slug, problem in self.db.execute("SELECT * FROM remarks")}

    def add_approvals(self, approvals: Iterable[tuple[str, str]]) -> None:
        self.db.executemany("INSERT OR IGNORE INTO carried VALUES (?, ?)", approvals)

    def approvals(self) -> list[tuple[str, str]]:
        """Return the id and key of each approval that has been on this remote."""
        return list(self.db.execute("SELECT * FROM carried"))

    def approval_keys(self) -> list[str]:
        return [key for (key,) in self.db.execute("SELECT DISTINCT key FROM carried")]

    def shared(self, slug: str) -> str | None:
        """The fingerprint of the text that the owner shared, or that was last the team's."""
        found: str | None = self.db.execute("SELECT fingerprint FROM shares WHERE slug = ?", (slug,)).get
        return found

    def share(self, slug: str, fingerprint: str) -> None:
        self.db.execute("INSERT OR REPLACE INTO shares VALUES (?, ?)", (slug, fingerprint))

    def unshare(self, slug: str) -> None:
        self.db.execute("DELETE FROM shares WHERE slug = ?", (slug,))

    def unshare_all(self) -> None:
        self.db.execute("DELETE FROM shares")

    def count_shares(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM shares").get)
