"""Options that the firewall's commands share, under both executables."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from skillmem.cli.context import Shell
from skillmem.errors import Refused
from skillmem.firewall.findings import Finding
from skillmem.firewall.policy import Judge, Opinion
from skillmem.settings import Settings


def _move_state(context: click.Context, option: click.Parameter, folder: Path | None) -> None:
    if folder:
        shell: Shell = context.obj
        shell.env = {
            name: value for name, value in shell.env.items() if name not in ("SKILLMEM_DB", "SKILLMEM_STATE_DIR")
        }
        shell.env["SKILLMEM_HOME"] = str(folder.absolute())


state_dir_option = click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    callback=_move_state,
    expose_value=False,
    help="Keep the quarantine and the log in this folder, apart from your store.",
)
model_option = click.option("--model", metavar="NAME", help="The judge's model, in place of the setting recap.model.")


def judge_for(shell: Shell, model: str | None) -> Judge:
    from skillmem.reader.judge import judge  # type: ignore[import-not-found, unused-ignore]

    settings = Settings.load(shell.home, shell.env)
    if shell.folder and settings.isolates(shell.folder, shell.home.user):
        raise Refused("This folder is isolated (projects.isolated), so its text is not sent to a judge.")
    settings = replace(settings, recap_model=model or settings.recap_model)

    def ask(text: str, findings: Sequence[Finding]) -> Opinion:
        verdict = judge(text, findings, home=shell.home, settings=settings, env=shell.env)
        return Opinion(verdict.verdict, verdict.confidence, verdict.reason)

    return ask
