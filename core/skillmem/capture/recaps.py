"""One conversation's recap and candidate skills, from its transcript to the write path."""

from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from skillmem.agents import registry
from skillmem.agents.contract import Agent
from skillmem.agents.transcripts import Role, Transcript
from skillmem.capture import progress, summaries
from skillmem.capture.cleaning import line
from skillmem.capture.condense import Digest
from skillmem.capture.exposure import exposure_of, note_tool, root_of
from skillmem.capture.progress import Mark
from skillmem.capture.summaries import MOST_SKILLS, Skill, Summary
from skillmem.errors import BadInput
from skillmem.llm.answers import ReaderUnavailable
from skillmem.llm.client import AUTO, NONE, Reader
from skillmem.memory import RECAP, Content, Kind, Memory, Origin, Provenance, State, slugify
from skillmem.review.decisions import held_draft
from skillmem.store.activity import Activity
from skillmem.store.exposure import Conversation, Exposures
from skillmem.workspace import Workspace
from skillmem.write import save
from skillmem.write.author import Author
from skillmem.write.outcome import Outcome, Written
from skillmem.write.save import Conflict
from skillmem.write.screening import screen

#: The source of a candidate skill.
CANDIDATE = "transcript"
#: Requests, replies and tool calls in one transcript.
MOST_ENTRIES = 1_000_000
#: Stands between a model's summary and what was added to it with no model.
_SINCE = "\n\nSince then:\n"


class Skip(StrEnum):
    """Why a conversation gets no recap now."""

    NO_PROJECT = "it belongs to no project"
    PAUSED = "memory is paused in its project"
    PRIVATE = "a part of it was paused or isolated"
    REVOKED = "it was revoked"
    SETTLED = "its recap was approved, changed or removed"
    EMPTY = "nothing happened in it"
    NOTHING_NEW = "nothing is new in it"


class Captured(NamedTuple):
    skipped: Skip | None = None
    recap: Written | None = None
    skills: tuple[Written, ...] = ()
    reader: str = NONE
    no_model: str = ""  #: why the reader that was chosen did not write it


class _Read(NamedTuple):
    digest: Digest  #: of the entries that no model has summarised
    entries: int
    request: str


def slug_of(conversation: str) -> str:
    return f"recap-{progress.key(conversation)[:10]}"


def reader_for(workspace: Workspace, agent: Agent) -> str:
    """A transcript goes to its own agent's vendor alone, unless a setting says otherwise and it is not isolated."""
    own, chosen = agent.READER or NONE, workspace.settings.recap_reader
    if chosen == AUTO:
        return own
    return NONE if chosen != own and workspace.isolated() else chosen


def capture(
    workspace: Workspace,
    activity: Activity,
    agent: Agent,
    transcript: Transcript,
    reader: Reader | None,
    *,
    again: bool = False,
    past: bool = False,
) -> Captured:
    """Bring the recap of *transcript* up to date, in the project of *workspace*. If *reader* fails, no model is used.

    *again* starts from the beginning. A *past* conversation keeps its own time, and its branch is not known.
    """
    workspace.require_writable()
    store, name = workspace.store, transcript.conversation
    mark = progress.read(store, name)
    if skipped := obstacle(workspace, name):
        return Captured(skipped)
    old, exposures = _recap(workspace, name), Exposures(activity)
    start = mark.summarised if old and not again else 0
    read = _read(workspace, exposures, agent, transcript, start)
    if read.entries < start:  # the client has rewritten it
        read, start = _read(workspace, exposures, agent, transcript, 0), 0
    if read.digest.empty or (read.entries == mark.entries and not again):
        with store.transaction():
            progress.write(store, name, progress.read(store, name)._replace(modified=transcript.modified))
        return Captured(Skip.NOTHING_NEW if mark.entries else Skip.EMPTY)

    summary, captured = _summary(reader, read.digest, old.body.partition(_SINCE)[0] if old and start else "")
    title = summary.title if captured.reader != NONE else old.title.removeprefix("Recap: ") if old and start else ""
    summary = summary._replace(title=title or line(read.request, 70) or f"a conversation in {agent.TITLE}")
    branch = workspace.place.branch if workspace.place and not past else old.provenance.branch if old else ""
    provenance = Provenance(Origin.DERIVED, agent.NAME, RECAP, name, branch, exposure_of(exposures, name))
    summarised = start if captured.reader == NONE else read.entries
    reached = mark._replace(entries=read.entries, summarised=summarised, modified=transcript.modified)
    at = min(int(transcript.modified), store.now()) if past and transcript.modified > 0 else None
    return _save(workspace, summary, provenance, reached, at, captured)


def rehearse(workspace: Workspace, agent: Agent, transcript: Transcript) -> Captured:
    """What `capture` would do with no model. It writes nothing, not even the project."""
    name, mark = transcript.conversation, progress.read(workspace.store, transcript.conversation)
    if skipped := obstacle(workspace, name):
        return Captured(skipped)
    read = _read(workspace, None, agent, transcript, mark.summarised)
    summary = summaries.plain(read.digest)
    if read.digest.empty or read.entries == mark.entries or not summary.text:
        return Captured(Skip.NOTHING_NEW if mark.entries else Skip.EMPTY)
    author = Author(Provenance(Origin.DERIVED))

    def outcome(content: Content) -> Written:
        return Written(Outcome.HELD if screen(content, {}, author).hold else Outcome.CREATED, content.slug)

    drafts = {each.slug: each for each in (_skill_content(workspace, skill) for skill in summary.skills) if each}
    recap = Content(slug=slug_of(name), title=summary.title, body=summary.text)
    return Captured(recap=outcome(recap), skills=tuple(map(outcome, drafts.values()))[: MOST_SKILLS - mark.skills])


