"""What the commands that bring memories in share: running an import, and its report."""

import shlex
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import click

from skillmem.cli.context import CliContext
from skillmem.cli.output import counted, print_json, progress, table, warn
from skillmem.cli.reviewing import ReviewSession
from skillmem.cli.rule_import import offer_list
from skillmem.exchange.importing import skillmem_013
from skillmem.exchange.importing.detect import open_sources
from skillmem.exchange.importing.importer import Importer
from skillmem.exchange.importing.records import Source
from skillmem.exchange.importing.report import ImportOutcome, ImportReport, ReportLine
from skillmem.exchange.importing.rule_files import RuleFiles
from skillmem.exchange.labels import APPROVED_THERE
from skillmem.memory import GLOBAL, Memory, State
from skillmem.recall import vector_updates
from skillmem.review.queue import Item, Reason
from skillmem.trust.escaping import visible
from skillmem.trust.frame import frame
from skillmem.workspace import Workspace

#: Past this many, the entries that need no comment are only counted.
_LISTED = 50
_MAX_PLACE_CHARS = 500

dry_run_option = click.option("--dry-run", is_flag=True, help="Report what would happen, and change nothing.")


@contextmanager
def workspace_for(cli: CliContext, dry_run: bool) -> Iterator[Workspace]:
    """Yield the workspace to import into. A dry run creates no store, so it uses a temporary one if there is none."""
    if not dry_run or cli.home.store.exists():
        yield cli.workspace
        return
    with tempfile.TemporaryDirectory(prefix="skillmem-dry-run-") as folder:
        home = replace(cli.home, data=Path(folder), state=Path(folder), store=Path(folder, "store.db"))
        with Workspace.open(home, cli.env, cli.folder, for_agent=cli.for_agent, clock=cli.clock) as workspace:
            yield workspace


def take(
    cli: CliContext,
    sources: Iterable[Source],
    *,
    dry_run: bool = False,
    project: str | None = None,
    everywhere: bool = False,
) -> ImportReport:
    with workspace_for(cli, dry_run) as workspace, progress("Importing") as advance:
        importer = Importer(workspace, dry_run=dry_run, project=project, everywhere=everywhere)
        for source in sources:
            importer.take(source, advance)
    return importer.report


def report_and_exit(cli: CliContext, report: ImportReport, as_json: bool, *, verbose: bool = False) -> None:
    """Give the report, do what follows an import, and exit 1 if something could not be read, 2 if nothing could."""
    if as_json:
        print_json(report.as_json(for_model=cli.for_agent))
    else:
        click.echo(format_report(cli, report, verbose=verbose))
        follow_up(cli, report)
    if report.faulty:
        click.get_current_context().exit(2 if set(report.counts) == {ImportOutcome.SKIPPED} else 1)


def offer_switch(cli: CliContext) -> None:
    """If skillmem 0.13 left a store here, offer to import it: with a question at a terminal, else with the command."""
    path = skillmem_013.unimported(cli.home, cli.workspace.store)
    if path is None:
        return
    warn(f"There is a store of skillmem 0.13 at {visible(str(path))}. Importing it leaves it as it is.")
    if cli.is_owner and cli.confirm("Import it now?"):
        report = take(cli, open_sources(path, cli.home, cli.env))
        click.echo(format_report(cli, report))
        follow_up(cli, report)
    else:
        quoted = f'"{path}"' if sys.platform == "win32" else shlex.quote(str(path))
        warn(f"To import it: skillmem import {visible(quoted)}")


def offer_rule_files(cli: CliContext) -> None:
    """If agents' instruction files here were never imported, offer to: with a question at a terminal, else a hint."""
    rule_files = RuleFiles(cli.home.user, cli.env)
    if cli.folder is None or not (paths := rule_files.unimported(cli.workspace)):
        return
    warn(visible(f"There are rules in {', '.join(map(str, paths[:5]))}{', …' * (len(paths) > 5)}."))
    if cli.is_owner and cli.confirm("Import them for all your agents? The files stay as they are."):
        report = take(cli, rule_files.open_all(cli.folder))
        click.echo(format_report(cli, report))
        follow_up(cli, report)
    else:
        warn("To give them to all your agents: skillmem import")


