import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, scope_options, text
from skillmem.cli.output import report
from skillmem.memory import GLOBAL
from skillmem.render import json_views
from skillmem.render.diff import when
from skillmem.trust.escaping import visible
from skillmem.trust.frame import render


@click.command()
@click.argument("slug", type=text)
@click.option("--history", is_flag=True, help="Add each change as a diff. It also shows a removed memory.")
@click.option("--links", is_flag=True, help="Add the memories that it names in [[brackets]], and those that name it.")
@scope_options
@json_option
@click.pass_obj
def command(
    cli: CliContext, slug: str, history: bool, links: bool, project: str | None, everywhere: bool, as_json: bool
) -> None:
    """Show one memory."""
    workspace = cli.workspace
    scopes = [GLOBAL] if everywhere else workspace.scopes(project)
    memory = workspace.find(slug, scopes, live=False) if history else workspace.current(slug, scopes)
    card = workspace.card(memory)
    document = json_views.card_json(workspace, card)
    facts = (
        f"{memory.kind}, {'global' if memory.scope == GLOBAL else 'of a project'}, version {memory.version} of "
        f"{when(memory.updated_at)}, strength {document['strength']:.2f}, {document['lifecycle']}"
    )
    parts = [render([card], full=True), facts + ", pinned" * memory.pinned]
    if not cli.for_agent and (approver := workspace.approver(memory)):
        parts.append(f"Approved by {visible(approver)}.")
    if memory.slug != slug:
        parts.insert(0, f"{slug} was superseded by this memory.")
    if history:
        document["history"] = json_views.history(workspace, memory)
        parts.append(json_views.history_text(workspace, memory))
    if links:
        linked = json_views.links(workspace, memory)
        document |= linked
        parts.append(
            "\n".join(f"{way.replace('_', ' ')}: {', '.join(slugs) or 'none'}" for way, slugs in linked.items())
        )
    report(as_json, document, "\n\n".join(parts))
