"""Capture one conversation: read its transcript, and save its recap, lessons and proposed rules."""

import zlib
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from skillmem.agents import registry
from skillmem.agents.contract import Agent
from skillmem.agents.transcripts import Role, Transcript
from skillmem.capture import lessons, progress
from skillmem.capture.condense import Digest
from skillmem.capture.exposure import exposure_of, note_tool, root_of
from skillmem.capture.fixes import Lesson
from skillmem.capture.progress import RECAP_FORMAT, Mark, recap_slug
from skillmem.capture.recap_drafts import RecapDraft, draft_recap
from skillmem.capture.recap_text import HELD, TITLE_PREFIX, Label, RecapItem, parse, render
from skillmem.capture.summaries import Summary, summarise
from skillmem.errors import BadInput
from skillmem.llm.answers import ReaderUnavailable
from skillmem.llm.client import AUTO, NONE, Reader
from skillmem.memory import RECAP, Content, Memory, Origin, Provenance, State
from skillmem.store import user_words
from skillmem.store.activity import Activity
from skillmem.store.exposure import Conversation, Exposures
from skillmem.workspace import Workspace
from skillmem.write import save
from skillmem.write.author import Author
from skillmem.write.held import held_draft
from skillmem.write.outcome import Outcome, Written
from skillmem.write.save import Draft

#: The most lessons that one conversation creates, and the most rules that one reading of it proposes.
MAX_NEW_LESSONS = MAX_NEW_RULES = 3
#: Requests, replies and tool calls in one transcript.
MAX_ENTRIES = 1_000_000
#: In a recap of the first format, this followed the model's summary.
_OLD_SUMMARY_END = "\n\nSince then:\n"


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
    skills: tuple[Written, ...] = ()  #: the lessons that it created, or was counted on
    rules: tuple[Written, ...] = ()
    held: tuple[Written, ...] = ()  #: the passages of the recap that the firewall held just now
    unread: tuple[tuple[str, int], ...] = ()  #: the kinds of row that were not understood, and how many of each
    reader: str = NONE
    no_model: str = ""  #: why the reader that was chosen did not write it


class _ReadResult(NamedTuple):
    digest: Digest
    checksum: int
    summary_holds: bool  #: the entries that a model has summarised are still there


