import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import items, json_option, kinds, text
from skillmem.cli.output import print_json
from skillmem.cli.reviewing import ReviewSession
from skillmem.review import queue
from skillmem.store.activity import Activity


@click.command()
@click.option("--types", type=items, metavar="KIND,KIND", help="Go through every unapproved memory of these kinds.")
@click.option("--source", type=text, help="Go through every unapproved memory from this source, such as pack:NAME.")
@json_option
@click.pass_obj
def command(cli: CliContext, types: tuple[str, ...] | None, source: str | None, as_json: bool) -> None:
    """Owner: go through all that waits, the most used first. With --json, only list it."""
    cli.refuse_agent()
    workspace = cli.workspace
    with Activity(workspace.store) as activity:
        uses = activity.counts()
    asked = types or source
    waiting = (
        queue.unapproved(workspace, kinds(types) if types else None, source)
        if asked
        else queue.waiting(workspace, uses)
    )
    if as_json:
        print_json({"count": len(waiting), "items": [item.as_json(workspace, uses) for item in waiting]})
        return
    session = ReviewSession(cli, cli.owner, uses)
    if not waiting:
        click.echo("Nothing waits.")
    session.run(waiting, offer_week=not asked)
    summary = ", ".join(f"{count} {outcome}" for outcome, count in session.outcomes.items() if count)
    if waiting or summary:
        click.echo(f"\n{summary or 'Nothing was decided'}.")
