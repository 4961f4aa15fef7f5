"""Run a reader's program with limits on its time and its output."""

import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from skillmem import process
from skillmem.agents.readers import Finished, ReaderUnavailable
from skillmem.llm.answers import MAX_OUTPUT_BYTES, TimedOut


def run(argv: Sequence[str], text: str, folder: Path, env: Mapping[str, str], seconds: float) -> Finished:
    """Run *argv* with *text* as its input, then end it and all that it started."""
    # Files, because a child that it leaves behind would hold a pipe open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        given.write(text.encode("utf-8", "replace"))
        given.seek(0)
        try:
            with process.started(argv, stdin=given, stdout=out, stderr=err, cwd=folder, env=env) as child:
                _wait(child, seconds, (out, err))
        except (OSError, ValueError) as error:
            raise ReaderUnavailable(f"{argv[0]} cannot be started: {error}.") from error
        return Finished(child.returncode, _read_output(out), _read_output(err))


def _wait(child: "subprocess.Popen[bytes]", seconds: float, outputs: Sequence[IO[bytes]]) -> None:
    deadline = time.monotonic() + seconds
    while child.poll() is None:
        if time.monotonic() > deadline:
            raise TimedOut(seconds)
        if any(os.fstat(output.fileno()).st_size > MAX_OUTPUT_BYTES for output in outputs):
            raise ReaderUnavailable(f"The reader printed more than {MAX_OUTPUT_BYTES:,} bytes, and was ended.")
        time.sleep(0.02)


def _read_output(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_OUTPUT_BYTES).decode("utf-8", "replace")
