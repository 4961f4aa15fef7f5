"""Private folders, bounded reads, atomic writes and locks, alike on every system."""

import os
import stat
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from skillmem.errors import BadInput

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

#: Seconds to wait on Windows for a reader, an indexer or a virus scanner to let go of a file.
SHARING_TIMEOUT_SECONDS = 2.0


def private_folder(path: Path) -> Path:
    """Create *path* if need be, open to the user alone."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def read_limited(path: Path, most: int, what: str = "The file") -> bytes:
    """Read a regular file of at most *most* bytes. A pipe would block, and a device never end."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise BadInput(f"{what} {path} is not a regular file.")
        data = file.read(min(status.st_size, most) + 1) if status.st_size <= most else b""
        if len(data) > status.st_size:  # it has grown
            data += file.read(most + 1 - len(data))
        if max(status.st_size, len(data)) > most:
            raise BadInput(f"{what} {path} is too large; the limit is {most:,} bytes.")
        return data


def find_program(name: str, env: Mapping[str, str]) -> str | None:
    """Find *name* on the PATH. Unlike `shutil.which` on Windows, it never looks in the untrusted working folder."""
    endings = (".exe", ".cmd", ".bat") if sys.platform == "win32" else ("",)
    folders = filter(os.path.isabs, (folder.strip('"') for folder in env.get("PATH", "").split(os.pathsep)))
    files = (os.path.join(folder, name + ending) for folder in folders for ending in endings)
    return next((file for file in files if os.path.isfile(file) and os.access(file, os.X_OK)), None)


def rename(source: Path, target: Path, *, durable: bool = True) -> None:
    """Replace *target* with *source*. Retry on Windows, which refuses while either is open."""
    deadline = time.monotonic() + SHARING_TIMEOUT_SECONDS
    while True:
        try:
            os.replace(source, target)
            break
        except PermissionError:
            if sys.platform != "win32" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    if durable:
        _flush_folder(target.parent)


def _flush_folder(path: Path) -> None:
    """Flush a folder, so that a rename survives a power cut. Windows and some mounts do not support it."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def replace_file(path: Path, data: bytes, *, mode: int = 0o600, durable: bool = True) -> None:
    """Write *path* so that a reader sees the old bytes or the new ones. With *durable*, after a power cut too."""
    temporary = path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.chmod(mode)
        rename(temporary, path, durable=durable)
    except OSError as error:
        error.filename = str(path)  # a failed write names no file, and a failed open names the temporary one
        raise
    finally:
        temporary.unlink(missing_ok=True)


def remove_tree(folder: Path) -> None:
    """Delete what can be deleted of *folder*. Windows keeps a read-only file, as git's are, until it is writable."""
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
    if sys.platform == "win32" and folder.exists():
        for path in folder.rglob("*"):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)


def append_lines(path: Path, text: str) -> None:
    """Add *text* to a private log, durably."""
    private_folder(path.parent)
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(f"\n{text}\n".encode())  # the first break ends a line that a crash left unfinished
        file.flush()
        os.fsync(file.fileno())


class Lock:
    """An exclusive lock on a file. The system frees it when its holder ends, however it ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None

    def acquire(self, *, wait: bool = False) -> bool:
        private_folder(self._path.parent)
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            _lock(descriptor, wait)
        except BaseException as error:
            os.close(descriptor)
            if wait or not isinstance(error, OSError):
                raise
            return False
        self._descriptor = descriptor
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            if sys.platform == "win32":  # closing frees it too, but not at once
                with suppress(OSError):
                    msvcrt.locking(self._descriptor, msvcrt.LK_UNLCK, 1)
            os.close(self._descriptor)
            self._descriptor = None

    def __enter__(self) -> None:
        self.acquire(wait=True)

    def __exit__(self, *exception: object) -> None:
        self.release()


def _lock(descriptor: int, wait: bool) -> None:
    if sys.platform == "win32":
        while True:  # the blocking mode tries once a second, and gives up after ten
            try:
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
                return
            except PermissionError:
                if not wait:
                    raise
                time.sleep(0.01)
    else:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
