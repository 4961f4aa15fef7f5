"""Send a released write to its server, through the running gateway: two servers would race for one store.

Each gateway has a mailbox, a private folder that it keeps locked while it runs. The owner's command leaves `ID.ask`
there and waits for `ID.reply`. Plain files work on every system and at any length of path, which local sockets do not.
Only an id is passed: the gateway takes the request from the quarantine, and only during its release.
"""

import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from skillmem import __version__
from skillmem.errors import Refused
from skillmem.files import Lock, private_folder, replace_file
from skillmem.gateway import messages
from skillmem.gateway.messages import Message
from skillmem.gateway.server import Running, Server

#: Seconds that a server may take over a released write.
WRITE_TIMEOUT_SECONDS = 60.0
#: Seconds between two looks into a mailbox.
_POLL_SECONDS = 0.2
_LOCK = "lock"

_Result = TypeVar("_Result")


@contextmanager
def listening(folder: Path, server: Server, deliver: Callable[[str], str | None]) -> Iterator[None]:
    """Keep a mailbox under *folder*, and answer each id that arrives in it with `deliver(id)`."""
    mailbox, closing = folder / f"{server.key}-{os.urandom(4).hex()}", threading.Event()
    lock = Lock(mailbox / _LOCK)

    def open_mailbox() -> None:
        lock.release()
        with Lock(private_folder(folder) / _LOCK):
            _sweep(folder)
            lock.acquire()

    def serve() -> None:
        while not closing.wait(_POLL_SECONDS):
            with suppress(OSError):
                if not (mailbox / _LOCK).exists():  # the state folder was deleted, or could not be written before
                    open_mailbox()
                for ask in mailbox.glob("*.ask"):
                    _answer(ask, deliver)

    with suppress(OSError):  # the firewall must work even where its state folder cannot be written
        open_mailbox()
    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield
    finally:
        closing.set()
        thread.join(2)
        lock.release()
        shutil.rmtree(mailbox, ignore_errors=True)


def _answer(ask: Path, deliver: Callable[[str], str | None]) -> None:
    ask.unlink()
    reply = None
    # Whatever fails, the caller learns from the journal whether the write was sent, and later requests are served.
    with suppress(Exception):
        reply = deliver(ask.stem)
    replace_file(ask.with_suffix(".reply"), messages.encode(reply or ""), durable=False)


def _is_in_use(mailbox: Path) -> bool:
    """Whether a gateway holds *mailbox*. The caller must hold the parent folder's lock."""
    if not (mailbox / _LOCK).exists():
        return False
    lock = Lock(mailbox / _LOCK)
    free = lock.acquire()
    lock.release()
    return not free


def _sweep(folder: Path) -> list[Path]:
    """Remove the mailboxes of gateways that were killed, and return the others."""
    in_use = []
    for mailbox in sorted(folder.glob("*-*")):
        if _is_in_use(mailbox):
            in_use.append(mailbox)
        else:
            shutil.rmtree(mailbox, ignore_errors=True)
    return in_use


def connect(folder: Path, server: Server) -> Path | None:
    """The mailbox of a gateway that is running in front of *server*, if there is one."""
    try:
        with Lock(folder / _LOCK):
            return next((mailbox for mailbox in _sweep(folder) if mailbox.name.startswith(server.key)), None)
    except OSError as error:
        raise Refused(
            f"Running gateways cannot be looked for in {folder} ({error.strerror}), so the write is still held."
        ) from error


def through_gateway(mailbox: Path, held_id: str) -> Message | None:
    """Ask the gateway at *mailbox* to send a held write. Returns the server's reply, if there was one."""
    ask, reply = mailbox / f"{held_id}.ask", mailbox / f"{held_id}.reply"
    deadline, answer = time.monotonic() + WRITE_TIMEOUT_SECONDS + 5, b""
    with suppress(OSError):
        reply.unlink(missing_ok=True)
        ask.touch(0o600)
        while not reply.exists() and time.monotonic() < deadline:
            with Lock(mailbox.parent / _LOCK):
                if not _is_in_use(mailbox):
                    break
            time.sleep(_POLL_SECONDS / 4)
        ask.unlink(missing_ok=True)
        answer = reply.read_bytes()
        reply.unlink()
    return messages.parse(messages.decode(answer)) if answer else None


def directly(server: Server, env: Mapping[str, str], request: str) -> Message | None:
    """Start *server* for this one request. Its reply, or None if it was sent and there was none."""
    running = Running(server, env)

    def ask(text: str, request_id: str) -> Message | None:
        if not running.send(messages.encode(messages.with_id(text, request_id) + "\n")):
            return messages.parse(messages.failure(request_id, "The server ended before it took the write."))
        with suppress(messages.TooLong):
            for reply in map(messages.parse, messages.lines(running.output)):
                if reply.id == request_id and "method" not in reply.body:
                    return reply
        return None

    try:
        if messages.PROTOCOL_VERSION not in messages.member(messages.parse(request).params, "_meta"):
            client = {"name": "skillmem", "version": __version__}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
            greeting = messages.dump({"jsonrpc": "2.0", "method": "initialize", "params": hello})
            if not _run_with_timeout(WRITE_TIMEOUT_SECONDS, lambda: ask(greeting, "hello")):
                raise Refused(
                    "The server did not answer its handshake, so nothing was sent and the write is still held."
                )
            running.send(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        return _run_with_timeout(WRITE_TIMEOUT_SECONDS, lambda: ask(request, "release"))
    finally:
        _run_with_timeout(1, running.hang_up)
        running.stop(2)
        _run_with_timeout(1, running.output.close)


def _run_with_timeout(seconds: float, job: Callable[[], _Result]) -> _Result | None:
    """What *job* returns, or None if it is still waiting on a pipe after *seconds*.

    Ending the server would not free it: behind `npx` or a shell, the pipes belong to a child that lives on.
    """
    results: list[_Result] = []
    thread = threading.Thread(target=lambda: results.append(job()), daemon=True)
    thread.start()
    thread.join(seconds)
    return results[0] if results else None
