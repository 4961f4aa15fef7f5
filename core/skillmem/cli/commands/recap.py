from pathlib import Path

import apsw
import click

from skillmem import diagnostics
from skillmem.capture import worker
from skillmem.capture.cleaning import shortened
from skillmem.cli.context import CliContext
from skillmem.cli.options import Location, json_option
from skillmem.cli.output import report, warn
from skillmem.errors import Refused, UserError
from skillmem.store.database import explain
from skillmem.trust.frame import render
from skillmem.workspace import Workspace

_MAX_SHOWN_CHARS = 4000


@click.command()
@click.argument("transcript", type=Location(), required=False)
@click.option("--force/--no-force", help="Summarise it from the start, even if nothing is new.")
@click.option("--no-model", is_flag=True, help="Use no model, whatever the setting recap.reader says.")
@click.option("--worker", "conversation", hidden=True)
@json_option
@click.pass_obj
def command(
    cli: CliContext, transcript: Path | None, force: bool, no_model: bool, conversation: str | None, as_json: bool
) -> None:
    """Summarise one conversation: the one in TRANSCRIPT, or this project's latest."""
    if conversation is not None:
        _work(cli, conversation)
        return
    workspace = cli.workspace
    captured = worker.recap_now(workspace, transcript, again=force, model=not no_model)
    if captured.recap is None:
        raise Refused(f"No recap was written: {captured.skipped}.")
    if captured.recap.refused or captured.recap.memory is None:
        raise Refused(captured.recap.message)
    if captured.no_model:
        warn(f"No model wrote this recap. {captured.no_model}")
    written = (captured.recap, *captured.held, *captured.skills, *captured.rules)
    document = {
        "ok": True,
        "slug": captured.recap.slug,
        "outcome": captured.recap.outcome,
        "reader": captured.reader,
        "skills": [{"slug": skill.slug, "outcome": skill.outcome} for skill in captured.skills],
        "rules": [{"slug": rule.slug, "outcome": rule.outcome} for rule in captured.rules],
        "unread": dict(captured.unread),
    }
    cards = [
        workspace.card(each.memory, shortened(each.memory.body, _MAX_SHOWN_CHARS)) for each in written if each.memory
    ]
    report(as_json, document, "\n".join([render(cards), *(each.message for each in written)]))


def _work(cli: CliContext, conversation: str) -> None:
    """Run the background worker. Nobody reads its output, so its failures are left for `doctor`."""
    try:
        with Workspace.open(cli.home, cli.env, None, for_agent=True, clock=cli.clock) as workspace:
            worker.work(workspace, conversation)
    except UserError as error:
        diagnostics.failed(cli.home, "recap", str(error))
    except apsw.Error as error:
        diagnostics.failed(cli.home, "recap", str(explain(error, cli.home.store)))
    except OSError as error:
        diagnostics.failed(cli.home, "recap", f"A recap could not be written: {error.strerror}.")
