from pathlib import Path

import click

from skillmem import recovery
from skillmem.cli.context import CliContext
from skillmem.cli.options import Location, json_option
from skillmem.cli.output import counted, report
from skillmem.settings import Settings


@click.command()
@click.argument("file", type=Location(exists=True, dir_okay=False))
@json_option
@click.pass_obj
def command(cli: CliContext, file: Path, as_json: bool) -> None:
    """Make the store what it was in a backup. What it replaces is kept."""
    cli.refuse_agent()
    Settings.load(cli.home, cli.env).require_writable()
    done = recovery.restore(cli.home, file)
    lines = [f"Restored {counted(done.memories, 'memory', 'memories')}, {done.approved:,} of them approved."]
    if done.kept:
        lines.append(f"What was there before is in {done.kept}.")
    if done.problems:
        lines.append(f"The backup had {counted(done.problems, 'damaged row')} of history or review, now left out.")
    if done.settings_taken:
        lines.append(f"Settings taken from the backup: {', '.join(done.settings_taken)}.")
    if done.settings_left:
        lines.append(f"Settings that differ in its config.toml, and were not taken: {', '.join(done.settings_left)}.")
    if done.foreign_key:
        lines.append(
            f"The backup's approvals are signed by another key. If it is yours: skillmem keys accept {done.foreign_key}"
        )
    report(as_json, {"ok": True, **done._asdict()}, "\n".join(lines))
