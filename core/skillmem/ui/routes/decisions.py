"""Carry out the owner's decisions. Each names what was on the page, and fails alone if that has changed."""

from dataclasses import replace
from enum import StrEnum
from typing import Any

from skillmem.errors import BadInput, Refused, UserError
from skillmem.gateway.store_log import HeldCall, release_call
from skillmem.memory import LIST_FIELDS, Content, Kind, Memory, Scope, State
from skillmem.render.json_views import Json
from skillmem.review import decisions, rule_budget
from skillmem.review.actions import ActionResult, Changed, OwnerActions, named, require_as_shown
from skillmem.store.proposals import Proposal
from skillmem.store.quarantine import Held, payload_hash
from skillmem.trust.owner import Owner
from skillmem.ui import previews
from skillmem.ui.arguments import Arguments
from skillmem.ui.context import RequestContext
from skillmem.ui.highlight import unspell
from skillmem.write.save import destination


class DecisionKind(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    UNTRUST = "untrust"
    EDIT = "edit"
    PIN = "pin"
    UNPIN = "unpin"
    MOVE = "move"
    RENEW = "renew"
    RETIRE = "retire"
    RESTORE = "restore"
    UNARCHIVE = "unarchive"
    ACCEPT = "accept"
    DECLINE = "decline"
    KEEP_PROPOSED = "keep-proposed"
    PREFER = "prefer"
    MERGE = "merge"
    KEEP_BOTH = "keep-both"
    RELEASE = "release"
    DROP = "drop"
    ALLOW_HOST = "allow-host"
    ADD = "add"
    UNDO = "undo"


def decide(request: RequestContext, arguments: Arguments) -> Json:
    owner = request.owner(arguments.text("passphrase"))
    results = [_Decision(request, owner, asked).result() for asked in arguments.parts("decisions")]
    warning = rule_budget.warning(request.workspace, *(result.approved for result in results))
    return {"results": [_as_json(request, result) for result in results], "warning": warning}


def _as_json(request: RequestContext, result: ActionResult) -> Json:
    return {
        "ok": result.ok,
        "message": result.message,
        "offer": result.offer and previews.memory(request, result.offer),
        "undo": result.undo and request.site.keep_undo(result.undo),
    }


class _Decision:
    def __init__(self, request: RequestContext, owner: Owner, asked: Arguments) -> None:
        self._request, self._workspace, self._owner, self._asked = request, request.workspace, owner, asked
        self._actions = OwnerActions(request.workspace, owner)

    def result(self) -> ActionResult:
        try:
            return self._carry_out(self._asked.choice("action", DecisionKind))
        except UserError as error:
            return ActionResult(str(error), ok=False)

    def _carry_out(self, action: DecisionKind) -> ActionResult:
        actions, asked = self._actions, self._asked
        match action:
            case DecisionKind.ADD:
                patterns = {name: tuple(asked.texts(name)) for name in ("files", "deny", "deny_edit")}
                return actions.add_rule(asked.text("text"), self._scope(), **patterns)
            case DecisionKind.UNDO:
                return actions.undo(self._request.site.take_undo(asked.text("undo")))
            case DecisionKind.DROP:
                return actions.drop(self._held())
            case DecisionKind.ALLOW_HOST:
                return actions.allow_host(self._held(), asked.text("host"))
            case DecisionKind.RELEASE:
                return self._release(self._held())
            case DecisionKind.RESTORE:
                return actions.bring_back(self._shown("memory", live=False))
            case _:
                return self._change(action, self._shown("memory"))

    def _change(self, action: DecisionKind, memory: Memory) -> ActionResult:
        actions, asked = self._actions, self._asked
        return {
            DecisionKind.APPROVE: lambda: actions.approve(memory, self._replaced()),
            DecisionKind.REJECT: lambda: actions.reject(memory),
            DecisionKind.UNTRUST: lambda: actions.withdraw_approval(memory),
            DecisionKind.EDIT: lambda: self._edit(memory),
            DecisionKind.PIN: lambda: actions.pin(memory, pinned=True),
            DecisionKind.UNPIN: lambda: actions.pin(memory, pinned=False),
            DecisionKind.MOVE: lambda: actions.move(memory, self._scope()),
            DecisionKind.RENEW: lambda: actions.renew(memory, asked.number("days") if asked.has("days") else None),
            DecisionKind.RETIRE: lambda: actions.retire(memory),
            DecisionKind.UNARCHIVE: lambda: actions.unarchive(memory),
            DecisionKind.ACCEPT: lambda: actions.accept(self._proposal(memory), memory),
            DecisionKind.DECLINE: lambda: actions.decline(self._proposal(memory), memory),
            DecisionKind.KEEP_PROPOSED: lambda: actions.keep_proposed_too(self._proposal(memory)),
            DecisionKind.PREFER: lambda: actions.prefer(memory, self._other(memory)),
            DecisionKind.MERGE: lambda: self._merge(memory, self._other(memory)),
            DecisionKind.KEEP_BOTH: lambda: actions.keep_both(memory, self._other(memory)),
        }[action]()

    def _release(self, held: Held) -> ActionResult:
        if (call := HeldCall.of(held)) is None:
            displaced, approve = self._asked.texts("displaced"), self._asked.flag("approve")
            return self._actions.release(held, displaced, approve=approve, replaces=self._replaced())
        outcome, _ = release_call(self._workspace, held.id, call.server, self._request.site.env, self._owner)
        if outcome == "refused":
            raise Refused("Its server did not store the call, so it is still held.")
        return ActionResult(
            f"Sent the call: {'its server accepted it' if outcome == 'accepted' else 'no answer came'}."
        )

    def _edit(self, memory: Memory) -> ActionResult:
        proposal = self._proposal(memory) if self._asked.has("proposal") else None
        content = _edited(self._asked.part("content"), (proposal and proposal.content) or memory.content)
        return self._actions.edit(memory, content, "edited in the web page", proposal)

    def _merge(self, kept: Memory, other: Memory) -> ActionResult:
        content = _edited(self._asked.part("content"), decisions.merged(kept, other))
        return self._actions.merge(kept, other, content, approve=self._asked.flag("approve"))

    def _shown(self, name: str, *, live: bool = True) -> Memory:
        reference = self._asked.part(name)
        memory = self._request.memory(reference.number("id"))
        require_digest(reference, memory.digest, named(memory))
        require_as_shown(self._workspace, memory, approved=reference.flag("approved"))
        if live and memory.state is not State.LIVE:
            raise Refused(f"{named(memory)} is {memory.state} now, so nothing was done. Bring it back first.")
        return memory

    def _replaced(self) -> Memory | None:
        return self._shown("replaces") if self._asked.has("replaces") else None

    def _other(self, memory: Memory) -> Memory:
        other = self._shown("other")
        if other.id == memory.id:
            raise BadInput("A pair is two different memories.")
        return other

    def _proposal(self, memory: Memory) -> Proposal:
        reference = self._asked.part("proposal")
        proposal = self._request.store.proposals.get(reference.number("id"))
        if proposal is None or proposal.memory_id != memory.id:
            raise Refused(f"That change to {named(memory)} no longer waits.")
        require_digest(reference, (proposal.content or memory).digest, f"The change to {named(memory)}")
        return proposal

    def _held(self) -> Held:
        reference = self._asked.part("held")
        held = self._request.store.quarantine.get(reference.text("id"))
        if not held.payload:
            raise Refused(f"That write was already {held.status}.")
        require_digest(reference, payload_hash(held.payload), "The held write")
        return held

    def _scope(self) -> Scope:
        """Return the scope that `project` names: `global`, a project's id, or `.` for the page's folder."""
        project = self._asked.text("project")
        if project in (previews.EVERY_PROJECT, "."):
            return destination(self._workspace, everywhere=project != ".")
        return self._workspace.named_project(project).id


def require_digest(reference: Arguments, digest: str, what: str) -> None:
    """Raise Changed unless the page showed *digest*. From here on, `review` sees to it that the text stays the same."""
    if reference.text("digest") != digest:
        raise Changed(what)


def _edited(form: Arguments, content: Content) -> Content:
    def restored(text: str) -> str:
        return unspell(text, content.text)

    lists: dict[str, Any] = {name: tuple(map(restored, form.texts(name))) for name in LIST_FIELDS if form.has(name)}
    title, body, kind = restored(form.text("title")), restored(form.text("body")), form.choice("kind", Kind)
    return replace(content, title=title, body=body, kind=kind, **lists)
