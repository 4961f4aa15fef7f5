"""For `doctor`: who writes recaps, and why a model is not called."""

from collections.abc import Mapping
from typing import NamedTuple

from skillmem.home import Home
from skillmem.llm import cage
from skillmem.llm.answers import ReaderUnavailable
from skillmem.llm.client import AUTO, CAGED, NONE, Reader
from skillmem.llm.usage import usage
from skillmem.settings import Settings


class RecapStatus(NamedTuple):
    fine: bool
    detail: str
    cure: str = ""


def reader_status(home: Home, settings: Settings, env: Mapping[str, str], now: float) -> RecapStatus:
    """It calls no model."""
    if not settings.recap_enabled:
        return RecapStatus(True, "Recaps are off.")
    if settings.recap_reader == NONE:
        return RecapStatus(True, "Recaps are written with no model.")
    kind = CAGED if settings.recap_reader == AUTO else settings.recap_reader
    if settings.recap_reader == AUTO:
        try:
            cage.find(home, env)
        except ReaderUnavailable as error:
            return RecapStatus(True, f"Recaps are written with no model. {error}")
    otherwise = "or keep recaps without a model: `skillmem config recap.reader none`."
    try:
        Reader(kind, home, settings, env).check()
    except ReaderUnavailable as error:
        mend = f"Update `{cage.PROGRAM}` and run `skillmem doctor --cage`" if kind == CAGED else "Mend the setting"
        return RecapStatus(False, f"No model is called. {error}", f"{mend}, {otherwise}")
    used = usage(home)
    if used.last_failure:
        return RecapStatus(
            False, f"The last model call failed. {used.last_failure}", f"Try `skillmem recap`, {otherwise}"
        )
    calls = f"{used.today(now)} of {settings.recap_daily_cap} calls in the last day"
    if used.today(now) >= settings.recap_daily_cap:
        return RecapStatus(
            False, f"No model is called: the cap is reached, {calls}.", "Wait, or raise recap.daily_cap."
        )
    if kind != CAGED:
        return RecapStatus(True, f"Recaps are written by the server at recap.endpoint; {calls}.")
    proven = cage.standing(cage.find(home, env), home, env).proven
    proof = "proven" if proven else "its flags are supported; `doctor --cage` proves it"
    return RecapStatus(True, f"Recaps are written by a caged `{cage.PROGRAM}` ({proof}); {calls}.")
