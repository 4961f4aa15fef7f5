"""The questions of `review`: each item is shown, and the owner answers with a letter."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from skillmem.cli.context import CliContext
from skillmem.cli.editing import edited
from skillmem.cli.output import counted
from skillmem.cli.saving import offer_approval
from skillmem.errors import BadInput, NotFound, Refused
from skillmem.gateway.store_log import HeldCall
from skillmem.memory import Content, Memory, State
from skillmem.render.diff import whole
from skillmem.review import decisions, preview, queue, replacing, rule_budget
from skillmem.review.actions import ActionResult, OwnerActions, require_as_shown
from skillmem.review.queue import Item
from skillmem.store.proposals import Proposal
from skillmem.store.quarantine import Held
from skillmem.trust.escaping import visible
from skillmem.trust.owner import Owner
from skillmem.write.undo import Snapshot

LATER = "left for later"
_MAX_CALL_CHARS = 5000


class Choice(NamedTuple):
    label: str
    outcome: str  #: as the summary counts it; empty if the item still waits afterwards
    act: Callable[[], ActionResult | None]  #: None if the owner backed out


class ReviewQuestion(NamedTuple):
    text: str
    choices: dict[str, Choice]


class ReviewSession:
    def __init__(self, cli: CliContext, owner: Owner, uses: Mapping[int, int] | None = None) -> None:
        """*uses* says how often each memory was given to agents."""
        self._cli, self._workspace, self._uses = cli, cli.workspace, uses or {}
        self._actions = OwnerActions(cli.workspace, owner)
        self._undo: tuple[Snapshot, str] | None = None  #: with the outcome that it takes back
        self._week: list[Item] = []
        self._quit = False
        self.outcomes = Counter[str]()

    def run(self, items: list[Item], *, offer_week: bool = False) -> None:
        """Ask about each of *items*. With *offer_week*, `w` leads to what else agents saved this week."""
        if offer_week:
            listed = {each.id for item in items for each in (item.memory, item.other) if each}
            self._week = [
                item for item in queue.recent(self._workspace) if item.memory and item.memory.id not in listed
            ]
        self._go_through(items)
        while (self._week or self._undo) and not self._quit:
            self._cli.show("\nThat was the last one." if items else "")
            if self._ask({}, "Enter to finish") not in ("u", "w"):
                break

    def _go_through(self, items: list[Item]) -> None:
        for number, item in enumerate(items, 1):
            uses = self._uses.get(item.memory.id, 0) if item.memory else 0
            given = f", given to agents {counted(uses, 'time')}" if uses else ""
            while not self._quit and not self._decide(item, f"\n[{number}/{len(items)}] {item.reason.wording}{given}"):
                pass

    def _decide(self, item: Item, heading: str) -> bool:
        """Ask about *item* and carry out the answer. Return False if it has to be shown again."""
        workspace = self._workspace
        # An earlier answer may have changed either memory.
        memory, other = (each and workspace.store.memories.get(each.id) for each in (item.memory, item.other))
        shown = {each: workspace.approved(each) for each in (memory, other) if each}
        if (question := self._question(item, memory, other)) is None:
            return True
        self._cli.show(visible(f"{heading}\n{question.text}"))
        answer = self._ask(question.choices, f"n later, q quit [{'y/N' if 'y' in question.choices else 'N'}]")
        if answer not in question.choices:
            if answer == "n":
                self.outcomes[LATER] += 1
                self._cli.show("Left for later.")
            return answer == "n"
        choice = question.choices[answer]

        def act() -> ActionResult | None:
            for each, approved in shown.items():
                require_as_shown(workspace, each, approved=approved)
            return choice.act()

        result = self._carry_out(act)
        if not choice.outcome:
            return False
        self.outcomes[choice.outcome if result else LATER] += 1
        self._undo = (result.undo, choice.outcome) if result and result.undo else None
        return True

    def _ask(self, choices: Mapping[str, Choice], ending: str) -> str:
        """Ask until the answer is on offer. `u`, `w` and `q` are carried out here."""
        labels = {letter: choice.label for letter, choice in choices.items()}
        if self._undo:
            labels["u"] = "undo the last answer"
        if self._week:
            labels["w"] = f"what agents saved this week ({len(self._week)})"
        question = ", ".join([*(f"{letter} {label}" for letter, label in labels.items()), ending])
        while (answer := self._cli.ask(question) or "n") not in (*labels, "n", "q"):
            self._cli.show(visible(f"{answer} is not an answer here, so nothing was done."))
        if answer == "q":
            self._quit = True
        elif answer == "w":
            week, self._week = self._week, []
            self._go_through(week)
        elif answer == "u" and self._undo:
            (before, outcome), self._undo = self._undo, None
            if self._carry_out(partial(self._actions.undo, before)):
                self.outcomes.update({outcome: -1, LATER: 1})
        return answer

    def _carry_out(self, act: Callable[[], ActionResult | None]) -> ActionResult | None:
        """Run *act* and report. Return its result if it succeeded: a failure does not end the review."""
        try:
            if result := act():
                self._cli.show(f"{result.message} {rule_budget.warning(self._workspace, result.approved)}".strip())
                if result.offer:
                    offer_approval(self._cli, result.offer)
        except (BadInput, NotFound, Refused) as error:
            self._cli.show(visible(str(error)))
            return None
        return result if result and result.ok else None

    def _question(self, item: Item, memory: Memory | None, other: Memory | None) -> ReviewQuestion | None:
        """Return None if an earlier answer has settled *item*."""
        if item.held:
            return self._held(item.held)
        if memory is None or any(each and each.state is not State.LIVE for each in (memory, other)):
            return None
        if item.proposal:
            proposal = self._workspace.store.proposals.get(item.proposal.id)
            return proposal and self._proposal(proposal, memory)
        if other:
            return self._pair(memory, other)
        return None if self._workspace.approved(memory) else self._candidate(memory)

    def _candidate(self, memory: Memory) -> ReviewQuestion:
        actions = self._actions
        nearest, replace = self._nearest(memory, partial(actions.approve, memory))
        choices = {
            "y": Choice("approve", "approved", partial(actions.approve, memory)),
            **replace,
            "e": Choice("edit", "edited", partial(self._edit, memory)),
            "r": Choice("reject", "rejected", partial(actions.reject, memory)),
        }
        return ReviewQuestion(preview.memory(self._workspace, memory) + nearest, choices)

    def _nearest(self, new: Content, approve: Callable[[Memory], ActionResult]) -> tuple[str, dict[str, Choice]]:
        """Return the list of similar rules in force, and a numbered choice for each that *new* may replace."""
        rules = replacing.nearest_rules(self._workspace, new)
        choices = {
            str(number): Choice(f"approve in place of {number}", "approved", partial(approve, rule))
            for number, rule in enumerate((each for each in rules if replacing.may_replace(new, each)), 1)
        }
        return f"\n{preview.nearest(new, rules)}" if rules else "", choices

    def _proposal(self, proposal: Proposal, memory: Memory) -> ReviewQuestion:
        actions = self._actions
        reject = "reject, with its new text" if decisions.replacement(self._workspace, proposal) else "reject"
        choices = {
            "y": Choice("accept and approve", "accepted", partial(actions.accept, proposal, memory)),
            "r": Choice(reject, "rejected", partial(actions.decline, proposal, memory)),
        }
        if decisions.can_keep_both(proposal):
            choices["b"] = Choice("keep both", "settled", partial(actions.keep_proposed_too, proposal))
        return ReviewQuestion(preview.proposal(self._workspace, proposal, memory), choices)

    def _pair(self, newer: Memory, older: Memory) -> ReviewQuestion:
        workspace, actions = self._workspace, self._actions
        texts = (
            f"{number}{' (approved)' * workspace.approved(each)}: {preview.memory(workspace, each)}"
            for number, each in enumerate((newer, older), 1)
        )
        choices = {
            "1": Choice("keep the first", "settled", partial(actions.prefer, newer, older)),
            "2": Choice("keep the second", "settled", partial(actions.prefer, older, newer)),
            "m": Choice("merge", "merged", partial(self._merge, older, newer)),
            "b": Choice("keep both", "settled", partial(actions.keep_both, newer, older)),
        }
        return ReviewQuestion("\n".join(texts), choices)

    def _held(self, held: Held) -> ReviewQuestion:
        workspace, actions = self._workspace, self._actions
        drop = {"d": Choice("drop", "dropped", partial(actions.drop, held))}
        heading = f"{held.id}, held for {', '.join(held.findings)}"
        if (draft := decisions.held_draft(held)) is None:
            call = HeldCall.of(held)
            text = preview.quoted((call.text if call else held.payload)[:_MAX_CALL_CHARS])
            return ReviewQuestion(f"{heading}\n{text}\nTo release it: skillmem quarantine release {held.id}", drop)
        displaced = decisions.displaced(workspace, draft)
        release = partial(actions.release, held, [each.digest for each in displaced])
        nearest, replace = self._nearest(draft.content, lambda rule: release(approve=True, replaces=rule))
        lines = [heading, preview.held(workspace, draft.content, draft.provenance)]
        lines += [
            f"It would supersede {preview.memory(workspace, each)}" for each in displaced if each.id == draft.supersedes
        ]
        choices = {
            "a": Choice("save and approve", "approved", partial(release, approve=True)),
            **replace,
            "s": Choice("save unapproved", "released", release),
            **drop,
        }
        if decisions.hosts_to_allow(workspace, held):
            choices["h"] = Choice("allow a host", "", partial(self._allow_host, held))
        return ReviewQuestion("\n".join(lines) + nearest, choices)

    def _allow_host(self, held: Held) -> ActionResult | None:
        for host in decisions.hosts_to_allow(self._workspace, held):
            if self._cli.confirm(visible(f"Take {host} for one of your own hosts, in every project?")):
                return self._actions.allow_host(held, host)
        return None

    def _edit(self, memory: Memory) -> ActionResult:
        if changed := edited(self._cli, memory.content):
            return self._actions.edit(memory, changed, "edited in review")
        return ActionResult("The text is the same.", offer=memory)

    def _merge(self, kept: Memory, other: Memory) -> ActionResult | None:
        """Show the merged text first. Nothing changes unless the owner accepts it."""
        content = decisions.merged(kept, other)
        while True:
            self._cli.show(f"Merged, it would read:\n{preview.quoted(whole(content))}")
            answer = self._cli.ask("y merge and approve, s merge unapproved, e edit, n leave both [y/N]")
            if answer in ("y", "s"):
                return self._actions.merge(kept, other, content, approve=answer == "y")
            if answer != "e":
                self._quit = answer == "q"
                return None
            content = edited(self._cli, content) or content