def reader_for(workspace: Workspace, agent: Agent) -> str:
    """Return the reader for *agent*'s transcripts: its own vendor's, unless a setting names another.

    An isolated project's transcripts never go to another.
    """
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

    *again* starts from the beginning. For a *past* conversation, the branch that is checked out now says nothing.
    """
    workspace.require_writable()
    store, name = workspace.store, transcript.conversation
    if skipped := skip_reason(workspace, name):
        return Captured(skipped)
    mark, old, exposures = progress.read(store, name), _recap(workspace, name), Exposures(activity)
    reading = _read(workspace, exposures, agent, transcript, mark)
    digest = reading.digest
    captured = Captured(unread=tuple(digest.unread.items()))
    if skipped := _nothing_to_save(reading, Mark() if again else mark):
        with store.transaction():
            stored = progress.read(store, name)
            form = stored.format if stored.saved else RECAP_FORMAT
            progress.write(store, name, stored._replace(modified=transcript.modified, format=form))
        return captured._replace(skipped=skipped)

    summary = _earlier_summary(old, mark) if old and reading.summary_holds and not again else Summary()
    reached = mark._replace(entries=digest.entries, checksum=reading.checksum, modified=transcript.modified)
    if not summary.text:
        reached = reached._replace(summarised=0, summarised_checksum=0)
    if reader and (record := digest.for_model(reached.summarised)):
        reader = replace(reader, transcript=transcript)
        try:
            summary, captured = summarise(reader, record, summary.text), captured._replace(reader=reader.kind)
            reached = reached._replace(summarised=digest.entries, summarised_checksum=reading.checksum)
        except ReaderUnavailable as error:
            captured = captured._replace(no_model=str(error))

    checked_out = workspace.place.branch if workspace.place and not past else ""
    branch = checked_out or digest.branch or (old.provenance.branch if old else "")
    exposure = exposure_of(exposures, name)
    if old and (before := old.provenance.exposure):  # the records may have expired since
        exposure = tuple(dict.fromkeys((*(exposure or ()), *before)))
    author = Author(Provenance(Origin.DERIVED, agent.NAME, RECAP, name, branch, exposure))
    now = store.now()
    for turn in digest.turns:  # the firewall does not hold what the user typed
        user_words.record(activity, name, turn.request, now)
    draft = _draft(workspace, digest, summary, agent, author)
    ended = min(int(digest.ended_at or (transcript.modified if past else 0)) or now, now)
    started = min(int(digest.started_at) or (old.created_at if old else ended), ended)
    with store.transaction():
        if skipped := skip_reason(workspace, name):  # the owner has acted while the reader was at work
            return Captured(skipped)
        stored = progress.read(store, name)  # a backfill may have moved it while the reader was at work
        captured = _save_recap(workspace, draft, author, stored, (started, ended), captured)
        created = stored.skills if stored.format == RECAP_FORMAT else 0
        captured = _save_lessons(workspace, digest, summary, author, ended, MAX_NEW_LESSONS - created, captured)
        created += sum(each.outcome is not Outcome.CHANGED for each in captured.skills)
        if captured.recap and captured.recap.memory is None:  # what a model wrote is not stored, so it must read again
            reached = reached._replace(summarised=stored.summarised, summarised_checksum=stored.summarised_checksum)
        saved = bool(_recap(workspace, name))
        progress.write(
            store, name, reached._replace(skills=created, saved=saved, private=stored.private, format=RECAP_FORMAT)
        )
    return captured


def dry_run_capture(workspace: Workspace, agent: Agent, transcript: Transcript) -> Captured:
    """Return what `capture` would do with no model. It writes nothing, not even the project."""
    name, mark = transcript.conversation, progress.read(workspace.store, transcript.conversation)
    if skipped := skip_reason(workspace, name):
        return Captured(skipped)
    reading = _read(workspace, None, agent, transcript, mark)
    digest, author = reading.digest, Author(Provenance(Origin.DERIVED, conversation=name))
    if skipped := _nothing_to_save(reading, mark):
        return Captured(skipped, unread=tuple(digest.unread.items()))

    def outcomes(contents: list[Content]) -> tuple[Written, ...]:
        new = [each for each in contents if lessons.is_new(workspace, each.slug)][:MAX_NEW_LESSONS]
        return tuple(Written(Outcome.CREATED, each.slug) for each in new)

    draft = _draft(workspace, digest, Summary(), agent, author)
    return Captured(
        recap=Written(Outcome.HELD if draft.is_held else Outcome.CREATED, recap_slug(name)),
        skills=outcomes([lessons.lesson_content(each) for each in digest.lessons()]),
        rules=outcomes([lessons.rule_content(each) for each in digest.instructions()]),
        held=tuple(Written(Outcome.HELD, each.content.slug) for each in draft.passages),
        unread=tuple(digest.unread.items()),
    )


def skip_reason(workspace: Workspace, conversation: str) -> Skip | None:
    """Return what keeps *conversation* from being captured, whatever its transcript says."""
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
    labelled = old.tags or old.topics or old.files  # by the owner: we give it none
    return None if ours and not labelled and not workspace.approved(old) else Skip.SETTLED


def _recap(workspace: Workspace, conversation: str) -> Memory | None:
    return workspace.store.memories.find(workspace.project.id, recap_slug(conversation)) if workspace.project else None


def _read(
    workspace: Workspace, exposures: Exposures | None, agent: Agent, transcript: Transcript, mark: Mark
) -> _ReadResult:
    """Digest the whole transcript. It may show readings that the client hid from our hooks."""
    name, now = transcript.conversation, workspace.store.now()
    if exposures:
        exposures.add(Conversation(name, agent.NAME, root_of(workspace), root_of(workspace), now, ended=True))
    digest = Digest(workspace.place.root if workspace.place else None, transcript.folder)
    checksum, summary_holds = 0, not mark.summarised_checksum
    for entry in registry.records(agent).entries(transcript):
        if digest.entries >= MAX_ENTRIES:
            raise BadInput(f"The transcript {transcript.path} has more than {MAX_ENTRIES:,} entries.")
        if entry.tool and exposures and not entry.declined:
            note_tool(workspace, exposures, name, entry.tool, int(min(transcript.modified or now, now)))
        digest.add(entry)
        if entry.role is not Role.UNREAD:
            checksum = zlib.crc32(f"{entry.role}{entry.text}".encode("utf-8", "replace"), checksum)
            summary_holds |= (digest.entries, checksum) == (mark.summarised, mark.summarised_checksum)
    digest.finish()
    return _ReadResult(digest, checksum, summary_holds)


def _nothing_to_save(reading: _ReadResult, mark: Mark) -> Skip | None:
    if reading.digest.empty or not reading.digest.turns:
        return Skip.NOTHING_NEW if mark.entries else Skip.EMPTY
    same = (mark.format, mark.entries, mark.checksum) == (RECAP_FORMAT, reading.digest.entries, reading.checksum)
    return Skip.NOTHING_NEW if same else None


def _earlier_summary(old: Memory, mark: Mark) -> Summary:
    """Return what a model has written of this conversation so far."""
    if not mark.summarised:
        return Summary()
    title = old.title.removeprefix(TITLE_PREFIX)
    if mark.format < RECAP_FORMAT:
        return Summary(title, old.body.partition(_OLD_SUMMARY_END)[0])
    text = next((item.text for item in parse(old.body) if item.label is Label.SUMMARY), HELD)
    return Summary() if text == HELD else Summary(title, text)


def _draft(workspace: Workspace, digest: Digest, summary: Summary, agent: Agent, author: Author) -> RecapDraft:
    paragraphs = [[RecapItem(Label.SUMMARY, summary.text)], *digest.paragraphs()]
    return draft_recap(workspace, render(paragraphs), summary.title, f"a conversation in {agent.TITLE}", author)


def _save_recap(
    workspace: Workspace, draft: RecapDraft, author: Author, mark: Mark, times: tuple[int, int], captured: Captured
) -> Captured:
    """Save the recap, and quarantine its held passages. The owner is asked about each once."""
    scope, memories = workspace.own_scope(), workspace.store.memories
    waiting = _waiting(workspace, scope) if draft.passages or draft.is_held else {}
    held = []
    for passage, findings in draft.passages:
        content = replace(passage, scope=scope)
        if not (content.slug in waiting or memories.find(scope, content.slug) or memories.was_rejected(content)):
            held.append(save.hold(workspace, Draft(content, draft.recap.provenance), findings))
    if draft.is_held and draft.recap.content.slug in waiting:
        return captured._replace(recap=waiting[draft.recap.content.slug])
    recap = save.commit(
        workspace,
        draft.recap._replace(content=replace(draft.recap.content, scope=scope)),
        author,
        reason="the conversation went on" if mark.format == RECAP_FORMAT else "rebuilt after an upgrade",
        compare=False,
        created_at=times[0],
        updated_at=times[1],
        keep_history=mark.format < RECAP_FORMAT,
    )
    return captured._replace(recap=recap, held=tuple(held))


def _save_lessons(
    workspace: Workspace, digest: Digest, summary: Summary, author: Author, at: int, room: int, captured: Captured
) -> Captured:
    found: list[Lesson] = digest.lessons()
    actions = [action for each in found for action in each.steps.split("`")[1:2]]
    found += [each for each in summary.lessons if not any(action in each.steps for action in actions)]
    skills: list[Written] = []
    for lesson in found:
        may_create = sum(each.outcome is not Outcome.CHANGED for each in skills) < room
        written = lessons.save_lesson(workspace, lesson, author.provenance, at, may_create=may_create)
        if written and written.outcome in (Outcome.CREATED, Outcome.CHANGED, Outcome.HELD):
            skills.append(written)
    rules: list[Written] = []
    for rule in digest.instructions():
        if len(rules) < MAX_NEW_RULES and (written := lessons.save_rule(workspace, rule, author.provenance, at)):
            rules += [written] * (written.outcome in (Outcome.CREATED, Outcome.HELD))
    return captured._replace(skills=tuple(skills), rules=tuple(rules))


def _waiting(workspace: Workspace, scope: str) -> dict[str, Written]:
    """Return the held writes of *scope* by slug."""
    drafts = ((held, held_draft(held)) for held in workspace.store.quarantine.entries() if held.scope == scope)
    return {draft.content.slug: Written(Outcome.HELD, draft.content.slug, held=held) for held, draft in drafts if draft}
