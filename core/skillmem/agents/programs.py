"""Send text to a program and read its answer, within a time limit."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skillmem import process
from skillmem.agents.contract import Environment, Payload
from skillmem.agents.payloads import decoded, table

#: How long a program may take to exit by itself, once it has answered.
_EXIT_SECONDS = 5


class ProgramResult(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def result(self) -> Payload:
        """The `result` of the last JSON-RPC reply."""
        return table(decoded(self.stdout.rstrip().rpartition("\n")[2]), "result")


def ask(
    command: Sequence[str], messages: Iterable[Payload], folder: Path, env: Environment, seconds: float, *, rpc: bool
) -> ProgramResult:
    """Run *command* with *messages* on its input, one on each line, and then end it with all its children.

    With *rpc*, the input stays open until the last message has its reply. Raises `OSError` if it cannot start.
    """
    sent, lines = list(messages), list[str]()

    def converse(child: "subprocess.Popen[bytes]") -> None:
        assert child.stdin
        assert child.stdout
        with suppress(OSError), child.stdout, child.stdin:
            with suppress(OSError):  # it has died already, and its output says why
                child.stdin.write("".join(f"{json.dumps(message)}\n" for message in sent).encode())
                (child.stdin.flush if rpc else child.stdin.close)()
            for line in child.stdout:
                lines.append(line.decode(errors="replace"))
                if rpc and table(decoded(lines[-1])).get("id") == sent[-1]["id"]:
                    break

    pipe = subprocess.PIPE
    with tempfile.TemporaryFile() as errors:
        with process.started(command, stdin=pipe, stdout=pipe, stderr=errors, cwd=folder, env=env) as child:
            thread = threading.Thread(target=converse, args=[child], daemon=True)
            thread.start()
            thread.join(seconds)
            with suppress(subprocess.TimeoutExpired):
                child.wait(0 if thread.is_alive() else _EXIT_SECONDS)
        thread.join(_EXIT_SECONDS)
        errors.seek(0)
        return ProgramResult(child.returncode, "".join(lines), errors.read().decode(errors="replace"))
