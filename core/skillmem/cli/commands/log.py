from typing import Any

import click

from skillmem.cli.context import CliContext
from skillmem.cli.firewall import state_dir_option
from skillmem.cli.options import json_option, text
from skillmem.cli.output import report, table
from skillmem.render.diff import when
from skillmem.review import audit
from skillmem.review.audit import AuditEvent
from skillmem.trust.frame import frame, safe_slug

#: The details that are our own fixed words.
_NOTES = ("route", "outcome", "change", "judge", "imported", "deletes", "firewall_fault")


@click.command()
@click.argument("about", type=text, required=False, metavar="[TEXT]")
@click.option("--tail", type=click.IntRange(min=0), default=20, show_default=True, help="The last N; 0 for all.")
@state_dir_option
@json_option
@click.pass_obj
def command(cli: CliContext, about: str | None, tail: int, as_json: bool) -> None:
    """Show the audit chain: each write and decision. With TEXT (or a slug, id or hash), when and how that got in."""
    events = audit.events(cli.workspace, about, tail=tail or None)
    items = [_item(event, cli.for_agent and as_json) for event in events]
    listing = table(("#", "WHEN", "EVENT", "ORIGIN", "WHAT", "HASH", "DETAILS"), map(_row, items))
    shown = "The log has no such entries." if not items else frame(listing) if cli.for_agent else listing
    report(as_json, {"count": len(items), "items": items}, shown)


def _item(event: AuditEvent, fixed_words_only: bool) -> dict[str, Any]:
    entry, details = event.entry, event.entry.details
    worded = {"tool": details.get("tool"), **event.writer}
    return {
        "seq": entry.seq,
        "at": entry.at,
        "event": entry.event,
        "origin": entry.origin,
        "slug": event.memory and safe_slug(event.memory.slug),
        "id": event.held_id or None,
        "sha256": entry.digest,
        "findings": details.get("findings", []),
        **{name: details[name] for name in _NOTES if name in details},
        **{name: frame(str(value)) if fixed_words_only else value for name, value in worded.items() if value},
    }


def _row(item: dict[str, Any]) -> tuple[object, ...]:
    what = " ".join(str(item[key]) for key in ("id", "slug", "tool") if item.get(key))
    names = (*_NOTES, "agent", "source", "conversation", "read")
    notes = [name if item[name] is True else f"{name}={item[name]}" for name in names if name in item]
    details = " ".join(map(str, [*item["findings"], *notes]))
    return (
        item["seq"],
        when(item["at"]),
        item["event"],
        item["origin"] or "-",
        what or "-",
        item["sha256"][:12],
        details,
    )
