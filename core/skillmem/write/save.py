"""Save a text: check its limits, remove secrets, scan it, and then store, hold or propose it."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from skillmem.errors import BadInput, NotFound, Refused
from skillmem.lifecycle import evidence
from skillmem.memory import GLOBAL, LIST_FIELDS, Content, Memory, Origin, Provenance, Scope, State
from skillmem.recall import index
from skillmem.store.erasures import Erasures
from skillmem.store.journal import JournalEvent, subject_of
from skillmem.store.proposals import ProposalKind
from skillmem.store.quarantine import Route
from skillmem.trust.frame import PLACEHOLDER
from skillmem.workspace import Workspace
from skillmem.write import duplicates
from skillmem.write.author import Author
from skillmem.write.changes import propose, reload_unchanged, retire
from skillmem.write.cleaning import Cleaner
from skillmem.write.outcome import Outcome, Written
from skillmem.write.screening import Screened, in_context, reconsider, screen

_UNKNOWN_PROJECT = "The project is unknown: the working folder no longer exists, or the client did not name one"
_NAME_A_SCOPE = "Work in the project's folder, or save it for every project: scope global."


class Conflict(Refused):
    def __init__(self, slug: str) -> None:
        super().__init__(f"{slug} exists with another text. To change it, give a reason (mem_update, or --reason).")


class Draft(NamedTuple):
    """A cleaned write, in the form that the quarantine keeps."""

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
    """Return the scope that a writer asks for: by default the folder's project."""
    if project and everywhere:
        raise BadInput("A memory is global or belongs to one project. Choose one.")
    if everywhere:
        return GLOBAL
    if not project and workspace.folder is None:
        raise BadInput(f"{_UNKNOWN_PROJECT}. {_NAME_A_SCOPE}")
    if not project and workspace.for_agent and workspace.place is None:
        raise BadInput(f"This folder is in no project. {_NAME_A_SCOPE}")
    if not project or workspace.is_here(project):
        return workspace.own_scope()
    if workspace.for_agent:
        raise Refused("An agent writes to its own project or to the global memories, and to no others.")
    workspace.require_writable()
    if not (name := Cleaner().line("project", project)):
        raise BadInput("The project's name is empty.")
    with workspace.store.transaction():
        return workspace.store.projects.ensure_named(name).id


def upsert(
    workspace: Workspace,
    slug: str,
    fields: Mapping[str, Any],
    author: Author,
    *,
    scope: Scope,
    or_global: bool = True,
    reason: str | None = None,
    supersedes: Memory | None = None,
    compare: bool = True,
) -> Written:
    """Create the memory *slug* in *scope*, or with a *reason* change the one that has that name.

    *fields* are those of `Content`; one that is None is not given. With *or_global*, the memory to change may also
    be a global one.
    """
    scopes = list(dict.fromkeys([scope, GLOBAL] if or_global else [scope]))
    if reason is not None and (old := workspace.live(slug, scopes, strict=author.owner is not None)):
        return update(workspace, old, fields, author, reason, supersedes=supersedes, compare=compare)
    content = replace(Content(slug=slug, title="", body="", scope=scope), **_given(fields))
    return save(workspace, content, author, reason=reason, supersedes=supersedes, compare=compare)


def update(
    workspace: Workspace,
    old: Memory,
    fields: Mapping[str, Any],
    author: Author,
    reason: str,
    *,
    supersedes: Memory | None = None,
    compare: bool = True,
) -> Written:
    """Change those *fields* of *old* that are not None, and keep the rest. An expiry that has passed is dropped."""
    given = _given(fields)
    given.setdefault("expires_at", old.expires_at if old.current(workspace.store.now()) else None)
    if str(given.get("title")).strip() == PLACEHOLDER:
        # The writer sends back what it was shown of an unapproved memory, where the title and the lists are hidden.
        given = {name: value for name, value in given.items() if name != "title" and (value or name not in LIST_FIELDS)}
        added = given.keys() & set(LIST_FIELDS)
        given |= {name: (*getattr(old, name), *given[name]) for name in added}
    return save(workspace, replace(old.content, **given), author, reason=reason, supersedes=supersedes, compare=compare)


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in fields.items() if value is not None}
    return given | {name: tuple(given[name]) for name in LIST_FIELDS if name in given}


