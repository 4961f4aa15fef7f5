"""What the commands that change a memory share."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import click

from skillmem.agents import registry
from skillmem.cli.context import CliContext
from skillmem.cli.output import report, warn
from skillmem.errors import Refused, UserError
from skillmem.install import wiring
from skillmem.memory import Content, Memory, Scope
from skillmem.review import preview, replacing, rule_budget
from skillmem.trust.escaping import visible
from skillmem.write import save as write_save
from skillmem.write.author import Author
from skillmem.write.outcome import Written
from skillmem.write.typed_globs import from_top

supersedes_option = click.option("--supersedes", metavar="SLUG", help="Outdated advice that this replaces.")


def author(cli: CliContext, agent: str | None = None) -> Author:
    """Return who is writing. *agent* is a script's label for itself, and is ignored in an agent's shell."""
    provenance = replace(cli.provenance, agent=agent) if agent and not cli.for_agent else cli.provenance
    return Author(provenance, cli.owner if cli.is_owner else None)


def upsert(
    cli: CliContext,
    slug: str,
    fields: Mapping[str, Any],
    as_json: bool,
    *,
    project: str | None,
    everywhere: bool,
    reason: str | None,
    supersedes: str | None,
    compare: bool = True,
    agent: str | None = None,
) -> None:
    """Create or change a memory in the scope that the options name, and report."""
    workspace = cli.workspace
    known = not project or workspace.is_here(project) or workspace.for_agent or workspace.store.projects.named(project)
    scope = write_save.destination(workspace, project=project, everywhere=everywhere)
    if not known:
        warn(visible(f"There was no project called {project}, so it is new. `skillmem project ls` shows them all."))
    outdated = outdated_memory(cli, scope, supersedes) if supersedes else None
    written = write_save.upsert(
        workspace,
        slug,
        {**fields, "files": fields["files"] and globs_from_here(cli, scope, fields["files"])},
        author(cli, agent),
        scope=scope,
        or_global=not project,
        reason=reason,
        supersedes=outdated,
        compare=compare,
    )
    announce(cli, written, as_json)


def globs_from_here(cli: CliContext, scope: Scope, globs: Iterable[str]) -> tuple[str, ...]:
    """Rewrite *globs* that were typed in the working folder so that they start at the top of its project."""
    place = cli.workspace.place
    if place is None or cli.folder is None or not cli.workspace.is_own(scope):
        return tuple(globs)
    return tuple(from_top(glob, cli.folder, place.root) for glob in globs)


def save(cli: CliContext, content: Content, as_json: bool, *, reason: str) -> None:
    """Save a changed text, and report."""
    announce(cli, write_save.save(cli.workspace, content, author(cli), reason=reason), as_json)


def outdated_memory(cli: CliContext, scope: Scope, slug: str) -> Memory:
    workspace = cli.workspace
    outdated = workspace.find(slug, list(dict.fromkeys([scope, *workspace.scopes()])), strict=cli.is_owner)
    if cli.is_owner and workspace.approved(outdated):
        cli.show(preview.memory(workspace, outdated))
        cli.confirm_or_abort(f"Replace the approved {outdated.slug}?")
    return outdated


def announce(cli: CliContext, written: Written, as_json: bool) -> None:
    """Report a write. An owner whose change ended an approval is offered a new one."""
    if written.refused:
        raise Refused(written.message)
    document = {"ok": True, "slug": written.saved_as, "outcome": written.outcome, "secrets_removed": written.removed}
    report(as_json, document | {"message": written.message}, written.message)
    if cli.is_owner and written.ended_approval and written.memory and not cli.workspace.approved(written.memory):
        offer_approval(cli, written.memory)


def offer_approval(cli: CliContext, memory: Memory) -> bool:
    """Show *memory*, and approve it if the owner agrees."""
    cli.show(preview.memory(cli.workspace, memory))
    agreed, replaces = ask_approval(cli, memory, "Approve this text?")
    if agreed:
        approve(cli, memory, replaces)
    instead = f", in place of {replaces.slug}" if replaces else ""
    cli.show(f"{memory.slug} is {'approved' if agreed else 'not approved'}{instead}.")
    return agreed


def ask_approval(cli: CliContext, new: Content, question: str, *, compare: bool = True) -> tuple[bool, Memory | None]:
    """Show the nearest rules in force and ask. Return whether the owner agreed, and the rule that *new* replaces."""
    near = replacing.nearest_rules(cli.workspace, new) if compare else []
    choices = {str(n): rule for n, rule in enumerate((each for each in near if replacing.may_replace(new, each)), 1)}
    if near:
        cli.show(preview.nearest(new, near))
    if choices:
        cli.show("Answer y to add the new rule, or the number of the rule that it replaces.")
    answer = cli.ask(f"{question} [y/N]")
    return answer == "y" or answer in choices, choices.get(answer)


def approve(cli: CliContext, memory: Memory, replaces: Memory | None = None) -> None:
    """Approve *memory*, which the owner has just read, and warn if the rules no longer fit at the start."""
    replacing.approve(cli.workspace, memory, cli.owner, replaces)
    if warning := rule_budget.warning(cli.workspace, memory):
        cli.show(warning)
    if memory.deny_edit:
        wired = (agent for agent in registry.load().values() if wiring.wired(agent, cli.home))
        with suppress(UserError):  # `doctor` reports a settings file that cannot be read
            if old := [agent.TITLE for agent in wired if wiring.missing(agent, cli.home, cli.env)]:
                cli.show(f"The hooks of {', '.join(old)} are out of date, and may not see edits. Run `skillmem init`.")
