"""Approval in the chat: the person is shown a rule and a one-time code, on a channel that the model never sees."""

import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from skillmem.errors import Refused
from skillmem.memory import RULES, Memory, Origin, Provenance, SourceKind
from skillmem.store.activity import Activity
from skillmem.store.memories import Selection
from skillmem.store.offers import OfferCodes
from skillmem.store.proposals import Proposal
from skillmem.trust.frame import safe_slug
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write.outcome import Outcome, Written

_LETTERS, _DIGITS = "ACDEFGHJKLMNPQRTUVWXYZ", "23456789"
#: Letters and digits alternate, so that no word or number that a person might approve reads as a code.
_CODE = r"(?i)\b(?:[a-z]\d){3}\b"
_VERB = r"(?:approve|одобряю)"
_ANSWER = rf"(?i)\s*`?{_VERB}(?:(?:[\s,;&`]|\band\b|\bи\b|{_VERB})+(?:[a-z]\d){{3}})+`?[.!]?\s*"
MAX_ANSWER_CHARS = 200
MAX_GUESSES = 3
#: How long a code holds, and how long ago a rule that names its conversation may have been saved.
VALID_SECONDS = 12 * 3_600
#: How long ago a rule that names no conversation may have been saved.
RECENT_SECONDS = 3_600
_CLOCK_DRIFT_SECONDS = 300
#: A client cuts a long notice, and the owner must see all that they approve.
MAX_NOTICE_CHARS = 3_000
MAX_OFFERS_AT_ONCE = 3
_USE_REVIEW = "Run `skillmem review` in a terminal of your own."


class Offer(NamedTuple):
    """A rule, or a change to a memory, as the person is shown it."""

    memory: Memory
    proposal: Proposal | None
    text: str
    nearest: list[Memory]  #: the rules in force that it may replace. `text` shows them, numbered from 1


def offer_for(workspace: Workspace, written: Written) -> Offer | None:
    """Return what to ask the person after a write. None if there is nothing that the chat can approve."""
    memory, proposals = written.memory, workspace.store.proposals.waiting()
    if memory is None or workspace.approvals.keys.locked:
        return None
    if written.outcome is Outcome.PROPOSED:
        edits = [each for each in proposals if each.memory_id == memory.id and each.content]
        return _prepare(workspace, memory, edits[-1]) if edits else None
    for proposal in proposals:
        if proposal.content == memory.content and (target := workspace.store.memories.get(proposal.memory_id)):
            return _prepare(workspace, target, proposal)
    return _prepare(workspace, memory, None) if memory.kind in RULES and not workspace.approved(memory) else None


def accept(workspace: Workspace, offer: Offer, owner: Owner, replaces: Memory | None = None) -> str:
    """Approve *offer*, in place of the rule *replaces* if that is given. Return the receipt for the person."""
    from skillmem.review import decisions, replacing, rule_budget

    memory = offer.memory
    if offer.proposal:
        changed = decisions.accept(workspace, offer.proposal, memory, owner)
        receipt = f"The change to {memory.slug} is approved and made."
    else:
        replacing.approve(workspace, changed := memory, owner, replaces)
        receipt = f"{memory.slug} is approved{f', in place of {replaces.slug}' if replaces else ''}."
    return f"{receipt} {rule_budget.warning(workspace, changed)}".rstrip()


def offer(workspace: Workspace, activity: Activity, agent: str, conversation: str, *, attended: bool) -> list[str]:
    """Return a notice for each rule or change from this conversation that the person has not been shown."""
    codes, notices = OfferCodes(activity, conversation), list[str]()
    for memory, proposal in _waiting(workspace, codes, agent, conversation):
        if codes.was_offered(_binding(memory, proposal)):
            continue
        shown = _prepare(workspace, memory, proposal)
        if shown and attended and not workspace.approvals.keys.locked:
            how = [f"To approve it, send this as a message of its own: approve {_issue(workspace, codes, shown, None)}"]
            for number, rule in enumerate(shown.nearest, 1):
                how.append(f"To approve it in place of rule {number}: approve {_issue(workspace, codes, shown, rule)}")
        else:
            codes.add(_binding(memory, proposal), memory.id, proposal and proposal.id, "", workspace.store.now())
            twins = [scope for scope in workspace.scopes() if workspace.store.memories.find(scope, memory.slug)]
            command = "review" if proposal or len(twins) > 1 else f"trust {safe_slug(memory.slug)}"
            how = [f"To approve it, run `skillmem {command}` in a terminal of your own."]
        if proposal:
            what = "a change waits for you"
        elif memory.provenance.source_kind is SourceKind.INSTRUCTION:
            what = "you said this, and it could be a rule"
        else:
            what = "the agent saved a rule, unapproved so far"
        text = shown.text if shown else f"{safe_slug(memory.slug)} (too long to show here)"
        notices.append("\n".join([f"skillmem: {what}.", text, *how]))
        if len(notices) == MAX_OFFERS_AT_ONCE:
            break
    return notices


def code_in(prompt: str) -> str | None:
    """Return the codes in *prompt*, with spaces between them, if it is an approval and nothing else."""
    if len(prompt) > MAX_ANSWER_CHARS or not re.fullmatch(_ANSWER, prompt):
        return None
    return " ".join(dict.fromkeys(re.findall(_CODE, prompt.upper())))


