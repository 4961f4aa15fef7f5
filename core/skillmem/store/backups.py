"""Backups: one zip file with the store, the settings, and the keys folder, which its approvals need."""

import os
import time
from pathlib import Path

from skillmem.errors import BadInput, Broken
from skillmem.files import Lock, private_folder, rename
from skillmem.home import Home
from skillmem.settings import Settings
from skillmem.store.database import Store

STORE_MEMBER, SETTINGS_MEMBER, KEYS_FOLDER = "store.db", "config.toml", "keys/"
#: The ids of the isolated projects. Their rules name folders, which may be elsewhere on the next machine.
ISOLATED_MEMBER = "isolated-projects"
#: Limits on the files beside the store. The ledger is the largest, and this is room for a million approvals.
MAX_KEY_FILES, MAX_KEY_BYTES = 1_000, 200_000_000
_OTHER_MEMBERS = (KEYS_FOLDER, SETTINGS_MEMBER, ISOLATED_MEMBER)
_SQLITE_HEADER = b"SQLite format 3\0"


def write(store: Store, path: Path) -> None:
    """Write a backup to *path*, open to the user alone: it holds the signing key."""
    import zipfile

    keys = store.home.keys
    copy, temporary = (path.with_name(f".{path.name}.{os.getpid()}.{ending}") for ending in ("db", "tmp"))
    try:
        store.copy_to(copy)
        temporary.touch(mode=0o600)
        with zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.write(copy, STORE_MEMBER)
            # After the store, so that the ledger knows every approval in it.
            for file in sorted(keys.rglob("*")):
                if file.is_file() and not file.name.startswith(("anchor", ".")) and file.suffix != ".lock":
                    archive.write(file, KEYS_FOLDER + file.relative_to(keys).as_posix())
            if store.home.settings.is_file():
                archive.write(store.home.settings, SETTINGS_MEMBER)
                archive.writestr(ISOLATED_MEMBER, "\n".join(_isolated(store)))
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        rename(temporary, path)
    except OSError as error:
        raise Broken(f"The backup {path} cannot be written: {error.strerror}.") from error
    finally:
        for leftover in (copy, temporary):
            if os.path.lexists(leftover):
                leftover.unlink()


def _isolated(store: Store) -> list[str]:
    try:
        settings = Settings.load(store.home, {})
    except BadInput:  # the file may hold any rule
        return [project.id for project in store.projects.all()]
    projects, user = store.projects, store.home.user
    return [each.id for each in projects.all() if settings.isolates_project(each.id, projects.folders(each), user)]


def isolated_in(unpacked: Home) -> list[str]:
    """The ids of the projects that were isolated when the backup in *unpacked* was made."""
    file = unpacked.data / ISOLATED_MEMBER
    return file.read_text("ascii", "replace").split() if file.is_file() else []


def is_backup(path: Path) -> bool:
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            return STORE_MEMBER in archive.namelist()
    except zipfile.BadZipFile:
        return False


def unpack(path: Path, folder: Path) -> None:
    """Extract the store, keys and settings from the backup at *path*. A bare database file is also accepted."""
    import shutil
    import zipfile
    import zlib

    try:
        if not path.is_file():
            raise ValueError("it is not a regular file")
        if not zipfile.is_zipfile(path):
            with path.open("rb") as file:
                _check_store(file.read(len(_SQLITE_HEADER)), path.stat().st_size, folder)
            shutil.copyfile(path, folder / STORE_MEMBER)
            return
        with zipfile.ZipFile(path) as archive:
            with archive.open(store := archive.getinfo(STORE_MEMBER)) as member:
                _check_store(member.read(len(_SQLITE_HEADER)), store.file_size, folder)
            rest = [each for each in archive.infolist() if each.filename.startswith(_OTHER_MEMBERS)]
            if len(rest) > MAX_KEY_FILES or sum(each.file_size for each in rest) > MAX_KEY_BYTES:
                raise ValueError(f"its keys pass the limit of {MAX_KEY_FILES:,} files or {MAX_KEY_BYTES:,} bytes")
            archive.extractall(folder, [store, *rest])
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"{path} cannot be read as a backup ({error}). Nothing was changed.") from error


def _check_store(start: bytes, size: int, folder: Path) -> None:
    """Check that the file is a database, and that there is room for it and a copy, before anything is written."""
    import shutil

    if start != _SQLITE_HEADER:
        raise ValueError("it holds no store")
    if 2 * size > shutil.disk_usage(folder).free:
        raise BadInput(f"Restoring this backup needs {2 * size:,} bytes free in {folder.parent}. Nothing was changed.")


def new_path(store: Store, label: str) -> Path:
    return private_folder(store.home.backups) / f"{label}-{store.meta('store_id')!s:.8}-{_stamp(store.now())}.zip"


def existing(home: Home, now: float, pattern: str = "*") -> list[Path]:
    """Return the backups, newest first. One that a wrong clock dated in the future counts as the oldest."""
    latest = _stamp(now + 86_400)
    found = home.backups.glob(f"{pattern}.zip")
    return sorted(found, key=lambda path: (path.stem[-15:] <= latest, path.stem[-15:]), reverse=True)


def _stamp(at: float) -> str:
    return time.strftime("%Y%m%d-%H%M%S", time.gmtime(at))


def daily(store: Store, keep: int) -> None:
    """Make today's backup unless there is one, and delete all but the last *keep*."""
    path = new_path(store, "daily")
    today, ours = path.stem[:-7], path.stem[:-16]
    if not keep or not store.journal.head()[0] or existing(store.home, store.now(), f"{today}-*"):
        return
    lock = Lock(store.home.backups / "daily.lock")
    if lock.acquire():
        try:
            for leftover in store.home.backups.glob(".daily-*"):
                leftover.unlink()
            write(store, path)
            for old in [each for each in existing(store.home, store.now(), f"{ours}-*") if each != path][keep - 1 :]:
                old.unlink()
        finally:
            lock.release()
