import click

from skillmem.cli import saving
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, text
from skillmem.cli.output import report
from skillmem.memory import GLOBAL
from skillmem.write import changes
from skillmem.write.save import destination


@click.command()
@click.argument("slug", type=text)
@click.option("--global", "everywhere", is_flag=True, help="Make it global.")
@click.option("--project", type=text, metavar="NAME", help="Move it to this project.")
@click.option("--from", "source", type=text, metavar="NAME", help="The project that it is in, if not this one.")
@json_option
@click.pass_obj
def command(
    cli: CliContext, slug: str, everywhere: bool, project: str | None, source: str | None, as_json: bool
) -> None:
    """Change a memory's scope; with no option, to this project. Its approval ends, since it covered the scope."""
    cli.refuse_agent()
    workspace = cli.workspace
    workspace.find(slug, [*workspace.scopes(source), *workspace.scopes()])  # before a project is made for it
    scope = destination(workspace, project=project, everywhere=everywhere)
    elsewhere = [
        each for each in workspace.scopes(source) if each != scope and workspace.store.memories.find(each, slug)
    ]
    memory = workspace.find(slug, elsewhere or [scope], strict=True)
    was_approved = workspace.approved(memory) and memory.scope != scope
    if was_approved and cli.is_owner:
        cli.confirm_or_abort(f"Moving {memory.slug} ends its approval. Move it?")
    moved = changes.move(workspace, memory, scope, saving.author(cli))
    where = "global" if scope == GLOBAL else "in that project" if project else "in this project"
    report(as_json, {"ok": True, "slug": moved.slug, "global": scope == GLOBAL}, f"{moved.slug} is now {where}.")
    if was_approved:
        saving.offer_approval(cli, moved)
