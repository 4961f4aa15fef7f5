"""The owner's decisions. Each names the digest that was on the page, and fails alone if its text has changed."""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum

from skillmem.errors import BadInput, Refused, UserError
from skillmem.memory import Content, Kind, Memory, State
from skillmem.read.views import Json
from skillmem.review import decisions
from skillmem.review.gatekeeping import HeldCall, release_call
from skillmem.store.proposals import Change, Proposal
from skillmem.store.quarantine import payload_hash
from skillmem.trust.frame import safe_slug
from skillmem.trust.owner import Owner
from skillmem.ui import exhibits
from skillmem.ui.arguments import Arguments
from skillmem.ui.marking import unspell
from skillmem.ui.site import Visit
from skillmem.write import changes
from skillmem.write.author import Author
from skillmem.write.outcome import Outcome, Written
from skillmem.write.saving import save


class Action(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    UNTRUST = "untrust"
    EDIT = "edit"
    PIN = "pin"
    UNPIN = "unpin"
    RETIRE = "retire"
    RESTORE = "restore"
    UNARCHIVE = "unarchive"
    ACCEPT = "accept"
    DECLINE = "decline"
    PREFER = "prefer"
    MERGE = "merge"
    KEEP_BOTH = "keep-both"
    RELEASE = "release"
    DROP = "drop"


def decide(visit: Visit, arguments: Arguments) -> Json:
    owner = visit.owner(arguments.text("passphrase"))
    return {"results": [_Decision(visit, owner, asked).result() for asked in arguments.parts("decisions")]}


class _Decision:
    def __init__(self, visit: Visit, owner: Owner, asked: Arguments) -> None:
        self._visit, self._library, self._owner, self._asked = visit, visit.library, owner, asked

    def result(self) -> Json:
        """With `offer`, a new text that the owner has yet to read and may approve."""
        try:
            action = self._asked.choice("action", Action)
            outcome = self._carry_out(action)
        except UserError as error:
            return {"ok": False, "message": str(error)}
        if not isinstance(outcome, Written):
            return {"ok": True, "message": outcome}
        saved = outcome.memory if outcome.outcome is not Outcome.PROPOSED else None
        offered = saved and action in (Action.EDIT, Action.MERGE) and not self._library.approved(saved)
        return {
            "ok": not outcome.refused,
            "message": outcome.message,
            "offer": exhibits.memory(self._visit, saved) if saved and offered else None,
        }

    def _carry_out(self, action: Action) -> str | Written:
        library, owner = self._library, self._owner
        if action in (Action.RELEASE, Action.DROP):
            return self._settle_held(action)
        memory, author = self._shown("memory"), Author.of(owner)
        slug = safe_slug(memory.slug)
        if action is Action.EDIT:
            return self._edit(memory)
        if action is Action.MERGE:
            return decisions.merge(library, memory, self._other(memory), owner)
        if action is Action.RESTORE:
            return save(library, memory.content, Author(memory.provenance, owner), reason="brought back")
        acts: dict[Action, tuple[Callable[[], object], str]] = {
            Action.APPROVE: (lambda: decisions.approve(library, memory, owner), f"Approved {slug}."),
            Action.REJECT: (lambda: decisions.reject(library, memory, owner), f"Rejected {slug}."),
            Action.UNTRUST: (lambda: decisions.untrust(library, memory, owner), f"{slug} is no longer approved."),
            Action.PIN: (lambda: changes.pin(library, memory, author), f"Pinned {slug}."),
            Action.UNPIN: (lambda: changes.pin(library, memory, author, False), f"Unpinned {slug}."),
            Action.RETIRE: (lambda: changes.retire(library, memory, author), f"Retired {slug}."),
            Action.UNARCHIVE: (lambda: decisions.keep(library, memory, owner), f"{slug} is back in recall."),
            Action.ACCEPT: (
                lambda: decisions.accept(library, self._proposal(memory), memory, owner),
                f"Accepted the change to {slug}.",
            ),
            Action.DECLINE: (
                lambda: decisions.decline(library, self._proposal(memory), owner),
                f"Rejected the change to {slug}.",
            ),
            Action.PREFER: (lambda: decisions.prefer(library, memory, self._other(memory), owner), f"Kept {slug}."),
            Action.KEEP_BOTH: (lambda: decisions.keep_both(library, memory, self._other(memory), owner), "Kept both."),
        }
        act, message = acts[action]
        act()
        return message

    def _settle_held(self, action: Action) -> str | Written:
        named = self._asked.part("held")
        held = self._visit.store.quarantine.get(named.text("id"))
        if held.payload:  # without one it is settled, which the decision itself says
            require_shown(named, payload_hash(held.payload), held.id)
        if action is Action.DROP:
            decisions.drop(self._library, held.id, self._owner)
            return f"Dropped {held.id}."
        if (call := HeldCall.of(held)) is None:
            return decisions.release(self._library, held.id, self._owner)
        outcome, _ = release_call(self._library, held.id, call.server, self._visit.site.env, self._owner)
        if outcome == "refused":
            raise Refused(f"Its server did not store {held.id}, so it is still held.")
        return f"Sent {held.id}: " + ("its server accepted it." if outcome == "accepted" else "no answer came.")

    def _edit(self, memory: Memory) -> Written:
        """Save the owner's text in place of *memory*, or of the change to it that was proposed."""
        with self._visit.store.transaction():
            if changes.fresh(self._library, memory).state is not State.LIVE:
                raise Refused(f"{safe_slug(memory.slug)} is {memory.state}. Bring it back before you edit it.")
            proposal = self._proposal(memory) if self._asked.has("proposal") else None
            if proposal and proposal.change is not Change.EDIT:
                raise BadInput("Only a proposed text can be edited.")
            content = _edited(self._asked.part("content"), (proposal and proposal.content) or memory.content)
            written = save(self._library, content, Author.of(self._owner), reason="edited in the web page")
            if proposal and not written.refused:
                decisions.decline(self._library, proposal, self._owner)
            return written

    def _shown(self, name: str) -> Memory:
        named = self._asked.part(name)
        memory = self._visit.memory(named.number("id"))
        require_shown(named, memory.digest, safe_slug(memory.slug))
        return memory

    def _other(self, memory: Memory) -> Memory:
        other = self._shown("other")
        if other.id == memory.id or not memory.state is other.state is State.LIVE:
            raise Refused("These two are no longer a pair to settle.")
        return other

    def _proposal(self, memory: Memory) -> Proposal:
        named = self._asked.part("proposal")
        proposal = self._visit.store.proposals.get(named.number("id"))
        if proposal is None or proposal.memory_id != memory.id:
            raise Refused(f"That change to {safe_slug(memory.slug)} no longer waits.")
        require_shown(named, (proposal.content or memory).digest, f"The change to {safe_slug(memory.slug)}")
        return proposal


def require_shown(named: Arguments, digest: str, what: str) -> None:
    """From here on `review.decisions` sees to it that the text stays the same."""
    if named.text("digest") != digest:
        raise Refused(f"{what} changed after you read it, so nothing was done. Look at it again.")


def _edited(form: Arguments, content: Content) -> Content:
    def restored(text: str) -> str:
        return unspell(text, content.text)

    tags, topics, files = (tuple(map(restored, form.texts(name))) for name in ("tags", "topics", "files"))
    title, body, kind = restored(form.text("title")), restored(form.text("body")), form.choice("kind", Kind)
    return replace(content, title=title, body=body, kind=kind, tags=tags, topics=topics, files=files)
