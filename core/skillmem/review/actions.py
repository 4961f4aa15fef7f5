"""What the owner can do in `review` and on the web page: each action, its message, and what to offer next."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from skillmem.errors import BadInput, Refused
from skillmem.memory import GLOBAL, Content, Memory, Scope, State
from skillmem.review import decisions, replacing
from skillmem.store.proposals import Proposal, ProposalKind
from skillmem.store.quarantine import Held
from skillmem.trust.escaping import visible
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write import changes, host_allowlist, renaming, save, undo
from skillmem.write.author import Author
from skillmem.write.cleaning import Cleaner, expiry
from skillmem.write.outcome import Outcome, Written
from skillmem.write.rules import draft_rule
from skillmem.write.undo import Snapshot

MAX_TITLE_CHARS = 70


class ActionResult(NamedTuple):
    message: str
    ok: bool = True
    offer: Memory | None = None  #: an unapproved text that the owner should be asked to approve
    undo: Snapshot | None = None
    approved: Memory | None = None  #: for `rule_budget.warning`, which is too slow to run for each of many


class Changed(Refused):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} changed after you read it, so nothing was done. Look at it again.")


def named(content: Content | None) -> str:
    """Return the title of *content* in quotes, for a message to the owner."""
    if content is None:
        return "the held call"
    title = " ".join(content.title.split()).removesuffix(".")
    return f"“{visible(title if len(title) <= MAX_TITLE_CHARS else title[:MAX_TITLE_CHARS].rstrip() + '…')}”"


def require_as_shown(workspace: Workspace, shown: Memory, *, approved: bool) -> None:
    """Raise Changed if the text, the state or the approval of *shown* is not what the owner saw."""
    now = workspace.store.memories.get(shown.id)
    if now is None or (now.digest, now.state, workspace.approved(now)) != (shown.digest, shown.state, approved):
        raise Changed(named(shown))


class OwnerActions:
    def __init__(self, workspace: Workspace, owner: Owner) -> None:
        self._workspace, self._owner, self._author = workspace, owner, Author.of(owner)

    def approve(self, memory: Memory, replaces: Memory | None = None) -> ActionResult:
        if replaces and (replaces.id == memory.id or not replacing.may_replace(memory, replaces)):
            raise BadInput(f"{named(memory)} cannot replace {named(replaces)}.")
        replacing.approve(self._workspace, memory, self._owner, replaces)
        instead = f", in place of {named(replaces)}" if replaces else ""
        return ActionResult(f"Approved {named(memory)}{instead}.", approved=memory)

    def withdraw_approval(self, memory: Memory) -> ActionResult:
        decisions.untrust(self._workspace, memory, self._owner)
        return ActionResult(f"{named(memory)} is no longer approved.")

    def reject(self, memory: Memory) -> ActionResult:
        before = undo.snapshot(self._workspace, memory)
        decisions.reject(self._workspace, memory, self._owner)
        return ActionResult(f"Rejected {named(memory)}.", undo=before)

    def retire(self, memory: Memory) -> ActionResult:
        before = undo.snapshot(self._workspace, memory)
        changes.retire(self._workspace, memory, self._author)
        return ActionResult(f"Retired {named(memory)}.", undo=before)

    def undo(self, before: Snapshot) -> ActionResult:
        """Take back a rejection, a retirement or a drop. An approval that it ended is given again."""
        if before.approved:
            self._unlock_key()
        with self._workspace.store.transaction():
            memory = undo.restore(self._workspace, before, self._owner)
            if memory and before.approved:
                decisions.approve(self._workspace, memory, self._owner)
        if memory:
            return ActionResult(f"{named(memory)} is back{', and approved' * before.approved}.")
        return ActionResult("It waits for you again.")

    def bring_back(self, memory: Memory) -> ActionResult:
        if memory.state is State.LIVE:
            raise Changed(named(memory))
        written = save.revert(self._workspace, memory, self._author)
        return self._written(written, "Brought back", offer=written.ended_approval)

    def pin(self, memory: Memory, *, pinned: bool) -> ActionResult:
        changes.pin(self._workspace, memory, self._author, pinned)
        return ActionResult(f"{'Pinned' if pinned else 'Unpinned'} {named(memory)}.")

    def unarchive(self, memory: Memory) -> ActionResult:
        decisions.keep(self._workspace, memory, self._owner)
        return ActionResult(f"{named(memory)} is back in recall.")

    def move(self, memory: Memory, scope: Scope) -> ActionResult:
        """Move *memory* to *scope*. If it was approved, it is approved there."""
        approved = self._workspace.approved(memory)
        moved = changes.move(self._workspace, memory, scope, self._author)
        where = "every project" if scope == GLOBAL else visible(self._workspace.project_name(scope))
        message = f"{named(moved)} now applies to {where}."
        if not approved:
            return ActionResult(message)
        decisions.approve(self._workspace, moved, self._owner)
        return ActionResult(message, approved=moved)

    def renew(self, memory: Memory, days: int | None) -> ActionResult:
        """Let *memory* expire in *days*, or never. If it was approved, it stays so."""
        approved = self._workspace.approved(memory)
        content = replace(memory.content, expires_at=expiry(days, self._workspace.store.now()))
        written = save.save(self._workspace, content, self._author, reason="renewed")
        return self._written(written, "Renewed", offer=False, approve=approved)

    def add_rule(self, text: str, scope: Scope, **patterns: tuple[str, ...]) -> ActionResult:
        """Save and approve a rule. If it is near another, or lost a secret, the approval is only offered."""
        cleaner = Cleaner()
        rule = draft_rule(self._workspace, text, scope, cleaner, **patterns)
        written = save.save(self._workspace, rule, self._author)._replace(removed=cleaner.removed)
        as_typed = written.memory is not None and written.memory.content == rule
        return self._written(written, "Saved", approve=as_typed and not replacing.nearest_rules(self._workspace, rule))

    def edit(self, memory: Memory, content: Content, reason: str, proposal: Proposal | None = None) -> ActionResult:
        """Save *content* in place of *memory*, and of the *proposal* that it was edited from."""
        author = self._author
        if proposal and proposal.change is not ProposalKind.EDIT:
            raise BadInput("Only a proposed text can be edited.")
        if proposal and (new := proposal.content) and (new.title, new.body) == (content.title, content.body):
            author = author.reusing(proposal.provenance)
        with self._workspace.store.transaction():
            changes.reload_unchanged(self._workspace, memory)
            written = save.save(self._workspace, content, author, reason=reason)
            if proposal and written.memory:
                if author.actor:  # its wording was kept, so it must not count as rejected
                    changes.drop_proposal(self._workspace, proposal)
                else:
                    decisions.decline(self._workspace, proposal, self._owner)
        return self._written(written, "Saved")

    def accept(self, proposal: Proposal, memory: Memory) -> ActionResult:
        new = decisions.accept(self._workspace, proposal, memory, self._owner)
        return ActionResult(f"Accepted the change to {named(memory)}.", approved=new)

    def decline(self, proposal: Proposal, memory: Memory) -> ActionResult:
        """Reject *proposal*. A replacement is saved as a memory of its own, so that is rejected too."""
        with self._workspace.store.transaction():
            new = decisions.replacement(self._workspace, proposal)
            before = undo.snapshot(self._workspace, new, proposal)
            decisions.decline(self._workspace, proposal, self._owner)
            if new:
                decisions.reject(self._workspace, new, self._owner)
        what = f"{named(new)}, the replacement for" if new else "the change to"
        return ActionResult(f"Rejected {what} {named(memory)}.", undo=before)

    def keep_proposed_too(self, proposal: Proposal) -> ActionResult:
        """Keep a proposed text beside the memory that it would have replaced."""
        if not decisions.can_keep_both(proposal):
            raise BadInput("This change can only be accepted or rejected.")
        if proposal.change is ProposalKind.EDIT:
            return self._written(renaming.keep_both(self._workspace, proposal, self._owner), "Also kept")
        decisions.decline(self._workspace, proposal, self._owner)
        return ActionResult("Kept both.", offer=decisions.replacement(self._workspace, proposal))

    def keep_both(self, one: Memory, other: Memory) -> ActionResult:
        decisions.keep_both(self._workspace, one, other, self._owner)
        return ActionResult("Kept both.")

    def prefer(self, kept: Memory, dropped: Memory) -> ActionResult:
        """Let *kept* supersede *dropped*. If that ends the only approval of the two, a new one is offered."""
        lost = self._workspace.approved(dropped) and not self._workspace.approved(kept)
        decisions.prefer(self._workspace, kept, dropped, self._owner)
        message = f"Kept {named(kept)}." + " It is not approved, so neither of the two is in force now." * lost
        return ActionResult(message, offer=kept if lost else None)

    def merge(self, kept: Memory, other: Memory, content: Content, *, approve: bool) -> ActionResult:
        """Replace two memories by *content*, which the owner has read."""
        if approve:
            self._unlock_key()
        written = decisions.merge(self._workspace, kept, other, self._owner, content)
        return self._written(written._replace(notes=()), "Merged the two as", offer=approve, approve=approve)

    def release(
        self, held: Held, displaced: Iterable[str], *, approve: bool = False, replaces: Memory | None = None
    ) -> ActionResult:
        """Save a held write. *displaced* are the digests of the memories that the owner was told it would replace."""
        workspace, draft = self._workspace, decisions.held_draft(held)
        if approve:
            self._unlock_key()
        with workspace.store.transaction():
            targets = decisions.displaced(workspace, draft) if draft else []
            if [each.digest for each in targets] != list(displaced):
                raise Changed("The memory that it would replace")
            written = decisions.release(workspace, held.id, self._owner)
            assert draft
            assert written.memory
            if not approve:
                waits = written.outcome is Outcome.PROPOSED
                outcome = "now waits as a change to an approved memory" if waits else "is saved, unapproved"
                return ActionResult(f"{named(draft.content)} {outcome}.")
            memory = written.memory
            for target in targets:  # against an approved memory, a release only proposes
                for proposal in workspace.store.proposals.waiting(target):
                    if proposal.content == draft.content:
                        memory = decisions.accept(workspace, proposal, target, self._owner) or memory
            if memory.digest != draft.content.digest:
                raise Changed(named(memory))
            return self.approve(memory, replaces if replaces not in targets else None)

    def allow_host(self, held: Held, host: str) -> ActionResult:
        """Let texts name *host*, one of those that *held* names. The write itself stays held."""
        if host not in decisions.hosts_to_allow(self._workspace, held):
            raise BadInput("This write was not held for that host, or the host is allowed already.")
        allowed = visible(host_allowlist.allow_host(self._workspace, host, self._owner))
        return ActionResult(f"Allowed {allowed}. `skillmem quarantine allow {allowed} --remove` takes that back.")

    def drop(self, held: Held) -> ActionResult:
        before, draft = undo.snapshot(self._workspace, held=held), decisions.held_draft(held)
        decisions.drop(self._workspace, held.id, self._owner)
        return ActionResult(f"Dropped {named(draft and draft.content)}.", undo=before)

    def _unlock_key(self) -> None:
        """Ask for the passphrase before anything is changed."""
        self._owner.signer(self._workspace.approvals.keys)

    def _written(self, written: Written, verb: str, *, offer: bool = True, approve: bool = False) -> ActionResult:
        """Report a write. A text that lost a secret is not what the owner read, so it is never approved unasked."""
        memory = written.memory
        if written.held:
            advice = "It waits with the held writes, where you can release it."
            return ActionResult(f"The firewall held this text, so it is not saved yet. {advice}", ok=False)
        if memory is None:
            return ActionResult(written.message, ok=False)
        repeat = written.outcome is Outcome.REPEAT
        sentences = [f"{named(memory)} already says this." if repeat else f"{verb} {named(memory)}.", *written.notes]
        if written.removed:
            sentences.append(f"Secrets were removed: {', '.join(written.removed)}.")
        message = " ".join(sentences)
        if approve and not written.removed and not repeat:
            decisions.approve(self._workspace, memory, self._owner)
            return ActionResult(f"{message} It is approved.", approved=memory)
        asks = (offer or approve) and not self._workspace.approved(memory)
        return ActionResult(message, offer=memory if asks else None)
