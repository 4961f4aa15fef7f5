"""Inject memories into a conversation: each once, within the budgets. Every injection is recorded."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from skillmem import diagnostics
from skillmem.agents.contract import Agent
from skillmem.agents.events import Event, Moment
from skillmem.capture.opening import opening
from skillmem.exchange.native_rules import NativeRules
from skillmem.hooks.resources import HookResources
from skillmem.lifecycle import evidence
from skillmem.lifecycle.outcomes import is_lesson
from skillmem.memory import RECAP, RULES, Memory
from skillmem.recall import inject
from skillmem.recall.inject import History, Tier
from skillmem.recall.queries import Cue, Prompt
from skillmem.render import briefing
from skillmem.store.activity import Delivery, Injection, context_of, delivery_key
from skillmem.trust import frame
from skillmem.trust.frame import DisplayedMemory, ModelText, Note
from skillmem.workspace import Workspace

_START = "start"


def briefing_for(workspace: Workspace) -> ModelText:
    """Return the briefing for an agent without hooks. It includes rules for paths, since no hook will give them."""
    budget = workspace.settings.recall_briefing_budget
    rules = briefing.fit(workspace, workspace.approved_memories(RULES), budget, 4 * budget).cards
    return frame.fit([*rules, *opening(workspace)], budget, 4 * budget).text


class Injector:
    """Collects what one hook event gives. Nothing is recorded before `settle`, so a hook that fails loses nothing."""

    def __init__(self, resources: HookResources, workspace: Workspace, agent: Agent, event: Event) -> None:
        self._resources, self._workspace, self._agent, self._event = resources, workspace, agent, event
        self._native = NativeRules(workspace, agent)
        self._activity = resources.activity(workspace)
        self._context = context_of(agent.NAME, event.conversation, event.subagent)
        self._tracked = event.conversation not in ("", diagnostics.PROBE)
        self._shown: list[DisplayedMemory] = []
        self._reasons: dict[int, tuple[str, str]] = {}  #: for each memory shown: the moment, and why
        self._opening = False
        self._left_out: list[Memory] = []
        self._topic: dict[int, float] | None = None

    def brief(self) -> bool:
        """Give the approved rules and the last work, if the model lacks them. Return whether it did.

        A start that was missed is made up at the next prompt, and a compaction at the next event of any kind.
        A conversation that is resumed is given the rules that were approved since.
        """
        event, workspace, activity = self._event, self._workspace, self._activity
        if not event.takes_context or not (self._tracked or event.moment is Moment.START):
            return False
        briefed_at = activity.since(self._context) if self._tracked else None
        if event.moment is not Moment.START and (
            briefed_at is not None or not (event.moment is Moment.PROMPT or activity.has_forgotten(self._context))
        ):
            return False
        self._opening = briefed_at is None
        rules = [rule for rule in briefing.opening_rules(workspace) if not self._unwanted(rule)]
        if briefed_at is not None:
            rules = [rule for rule in rules if self._approved_after(rule, briefed_at)]
        budget = workspace.settings.recall_briefing_budget
        cards, self._left_out = briefing.fit(workspace, rules, budget, self._agent.CONTEXT_BYTES)
        # A start that the client does not wait for may be lost, so the first prompt briefs again. Only rules go twice.
        if self._opening and event.awaited and not event.subagent:
            past = opening(workspace, event.conversation)
            cards += [card._replace(pointer=not card.text) for card in past if not self._unwanted(card.memory)]
        self._give(cards, budget, _START, {})
        return self._opening

    def recall(self, cues: list[Cue], moment: str) -> list[Memory]:
        """Give what *cues* bring back. Return the memories among them whose text the model now has."""
        if not self._event.takes_context:
            return []
        workspace, prompts = self._workspace, [cue.text for cue in cues if isinstance(cue, Prompt)]
        topic = self._activity.topic(self._context) if prompts and self._tracked else {}
        delivered = [*self._delivered, *(_delivery(card, 0) for card in self._shown)]
        history = History(self._event.conversation, delivered, topic, self._activity.times_ignored, self._unwanted)
        verdicts = inject.choose(workspace, self._resources.recaller(workspace), cues, history)
        if prompts and (following := inject.next_topic(topic, prompts[0], verdicts)) != topic:
            self._topic = following
        budget, reasons = inject.room(workspace, history), {hit.memory.id: hit.why for hit, *_ in verdicts}
        cards = inject.cards(workspace, verdicts, budget)
        self._give([self._whole_or_named(card) for card in cards if _is_rule(card)], None, moment, reasons)
        self._give([card for card in cards if not _is_rule(card)], budget, moment, reasons)
        shown = {memory.id for memory in self.given}
        return [
            hit.memory
            for hit, tier, _, at_hand in verdicts
            if at_hand and (tier is Tier.NONE or hit.memory.id in shown)
        ]

    def settle(self) -> None:
        """Record what is about to be given."""
        event, workspace, activity = self._event, self._workspace, self._activity
        if event.conversation == diagnostics.PROBE:
            return
        if self._tracked and event.awaited:
            self._claim()
        if not self._shown:
            return
        here = (
            workspace.store.now(),
            self._agent.NAME,
            event.conversation,
            workspace.project.id if workspace.project else "",
        )
        activity.record(
            Injection(
                *here, card.memory.id, moment, card.approved, cost, f"pointer: {why}" if _is_pointer(card) else why
            )
            for card, cost in zip(self._shown, self._costs(), strict=True)
            for moment, why in [self._reasons[card.memory.id]]
        )
        if not workspace.settings.store_readonly:
            for card in self._recalled():
                if _is_pointer(card):
                    activity.record_pointer(card.memory.id, card.memory.version, event.conversation)
                else:
                    evidence.note_relevant(workspace.store, card.memory)

    @property
    def given(self) -> list[Memory]:
        return [card.memory for card in self._shown]

    def text(self) -> str:
        text = frame.render(self._shown, angles=not self._agent.ESCAPES_ANGLES)
        return f"{text}\n\n{briefing.LEFT_OUT.format(len(self._left_out))}".lstrip() if self._left_out else text

    def notice(self) -> str:
        """Tell the person what was recalled. Rules that did not fit are named even when notices are off."""
        lines, recalled = [], self._recalled()
        if self._shown and self._workspace.settings.recall_notices:
            first = [card for card in self._shown if card not in recalled]
            rules, recaps = sum(map(_is_rule, first)), sum(card.memory.provenance.source == RECAP for card in first)
            counts = [(rules, "rule"), (recaps, "recap"), (len(first) - rules - recaps, "lesson")]
            names = [_counted(count, noun) for count, noun in counts if count > 0]
            names += [
                _slug(card) + ("" if card.approved else " (unapproved)") for card in recalled if not _is_pointer(card)
            ]
            pointers = ", ".join(_slug(card) for card in recalled if _is_pointer(card))
            parts = [f"recalled: {', '.join(names)}"] * bool(names) + [f"pointed to: {pointers}"] * bool(pointers)
            lines.append(f"skillmem {'; '.join(parts)}")
        if self._left_out and not self._event.subagent:
            slugs = ", ".join(frame.safe_slug(rule.slug) for rule in self._left_out[:3]) + ", …" * (
                len(self._left_out) > 3
            )
            lines.append(
                f"skillmem: {_counted(len(self._left_out), 'rule')} did not fit and will be given only when relevant "
                f"({slugs}). `skillmem doctor` says more."
            )
        return "\n".join(lines)

    @cached_property
    def _delivered(self) -> list[Delivery]:
        return self._activity.delivered(self._context) if self._tracked else []

    def _unwanted(self, memory: Memory) -> str | None:
        """Return why this context must not get *memory*, if so. It then does not push out another memory."""
        approved = self._workspace.approved(memory)
        if self._event.approved_only and not approved:
            return "this context takes approved memories alone"
        if approved and memory.kind in RULES:
            key = delivery_key(memory, approved=True)
            if memory in self.given or any(each.key == key for each in self._delivered):
                return "the conversation has it already"
        return "the agent reads it from a file of its own" if self._native.holds(memory) else None

    def _approved_after(self, rule: Memory, at: int) -> bool:
        approval = self._workspace.approvals.valid(rule)
        return approval is not None and approval.signed_at > at

    def _whole_or_named(self, rule: DisplayedMemory) -> DisplayedMemory:
        """Return the whole rule, or only its name if it is too long. A part could say the opposite of the whole."""
        if len(frame.render([rule]).encode()) <= self._agent.CONTEXT_BYTES - briefing.RESERVED_BYTES:
            return rule
        return rule._replace(text="", notes=(*rule.notes, Note.PART))

    def _give(
        self, cards: Iterable[DisplayedMemory], budget: int | None, moment: str, reasons: Mapping[int, str]
    ) -> None:
        """Add as many of *cards* as fit in *budget* more characters, and in what the client takes."""
        new = [
            card for card in cards if card.memory not in self.given and (card.approved or not self._event.approved_only)
        ]
        if not new:
            return
        size, angles = self._agent.CONTEXT_BYTES - briefing.RESERVED_BYTES, not self._agent.ESCAPES_ANGLES
        characters = size if budget is None else budget + len(frame.render(self._shown, angles=angles))
        added = frame.fit([*self._shown, *new], characters, size, angles=angles).shown[len(self._shown) :]
        self._shown += added
        self._reasons |= {card.memory.id: (moment, reasons.get(card.memory.id, "")) for card in added}

    def _claim(self) -> None:
        """Keep only what no other hook, running at the same time, has given."""
        activity, recalled = self._activity, self._recalled()
        if self._opening:
            activity.first_time(self._context)
        if self._topic is not None:
            activity.set_topic(self._context, self._topic)
        self._shown = [
            card
            for card, cost in zip(self._shown, self._costs(), strict=True)
            if activity.deliver(self._context, _delivery(card, cost if card in recalled and not _is_rule(card) else 0))
        ]

    def _recalled(self) -> list[DisplayedMemory]:
        return [card for card in self._shown if self._reasons[card.memory.id][0] != _START]

    def _costs(self) -> list[int]:
        """The characters of each entry, with its share of the headings and the frame. They add up to the whole text."""
        sizes = [len(frame.entry(card)) for card in self._shown]
        if not sizes:
            return []
        share, rest = divmod(len(self.text()) - sum(sizes), len(sizes))
        return [size + share + (number < rest) for number, size in enumerate(sizes)]


def _is_rule(card: DisplayedMemory) -> bool:
    return card.approved and card.memory.kind in RULES


def _is_pointer(card: DisplayedMemory) -> bool:
    """Return whether *card* is a pointer. A lesson is shown like one, but its single line is its whole text."""
    return card.pointer and not is_lesson(card.memory)


def _delivery(card: DisplayedMemory, characters: int) -> Delivery:
    """The opening costs no budget. It has only a few lines of a recap, whose answer may still be recalled."""
    pointer = _is_pointer(card) or (not characters and card.memory.provenance.source == RECAP)
    key = delivery_key(card.memory, approved=card.approved, pointer=pointer)
    return Delivery(key, card.memory.id, pointer, characters)


def _slug(card: DisplayedMemory) -> str:
    return frame.safe_slug(card.memory.slug)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count > 1)}"
