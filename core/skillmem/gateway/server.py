"""Identify, start and stop the memory server behind the gateway."""

from __future__ import annotations

import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple, cast

from skillmem.errors import BadInput
from skillmem.files import find_program

#: Variables such as MEMORY_FILE_PATH. A release without them would write to another store.
_LOCATION = re.compile(r"(?!XDG_|.*(KEY|SECRET|TOKEN))\w*(MEM|STORE|STORAGE|DATA|DB|GRAPH)\w*_(PATH|FILE|DIR)")


class Server(NamedTuple):
    """Enough to tell a server from others, and to start it again. It holds no other variables: those may be secrets."""

    command: list[str]
    folder: str
    variables: dict[str, str]

    @classmethod
    def of(cls, command: Sequence[str], folder: Path, env: Mapping[str, str]) -> Server:
        return cls(list(command), str(folder), {name: env[name] for name in sorted(env) if _LOCATION.fullmatch(name)})

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:16]


def windows_program(name: str, folder: str, env: Mapping[str, str]) -> str:
    """The file that *name* stands for. Windows starts `npx.cmd` only by its full name, and ignores *folder*."""
    place, program = os.path.split(name)
    if place:
        name, env = os.path.join(folder, name), {"PATH": os.path.join(folder, place)}
    return find_program(re.sub(r"(?i)\.(exe|cmd|bat)$", "", program), env) or name


class Running:
    """A server's process, and the pipes to it. Its stderr is ours."""

    def __init__(self, server: Server, env: Mapping[str, str]) -> None:
        name, *arguments = server.command
        if not os.path.isdir(server.folder):
            raise BadInput(f"The server's folder {server.folder} is gone. Create it again.")
        program = windows_program(name, server.folder, env) if sys.platform == "win32" else name
        try:
            self.process = subprocess.Popen(
                [program, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=server.folder,
                env={**env, **server.variables},
            )
        except OSError as error:
            raise BadInput(f"The server {name!r} cannot be started: {error.strerror}. Check the command.") from error
        self._input = cast(IO[bytes], self.process.stdin)
        self.output = cast(IO[bytes], self.process.stdout)

    def send(self, line: bytes) -> bool:
        """Write to the server. Returns False if it has ended or its input was closed."""
        try:
            self._input.write(line)
            self._input.flush()
        except (OSError, ValueError):
            return False
        return True

    def hang_up(self) -> None:
        with suppress(OSError):
            self._input.close()

    def stop(self, timeout: float) -> int | None:
        """Wait *timeout* seconds for the server to exit, and return its status. Otherwise kill it and return None."""
        with suppress(subprocess.TimeoutExpired):
            return self.process.wait(timeout)
        self.process.terminate()
        try:
            self.process.wait(1)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        return None
