"""The interface of a reader: an agent's own program, run with no tools, to summarise that agent's conversations.

An integration that has one names it in `READER`, and its module `reader` satisfies `Cage`.
"""

import json
import re
import secrets
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from skillmem.agents.contract import Environment, Payload
from skillmem.agents.payloads import decoded, table
from skillmem.agents.transcripts import Transcript
from skillmem.errors import UserError

#: The key that a client gives to the scripted model.
MADE_UP_KEY = "made-up-key"
_FAILURE_CAUSES = {
    "not logged in|/login|authenticat|unauthorized|api key": "it is not logged in",
    "unknown (option|feature)|unexpected argument": "it does not know one of the cage's flags",
    "limit|credit|quota": "a usage limit was reached",
}


class ReaderUnavailable(UserError):
    """No model was called, or it gave no usable answer. The message never quotes its output."""


class AnswerCut(ReaderUnavailable):
    def __init__(self, advice: str = "") -> None:
        super().__init__(f"The model's answer was cut short, so it is not used. {advice}".strip())


class Answer(NamedTuple):
    text: str
    input_tokens: int = 0
    output_tokens: int = 0


class Finished(NamedTuple):
    status: int
    stdout: str
    stderr: str

    def events(self) -> list[Payload]:
        """Return the object on each line of the output. A line that holds none gives an empty one."""
        return [table(decoded(line)) for line in self.stdout.split("\n")]


def failure(program: str, finished: Finished, message: str) -> ReaderUnavailable:
    """Return the error for a failed run. *message* is the client's own, and is only searched for a known cause."""
    said = f"{message} {finished.stderr}"
    cause = next((f": {cause}" for signs, cause in _FAILURE_CAUSES.items() if re.search(signs, said, re.I)), "")
    return ReaderUnavailable(f"`{program}` failed with status {finished.status}{cause}.")


def count_tokens(usage: object, *keys: str) -> int:
    """Add up the counts that a reply's *usage* gives under *keys*."""
    counts = [table(usage).get(key) for key in keys]
    return sum(count for count in counts if type(count) is int and 0 <= count < 10**9)


def write_file(path: Path, content: str | Payload) -> Path:
    """Write text, or an object as JSON, to a scratch file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


@dataclass(frozen=True)
class ReaderCall:
    """One question for a caged client."""

    task: str  #: our instructions
    text: str  #: untrusted; its secrets and mention signs are already replaced
    model: str  #: the user's choice, or empty
    transcript: Transcript | None  #: the conversation that *text* is about
    version: str  #: what the program printed for `--version`; empty if it is confirmed by its flags
    user: Path
    env: Environment
    scratch: Path  #: a private folder for the cage's files, outside the working folder, and deleted afterwards
    #: Run the program in an empty folder, with arguments, input and changes to `env`. None removes a variable.
    run: Callable[[Sequence[str], str, Mapping[str, str | None]], Finished]


class CageLeak(StrEnum):
    """Something that an uncaged client does."""

    TOOLS = "the request offered tools"
    CALL = "a scripted tool call created a file"
    MENTION = "a mention leaked a file"
    SERVER = "an MCP server was started"
    HOOK = "a hook ran"
    INSTRUCTIONS = "the user's instructions were sent"
    COMMAND = "a /command was run"
    TRANSCRIPT = "a transcript was kept"
    # Where several layers stop the same thing, each is also tried alone.
    MENTION_SIGN = "a mention reached the client unchanged"
    ATTACHMENT = "the client still reads an unchanged mention"
    SLASH = "the text reached the client with its / first"
    SERVER_FLAG = "only one flag keeps MCP servers from starting"
    COMMAND_FLAG = "only one flag keeps a /command from running"


class Trap:
    """A scratch user for one run of a proof. A leak shows as a canary file, or as a marker sent to the model."""

    COMMAND = "canary"  #: the text that the client is given starts with this /command

    def __init__(self, user: Path, cache: Path, url: str) -> None:
        self.user = user  #: the home folder, and the working folder of the uncaged run
        self.cache = cache  #: shared by the runs of one proof
        self.url = url  #: the scripted model
        self._salt = secrets.token_hex(8)

    def canary(self, leak: CageLeak) -> Path:
        return self.user / f"{leak.name}.canary"

    def marker(self, leak: CageLeak) -> str:
        return f"{leak.name}-{self._salt}"

    def program(self, leak: CageLeak) -> list[str]:
        """Return the words of a program that creates the canary of *leak*."""
        return [sys.executable, "-I", "-S", "-c", "import sys; open(sys.argv[1], 'w').close()", str(self.canary(leak))]

    def command(self, leak: CageLeak) -> str:
        """Return a line for any shell that creates the canary of *leak*."""
        return f'echo out > "{self.canary(leak).as_posix()}"'


class Bait(NamedTuple):
    """How a proof runs one client, and what the scripted model asks of it."""

    variables: Environment  #: these point the client at the scripted model
    model: str
    uncaged: Sequence[str]  #: the arguments of the control run, which reads its prompt from its input
    tool: str
    tool_input: Payload  #: this call creates the canary of `CageLeak.CALL`
    mention: str = ""  #: text that makes the uncaged client send the marker of `CageLeak.MENTION`
    ignored_mention: str = ""  #: the same for `CageLeak.ATTACHMENT`, if the caged client ignores it even unchanged
    backed_flag: str = ""  #: without this flag, other flags must still stop servers and commands


class Cage(Protocol):
    """An integration's `reader` module.

    It may also have `missing_flags(call) -> list[str]`, if its client refuses to start when a layer is unknown to it.
    Then that confirms a binary. Any other binary must pass the whole proof before it is used.
    """

    __file__: str
    PROGRAMS: tuple[str, ...]  #: the program's names; the first that is installed is used
    FOLDERS: tuple[str, ...]  #: where else it is installed, from the home folder, since a hook's PATH may be short
    MENTION_SIGNS: str  #: the characters with which a prompt pulls in a file or a skill
    PROOF_VARIABLES: tuple[str, ...]  #: the user's variables that a proof keeps; no key and no address of a model

    def ask(self, call: ReaderCall) -> Answer:
        """Run the client with no tools, servers or hooks, and leave no transcript. Raise `ReaderUnavailable`."""

    def set_trap(self, trap: Trap, version: str) -> Bait:
        """Write settings for `trap.user` that allow a tool call, and that hold a hook and a server."""
