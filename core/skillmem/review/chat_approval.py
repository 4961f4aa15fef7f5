"""Approval in the chat: the person is shown a rule and a one-time code, on a channel that the model never sees."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any

from skillmem.errors import Refused
from skillmem.memory import RULES, Memory, Origin, Provenance
from skillmem.store.activity import Activity
from skillmem.store.memories import Selection
from skillmem.store.proposals import Proposal
from skillmem.trust.frame import safe_slug
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace

_LETTERS, _DIGITS = "ACDEFGHJKLMNPQRTUVWXYZ", "23456789"
#: Letters and digits alternate, so that no word or number that a person might approve reads as a code.
_ANSWER = re.compile(r"\s*`?(?:approve|одобряю)\s+((?:[a-z]\d){3})`?[.!]?\s*", re.IGNORECASE)
GUESSES = 3
#: Seconds: how long ago a rule may have been saved to be offered, and how long its code holds.
RECENT, VALID = 3_600, 12 * 3_600
#: A client cuts a long notice, and the owner must see all that they approve.
MAX_NOTICE_CHARS = 3_000
MOST_AT_ONCE = 3
_DRIFT = 300


def code_in(prompt: str) -> str | None:
    found = _ANSWER.fullmatch(prompt) if len(prompt) < 100 else None
    return found[1].upper() if found else None


def offer(workspace: Workspace, activity: Activity, agent: str, conversation: str, *, attended: bool) -> list[str]:
    """A notice for each rule or change that this conversation has saved, and that the person has not been shown."""
    notices: list[str] = []
    for memory, proposal in _saved(workspace, agent, conversation):
        key = (conversation, _binding(memory, proposal))
        if activity.db.execute("SELECT 1 FROM offers WHERE conversation = ? AND digest = ?", key).get:
            continue
        from secrets import choice

        text = _exhibit(workspace, memory, proposal)
        twins = [scope for scope in workspace.scopes() if workspace.store.memories.find(scope, memory.slug)]
        command = "skillmem review" if proposal or len(twins) > 1 else f"skillmem trust {safe_slug(memory.slug)}"
        code, how = "", f"To approve it, run `{command}` in a terminal of your own."
        if text is None:
            text = f"{safe_slug(memory.slug)} (too long to show here)"
        elif attended and not workspace.approvals.keys.locked:
            code = "".join(choice(_LETTERS) + choice(_DIGITS) for _ in range(3))
            how = f"To make it yours, send this as your whole next message: approve {code}"
        row = (*key, memory.id, proposal and proposal.id, code and _hash(code), 0, workspace.store.now())
        activity.db.execute("INSERT OR IGNORE INTO offers VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        what = "a change waits for you" if proposal else "the agent saved a rule, unapproved so far"
        notices.append(f"skillmem: {what}.\n{text}\n{how}")
        if len(notices) == MOST_AT_ONCE:
            break
    return notices


def _exhibit(workspace: Workspace, memory: Memory, proposal: Proposal | None) -> str | None:
    """None if it is too long. A hook has no time to scan and compare texts that it could not show anyway."""
    from skillmem.review import preview

    shown = proposal.content if proposal and proposal.content else memory
    if len(shown.body) > MAX_NOTICE_CHARS or len(memory.body) > 2 * MAX_NOTICE_CHARS:
        return None
    text = preview.proposal(workspace, proposal, memory) if proposal else preview.memory(workspace, memory)
    return text if len(text) <= MAX_NOTICE_CHARS else None


def lapse(activity: Activity, conversation: str) -> None:
    """Any other prompt ends the offer."""
    if activity.db.execute("SELECT 1 FROM offers WHERE conversation = ? AND code != ''", (conversation,)).get:
        activity.db.execute("UPDATE offers SET code = '' WHERE conversation = ?", (conversation,))


def redeem(workspace: Workspace, activity: Activity, conversation: str, code: str, *, attended: bool) -> str:
    """Approve what *code* was shown with, and say so."""
    from skillmem.review import decisions

    if not attended:
        raise Refused("A code works only with a person at the conversation. Run `skillmem review` in a terminal.")
    rows: list[Any] = activity.db.execute(
        """UPDATE offers SET code = '' WHERE conversation = ? AND code = ? AND guesses < ?
           RETURNING at, digest, memory_id, proposal_id""",
        (conversation, _hash(code), GUESSES),
    ).fetchall()
    # A code that is out of date is spent too, so that setting the clock does not bring it back.
    if not rows or not _within(rows[0][0], workspace.store.now(), VALID):
        activity.db.execute("UPDATE offers SET guesses = guesses + 1 WHERE conversation = ?", (conversation,))
        raise Refused("That code is wrong, used or out of date. Run `skillmem review` in a terminal of your own.")
    _, binding, memory_id, proposal_id = rows[0]
    memory = workspace.store.memories.get(memory_id)
    proposal = workspace.store.proposals.get(proposal_id) if proposal_id else None
    if memory is None or _binding(memory, proposal) != binding:
        raise Refused("The text changed after you were shown it. Run `skillmem review` in a terminal of your own.")
    if proposal:
        decisions.accept(workspace, proposal, memory, Owner("chat"))
        return f"The change to {memory.slug} is approved and made."
    decisions.approve(workspace, memory, Owner("chat"))
    return f"{memory.slug} is approved. From now on it opens each conversation as your rule."


def _saved(workspace: Workspace, agent: str, conversation: str) -> Iterator[tuple[Memory, Proposal | None]]:
    store, scopes = workspace.store, workspace.scopes()

    def from_here(source: Provenance, at: int) -> bool:
        if source.origin is not Origin.AGENT or source.source or not _within(at, store.now(), RECENT):
            return False
        return source.conversation == conversation if source.conversation else source.agent == agent

    proposals = store.proposals.waiting()
    for rule in list(store.memories.select(Selection(scopes, RULES), limit=20)):
        # A rule that is to supersede another is offered once, as that change.
        successor = any(proposal.content == rule.content for proposal in proposals)
        if from_here(rule.provenance, rule.updated_at) and not successor and not workspace.approved(rule):
            yield rule, None
    for proposal in proposals:
        target = store.memories.get(proposal.memory_id) if from_here(proposal.provenance, proposal.created_at) else None
        if target and target.scope in scopes:
            yield target, proposal


def _within(at: int, now: int, seconds: int) -> bool:
    """Whether *at* is in the last *seconds*. A time in the future is not, but for a small correction of the clock."""
    return -_DRIFT <= now - at < seconds


def _binding(memory: Memory, proposal: Proposal | None) -> str:
    """All that the person is shown, as one value."""
    if proposal is None:
        return memory.digest
    return f"{memory.digest} {proposal.id} {proposal.change} {proposal.content.digest if proposal.content else ''}"


def _hash(code: str) -> str:
    return hashlib.sha256(code.encode()).hexdigest()
