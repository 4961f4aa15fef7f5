"""Capture's part in a hook. It may run in the resident, so it uses nothing of this process's folder or environment."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import apsw

from skillmem.agents.contract import Agent
from skillmem.agents.events import Event, Moment
from skillmem.agents.tools import SERVER
from skillmem.capture import progress
from skillmem.capture.exposure import note_memories, note_tool, root_of, storable
from skillmem.errors import Broken
from skillmem.memory import Memory
from skillmem.store import user_words
from skillmem.store.activity import Activity
from skillmem.store.exposure import Conversation, Exposures
from skillmem.store.recap_requests import RecapRequests
from skillmem.workspace import Workspace

#: Seconds between two updates of when a conversation was last heard of.
_HEARD_INTERVAL_SECONDS = 60


def observe(
    workspace: Workspace, activity: Activity, agent: Agent, event: Event, given: Sequence[Memory]
) -> list[tuple[str, ...]]:
    """Record what *event* and the memories just *given* expose its conversation to.

    Returns the arguments of skillmem commands for the hook's own process to start in the background.
    """
    if not event.conversation or workspace.settings.store_readonly:
        return []
    try:
        exposures = Exposures(activity)
        if workspace.paused:
            now, folder = workspace.store.now(), storable(event.folder or "")
            exposures.add(Conversation(event.conversation, agent.NAME, folder, root_of(workspace), now))
            exposures.change(event.conversation, watched=False, private=True, at=now)
            _store_private(workspace, [event.conversation])
            return []
        _record(workspace, exposures, agent, event, given)
        if event.moment is Moment.PROMPT and not (event.subagent or event.unattended):
            user_words.record(activity, event.conversation, _public(event.prompt), workspace.store.now())
        return [("recap", f"--worker={name}") for name in _recaps_due(workspace, exposures, agent, event)]
    except apsw.BusyError:
        return []  # the recall that this hook has already made must still be delivered


def _public(prompt: str) -> str:
    if "<private" not in prompt.lower():
        return prompt
    from skillmem.agents.transcripts import without_private

    return without_private(prompt)


def _record(workspace: Workspace, exposures: Exposures, agent: Agent, event: Event, given: Sequence[Memory]) -> None:
    name, now, tool = event.conversation, workspace.store.now(), event.tool
    known = exposures.conversation(name)
    if known is None:
        _store_private(workspace, exposures.private_conversations())
        exposures.expire(now)
        beginning = event.moment is Moment.START and not (event.subagent or event.resumed)
        folder = storable(event.folder or "")
        known = Conversation(name, agent.NAME, folder, root_of(workspace), now, agent.SEES_WEB and beginning)
        exposures.add(known)
    ended = event.moment is Moment.END and not event.subagent
    if ended != known.ended or abs(now - known.at) >= _HEARD_INTERVAL_SECONDS:
        exposures.change(name, at=now, ended=ended)
    if known.root != root_of(workspace):
        _follow_move(workspace, exposures, known)
    if tool and SERVER in tool.command:
        exposures.change(name, in_shell_at=now if event.moment is Moment.BEFORE_TOOL else 0)
    elif known.in_shell_at and not tool:
        exposures.change(name, in_shell_at=0)  # the command was denied, so its end was never announced
    if tool and event.moment is Moment.AFTER_TOOL:
        note_tool(workspace, exposures, name, tool, now)
    note_memories(workspace, exposures, name, given, now)


def _follow_move(workspace: Workspace, exposures: Exposures, known: Conversation) -> None:
    """Handle a change of folder. A conversation stays with its first project, and follows it between worktrees."""
    if workspace.place is None:
        return
    first = workspace.locate(Path(known.root)) if known.root else None
    if first is None or first.main == workspace.place.main:
        exposures.change(known.conversation, folder=root_of(workspace), root=root_of(workspace))
    elif workspace.isolated():
        below = workspace.place.git is None and workspace.place.root.is_relative_to(first.root)
        if not (below and workspace.settings.isolates(first.root, workspace.store.home.user)):
            exposures.change(known.conversation, private=True)
            _store_private(workspace, [known.conversation])


def _store_private(workspace: Workspace, conversations: list[str]) -> None:
    with suppress(Broken):  # the store is busy: the next conversation, or a backfill, tries again
        progress.mark_private(workspace.store, conversations)


def _recaps_due(workspace: Workspace, exposures: Exposures, agent: Agent, event: Event) -> list[str]:
    if event.moment not in (Moment.START, Moment.TURN_END, Moment.END) or not _recaps_wanted(workspace, event):
        return []
    requests, name = RecapRequests(exposures), event.conversation
    now, interval = workspace.store.now(), workspace.settings.recap_interval
    if event.moment is Moment.START:
        left = requests.abandoned(agent.NAME, root_of(workspace), now, interval)
        return [each for each in left if each != name and requests.claim(each, now, interval)]
    if exposures.is_private(name):
        return []
    transcript = event.transcript and event.folder and event.folder / event.transcript
    requests.owe(name, transcript)
    if event.moment is Moment.END:
        return [name] if requests.claim_last(name, now, transcript) else []
    return [name] if requests.claim(name, now, interval) else []


def _recaps_wanted(workspace: Workspace, event: Event) -> bool:
    settings = workspace.settings
    if not settings.recap_enabled or event.subagent or workspace.place is None or "\0" in event.conversation:
        return False
    if workspace.place.root.is_relative_to(os.path.realpath(workspace.store.home.state)):
        return False  # a reader's own run, should it have lost SKILLMEM_NO_RECAP
    return settings.recap_unattended or not event.unattended
