"""The error for a stored row that cannot be decoded."""

from collections.abc import Iterator
from contextlib import contextmanager

from skillmem.errors import Broken


class Unreadable(Broken):
    def __init__(self, what: str) -> None:
        super().__init__(f"The store holds {what} that is damaged. Run `skillmem repair`.")


@contextmanager
def decoding(what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise Unreadable(what) from error
