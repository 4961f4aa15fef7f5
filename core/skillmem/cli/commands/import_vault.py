from pathlib import Path

import click

from skillmem.cli import importing
from skillmem.cli.context import CliContext
from skillmem.cli.options import KIND, Location, json_option, text
from skillmem.exchange.importing.detect import open_sources
from skillmem.memory import Kind


@click.command(hidden=True)
@click.argument("path", type=Location())
@click.option("--project", type=text, metavar="NAME", help="Put every note in this project.")
@click.option("--kind", type=KIND, default="document", help="For notes that name none.")
@click.option("--skip-frontmatter-memories", is_flag=True, help="Leave out exported and agents' memory files.")
@json_option
@click.pass_obj
def command(
    cli: CliContext, path: Path, project: str | None, kind: str, skip_frontmatter_memories: bool, as_json: bool
) -> None:
    """skillmem 0.13's name for `import` of a vault."""
    sources = open_sources(path, cli.home, cli.env, Kind(kind), memories=not skip_frontmatter_memories)
    importing.report_and_exit(cli, importing.take(cli, sources, project=project), as_json)
