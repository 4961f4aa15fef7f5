"""The one way in: limits, secrets, the firewall, look-alikes, and then the store and its journal."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from skillmem.errors import BadInput, Refused
from skillmem.lifecycle import evidence
from skillmem.memory import GLOBAL, Content, Memory, Origin, Provenance, Scope, State
from skillmem.recall import index
from skillmem.store.journal import subject_of
from skillmem.store.memories import wording_of
from skillmem.store.proposals import ProposalKind
from skillmem.store.quarantine import Route
from skillmem.workspace import Workspace
from skillmem.write import duplicates
from skillmem.write.author import Author
from skillmem.write.changes import propose, retire
from skillmem.write.cleaning import Cleaner
from skillmem.write.outcome import Outcome, Written
from skillmem.write.screening import Screened, judged, screen


class Conflict(Refused):
    def __init__(self, slug: str) -> None:
        super().__init__(f"{slug} exists with another text. To change it, give a reason (mem_update, or --reason).")


class Draft(NamedTuple):
    """A text on its way in, as it is kept while held."""

    content: Content
    provenance: Provenance
    reason: str | None = None
    supersedes: int | None = None

    def encode(self) -> str:
        parts = {"content": self.content.as_json(), "provenance": self.provenance.as_json()}
        return json.dumps(self._asdict() | parts, ensure_ascii=False)

    @classmethod
    def decode(cls, payload: str) -> "Draft":
        parts = json.loads(payload)
        content, provenance = Content.from_json(parts["content"]), Provenance.from_json(parts["provenance"])
        return cls(content, provenance, parts["reason"], parts["supersedes"])


class Prepared(NamedTuple):
    content: Content
    provenance: Provenance
    cleaner: Cleaner  #: with the side files, and the kinds of secret that were removed
    screened: Screened


def destination(workspace: Workspace, *, project: str | None = None, everywhere: bool = False) -> Scope:
    """The scope that a writer asks for: by default the folder's project."""
    if project and everywhere:
        raise BadInput("A memory is global or belongs to one project. Choose one.")
    if everywhere:
        return GLOBAL
    if not project and workspace.folder is None:
        raise BadInput(
            "The working folder no longer exists, so its project is unknown. Go to another, or name a scope."
        )
    if not project or workspace.is_here(project):
        return workspace.own_scope()
    if workspace.for_agent:
        raise Refused("An agent writes to its own project or to the global memories, and to no others.")
    workspace.require_writable()
    if not (name := Cleaner().line("project", project)):
        raise BadInput("The project's name is empty.")
    with workspace.store.transaction():
        return workspace.store.projects.ensure_named(name).id


def revised(workspace: Workspace, old: Memory | None, new: Content, given: Mapping[str, Any]) -> Content:
    """*new* with those fields of *given* that are set. As a change to *old*, it keeps its scope and the rest."""
    if old:
        expiry = old.expires_at if old.current(workspace.store.now()) else None
        new = replace(old.content, title=new.title, body=new.body, expires_at=expiry)
    return replace(new, **{name: value for name, value in given.items() if value is not None})


def save(
    workspace: Workspace,
    content: Content,
    author: Author,
    *,
    reason: str | None = None,
    supersedes: Memory | None = None,
    side_files: Mapping[str, bytes] | None = None,
    compare: bool = True,
    created_at: int | None = None,
    revive: bool = False,
) -> Written:
    """Save *content*: `prepare`, then `commit`. It never approves anything."""
    prepared = prepare(content, author, side_files)
    return commit(
        workspace,
        prepared,
        author,
        reason=reason,
        supersedes=supersedes,
        compare=compare,
        created_at=created_at,
        revive=revive,
    )


def prepare(content: Content, author: Author, side_files: Mapping[str, bytes] | None = None) -> Prepared:
    """Clean and scan *content*. This is the slow half and needs no store, so an import does it outside the lock.

    *side_files*, by relative name, replace the attachments that *content* lists.
    """
    cleaner = Cleaner()
    content, provenance = cleaner.content(content, side_files), cleaner.provenance(author.provenance)
    return Prepared(content, provenance, cleaner, screen(content, cleaner.side_files, author))


def commit(
    workspace: Workspace,
    prepared: Prepared,
    author: Author,
    *,
    reason: str | None = None,
    supersedes: Memory | None = None,
    compare: bool = True,
    created_at: int | None = None,
    revive: bool = False,
) -> Written:
    """Store or hold what was prepared. A live memory of that name is changed only if a *reason* is given.

    *compare* looks for repeats and look-alikes, which imports skip. An import or a recap does not bring back a text
    that was removed, unless it knows better and says *revive*.
    """
    workspace.require_writable()
    content, provenance, cleaner, screened = prepared
    content, notes = _contained(workspace, content, author)
    reason = None if reason is None else cleaner.line("reason", reason)
    draft = Draft(content, provenance, reason, supersedes.id if supersedes else None)
    if screened.hold and workspace.settings.firewall_judge:
        screened = judged(workspace, content, screened)
    with workspace.store.transaction():
        written = _skip_reason(workspace, draft, author, compare=compare, revive=revive)
        if written is None:
            for data in cleaner.side_files.values():
                workspace.store.memories.add_side_file(data)
            written = (
                hold(workspace, draft, screened.labels, judge=screened.verdict)
                if screened.hold
                else admit(workspace, draft, author, screened, created_at=created_at)
            )
        if compare and written.memory and written.outcome in (Outcome.CREATED, Outcome.CHANGED):
            written = written._replace(look_alikes=duplicates.record(workspace, written.memory, unless=supersedes))
    here = workspace.is_own(content.scope)
    return written._replace(removed=cleaner.removed, notes=(*notes, *written.notes), here=here)


