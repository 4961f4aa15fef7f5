"""For `doctor`: say who writes recaps and why a model is not called, and prove the cages."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from skillmem.agents.readers import ReaderUnavailable
from skillmem.doctor.report import Check, Level
from skillmem.home import Home
from skillmem.llm import cage, cage_status
from skillmem.llm.announcements import is_announced, is_default
from skillmem.llm.cage import CagedProgram
from skillmem.llm.cage_check import CageVerdict
from skillmem.llm.client import AUTO, ENDPOINT, NONE, Reader
from skillmem.llm.usage import usage
from skillmem.settings import Settings

_OR_NO_MODEL = "or keep recaps without a model: `skillmem config recap.reader none`."


class RecapStatus(NamedTuple):
    fine: bool
    detail: str
    fix: str = ""


def reader_status(home: Home, settings: Settings, env: Mapping[str, str], now: float) -> RecapStatus:
    """Describe the readers in use. It calls no model and runs no proof."""
    kind = settings.recap_reader
    if not settings.recap_enabled:
        return RecapStatus(True, "Recaps are off.")
    if kind == NONE:
        return RecapStatus(True, "Recaps are written with no model.")
    programs = [each for each in _installed(home, env) if kind in (AUTO, each.agent.READER)]
    if kind == AUTO and not programs:
        return RecapStatus(True, "Recaps are written with no model. No agent that has a reader is on the PATH.")
    try:
        if kind != AUTO:
            Reader(kind, home, settings, env).check()
        writers = [_describe(program, now) for program in programs] or ["the server at recap.endpoint"]
    except (ReaderUnavailable, OSError) as error:
        fix = "Correct the setting" if kind == ENDPOINT else "Update that program and run `skillmem doctor --cage`"
        whose = " for that program's agent" if len(programs) > 1 else ""
        return RecapStatus(False, f"No model is called{whose}. {error}", f"{fix}, {_OR_NO_MODEL}")
    used = usage(home)
    if used.last_failure:
        detail = f"The last model call failed. {used.last_failure}"
        return RecapStatus(False, detail, f"Try `skillmem recap`, {_OR_NO_MODEL}")
    calls = f"{used.today(now)} of {settings.recap_daily_cap} calls in the last day"
    if used.today(now) >= settings.recap_daily_cap:
        detail = f"No model is called: the cap is reached, {calls}."
        return RecapStatus(False, detail, "Wait, or raise recap.daily_cap.")
    return RecapStatus(True, f"Recaps are written by {', '.join(writers)}; {calls}.")


def prove_cages(home: Home, env: Mapping[str, str], now: float) -> list[Check]:
    """Prove the cage of each reader that is installed. One that is not in use only warns."""
    checks = []
    for program in _installed(home, env):
        proof, agent = cage_status.prove(program, now), program.agent
        failed = Level.BROKEN if is_announced(home, agent) else Level.WARNING
        name = "cage" if is_default(agent) else f"cage {agent.READER}"
        level = Level.OK if proof.verdict is CageVerdict.PROVEN else failed
        checks.append(Check(name, level, f"{proof.verdict}: {proof.detail}"))
    names = " or ".join(f"`{name}`" for name in cage.owners())
    return checks or [Check("cage", Level.BROKEN, f"{CageVerdict.NOT_PROVEN}: There is no {names} on the PATH.")]


def _installed(home: Home, env: Mapping[str, str]) -> Iterator[CagedProgram]:
    for agent in cage.owners().values():
        with suppress(ReaderUnavailable):
            yield CagedProgram.find(agent, home, env)


def _describe(program: CagedProgram, now: float) -> str:
    if program.confirmed_by_flags:
        cage_status.confirm(program, now)
    status = cage_status.stored(program) or cage_status.CageStatus()
    if not is_announced(program.home, program.agent):
        state = f"not used until `skillmem init --{program.agent.NAME}`"
    elif status.flaw:
        raise ReaderUnavailable(f"The cage cannot be confirmed: {status.flaw}")
    elif status.proven:
        state = "proven"
    elif program.confirmed_by_flags:
        state = "its flags are supported; `doctor --cage` proves it"
    else:
        state = "to be proven before its first call"
    return f"a caged `{program.path.stem}` ({state})"
