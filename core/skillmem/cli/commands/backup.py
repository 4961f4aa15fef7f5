from pathlib import Path

import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import Location, json_option
from skillmem.cli.output import report
from skillmem.errors import Refused
from skillmem.store import backups


@click.command()
@click.argument("file", type=Location(dir_okay=False), required=False)
@json_option
@click.pass_obj
def command(cli: CliContext, file: Path | None, as_json: bool) -> None:
    """Write the store, with its history, approvals, keys and settings, to one file."""
    cli.refuse_agent()  # it holds every project, and the signing key
    store = cli.workspace.store
    if file and file.exists() and not (file.is_file() and (not file.stat().st_size or backups.is_backup(file))):
        raise Refused(f"{file} exists and is not a backup, so it is left alone. Name another file.")
    path = file.absolute() if file else backups.new_path(store, "manual")
    backups.write(store, path)
    report(as_json, {"ok": True, "path": str(path)}, f"Wrote {path}. It holds your signing key: keep it private.")
