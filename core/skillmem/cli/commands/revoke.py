from functools import partial

import click

from skillmem.capture import revoke
from skillmem.capture.revoke import Revocation
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, text
from skillmem.cli.output import counted, report, table, warn
from skillmem.workspace import Workspace


@click.command()
@click.option("--source", type=text, default="", metavar="URL", help="A page, a host, or any address that `why` shows.")
@click.option("--session", "conversation", type=text, default="", metavar="ID", help="A conversation.")
@click.option("--direct", is_flag=True, help="Leave out what was learned from those memories in turn.")
@click.option("--dry-run", is_flag=True, help="Show what would be held, and change nothing.")
@json_option
@click.pass_obj
def command(cli: CliContext, source: str, conversation: str, direct: bool, dry_run: bool, as_json: bool) -> None:
    """Owner: hold all that was learned from a source or a conversation, in every project."""
    if not (source.strip() or conversation.strip()):
        raise click.UsageError("Give --source URL or --session ID. `skillmem why SLUG` shows both.")
    cli.refuse_agent()
    owner, workspace = None if dry_run else cli.owner, cli.workspace
    plan = partial(revoke.plan, workspace, source=source.strip(), conversation=conversation.strip(), direct=direct)
    revocation = plan()
    items = [
        {"slug": memory.slug, "project": workspace.project_name(memory.scope) or None, "through": through or None}
        for memory, _, through in revocation.memories
    ]
    document = {"dry_run": dry_run, "count": len(items), "items": items, "proposals": len(revocation.proposals)}
    if not (items or revocation.proposals or revocation.conversations):
        report(as_json, document, "Nothing was learned from that.")
    elif owner is None:
        report(as_json, document, _listing(workspace, revocation))
    else:
        cli.show(_listing(workspace, revocation))
        cli.confirm_or_abort("Revoke?")
        held = revoke.revoke(workspace, revocation, owner)
        document["items"] = [item | {"id": entry.id} for item, entry in zip(items, held, strict=True)]
        done = f"Held {counted(len(held), 'memory', 'memories')}. `skillmem quarantine release ID` brings one back."
        report(as_json, document, done)
        if (later := plan()).memories or later.proposals:
            warn("More was learned from it while you were reading the list. Run this again.")
            raise click.exceptions.Exit(1)


def _listing(workspace: Workspace, revocation: Revocation) -> str:
    rows = [
        (
            memory.slug,
            workspace.project_name(memory.scope) or "(global)",
            "APPROVED" if workspace.approved(memory) else "unapproved",
            f"from {through}" if through else "at first hand",
            memory.title[:60],
        )
        for memory, _, through in revocation.memories
    ]
    lines = [f"To be held: {counted(len(rows), 'memory', 'memories')}."]
    if rows:
        lines.append(table(("slug", "project", "standing", "learned", "title"), rows))
    if revocation.proposals:
        lines.append(f"To be declined: {counted(len(revocation.proposals), 'proposed change')}.")
    if revocation.conversations:
        lines.append(f"To get no more recaps: {counted(len(revocation.conversations), 'conversation')}.")
    return "\n".join(lines)
