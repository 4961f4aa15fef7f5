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
    AF_UNIX = -1  # never used here
else:
    import posix as system

    AF_UNIX = _socket.AF_UNIX

#: Seconds: for the resident to greet, for its reply, and for the whole hook.
GREETING_TIMEOUT_SECONDS, REPLY_TIMEOUT_SECONDS, DEADLINE_SECONDS = 0.25, 1.5, 4.0
MAX_PAYLOAD_BYTES = 32_000_000
#: Python has no Unix sockets on Windows. There the resident listens on a loopback port: see `resident.transport`.
LOOPBACK = sys.platform == "win32"
END_OF_REPLY = b"\x04"
#: Held while the working folder is changed, or one thread of a server would go back to another's.
CHDIR_LOCK = _thread.allocate_lock()


def ask(
    address: str, fields: list[bytes], environ: dict[bytes, bytes], greeting_timeout: float, reply_timeout: float
) -> bytes:
    """Send a request to the resident and return its reply. Empty if none answers in time, or it declines."""
    link = _socket.socket(_socket.AF_INET if LOOPBACK else AF_UNIX)
    try:
        link.settimeout(greeting_timeout)
        proof = b""
        if LOOPBACK:
            with open(address, "rb") as file:
                port, password, proof = file.read().split()
            link.connect(("127.0.0.1", int(port)))
            link.sendall(password)
        else:
            reach(link.connect, address)
        greeting = link.recv(4096)
        if not greeting.startswith(proof):  # another program has taken the port of a resident that ended
            return b""
        variables = b"\x01".join(name + b"=" + environ[name] for name in greeting.split() if name in environ)
        link.settimeout(reply_timeout)
        link.sendall(b"\0".join([build().encode("utf-8", "replace"), variables, *fields]))
        link.shutdown(_socket.SHUT_WR)
        reply = b""
        while part := link.recv(1 << 16):
            reply += part
        return reply[:-1] if reply.endswith(END_OF_REPLY) else b""
    except (OSError, ValueError):
        return b""
    finally:
        link.close()


def reach(action: "Callable[[str], None]", address: str) -> None:
    """Connect or bind. An address holds about 100 bytes, so a longer one is reached from its own folder."""
    if len(address.encode("utf-8", "replace")) < 100:
        return action(address)
    folder, _, name = address.rpartition("/")
    with CHDIR_LOCK:
        before = system.open(".", system.O_RDONLY)
        try:
            system.chdir(folder)
            return action(name)
        finally:
            system.chdir(before)
            system.close(before)


def build() -> str:
    """Identify this install. The value changes with an upgrade."""
    path = __file__.replace("\\", "/").lower() if sys.platform == "win32" else __file__  # cmd and Git Bash differ
    return f"{path} {system.stat(__file__.removesuffix('launcher.py') + '../__init__.py').st_mtime_ns}"


def give_up(address: str) -> None:
    """End the hook at its deadline, and record that for `doctor`."""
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
    """The payload, or nothing if it is too large. It is read to its end, or the client's write would fail."""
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
            environ = system.environ
            if sys.platform == "win32":
                environ = {
                    name.upper().encode(errors="replace"): environ[name].encode(errors="replace") for name in environ
                }
            reply = ask(address, fields, environ, GREETING_TIMEOUT_SECONDS, REPLY_TIMEOUT_SECONDS)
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
