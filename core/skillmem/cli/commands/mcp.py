from pathlib import Path

import click

from skillmem.cli.context import CliContext


@click.command()
@click.option("--folder", help="The project's folder, for a client that starts its servers somewhere else.")
@click.pass_obj
def command(cli: CliContext, folder: str | None) -> None:
    """Run the MCP server on stdio."""
    from skillmem.mcp.server import serve

    cli.require_named_store()
    # A client may leave its placeholder for the folder unexpanded.
    if folder and (named := Path(folder).expanduser()).is_dir():
        serve(cli.home, cli.env, named.absolute(), folder_is_named=True)
    else:
        serve(cli.home, cli.env, cli.folder, folder_is_named=False)
