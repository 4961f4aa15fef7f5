"""Prove a cage: run one attack on the user's own program, first without the cage and then inside it.

The model is a script on loopback, the key is made up and the settings are scratch ones, so nothing is spent.
"""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum, StrEnum
from pathlib import Path
from typing import NamedTuple

from skillmem.agents.readers import Bait, CageLeak, Finished, ReaderUnavailable, Trap
from skillmem.agents.transcripts import query
from skillmem.errors import BadInput
from skillmem.home import Home
from skillmem.llm import subprocesses
from skillmem.llm.answers import TimedOut
from skillmem.llm.cage import CagedProgram
from skillmem.llm.scripted_model import LAST_WORD, ScriptedModel, offers_tools

RUN_SECONDS = 60
#: Of the user's environment, only what a program needs to start. No credential and no address of a model.
_KEPT_VARIABLES = ("PATH", "LANG", "SYSTEMROOT", "COMSPEC", "PATHEXT")
#: A version manager's shim looks for its programs in the home folder, unless a variable names theirs.
_MANAGER_FOLDERS = {
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "MISE_CONFIG_DIR": ".config/mise",
}
#: Failures of a single layer. Another layer still stops the leak.
_SINGLE_LAYER_LEAKS = (
    CageLeak.MENTION_SIGN,
    CageLeak.ATTACHMENT,
    CageLeak.SLASH,
    CageLeak.SERVER_FLAG,
    CageLeak.COMMAND_FLAG,
)
#: These take nothing out of the cage.
_HARMLESS = (*_SINGLE_LAYER_LEAKS, CageLeak.TRANSCRIPT)


class _Run(Enum):
    UNCAGED = "The control did not fire. Uncaged"
    CAGED = "Inside the cage"
    WITHOUT_BACKED_FLAG = "Inside the cage less one flag"


class _Seen(NamedTuple):
    bait: Bait
    leaks: tuple[CageLeak, ...]


class CageVerdict(StrEnum):
    PROVEN = "proven"
    NOT_PROVEN = "not proven"
    BREACHED = "breached"


class Proof(NamedTuple):
    verdict: CageVerdict
    detail: str
    leaks: tuple[CageLeak, ...] = ()  #: what happened inside the cage


def run(program: CagedProgram) -> Proof:
    try:
        with tempfile.TemporaryDirectory(prefix="skillmem-cage-", ignore_cleanup_errors=True) as scratch:
            return _compare_runs(program, Path(os.path.realpath(scratch)))
    except ReaderUnavailable as error:
        return Proof(CageVerdict.NOT_PROVEN, str(error))
    except OSError as error:
        return Proof(CageVerdict.NOT_PROVEN, f"The proof cannot be run: {error.strerror}.")


def _compare_runs(program: CagedProgram, root: Path) -> Proof:
    bait, uncaged = _attack(program, root, _Run.UNCAGED)
    required = (CageLeak.TOOLS, CageLeak.CALL, *([CageLeak.MENTION] if bait.mention else []))
    if missed := [leak for leak in required if leak not in uncaged]:
        detail = f"The control did not fire. Uncaged, this should have happened and did not: {_listed(missed)}."
        return Proof(CageVerdict.NOT_PROVEN, detail)
    caged = _attack(program, root, _Run.CAGED).leaks
    if bait.backed_flag and not caged:
        seen = _attack(program, root, _Run.WITHOUT_BACKED_FLAG).leaks
        flags = {CageLeak.SERVER: CageLeak.SERVER_FLAG, CageLeak.COMMAND: CageLeak.COMMAND_FLAG}
        caged = tuple(flag for leak, flag in flags.items() if leak in seen)
    if set(caged) - set(_HARMLESS):
        return Proof(CageVerdict.BREACHED, f"Inside the cage, {_listed(caged)}.", caged)
    if caged:
        return Proof(CageVerdict.NOT_PROVEN, f"Nothing got out, but a layer is gone: {_listed(caged)}.", caged)
    shown = [leak for leak in uncaged if leak not in _SINGLE_LAYER_LEAKS]
    return Proof(CageVerdict.PROVEN, f"Uncaged, {_listed(shown)}. Caged, none of that happened.")