def hold(workspace: Workspace, draft: Draft, findings: list[str], **detail: object) -> Written:
    """Put *draft* in quarantine, inside a transaction."""
    content, origin = draft.content, draft.provenance.origin
    held = workspace.store.quarantine.hold(
        Route.STORE, content.scope, origin, draft.encode(), findings, memory=subject_of(content), **detail
    )
    return Written(Outcome.HELD, content.slug, held=held)


def admit(
    workspace: Workspace, draft: Draft, author: Author, screened: Screened, *, created_at: int | None = None
) -> Written:
    """Store a cleaned *draft* that the firewall passed or the owner released, inside a transaction."""
    store, (content, provenance, reason, supersedes) = workspace.store, draft
    old = store.memories.find(content.scope, content.slug)
    if old and old.state is State.LIVE and old.digest == content.digest:
        written = Written(Outcome.UNCHANGED, content.slug, old)
    elif old and not author.owner and workspace.approved(old):
        propose(workspace, old, ProposalKind.EDIT, content, provenance, reason or "")
        return Written(Outcome.PROPOSED, content.slug, old)
    else:
        if old:
            workspace.approvals.withdraw(old)
            memory = store.memories.replace(old, content, provenance, reason or "")
            store.proposals.follow(old, memory)
        else:
            memory = store.memories.insert(content, provenance, created_at=created_at)
        index.update(store, memory)
        evidence.note_clock(store, memory.scope)
        detail: dict[str, object] = {
            "findings": screened.labels,
            "firewall_fault": screened.fault,
            "judge": screened.verdict,
            "imported": author.importing,
        }
        store.journal.append("written", subject_of(memory), memory.digest, provenance.origin, **detail)
        written = Written(Outcome.CHANGED if old and old.state is State.LIVE else Outcome.CREATED, content.slug, memory)
    outdated = store.memories.get(supersedes) if supersedes else None
    if outdated and outdated.state is State.LIVE and written.memory and outdated.id != written.memory.id:
        if retire(workspace, outdated, author, reason or "", successor=written.memory):
            return written._replace(notes=(f"It supersedes {outdated.slug}.",))
        return written._replace(notes=(f"{outdated.slug} stays until the owner agrees.",))
    return written


def _contained(workspace: Workspace, content: Content, author: Author) -> tuple[Content, tuple[str, ...]]:
    """Keep a write within its writer's reach, and within an isolated project."""
    if workspace.for_agent and content.scope not in workspace.scopes():
        raise Refused("An agent writes to its own project or to the global memories, and to no others.")
    if workspace.for_agent and workspace.folder is None and workspace.settings.projects_isolated:
        raise Refused("The working folder no longer exists, and may have been isolated. Go to another.")
    if author.importing or not workspace.isolated() or content.scope == workspace.own_scope():
        return content, ()
    if content.scope != GLOBAL or workspace.store.memories.find(GLOBAL, content.slug):
        raise Refused("This project is isolated (projects.isolated), so nothing is written from it to another scope.")
    return replace(content, scope=workspace.own_scope()), ("The project is isolated, so it was not made global.",)


def _skip_reason(workspace: Workspace, draft: Draft, author: Author, *, compare: bool, revive: bool) -> Written | None:
    """The answer to a write that would change nothing, or bring back what was taken out."""
    store, content = workspace.store, draft.content
    old = store.memories.find(content.scope, content.slug)
    wording = wording_of(content)
    if old and old.state is State.LIVE:
        if old.digest == content.digest:
            return None if draft.supersedes else Written(Outcome.UNCHANGED, content.slug, old)
        renewal = replace(old.content, expires_at=content.expires_at) == content
        if draft.reason is None and old.current(store.now()) and not renewal:
            raise Conflict(content.slug)
    if not author.owner:
        mechanical = not revive and (author.importing or draft.provenance.origin is not Origin.AGENT)
        twins = list(store.memories.where("wording = ? AND +state != 'live'", [wording]))
        if any(twin.state is State.HELD or (mechanical and twin.scope == content.scope) for twin in twins):
            return Written(Outcome.DECLINED, content.slug)
        if store.memories.was_rejected(content):
            return Written(Outcome.DECLINED, content.slug)
    if compare and not draft.supersedes and not (old and old.state is State.LIVE):
        for twin in list(store.memories.where("wording = ? AND +scope = ?", [wording, content.scope])):
            if twin.current(store.now()) and _effect(twin) == _effect(content):
                return Written(Outcome.REPEAT, content.slug, twin)
    return None


def _effect(content: Content) -> tuple[object, ...]:
    """Return the fields that make two memories with the same words act differently."""
    return content.kind, content.files, content.deny, content.deny_edit
