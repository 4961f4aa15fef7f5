"""Which of the running MCP servers is the resident: the one that holds the lock, unless it is suspended."""

import os
from contextlib import suppress
from pathlib import Path

from skillmem import suspended
from skillmem.files import Lock, replace_file


class Election:
    def __init__(self, address: Path) -> None:
        self._lock_path, self._pid_path = address.with_suffix(".lock"), address.with_suffix(".pid")
        self._address = address
        self._lock = Lock(self._lock_path)

    def try_to_win(self) -> bool:
        if self._lock.acquire():
            with suppress(OSError):  # on a full disk we still serve
                self._pid_path.unlink(missing_ok=True)
                replace_file(self._pid_path, str(os.getpid()).encode(), durable=False)
            return True
        if self.winner_is_suspended():
            # Its lock is then on a file that nobody else opens. When it wakes, its address is gone and it resigns.
            with suppress(OSError):  # Windows deletes no open file
                for path in (self._lock_path, self._pid_path, self._address):
                    path.unlink(missing_ok=True)
        return False

    def resign(self) -> None:
        self._lock.release()

    def winner_is_suspended(self) -> bool:
        try:
            return suspended.is_suspended(int(self._pid_path.read_bytes()))
        except (OSError, ValueError):
            return False
