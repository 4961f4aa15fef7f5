"""What the commands that sync share: how a result is put."""

from skillmem.cli.context import Shell
from skillmem.cli.output import counted
from skillmem.exchange.sync import joining, rounds
from skillmem.exchange.sync.remotes import Remote, Result, own_branch
from skillmem.read.views import Json
from skillmem.trust.text import visible


def run(shell: Shell, only: Remote | None = None) -> dict[Remote, Result]:
    """Sync now. The owner is asked for the passphrase if other machines are waiting for a signature."""
    if shell.is_owner:
        joining.vouch(rounds.unconfined(shell.library), shell.owner)
    return rounds.sync(shell.library, only)


def as_json(shell: Shell, remote: Remote, result: Result | None) -> Json:
    """An agent gets no address, which may name a project, and none of the remote's own words."""
    about: Json = {"name": remote.name, "kind": remote.kind, "receive_only": remote.receive_only}
    if not shell.confined:
        project = shell.library.project_name(remote.project) if remote.project else None
        about |= {"url": remote.address, "branch": remote.branch, "project": project}
    if result is None:
        return about | {"ok": None}
    detail = "" if shell.confined else result.detail
    return about | {"ok": not result.error, **result._asdict(), "error": result.error or None, "detail": detail or None}


def outcome(shell: Shell, result: Result) -> str:
    counts = f"{counted(result.received, 'change')} received, {result.sent:,} sent."
    waits = f" {result.review:,} for `skillmem review`." if result.review else ""
    if not result.error:
        return (counts if result.received or result.sent or result.review else "Up to date.") + waits
    said = [] if shell.confined else [f"    {visible(line)}" for line in result.detail.splitlines() if line.strip()]
    return "\n".join([result.error + (f" {counts}" if result.received else "") + waits, *said])


def lines(shell: Shell, results: dict[Remote, Result]) -> list[str]:
    asking = f" Open a pull request from the branch {own_branch(shell.library.approvals.keys.public or '')}."
    return [
        f"{remote.name}: {outcome(shell, result)}{asking if remote.pull_requests and result.sent else ''}"
        for remote, result in results.items()
    ]
