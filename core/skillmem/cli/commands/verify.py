import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option
from skillmem.cli.output import counted, report
from skillmem.review.verify import verify


@click.command()
@click.option("--strict", is_flag=True, hidden=True, expose_value=False)  # it always is
@json_option
@click.pass_obj
def command(shell: CliContext, as_json: bool) -> None:
    """Check the journal's chain, every memory against it, and every approval."""
    verdict = verify(shell.workspace)
    entries, memories = (
        counted(verdict.entries, "journal entry", "journal entries"),
        counted(verdict.memories, "memory", "memories"),
    )
    summary = f"{entries}, {memories}, {verdict.approved:,} approved: "
    cure = f"{counted(len(verdict.problems), 'problem')}. Look at each; `skillmem repair` then accepts what is there."
    text = "\n".join([*verdict.problems, summary + (cure if verdict.problems else "all in order.")])
    report(as_json, {"ok": not verdict.problems, **verdict._asdict()}, text)
    if verdict.problems:
        raise click.exceptions.Exit(1)
