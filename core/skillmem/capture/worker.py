"""The background worker that a hook starts for one conversation, and the `recap` that a person asks for."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from skillmem.agents import registry, transcripts
from skillmem.agents.contract import Agent
from skillmem.agents.events import Event, Moment
from skillmem.agents.transcripts import Transcript
from skillmem.capture import progress, recaps
from skillmem.capture.recaps import Captured, Skip
from skillmem.capture.transcripts import conversations, identified, is_here, workspace_of
from skillmem.errors import BadInput, NotFound, Refused
from skillmem.files import Lock
from skillmem.llm.client import NONE, Reader
from skillmem.llm.usage import DAY, usage
from skillmem.store.activity import Activity
from skillmem.store.exposure import Conversation, Exposures
from skillmem.store.recap_requests import RecapRequests
from skillmem.workspace import Workspace

#: One worker runs, and the others of these wait for it. Any more leave at once; their recaps stay owed.
MAX_WORKERS = 6
#: Seconds after a reader hung in which workers do not call it, so that those who wait do not hang in turn.
PAUSE_AFTER_TIMEOUT_SECONDS = 300


def work(workspace: Workspace, conversation: str) -> Captured | None:
    """Write the recap that a hook has recorded as owed. Its folder and transcript come from that record alone."""
    settings = workspace.settings
    if not settings.recap_enabled or settings.store_readonly:
        return None
    with _worker_slot(workspace) as ours, Activity(workspace.store) as activity:
        exposures = Exposures(activity)
        known = exposures.conversation(conversation)
        agent = known and registry.load().get(known.agent)
        requests = RecapRequests(exposures)
        if not (ours and known and agent) or (path := requests.take(conversation)) is None:
            return None
        private = known.private or progress.read(workspace.store, conversation).private
        try:
            captured = None if private else _capture(workspace, activity, agent, known, path)
        except BadInput:  # another try would go no better. After any other failure the recap stays owed
            requests.settle(conversation)
            raise
        requests.settle(conversation)
        return captured


def _capture(workspace: Workspace, activity: Activity, agent: Agent, known: Conversation, path: str) -> Captured | None:
    there = workspace_of(workspace, activity, known.conversation, Path(known.folder))
    event = Event(Moment.END, known.conversation, Path(known.folder), transcript=Path(path) if path else None)
    transcript = transcripts.locate(registry.records(agent), event, workspace.store.home.user, workspace.env)
    if transcript is None or not os.path.isfile(transcript.path):  # the client was told to keep none
        return None
    hung = abs(workspace.store.now() - usage(workspace.store.home).timed_out_at) < PAUSE_AFTER_TIMEOUT_SECONDS
    reader = None if hung else _reader(there, agent, capped=True)
    return recaps.capture(
        there, activity, agent, _with_file_time(transcript), reader, past=not os.path.isdir(known.folder)
    )


def recap_now(workspace: Workspace, path: Path | None, *, again: bool, model: bool) -> Captured:
    """Summarise the transcript at *path*, or this project's latest. An agent reaches this project's alone."""
    workspace.require_writable()
    if not workspace.settings.recap_enabled:
        raise Refused("Recaps are turned off (SKILLMEM_NO_RECAP, or the setting recap.enabled).")
    agent, transcript = identified(path) if path else _latest(workspace)
    with Activity(workspace.store) as activity:
        known = Exposures(activity).conversation(transcript.conversation)
        folder = transcript.folder
        there = workspace_of(workspace, activity, transcript.conversation, folder) if folder else workspace
    # An agent can write a file that claims this folder and another project's conversation.
    claims = [transcript, *([replace(transcript, folder=Path(known.folder))] if known else [])]
    if workspace.for_agent and not all(is_here(workspace, each) for each in claims):
        raise Refused("An agent summarises the conversations of its own project, and no others.")
    if there.folder and not os.path.isdir(there.folder) and not there.isolated() and there.project is None:
        there = workspace  # it was copied from another machine
    with _worker_slot(workspace) as ours, Activity(workspace.store) as activity:
        if not ours:
            raise Refused("Other recaps are being written. Try again in a minute.")
        mark = progress.read(workspace.store, transcript.conversation)
        if workspace.for_agent and (mark.private or (known and known.private)):
            return Captured(Skip.PRIVATE)
        reader = _reader(there, agent, capped=workspace.for_agent) if model else None
        unread = reader is not None and mark.summarised < mark.entries  # the reader failed last time
        return recaps.capture(there, activity, agent, transcript, reader, again=again or unread)


def _reader(workspace: Workspace, agent: Agent, *, capped: bool) -> Reader | None:
    kind, store = recaps.reader_for(workspace, agent), workspace.store
    return None if kind == NONE else Reader(kind, store.home, workspace.settings, workspace.env, capped, store.clock)


def _with_file_time(transcript: Transcript) -> Transcript:
    with suppress(OSError):
        return replace(transcript, modified=transcript.modified or transcript.path.stat().st_mtime)
    return transcript


def _latest(workspace: Workspace) -> tuple[Agent, Transcript]:
    found = [each for each in conversations(workspace) if is_here(workspace, each[1])]
    if not found:
        raise NotFound("No agent has a transcript of a conversation in this project.")
    # One that was written while the clock was far ahead would otherwise be the latest for years.
    dated = [each for each in found if each[1].modified <= workspace.store.now() + DAY]
    return (dated or found)[-1]


@contextmanager
def _worker_slot(workspace: Workspace) -> Iterator[bool]:
    """Wait to be the one worker. It yields False if too many are waiting, or for too long."""
    state = workspace.store.home.state
    slots, running = [Lock(state / f"recap-{number}.lock") for number in range(MAX_WORKERS)], Lock(state / "recap.lock")
    deadline = time.monotonic() + 2 * workspace.settings.recap_timeout + 30
    try:
        ours = has_slot = any(slot.acquire() for slot in slots)
        while has_slot and not (ours := running.acquire()) and time.monotonic() < deadline:
            time.sleep(0.1)
        yield ours
    finally:
        for lock in (running, *slots):
            lock.release()
