"""One sitting of `review`: each item is shown, and the owner answers with a letter."""

from collections.abc import Callable

from skillmem.cli.context import CliContext
from skillmem.cli.editing import edited
from skillmem.cli.saving import offer_approval
from skillmem.errors import BadInput, NotFound, Refused
from skillmem.gateway.store_log import HeldCall
from skillmem.memory import Memory, State
from skillmem.review import decisions, preview
from skillmem.review.queue import Item
from skillmem.store.proposals import Proposal
from skillmem.store.quarantine import Held
from skillmem.trust.escaping import visible
from skillmem.trust.owner import Owner
from skillmem.write.author import Author
from skillmem.write.outcome import Written
from skillmem.write.save import save

#: A letter's label, what the summary calls its outcome, and what it does.
Choices = dict[str, tuple[str, str, Callable[[], object]]]


class Stop(Exception):
    """The owner has had enough for now."""


class ReviewSession:
    """The owner's questions, one item at a time."""

    def __init__(self, shell: CliContext, owner: Owner) -> None:
        self._shell, self._owner, self._workspace = shell, owner, shell.workspace

    def decide(self, item: Item, heading: str) -> str:
        """Ask about *item* and carry out the answer. Returns its outcome; empty if an earlier answer settled it."""
        workspace = self._workspace
        # An earlier answer in this sitting may have changed either memory.
        memory, other = (each and workspace.store.memories.get(each.id) for each in (item.memory, item.other))
        if item.held:
            shown, choices = self._held(item.held)
        elif memory is None or any(each and each.state is not State.LIVE for each in (memory, other)):
            return ""
        elif item.proposal:
            shown, choices = self._proposal(item.proposal, memory)
        elif other:
            shown, choices = self._pair(memory, other)
        elif workspace.approved(memory):
            return ""
        else:
            shown, choices = self._candidate(memory)
        self._shell.show(visible(f"{heading}\n{shown}"))
        labels = ", ".join(f"{letter} {label}" for letter, (label, _, _) in choices.items())
        answer = self._shell.ask(f"{labels}, n later, q quit [{'y/N' if 'y' in choices else 'N'}]")
        if answer == "q":
            raise Stop
        if answer not in choices:
            return "left for later"
        _, outcome, act = choices[answer]
        try:
            act()
        except (BadInput, NotFound, Refused) as error:  # one answer that cannot be carried out does not end the sitting
            self._shell.show(visible(str(error)))
            return "left for later"
        return outcome

    def _candidate(self, memory: Memory) -> tuple[str, Choices]:
        workspace, owner = self._workspace, self._owner
        return preview.memory(workspace, memory), {
            "y": ("approve", "approved", lambda: decisions.approve(workspace, memory, owner)),
            "e": ("edit", "edited", lambda: self._edit(memory)),
            "r": ("reject", "rejected", lambda: decisions.reject(workspace, memory, owner)),
        }

    def _proposal(self, proposal: Proposal, memory: Memory) -> tuple[str, Choices]:
        workspace, owner = self._workspace, self._owner
        return preview.proposal(workspace, proposal, memory), {
            "y": ("accept and approve", "accepted", lambda: decisions.accept(workspace, proposal, memory, owner)),
            "r": ("reject", "rejected", lambda: decisions.decline(workspace, proposal, owner)),
        }

    def _pair(self, newer: Memory, older: Memory) -> tuple[str, Choices]:
        workspace, owner = self._workspace, self._owner
        shown = (
            f"{number}{' (approved)' * workspace.approved(each)}: {preview.memory(workspace, each)}"
            for number, each in enumerate((newer, older), 1)
        )
        return "\n".join(shown), {
            "1": ("keep the first", "settled", lambda: decisions.prefer(workspace, newer, older, owner)),
            "2": ("keep the second", "settled", lambda: decisions.prefer(workspace, older, newer, owner)),
            "m": ("merge", "merged", lambda: self._offer(decisions.merge(workspace, older, newer, owner))),
            "b": ("keep both", "settled", lambda: decisions.keep_both(workspace, newer, older, owner)),
        }

    def _held(self, held: Held) -> tuple[str, Choices]:
        workspace, owner, show = self._workspace, self._owner, self._shell.show
        drop: Choices = {"d": ("drop", "dropped", lambda: decisions.drop(workspace, held.id, owner))}
        heading = f"{held.id}, held for {', '.join(held.findings)}"
        if (draft := decisions.held_draft(held)) is None:
            how = f"To release it: skillmem quarantine release {held.id}"
            call = HeldCall.of(held)
            return "\n".join([heading, preview.quoted((call.text if call else held.payload)[:5000]), how]), drop
        return f"{heading}\n{preview.held(workspace, draft.content, draft.provenance)}", {
            "s": ("save, unapproved", "released", lambda: show(decisions.release(workspace, held.id, owner).message)),
            **drop,
        }

    def _edit(self, memory: Memory) -> None:
        if changed := edited(self._shell, memory.content):
            self._offer(save(self._workspace, changed, Author.of(self._owner), reason="edited in review"))
        else:
            offer_approval(self._shell, memory)

    def _offer(self, written: Written) -> None:
        self._shell.show(written.message)
        if written.memory and not self._workspace.approved(written.memory):
            offer_approval(self._shell, written.memory)
