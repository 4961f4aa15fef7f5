from collections import Counter

import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import items, json_option, kinds, text
from skillmem.cli.output import counted, print_json
from skillmem.cli.reviewing import ReviewSession, Stop
from skillmem.review import queue
from skillmem.store.activity import Activity


@click.command()
@click.option("--types", type=items, metavar="KIND,KIND", help="Go through every unapproved memory of these kinds.")
@click.option("--source", type=text, help="Go through every unapproved memory from this source, such as pack:NAME.")
@json_option
@click.pass_obj
def command(shell: CliContext, types: tuple[str, ...] | None, source: str | None, as_json: bool) -> None:
    """Owner: go through all that waits, the most used first. With --json, only list it."""
    shell.refuse_agent()
    workspace = shell.workspace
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
    sitting, outcomes = ReviewSession(shell, shell.owner), Counter[str]()
    for number, item in enumerate(waiting, 1):
        given = (
            f", given to agents {counted(uses[item.memory.id], 'time')}"
            if item.memory and item.memory.id in uses
            else ""
        )
        try:
            outcomes[sitting.decide(item, f"\n[{number}/{len(waiting)}] {item.reason.wording}{given}")] += 1
        except Stop:
            break
    summary = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items() if outcome)
    click.echo(f"\n{summary or 'Nothing was decided'}." if waiting else "Nothing waits.")