def revert(workspace: Workspace, memory: Memory, author: Author, number: int | None = None) -> Written:
    """Go back to version *number* of *memory*: by default undo its removal, or else its last change.

    The text keeps its origin, and an old approval does not come back.
    """
    texts = {each.number: (each.content, each.provenance) for each in workspace.store.memories.history(memory)}
    if memory.state is not State.LIVE:
        if workspace.for_agent:  # it may be the owner who removed it
            raise Refused("An agent cannot bring back a removed memory. Run this in a terminal of your own.")
        texts[memory.version] = memory.content, memory.provenance
    number = max(texts, default=0) if number is None else number
    if number not in texts or (workspace.for_agent and texts[number][0].scope != memory.scope):
        raise NotFound(f"{memory.slug} has no such earlier version. `skillmem cat --history` shows what it has.")
    content, provenance = texts[number]
    reason = "brought back" if number == memory.version else f"back to version {number}"
    written = save(workspace, replace(content, scope=memory.scope), author.reusing(provenance), reason=reason)
    if not author.owner or memory.state is State.LIVE or written.outcome is not Outcome.CREATED:
        return written
    with workspace.store.transaction():
        workspace.store.memories.unreject(content)
    entries = workspace.store.journal.entries(subject=subject_of(memory))
    approved = {entry.digest for entry in entries if entry.event == JournalEvent.APPROVED}
    return written._replace(ended_approval=content.digest in approved)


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
    updated_at: int | None = None,
    keep_history: bool = True,
    revive: bool = False,
) -> Written:
    """Save *content*: `prepare`, then `commit`. It never approves anything."""
    old = workspace.store.memories.find(content.scope, content.slug) if author.owner else None
    if old and not author.importing and not author.actor and _only_labels_differ(old, content):
        author = author.reusing(old.provenance)
    prepared = prepare(content, author, side_files)
    return commit(
        workspace,
        prepared,
        author,
        reason=reason,
        supersedes=supersedes,
        compare=compare,
        created_at=created_at,
        updated_at=updated_at,
        keep_history=keep_history,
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
    updated_at: int | None = None,
    keep_history: bool = True,
    revive: bool = False,
) -> Written:
    """Store or hold what was prepared. A live memory of that name is changed only if a *reason* is given.

    *compare* looks for repeats and look-alikes, which imports skip. An import or a recap does not bring back a text
    that was removed, unless it knows better and says *revive*. A recap gives the times of its conversation as
    *created_at* and *updated_at*, and is replaced without *keep_history*.
    """
    workspace.require_writable()
    content, provenance, cleaner, screened = prepared
    content, notes = _restrict_scope(workspace, content, author)
    reason = None if reason is None else cleaner.line("reason", reason)
    draft = Draft(content, provenance, reason, supersedes.id if supersedes else None)
    screened = reconsider(workspace, content, screened, author)
    with workspace.store.transaction():
        written = _skip_reason(workspace, draft, author, compare=compare, revive=revive)
        if written is None:
            written = _hold_if_flagged(workspace, draft, cleaner, screened) or admit(
                workspace,
                draft,
                author,
                screened,
                created_at=created_at,
                updated_at=updated_at,
                keep_history=keep_history,
            )
        if compare and written.memory and written.outcome in (Outcome.CREATED, Outcome.CHANGED):
            written = written._replace(look_alikes=duplicates.record(workspace, written.memory, unless=supersedes))
    here = workspace.is_own(content.scope)
    notes = (*notes, *screened.notes, *written.notes)
    return written._replace(removed=cleaner.removed, notes=notes, here=here, by_owner=author.owner is not None)


def propose_text(workspace: Workspace, old: Memory, prepared: Prepared, reason: str) -> Written:
    """Queue what was prepared as a change to *old*, approved or not, or hold it. It never overwrites *old*."""
    workspace.require_writable()
    content, provenance, cleaner, screened = prepared
    screened = in_context(workspace, content, screened, Author(provenance, importing=True))
    with workspace.store.transaction():
        old = reload_unchanged(workspace, old)
        if workspace.store.memories.was_rejected(content):
            return Written(Outcome.DECLINED, content.slug)
        written = _hold_if_flagged(workspace, Draft(content, provenance, reason), cleaner, screened)
        if written is None:
            propose(workspace, old, ProposalKind.EDIT, content, provenance, reason)
            written = Written(Outcome.PROPOSED, content.slug, old)
    return written._replace(removed=cleaner.removed)


def store_side_files(workspace: Workspace, cleaner: Cleaner) -> None:
    for data in cleaner.side_files.values():
        workspace.store.memories.add_side_file(data)


def _hold_if_flagged(workspace: Workspace, draft: Draft, cleaner: Cleaner, screened: Screened) -> Written | None:
    """Store the side files, and quarantine *draft* if the firewall says so. None if it may go on."""
    store_side_files(workspace, cleaner)
    return hold(workspace, draft, screened.labels, judge=screened.verdict) if screened.hold else None


def hold(workspace: Workspace, draft: Draft, findings: list[str], **detail: object) -> Written:
    """Put *draft* in quarantine, inside a transaction."""
    content, origin = draft.content, draft.provenance.origin
    held = workspace.store.quarantine.hold(
        Route.STORE, content.scope, origin, draft.encode(), findings, memory=subject_of(content), **detail
    )
    return Written(Outcome.HELD, content.slug, held=held)


