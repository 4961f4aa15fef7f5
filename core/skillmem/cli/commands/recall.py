from contextlib import closing

import click

from skillmem.cli.context import CliContext
from skillmem.cli.finding import find, only
from skillmem.cli.options import json_option, reach_options, text
from skillmem.cli.output import report
from skillmem.recall.engine import Recaller
from skillmem.recall.inject import explain
from skillmem.recall.queries import Prompt
from skillmem.recall.search import Query


@click.command()
@click.argument("query", type=text)
@click.option("-n", "--limit", type=click.IntRange(1, 1000), default=5, show_default=True)
@click.option(
    "--explain", "explaining", is_flag=True, help="Say why each would be given, pointed to or left out for this prompt."
)
@click.option("--no-reinforce", is_flag=True, hidden=True, expose_value=False)  # recalling never reinforces
@reach_options
@json_option
@click.pass_obj
def command(
    cli: CliContext,
    query: str,
    limit: int,
    explaining: bool,
    kind: str | None,
    project: str | None,
    all_projects: bool,
    as_json: bool,
) -> None:
    """Show the memories that best fit a task, a question or an error."""
    workspace = cli.workspace
    scopes = workspace.scopes(project, everywhere=all_projects)
    document, shown = find(cli, Query(query, scopes, only(kind), limit), 1500, as_json)
    if explaining:
        with closing(Recaller(workspace.store, cli.home, workspace.settings.recall_semantic)) as recaller:
            verdicts = explain(workspace, recaller, Prompt(query))
        document["explain"] = [
            {key: value for key, value in each._asdict().items() if key != "memory_id"} for each in verdicts
        ]
        lines = [f"- {each.slug}: {each.reason}" for each in verdicts]
        shown += "\n\nAs a prompt in this folder:\n" + ("\n".join(lines) or "No memory comes near.")
    report(as_json, document, shown)
