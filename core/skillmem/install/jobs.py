"""Start one of our own commands in the background. Each such command limits its own time."""

import sys
from collections.abc import Mapping
from contextlib import suppress

from skillmem.install import shim

#: The arguments of a skillmem command.
Job = tuple[str, ...]

# With DETACHED_PROCESS the job would have no console, and each program that it starts would open a window.
_CREATE_NO_WINDOW, _CREATE_NEW_PROCESS_GROUP = 0x0800_0000, 0x200


def start(job: Job, env: Mapping[str, str]) -> None:
    """Start *job* so that it outlives the hook. Not for the resident, whose environment is another agent's."""
    import subprocess

    with suppress(OSError):
        subprocess.Popen(
            [sys.executable, "-I", "-S", str(shim.LAUNCHER), "-", *job],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=_CREATE_NO_WINDOW | _CREATE_NEW_PROCESS_GROUP if sys.platform == "win32" else 0,
        )
