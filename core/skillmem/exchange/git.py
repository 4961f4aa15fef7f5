"""Running git on other people's repositories: it never asks, never runs a hook, and never outlives its time."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from skillmem.errors import BadInput, UserError
from skillmem.firewall.secrets import scrub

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
_LOCATING = re.compile(
    "GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|SHALLOW_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_.*)"
)
_SILENT = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}


class GitFailed(UserError):
    """*detail* is git's own words, less secrets. A remote can choose them, so frame them for a model."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


def operand(value: str | Path) -> str:
    """*value*, a URL, ref or path from outside, if git cannot take it for an option or a helper program."""
    text = str(value)
    if not text or re.search(r"^-|^[\w+.-]+::|[\x00-\x1f\x7f]", text):
        raise BadInput("A git address or ref cannot be empty, start with '-' or 'NAME::', or hold control characters.")
    return text


@dataclass(frozen=True)
class Git:
    folder: Path
    env: Mapping[str, str]
    timeout: float = 120

    def run(self, *words: str, operands: Sequence[str | Path] = (), stdin: bytes = b"") -> bytes:
        """The output of a command that must succeed. *words* are ours; *operands* are checked and follow `--`."""
        done = self.attempt(*words, operands=operands, stdin=stdin)
        if done.returncode:
            detail = scrub(done.stderr.decode("utf-8", "replace").strip()[-2000:]).text
            raise GitFailed(f"`git {words[0]}` failed with status {done.returncode}.", detail)
        return done.stdout

    def text(self, *words: str, operands: Sequence[str | Path] = ()) -> str:
        return self.run(*words, operands=operands).decode("utf-8", "replace").strip()

    def attempt(
        self, *words: str, operands: Sequence[str | Path] = (), stdin: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        """`run`, for a caller that reads the status itself."""
        settings = [part for setting in _SETTINGS for part in ("-c", setting)]
        argv = ["git", *settings, *words, *(["--", *map(operand, operands)] if operands else [])]
        env = {name: value for name, value in self.env.items() if not _LOCATING.fullmatch(name)}
        try:
            # A session of its own has no terminal for ssh to ask on, and can be ended as a whole.
            process = subprocess.Popen(
                argv,
                cwd=self.folder,
                env=env | _SILENT | {"LC_ALL": "C"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise GitFailed(f"git cannot be started ({error.strerror}). Is it installed?") from error
        with process:
            try:
                output, errors = process.communicate(stdin, self.timeout)
            except subprocess.TimeoutExpired:
                _end(process)
                raise GitFailed(f"`git {words[0]}` took more than {self.timeout:g} s and was stopped.") from None
            except BaseException:
                _end(process)
                raise
        return subprocess.CompletedProcess(argv, process.returncode, output, errors)


def _end(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
