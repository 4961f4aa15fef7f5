"""Giving memories to a conversation: each once, within the event's budget, and on the record."""

from collections.abc import Mapping

from skillmem import diagnostics
from skillmem.agents.contract import Agent
from skillmem.agents.events import Event, Moment
from skillmem.hooks.resources import HookResources
from skillmem.memory import RULES, Memory
from skillmem.recall import inject
from skillmem.recall.queries import Cue
from skillmem.store.activity import Delivery, Injection
from skillmem.trust import frame
from skillmem.trust.frame import DisplayedMemory
from skillmem.workspace import Workspace

_LEFT_OUT = "\n\n{} more of the user's rules did not fit. mem_list names them, and mem_get reads one."


class Injector:
    def __init__(self, resources: HookResources, workspace: Workspace, agent: Agent, event: Event) -> None:
        self._resources, self._workspace, self._agent, self._event = resources, workspace, agent, event
        self._activity = resources.activity(workspace)
        #: Whose memory of the conversation this is: the main agent's, or one subagent's.
        self.context = f"{agent.NAME} {event.conversation} {event.subagent}"
        self._tracked = event.conversation not in ("", diagnostics.PROBE)
        self._shown: list[DisplayedMemory] = []
        self._reasons: dict[int, tuple[str, str]] = {}  #: for each memory shown: the moment, and why
        self._opening = False
        self._left_out = 0

    def brief(self) -> bool:
        """Give the approved rules and the latest recaps. True if this is the first chance in the conversation.

        One that is resumed is given the rules that were approved since.
        """
        event, workspace = self._event, self._workspace
        stands_in = self._tracked and not event.starts_reliably  # a prompt, for a start that never came
        if not event.takes_context or not (event.moment is Moment.START or stands_in):
            return False
        briefed_at = self._activity.since(self.context) if self._tracked else None
        self._opening = briefed_at is None
        if not self._opening and event.moment is not Moment.START:
            return False
        approved = workspace.approved_memories(RULES)
        rules = [workspace.card(rule) for rule in approved if briefed_at is None or self._is_news(rule, briefed_at)]
        recaps = inject.recaps(workspace, event.conversation) if self._opening and not event.subagent else []
        self._give([*rules, *recaps], workspace.settings.recall_briefing_budget, "start", {})
        self._left_out = len({rule.memory.id for rule in rules} - {card.memory.id for card in self._shown})
        return self._opening

    def recall(self, cues: list[Cue], moment: str) -> list[Memory]:
        """Give what *cues* bring back. Returns all of it that the model now has, given earlier or now."""
        if not self._event.takes_context:
            return []
        workspace, budget = self._workspace, self._workspace.settings.recall_budget
        hits = inject.choose(workspace, self._resources.recaller(workspace), cues, self._event.conversation)
        known = [hit.memory for hit in hits if self._has(hit.memory)]
        fresh = [hit for hit in hits if hit.memory not in known]
        reasons = {hit.memory.id: hit.why for hit in fresh}
        given = self._give(inject.cards(workspace, fresh, budget), budget, moment, reasons)
        return known + [card.memory for card in given]

    def settle(self) -> None:
        """Put on the record what is about to be given. Until now nothing is, so a hook that fails loses nothing."""
        event, workspace, activity = self._event, self._workspace, self._activity
        if self._tracked:
            if self._opening:
                activity.first_time(self.context)
            self._shown = [
                card
                for card in self._shown
                if activity.deliver(self.context, Delivery(_key(card.memory, card.approved), card.memory.id, False, 0))
            ]
        if self._shown and event.conversation != diagnostics.PROBE:
            here = (
                workspace.store.now(),
                self._agent.NAME,
                event.conversation,
                workspace.project.id if workspace.project else "",
            )
            activity.record(
                Injection(*here, each.id, moment, approved, len(each.title) + len(text), why)
                for each, approved, text, *_ in self._shown
                for moment, why in [self._reasons[each.id]]
            )

    @property
    def given(self) -> list[Memory]:
        return [card.memory for card in self._shown]

    def text(self) -> str:
        text = frame.render(self._shown, angles=not self._agent.ESCAPES_ANGLES)
        return (text + _LEFT_OUT.format(self._left_out)).lstrip() if self._left_out else text

    def notice(self) -> str:
        """One short line for the person."""
        if not self._shown or not self._workspace.settings.recall_notices:
            return ""
        briefing = [card for card in self._shown if self._reasons[card.memory.id][0] == "start"]
        recalled = self._shown[len(briefing) :]
        rules = sum(card.approved for card in briefing)
        counts = [(rules, "rule"), (len(briefing) - rules, "recap")]
        names = [f"{count} {noun}{'s' * (count > 1)}" for count, noun in counts if count]
        names += [frame.safe_slug(card.memory.slug) + ("" if card.approved else " (unapproved)") for card in recalled]
        return f"skillmem recalled: {', '.join(names)}"

    def _is_news(self, rule: Memory, briefed_at: int) -> bool:
        approval = self._workspace.approvals.valid(rule)
        return approval is not None and approval.signed_at > briefed_at and not self._has(rule)

    def _has(self, memory: Memory) -> bool:
        if any(card.memory.id == memory.id for card in self._shown):
            return True
        return self._tracked and _key(memory, self._workspace.approved(memory)) in {
            each.key for each in self._activity.delivered(self.context)
        }

    def _give(
        self, cards: list[DisplayedMemory], budget: int, moment: str, reasons: Mapping[int, str]
    ) -> list[DisplayedMemory]:
        if not cards:
            return []
        event, agent = self._event, self._agent
        budget += len(self.text())
        offered = [card for card in cards if card.approved or not event.approved_only]
        size = agent.CONTEXT_BYTES - len(_LEFT_OUT) - 10
        fitted = frame.fit([*self._shown, *offered], budget, size, angles=not agent.ESCAPES_ANGLES)
        given = fitted.shown[len(self._shown) :]
        self._shown += given
        self._reasons |= {card.memory.id: (moment, reasons.get(card.memory.id, "")) for card in given}
        return given


def _key(memory: Memory, approved: bool) -> str:
    """A text that has since been approved, or lost its approval, is news."""
    return f"{memory.digest} {approved:d}"
