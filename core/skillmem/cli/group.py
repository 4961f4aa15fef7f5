"""The `skillmem` command. Each subcommand is a module in `commands`, imported when it is asked for."""

import keyword
import os
import pkgutil
from importlib import import_module
from pathlib import Path

import click

from skillmem import __version__
from skillmem.cli import commands
from skillmem.cli.context import CliContext
from skillmem.cli.options import Location


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(each.name.strip("_").replace("_", "-") for each in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = cmd_name.replace("-", "_") + "_" * keyword.iskeyword(cmd_name)
        command: click.Command = import_module(f"{commands.__name__}.{module}").command
        command.name = cmd_name
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option("--db", type=Location(dir_okay=False), help="Use this store (also SKILLMEM_DB).")
@click.version_option(__version__, prog_name="skillmem")
@click.pass_context
def skillmem(context: click.Context, db: Path | None) -> None:
    """One local memory for your coding agents. Start with `skillmem demo`, then `skillmem init`."""
    context.obj = context.obj or CliContext(os.environ, syncs=True)
    if db:
        context.obj.env["SKILLMEM_DB"] = str(db.absolute())
