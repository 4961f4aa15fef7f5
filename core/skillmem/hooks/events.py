"""Handle one hook event: brief, recall, record and notify."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from skillmem import diagnostics
from skillmem.agents.contract import Agent
from skillmem.agents.events import Action, Event, Moment, Reply, Tool
from skillmem.capture.addresses import is_ours
from skillmem.capture.failures import error_lines, has_failed
from skillmem.capture.hook import observe
from skillmem.errors import Broken, Refused
from skillmem.exchange import native_rules
from skillmem.hooks.injector import Injector
from skillmem.hooks.resources import HookResources
from skillmem.install.jobs import Job
from skillmem.lifecycle import evidence
from skillmem.lifecycle.outcomes import OutcomeTracker
from skillmem.llm.announcements import announce
from skillmem.recall import paths
from skillmem.recall.queries import Command, Cue, Failure, Files, Prompt
from skillmem.review import chat_approval
from skillmem.store.activity import UNWRITABLE, Start, call_hash, context_of
from skillmem.text import replace_surrogates
from skillmem.workspace import Workspace

REMINDER_INTERVAL_SECONDS = 3 * evidence.DAY
#: Of a longer prompt or output, the start and the end are read.
MAX_QUERY_CHARS = 60_000
#: The most paths that are taken from one event, and the part of a prompt in which they are looked for.
_MAX_PATHS, _PATHS_CHARS = 50, 2000


class EventHandler:
    """Handles one hook event and builds the reply."""

    def __init__(
        self, resources: HookResources, agent: Agent, event: Event, env: Mapping[str, str], agents: Sequence[Agent] = ()
    ) -> None:
        self.agent, self.event, self.env = agent, event, env
        self._resources, self._agents = resources, agents
        self.activity = resources.activity()
        if event.forgot:  # first of all: a pause or a typo in the settings must not hide it from the next event
            self.activity.forget(context_of(agent.NAME, event.conversation, event.subagent))
        #: The shell's project, and the conversation's.
        self.here = resources.workspace(env, event.folder)
        self.activity = resources.activity(self.here)
        self.workspace = self._conversation_workspace()
        self.injector = Injector(resources, self.workspace, agent, event)
        self.outcomes = OutcomeTracker(self.workspace.store, self.activity, event.conversation)
        self.notices: list[str] = []
        self.jobs: list[Job] = []
        self.records = event.conversation != diagnostics.PROBE and not self.workspace.settings.store_readonly

    def reply(self, deadline: float = math.inf) -> Reply:
        """Handle the event. After *deadline*, on the monotonic clock, the reply is empty: nobody waits for it."""
        event = self.event
        if event.moment is Moment.PROMPT:
            if code := chat_approval.code_in(event.prompt):
                return Reply(deny=self._redeem(code))
            chat_approval.lapse(self.activity, event.conversation, event.prompt)
        if not (self.workspace.paused or self.here.paused):
            self._act()
        if time.monotonic() > deadline:
            return Reply()
        if event.conversation != diagnostics.PROBE:
            with suppress(*UNWRITABLE):
                self.jobs += observe(self.here, self.activity, self.agent, event, self.injector.given)
            if event.moment in (Moment.START, Moment.TURN_END, Moment.END) and not event.subagent:
                with suppress(OSError, Broken, *UNWRITABLE):
                    self._start_jobs()
        self.injector.settle()  # last, so that a hook that fails or is ended has used up nothing
        notices = [self.injector.notice(), *self.notices]
        return Reply(self.injector.text(), "\n".join(filter(None, notices)))

    def _conversation_workspace(self) -> Workspace:
        """Return the conversation's workspace: the first project that it was seen in, in any of its worktrees."""
        here, event = self.here, self.event
        if event.conversation in ("", diagnostics.PROBE):
            return here
        start = self.activity.start_of(event.conversation)
        if start is None:
            if here.place and event.folder:
                scope = here.project.id if here.project else ""
                start = Start(self.agent.NAME, scope, event.folder, here.place.main)
                self.activity.record_start(event.conversation, start)
            return here
        if here.place and (here.place.main == start.main or here.is_own(start.scope)):
            return here
        return self._resources.workspace(self.env, self.activity.began_in(event.conversation))

    def _start_jobs(self) -> None:
        from skillmem.sync import schedule

        self.jobs += native_rules.import_jobs(self.workspace, self.activity, self._agents)
        self.jobs += schedule.due(self.workspace, self.event.moment)
        if self.event.takes_notice and self.records:
            self.notices += schedule.notices(self.workspace)
            if self.event.moment is Moment.START and not self.event.unattended:
                self.notices += announce(self.workspace.store.home, self.workspace.settings, self.agent)

    def _act(self) -> None:
        event = self.event
        if event.moment in (Moment.START, Moment.PROMPT) and self.records:
            self._follow_project()
        if self.injector.brief():
            self._remind()
        if event.moment is Moment.PROMPT:
            prompt = _clipped(event.prompt)
            self.injector.recall([Prompt(prompt), *self._mentioned(paths.mentioned(prompt[:_PATHS_CHARS]))], "prompt")
            self._note_activity()
        elif event.tool and event.moment is Moment.BEFORE_TOOL:
            self._before_tool(event.tool)
        elif event.tool:
            self._after_tool(event.tool)
        elif event.moment is Moment.TURN_END:
            self._offer_codes()

    def _follow_project(self) -> None:
        """Notice that the repository's remote has changed, and take back what was left with its old project."""
        self.workspace.follow_remote()
        if self.workspace.left_behind():
            from skillmem.review import mixed_projects

            with suppress(Broken):
                mixed_projects.reclaim(self.workspace)

    def _before_tool(self, tool: Tool) -> None:
        if is_ours(tool) and self.records:
            self.activity.announce_call(
                self.agent.NAME, self.event.conversation, tool.call_id, call_hash(tool.arguments)
            )
        self._recall_for(tool)

    def _after_tool(self, tool: Tool) -> None:
        if is_ours(tool) or "skillmem" in tool.command:
            self._offer_codes()
        if tool.action is Action.COMMAND:
            tool = replace(tool, failed=has_failed(tool))  # a pipe may hide the exit status
        if tool.action is Action.COMMAND and self.records:
            with suppress(Broken, *UNWRITABLE):  # a store that cannot be written just now can still be recalled from
                self.outcomes.ran(tool.command, failed=tool.failed)
        self._recall_for(tool)

    def _recall_for(self, tool: Tool) -> None:
        if not self.event.takes_context:
            return
        files: list[Cue] = [Files([self._relative(name) for name in tool.files[:_MAX_PATHS]])] if tool.files else []
        if tool.action in (Action.READ, Action.EDIT) and files:
            self.injector.recall(files, "file")
        elif tool.action is Action.COMMAND:
            from skillmem.recall.commands import paths_in

            command = _clipped(tool.command)
            # Some clients read files with `cat`, and name them.
            cues = [Command(command), *files, *self._mentioned([".", *paths_in(command)])]
            if not tool.failed:
                self.injector.recall(cues, "command")
                return
            at_hand = self.injector.recall([Failure(command, "\n".join(error_lines(tool.output))), *cues], "error")
            if self.records:
                with suppress(*UNWRITABLE):
                    self.outcomes.start(tool.command, at_hand)

    def _mentioned(self, names: list[str]) -> list[Cue]:
        """Return the cue for the rules whose `files` cover a path that a prompt or a command names."""
        inside = [path for path in map(self._relative, names[:_MAX_PATHS]) if path != "."]
        return [Files(inside, rules_only=True)] if inside else []

    def _note_activity(self) -> None:
        workspace = self.workspace
        if self.records:
            with suppress(Broken):
                # A known project learns its new folder or remote here, before the old one is forgotten.
                evidence.note_activity(workspace.store, workspace.own_scope() if workspace.project else "")

    def _attended(self) -> bool:
        """Return whether a person is present. A model's shell can run a hook too, which AI_AGENT then shows."""
        event = self.event
        return event.attended and bool(event.conversation) and not self.env.get("AI_AGENT", "").endswith("_agent")

    def _offer_codes(self) -> None:
        event = self.event
        if event.takes_notice and self.records and not event.subagent:
            attended = self._attended()
            self.notices += chat_approval.offer(
                self.workspace, self.activity, self.agent.NAME, event.conversation, attended=attended
            )

    def _redeem(self, code: str) -> str:
        attended = self._attended() and not self.event.subagent
        try:
            receipt = chat_approval.redeem(
                self.workspace, self.activity, self.event.conversation, code, attended=attended
            )
        except (Refused, Broken) as error:
            return f"skillmem: nothing was approved. {error}"
        # A client may hand a swallowed prompt back for editing.
        return f"skillmem: {receipt} The code is spent: if it is back in your input line, clear it (Ctrl-U)."

    def _remind(self) -> None:
        workspace, event = self.workspace, self.event
        if not self.records or event.subagent:
            return
        home, now = workspace.store.home, workspace.store.now()
        if diagnostics.due(home, "expiry", evidence.DAY, now):
            self.activity.expire()
        wanted = event.takes_notice and workspace.settings.review_reminders
        if not wanted or diagnostics.recently(home, "reminder", REMINDER_INTERVAL_SECONDS, now):
            return
        # Counting takes time, so it is done once for each state of the store, and once a day.
        if self.activity.first_time(f"review {workspace.store.journal.head()[1]} {now // evidence.DAY}"):
            from skillmem.review import queue

            if (count := len(queue.waiting(workspace, {}))) and diagnostics.due(
                home, "reminder", REMINDER_INTERVAL_SECONDS, now
            ):
                self.notices.append(f"skillmem: {count} waiting for you. Run `skillmem review` in a terminal.")

    def _relative(self, name: str) -> str:
        place, path = self.workspace.place, (self.event.folder or Path()) / name.replace("\0", "")
        for candidate in (Path(os.path.normpath(path)), Path(os.path.realpath(path))):
            if place and candidate.is_relative_to(place.root):
                return candidate.relative_to(place.root).as_posix()
        return replace_surrogates(path.as_posix())  # the folder may not be UTF-8


def _clipped(text: str) -> str:
    return text if len(text) <= MAX_QUERY_CHARS else f"{text[: MAX_QUERY_CHARS // 2]}\n{text[-MAX_QUERY_CHARS // 2 :]}"
