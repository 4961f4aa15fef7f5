"""Backups: one zip file with the store and the keys folder, which its approvals need."""

import os
import time
from pathlib import Path

from skillmem.errors import BadInput, Broken
from skillmem.files import Lock, private_folder
from skillmem.home import Home
from skillmem.store.database import Store

STORE_MEMBER, KEYS_FOLDER = "store.db", "keys/"


def write(store: Store, path: Path) -> None:
    """Write a backup to *path*, open to the user alone: it holds the signing key."""
    import zipfile

    keys = store.home.keys
    copy, aside = (path.with_name(f".{path.name}.{os.getpid()}.{ending}") for ending in ("db", "tmp"))
    try:
        store.copy_to(copy)
        aside.touch(mode=0o600)
        with zipfile.ZipFile(aside, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.write(copy, STORE_MEMBER)
            # After the store, so that the ledger knows every approval in it.
            for file in sorted(keys.rglob("*")):
                if file.is_file() and not file.name.startswith(("anchor", ".")) and file.suffix != ".lock":
                    archive.write(file, KEYS_FOLDER + file.relative_to(keys).as_posix())
        with aside.open("r+b") as written:
            os.fsync(written.fileno())
        aside.replace(path)
    except OSError as error:
        raise Broken(f"The backup {path} cannot be written: {error.strerror}.") from error
    finally:
        for leftover in (copy, aside):
            if os.path.lexists(leftover):
                leftover.unlink()


def is_backup(path: Path) -> bool:
    import zipfile

    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return STORE_MEMBER in archive.namelist()


def unpack(path: Path, folder: Path) -> None:
    """Take the store and the keys out of the backup at *path*. A bare database file is a backup without keys."""
    import shutil
    import zipfile
    import zlib

    try:
        if not zipfile.is_zipfile(path):
            shutil.copyfile(path, folder / STORE_MEMBER)
            return
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder, [STORE_MEMBER, *(n for n in archive.namelist() if n.startswith(KEYS_FOLDER))])
    except (OSError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"{path} cannot be read as a backup ({error}). Nothing was changed.") from error


def new_path(store: Store, label: str) -> Path:
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(store.now()))
    return private_folder(store.home.backups) / f"{label}-{store.meta('store_id')!s:.8}-{stamp}.zip"


def existing(home: Home, pattern: str = "*") -> list[Path]:
    """Newest first."""
    return sorted(home.backups.glob(f"{pattern}.zip"), key=lambda path: path.stem[-15:], reverse=True)


def daily(store: Store, keep: int) -> None:
    """Make today's backup unless there is one, and delete all but the last *keep*."""
    path = new_path(store, "daily")
    today, ours = path.stem[:-7], path.stem[:-16]
    if not keep or not store.journal.head()[0] or existing(store.home, f"{today}-*"):
        return
    lock = Lock(store.home.backups / "daily.lock")
    if lock.acquire():
        try:
            for leftover in store.home.backups.glob(".daily-*"):
                leftover.unlink()
            write(store, path)
            # Today's stays, even if a clock that once ran ahead has left files that look newer.
            for old in [each for each in existing(store.home, f"{ours}-*") if each != path][keep - 1 :]:
                old.unlink()
        finally:
            lock.release()
