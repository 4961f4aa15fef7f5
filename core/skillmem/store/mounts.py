"""Telling a network mount, where SQLite's WAL mode corrupts a file, from a local disk."""

import re
from pathlib import Path

MOUNT_TABLE = Path("/proc/self/mounts")
_SHARED = ("nfs", "cifs", "smb", "9p", "virtiofs", "vboxsf", "afs", "ceph", "lustre", "fuse.sshfs", "fuse.grpcfuse")


def network_mount(path: Path) -> str | None:
    """The type of the shared file system under *path*, if it is on one. macOS has no table to read."""
    real = path.resolve()
    if str(real).startswith("\\\\"):
        return "smb"
    try:
        rows = [line.split() for line in MOUNT_TABLE.read_text("utf-8", "replace").splitlines()]
    except OSError:
        return None
    types = {re.sub(r"\\(\d{3})", lambda octal: chr(int(octal[1], 8)), row[1]): row[2] for row in rows if len(row) > 2}
    found = next((types[str(folder)] for folder in (real, *real.parents) if str(folder) in types), "")
    return found if found.startswith(_SHARED) else None
