"""Running a program so that nothing of it outlives its time, or us."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from skillmem.reader.answers import TimedOut, Unavailable

OUTPUT_BYTES = 2_000_000


class Finished(NamedTuple):
    status: int
    stdout: str
    stderr: str


def run(argv: Sequence[str], text: str, folder: Path, env: Mapping[str, str], seconds: float) -> Finished:
    """Run *argv* with *text* as its input, then end its whole process group."""
    # Files, because a child that it leaves behind would hold a pipe open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        given.write(text.encode("utf-8", "replace"))
        given.seek(0)
        try:
            child = subprocess.Popen(
                argv, stdin=given, stdout=out, stderr=err, cwd=folder, env=env, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise Unavailable(f"{argv[0]} cannot be started: {error}.") from error
        try:
            with _tethered(child.pid):
                _wait(child, seconds, (out, err))
        finally:
            _end_group(child)
        return Finished(child.returncode, _text(out), _text(err))


def _wait(child: "subprocess.Popen[bytes]", seconds: float, outputs: Sequence[IO[bytes]]) -> None:
    deadline = time.monotonic() + seconds
    while child.poll() is None:
        if time.monotonic() > deadline:
            raise TimedOut(seconds)
        if any(os.fstat(output.fileno()).st_size > OUTPUT_BYTES for output in outputs):
            raise Unavailable("The reader printed far more than an answer, and was ended.")
        time.sleep(0.02)


@contextmanager
def _tethered(group: int) -> Iterator[None]:
    """A shell ends *group* when its input closes, which the system sees to even if we are killed."""
    if sys.platform == "win32":
        yield
        return
    script = f"read _; kill -s KILL -- -{group}"
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        ["/bin/sh", "-c", script], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={}, start_new_session=True
    ):
        yield


def _end_group(child: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        if sys.platform != "win32":
            os.killpg(child.pid, signal.SIGKILL)
        elif child.poll() is None:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)], capture_output=True, check=False)
    child.kill()
    child.wait()


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(OUTPUT_BYTES).decode("utf-8", "replace")
