import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, reach_options
from skillmem.cli.output import report
from skillmem.cli.period_options import period_options
from skillmem.lifecycle.strength import Stage
from skillmem.memory import Kind, State
from skillmem.recall.periods import parse_period
from skillmem.render import json_views
from skillmem.store.memories import Selection
from skillmem.trust.frame import render, safe_slug


@click.command()
@click.option("--limit", type=click.IntRange(0, 10**9), default=50, show_default=True)
@click.option("--archived", is_flag=True, help="Those that have faded out of automatic recall.")
@click.option("--retired", is_flag=True, help="Those that were removed or superseded.")
@period_options
@reach_options
@json_option
@click.pass_obj
def command(
    cli: CliContext,
    limit: int,
    archived: bool,
    retired: bool,
    since: str | None,
    until: str | None,
    kind: str | None,
    project: str | None,
    all_projects: bool,
    as_json: bool,
) -> None:
    """List memories, newest first."""
    period = parse_period(since, until, cli.workspace.store.now())
    workspace, memories = cli.workspace, cli.workspace.store.memories
    selection = Selection(
        workspace.scopes(project, everywhere=all_projects),
        [Kind(kind)] if kind else None,
        (State.RETIRED, State.SUPERSEDED) if retired else (State.LIVE,),
        since=period.since,
        until=period.until,
    )
    if archived:
        found = [each for each in list(memories.select(selection)) if workspace.standing(each).stage is Stage.ARCHIVED]
        total, page = len(found), found[:limit]
    else:
        total, page = memories.count(selection), list(memories.select(selection, limit=limit))
    cards = [workspace.card(memory, "") for memory in page]
    more = f"\n\n{len(page):,} of {total:,}; --limit shows more." if total > len(page) else ""
    approved_by: dict[str, list[str]] = {}
    for card in cards:
        if card.approved and not workspace.for_agent and (name := workspace.approver(card.memory)):
            approved_by.setdefault(name, []).append(safe_slug(card.memory.slug))
    more = "".join(f"\n\nApproved by {name}: {', '.join(slugs)}" for name, slugs in approved_by.items()) + more
    items = [json_views.card_json(workspace, card) for card in cards] if as_json else []
    report(as_json, {"count": total, "items": items}, (render(cards) + more).strip() or "There are none here.")
