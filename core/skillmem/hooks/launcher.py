"""The installed hook: pass the payload to the resident and print its reply, or else do the work here.

The shim runs this file as `python -I -S launcher.py SOCKET hook AGENT`, on every prompt and tool call. Each import
costs more than the work, and the file is compiled on each run, so it uses built-in modules alone and stays short.
"""

import _socket
import _thread
import sys
import time

if sys.platform == "win32":
    system = __import__("nt")  # its stubs lack most of what it has
else:
    import posix as system

#: Seconds: for the resident to greet, for its reply, and for the whole hook.
GREETING_TIMEOUT_SECONDS, REPLY_TIMEOUT_SECONDS, DEADLINE_SECONDS = 0.25, 1.5, 4.0
MAX_PAYLOAD_BYTES = 32_000_000
#: Held while the working folder is changed, or one thread of a server would go back to another's.
AWAY = _thread.allocate_lock()


def ask(address: str, fields: list[bytes], environ: dict[bytes, bytes], greeting: float, patience: float) -> bytes:
    """The resident's reply. Empty if none greets within *greeting* seconds, or if it leaves the request to us."""
    if sys.platform == "win32":
        return b""
    link = _socket.socket(_socket.AF_UNIX)
    try:
        link.settimeout(greeting)
        reach(link.connect, address)
        wanted = link.recv(4096).split()
        variables = b"\x01".join(name + b"=" + environ[name] for name in wanted if name in environ)
        link.settimeout(patience)
        link.sendall(b"\0".join([build().encode("utf-8", "replace"), variables, *fields]))
        link.shutdown(_socket.SHUT_WR)
        reply = b""
        while part := link.recv(1 << 16):
            reply += part
        return reply[:-1] if reply.endswith(b"\x04") else b""
    except OSError:
        return b""
    finally:
        link.close()


def reach(action: "Callable[[str], None]", address: str) -> None:
    """Connect or bind. An address holds about 100 bytes, so a longer one is reached from its own folder."""
    if len(address.encode("utf-8", "replace")) < 100:
        return action(address)
    folder, _, name = address.rpartition("/")
    with AWAY:
        before = system.open(".", system.O_RDONLY)
        try:
            system.chdir(folder)
            return action(name)
        finally:
            system.chdir(before)
            system.close(before)


def build() -> str:
    """Tells this install from any other, and from itself after an upgrade."""
    return f"{__file__} {system.stat(__file__.removesuffix('launcher.py') + '../__init__.py').st_mtime_ns}"


def give_up(address: str) -> None:
    """End the hook at its deadline, and leave word for `doctor` beside the socket's folder."""
    time.sleep(DEADLINE_SECONDS)
    try:
        folder = address.replace("\\", "/").rsplit("/", 2)[0] + "/health"
        if not system.access(folder, system.F_OK):
            system.mkdir(folder, 0o700)
        with open(f"{folder}/hook.error", "wb") as note:
            note.write(b"A hook ran out of time.")
    finally:
        system._exit(0)


def read_input() -> bytes:
    """The payload, or nothing if it is too large. That is read to its end too, lest the client's write fail."""
    payload = sys.stdin.buffer.read(MAX_PAYLOAD_BYTES + 1) if sys.stdin else b""
    if len(payload) <= MAX_PAYLOAD_BYTES:
        return payload
    while sys.stdin.buffer.read(1 << 20):
        pass
    return b""


def main(address: str, *command: str) -> None:
    reply = payload = b""
    if command[0] == "hook":
        _thread.start_new_thread(give_up, (address,))
        payload = read_input()
        try:
            fields = [b"hook", command[1].encode(), system.getcwdb(), payload]
            reply = ask(address, fields, system.environ, GREETING_TIMEOUT_SECONDS, REPLY_TIMEOUT_SECONDS)
        except OSError:
            reply = b""
    if reply.endswith(b"\0"):  # it has no job for us to start
        code, out, err, _ = reply.split(b"\0")
        sys.stdout.buffer.write(out)
        sys.stdout.buffer.flush()
        sys.stderr.buffer.write(err)
        sys.stderr.buffer.flush()
        system._exit(75 if code == b"2" else 0)

    import gc
    import os
    import site

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start a thread for each core, for no work
    if command[0] == "hook":
        gc.disable()  # it ends before there is garbage worth the search
    standard = len(sys.path)
    site.main()
    if (root := os.path.dirname(os.path.dirname(os.path.dirname(__file__)))) not in sys.path:
        if sys.prefix == sys.base_prefix:  # a stand-in Python's own packages must not come before ours
            sys.path.insert(standard, root)
        site.addsitedir(root)  # -I leaves out the user's own site folder
    if command[0] != "hook":
        from runpy import run_module

        sys.argv[1:] = command
        run_module("skillmem", run_name="__main__")
        return
    from skillmem.hooks.handler import finish

    system._exit(75 if finish(command[1], payload, reply) == 2 else 0)


TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

if __name__ == "__main__":
    main(*sys.argv[1:])
