from pathlib import Path

import click

from skillmem.cli.context import CliContext


@click.command()
@click.option("--folder", help="The project's folder, for a client that starts its servers somewhere else.")
@click.pass_obj
def command(shell: CliContext, folder: str | None) -> None:
    """Run the MCP server on stdio."""
    from skillmem.mcp.server import serve

    # A client may leave its placeholder for the folder unexpanded.
    named = Path(folder).expanduser() if folder else None
    serve(shell.home, shell.env, named.absolute() if named and named.is_dir() else shell.folder)
