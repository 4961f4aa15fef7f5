from typing import Any

import click

from skillmem.cli import syncing
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option
from skillmem.cli.output import counted, report
from skillmem.errors import UserError
from skillmem.render.diff import when
from skillmem.render.json_views import Json
from skillmem.sync import remotes, run, setup, status
from skillmem.sync.status import RemoteStatus
from skillmem.trust.escaping import visible
from skillmem.trust.frame import safe_slug
from skillmem.trust.keys import fingerprint

NO_REMOTE = "There is no remote yet. Add one with `skillmem sync init REMOTE`."
#: How many skipped files the text output names. JSON has them all.
MAX_FILES_NAMED = 10


@click.group(invoke_without_command=True)
@click.option("--background", is_flag=True, hidden=True)
@json_option
@click.pass_context
def command(context: click.Context, background: bool, as_json: bool) -> None:
    """Exchange memories with your other machines and your teams, through git."""
    cli: CliContext = context.obj
    if context.invoked_subcommand:
        return
    if not remotes.configured(cli.home):
        raise UserError(NO_REMOTE)
    if background:
        run.in_background(cli.workspace)
        return
    results = {
        remote: result for remote, result in syncing.run(cli).items() if status.is_visible(cli.workspace, remote)
    }
    found = [each for each in status.statuses(cli.workspace) if each.remote in results]
    ok = not any(result.error for result in results.values())
    text = [*syncing.lines(cli, results), *(line for each in found for line in _remarks(cli, each))]
    report(as_json, {"ok": ok, "remotes": [_as_json(cli, each) for each in found]}, "\n".join(text))
    context.exit(0 if ok else 1)


@command.command()
@click.argument("url", metavar="REMOTE")
@click.option("--team", is_flag=True, help="A team's remote, for this project alone. It gets only what you `share`.")
@click.option("--name", help="What to call it; by default `personal` or `team`.")
@click.option("--branch", help="The branch to use; by default the remote's own.")
@click.option("--receive-only", is_flag=True, help="Never push: for CI, or without write access.")
@click.option("--pull-requests", is_flag=True, help="With --team: push to a branch of this machine's own, for review.")
@json_option
@click.pass_obj
def init(cli: CliContext, /, url: str, as_json: bool, **options: Any) -> None:
    """Sync with the git repository REMOTE from now on. A personal one gets all but recaps and isolated projects."""
    cli.refuse_agent()
    remote = setup.add(cli.workspace, url, **options)
    bound = []
    if remote.team and (place := cli.workspace.place):
        where = ", ".join(filter(None, (str(place.main), place.remote.partition(":")[2])))
        bound = [
            visible(f"This team's remote is for the project {place.name} ({where}), and no other."),
            f"If that is the wrong one, run `skillmem sync remove {remote.name}`.",
        ]
    results = syncing.run(cli, remote)
    sends_to_team = remote.team and not remote.receive_only
    key = cli.workspace.approvals.keys.public or ""
    text = [
        *bound,
        *syncing.lines(cli, results),
        *(["Nothing goes to the team until you run `skillmem share SLUG`."] if sends_to_team else []),
        *([] if status.unknown_keys(cli.workspace) else syncing.unaccepted(cli)),
        *_advice(cli),
        f"For approvals from here to count on another machine, run there:\n  skillmem keys accept {key}"
        + " --project ." * remote.team,
        f"This machine's fingerprint is {fingerprint(key)}.",
    ]
    report(as_json, syncing.as_json(cli, remote, results[remote]) | {"key": key}, "\n".join(text))
    if results[remote].error:
        raise click.exceptions.Exit(1)


@command.command("status")
@json_option
@click.pass_obj
def show_status(cli: CliContext, as_json: bool) -> None:
    """Show each remote and how its last sync went. This does not ask the remote."""
    found, automatic = status.statuses(cli.workspace), cli.workspace.settings.sync_automatic
    text = [line for each in found for line in _describe(cli, each)] or [NO_REMOTE]
    text += _advice(cli) if found else []
    text += [] if automatic else ["Automatic sync is off (the setting sync.automatic)."]
    report(as_json, {"automatic": automatic, "remotes": [_as_json(cli, each) for each in found]}, "\n".join(text))


@command.command()
@click.argument("name")
@json_option
@click.pass_obj
def remove(cli: CliContext, name: str, as_json: bool) -> None:
    """Stop syncing with the remote NAME. No memory is deleted, here or there."""
    cli.refuse_agent()
    remote = setup.remove(cli.workspace, name)
    report(as_json, {"ok": True, "name": remote.name}, f"{remote.name} is no longer synced.")


def _as_json(cli: CliContext, found: RemoteStatus) -> Json:
    problems = [{"file": None if cli.for_agent else path, "reason": why} for path, why in found.problems.items()]
    more = {"pending": found.pending, "shared": found.shared, "unshared": list(map(safe_slug, found.unshared))}
    return syncing.as_json(cli, found.remote, found.last) | more | {"skipped": problems}


def _describe(cli: CliContext, found: RemoteStatus) -> list[str]:
    remote, last = found.remote, found.last
    facts = [f"the team's, {counted(found.shared, 'memory', 'memories')} shared" if remote.team else "your own"]
    if not cli.for_agent:
        facts += [f"for {cli.workspace.project_name(remote.project)}"] if remote.project else []
        facts += [f"{remote.address} ({remote.branch})"]
    lines = [visible(f"{remote.name}: {', '.join(facts + ['receive only'] * remote.receive_only)}")]
    lines.append(f"  {when(last.at)}: {syncing.outcome(cli, last)}" if last else "  It has not been synced yet.")
    if last and last.error and last.succeeded_at:
        lines.append(f"  The last sync that worked was at {when(last.succeeded_at)}.")
    if found.pending:
        lines.append(f"  Changes here wait for the next sync{', or for a merge' * remote.pull_requests}.")
    return [*lines, *_remarks(cli, found)]


def _remarks(cli: CliContext, found: RemoteStatus) -> list[str]:
    lines = []
    if found.unshared:
        slugs = ", ".join(map(safe_slug, found.unshared[:MAX_FILES_NAMED]))
        lines.append(f"  Changed here, and kept from the team until you `share` it: {slugs}.")
    if found.problems:
        lines.append(f"  Passed over on {found.remote.name}: {counted(len(found.problems), 'file')}.")
    named = [] if cli.for_agent else list(found.problems.items())[:MAX_FILES_NAMED]
    return lines + [f"    {visible(path)}: {why}".replace("\n", " ") for path, why in named]


def _advice(cli: CliContext) -> list[str]:
    workspace, lines = cli.workspace, []
    if unknown := status.unknown_keys(workspace):
        lines.append(f"Approvals by {counted(len(unknown), 'key')} do not count here: see `skillmem keys ls`.")
        lines += syncing.unaccepted(cli)
    if status.needs_passphrase(workspace):
        lines.append("Some approvals count elsewhere only after `skillmem sync` in a terminal, with the passphrase.")
    for project in [] if cli.for_agent else status.projects_without_folder(workspace):
        name = visible(project.name)
        lines.append(f"The project {name} has no folder here. In its folder, run `skillmem project link {project.id}`.")
    return lines
