"""One row of `doctor`."""

from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"  #: it works, and could work better
    BROKEN = "broken"


class Check(NamedTuple):
    name: str
    level: Level
    detail: str  #: never a memory's text: an agent may be reading
    cure: str = ""
