import click

from skillmem.cli.context import CliContext
from skillmem.cli.finding import find, only
from skillmem.cli.options import json_option, reach_options, text
from skillmem.cli.output import report
from skillmem.cli.period_options import period_options
from skillmem.memory import Kind
from skillmem.recall.periods import parse_period
from skillmem.recall.search import Query


@click.command()
@click.argument("query", type=text, nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 1000), default=10, show_default=True)
@click.option("--notes/--no-notes", default=True, help="With or without the kind note.")
@period_options
@reach_options
@json_option
@click.pass_obj
def command(
    cli: CliContext,
    query: tuple[str, ...],
    limit: int,
    notes: bool,
    since: str | None,
    until: str | None,
    kind: str | None,
    project: str | None,
    all_projects: bool,
    as_json: bool,
) -> None:
    """Search memories, with a short snippet of each."""
    period = parse_period(since, until, cli.workspace.store.now())
    kinds = only(kind) or (None if notes else [each for each in Kind if each is not Kind.NOTE])
    scopes = cli.workspace.scopes(project, everywhere=all_projects)
    report(as_json, *find(cli, Query(" ".join(query), scopes, kinds, limit, *period), 200, as_json))
