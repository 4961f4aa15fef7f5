from pathlib import Path

import click

from skillmem.agents import registry
from skillmem.cli.context import CliContext
from skillmem.cli.options import Location
from skillmem.exchange import native_rules
from skillmem.exchange.importing import claude_memory
from skillmem.exchange.importing.importer import Importer
from skillmem.exchange.importing.rule_files import RuleFiles
from skillmem.workspace import Workspace


@click.command(hidden=True)
@click.argument("folder", type=Location())
@click.pass_obj
def command(cli: CliContext, folder: Path) -> None:
    """For hooks: import agents' own notes on the project in FOLDER, and propose the edits made to imported rules."""
    with Workspace.open(cli.home, cli.env, folder, for_agent=True, clock=cli.clock) as workspace:
        workspace.require_unpaused()
        importer = Importer(workspace)
        for notes in native_rules.note_folders(workspace, registry.load().values()):
            if source := claude_memory.open_notes(notes, folder, isolating=bool(workspace.settings.projects_isolated)):
                importer.take(source)
        for source in RuleFiles(cli.home.user, cli.env).open_all(folder):
            if workspace.store.meta(source.label):
                importer.take(source._replace(changes_only=True, retires=None))
