"""Capture the transcripts that are already on disk, each into its own project, with no model."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from skillmem.agents import registry
from skillmem.agents.contract import Agent
from skillmem.agents.transcripts import Transcript
from skillmem.capture import opening, recaps
from skillmem.capture import progress as capture_progress
from skillmem.capture.recaps import Skip
from skillmem.capture.transcripts import conversations, is_here, workspace_of
from skillmem.errors import BadInput
from skillmem.memory import RECAP
from skillmem.store.activity import Activity
from skillmem.store.exposure import Exposures
from skillmem.store.git_folder import locate
from skillmem.store.memories import Selection
from skillmem.trust.frame import DisplayedMemory
from skillmem.workspace import Workspace
from skillmem.write.outcome import Outcome


@dataclass
class BackfillReport:
    conversations: int = 0
    recaps: int = 0
    skills: set[tuple[Path, str]] = field(default_factory=set)  #: by project and slug
    rules: set[tuple[Path, str]] = field(default_factory=set)
    quarantined: int = 0
    unchanged: int = 0
    agents: Counter[str] = field(default_factory=Counter)  #: recaps by agent
    projects: set[Path] = field(default_factory=set)
    skipped: list[tuple[Path, str]] = field(default_factory=list)
    unread: Counter[str] = field(default_factory=Counter)  #: rows that were not understood, by agent and kind
    scopes: set[str] = field(default_factory=set)  #: the projects that got a recap


def backfill(
    workspace: Workspace,
    *,
    agents: Collection[str] = (),
    here: bool = False,
    dry_run: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> BackfillReport:
    """Capture what is new, and rebuild untouched recaps of an earlier format. A run that was stopped goes on."""
    if not dry_run:
        workspace.require_writable()
    found = conversations(workspace, agents)
    if here or workspace.for_agent:
        found = [pair for pair in found if is_here(workspace, pair[1])]
    report = BackfillReport(conversations=len(found))
    with Activity(workspace.store) as activity:
        exposures = Exposures(activity)
        if not dry_run:
            capture_progress.mark_private(workspace.store, exposures.private_conversations())
        exposures.expire(workspace.store.now())
        for done, (agent, transcript) in enumerate(found):
            progress(done, len(found))
            mark = capture_progress.read(workspace.store, transcript.conversation)
            if _is_unchanged(transcript, mark):
                report.unchanged += 1
            elif mark.private or exposures.is_private(transcript.conversation):
                report.skipped.append((transcript.path, Skip.PRIVATE))
            else:
                try:
                    _capture(workspace, activity, agent, transcript, dry_run, report)
                except BadInput as error:
                    why = str(error).replace(str(transcript.path), "").rpartition(": ")[2].rstrip(".")
                    report.skipped.append((transcript.path, f"it cannot be read ({' '.join(why.split())})"))
    return report


def _repository(agent: Agent, transcript: Transcript, user: Path) -> Path | None:
    """For a client that records no folder: return the repository whose files it touched, if there is just one."""
    roots: set[Path] = set()
    for entry in registry.records(agent).entries(transcript):
        names = [name for name in (entry.tool.files if entry.tool else ()) if "\0" not in name]
        places = [locate(Path(name).parent, user) for name in names if Path(name).is_absolute()]
        roots |= {place.root for place in places if place and place.git}
        if len(roots) > 1:
            break
    return roots.pop() if len(roots) == 1 else None


def _capture(
    caller: Workspace, activity: Activity, agent: Agent, transcript: Transcript, dry_run: bool, report: BackfillReport
) -> None:
    folder = transcript.folder or _repository(agent, transcript, caller.store.home.user)
    if folder is None:
        report.skipped.append((transcript.path, "its project cannot be told"))
        return
    workspace = workspace_of(caller, activity, transcript.conversation, folder)
    if dry_run:
        captured = recaps.dry_run_capture(workspace, agent, transcript)
    else:
        captured = recaps.capture(workspace, activity, agent, transcript, None, past=True)
    report.unread.update({f"{agent.NAME}: {kind}": count for kind, count in captured.unread})
    if captured.skipped in (Skip.NOTHING_NEW, Skip.SETTLED):
        report.unchanged += 1
    elif captured.skipped:
        report.skipped.append((transcript.path, captured.skipped))
    elif captured.recap and workspace.place:
        project, written = workspace.place.main, (captured.recap, *captured.held, *captured.skills, *captured.rules)
        report.quarantined += sum(each.outcome is Outcome.HELD for each in written)
        report.skills |= {(project, each.slug) for each in captured.skills if each.outcome is Outcome.CREATED}
        report.rules |= {(project, each.slug) for each in captured.rules if each.outcome is Outcome.CREATED}
        if captured.recap.outcome in (Outcome.CREATED, Outcome.CHANGED):
            report.recaps += 1
            report.agents[agent.NAME] += 1
            report.projects.add(project)
            report.scopes |= {workspace.project.id} if workspace.project else set()


def count_unread(workspace: Workspace) -> int:
    """Return how many conversations on disk a backfill would read."""
    found = (transcript for _, transcript in conversations(workspace))
    marks = ((each, capture_progress.read(workspace.store, each.conversation)) for each in found)
    return sum(not (_is_unchanged(each, mark) or mark.private or mark.revoked) for each, mark in marks)


def highlights(workspace: Workspace, report: BackfillReport) -> list[DisplayedMemory]:
    """Return the latest recap and the best lesson of this project, or else of the latest one that is not isolated."""
    here = workspace.store.projects.of(workspace.place) if workspace.place else None
    scopes = [here.id] if here and here.id in report.scopes else [s for s in report.scopes if not workspace.isolated(s)]
    memories = workspace.store.memories
    recaps_found = list(memories.select(Selection(scopes, source=RECAP), limit=1))
    lessons = memories.select(Selection(scopes, source=opening.LESSON), limit=200)
    best = sorted(lessons, key=lambda lesson: -opening.count_conversations(workspace, lesson))[:1]
    cards = [workspace.card(each, opening.carry_on_text(each)) for each in recaps_found]
    counts = ((each, opening.count_conversations(workspace, each)) for each in best)
    return cards + [workspace.card(each, f"Seen in {count} conversations." * (count > 1)) for each, count in counts]


def _is_unchanged(transcript: Transcript, mark: capture_progress.Mark) -> bool:
    return 0 < transcript.modified == mark.modified and mark.format == capture_progress.RECAP_FORMAT
