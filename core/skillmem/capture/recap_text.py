"""The text of a recap: labelled items, in one paragraph for each request. Hooks import this module.

    Asked: the request
      its next line
    Answer: the agent's closing answer
    Files changed: src/cart.py

Only a label starts a line, so no answer can pass for a request.
"""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

TITLE_PREFIX = "Recap: "
#: Stands in place of a passage that the firewall held.
HELD = "[held by the firewall]"

_FILLER = (
    r"(?i)(?:\b(?:y|yes|yep|yeah|no|nope|ok|okay|k|sure|please|pls|thanks|thank|you|thx|great|good|nice|cool"
    r"|perfect|fine"
    r"|go|on|ahead|carry|keep|going|continue|proceed|resume|next|do|it|that|done|all|and|now|try|again|retry|lgtm|looks"
    r"|sounds|hi|hello|hey|bye|exit|quit|warmup|test|where|we|left|off|from|let's|lets|for|today"
    r"|да|нет|ок|давай|дальше|продолжай|продолжи|спасибо|готово|привет)\b|[\W\d_])*+"
)


class Label(StrEnum):
    SUMMARY = "Summary"  #: by a model
    ASKED = "Asked"
    ANSWER = "Answer"
    DECIDED = "Decided"
    DECLINED = "Declined"
    FILES = "Files changed"
    RAN = "Ran"
    FIXED = "Failed, then worked"
    FAILING = "Still failing"
    OPEN = "Left open"
    OMITTED = "Not kept"


class RecapItem(NamedTuple):
    label: Label
    text: str


def render(paragraphs: Iterable[Iterable[RecapItem]]) -> str:
    def lines(item: RecapItem) -> str:
        return f"{item.label}: " + "\n  ".join(each.rstrip() for each in item.text.splitlines() if each.strip())

    return "\n\n".join(filter(None, ("\n".join(lines(item) for item in each if item.text) for each in paragraphs)))


def parse(body: str) -> list[RecapItem]:
    """Return the items of a recap, in order. Text in another form has none."""
    current = body.replace("\nLast reply: ", f"\n{Label.ANSWER}: ")  # as the first format had it
    found = re.findall(rf"(?m)^({'|'.join(Label)}): (.*(?:\n  .*)*)", current)
    return [RecapItem(Label(label), text.replace("\n  ", "\n")) for label, text in found]


def is_filler(request: str) -> bool:
    """Return whether *request* names no work of its own, like "go on" or "thanks, done"."""
    return len(request) < 80 and re.fullmatch(_FILLER, request) is not None


def one_line(text: str, length: int) -> str:
    """Return the start of *text* on one line, cut at a word."""
    text = " ".join(text.split())
    if len(text) <= length:
        return text
    return text[: cut if (cut := text.rfind(" ", 0, length)) > length // 2 else length - 1] + "…"
