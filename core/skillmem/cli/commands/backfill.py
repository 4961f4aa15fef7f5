from collections import Counter
from collections.abc import Collection

import click

from skillmem.agents import registry
from skillmem.capture.backfill import BackfillReport, backfill, count_unread, highlights
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option
from skillmem.cli.output import counted, progress, report
from skillmem.errors import BadInput
from skillmem.trust.frame import render
from skillmem.workspace import Workspace


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would be saved, and save nothing.")
@click.option("--agent", "agents", metavar="NAME", multiple=True, help="This agent's transcripts alone. Repeatable.")
@click.option("--here", is_flag=True, help="This project's conversations alone.")
@json_option
@click.pass_obj
def command(cli: CliContext, dry_run: bool, agents: tuple[str, ...], here: bool, as_json: bool) -> None:
    """Make recaps and lessons from the transcripts already on disk, with no model."""
    if set(agents) - registry.load().keys():
        raise BadInput(f"The agents are {', '.join(registry.load())}.")
    found = _run(cli.workspace, agents, here=here, dry_run=dry_run)
    document = {
        "dry_run": dry_run,
        **{name: getattr(found, name) for name in ("conversations", "recaps", "quarantined", "unchanged")},
        **{name: len(getattr(found, name)) for name in ("skills", "rules", "projects")},
        "agents": found.agents,
        "skipped": [{"source": str(path), "reason": reason} for path, reason in found.skipped],
        "unread": found.unread,
    }
    report(as_json, document, _text(cli.workspace, found, dry_run))


def offer_backfill(workspace: Workspace) -> None:
    """Ask a person at a terminal whether to read their past conversations, and show what that found."""
    count = count_unread(workspace) if workspace.settings.recap_enabled and not workspace.settings.store_readonly else 0
    question = f"Make {counted(count, 'past conversation')} searchable now? No model is called and nothing is sent."
    if count and click.confirm(question, default=True):
        click.echo(_text(workspace, _run(workspace), dry_run=False))
    elif count:
        click.echo("`skillmem backfill` does it at any time.")


def _run(
    workspace: Workspace, agents: Collection[str] = (), *, here: bool = False, dry_run: bool = False
) -> BackfillReport:
    with progress("Reading conversations") as advance:
        return backfill(workspace, agents=agents, here=here, dry_run=dry_run, progress=advance)


def _text(workspace: Workspace, found: BackfillReport, dry_run: bool) -> str:
    if not found.conversations:
        return "No agent has a transcript on disk to read."
    saved = f"{counted(found.recaps, 'recap')} and {counted(len(found.skills), 'candidate skill')}"
    lines = [
        f"Found {counted(found.conversations, 'conversation')}. {'Would save' if dry_run else 'Saved'} {saved} "
        f"in {counted(len(found.projects), 'project')}, all unapproved.",
        *(f"  {agent}: {counted(count, 'recap')}" for agent, count in found.agents.most_common()),
    ]
    if found.rules:
        lines.append(
            f"You stated {counted(len(found.rules), 'rule')} in them; `skillmem review` is where you approve one."
        )
    if found.unchanged:
        lines.append(f"Read before: {found.unchanged:,}.")
    if found.quarantined:
        held = "The firewall would hold" if dry_run else "The firewall held"
        lines.append(f"{held} {counted(found.quarantined, 'passage')}; `skillmem quarantine list` shows what is held.")
    lines += [f"Skipped {count:,}: {reason}." for reason, count in Counter(why for _, why in found.skipped).items()]
    lines += [f"Not read in {kind} ({count:,})." for kind, count in found.unread.most_common()]
    if not dry_run and (cards := highlights(workspace, found)):
        lines += ["", "For example:", render(cards), "Find the rest with `skillmem search WORDS` in a project."]
    return "\n".join(lines)
