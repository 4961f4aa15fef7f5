from typing import Any

import click

from skillmem.cli import scanning
from skillmem.cli.context import CliContext
from skillmem.cli.options import Location, json_flag


@click.command()
@click.argument("paths", nargs=-1, type=Location(exists=True, readable=False))
@scanning.options
@click.option("--store", is_flag=True, help="Scan our store: alone, or as well as PATHS.")
@click.option("--hold", is_flag=True, help="Move our store's memories that reach --fail-on to the quarantine.")
@json_flag
@click.pass_obj
def command(cli: CliContext, /, **options: Any) -> None:
    """Look for poisoned memories in files, folders and other programs' stores.

    Without PATHS: in our store, and in the agents' own instruction and memory files. Exit 1 means a finding, and 2 that
    something could not be read.
    """
    scanning.Scan(cli=cli, **options).run()
