"""Choose the approved rules that open a conversation."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from skillmem.lifecycle.globs import covers, patterns, wild
from skillmem.memory import GLOBAL, RULES, Memory, slugify
from skillmem.trust import frame
from skillmem.trust.frame import DisplayedMemory
from skillmem.workspace import Workspace

#: The context that every built-in client takes whole from one hook.
CLIENT_BYTES = 10_000
LEFT_OUT = "{} more of the user's rules did not fit. They are given when they apply, and mem_list names them."
RESERVED_BYTES = len(LEFT_OUT) + 10
_PROHIBITION = r"(?i)\b(?:never|don['’]?t|do not|must not|mustn['’]t|forbidden|никогда|нельзя|запрещ\w+)\b"


class Briefing(NamedTuple):
    cards: list[DisplayedMemory]
    left_out: list[Memory]


def opening_rules(workspace: Workspace) -> list[Memory]:
    """The approved rules for a conversation that starts in the workspace's folder."""
    folder = _folder_in_project(workspace)
    return [rule for rule in workspace.approved_memories(RULES) if _holds_in(rule, folder)]


def left_out(workspace: Workspace, size: int = CLIENT_BYTES) -> list[Memory]:
    """The approved rules that do not fit at the start of a conversation here. They are given when relevant."""
    return fit(workspace, opening_rules(workspace), workspace.settings.recall_briefing_budget, size).left_out


def fit(workspace: Workspace, rules: Iterable[Memory], characters: int, size: int = CLIENT_BYTES) -> Briefing:
    """Fit whole *rules* into *characters* and *size* bytes. Every slug is dropped before any rule is."""
    ordered = by_priority(rules)
    cards = [_card(workspace, rule) for rule in ordered]
    shown = frame.fit(cards, characters, size - RESERVED_BYTES).shown
    if len(shown) < len(cards):
        unnamed = frame.fit([card._replace(named=False) for card in cards], characters, size - RESERVED_BYTES).shown
        shown = max(shown, unnamed, key=len)
    fitted = {card.memory.id for card in shown}
    # They are read in the order in which they were written, the project's own last.
    shown.sort(key=lambda card: (not card.memory.pinned, card.memory.scope != GLOBAL, card.memory.id))
    return Briefing(shown, [rule for rule in ordered if rule.id not in fitted])


def by_priority(rules: Iterable[Memory]) -> list[Memory]:
    return sorted(rules, key=_priority)


def _priority(rule: Memory) -> tuple[bool, bool, bool, int, int]:
    """Pinned rules first. Then prohibitions, which come too late once they are relevant. Then as many as will fit.

    A rule with a deny pattern can wait: it is given when it stops a tool call.
    """
    enforced = bool(rule.deny or rule.deny_edit)
    return not rule.pinned, enforced, not re.search(_PROHIBITION, rule.body[:2000]), len(rule.body), rule.id


def _card(workspace: Workspace, memory: Memory) -> DisplayedMemory:
    """A rule is shown whole. Any other memory, which `inject --types` may ask for, is shown by its title."""
    if memory.kind not in RULES:
        return workspace.card(memory, "")._replace(pointer=True)
    return workspace.card(memory)._replace(named=not _slug_repeats_text(memory))


def _slug_repeats_text(rule: Memory) -> bool:
    words = re.sub(r"-[0-9a-f]{1,8}$", "", rule.slug)  # an ending may tell two alike rules apart
    return "-" in rule.slug and any(slugify(text[:400], 400).startswith(words) for text in (rule.title, rule.body))


def _folder_in_project(workspace: Workspace) -> str:
    if workspace.folder is None or workspace.place is None:
        return ""
    folder, root = workspace.folder.resolve(), workspace.place.root
    return "/".join(folder.relative_to(root).parts) if folder.is_relative_to(root) else ""


def _holds_in(rule: Memory, folder: str) -> bool:
    """Whether *rule* is for every file, or *folder* lies in the folder that one of its globs names."""
    if not rule.files or rule.pinned:
        return True
    for pattern in patterns(rule.files):
        parts = pattern.rstrip("/").split("/")
        if set(parts) <= {"*", "**"}:
            return True
        if len(parts) > 1 and wild(parts[-1]):
            parts.pop()
        while parts and parts[-1] == "**":
            parts.pop()
        if folder and parts and covers("/".join(parts), folder):
            return True
    return False
