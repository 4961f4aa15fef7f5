"""Run a sync for a command, and format its result."""

from skillmem.cli.context import CliContext
from skillmem.cli.output import counted
from skillmem.render.json_views import Json
from skillmem.sync import run as sync_run
from skillmem.sync import setup, status
from skillmem.sync.remotes import Remote, SyncResult, own_branch
from skillmem.trust.escaping import visible
from skillmem.trust.keys import fingerprint

#: Shown before an erasure is confirmed.
ERASURE = (
    "Your other machines erase it at their next sync, where this machine's key is accepted. What was already pushed "
    "stays in git's history, on the remote and in each machine's clone of it."
)


def unaccepted(cli: CliContext) -> list[str]:
    """Return the lines that say whose rules stay unapproved here, and how to accept their keys."""
    workspace = cli.workspace
    unknown = status.unknown_keys(workspace)
    lines = ["Rules from other machines stay unapproved here until you run `skillmem keys accept` for their key."]
    if unknown and not cli.for_agent:
        names, teams = status.claimed_names(workspace), status.team_keys(workspace)
        lines.append("Compare each fingerprint with `skillmem keys ls` on its machine first:")
        for key in unknown[:10]:
            reach = f" --project {teams[key]}" if key in teams else ""
            said = f"  # calls itself {visible(names[key])}" if key in names else ""
            lines.append(f"  skillmem keys accept {fingerprint(key)}{reach}{said}")
    return lines


def run(cli: CliContext, only: Remote | None = None) -> dict[Remote, SyncResult]:
    """Sync now. The owner is asked for the passphrase if other machines are waiting for a signature."""
    if cli.is_owner:
        setup.sign_project_ids(sync_run.with_all_projects(cli.workspace), cli.owner)
    return sync_run.sync(cli.workspace, only)


def as_json(cli: CliContext, remote: Remote, result: SyncResult | None) -> Json:
    """Return a remote and its result as JSON. An agent gets no address, which may name a project, and no git output."""
    about: Json = {"name": remote.name, "kind": remote.kind, "receive_only": remote.receive_only}
    if not cli.for_agent:
        project = cli.workspace.project_name(remote.project) if remote.project else None
        about |= {"url": remote.address, "branch": remote.branch, "project": project}
    if result is None:
        return about | {"ok": None}
    detail = "" if cli.for_agent else result.detail
    return about | {"ok": not result.error, **result._asdict(), "error": result.error or None, "detail": detail or None}


def outcome(cli: CliContext, result: SyncResult) -> str:
    counts = f"{counted(result.received, 'change')} received, {result.sent:,} sent."
    waits = f" {result.review:,} for `skillmem review`." if result.review else ""
    if not result.error:
        return (counts if result.received or result.sent or result.review else "Up to date.") + waits
    said = [] if cli.for_agent else [f"    {visible(line)}" for line in result.detail.splitlines() if line.strip()]
    return "\n".join([result.error + (f" {counts}" if result.received else "") + waits, *said])


def lines(cli: CliContext, results: dict[Remote, SyncResult]) -> list[str]:
    asking = f" Open a pull request from the branch {own_branch(cli.workspace.approvals.keys.public or '')}."
    return [
        f"{remote.name}: {outcome(cli, result)}{asking if remote.pull_requests and result.sent else ''}"
        for remote, result in results.items()
    ]
