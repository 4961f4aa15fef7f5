from pathlib import Path

import click

from skillmem.cli import importing
from skillmem.cli.context import CliContext
from skillmem.cli.options import Location, json_option, scope_options
from skillmem.errors import BadInput
from skillmem.exchange.importing.detect import open_sources
from skillmem.exchange.importing.rule_files import RuleFiles


@click.command()
@click.argument("path", type=Location(), required=False)
@importing.dry_run_option
@click.option("-v", "--verbose", is_flag=True, help="List every file, however many there are.")
@scope_options
@json_option
@click.pass_obj
def command(
    cli: CliContext,
    path: Path | None,
    dry_run: bool,
    verbose: bool,
    project: str | None,
    everywhere: bool,
    as_json: bool,
) -> None:
    """Bring memories in, unapproved. The format is detected, and repeating an import is safe.

    With no PATH, it imports the rules in the instruction files that agents load here, such as CLAUDE.md.
    What lies in a repository belongs to that project.
    """
    if path:
        sources = open_sources(path, cli.home, cli.env)
    elif not (sources := RuleFiles(cli.home.user, cli.env).open_all(cli.folder or cli.home.user)):
        raise BadInput("There is no instruction file here, such as CLAUDE.md or AGENTS.md. Name a PATH to import.")
    report = importing.take(cli, sources, dry_run=dry_run, project=project, everywhere=everywhere)
    importing.report_and_exit(cli, report, as_json, verbose=verbose)
