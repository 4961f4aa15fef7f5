"""The `skillmem` command. Each subcommand is a module in `commands`, imported only when it is run."""

import ast
import keyword
import os
import pkgutil
from importlib import import_module
from pathlib import Path

import click

from skillmem import __version__
from skillmem.cli import commands
from skillmem.cli.options import Location

#: The sections of `--help`. A command that is in none is listed under "Other".
SECTIONS = {
    "Every day": "remember search recall ls cat review ui stats",
    "Set up": "demo init doctor backfill config models pause resume uninstall",
    "Save and change memories": "learn write edit trust rm revert mv pin reinforce unarchive recap project",
    "Import, export and share": "import export skills sync share keys",
    "Security": "why log quarantine revoke lock verify scan gateway rules",
    "Backup and repair": "backup restore repair reindex",
    "For agents and scripts": "mcp hook inject",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(each.name.strip("_").replace("_", "-") for each in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{_module_name(cmd_name)}").command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = {name: summary for name in self.list_commands(ctx) if (summary := read_summary(name)) is not None}
        width = max(map(len, left))
        for title, names in (*SECTIONS.items(), ("Other", " ".join(left))):
            if rows := [(name.ljust(width), left.pop(name)) for name in names.split() if name in left]:
                with formatter.section(title):
                    formatter.write_dl(rows)


def read_summary(name: str) -> str | None:
    """Read the first sentence of a command's help from its source, or None if it is hidden.

    Importing every command would take several times as long as the rest of `--help`.
    """
    module = ast.parse(Path(commands.__file__).with_name(f"{_module_name(name)}.py").read_bytes())
    for node in module.body:
        if isinstance(node, ast.FunctionDef) and node.name == "command":
            if "hidden=True" in ast.unparse(node.decorator_list[0]):
                return None
            return click.Command(name, help=ast.get_docstring(node)).get_short_help_str(limit=300)
    return ""


def _module_name(command_name: str) -> str:
    return command_name.replace("-", "_") + "_" * keyword.iskeyword(command_name)


@click.group(
    cls=Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option("--db", type=Location(dir_okay=False), help="Use this store (also SKILLMEM_DB).")
@click.version_option(__version__, prog_name="skillmem")
@click.pass_context
def skillmem(context: click.Context, db: Path | None) -> None:
    """One local memory for your coding agents. With no command, show this project's state and the next step."""
    from skillmem.cli.context import CliContext

    context.obj = context.obj or CliContext(os.environ, syncs=True)
    if db:
        context.obj.env["SKILLMEM_DB"] = str(db.absolute())
    if context.invoked_subcommand is None:
        from skillmem.cli.overview import describe

        click.echo(describe(context.obj))
