"""Mining the transcripts that are already on disk, each into its own project, with no model."""

from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from skillmem.agents import registry
from skillmem.agents.contract import Agent
from skillmem.agents.transcripts import Transcript
from skillmem.capture import progress as capture_progress
from skillmem.capture import recaps
from skillmem.capture.recaps import Skip
from skillmem.capture.transcripts import beside, conversations, is_here
from skillmem.errors import BadInput
from skillmem.store.activity import Activity
from skillmem.store.exposure import Exposures
from skillmem.store.git_folder import locate
from skillmem.workspace import Workspace
from skillmem.write.outcome import Outcome


@dataclass
class Mined:
    conversations: int = 0
    recaps: int = 0
    skills: set[tuple[Path, str]] = field(default_factory=set)  #: by project and slug
    quarantined: int = 0
    unchanged: int = 0
    agents: Counter[str] = field(default_factory=Counter)  #: recaps by agent
    projects: set[Path] = field(default_factory=set)
    skipped: list[tuple[Path, str]] = field(default_factory=list)


def backfill(
    workspace: Workspace,
    *,
    agents: Collection[str] = (),
    here: bool = False,
    dry_run: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Mined:
    """Each conversation is saved with its mark in one transaction, so a run that was stopped goes on from there."""
    if not dry_run:
        workspace.require_writable()
    found = conversations(workspace, agents)
    if here or workspace.for_agent:
        found = [pair for pair in found if is_here(workspace, pair[1])]
    mined = Mined(conversations=len(found))
    with Activity(workspace.store) as activity:
        exposures = Exposures(activity)
        exposures.expire(workspace.store.now())
        for done, (agent, transcript) in enumerate(found):
            progress(done, len(found))
            if 0 < transcript.modified == capture_progress.read(workspace.store, transcript.conversation).modified:
                mined.unchanged += 1
            elif exposures.is_private(transcript.conversation):
                mined.skipped.append((transcript.path, Skip.PRIVATE))
            elif folder := transcript.folder or _repository(agent, transcript, workspace.store.home.user):
                _mine(beside(workspace, folder), activity, agent, transcript, dry_run, mined)
            else:
                mined.skipped.append((transcript.path, "its project cannot be told"))
    return mined


def _repository(agent: Agent, transcript: Transcript, user: Path) -> Path | None:
    """For a client that records no folder: the repository whose files it touched, if there is just one."""
    roots: set[Path] = set()
    with suppress(BadInput):
        for entry in registry.records(agent).entries(transcript):
            names = [name for name in (entry.tool.files if entry.tool else ()) if "\0" not in name]
            places = [locate(Path(name).parent, user) for name in names if Path(name).is_absolute()]
            roots |= {place.root for place in places if place and place.git}
            if len(roots) > 1:
                break
    return roots.pop() if len(roots) == 1 else None


def _mine(
    workspace: Workspace, activity: Activity, agent: Agent, transcript: Transcript, dry_run: bool, mined: Mined
) -> None:
    try:
        if dry_run:
            captured = recaps.rehearse(workspace, agent, transcript)
        else:
            captured = recaps.capture(workspace, activity, agent, transcript, None, past=True)
    except BadInput:
        mined.skipped.append((transcript.path, "it cannot be read"))
        return
    if captured.skipped in (Skip.NOTHING_NEW, Skip.SETTLED):
        mined.unchanged += 1
    elif captured.skipped:
        mined.skipped.append((transcript.path, captured.skipped))
    elif captured.recap and workspace.place:
        mined.quarantined += sum(each.outcome is Outcome.HELD for each in (captured.recap, *captured.skills))
        mined.skills |= {(workspace.place.main, each.slug) for each in captured.skills if not each.refused}
        if captured.recap.outcome in (Outcome.CREATED, Outcome.CHANGED):
            mined.recaps += 1
            mined.agents[agent.NAME] += 1
            mined.projects.add(workspace.place.main)
