"""Choosing what a model is given unasked: the briefing that opens a conversation, and what a cue brings back."""

from collections.abc import Iterable
from typing import NamedTuple

from skillmem.lifecycle.evidence import DAY
from skillmem.lifecycle.strength import Strength
from skillmem.memory import RECAP, RULES, Memory
from skillmem.recall.engine import Recaller
from skillmem.recall.passages import excerpt
from skillmem.recall.queries import Cue, Hit
from skillmem.recall.search import weighted
from skillmem.trust.frame import DisplayedMemory, Note, safe_slug
from skillmem.workspace import Workspace


class Explanation(NamedTuple):
    slug: str
    injected: bool
    score: float
    strength: float
    reason: str  #: our own words and figures


def explain(workspace: Workspace, recaller: Recaller, cue: Cue) -> list[Explanation]:
    chosen = {} if workspace.paused else {hit.memory.id: hit for hit in choose(workspace, recaller, [cue])}
    near = {hit.memory.id: hit for hit in recaller.explain(cue, workspace.scopes())}
    verdicts = []
    for hit in (near | chosen).values():
        memory = hit.memory
        if memory.id in chosen:
            reason = "relevant"
        elif not hit.passed:
            reason = "not relevant enough"
        elif workspace.paused:
            reason = "relevant, but memory is paused"
        else:
            crowded = f"{workspace.settings.recall_memories} others rank higher"
            reason = f"relevant, but {withheld(workspace, memory) or crowded}"
        figures = round(float(hit.score), 4), workspace.standing(memory).strength
        verdicts.append(Explanation(safe_slug(memory.slug), memory.id in chosen, *figures, f"{reason} ({hit.why})"))
    return verdicts


RECAPS = 3
RECAP_CHARACTERS = 700


def withheld(workspace: Workspace, memory: Memory, standing: Strength | None = None) -> str | None:
    """Why *memory* is not injected, however relevant."""
    standing = standing or workspace.standing(memory)
    if not memory.current(workspace.store.now()):
        return "it has expired"
    if not standing.injectable:
        return "it keeps failing" if standing.failing else "it is archived"
    return None


def choose(workspace: Workspace, recaller: Recaller, cues: Iterable[Cue], conversation: str = "") -> list[Hit]:
    """What passes the gate for *cues*, best first. Strength only orders what has passed."""
    scopes, chosen, standings = workspace.scopes(), dict[int, Hit](), dict[int, Strength]()

    def eligible(memory: Memory) -> bool:
        source = memory.provenance
        if memory.scope not in scopes or (source.source == RECAP and source.conversation == conversation):
            return False
        standings[memory.id] = workspace.standing(memory)
        return not withheld(workspace, memory, standings[memory.id])

    for cue in cues:
        hits = recaller.relevant(cue, scopes, eligible)
        for hit in sorted(hits, key=lambda hit: -weighted(hit.score, standings[hit.memory.id])):
            chosen.setdefault(hit.memory.id, hit)
    return list(chosen.values())[: workspace.settings.recall_memories]


def cards(workspace: Workspace, hits: list[Hit], budget: int) -> list[DisplayedMemory]:
    """Share *budget* among *hits*. What a short memory does not need goes to a long one."""
    texts, left = {}, budget - 200
    for done, hit in enumerate(sorted(hits, key=lambda hit: len(hit.memory.body))):
        memory = hit.memory
        overhead = len(memory.slug) + len(memory.title) + 100
        room = max(120, (left // (len(hits) - done) - overhead) * 9 // 10)  # indenting takes the rest
        texts[memory.id] = excerpt(memory, hit.focus, room)
        left -= len(texts[memory.id]) * 10 // 9 + overhead
    return [_admitting_the_cut(workspace.card(hit.memory, texts[hit.memory.id])) for hit in hits]


def _admitting_the_cut(card: DisplayedMemory) -> DisplayedMemory:
    """A part of the owner's text must not pass for all of it. Of a rule no part is given: it can say the opposite."""
    if not card.approved or card.text.strip() == card.memory.body.strip():
        return card
    return card._replace(text="" if card.memory.kind in RULES else card.text, notes=(*card.notes, Note.PART))


def recaps(workspace: Workspace, conversation: str = "") -> list[DisplayedMemory]:
    """This project's latest recaps. Where worktrees run in parallel, those of this branch alone."""
    if workspace.project is None or workspace.place is None:
        return []
    git = workspace.place.git
    parallel = git is not None and any(git.glob("worktrees/*"))
    # One that a wrong clock dated in the future goes last, or three such would hide all later ones.
    found = workspace.store.memories.where(
        """source = ? AND +scope = ? AND +state = 'live' AND (conversation != ? OR conversation = '')
           AND (NOT ? OR branch = ?) ORDER BY updated_at > ?, updated_at DESC, id DESC LIMIT ?""",
        [
            RECAP,
            workspace.project.id,
            conversation,
            parallel,
            workspace.place.branch,
            workspace.store.now() + DAY,
            RECAPS,
        ],
    )
    recent = [recap for recap in list(found) if not withheld(workspace, recap)]
    return [workspace.card(recap, excerpt(recap, "", RECAP_CHARACTERS)) for recap in recent]