def admit(
    workspace: Workspace,
    draft: Draft,
    author: Author,
    screened: Screened,
    *,
    created_at: int | None = None,
    updated_at: int | None = None,
    keep_history: bool = True,
) -> Written:
    """Store a cleaned *draft* that the firewall passed or the owner released, inside a transaction."""
    store, (content, provenance, reason, supersedes) = workspace.store, draft
    old = store.memories.find(content.scope, content.slug)
    outdated = store.memories.get(supersedes) if supersedes else None
    was_approved = any(each and workspace.approved(each) for each in (old, outdated))
    if old and old.state is State.LIVE and old.digest == content.digest:
        written = Written(Outcome.UNCHANGED, content.slug, old)
    elif old and not author.owner and workspace.approved(old):
        propose(workspace, old, ProposalKind.EDIT, content, provenance, reason or "")
        return Written(Outcome.PROPOSED, content.slug, old)
    else:
        if old:
            workspace.approvals.withdraw(old)
            memory = store.memories.replace(
                old, content, provenance, reason or "", author.actor, keep_history=keep_history
            )
            store.proposals.follow(old, memory)
        else:
            memory = store.memories.insert(content, provenance, created_at=created_at)
        if updated_at is not None:
            memory = store.memories.set_times(memory, created_at or memory.created_at, updated_at)
        index.update(store, memory)
        workspace.note_saved(memory)
        evidence.note_clock(store, memory.scope)
        detail: dict[str, object] = {
            "findings": screened.labels,
            "firewall_fault": screened.fault,
            "judge": screened.verdict,
            "imported": author.importing,
            "reused": author.actor is not None,
        }
        by = author.actor or provenance.origin
        store.journal.append(JournalEvent.WRITTEN, subject_of(memory), memory.digest, by, **detail)
        written = Written(Outcome.CHANGED if old and old.state is State.LIVE else Outcome.CREATED, content.slug, memory)
    written = written._replace(ended_approval=was_approved and author.owner is not None)
    if outdated and outdated.state is State.LIVE and written.memory and outdated.id != written.memory.id:
        if retire(workspace, outdated, author, reason or "", successor=written.memory):
            return written._replace(notes=(f"It supersedes {outdated.slug}.",))
        return written._replace(notes=(f"{outdated.slug} stays until the owner agrees.",))
    return written


def _restrict_scope(workspace: Workspace, content: Content, author: Author) -> tuple[Content, tuple[str, ...]]:
    """Keep a write in the scopes that its writer may use, and inside an isolated project."""
    if workspace.for_agent and content.scope not in workspace.scopes():
        raise Refused("An agent writes to its own project or to the global memories, and to no others.")
    if workspace.for_agent and workspace.folder is None and workspace.settings.projects_isolated:
        raise Refused(f"{_UNKNOWN_PROJECT}, and it may be isolated. Work in the project's folder.")
    if author.importing or not workspace.isolated() or content.scope == workspace.own_scope():
        return content, ()
    if content.scope != GLOBAL or workspace.store.memories.find(GLOBAL, content.slug):
        raise Refused("This project is isolated (projects.isolated), so nothing is written from it to another scope.")
    return replace(content, scope=workspace.own_scope()), ("The project is isolated, so it was not made global.",)


def _skip_reason(workspace: Workspace, draft: Draft, author: Author, *, compare: bool, revive: bool) -> Written | None:
    """Return the result of a write that would change nothing or bring back a removed text. None for any other."""
    store, content = workspace.store, draft.content
    old = store.memories.find(content.scope, content.slug)
    if old and old.state is State.LIVE:
        if old.digest == content.digest:
            return None if draft.supersedes else Written(Outcome.UNCHANGED, content.slug, old)
        renewal = replace(old.content, expires_at=content.expires_at) == content
        if draft.reason is None and old.current(store.now()) and not renewal:
            raise Conflict(content.slug)
    twins = store.memories.with_wording(content)
    if not author.owner:
        automatic = not revive and (author.importing or draft.provenance.origin is not Origin.AGENT)
        removed = [twin for twin in twins if twin.state is not State.LIVE]
        if any(twin.state is State.HELD or (automatic and twin.scope == content.scope) for twin in removed):
            return Written(Outcome.DECLINED, content.slug)
        if store.memories.was_rejected(content) or (automatic and Erasures(store).covers(content)):
            return Written(Outcome.DECLINED, content.slug)
    if compare and not draft.supersedes and not (old and old.state is State.LIVE):
        for twin in twins:
            if twin.current(store.now()) and _effect(twin) == _effect(content):
                return Written(Outcome.REPEAT, content.slug, twin)
    return None


def _effect(content: Content) -> tuple[object, ...]:
    """Return the fields that make two memories with the same words act differently."""
    return content.scope, content.kind, content.files, content.deny, content.deny_edit


def _only_labels_differ(old: Memory, new: Content) -> bool:
    """Return whether *new* changes *old* and leaves its text alone, so that the text keeps its origin."""
    same_text = (old.title, old.body, old.attachments) == (new.title, new.body, new.attachments)
    return same_text and old.state is State.LIVE
