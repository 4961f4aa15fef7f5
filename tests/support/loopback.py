"""Run a client where it can reach nothing but the scripted model, and report the processes that outlive it.

    [unshare --net] python loopback.py CHANNEL PORT LINGER COMMAND...

With a PORT other than 0 this is a new network namespace: we listen on that port there and hand the socket to the
test through the descriptor CHANNEL. When COMMAND has ended, what it left behind has LINGER seconds to end too.
The command lines of the rest are written to CHANNEL, and they are killed.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

SIOCSIFFLAGS, IFF_UP_LOOPBACK_RUNNING = 0x8914, 0x49
PR_SET_CHILD_SUBREAPER = 36


def descendants():
    """The live processes that we started, however they detached themselves, by id."""
    parents, commands = {}, {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            state, parent = (entry / "stat").read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                commands[int(entry.name)] = (entry / "cmdline").read_text(errors="replace").replace("\0", " ")
                parents[int(entry.name)] = int(parent)
    family = {os.getpid()}
    while more := {pid for pid, parent in parents.items() if parent in family} - family:
        family |= more
    return {pid: commands[pid] for pid in family - {os.getpid()}}


def main(channel, port, linger, *command):
    channel = socket.socket(fileno=int(channel))
    listeners = []
    if int(port):
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", IFF_UP_LOOPBACK_RUNNING))
        listeners.append(socket.create_server(("127.0.0.1", int(port))).detach())
    socket.send_fds(channel, [b"."], listeners)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C on a terminal is for the client
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: sys.exit(1))
    try:
        code = subprocess.Popen(command).wait()
        deadline = time.monotonic() + float(linger)
        while descendants() and time.monotonic() < deadline:
            time.sleep(0.05)
        channel.sendall(json.dumps(list(descendants().values())).encode())
    finally:
        for pid in descendants():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
