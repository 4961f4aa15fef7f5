"""The `memwall` executable: the firewall's commands alone, with memwall's own flags."""

import os
from typing import Any

import click

from skillmem import __version__
from skillmem.cli import scanning
from skillmem.cli.commands import gateway, log, quarantine, rules
from skillmem.cli.context import CliContext
from skillmem.cli.options import Location
from skillmem.cli.running import run


@click.group(
    commands={"gateway": gateway.command, "quarantine": quarantine.command, "log": log.command, "rules": rules.command},
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="memwall %(version)s (skillmem)")
@click.pass_context
def memwall(context: click.Context) -> None:
    """Scan agents' memory stores for poison, and guard any MCP memory server. This is skillmem's firewall."""
    context.obj = context.obj or CliContext(os.environ)


@memwall.command()
@click.argument("paths", nargs=-1, required=True, type=Location(exists=True, readable=False))
@click.option("--json", "json_file", type=scanning.OUTPUT, help="Also write a JSON report.")
@scanning.options
@click.pass_obj
def scan(cli: CliContext, /, **options: Any) -> None:
    """Look for poisoned memories in files, folders and stores. Exit 1 means a finding, and 2 unread input."""
    scanning.Scan(cli=cli, **options).run()


def main() -> None:
    run(memwall, "memwall")
