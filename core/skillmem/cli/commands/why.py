import click

from skillmem.capture.provenance import trail
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, scope_options, text
from skillmem.cli.output import report
from skillmem.errors import NotFound
from skillmem.memory import GLOBAL, Memory, is_slug
from skillmem.trust.escaping import visible
from skillmem.trust.frame import frame, safe_slug


@click.command()
@click.argument("slug", type=text)
@scope_options
@json_option
@click.pass_obj
def command(cli: CliContext, slug: str, project: str | None, everywhere: bool, as_json: bool) -> None:
    """Show who wrote a memory, after reading what, who approved it and where it was injected."""
    found = trail(cli.workspace, _memory(cli, slug, project, everywhere))
    name = safe_slug(found.memory.slug)
    heading = f"{name}: {found.memory.kind}, {found.memory.state}, {'approved' if found.approved else 'unapproved'}"
    if cli.for_agent:
        # No approval covers a memory's labels and addresses, so they are framed even where its text is approved.
        framed = frame(found.text())
        report(as_json, {"slug": name, **found.facts(), "trail": framed}, f"{heading}\n{framed}")
    else:
        report(as_json, {"slug": name, **found.as_json()}, f"{heading}\n{visible(found.text())}")


def _memory(cli: CliContext, slug: str, project: str | None, everywhere: bool) -> Memory:
    """Find the memory. A person, but no agent, may also ask about one that is held."""
    workspace = cli.workspace
    scopes = [GLOBAL] if everywhere else workspace.scopes(project)
    try:
        return workspace.find(slug, scopes, live=False)
    except NotFound:
        held = [memory for scope in scopes if is_slug(slug) and (memory := workspace.store.memories.find(scope, slug))]
        if cli.for_agent or not held:
            raise
        return held[0]
