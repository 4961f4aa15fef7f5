"""What the commands that change a memory share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import click

from skillmem.cli.context import CliContext
from skillmem.cli.output import report, warn
from skillmem.errors import Refused
from skillmem.memory import GLOBAL, Content, Memory
from skillmem.review import decisions, preview
from skillmem.trust.escaping import visible
from skillmem.write import save as write_save
from skillmem.write.author import Author
from skillmem.write.outcome import Written

supersedes_option = click.option("--supersedes", metavar="SLUG", help="Outdated advice that this replaces.")


def author(shell: CliContext, agent: str | None = None) -> Author:
    """*agent* is a label that a script gives itself. An agent's shell has its own."""
    provenance = replace(shell.provenance, agent=agent) if agent and not shell.for_agent else shell.provenance
    return Author(provenance, shell.owner if shell.is_owner else None)


def drafted(
    shell: CliContext,
    content: Content,
    given: Mapping[str, Any],
    project: str | None,
    everywhere: bool,
    reason: str | None,
) -> Content:
    """*content* in the scope asked for, with the *given* fields. With a *reason*, as a change to what is there."""
    workspace = shell.workspace
    known = not project or workspace.is_here(project) or workspace.for_agent or workspace.store.projects.named(project)
    scope = write_save.destination(workspace, project=project, everywhere=everywhere)
    if not known:
        warn(visible(f"There was no project called {project}, so it is new. `skillmem project ls` shows them all."))
    scopes = list(dict.fromkeys([scope] if project else [scope, GLOBAL]))
    old = None if reason is None else workspace.live(content.slug, scopes, strict=shell.is_owner)
    return write_save.revised(workspace, old, replace(content, scope=scope), given)


def save(
    shell: CliContext,
    content: Content,
    as_json: bool,
    *,
    reason: str | None = None,
    supersedes: str | None = None,
    compare: bool = True,
    writer: Author | None = None,
) -> None:
    """Save and report. An owner who changes an approved text is offered a new approval."""
    workspace = shell.workspace
    old = workspace.live(content.slug, [content.scope])
    outdated = outdated_memory(shell, content, supersedes) if supersedes else None
    was_approved = any(each and workspace.approved(each) for each in (old, outdated))
    written = write_save.save(
        workspace, content, writer or author(shell), reason=reason, supersedes=outdated, compare=compare
    )
    announce(shell, written, as_json)
    if shell.is_owner and was_approved and written.memory and not workspace.approved(written.memory):
        offer_approval(shell, written.memory)


def outdated_memory(shell: CliContext, content: Content, slug: str) -> Memory:
    workspace = shell.workspace
    outdated = workspace.find(slug, list(dict.fromkeys([content.scope, *workspace.scopes()])), strict=shell.is_owner)
    if shell.is_owner and workspace.approved(outdated):
        shell.show(preview.memory(workspace, outdated))
        shell.insist(f"Replace the approved {outdated.slug}?")
    return outdated


def announce(shell: CliContext, written: Written, as_json: bool) -> None:
    if written.refused:
        raise Refused(written.message)
    document = {"ok": True, "slug": written.saved_as, "outcome": written.outcome, "secrets_removed": written.removed}
    report(as_json, document | {"message": written.message}, written.message)


def offer_approval(shell: CliContext, memory: Memory) -> bool:
    shell.show(preview.memory(shell.workspace, memory))
    if approved := shell.confirm("Approve this text?"):
        decisions.approve(shell.workspace, memory, shell.owner)
    shell.show(f"{memory.slug} is {'approved' if approved else 'not approved'}.")
    return approved
