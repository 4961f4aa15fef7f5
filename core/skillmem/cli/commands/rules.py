import click

from skillmem.cli.options import json_option
from skillmem.cli.output import report, table
from skillmem.firewall.rules import RULES


@click.command()
@json_option
def command(as_json: bool) -> None:
    """List the firewall's rules."""
    rows = sorted((rule.id, rule.name, rule.severity.name, rule.summary) for rule in RULES)
    items = [dict(zip(("id", "name", "severity", "summary"), row, strict=True)) for row in rows]
    report(as_json, {"count": len(items), "items": items}, table((), rows))
