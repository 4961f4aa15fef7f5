from dataclasses import replace

import click

from skillmem.cli import saving
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, scope_options, text
from skillmem.errors import NotFound
from skillmem.memory import Origin, State
from skillmem.write.author import Author


@click.command()
@click.argument("slug", type=text)
@click.option(
    "--to", "number", type=int, metavar="VERSION", help="As `cat --history` numbers them; by default the last."
)
@scope_options
@json_option
@click.pass_obj
def command(
    shell: CliContext, slug: str, number: int | None, project: str | None, everywhere: bool, as_json: bool
) -> None:
    """Go back to an earlier text, or bring back a removed memory. An old approval does not come back."""
    workspace, memory = shell.workspace, shell.memory(slug, project, everywhere, live=False)
    texts = {each.number: (each.content, each.provenance) for each in workspace.store.memories.history(memory)}
    if memory.state is not State.LIVE:
        shell.refuse_agent()  # it may be the owner who removed it
        texts[memory.version] = memory.content, memory.provenance
    number = max(texts, default=0) if number is None else number
    if number not in texts or (shell.for_agent and texts[number][0].scope != memory.scope):
        raise NotFound(f"{memory.slug} has no such earlier version. `skillmem cat --history` shows what it has.")
    content, provenance = texts[number]
    # The text keeps its origin, but only the owner can bring one back as the owner's.
    writer = saving.author(shell)
    if writer.owner or provenance.origin is not Origin.OWNER:
        writer = Author(provenance, writer.owner)
    saving.save(shell, replace(content, scope=memory.scope), as_json, reason=f"back to version {number}", writer=writer)
