import click

from skillmem.cli import saving
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, scope_options, text
from skillmem.cli.output import report
from skillmem.errors import Refused
from skillmem.write import changes


@click.command()
@click.argument("slug", type=text)
@click.option("--off", is_flag=True, help="Let it fade again.")
@scope_options
@json_option
@click.pass_obj
def command(cli: CliContext, slug: str, off: bool, project: str | None, everywhere: bool, as_json: bool) -> None:
    """Keep a memory from fading."""
    memory = cli.memory(slug, project, everywhere)
    if not changes.pin(cli.workspace, memory, saving.author(cli), not off):
        raise Refused(f"{memory.slug} is approved, so the request waits for the owner in `skillmem review`.")
    document = {"slug": memory.slug, "pinned": not off, "changed": memory.pinned == off}
    report(as_json, document, f"{memory.slug} is {'not pinned' if off else 'pinned'}.")
