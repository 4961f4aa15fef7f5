"""A transcript's text, made fit to keep: secrets and our own injected text go first, and only then is it cut."""

import re

from skillmem.firewall.secrets import scrub
from skillmem.trust import frame

_COLOURS = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_OPEN, _CLOSE = (re.escape(marker.lstrip("<> ")) for marker in (frame.OPEN, frame.CLOSE))
#: A frame with what it holds, a block of approved memories, and the line that names what was recalled.
_INJECTED = re.compile(
    rf"(?:{re.escape(frame.WARNING)}|(?:[<=]{{3}} )?{_OPEN})(?s:.*?)(?:{_CLOSE}|\Z)"
    rf"|{re.escape(frame.APPROVED)}(?:\n+(?:- \[|  ).*)*"
    r"|skillmem recalled: .*"
)


def cleaned(text: str) -> str:
    return scrub(_INJECTED.sub("", _COLOURS.sub("", text.encode("utf-8", "replace").decode()))).text.strip()


def clipped(text: str, length: int) -> str:
    """The start and the end of *text*."""
    text = cleaned(text)
    return text if len(text) <= length else f"{text[: length * 2 // 3]} […] {text[-length // 3 :]}"


def line(text: str, length: int) -> str:
    """The start of *text*, on one line."""
    text = " ".join(cleaned(text).split())
    if len(text) <= length:
        return text
    return text[: cut if (cut := text.rfind(" ", 0, length)) > length // 2 else length - 1] + "…"


def tail(text: str, length: int) -> str:
    """The end of *text*, indented."""
    return "\n".join(f"  {each}" for each in cleaned(text)[-length:].splitlines() if each.strip())
