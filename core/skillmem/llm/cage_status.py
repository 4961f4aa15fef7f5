"""Confirm the cage of each binary before it is used, and remember the result."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, cast

from skillmem.agents.readers import ReaderUnavailable
from skillmem.errors import BadInput
from skillmem.files import private_folder, read_limited, replace_file
from skillmem.llm import cage, cage_check
from skillmem.llm.cage import CagedProgram
from skillmem.llm.cage_check import CageVerdict, Proof

#: A proof that showed nothing, perhaps on a busy machine, is tried again after this long.
RETRY_SECONDS = 3600


class CageStatus(NamedTuple):
    """What is known of one binary."""

    flaw: str = ""  #: why it may not be called
    proven: bool = False
    version: str = ""
    undecided_at: float = 0  #: when its proof ended without showing a leak or the lack of one


def confirm(program: CagedProgram, now: float) -> CagedProgram:
    """Return *program* with its version, or raise `ReaderUnavailable` if it may not be called."""
    program = program.with_version()
    status = stored(program)
    retry = status and status.undecided_at and abs(now - status.undecided_at) > RETRY_SECONDS
    if status is None or status.version != program.version or retry:
        status = _check_flags(program) if program.confirmed_by_flags else _status(program, cage_check.run(program), now)
        _save(program, status)
    if status.flaw:
        raise ReaderUnavailable(f"The cage cannot be confirmed: {status.flaw}")
    return program


def prove(program: CagedProgram, now: float) -> Proof:
    """Run the proof again, whatever is known. A binary that leaks is not called until it changes or passes."""
    try:
        program = program.with_version()
    except ReaderUnavailable as error:
        return Proof(CageVerdict.NOT_PROVEN, str(error))
    proof = cage_check.run(program)
    status, before = _status(program, proof, now), stored(program)
    leaked_before = before and before.flaw and not before.undecided_at and before.version == program.version
    if not (status.undecided_at and (program.confirmed_by_flags or leaked_before)):
        _save(program, status)
    return proof


def stored(program: CagedProgram) -> CageStatus | None:
    """Return what is known of this file. It starts no program."""
    with suppress(OSError, ValueError, TypeError, RecursionError, BadInput):
        return CageStatus(**json.loads(read_limited(_path(program), 10_000)))
    return None


def _status(program: CagedProgram, proof: Proof, now: float) -> CageStatus:
    if proof.verdict is CageVerdict.PROVEN:
        return CageStatus(proven=True, version=program.version)
    flaw = f"the proof of {program.path} failed. {proof.detail}"
    return CageStatus(flaw, version=program.version, undecided_at=0 if proof.leaks else now)


def _check_flags(program: CagedProgram) -> CageStatus:
    with program.calling(cage.PROBE_SECONDS) as call:
        missing = cast(Any, program.cage).missing_flags(call)
    return CageStatus(f"{program.path} does not support {', '.join(missing)}." if missing else "")


def _save(program: CagedProgram, status: CageStatus) -> None:
    with suppress(OSError):
        private_folder(cage.folder(program.home))
        replace_file(_path(program), json.dumps(status._asdict()).encode(), durable=False)


def _path(program: CagedProgram) -> Path:
    """Name the record after the binary and the cage's code, so that a change to either needs a new check."""
    file = program.path.stat()
    identity = json.dumps([os.path.realpath(program.path), file.st_size, file.st_mtime_ns, file.st_ino]).encode()
    digest = hashlib.sha256(identity + Path(program.cage.__file__).read_bytes()).hexdigest()
    return cage.folder(program.home) / f"cage-{digest[:24]}.json"
