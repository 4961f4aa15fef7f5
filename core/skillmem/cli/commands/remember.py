import click

from skillmem.cli import saving
from skillmem.cli.context import CliContext
from skillmem.cli.options import items, json_option, scope_options, text
from skillmem.cli.output import report
from skillmem.errors import Refused
from skillmem.review import preview
from skillmem.write.cleaning import Cleaner
from skillmem.write.rules import draft_rule
from skillmem.write.save import destination, save


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True, type=text)
@click.option("--files", type=items, default=(), metavar="GLOB,GLOB", help="Give it only for work on these files.")
@click.option("--deny", type=text, multiple=True, metavar="PATTERN", help="Block a command, such as 'git push * main'.")
@click.option("--deny-edit", type=items, multiple=True, metavar="GLOB", help="Block edits to these files.")
@saving.supersedes_option
@scope_options
@json_option
@click.pass_obj
def command(
    cli: CliContext,
    words: tuple[str, ...],
    files: tuple[str, ...],
    deny: tuple[str, ...],
    deny_edit: tuple[tuple[str, ...], ...],
    supersedes: str | None,
    project: str | None,
    everywhere: bool,
    as_json: bool,
) -> None:
    """Owner: save a rule and approve it."""
    owner, workspace, cleaner = cli.owner, cli.workspace, Cleaner()
    scope = destination(workspace, project=project, everywhere=everywhere)
    files = saving.globs_from_here(cli, scope, files)
    protected = saving.globs_from_here(cli, scope, (glob for given in deny_edit for glob in given or [""]))
    rule = draft_rule(workspace, " ".join(words), scope, cleaner, files=files, deny=deny, deny_edit=protected)
    outdated = saving.outdated_memory(cli, scope, supersedes) if supersedes else None
    cli.show(preview.content(workspace, rule, cli.provenance))
    if cleaner.removed:
        cli.show(f"Secrets were removed: {', '.join(cleaner.removed)}.")
    agreed, replaces = saving.ask_approval(cli, rule, "Save and approve this rule?", compare=not outdated)
    if not agreed:
        raise Refused("Nothing was changed.")
    owner.signer(workspace.approvals.keys)
    written = save(workspace, rule, saving.author(cli), supersedes=outdated or replaces)
    if written.refused or written.memory is None:
        raise Refused(written.message)
    if written.memory.content == rule:
        saving.approve(cli, written.memory)
    elif not workspace.approved(written.memory):  # a repeat of another memory, which the owner has not read yet
        saving.offer_approval(cli, written.memory)
    approved = workspace.approved(written.memory)
    document = {"ok": True, "slug": written.memory.slug, "trusted": approved, "outcome": written.outcome}
    report(as_json, document, f"{written.message} It is {'approved' if approved else 'not approved'}.")
