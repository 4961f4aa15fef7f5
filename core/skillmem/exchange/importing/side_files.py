"""Collect one memory's side files, within limits."""

from collections.abc import Callable

from skillmem.errors import BadInput
from skillmem.exchange.names import is_relative
from skillmem.write.cleaning import LIMITS, MAX_SIDE_FILE_BYTES, MAX_SIDE_FILES

#: Of all the side files of one memory.
MAX_BYTES = 100_000_000
_FULL = f"The side files of its memory are more than {MAX_BYTES:,} bytes."


class SideFiles:
    """Refuses a single file that is past a limit. The write path would refuse the whole memory for it."""

    def __init__(self) -> None:
        self.data: dict[str, bytes] = {}
        self._room = MAX_BYTES

    def add(self, name: str, read: Callable[[int], bytes]) -> None:
        """Add a file. *read* takes the size limit in bytes, and returns the data."""
        if not is_relative(name) or len(name) > LIMITS["file"]:
            raise BadInput("Its name is too long, or could lead out of its folder on some system.")
        if len(self.data) >= MAX_SIDE_FILES:
            raise BadInput(f"Its memory already has {MAX_SIDE_FILES} side files.")
        if self._room < 0:
            raise BadInput(_FULL)
        data = read(MAX_SIDE_FILE_BYTES)
        self._room -= len(data)
        if self._room < 0:
            raise BadInput(_FULL)
        self.data[name] = data
