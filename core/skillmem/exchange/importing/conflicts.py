"""Decide whether an imported memory updates, conflicts with, or is unrelated to the stored one with its slug."""

from enum import Enum, auto

from skillmem.exchange.importing.records import fingerprint
from skillmem.exchange.labels import APPROVED_THERE, IMPORT
from skillmem.exchange.packs.records import PREFIX as PACK
from skillmem.memory import Content, FixedReason, Memory
from skillmem.store.journal import subject_of
from skillmem.workspace import Workspace


class Divergence(Enum):
    """How an imported text differs from the stored one. A text value says why the stored one is kept."""

    NONE = auto()
    CHANGED_THERE = auto()
    CHANGED_BOTH = auto()
    CHANGED_HERE = "The edit made here is kept."
    SAME_TEXT = "The same text is here, and keeps its own tags, files and expiry."
    PACKS_OWN = "It stays at the commit that its pack has here. `skillmem skills update` moves it on."


def compare_with_stored(
    workspace: Workspace, old: Memory, new: Content, ancestors: frozenset[str], label: str
) -> Divergence:
    """Compare the cleaned text *new*, from the source *label* and edited from *ancestors*, with *old*."""
    history = workspace.store.memories.history(old)
    # A pack takes over the skills that an import brought for it. Once it has, a later import is an edit made here.
    adopts = label.startswith(PACK) and not any(version.provenance.source == label for version in history)

    def sent(text: Content, source: str) -> bool:
        adopted = adopts and label in text.tags and source.startswith(IMPORT)
        return source.removesuffix(APPROVED_THERE) == label or adopted

    from_there = sent(old, old.provenance.source)
    if from_there and history and history[-1].reason not in (FixedReason.FOLLOWED, FixedReason.CONFLICT):
        # A revert or a merge keeps the source's label on a text that the source did not put there.
        writes = (each for each in workspace.store.journal.entries(subject=subject_of(old)) if each.event == "written")
        from_there = all(each.details.get("imported") for each in list(writes)[-1:])
    if not from_there and any(version.content.digest == new.digest for version in history):
        return Divergence.CHANGED_HERE
    if from_there or fingerprint(old) in ancestors:
        return Divergence.CHANGED_THERE
    if any(sent(each.content, each.provenance.source) or fingerprint(each.content) in ancestors for each in history):
        return Divergence.CHANGED_BOTH
    same = (old.title, old.body, old.kind, old.attachments) == (new.title, new.body, new.kind, new.attachments)
    return Divergence.SAME_TEXT if same and not label.startswith(PACK) else Divergence.NONE
