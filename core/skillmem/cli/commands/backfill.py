import click

from skillmem.agents import registry
from skillmem.capture.backfill import Mined, backfill
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option
from skillmem.cli.output import counted, progress, report
from skillmem.errors import BadInput


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would be saved, and save nothing.")
@click.option("--agent", "agents", metavar="NAME", multiple=True, help="This agent's transcripts alone. Repeatable.")
@click.option("--here", is_flag=True, help="This project's conversations alone.")
@json_option
@click.pass_obj
def command(shell: CliContext, dry_run: bool, agents: tuple[str, ...], here: bool, as_json: bool) -> None:
    """Make recaps and candidate skills from the transcripts already on disk, with no model."""
    if set(agents) - registry.load().keys():
        raise BadInput(f"The agents are {', '.join(registry.load())}.")
    with progress("Reading conversations") as advance:
        mined = backfill(shell.workspace, agents=agents, here=here, dry_run=dry_run, progress=advance)
    document = {
        "dry_run": dry_run,
        **{name: getattr(mined, name) for name in ("conversations", "recaps", "quarantined", "unchanged")},
        "skills": len(mined.skills),
        "projects": len(mined.projects),
        "agents": mined.agents,
        "skipped": [{"source": str(path), "reason": reason} for path, reason in mined.skipped],
    }
    report(as_json, document, _text(mined, dry_run))


def _text(mined: Mined, dry_run: bool) -> str:
    if not mined.conversations:
        return "No agent has a transcript on disk to read."
    saved = f"{counted(mined.recaps, 'recap')} and {counted(len(mined.skills), 'candidate skill')}"
    lines = [
        f"Found {counted(mined.conversations, 'conversation')}. {'Would save' if dry_run else 'Saved'} {saved} "
        f"in {counted(len(mined.projects), 'project')}, all unapproved.",
        *(f"  {agent}: {counted(count, 'recap')}" for agent, count in mined.agents.most_common()),
    ]
    if mined.unchanged:
        lines.append(f"Read before: {mined.unchanged:,}.")
    if mined.quarantined:
        held = "The firewall would hold" if dry_run else "The firewall held"
        lines.append(f"{held} {mined.quarantined:,}; `skillmem quarantine list` shows what is held.")
    reasons = [reason for _, reason in mined.skipped]
    lines += [f"Skipped {reasons.count(reason):,}: {reason}." for reason in dict.fromkeys(reasons)]
    return "\n".join(lines)
