from pathlib import Path

import click

from skillmem.agents import registry
from skillmem.cli import importing
from skillmem.cli.context import CliContext
from skillmem.cli.options import Location, json_option
from skillmem.errors import BadInput
from skillmem.exchange.importing import claude_memory


@click.command(hidden=True)
@click.option("--source", type=Location(), help="This folder alone (also SKILLMEM_SOURCE_DIR).")
@json_option
@click.pass_obj
def command(cli: CliContext, source: Path | None, as_json: bool) -> None:
    """skillmem 0.13's name for `import` of Claude Code's memory folders."""
    if source is None and cli.env.get("SKILLMEM_SOURCE_DIR"):
        source = Path(cli.env["SKILLMEM_SOURCE_DIR"])
    if source and not source.is_dir():
        raise BadInput("There is no such folder.")
    if source:
        folders = claude_memory.folders(source) or [source]
    else:
        folders = claude_memory.installed(registry.load().values(), cli.home.user, cli.env)
    importing.report_and_exit(cli, importing.take(cli, map(claude_memory.open_folder, folders)), as_json)
