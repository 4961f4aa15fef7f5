import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, scope_options, text
from skillmem.cli.output import report
from skillmem.cli.saving import offer_approval
from skillmem.review import decisions, preview


@click.command()
@click.argument("slugs", metavar="SLUG...", nargs=-1, required=True, type=text)
@click.option("--untrust", is_flag=True, help="Withdraw the approval, for good.")
@scope_options
@json_option
@click.pass_obj
def command(
    cli: CliContext, slugs: tuple[str, ...], untrust: bool, project: str | None, everywhere: bool, as_json: bool
) -> None:
    """Owner: approve the exact text shown, so that agents get it as your own."""
    owner, workspace = cli.owner, cli.workspace
    memories = [cli.memory(slug, project, everywhere) for slug in slugs]
    for memory in memories:
        if untrust:
            cli.show(preview.memory(workspace, memory))
            if cli.confirm("Withdraw its approval?"):
                decisions.untrust(workspace, memory, owner)
                cli.show(f"{memory.slug} is not approved.")
        elif workspace.approved(memory):
            cli.show(f"{memory.slug} is approved already.")
        else:
            offer_approval(cli, memory)
    trusted = {memory.slug: workspace.approved(memory) for memory in memories}
    report(as_json, {"items": [{"slug": slug, "trusted": value} for slug, value in trusted.items()]}, "")
    if untrust in trusted.values():
        raise click.exceptions.Exit(1)
