"""Options that the firewall's commands share, under both executables."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import Location
from skillmem.errors import Refused
from skillmem.firewall.policy import Judge
from skillmem.home import Home
from skillmem.settings import Settings


def _move_state(context: click.Context, option: click.Parameter, folder: Path | None) -> None:
    if folder:
        cli: CliContext = context.obj
        moved = {"SKILLMEM_HOME": str(folder), "SKILLMEM_DB": "", "SKILLMEM_STATE_DIR": ""}
        cli.home = replace(Home.locate(cli.env | moved), config=cli.home.config)


state_dir_option = click.option(
    "--state-dir",
    type=Location(file_okay=False),
    callback=_move_state,
    expose_value=False,
    help="Keep the quarantine and the log in this folder, apart from your store.",
)
model_option = click.option("--model", metavar="NAME", help="The judge's model, in place of the setting recap.model.")


def judge_for(cli: CliContext, model: str | None, paths: Iterable[Path] = (), *, capped: bool) -> Judge:
    """The judge, for text from the working folder and from *paths*. *capped* applies the daily cap on model calls."""
    from skillmem.llm.judge import judge

    settings = Settings.load(cli.home, cli.env)
    if any(settings.isolates(path.resolve(), cli.home.user) for path in (cli.folder, *paths) if path):
        raise Refused("That folder is isolated (projects.isolated), so its text is not sent to a judge.")
    settings = replace(settings, recap_model=model or settings.recap_model)
    return partial(judge, home=cli.home, settings=settings, env=cli.env, capped=capped)
