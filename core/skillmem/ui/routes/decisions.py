"""The owner's decisions. Each names the digest that was on the page, and fails alone if its text has changed."""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum

from skillmem.errors import BadInput, Refused, UserError
from skillmem.gateway.store_log import HeldCall, release_call
from skillmem.memory import Content, Kind, Memory, State
from skillmem.render.json_views import Json
from skillmem.review import decisions
from skillmem.store.proposals import Proposal, ProposalKind
from skillmem.store.quarantine import payload_hash
from skillmem.trust.frame import safe_slug
from skillmem.trust.owner import Owner
from skillmem.ui import previews
from skillmem.ui.arguments import Arguments
from skillmem.ui.context import RequestContext
from skillmem.ui.highlight import unspell
from skillmem.write import changes
from skillmem.write.author import Author
from skillmem.write.outcome import Outcome, Written
from skillmem.write.save import save


class DecisionKind(StrEnum):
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


def decide(visit: RequestContext, arguments: Arguments) -> Json:
    owner = visit.owner(arguments.text("passphrase"))
    return {"results": [_Decision(visit, owner, asked).result() for asked in arguments.parts("decisions")]}


class _Decision:
    def __init__(self, visit: RequestContext, owner: Owner, asked: Arguments) -> None:
        self._visit, self._workspace, self._owner, self._asked = visit, visit.workspace, owner, asked

    def result(self) -> Json:
        """With `offer`, a new text that the owner has yet to read and may approve."""
        try:
            action = self._asked.choice("action", DecisionKind)
            outcome = self._carry_out(action)
        except UserError as error:
            return {"ok": False, "message": str(error)}
        if not isinstance(outcome, Written):
            return {"ok": True, "message": outcome}
        saved = outcome.memory if outcome.outcome is not Outcome.PROPOSED else None
        offered = saved and action in (DecisionKind.EDIT, DecisionKind.MERGE) and not self._workspace.approved(saved)
        return {
            "ok": not outcome.refused,
            "message": outcome.message,
            "offer": previews.memory(self._visit, saved) if saved and offered else None,
        }

    def _carry_out(self, action: DecisionKind) -> str | Written:
        workspace, owner = self._workspace, self._owner
        if action in (DecisionKind.RELEASE, DecisionKind.DROP):
            return self._settle_held(action)
        memory, author = self._shown("memory"), Author.of(owner)
        slug = safe_slug(memory.slug)
        if action is DecisionKind.EDIT:
            return self._edit(memory)
        if action is DecisionKind.MERGE:
            return decisions.merge(workspace, memory, self._other(memory), owner)
        if action is DecisionKind.RESTORE:
            return save(workspace, memory.content, Author(memory.provenance, owner), reason="brought back")
        acts: dict[DecisionKind, tuple[Callable[[], object], str]] = {
            DecisionKind.APPROVE: (lambda: decisions.approve(workspace, memory, owner), f"Approved {slug}."),
            DecisionKind.REJECT: (lambda: decisions.reject(workspace, memory, owner), f"Rejected {slug}."),
            DecisionKind.UNTRUST: (
                lambda: decisions.untrust(workspace, memory, owner),
                f"{slug} is no longer approved.",
            ),
            DecisionKind.PIN: (lambda: changes.pin(workspace, memory, author), f"Pinned {slug}."),
            DecisionKind.UNPIN: (lambda: changes.pin(workspace, memory, author, False), f"Unpinned {slug}."),
            DecisionKind.RETIRE: (lambda: changes.retire(workspace, memory, author), f"Retired {slug}."),
            DecisionKind.UNARCHIVE: (lambda: decisions.keep(workspace, memory, owner), f"{slug} is back in recall."),
            DecisionKind.ACCEPT: (
                lambda: decisions.accept(workspace, self._proposal(memory), memory, owner),
                f"Accepted the change to {slug}.",
            ),
            DecisionKind.DECLINE: (
                lambda: decisions.decline(workspace, self._proposal(memory), owner),
                f"Rejected the change to {slug}.",
            ),
            DecisionKind.PREFER: (
                lambda: decisions.prefer(workspace, memory, self._other(memory), owner),
                f"Kept {slug}.",
            ),
            DecisionKind.KEEP_BOTH: (
                lambda: decisions.keep_both(workspace, memory, self._other(memory), owner),
                "Kept both.",
            ),
        }
        act, message = acts[action]
        act()
        return message

    def _settle_held(self, action: DecisionKind) -> str | Written:
        named = self._asked.part("held")
        held = self._visit.store.quarantine.get(named.text("id"))
        if held.payload:  # without one it is settled, which the decision itself says
            require_shown(named, payload_hash(held.payload), held.id)
        if action is DecisionKind.DROP:
            decisions.drop(self._workspace, held.id, self._owner)
            return f"Dropped {held.id}."
        if (call := HeldCall.of(held)) is None:
            return decisions.release(self._workspace, held.id, self._owner)
        outcome, _ = release_call(self._workspace, held.id, call.server, self._visit.site.env, self._owner)
        if outcome == "refused":
            raise Refused(f"Its server did not store {held.id}, so it is still held.")
        return f"Sent {held.id}: " + ("its server accepted it." if outcome == "accepted" else "no answer came.")

    def _edit(self, memory: Memory) -> Written:
        """Save the owner's text in place of *memory*, or of the change to it that was proposed."""
        with self._visit.store.transaction():
            if changes.reload_unchanged(self._workspace, memory).state is not State.LIVE:
                raise Refused(f"{safe_slug(memory.slug)} is {memory.state}. Bring it back before you edit it.")
            proposal = self._proposal(memory) if self._asked.has("proposal") else None
            if proposal and proposal.change is not ProposalKind.EDIT:
                raise BadInput("Only a proposed text can be edited.")
            content = _edited(self._asked.part("content"), (proposal and proposal.content) or memory.content)
            written = save(self._workspace, content, Author.of(self._owner), reason="edited in the web page")
            if proposal and not written.refused:
                decisions.decline(self._workspace, proposal, self._owner)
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
