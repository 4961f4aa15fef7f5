import os

import click

from skillmem.cli import saving
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, scope_options, text
from skillmem.cli.output import report
from skillmem.lifecycle.evidence import DAY, REPORTS
from skillmem.write import changes


@click.command()
@click.argument("slug", type=text)
@click.option("--evidence", type=click.Choice(REPORTS), default=REPORTS[0], help="`failure` weakens it.")
@scope_options
@json_option
@click.pass_obj
def command(cli: CliContext, slug: str, evidence: str, project: str | None, everywhere: bool, as_json: bool) -> None:
    """Say that a memory helped, or was wrong. Your word counts; an agent's or a script's counts little."""
    workspace, memory = cli.workspace, cli.memory(slug, project, everywhere)
    # A shell has no conversation id, so each day counts as one. Each failure that a script reports counts separately.
    own = evidence == "failure" and not cli.for_agent
    conversation = f"shell {os.urandom(8).hex() if own else workspace.store.now() // DAY}"
    counted = changes.reinforce(workspace, memory, saving.author(cli), evidence, conversation)
    standing = workspace.standing(memory)
    document = {
        "slug": memory.slug,
        "strength": standing.strength,
        "lifecycle": standing.stage,
        "evidence": evidence,
        "counted": counted,
        "confirmed_count": standing.helped,
        "failure_count": standing.failed,
    }
    capped = "" if counted else " This report was not counted: there have been enough today."
    report(as_json, document, f"{memory.slug} has strength {standing.strength:.2f} and is {standing.stage}.{capped}")
