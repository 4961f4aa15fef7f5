import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, scope_options, text
from skillmem.cli.output import report
from skillmem.review import decisions


@click.command()
@click.argument("slug", type=text)
@scope_options
@json_option
@click.pass_obj
def command(cli: CliContext, slug: str, project: str | None, everywhere: bool, as_json: bool) -> None:
    """Owner: bring a faded or failing memory back into automatic recall."""
    owner, memory = cli.owner, cli.memory(slug, project, everywhere)
    decisions.keep(cli.workspace, memory, owner)
    standing = cli.workspace.standing(memory)
    document = {"slug": memory.slug, "strength": standing.strength, "lifecycle": standing.stage}
    report(as_json, document, f"{memory.slug} is {standing.stage}, with strength {standing.strength:.2f}.")
