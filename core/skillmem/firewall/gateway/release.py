"""Giving a released write to its server: through the running gateway, since two servers would race for one store.

The socket carries only an id. The gateway takes the request from the quarantine, and only during its release.
"""

import os
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

from skillmem import __version__
from skillmem.errors import Refused, UserError
from skillmem.files import private_folder
from skillmem.firewall.gateway import messages
from skillmem.firewall.gateway.messages import Message
from skillmem.firewall.gateway.server import Running, Server

#: Seconds that a server may take over a released write.
PATIENCE = 60.0


@contextmanager
def listening(folder: Path, server: Server, deliver: Callable[[str], str | None]) -> Iterator[None]:
    """Answer each id that arrives with `deliver(id)`. Where there are no local sockets, this does nothing."""
    name = f"{server.key}-{os.getpid()}.sock"

    def serve(listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                connection, _ = listener.accept()
                with connection, suppress(OSError, UserError):
                    connection.settimeout(PATIENCE)
                    if held_id := connection.recv(64).decode("ascii", "replace"):
                        connection.sendall(messages.encode(deliver(held_id) or ""))

    listener = None
    with suppress(OSError, AttributeError):
        listener = socket.socket(socket.AF_UNIX)
        (private_folder(folder) / name).unlink(missing_ok=True)
        with chdir(folder):  # a socket's path is limited to about a hundred bytes
            listener.bind(name)
        listener.listen()
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
    try:
        yield
    finally:
        if listener:
            listener.close()
            with suppress(OSError):
                (folder / name).unlink()


def connect(folder: Path, server: Server) -> socket.socket | None:
    """A line to a gateway that is running in front of *server*, if there is one."""
    for path in sorted(folder.glob(f"{server.key}-*.sock")):
        connection = socket.socket(socket.AF_UNIX)
        try:
            with chdir(folder):
                connection.connect(path.name)
        except OSError as error:
            connection.close()
            if isinstance(error, ConnectionRefusedError):  # left by a gateway that was killed
                path.unlink(missing_ok=True)
        else:
            return connection
    return None


def through_gateway(connection: socket.socket, held_id: str) -> Message | None:
    """The server's reply, or None if there was none."""
    with connection, suppress(OSError), connection.makefile("rb") as replies:
        connection.settimeout(PATIENCE + 5)
        connection.sendall(held_id.encode())
        if reply := replies.readline():
            return messages.parse(messages.decode(reply))
    return None


def directly(server: Server, env: Mapping[str, str], request: str) -> Message | None:
    """Start *server* for this one request. Its reply, or None if it was sent and there was none."""
    running = Running(server, env)
    watchdog = threading.Timer(PATIENCE, running.process.kill)
    watchdog.start()

    def ask(text: str, request_id: str) -> Message | None:
        running.send(messages.encode(messages.with_id(text, request_id) + "\n"))
        replies = (messages.parse(messages.decode(line)) for line in running.output)
        return next((each for each in replies if each.id == request_id and "method" not in each.body), None)

    try:
        if messages.PROTOCOL_VERSION not in messages.member(messages.parse(request).params, "_meta"):
            client = {"name": "skillmem", "version": __version__}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
            if not ask(messages.dump({"jsonrpc": "2.0", "method": "initialize", "params": hello}), "hello"):
                raise Refused(
                    "The server did not answer its handshake, so nothing was sent and the write is still held."
                )
            running.send(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        return ask(request, "release")
    finally:
        watchdog.cancel()
        running.hang_up()
        running.stop(2)
        running.output.close()
