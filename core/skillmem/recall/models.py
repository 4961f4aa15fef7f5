"""The embedding models: where they are, and fetching them."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from skillmem.errors import UserError
from skillmem.home import Home

#: Called with how much is done, and of how much.
Progress = Callable[[int, int], None]


class Unavailable(UserError):
    """A model cannot be had. Recall goes on by words."""


class Models:
    """The loaded models. Threads may share one."""

    def __init__(self, home: Home) -> None:
        self.home = home


def fetch(home: Home, env: Mapping[str, str], progress: Progress | None = None) -> str:
    """Download the English model unless it is there, and return its name. *progress* counts bytes."""
    raise Unavailable("This build recalls by words alone.")