def obstacle(workspace: Workspace, conversation: str) -> Skip | None:
    """What keeps *conversation* from being captured, whatever its transcript says."""
    mark, old = progress.read(workspace.store, conversation), _recap(workspace, conversation)
    if workspace.place is None:
        return Skip.NO_PROJECT  # its recap would be global, and reach every project
    if workspace.paused:
        return Skip.PAUSED
    if mark.revoked:
        return Skip.REVOKED
    if old is None:
        return Skip.SETTLED if mark.saved else None
    ours = old.state is State.LIVE and (old.provenance.origin, old.provenance.source) == (Origin.DERIVED, RECAP)
    return None if ours and not workspace.approved(old) else Skip.SETTLED


def _recap(workspace: Workspace, conversation: str) -> Memory | None:
    return workspace.store.memories.find(workspace.project.id, slug_of(conversation)) if workspace.project else None


def _read(workspace: Workspace, exposures: Exposures | None, agent: Agent, transcript: Transcript, start: int) -> _Read:
    """Digest the entries from *start* on. The transcript may show readings that the client hid from our hooks."""
    name, now = transcript.conversation, workspace.store.now()
    known = Conversation(name, agent.NAME, root_of(workspace), root_of(workspace), now, ended=True)
    if exposures:
        exposures.add(known)
    digest, count, request = Digest(workspace.place.root if workspace.place else None, transcript.folder), 0, ""
    for count, entry in enumerate(registry.records(agent).entries(transcript), 1):
        if count > MOST_ENTRIES:
            raise BadInput(f"The transcript {transcript.path} has more than {MOST_ENTRIES:,} entries.")
        if entry.role is Role.PERSON and not request:
            request = entry.text
        if entry.tool and exposures:
            note_tool(workspace, exposures, name, entry.tool, int(min(transcript.modified or now, now)))
        if count > start:
            digest.add(entry)
    return _Read(digest, count, request)


def _summary(reader: Reader | None, digest: Digest, earlier: str) -> tuple[Summary, Captured]:
    no_model = ""
    if reader:
        try:
            return summaries.by_model(reader, digest, earlier), Captured(reader=reader.kind)
        except ReaderUnavailable as error:
            no_model = str(error)
    summary = summaries.plain(digest)
    return summary._replace(text=earlier + _SINCE * bool(earlier) + summary.text), Captured(no_model=no_model)


def _save(
    workspace: Workspace, summary: Summary, provenance: Provenance, reached: Mark, at: int | None, captured: Captured
) -> Captured:
    store, name = workspace.store, provenance.conversation
    if not summary.text:
        return Captured(Skip.EMPTY)
    with store.transaction():
        if skipped := obstacle(workspace, name):  # the owner has acted while the reader was at work
            return Captured(skipped)
        scope, old = workspace.own_scope(), _recap(workspace, name)
        stored = progress.read(store, name)  # a backfill may have moved it while the reader was at work
        if old and (before := old.provenance.exposure):  # the records may have expired since
            provenance = replace(provenance, exposure=tuple(dict.fromkeys((*(provenance.exposure or ()), *before))))
        content = Content(slug=slug_of(name), title=f"Recap: {summary.title}", body=summary.text, scope=scope)
        recap = _save_recap(workspace, content, Author(provenance), at)
        skills: list[Written] = []
        author, room = Author(replace(provenance, source=CANDIDATE)), MOST_SKILLS - stored.skills
        for skill in summary.skills:
            if len(skills) < room and (written := _save_skill(workspace, skill, author, at)):
                skills.append(written)
        if recap.memory is None:  # what a model wrote is not in the stored recap, so it must read that part again
            reached = reached._replace(summarised=stored.summarised)
        saved = bool(old or recap.memory)
        progress.write(store, name, reached._replace(skills=stored.skills + len(skills), saved=saved))
    return captured._replace(recap=recap, skills=tuple(skills))


def _save_recap(workspace: Workspace, content: Content, author: Author, at: int | None) -> Written:
    """However often a suspicious conversation is summarised, the owner is asked about one recap."""
    if (waiting := _held(workspace, content)) and screen(content, {}, author).hold:
        return waiting
    return save.save(workspace, content, author, reason="the conversation went on", compare=False, created_at=at)


def _save_skill(workspace: Workspace, skill: Skill, author: Author, at: int | None) -> Written | None:
    if (content := _skill_content(workspace, skill)) is None:
        return None
    try:
        written = save.save(workspace, content, author, created_at=at)
    except (BadInput, Conflict):
        return None  # a name that the write path refuses, or that cleaning made into another memory's
    return written if written.outcome in (Outcome.CREATED, Outcome.HELD) else None


def _skill_content(workspace: Workspace, skill: Skill) -> Content | None:
    """A transcript chooses this name, so it never takes one that is in use."""
    scopes, slug = workspace.scopes(), slugify(skill.title)
    content = Content(slug=slug, title=skill.title, body=skill.body, kind=Kind.SKILL, scope=scopes[0])
    taken = any(workspace.store.memories.find(scope, slug) for scope in scopes) or _held(workspace, content)
    return None if taken else content


def _held(workspace: Workspace, content: Content) -> Written | None:
    for held in workspace.store.quarantine.entries():
        if held.scope == content.scope and (draft := held_draft(held)) and draft.content.slug == content.slug:
            return Written(Outcome.HELD, content.slug, held=held)
    return None