def lapse(activity: Activity, conversation: str, prompt: str = "") -> None:
    """Cancel the codes in a *prompt* that the model is about to read. Their offers are then made again."""
    codes = OfferCodes(activity, conversation)
    if codes.any_open():
        codes.cancel([_hash(code.upper()) for code in re.findall(_CODE, prompt)])


def redeem(workspace: Workspace, activity: Activity, conversation: str, code: str, *, attended: bool) -> str:
    """Approve what each of the codes in *code* was shown with, and say so. Raise Refused if none works."""
    if not attended:
        raise Refused(f"A code works only with a person at the conversation. {_USE_REVIEW}")
    codes, receipts, errors = OfferCodes(activity, conversation), list[str](), list[str]()
    for each in code.split():
        try:
            receipts.append(_redeem(workspace, codes, each))
        except Refused as error:
            errors.append(f"{each}: {error}")
    if not receipts:
        raise Refused(" ".join(errors))
    return " ".join([*receipts, *errors])


def _redeem(workspace: Workspace, codes: OfferCodes, code: str) -> str:
    store = workspace.store
    # A code that is out of date is spent too, so that setting the clock does not bring it back.
    row = codes.spend(_hash(code), MAX_GUESSES)
    if row is None or not _within(row.at, store.now(), VALID_SECONDS):
        codes.count_guess()
        raise Refused(f"That code is wrong, used or out of date. {_USE_REVIEW}")
    memory = store.memories.get(row.memory_id)
    proposal = store.proposals.get(row.proposal_id) if row.proposal_id else None
    _, replacing, replaced_id = row.binding.partition(" replaces ")
    replaces = store.memories.get(int(replaced_id.split()[0])) if replacing else None
    if memory is None or _binding(memory, proposal, replaces) != row.binding:
        raise Refused(f"The text changed after you were shown it. {_USE_REVIEW}")
    return accept(workspace, Offer(memory, proposal, "", []), Owner("chat"), replaces)


def _prepare(workspace: Workspace, memory: Memory, proposal: Proposal | None) -> Offer | None:
    """Return None if it is too long. A hook has no time to scan and compare texts that it could not show."""
    shown = proposal.content if proposal and proposal.content else memory
    if len(shown.body) > MAX_NOTICE_CHARS or len(memory.body) > 2 * MAX_NOTICE_CHARS:
        return None
    from skillmem.review import preview, replacing

    text = preview.proposal(workspace, proposal, memory) if proposal else preview.memory(workspace, memory)
    if len(text) > MAX_NOTICE_CHARS:
        return None
    near = [] if proposal else replacing.nearest_rules(workspace, memory)
    text = "\n".join(filter(None, (text, preview.nearest(memory, near))))
    return Offer(memory, proposal, text, [rule for rule in near if replacing.may_replace(memory, rule)])


def _issue(workspace: Workspace, codes: OfferCodes, shown: Offer, replaces: Memory | None) -> str:
    from secrets import choice

    code = "".join(choice(_LETTERS) + choice(_DIGITS) for _ in range(3))
    memory, proposal = shown.memory, shown.proposal
    binding = _binding(memory, proposal, replaces)
    codes.add(binding, memory.id, proposal and proposal.id, _hash(code), workspace.store.now())
    return code


def _waiting(
    workspace: Workspace, codes: OfferCodes, agent: str, conversation: str
) -> Iterator[tuple[Memory, Proposal | None]]:
    """Yield the unapproved rules and the proposals that belong in this conversation."""
    store, scopes = workspace.store, workspace.scopes()

    def from_here(source: Provenance, at: int) -> bool:
        if source.origin is not Origin.AGENT or source.source:
            return False
        if source.conversation:
            return source.conversation == conversation and _within(at, store.now(), VALID_SECONDS)
        return source.agent == agent and _within(at, store.now(), RECENT_SECONDS)

    def was_captured(rule: Memory) -> bool:
        """Capture may find a rule after its conversation has ended, so it is offered once in any."""
        if (rule.provenance.origin, rule.provenance.source_kind) != (Origin.DERIVED, SourceKind.INSTRUCTION):
            return False
        return _within(rule.updated_at, store.now(), 2 * VALID_SECONDS) and not codes.was_offered_anywhere(rule.digest)

    proposals = store.proposals.waiting()
    for rule in list(store.memories.select(Selection(scopes, RULES, unexpired_at=store.now()), limit=20)):
        # A rule that is to supersede another is offered once, as that change.
        successor = any(proposal.content == rule.content for proposal in proposals)
        wanted = from_here(rule.provenance, rule.updated_at) or was_captured(rule)
        if wanted and not successor and not workspace.approved(rule):
            yield rule, None
    for proposal in proposals:
        target = store.memories.get(proposal.memory_id) if from_here(proposal.provenance, proposal.created_at) else None
        if target and target.scope in scopes:
            yield target, proposal


def _within(at: int, now: int, seconds: int) -> bool:
    """Return whether *at* is in the last *seconds*. A future time is not, but for a small correction of the clock."""
    return -_CLOCK_DRIFT_SECONDS <= now - at < seconds


def _binding(memory: Memory, proposal: Proposal | None, replaces: Memory | None = None) -> str:
    """Return all that a code decides, as one value."""
    if replaces:
        return f"{memory.digest} replaces {replaces.id} {replaces.digest} {replaces.state}"
    if proposal is None:
        return memory.digest
    return f"{memory.digest} {proposal.id} {proposal.change} {proposal.content.digest if proposal.content else ''}"


def _hash(code: str) -> str:
    return hashlib.sha256(code.encode()).hexdigest()
