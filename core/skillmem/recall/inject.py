"""Choose what to inject for a cue: the text of very likely matches, and pointers to possible ones."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import EvidenceKind
from skillmem.lifecycle.outcomes import is_lesson
from skillmem.memory import RECAP, RULES, Memory, Origin
from skillmem.recall import gate
from skillmem.recall.engine import Recaller
from skillmem.recall.passages import excerpt
from skillmem.recall.queries import Cue, Hit, Prompt, is_follow_up
from skillmem.recall.search import weighted
from skillmem.recall.terms import query_terms, terms
from skillmem.store.activity import Delivery, delivery_key
from skillmem.trust.frame import DisplayedMemory, Note, safe_slug
from skillmem.workspace import Workspace

#: The most memories that one event names, unless the settings allow more texts than that.
MAX_NAMED = 3
#: What is shown of a recap.
RECAP_CHARS = 600
_MAX_RECAP_READ_CHARS = 100_000
#: A text this short costs no more than a pointer to it.
_SHORT_TEXT_CHARS = 100
#: A frame with its heading, and an entry's slug and labels.
_FRAME_CHARS, _LABEL_CHARS = 135, 50
#: When the budget is nearly spent, a text needs this chance.
_LAST_TEXT_CHANCE = 0.9
#: A pointer that was ignored in more conversations than this needs a better match each time.
_FREE_OFFERS = 4
#: What a follow-up's odds are multiplied by, for a memory that is near the conversation's topic and one that is not.
_ON_TOPIC, _OFF_TOPIC = 3, 0.05
#: Past work matters most for a conversation's first request. After it, a recap's odds are multiplied by this.
_LATER_RECAP = 0.4
#: Each new request leaves this much of the topic before it. A memory below the second figure is off the topic.
_TOPIC_DECAY, _MIN_NEARNESS = 0.5, 0.02
#: Two memories teach one lesson if this share of their words is the same.
_SAME_LESSON = 0.6
#: The source of the candidate skills that the first release derived, and the evidence that keeps one in use.
_OLD_CANDIDATE = "transcript"
_HELPED = (EvidenceKind.FIXED, EvidenceKind.CONFIRMED, EvidenceKind.KEPT, EvidenceKind.PRAISED)


class Tier(StrEnum):
    TEXT = "text"
    POINTER = "pointer"
    NONE = "none"


class History(NamedTuple):
    """What a conversation has had so far."""

    conversation: str = ""
    delivered: Sequence[Delivery] = ()
    topic: Mapping[int, float] = {}  #: how near each memory came to its recent prompts
    times_ignored: Callable[[int, int], int] = lambda memory_id, version: 0
    unwanted: Callable[[Memory], str | None] = lambda memory: None  #: why this conversation must not get a memory


NEW = History()


class Verdict(NamedTuple):
    hit: Hit
    tier: Tier
    reason: str  #: one sentence in our own words
    at_hand: bool = False  #: the model has its text, from now or from earlier


class Explanation(NamedTuple):
    slug: str
    injected: bool
    score: float
    strength: float
    reason: str
    tier: Tier
    figures: str
    memory_id: int


def choose(workspace: Workspace, recaller: Recaller, cues: Iterable[Cue], history: History = NEW) -> list[Verdict]:
    """Decide on each memory that comes near *cues*, best first. Strength only orders them."""
    scopes, hits = workspace.scopes(), dict[int, Hit]()

    def eligible(memory: Memory) -> bool:
        source = memory.provenance
        own = source.source == RECAP and source.conversation == history.conversation
        return memory.scope in scopes and not own and not (withheld(workspace, memory) or history.unwanted(memory))

    for cue in cues:
        found = recaller.near(cue, scopes, eligible)
        if isinstance(cue, Prompt) and history.topic:
            follow_up = is_follow_up(cue.text)
            found = [_in_conversation(hit, history.topic, follow_up=follow_up) for hit in found]
        for hit in sorted(found, key=lambda hit: -weighted(hit.score, workspace.standing(hit.memory))):
            if hit.memory.id not in hits or hits[hit.memory.id].score < min(hit.score, gate.TEXT):
                hits[hit.memory.id] = hit
    selection = _Selection(workspace, history)
    return [selection.decide(hit) for hit in hits.values()]


def next_topic(topic: Mapping[int, float], prompt: str, verdicts: Iterable[Verdict]) -> dict[int, float]:
    """What the conversation is about after *prompt*. A follow-up leaves it as it is."""
    if topic and is_follow_up(prompt):
        return dict(topic)
    nearness = {memory_id: value * _TOPIC_DECAY for memory_id, value in topic.items()}
    for hit, *_ in verdicts:
        nearness[hit.memory.id] = max(hit.score, nearness.get(hit.memory.id, 0))
    # No memory has the id 0. It records that there is a topic, even one that no memory is near.
    return {0: 1} | {memory_id: value for memory_id, value in nearness.items() if value >= _MIN_NEARNESS}


def withheld(workspace: Workspace, memory: Memory) -> str | None:
    """Why *memory* is not injected, however relevant."""
    if not memory.current(workspace.store.now()):
        return "it has expired"
    standing = workspace.standing(memory)
    if not standing.injectable:
        return "it keeps failing" if standing.failing else "it is archived"
    source = memory.provenance
    if (source.source, source.origin) == (_OLD_CANDIDATE, Origin.DERIVED) and not memory.pinned:
        helped = any(each.kind in _HELPED for each in evidence.about(workspace.store, memory))
        if not (helped or workspace.approved(memory)):
            return "it is a candidate skill from an earlier release that never helped"
    return None


def is_rule(workspace: Workspace, memory: Memory) -> bool:
    """Whether *memory* is an approved rule. Those are given whole, and outside every budget."""
    return memory.kind in RULES and workspace.approved(memory)


def room(workspace: Workspace, history: History) -> int:
    """The characters that one event may still take."""
    settings = workspace.settings
    spent = sum(delivery.characters for delivery in history.delivered)
    return max(0, min(settings.recall_budget, settings.recall_conversation_budget - spent))


def cards(workspace: Workspace, verdicts: Iterable[Verdict], budget: int) -> list[DisplayedMemory]:
    """Share *budget* among the chosen texts. What a short one does not need goes to a long one."""
    chosen = [verdict for verdict in verdicts if verdict.tier is not Tier.NONE]
    shared = [hit for hit, tier, *_ in chosen if tier is Tier.TEXT and not is_rule(workspace, hit.memory)]
    left = budget - _FRAME_CHARS - sum(_heading_chars(verdict.hit.memory) for verdict in chosen)
    texts = {}
    for done, hit in enumerate(sorted(shared, key=lambda hit: len(hit.memory.body))):
        limit = max(120, left // (len(shared) - done) * 9 // 10)  # indenting takes the rest
        if _is_recap(hit.memory):
            texts[hit.memory.id] = _outcome_of(hit.memory, hit.focus, min(limit, RECAP_CHARS))
        else:
            texts[hit.memory.id] = excerpt(hit.memory, hit.focus, limit)
        left -= len(texts[hit.memory.id]) * 10 // 9
    return [
        workspace.card(hit.memory, "")._replace(pointer=True)
        if tier is Tier.POINTER or is_lesson(hit.memory)
        else _marked_if_cut(workspace.card(hit.memory, texts.get(hit.memory.id)))
        for hit, tier, *_ in chosen
    ]


def explain(workspace: Workspace, recaller: Recaller, cue: Cue) -> list[Explanation]:
    """Say what *cue* would be given in a new conversation, and why each near memory would or would not be."""

    def unwanted(memory: Memory) -> str | None:
        return _OPENS if is_rule(workspace, memory) and not memory.files else None

    verdicts = {each.hit.memory.id: each for each in choose(workspace, recaller, [cue], History(unwanted=unwanted))}
    for hit in recaller.near(cue, workspace.scopes(), hurried=False):
        if hit.memory.id in verdicts:
            continue
        cause = withheld(workspace, hit.memory)
        if not cause and unwanted(hit.memory):
            verdicts[hit.memory.id] = Verdict(hit, Tier.TEXT, _OPENS)
        elif cause and hit.score >= gate.POINTER:
            fix = _FIXES.get(cause, "`skillmem pin` would bring it back")
            verdicts[hit.memory.id] = Verdict(hit, Tier.NONE, f"Left out: relevant, but {cause}; {fix}.")
        else:
            verdicts[hit.memory.id] = Verdict(hit, Tier.NONE, _too_far(hit))
    explanations = []
    for hit, tier, reason, _ in verdicts.values():
        if workspace.paused and tier is not Tier.NONE:
            tier, reason = Tier.NONE, "Left out: relevant, but memory is paused. `skillmem resume` ends the pause."
        scores = round(hit.score, 4), workspace.standing(hit.memory).strength
        slug = safe_slug(hit.memory.slug)
        explanations.append(Explanation(slug, tier is not Tier.NONE, *scores, reason, tier, hit.figures, hit.memory.id))
    return explanations


_FIXES = {
    "it has expired": "saving it again with a later expiry would bring it back",
    "it keeps failing": "correcting its text would bring it back",
}
_OPENS = "Given: an approved rule opens every conversation, or comes when it is relevant if the rules do not all fit."
_REWORD = "a title or trigger in the prompt's words"


def _too_far(hit: Hit) -> str:
    return f"Left out: not relevant enough, as {hit.why}; {_REWORD} would change that."


class _Selection:
    """Decides on the hits of one event, best first."""

    def __init__(self, workspace: Workspace, history: History) -> None:
        self._workspace, self._history = workspace, history
        self._keys = {delivery.key: delivery.characters for delivery in history.delivered}
        self._room = room(workspace, history) - _FRAME_CHARS
        self._chosen: list[Memory] = []
        self._texts = 0
        self._served = False  #: a better match was given earlier
        # The more of its budget a conversation has spent, the better a match must be. So the rest is kept for the best.
        spent = sum(delivery.characters for delivery in history.delivered)
        used = min(spent / max(workspace.settings.recall_conversation_budget, 1), 1)
        self._pointer_bar = gate.POINTER + (gate.TEXT - gate.POINTER) * used
        self._text_bar = gate.TEXT + (_LAST_TEXT_CHANCE - gate.TEXT) * used

    def decide(self, hit: Hit) -> Verdict:
        memory, settings = hit.memory, self._workspace.settings
        if hit.score < gate.POINTER:
            return Verdict(hit, Tier.NONE, _too_far(hit))
        approved = self._workspace.approved(memory)
        rule = approved and memory.kind in RULES
        if (cost := self._keys.get(delivery_key(memory, approved=approved))) is not None:
            self._served |= cost > 0  # rules and the opening cost nothing, and served no request
            self._texts += not rule and hit.score >= gate.TEXT
            return Verdict(hit, Tier.NONE, "Left out: the conversation has it already.", at_hand=True)
        if rule:
            return Verdict(hit, Tier.TEXT, f"Given: an approved rule, and {hit.why}.", at_hand=True)
        fits = self._room >= _heading_chars(memory) + min(len(memory.body), RECAP_CHARS // 2)
        likely = hit.score >= self._text_bar and self._texts < settings.recall_memories and fits
        if not likely and (cost := self._keys.get(delivery_key(memory, approved=approved, pointer=True))) is not None:
            self._served |= cost > 0
            return Verdict(hit, Tier.NONE, "Left out: the conversation was pointed to it already.")
        if obstacle := self._obstacle(hit, likely=likely, approved=approved):
            return Verdict(hit, Tier.NONE, f"Left out: relevant, but {obstacle}.")
        self._chosen.append(memory)
        self._room -= _heading_chars(memory)
        short = len(memory.body) <= _SHORT_TEXT_CHARS and self._texts < settings.recall_memories
        if likely or short or is_lesson(memory):
            self._texts += 1
            self._room -= min(len(memory.body), RECAP_CHARS // 2)
            return Verdict(hit, Tier.TEXT, f"Given: relevant, as {hit.why}.", at_hand=True)
        if hit.score >= gate.TEXT:
            return Verdict(hit, Tier.POINTER, "Pointed to: relevant, but `recall.memories` or the budget is used up.")
        return Verdict(hit, Tier.POINTER, f"Pointed to: it may fit, as {hit.why}; {_REWORD} would bring its text.")

    def _obstacle(self, hit: Hit, *, likely: bool, approved: bool) -> str | None:
        memory, most = hit.memory, self._workspace.settings.recall_memories
        if len(self._chosen) >= (most and max(most, MAX_NAMED)):
            return f"{len(self._chosen)} others rank higher"
        if not likely:
            if self._history.topic and _is_recap(memory) and any(map(_is_recap, self._chosen)):
                return "a later prompt is pointed to one recap"
            if self._served:
                return "a better match was given earlier in the conversation"
            if hit.score < self._pointer_bar or self._room < _heading_chars(memory):
                return "what is left of `recall.conversation_budget` is kept for better matches"
            ignored = self._history.times_ignored(memory.id, memory.version)
            if hit.score < min(gate.TEXT, gate.POINTER * (1 + (ignored - _FREE_OFFERS) / 2)):
                return f"it was pointed to in {ignored} conversations and never fetched; an edit or a fetch resets that"
        if twin := self._twin(memory, likely=likely, approved=approved):
            return f"{safe_slug(twin.slug)} says the same"
        return None

    def _twin(self, memory: Memory, *, likely: bool, approved: bool) -> Memory | None:
        """Another memory with the same lesson that the model has. An unapproved one never hides an approved one."""
        if _is_recap(memory):
            return None
        earlier = {each.memory_id for each in self._history.delivered if not (likely and each.pointer)} - {memory.id}
        for other in (*self._chosen, *self._workspace.store.memories.many(earlier)):
            if _same_lesson(memory, other) and (not approved or self._workspace.approved(other)):
                return other
        return None


def _in_conversation(hit: Hit, topic: Mapping[int, float], *, follow_up: bool) -> Hit:
    """Score a hit for a later prompt. A follow-up says too little to bring a text that is off the topic."""
    score = gate.scale_odds(hit.score, _LATER_RECAP if _is_recap(hit.memory) else 1)
    if follow_up and hit.memory.id in topic:
        score = gate.scale_odds(score, _ON_TOPIC)
    elif follow_up and hit.memory.kind not in RULES:
        score = gate.scale_odds(min(score, 0.9), _OFF_TOPIC)
    return hit._replace(score=score)


def _outcome_of(recap: Memory, focus: str, limit: int) -> str:
    """The answer to the request in *recap* that matches best. The request itself would only repeat the prompt."""
    wanted = set(query_terms(focus[:2000]))
    exchanges = recap.body[:_MAX_RECAP_READ_CHARS].split("\n\n")
    best = max(exchanges, key=lambda each: len(wanted.intersection(terms(each[:2000]))) if len(exchanges) > 1 else 0)
    items = dict(re.findall(r"(?m)^(Answer|Files changed): (.*(?:\n  .*)*)", best))
    if "Answer" not in items:
        return excerpt(recap, focus, limit)
    files = f"\nFiles changed: {items['Files changed'][: limit // 5]}" if "Files changed" in items else ""
    # Its headings and emphasis say nothing here.
    answer = " ".join(re.sub(r"(?m)^ *#.*|\*\*", "", items["Answer"]).split())
    return f"Answer: {excerpt(replace(recap, body=answer), focus, limit - len(files) - 8)}{files}"


def _same_lesson(one: Memory, other: Memory) -> bool:
    """Whether *one* repeats the advice of *other*. Two fixes for one problem differ in a command or a figure."""
    if _is_recap(other):
        return False
    (ours, our_code), (theirs, their_code) = _advice(one.body[:3000]), _advice(other.body[:3000])
    alike = 2 * len(ours & theirs) > _SAME_LESSON * (len(ours) + len(theirs))
    return alike and (our_code <= theirs or set() < their_code <= our_code)


@lru_cache(maxsize=512)
def _advice(body: str) -> tuple[set[str], set[str]]:
    """The terms of a text, or of a skill's steps and lessons; and those of its code, names and figures."""
    advice = re.sub(r"(?m)^\*\*(?:trigger|outcome):\*\*.*|\*\*\w+:\*\*", "", body)
    code = " ".join(re.findall(r"`[^`]+`|\b\w+[_/]\w+|\b\d+\b", advice))
    return set(query_terms(advice)), set(query_terms(code))


def _is_recap(memory: Memory) -> bool:
    return memory.provenance.source == RECAP


def _heading_chars(memory: Memory) -> int:
    return len(memory.slug) + min(len(memory.title), 300) + _LABEL_CHARS


def _marked_if_cut(card: DisplayedMemory) -> DisplayedMemory:
    """Add a note if approved text was cut, so that the model does not take the part for the whole."""
    if card.approved and card.text.strip() != card.memory.body.strip():
        return card._replace(notes=(*card.notes, Note.PART))
    return card
