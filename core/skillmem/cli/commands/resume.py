import click

from skillmem import settings
from skillmem.cli.commands.pause import paused_name, project_option
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option
from skillmem.cli.output import report
from skillmem.errors import Refused


@click.command()
@project_option
@json_option
@click.pass_obj
def command(cli: CliContext, project: str | None, as_json: bool) -> None:
    """End a pause: of every project, or of one."""
    cli.refuse_agent()
    paused = sorted(set(cli.workspace.settings.projects_paused) - {paused_name(cli, project)}) if project else []
    if "*" in paused:
        raise Refused("Memory is paused everywhere. `skillmem resume` without --project ends that.")
    settings.change(cli.home, "projects.paused", paused or None)
    report(as_json, {"paused": paused}, f"Memory is on {'for that project' if project else 'everywhere'}.")
