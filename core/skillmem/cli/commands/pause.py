import click

from skillmem import settings
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, text
from skillmem.cli.output import report
from skillmem.errors import BadInput

project_option = click.option(
    "--project",
    type=text,
    is_flag=False,
    flag_value=".",
    metavar="[NAME]",
    help="One project alone; by default this one.",
)


def paused_name(cli: CliContext, project: str | None) -> str:
    """Return the name of *project* in the setting `projects.paused`."""
    workspace = cli.workspace
    if project is None:
        return "*"
    if project != "." and not workspace.is_here(project):
        return workspace.named_project(project).id
    if workspace.place is None:
        raise BadInput("This folder is no project. Name one.")
    return workspace.own_scope()


@click.command()
@project_option
@json_option
@click.pass_obj
def command(cli: CliContext, project: str | None, as_json: bool) -> None:
    """Stop recalling and saving for agents, until `resume`."""
    cli.refuse_agent()
    paused = sorted({*cli.workspace.settings.projects_paused, paused_name(cli, project)})
    settings.change(cli.home, "projects.paused", paused)
    report(as_json, {"paused": paused}, f"Memory is paused {'for that project' if project else 'everywhere'}.")
