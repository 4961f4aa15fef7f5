import click

from skillmem import recovery
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option
from skillmem.cli.output import counted, report
from skillmem.settings import Settings


@click.command()
@json_option
@click.pass_obj
def command(cli: CliContext, as_json: bool) -> None:
    """Save what can be read of a damaged store, and rebuild its indexes. The original is kept."""
    cli.refuse_agent()
    Settings.load(cli.home, cli.env).require_writable()
    done = recovery.repair(cli.home)
    lines = [f"The store holds {counted(done.memories, 'memory', 'memories')}, {done.approved:,} of them approved."]
    if done.backup:
        lines.append(f"What could not be read was taken from {done.backup}, as it was then.")
    if done.kept:
        lines.append(f"The damaged file is kept as {done.kept}.")
    if done.problems:
        lines.append(f"The journal notes {counted(done.problems, 'problem')}, and goes on from what is here now.")
    report(as_json, {"ok": True, **done._asdict()}, "\n".join(lines))
