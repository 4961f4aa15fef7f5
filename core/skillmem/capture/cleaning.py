"""Make a transcript's text fit to keep. Secrets, private parts and our own injected text go before any cut."""

import re

from skillmem.agents.transcripts import without_private
from skillmem.capture.failures import COLOURS
from skillmem.capture.recap_text import one_line
from skillmem.firewall.secrets import scrub
from skillmem.text import replace_surrogates
from skillmem.trust import frame

_OPEN, _CLOSE = (re.escape(marker.lstrip("<> ")) for marker in (frame.OPEN, frame.CLOSE))
#: A frame with what it holds, a block of approved memories, and the line that names what was recalled.
_INJECTED = re.compile(
    rf"(?:{re.escape(frame.WARNING)}|(?:[<=]{{3}} )?{_OPEN})(?s:.*?)(?:{_CLOSE}|\Z)"
    rf"|{re.escape(frame.APPROVED)}(?:\n+(?:- |  ).*)*"
    r"|skillmem recalled: .*"
)
_INJECTED_CUES = (frame.WARNING, frame.OPEN.lstrip("<> "), frame.APPROVED, "skillmem recalled: ")


def cleaned(text: str) -> str:
    plain = re.sub(COLOURS, "", replace_surrogates(without_private(text)))
    if any(cue in plain for cue in _INJECTED_CUES):  # far quicker than the pattern
        plain = _INJECTED.sub("", plain)
    return scrub(plain).text.strip()


def clipped(text: str, length: int) -> str:
    """Return the start and the end of *text*, cleaned."""
    return shortened(cleaned(text), length)


def shortened(text: str, length: int) -> str:
    """Return the start and the end of a text that is already clean."""
    return text if len(text) <= length else f"{text[: length * 2 // 3]} […] {text[-length // 3 + 6 :]}"


def line(text: str, length: int) -> str:
    """Return the start of *text*, cleaned and on one line."""
    return one_line(cleaned(text), length)


def tail(text: str, length: int) -> str:
    """Return the end of *text*, cleaned and indented."""
    return "\n".join(f"  {each}" for each in cleaned(text)[-length:].splitlines() if each.strip())
