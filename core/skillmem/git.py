"""Run git safely on untrusted repositories: no prompts, no hooks, and limits on time and output."""

import os
import re
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from skillmem.errors import BadInput, UserError
from skillmem.files import find_program
from skillmem.firewall.secrets import scrub
from skillmem.process import started

#: In bytes. A repository of 1 KB whose folders repeat each other lists gigabytes of names.
MAX_OUTPUT_BYTES = 250_000_000
_MAX_STDERR_BYTES = 65_536
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.autocrlf=false",
    "core.askPass=",
    "credential.interactive=false",
    "protocol.ext.allow=never",
    "submodule.recurse=false",
    "commit.gpgSign=false",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
)
#: A caller inside a git hook has these set, and they would point us at its repository.
_REPOSITORY_VARIABLES = re.compile(
    "GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|SHALLOW_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_.*)"
)
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}


class GitFailed(UserError):
    """A failed git command. *detail* is git's output without secrets; a remote controls it, so frame it for a model."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class TooMuchOutput(GitFailed):
    """git printed more than its caller allows, and was stopped."""


def operand(value: str | Path) -> str:
    """Return an untrusted URL, ref or path. Raise BadInput if git could take it for an option or a helper program."""
    text = str(value)
    if not text or re.search(r"^-|^[\w+.-]+::|[\x00-\x1f\x7f]", text):
        raise BadInput("A git address or ref cannot be empty, start with '-' or 'NAME::', or hold control characters.")
    return text


@dataclass(frozen=True)
class Git:
    folder: Path
    env: Mapping[str, str]
    timeout: float = 120

    def run(
        self, *words: str, operands: Sequence[str | Path] = (), stdin: bytes = b"", most: int = MAX_OUTPUT_BYTES
    ) -> bytes:
        """Run a command that must succeed, and return its output. *words* are trusted; *operands* are checked."""
        done = self.attempt(*words, operands=operands, stdin=stdin, most=most)
        if done.returncode:
            detail = scrub(done.stderr.decode("utf-8", "replace")).text.strip()[-2000:]
            raise GitFailed(f"{_command_name(words)} failed with status {done.returncode}.", detail)
        return done.stdout

    def text(self, *words: str, operands: Sequence[str | Path] = ()) -> str:
        return self.run(*words, operands=operands).decode("utf-8", "replace").strip()

    def attempt(
        self, *words: str, operands: Sequence[str | Path] = (), stdin: bytes = b"", most: int = MAX_OUTPUT_BYTES
    ) -> subprocess.CompletedProcess[bytes]:
        """`run`, for a caller that reads the status itself. Of stderr, only the end is kept."""
        settings = [part for setting in _SETTINGS for part in ("-c", setting)]
        program = find_program("git", {"PATH": os.defpath, **self.env})
        if program is None or program.lower().endswith((".cmd", ".bat")):  # cmd would read an address as commands
            raise GitFailed("git cannot be started (it is not on the PATH). Is it installed?")
        argv = [program, *settings, *words, *(["--", *map(operand, operands)] if operands else [])]
        env = {name: value for name, value in self.env.items() if not _REPOSITORY_VARIABLES.fullmatch(name)}
        options: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options |= {"bufsize": 0, "cwd": self.folder, "env": env | _NO_PROMPTS | {"LC_ALL": "C"}}
        deadline = time.monotonic() + self.timeout
        try:
            with started(argv, **options) as process:  # in a session of its own, so ssh has no terminal to ask on
                assert process.stdin
                assert process.stdout
                assert process.stderr
                threading.Thread(target=_feed, args=(process.stdin, stdin), daemon=True).start()
                output, errors = (
                    _PipeReader(process.stdout, most),
                    _PipeReader(process.stderr, _MAX_STDERR_BYTES, tail=True),
                )
                output.join(self.timeout)
                if len(output.data) > most:
                    raise TooMuchOutput(f"{_command_name(words)} printed more than {most:,} bytes and was stopped.")
                if output.is_alive():
                    raise subprocess.TimeoutExpired(argv, self.timeout)
                errors.join(1)  # no longer: an ssh that stays behind to share its connection keeps this pipe open
                process.wait(deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            raise GitFailed(f"{_command_name(words)} took more than {self.timeout:g} s and was stopped.") from None
        except OSError as error:
            raise GitFailed(f"git cannot be started ({error.strerror}). Is it installed?") from error
        return subprocess.CompletedProcess(argv, process.returncode, bytes(output.data), bytes(errors.data))


class _PipeReader(threading.Thread):
    """Reads a pipe until it has more than *most* bytes. With *tail*, to its end, and keeps the last *most*."""

    def __init__(self, pipe: IO[bytes], most: int, *, tail: bool = False) -> None:
        super().__init__(daemon=True)
        self.data = bytearray()
        self._pipe, self._most, self._tail = pipe, most, tail
        self.start()

    def run(self) -> None:
        with self._pipe:
            while len(self.data) <= self._most and (chunk := self._pipe.read(65_536)):
                self.data += chunk
                if self._tail:
                    del self.data[: -self._most]


def _feed(pipe: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    with suppress(OSError), pipe:  # a git that stops reading says why in its status
        while rest:
            rest = rest[pipe.write(rest[:65_536]) :]


def _command_name(words: Sequence[str]) -> str:
    command = next((word for word in words if not word.startswith("-") and "=" not in word), "")
    return f"`git {command}`"
