from pathlib import Path

import click

from skillmem.cli import importing
from skillmem.cli.context import CliContext
from skillmem.cli.options import Location, json_option, scope_options
from skillmem.exchange.importing.detect import open_sources


@click.command()
@click.argument("path", type=Location())
@importing.dry_run_option
@click.option("-v", "--verbose", is_flag=True, help="List every file, however many there are.")
@scope_options
@json_option
@click.pass_obj
def command(
    shell: CliContext, path: Path, dry_run: bool, verbose: bool, project: str | None, everywhere: bool, as_json: bool
) -> None:
    """Bring memories in, unapproved. The format is detected, and repeating an import is safe."""
    account = importing.take(
        shell, open_sources(path, shell.home), dry_run=dry_run, project=project, everywhere=everywhere
    )
    importing.conclude(shell, account, as_json, verbose=verbose)
