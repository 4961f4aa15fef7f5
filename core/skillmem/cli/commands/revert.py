import click

from skillmem.cli import saving
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, scope_options, text
from skillmem.write.save import revert


@click.command()
@click.argument("slug", type=text)
@click.option(
    "--to", "number", type=int, metavar="VERSION", help="As `cat --history` numbers them; by default the last."
)
@scope_options
@json_option
@click.pass_obj
def command(
    cli: CliContext, slug: str, number: int | None, project: str | None, everywhere: bool, as_json: bool
) -> None:
    """Go back to an earlier text, or bring back a removed memory. An old approval does not come back."""
    memory = cli.memory(slug, project, everywhere, live=False)
    saving.announce(cli, revert(cli.workspace, memory, saving.author(cli), number), as_json)
