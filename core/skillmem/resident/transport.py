"""How the resident listens, so that only its user can reach it. `hooks.launcher.ask` is the other end.

On POSIX the address is a Unix socket in a private folder. On Windows it is a file in that folder, which holds a
loopback port and two secrets. Any local user can connect to a port, or take it when the resident ends. So the caller
sends the first secret, the resident answers with the second, and nothing else is sent until both match.
"""

import hmac
import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from skillmem.files import private_folder, replace_file
from skillmem.hooks import launcher

PASSWORD_TIMEOUT_SECONDS = 0.1


class Listener:
    def __init__(self, address: Path, server: socket.socket) -> None:
        self._address, self._server = address, server
        self._password = self._proof = b""
        private_folder(address.parent).chmod(0o700)
        if launcher.LOOPBACK:
            if sys.platform == "win32":  # or another program could bind the same port while we hold it
                server.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
            server.bind(("127.0.0.1", 0))
            server.listen(64)
            self._password, self._proof = secrets.token_hex().encode(), secrets.token_hex().encode()
            replace_file(address, b"%d %s %s" % (server.getsockname()[1], self._password, self._proof), durable=False)
        else:
            address.unlink(missing_ok=True)
            launcher.reach(server.bind, str(address))
            address.chmod(0o600)
            server.listen(64)
        self._identity = _identify(address)

    @property
    def is_reachable(self) -> bool:
        """False once the address was deleted, or another resident has replaced it."""
        return _identify(self._address) == self._identity

    @contextmanager
    def accept(self, greeting: bytes, timeout: float) -> Iterator[socket.socket]:
        """Wait for a caller and greet it. Raises OSError if none comes, or it does not know the password."""
        self._server.settimeout(timeout)
        with self._server.accept()[0] as link:
            link.settimeout(PASSWORD_TIMEOUT_SECONDS)
            if self._password and not hmac.compare_digest(link.recv(len(self._password)), self._password):
                raise PermissionError("wrong password")
            link.settimeout(1)
            link.sendall(self._proof + b" " + greeting)
            yield link


@contextmanager
def listen(address: Path) -> Iterator[Listener]:
    with socket.socket(socket.AF_INET if launcher.LOOPBACK else launcher.AF_UNIX) as server:
        listener = Listener(address, server)
        try:
            yield listener
        finally:
            if listener.is_reachable:
                with suppress(OSError):  # Windows refuses while a hook reads it; the next resident replaces it
                    address.unlink()


def _identify(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
