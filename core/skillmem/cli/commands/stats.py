from functools import cache

import click

from skillmem.agents import registry
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, text
from skillmem.cli.output import counted, report, table
from skillmem.llm.usage import usage
from skillmem.mcp.schemas import fixed_characters
from skillmem.render.stats import gather
from skillmem.store.activity import KEPT_DAYS, Activity
from skillmem.trust.frame import safe_slug


@click.command()
@click.option("--days", type=click.IntRange(1, KEPT_DAYS), default=30, show_default=True)
@click.option("--project", type=text, metavar="NAME", help="This project alone; by default, all.")
@json_option
@click.pass_obj
def command(cli: CliContext, days: int, project: str | None, as_json: bool) -> None:
    """Show what was recalled, in which agent, what helped, what it cost, and what never gets used."""
    workspace = cli.workspace
    with Activity(workspace.store) as activity:
        scopes, agents = workspace.scopes(project, everywhere=not cli.for_agent), registry.load()
        stats = gather(workspace, activity, scopes, days, fixed=cache(lambda name: fixed_characters(agents.get(name))))
    stopped = [(safe_slug(rule.slug), count) for rule, count in stats.stopped]
    top = [(safe_slug(memory.slug), tally) for memory, tally in stats.most_recalled]
    unused = [safe_slug(memory.slug) for memory in stats.oldest_unused]
    reader = usage(cli.home).as_json(workspace.store.now())
    groups = {"agent": stats.by_agent, "moment": stats.by_moment, "day": stats.by_day}
    document = {
        **{name: getattr(stats, name) for name in ("days", "memories", "approved", "unused")},
        **stats.total._asdict(),
        **{f"by_{name}": {key: tally._asdict() for key, tally in group.items()} for name, group in groups.items()},
        "most_recalled": [{"slug": slug, **tally._asdict()} for slug, tally in top],
        "oldest_unused": unused,
        "tokens_by_source": stats.tokens_by_source,
        "stopped": [{"slug": slug, "calls": count} for slug, count in stopped],
        "reader": reader,
    }
    recalls, helpful, tokens = stats.total
    parts = [
        f"{counted(stats.memories, 'memory', 'memories')}, {stats.approved:,} approved. In {counted(days, 'day')}: "
        f"{counted(recalls, 'recall')}, {helpful:,} seen to help, about {counted(tokens, 'token')}."
    ]
    if tokens:
        parts[0] += (
            "\nOf those tokens, {hooks:,} came from hooks, frames included, {tool_results:,} from the results of our "
            "tools, and {schemas:,} from their schemas and instructions."
        ).format_map(stats.tokens_by_source)
    for name, rows in (
        ("agent", list(stats.by_agent.items())),
        ("moment", list(stats.by_moment.items())),
        ("memory", top),
    ):
        if rows:
            parts.append(table((name, "recalls", "helped", "tokens"), [(key, *tally) for key, tally in rows]))
    if stopped:
        parts.append(table(("rule", "tool calls stopped"), stopped))
    if unused:
        parts.append(f"{stats.unused:,} not used; the oldest: {', '.join(unused)}")
    parts.append(
        f"Recaps and the judge: {counted(reader['calls'], 'model call')} ({reader['calls_today']} today, "
        f"{reader['failures']} failed), {reader['input_tokens']:,} tokens in and {reader['output_tokens']:,} out."
    )
    report(as_json, document, "\n\n".join(parts))