def format_report(cli: CliContext, report: ImportReport, *, verbose: bool = False) -> str:
    counts, everything = report.counts, verbose or len(report.entries) <= _LISTED
    everything = verbose or (everything and not (report.rules and cli.is_owner))  # the list to approve follows
    listed = [entry for entry in report.entries if everything or entry.reason]
    rows = table((), map(_row, listed)) if listed else ""
    usual = (ImportOutcome.IMPORTED, ImportOutcome.UNCHANGED, ImportOutcome.HELD, ImportOutcome.SKIPPED)
    totals = ", ".join(
        f"{counts[outcome]:,} {outcome}" for outcome in ImportOutcome if counts[outcome] or outcome in usual
    )
    lines = [
        frame(rows) if rows and cli.for_agent else rows,
        f"{totals}.{'' if everything else ' --verbose or --json lists every one.'}",
        _destination(report, for_agent=cli.for_agent),
        "This was a dry run: nothing was changed." if report.dry_run else "",
    ]
    if not report.dry_run:
        if (counts[ImportOutcome.IMPORTED] or counts[ImportOutcome.UPDATED]) and not report.rules:
            lines.append("They are unapproved, so agents get them as data. `skillmem trust SLUG` approves one.")
        if counts[ImportOutcome.HELD] or counts[ImportOutcome.PROPOSED]:
            lines.append("What was held or proposed waits for the owner in `skillmem review`.")
    return "\n".join(filter(None, lines))


def follow_up(cli: CliContext, report: ImportReport) -> None:
    if report.dry_run:
        return
    if report.to_approve and not cli.for_agent:
        _offer_approvals(cli, report.to_approve)
    if report.rules and not cli.for_agent:
        offer_list(cli, report.rules)
    if report.counts[ImportOutcome.IMPORTED] or report.counts[ImportOutcome.UPDATED]:
        _embed(cli)


def _destination(report: ImportReport, *, for_agent: bool) -> str:
    if not report.scopes:
        return ""
    projects = [name for scope, name in report.scopes.items() if scope != GLOBAL]
    named = (
        f"the project {projects[0]}"
        if len(projects) == 1 and projects[0] and not for_agent
        else counted(len(projects), "project", "projects")
    )
    where = named if projects else "every project"
    if projects and GLOBAL in report.scopes:
        where = f"{named}, and some of it for every project"
    return visible(f"What is new is for {where}. --project and --global choose otherwise.")


def _row(entry: ReportLine) -> tuple[str, str]:
    place = entry.place if len(entry.place) <= _MAX_PLACE_CHARS else f"{entry.place[:_MAX_PLACE_CHARS]}…"
    where = f"{place} -> {entry.slug}" if entry.slug and entry.slug != place else place
    return entry.outcome, f"{where}  {entry.reason}"


def _offer_approvals(cli: CliContext, memories: list[Memory]) -> None:
    workspace = cli.workspace
    cli.show(f"Approved where they came from, and not yet here: {counted(len(memories), 'memory', 'memories')}.")
    if cli.is_owner and cli.confirm("Go through them now?"):
        ReviewSession(cli, cli.owner).run([Item(Reason.ASKED, memory) for memory in memories])
    now = workspace.store.memories.many(memory.id for memory in memories)
    left = [memory for memory in now if memory.state is State.LIVE and not workspace.approved(memory)]
    for source in sorted({memory.provenance.source for memory in left}):
        if source.endswith(APPROVED_THERE):
            cli.show(f"To go through them: skillmem review --source {visible(source)}")
    if others := [memory.slug for memory in left if not memory.provenance.source.endswith(APPROVED_THERE)]:
        cli.show(f"`skillmem trust SLUG` approves one of these: {', '.join(others)}")


def _embed(cli: CliContext) -> None:
    workspace = cli.workspace
    if not vector_updates.status(workspace.store, cli.home, workspace.settings.recall_semantic).pending:
        return
    if cli.is_owner:
        with suppress(KeyboardInterrupt), progress("Making vectors (Ctrl-C leaves them for later)") as advance:
            vector_updates.embed_pending(workspace.store, progress=advance)
            return
    warn("They are found by their words now. Vectors follow while an agent runs, or with `skillmem reindex`.")
