"""Limit the size and time of a response. Its texts are untrusted, and each may have a million characters."""

import json
import time
from collections.abc import Iterable

from skillmem.render.json_views import Json

#: A list takes no more items once it has this many bytes, or has cost this many seconds of CPU.
MAX_BYTES, MAX_CPU_SECONDS = 2_000_000, 3


def take_within_limits(items: Iterable[Json]) -> list[Json]:
    """Return the first of *items*, which are made as they are asked for. There is at least one, and each is whole."""
    taken, size, deadline = [], 0, time.thread_time() + MAX_CPU_SECONDS
    for item in items:
        taken.append(item)
        size += len(json.dumps(item))
        if size > MAX_BYTES or time.thread_time() > deadline:
            break
    return taken
