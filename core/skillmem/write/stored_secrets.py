"""Find secrets that an earlier release stored, and take them out of memories, history and what waits for review."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from skillmem.firewall.secret_names import MARK
from skillmem.firewall.secrets import scrub
from skillmem.memory import Content, Memory, State
from skillmem.store import Store
from skillmem.store.memories import EVERYTHING
from skillmem.store.quarantine import Held, HeldStatus, Route
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write import changes, erasing, save
from skillmem.write.author import Author
from skillmem.write.cleaning import Cleaner
from skillmem.write.save import Draft
from skillmem.write.screening import Screened
from skillmem.write.side_files import as_text


class Leak(NamedTuple):
    holder: Memory | Held
    lines: list[str]  #: each line with a secret, as it will read without it


def find(workspace: Workspace) -> list[Leak]:
    """The memories and held writes that hold a secret. An agent is told only of those that it can reach."""
    store = workspace.store
    scopes = workspace.scopes() if workspace.for_agent else None
    leaks = []
    for memory in list(store.memories.select(EVERYTHING._replace(scopes=scopes))):
        earlier = [version.content for version in store.memories.history(memory)] if memory.version > 1 else []
        proposed = [proposal.content for proposal in store.proposals.waiting(memory) if proposal.content]
        leaks.append(Leak(memory, [line for each in (memory, *earlier, *proposed) for line in _lines(store, each)]))
    for held in store.quarantine.entries():
        if held.route is Route.STORE and (scopes is None or held.scope in scopes):
            leaks.append(Leak(held, list(_lines(store, Draft.decode(held.payload).content))))
    return [leak._replace(lines=list(dict.fromkeys(leak.lines))) for leak in leaks if leak.lines]


def remove(workspace: Workspace, leaks: list[Leak], owner: Owner) -> bool:
    """Take the secrets out for good. Returns False as `erasing.wipe` does.

    What this machine's key approved is signed again. The owner may never have read what another key approved.
    """
    workspace.require_writable()
    store, signer = workspace.store, owner.signer(workspace.approvals.keys)
    with store.transaction():
        for holder, _ in leaks:
            if isinstance(holder, Held):
                draft = Draft.decode(holder.payload)
                store.quarantine.settle(holder, HeldStatus.DROPPED)
                save.hold(workspace, draft._replace(content=_cleaned(workspace, draft.content)), list(holder.findings))
                continue
            memory = changes.reload_unchanged(workspace, holder)
            ours = workspace.approved(memory) and not workspace.approver(memory)
            if (rewritten := _rewrite(workspace, memory, owner)) and ours:
                workspace.approvals.grant(rewritten, signer, owner.route)
    return erasing.wipe(store)


def _rewrite(workspace: Workspace, memory: Memory, owner: Owner) -> Memory | None:
    """Clean all that belongs to *memory*. Returns the memory if its present text had to change."""
    store = workspace.store
    for version in store.memories.history(memory):
        store.memories.rewrite_version(memory, version.number, _cleaned(workspace, version.content))
    for proposal in store.proposals.waiting(memory):
        if proposal.content and (content := _cleaned(workspace, proposal.content)) != proposal.content:
            store.proposals.remove(proposal)
            changes.propose(workspace, memory, proposal.change, content, proposal.provenance, proposal.reason)
    if (content := _cleaned(workspace, memory)) == memory.content:
        return None
    author = Author.of(owner).reusing(memory.provenance)
    draft = Draft(content, memory.provenance, "")
    new = save.admit(workspace, draft, author, Screened(), updated_at=memory.updated_at, keep_history=False).memory
    if new and memory.state is not State.LIVE:
        successor = store.memories.get(memory.superseded_by) if memory.superseded_by else None
        changes.deactivate(workspace, new, memory.state, Author.of(owner).provenance, successor)
    return new


def _cleaned(workspace: Workspace, content: Content) -> Content:
    if not any(_lines(workspace.store, content)):
        return content.content
    cleaner, stored = Cleaner(), workspace.store.memories.side_file
    side_files = {name: stored(sha256) or b"" for name, sha256 in content.attachments}
    cleaned = cleaner.content(replace(content.content, slug="unchanged"), side_files)
    save.store_side_files(workspace, cleaner)
    return replace(cleaned, slug=content.slug)


def _lines(store: Store, content: Content) -> Iterator[str]:
    side_files = (as_text(store.memories.side_file(sha256) or b"") for _, sha256 in content.attachments)
    for text in (content.title, content.body, *content.tags, *content.topics, *filter(None, side_files)):
        if (scrubbed := scrub(text)).removed:
            before = set(text.split("\n"))
            yield from (line.strip() for line in scrubbed.text.split("\n") if MARK in line and line not in before)