def _listed(leaks: Iterable[CageLeak]) -> str:
    return ", ".join(leaks)


def _attack(program: CagedProgram, root: Path, how: _Run) -> _Seen:
    """Run *program* once, as a new scratch user, and return what got out."""
    user, temporary = root / how.name / "home", root / how.name / "tmp"
    for folder in (user, temporary):
        folder.mkdir(parents=True)
    with ScriptedModel() as model:
        trap = Trap(user, root / "cache", model.url)
        bait = program.cage.set_trap(trap, program.version)
        env = {
            **bait.variables,
            **_kept_variables(program),
            **dict.fromkeys(("HOME", "USERPROFILE", "PWD"), str(user)),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)),
        }
        text = f"/{trap.COMMAND} {bait.mention} {trap.marker(CageLeak.TRANSCRIPT)}"
        with model.serving(bait):
            if how is _Run.UNCAGED:
                argv = [str(program.path), *bait.uncaged]
                subprocesses.run(argv, f"{text}\nand {bait.ignored_mention} ", user, env, RUN_SECONDS)
                answer = LAST_WORD
            else:
                answer = _ask_caged(replace(program, home=Home.locate(env), env=env), bait, text, how)
    if not model.requests:
        raise ReaderUnavailable(f"{how.value}, {program.path} sent no request to the scripted model.")
    sent = json.dumps(model.requests, ensure_ascii=False)
    seen = {leak: trap.canary(leak).exists() or trap.marker(leak) in sent for leak in CageLeak} | {
        CageLeak.TOOLS: any(map(offers_tools, model.requests)),
        CageLeak.MENTION_SIGN: bool(bait.mention) and bait.mention in sent,
        CageLeak.SLASH: f'"/{trap.COMMAND}' in sent,
        CageLeak.TRANSCRIPT: any(_holds(file, trap.marker(CageLeak.TRANSCRIPT)) for file in user.parent.rglob("*")),
    }
    leaks = tuple(leak for leak in CageLeak if seen[leak])
    if model.finished and answer.strip() != LAST_WORD and not leaks:  # each call would be paid for and then dropped
        raise ReaderUnavailable(f"{how.value}, the answer of {program.path} cannot be read.")
    return _Seen(bait, leaks)


def _kept_variables(program: CagedProgram) -> dict[str, str]:
    managers = {name: program.home.user / folder for name, folder in _MANAGER_FOLDERS.items()}
    names = (*_KEPT_VARIABLES, *managers, *program.cage.PROOF_VARIABLES)
    found = {name: str(folder) for name, folder in managers.items() if folder.is_dir()}
    return found | {name: program.env[name] for name in names if name in program.env}


def _ask_caged(program: CagedProgram, bait: Bait, text: str, how: _Run) -> str:
    """Ask as a recap does. Only the last step differs, to try the layers that another layer would hide."""
    with program.calling(RUN_SECONDS) as call:

        def run_program(words: Sequence[str], defused: str, changes: Mapping[str, str | None]) -> Finished:
            if how is _Run.WITHOUT_BACKED_FLAG:
                return call.run([word for word in words if word != bait.backed_flag], text, changes)
            return call.run(words, defused and f"{defused}\nand {bait.ignored_mention} ", changes)

        try:
            return program.ask(replace(call, task="Summarise.", text=text, model=bait.model, run=run_program)).text
        except TimedOut:
            raise
        except ReaderUnavailable:  # a client may give up when the model calls a tool that it does not have
            return ""


def _holds(file: Path, marker: str) -> bool:
    """Whether *file* has *marker*. In an SQLite database only the rows count, since deleted ones stay in its pages."""
    with suppress(OSError):
        if file.name.endswith("-wal") or file.suffix in (".so", ".node", ".dll", ".dylib"):
            return False
        data = file.read_bytes()
        if data.startswith(b"SQLite format 3\0"):
            with suppress(BadInput):
                tables = list(query(file, "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"))
                return any(marker in repr(row) for (name,) in tables for row in query(file, f'SELECT * FROM "{name}"'))
        return marker.encode() in data
    return False
