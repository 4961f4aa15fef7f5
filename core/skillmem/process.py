"""Start a program so that it ends with all its children: when we say so, and when we are killed."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _CREATE_SUSPENDED, _KILL_ON_JOB_CLOSE, _EXTENDED_LIMITS = 0x4, 0x2000, 9
    _TERMINATE, _SET_QUOTA, _SUSPEND_RESUME = 0x1, 0x100, 0x800

    class _Limits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with a name for the one field that is set."""

        _fields_ = (
            ("times", ctypes.c_int64 * 2),
            ("flags", wintypes.DWORD),
            ("working_set", ctypes.c_size_t * 2),
            ("processes", wintypes.DWORD),
            ("affinity", ctypes.c_size_t),
            ("classes", wintypes.DWORD * 2),
            ("io", ctypes.c_uint64 * 6),
            ("memory", ctypes.c_size_t * 4),
        )

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE

    @contextmanager
    def started(argv: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
        """Start the program inside a job. Windows ends a job when its handle closes, however that happens."""
        with _handle(_kernel.CreateJobObjectW(None, None)) as job:
            limits = _Limits(flags=_KILL_ON_JOB_CLOSE)
            _checked(
                _kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
            )
            # A worker has no console, so without the second flag a window would open for the program.
            child = subprocess.Popen(argv, creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW, **options)
            try:
                with _handle(_kernel.OpenProcess(_TERMINATE | _SET_QUOTA | _SUSPEND_RESUME, False, child.pid)) as it:
                    _checked(_kernel.AssignProcessToJobObject(job, it))
                    ctypes.WinDLL("ntdll").NtResumeProcess(it)
                yield child
            finally:
                _kernel.TerminateJobObject(job, 1)
                child.kill()
                child.wait()

    def _checked(result: int | None) -> int:
        if not result:
            raise ctypes.WinError(ctypes.get_last_error())
        return result

    @contextmanager
    def _handle(result: int | None) -> Iterator[wintypes.HANDLE]:
        handle = wintypes.HANDLE(_checked(result))
        try:
            yield handle
        finally:
            _kernel.CloseHandle(handle)

else:
    #: Reads the id of a process group, and kills the group when its input closes. That also happens if we are killed.
    _WATCHDOG_SCRIPT = 'read group || exit; read _; kill -s KILL -- "-$group"'
    _PROC, _PS = Path("/proc"), ("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=")

    @contextmanager
    def started(argv: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
        """Start the program in a session and a process group of its own."""
        quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": {}}
        with subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG_SCRIPT], stdin=subprocess.PIPE, start_new_session=True, **quiet
        ) as sh:
            child = subprocess.Popen(argv, start_new_session=True, **options)
            try:
                assert sh.stdin
                os.write(sh.stdin.fileno(), b"%d\n" % child.pid)
                yield child
            finally:
                _kill_tree(child)

    def _kill_tree(child: "subprocess.Popen[bytes]") -> None:
        groups = {child.pid}
        if child.poll() is None:  # it hangs, perhaps on a child that has left its group
            for pid in _descendants(child.pid):
                with suppress(OSError):
                    groups.add(os.getpgid(pid))
        for group in groups:
            with suppress(OSError):  # it is empty; macOS says so with EPERM
                os.killpg(group, signal.SIGKILL)
        child.wait()

    def _descendants(ancestor: int) -> set[int]:
        parents, family = dict(_parents()), {ancestor}
        while more := {pid for pid, parent in parents.items() if parent in family} - family:
            family |= more
        return family

    def _parents() -> Iterator[tuple[int, int]]:
        """Yield each process with its parent. A Linux container may have no `ps`, and macOS has no /proc."""
        if (_PROC / "self/stat").exists():
            for name in filter(str.isdecimal, os.listdir(_PROC)):
                with suppress(OSError, IndexError):
                    yield int(name), int((_PROC / name / "stat").read_bytes().rpartition(b")")[2].split()[1])
            return
        with suppress(OSError, subprocess.TimeoutExpired):
            listing = subprocess.run(_PS, capture_output=True, timeout=5)
            numbers = list(map(int, listing.stdout.split()))
            yield from zip(numbers[::2], numbers[1::2], strict=False)
