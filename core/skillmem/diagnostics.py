"""Records for `doctor`: each agent's last recall, and the last errors."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skillmem.files import private_folder, replace_file
from skillmem.home import Home

#: `doctor` runs the installed hooks as this conversation, which leaves no record.
PROBE = "skillmem-doctor"
LOG_BYTES = 256_000


class Health(NamedTuple):
    last_recall: float | None
    last_error_at: float | None
    last_error: str | None


def read(home: Home, agent: str) -> Health:
    error = _path(home, f"{agent}.error")
    failed_at = _modified(error)
    message = error.read_text("utf-8", "replace") if failed_at else None
    return Health(_modified(_path(home, f"{agent}.recall")), failed_at, message)


def recalled(home: Home, agent: str) -> None:
    _touch(_path(home, f"{agent}.recall"))


def failed(home: Home, agent: str, message: str, trace: str = "") -> None:
    """Record a failure. The log keeps two files of LOG_BYTES each."""
    with suppress(OSError):
        replace_file(private_folder(home.state / "health") / f"{agent}.error", message.encode("utf-8", "replace"))
        log = log_path(home)
        if log.exists() and log.stat().st_size > LOG_BYTES:
            log.replace(log.with_suffix(".old.log"))
        with log.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} {agent}: {message}\n{trace}")


def log_path(home: Home) -> Path:
    return home.state / "errors.log"


def recently(home: Home, what: str, seconds: float, now: float) -> bool:
    last = _modified(_path(home, f"{what}.last"))
    return last is not None and abs(now - last) < seconds  # a stamp from the future must not silence us for good


def due(home: Home, what: str, seconds: float, now: float) -> bool:
    """Whether *what* last happened at least *seconds* ago. If so, it counts as happening now."""
    if recently(home, what, seconds, now):
        return False
    _touch(_path(home, f"{what}.last"), now)
    return True


def _path(home: Home, name: str) -> Path:
    return home.state / "health" / name


def _modified(path: Path) -> float | None:
    try:
        return path.stat().st_mtime
    except OSError:
        return None


def _touch(path: Path, at: float | None = None) -> None:
    with suppress(OSError):
        if not path.exists():
            private_folder(private_folder(path.parent.parent) / path.parent.name)
            path.touch()
        os.utime(path, None if at is None else (at, at))
