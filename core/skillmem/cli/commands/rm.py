import click

from skillmem.cli import saving, syncing
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, scope_options, text
from skillmem.cli.output import report
from skillmem.errors import Refused
from skillmem.review import preview
from skillmem.sync import remotes
from skillmem.write import changes, erasing


@click.command()
@click.argument("slug", type=text)
@click.option("--erase", is_flag=True, help="Wipe its text and history from all your stores, for good.")
@click.option("--reason", type=text, default="", help="Shown to the owner, if the removal has to wait for them.")
@scope_options
@json_option
@click.pass_obj
def command(
    cli: CliContext, slug: str, erase: bool, reason: str, project: str | None, everywhere: bool, as_json: bool
) -> None:
    """Retire a memory; `revert` brings it back. Owner, if it is approved."""
    workspace, author = cli.workspace, saving.author(cli)
    memory = cli.memory(slug, project, everywhere, live=not erase)
    if cli.is_owner and (erase or workspace.approved(memory)):
        cli.show(preview.memory(workspace, memory))
        if erase and remotes.configured(cli.home):
            cli.show(syncing.ERASURE)
        cli.confirm_or_abort("Erase it for good?" if erase else "Remove this approved memory?")
    if erase:
        cli.refuse_agent()
        message = f"Erased {memory.slug}. {erasing.describe_leftovers(erasing.erase(workspace, memory, author))}"
    elif (changes.retract if cli.for_agent else changes.retire)(workspace, memory, author, reason):
        message = f"Retired {memory.slug}."
    else:
        raise Refused(f"Only the owner can remove {memory.slug}, so the request waits in `skillmem review`.")
    report(as_json, {"ok": True, "slug": memory.slug, "erased": erase, "message": message}, message)
