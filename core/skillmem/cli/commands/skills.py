from dataclasses import replace
from typing import Any

import click

from skillmem.cli import importing, saving
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, text
from skillmem.cli.output import counted, print_json, progress, report, table, warn
from skillmem.errors import UserError
from skillmem.exchange.importing.report import ImportOutcome
from skillmem.exchange.packs import manage, records
from skillmem.exchange.packs.manage import Loaded
from skillmem.exchange.packs.records import Pack
from skillmem.git import GitFailed
from skillmem.render.json_views import project_label
from skillmem.review.preview import quoted
from skillmem.trust.escaping import visible
from skillmem.trust.frame import frame
from skillmem.workspace import Workspace

_ref_option = click.option("--ref", help="A branch, tag or commit. By default, the repository's own branch.")


@click.group()
def command() -> None:
    """Packs of other people's skills, in the Agent Skills format."""


@command.command()
@click.argument("source")
@click.option("--name", type=text, help="By default, the name of the folder or repository.")
@_ref_option
@click.option("--project", type=text, metavar="NAME", help="For this project alone.")
@click.option(
    "--global", "everywhere", is_flag=True, help="For every project: the default, unless it lies in this one."
)
@importing.dry_run_option
@json_option
@click.pass_obj
def add(
    cli: CliContext,
    source: str,
    name: str | None,
    ref: str | None,
    project: str | None,
    everywhere: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Add the skills in a folder, at a git URL or in GitHub's owner/repo. They arrive unapproved; nothing is run."""
    with importing.workspace_for(cli, dry_run) as workspace:
        loaded = _load(
            cli, workspace, manage.new(workspace, source, name, ref, cli.folder), project, dry_run, everywhere
        )
        _report(cli, loaded, as_json, _document(cli, workspace, loaded))
    if loaded.report.faulty:
        click.get_current_context().exit(1)


@command.command()
@click.argument("names", metavar="[PACK]...", nargs=-1, type=text)
@_ref_option
@importing.dry_run_option
@json_option
@click.pass_obj
def update(cli: CliContext, names: tuple[str, ...], ref: str | None, dry_run: bool, as_json: bool) -> None:
    """Follow upstream and show the difference. A change to an approved skill waits for the owner."""
    if ref is not None and len(names) != 1:
        raise click.UsageError("--ref is for one pack. Name it.")
    chosen = [records.named(cli.workspace, name) for name in names] or records.installed(cli.workspace)
    documents, failed = [], False
    for pack in chosen:
        try:
            loaded = _load(cli, cli.workspace, pack if ref is None else replace(pack, ref=ref), None, dry_run)
        except UserError as error:
            warn(f"{pack.name}: {visible(str(error))}")
            documents.append({"pack": pack.name, "error": str(error)})
            failed = True
            continue
        documents.append(_document(cli, cli.workspace, loaded))
        failed = failed or loaded.report.faulty
        if not as_json:
            _report(cli, loaded, False, {})
    report(as_json, {"count": len(documents), "items": documents}, "" if chosen else "No packs are installed.")
    if failed:
        click.get_current_context().exit(1)


@command.command()
@json_option
@click.pass_obj
def ls(cli: CliContext, as_json: bool) -> None:
    """List the packs, with the commit that each is at."""
    workspace, items = cli.workspace, []
    for pack in records.installed(workspace):
        skills = records.members(workspace, pack)
        approved = sum(map(workspace.approved, skills))
        items.append(_described(cli, workspace, pack) | {"skills": len(skills), "approved": approved})
    heading = ("pack", "skills", "approved", "commit", "project", *(() if cli.for_agent else ("source", "licence")))
    rows = (
        [str("-" if item[name] is None else item[name])[: 12 if name == "commit" else None] for name in heading]
        for item in items
    )
    report(as_json, {"count": len(items), "items": items}, table(heading, rows) if items else "No packs are installed.")


@command.command()
@click.argument("name", metavar="PACK", type=text)
@click.option("--reason", type=text, default="the pack was removed")
@json_option
@click.pass_obj
def rm(cli: CliContext, name: str, reason: str, as_json: bool) -> None:
    """Retire a pack's skills. Approved ones need the owner."""
    workspace = cli.workspace
    pack = records.named(workspace, name)
    approved = [memory.slug for memory in records.members(workspace, pack) if workspace.approved(memory)]
    if approved and cli.is_owner:
        cli.show(f"You approved: {', '.join(approved)}")
        cli.confirm_or_abort(f"Remove {pack.name}, with {counted(len(approved), 'approved skill')}?")
    counts = manage.remove(workspace, pack, saving.author(cli), reason).counts
    retired, proposed = counts[ImportOutcome.RETIRED], counts[ImportOutcome.PROPOSED]
    waits = f" Removing {counted(proposed, 'approved one')} waits for the owner in `skillmem review`." * bool(proposed)
    report(
        as_json,
        {"pack": pack.name, "retired": retired, "proposed": proposed},
        f"Retired {counted(retired, 'skill')} of {pack.name}.{waits}",
    )


def _load(
    cli: CliContext, workspace: Workspace, pack: Pack, project: str | None, dry_run: bool, everywhere: bool = False
) -> Loaded:
    try:
        with progress(f"Loading {pack.name}") as advance:
            return manage.load(
                workspace, pack, cli.env, advance, project=project, everywhere=everywhere, dry_run=dry_run
            )
    except GitFailed as error:
        if error.detail:
            warn(_shown(cli, error.detail))
        raise


def _shown(cli: CliContext, words: str) -> str:
    return frame(words) if cli.for_agent else quoted(words)


def _described(cli: CliContext, workspace: Workspace, pack: Pack) -> dict[str, Any]:
    texts = {"source": pack.address, "ref": pack.ref, "licence": pack.licence}
    return {
        "pack": pack.name,
        "commit": pack.commit or None,
        "project": project_label(workspace, pack.scope),
        **{name: (frame(value) if cli.for_agent else value) if value else None for name, value in texts.items()},
    }


def _document(cli: CliContext, workspace: Workspace, loaded: Loaded) -> dict[str, Any]:
    diffs = {slug: frame(diff) if cli.for_agent else diff for slug, diff in loaded.diffs.items()}
    return _described(cli, workspace, loaded.pack) | loaded.report.as_json(for_model=cli.for_agent) | {"diffs": diffs}


def _report(cli: CliContext, loaded: Loaded, as_json: bool, document: dict[str, Any]) -> None:
    if as_json:
        print_json(document)
        return
    pack, summary = loaded.pack, loaded.report
    click.echo(f"{pack.name}, {f'at commit {pack.commit}' if pack.commit else 'as its folder is now'}")
    for slug, diff in loaded.diffs.items():
        click.echo(f"{slug} changed:\n{_shown(cli, diff)}")
    click.echo(importing.format_report(cli, summary))
    if summary.counts[ImportOutcome.IMPORTED] and not summary.dry_run:
        click.echo(f"To read and approve them in one sitting: skillmem review --source {pack.source}")
    importing.follow_up(cli, summary)
