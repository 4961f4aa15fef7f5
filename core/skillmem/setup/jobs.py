"""Starting one of our own commands in the background. Each such command limits its own time."""

import sys
from collections.abc import Mapping
from contextlib import suppress

from skillmem.setup import shim

#: The arguments of a skillmem command.
Job = tuple[str, ...]

_DETACHED_PROCESS, _CREATE_NEW_PROCESS_GROUP = 0x008, 0x200


def start(job: Job, env: Mapping[str, str]) -> None:
    """Detached, so that it outlives a hook. The resident never calls this: its environment is another agent's."""
    import subprocess

    with suppress(OSError):
        subprocess.Popen(
            [sys.executable, "-I", "-S", str(shim.LAUNCHER), "-", *job],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=_DETACHED_PROCESS | _CREATE_NEW_PROCESS_GROUP if sys.platform == "win32" else 0,
        )
