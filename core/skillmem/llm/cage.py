"""`claude -p` with no tools, servers, hooks, instructions or file mentions."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from skillmem.errors import BadInput
from skillmem.files import find_program, private_folder, read_limited, replace_file
from skillmem.home import Home
from skillmem.llm import subprocesses
from skillmem.llm.answers import Answer, ReaderUnavailable, json_object, tokens

PROGRAM = "claude"
FLAGS = (
    ("--tools", ""),
    ("--strict-mcp-config",),
    ("--safe-mode",),  # no hooks, plugins, CLAUDE.md or auto-memory; unlike --bare, it keeps the user's login
    ("--disable-slash-commands",),
    ("--no-session-persistence",),
)
VARIABLES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "SKILLMEM_NO_RECAP": "1",  # an administrator's hooks run in any mode, and ours may be among them
}
#: Input that starts with `/name` runs that command.
FIRST_LINE = "The text to read follows."
PROBE_SECONDS = 20

_CAUSES = {
    "not logged in|/login|authenticat|api key": "it is not logged in",
    "unknown option": "it does not know one of the cage's flags",
    "limit|credit|quota": "a usage limit was reached",
}


class CageStatus(NamedTuple):
    """What is known of one binary."""

    flaw: str = ""  #: why it may not be called
    proven: bool = False


def find(home: Home, env: Mapping[str, str]) -> Path:
    """The user's `claude`, and never a repository's file of that name. A hook's PATH may lack its usual folders."""
    folders = (env.get("PATH", ""), home.user / ".local/bin", home.user / ".claude/local")
    if found := find_program(PROGRAM, {"PATH": os.pathsep.join(map(str, folders))}):
        return Path(found)
    raise ReaderUnavailable(f"There is no `{PROGRAM}` on the PATH.")


def arguments(model: str, system: str) -> list[str]:
    flags = [word for flag in FLAGS for word in flag]
    return ["-p", *flags, "--max-turns", "1", "--model", model, "--system-prompt", system, "--output-format", "json"]


def defused(text: str) -> str:
    """Even with no tools, the client reads each `@path` into its request. A variable that it forgot fails silently."""
    return f"{FIRST_LINE}\n{text.replace('@', '＠')}"


def run(
    program: Path, words: list[str], text: str, home: Home, env: Mapping[str, str], seconds: float
) -> subprocesses.Finished:
    """Run *program* with the cage's variables, in an empty folder."""
    if program.suffix in (".cmd", ".bat") and re.search(r"[&|<>^%!\r\n]", "".join(words)):
        raise ReaderUnavailable(f"cmd would misread an argument of {program}. See the setting recap.model.")
    with tempfile.TemporaryDirectory(dir=private_folder(folder(home)), ignore_cleanup_errors=True) as empty:
        return subprocesses.run([str(program), *words], text, Path(empty), {**env, **VARIABLES, "PWD": empty}, seconds)


def folder(home: Home) -> Path:
    """A conversation under this folder is a reader's own."""
    return home.state / "reader"


def confirmed(home: Home, env: Mapping[str, str]) -> Path:
    """The user's `claude`, if it can be caged."""
    program = find(home, env)
    if flaw := standing(program, home, env).flaw:
        raise ReaderUnavailable(f"The cage cannot be confirmed: {flaw}.")
    return program


def standing(program: Path, home: Home, env: Mapping[str, str]) -> CageStatus:
    """Each binary is asked once which flags it has."""
    with suppress(OSError, ValueError, TypeError, RecursionError, BadInput):
        return CageStatus(**json.loads(read_limited(_record(program, home), 10_000)))
    found = CageStatus(missing_flags(program, home, env))
    remember(program, home, found)
    return found


def remember(program: Path, home: Home, found: CageStatus) -> None:
    with suppress(OSError):
        private_folder(folder(home))
        replace_file(_record(program, home), json.dumps(found._asdict()).encode(), durable=False)


def missing_flags(program: Path, home: Home, env: Mapping[str, str]) -> str:
    """What *program* lacks, if anything. No model is called to find out."""

    def says(*words: str) -> str:
        finished = run(program, list(words), "", home, env, PROBE_SECONDS)
        return finished.stdout + finished.stderr

    listed = re.findall(r"--[a-z-]+", says("--help"))
    unlisted = [flag for flag, *_ in FLAGS if flag not in listed]
    # The help leaves some flags out. Asking for input shows that all were parsed, if a made-up one is refused.
    line = arguments("haiku", "None.")
    if not unlisted or ("Input must be provided" in says(*line) and "unknown option" in says(*line, "--no-such-flag")):
        return ""
    if not listed:  # a broken install, which may be mended without this file changing
        raise ReaderUnavailable(f"The cage cannot be confirmed: `{program} --help` lists no flags.")
    return f"{program} does not support {', '.join(unlisted)}"


def ask(
    program: Path, model: str, system: str, text: str, home: Home, env: Mapping[str, str], seconds: float
) -> Answer:
    finished = run(program, arguments(model, system), defused(text), home, env, seconds)
    result = _result(finished.stdout)
    words = result.get("result")
    # Errors of login and of the API come on stdout, in the place of an answer.
    if finished.status or result.get("is_error") or result.get("subtype", "success") != "success":
        said = f"{words or finished.stdout} {finished.stderr}"
        cause = next((f": {cause}" for signs, cause in _CAUSES.items() if re.search(signs, said, re.I)), "")
        raise ReaderUnavailable(f"`{PROGRAM}` failed with status {finished.status}{cause}.")
    if not isinstance(words, str) or not words.strip():
        raise ReaderUnavailable(f"`{PROGRAM}` gave no answer that can be read.")
    usage = result.get("usage")
    read = tokens(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return Answer(words.replace("＠", "@"), read, tokens(usage, "output_tokens"))


def _result(stdout: str) -> dict[str, Any]:
    """The last message. The user's `verbose` setting makes it a list, and a wrapper script may print first."""
    for text in (stdout, stdout.strip().rpartition("\n")[2]):
        found = (json_object(f'{{"all": {text}}}') or {}).get("all")
        last = found[-1] if isinstance(found, list) and found else found
        if isinstance(last, dict):
            return last
    return {}


def _record(program: Path, home: Home) -> Path:
    status = program.stat()
    identity = [os.path.realpath(program), status.st_size, status.st_mtime_ns, status.st_ino, FLAGS, VARIABLES]
    return folder(home) / f"cage-{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]}.json"
