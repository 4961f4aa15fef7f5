import click

from skillmem.cli import saving
from skillmem.cli.context import CliContext
from skillmem.cli.editing import as_document, edited
from skillmem.cli.options import json_option, scope_options, text
from skillmem.cli.output import report
from skillmem.errors import Refused
from skillmem.review import preview


@click.command()
@click.argument("slug", type=text)
@click.option("--reason", type=text, default="edited", help="For its history.")
@scope_options
@json_option
@click.pass_obj
def command(cli: CliContext, slug: str, reason: str, project: str | None, everywhere: bool, as_json: bool) -> None:
    """Owner: change a memory in your editor ($VISUAL or $EDITOR)."""
    cli.require_owner()
    memory = cli.memory(slug, project, everywhere)
    if changed := edited(cli, memory.content):
        if cli.memory(slug, project, everywhere).digest != memory.digest:
            question = f"{memory.slug} was changed while you edited it. Replace that change? It stays in the history."
            if not cli.confirm(question):
                cli.show(f"Your edit was:\n{preview.quoted(as_document(changed))}")
                raise Refused("Nothing was changed.")
        saving.save(cli, changed, as_json, reason=reason)
    else:
        report(as_json, {"ok": True, "slug": memory.slug, "outcome": "unchanged"}, "Nothing was changed.")
