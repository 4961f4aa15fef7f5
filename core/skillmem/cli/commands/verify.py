import click

from skillmem.cli import saving
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option
from skillmem.cli.output import counted, report, warn
from skillmem.memory import Memory
from skillmem.review import preview
from skillmem.review.verify import verify
from skillmem.trust.frame import safe_slug
from skillmem.write import erasing, stored_secrets
from skillmem.write.stored_secrets import Leak


@click.command()
@click.option("--strict", is_flag=True, hidden=True, expose_value=False)  # it always is
@json_option
@click.pass_obj
def command(cli: CliContext, as_json: bool) -> None:
    """Check the journal's chain, every memory against it, and every approval. Find secrets stored earlier."""
    verdict = verify(cli.workspace)
    entries, memories = (
        counted(verdict.entries, "journal entry", "journal entries"),
        counted(verdict.memories, "memory", "memories"),
    )
    summary = f"{entries}, {memories}, {verdict.approved:,} approved: "
    fix = f"{counted(len(verdict.problems), 'problem')}. Look at each; `skillmem repair` then accepts what is there."
    text = "\n".join([*verdict.problems, summary + (fix if verdict.problems else "all in order.")])
    leaks = [] if verdict.problems else stored_secrets.find(cli.workspace)
    report(as_json, {"ok": not verdict.problems, **verdict._asdict(), "secrets": [*map(_name, leaks)]}, text)
    if verdict.problems:
        raise click.exceptions.Exit(1)
    if leaks and not as_json:
        _offer_removal(cli, leaks)


def _name(leak: Leak) -> str:
    return safe_slug(leak.holder.slug if isinstance(leak.holder, Memory) else leak.holder.id)


def _offer_removal(cli: CliContext, leaks: list[Leak]) -> None:
    found = f"Secrets are stored in {counted(len(leaks), 'memory', 'memories')}"
    if not cli.is_owner:
        warn(f"{found}. To take them out, run `skillmem verify` in a terminal.")
        return
    cli.show(f"{found}. Without them, these lines read:")
    for leak in leaks:
        cli.show("\n".join([_name(leak), *map(preview.quoted, leak.lines)]))
    if cli.confirm("Take them out, from history too? What you approved here stays approved."):
        workspace = cli.workspace
        theirs = [each for each, _ in leaks if isinstance(each, Memory) and workspace.approver(each)]
        wiped = stored_secrets.remove(cli.workspace, leaks, cli.owner)
        cli.show(f"Done. {erasing.describe_leftovers(wiped)} Replace those secrets where they are used.")
        for memory in workspace.store.memories.many([each.id for each in theirs]):
            if not workspace.approved(memory):
                saving.offer_approval(cli, memory)
