import textwrap
from dataclasses import replace
from itertools import count

import click

from skillmem.cli import saving
from skillmem.cli.context import CliContext
from skillmem.cli.options import items, json_option, scope_options, text
from skillmem.cli.output import report
from skillmem.errors import BadInput, Refused
from skillmem.memory import Content, Kind, slugify
from skillmem.review import decisions, preview
from skillmem.trust.frame import safe_slug
from skillmem.workspace import Workspace
from skillmem.write.cleaning import Cleaner
from skillmem.write.save import destination, save


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True, type=text)
@click.option("--files", type=items, default=(), metavar="GLOB,GLOB", help="Also recall it when one is read or edited.")
@saving.supersedes_option
@scope_options
@json_option
@click.pass_obj
def command(
    shell: CliContext,
    words: tuple[str, ...],
    files: tuple[str, ...],
    supersedes: str | None,
    project: str | None,
    everywhere: bool,
    as_json: bool,
) -> None:
    """Owner: save a rule and approve it."""
    owner, workspace, cleaner = shell.owner, shell.workspace, Cleaner()
    # Secrets go first, so that none reaches the slug, and the text shown is the text saved.
    body = cleaner.text("body", " ".join(words)).strip()
    if not body:
        raise BadInput("The rule is empty.")
    title = textwrap.shorten(body, 120, placeholder="…").lstrip("…") or body[:119] + "…"
    scope = destination(workspace, project=project, everywhere=everywhere)
    slug = slugify(body, 40)
    rule = Content(
        slug=slug if safe_slug(slug) == slug else "rule",
        title=title,
        body=body,
        kind=Kind.FEEDBACK,
        scope=scope,
        files=files,
    )
    rule = _with_free_slug(workspace, cleaner.content(rule))
    outdated = saving.outdated_memory(shell, scope, supersedes) if supersedes else None
    shell.show(preview.content(workspace, rule, shell.provenance))
    if cleaner.removed:
        shell.show(f"Secrets were removed: {', '.join(cleaner.removed)}.")
    shell.insist("Save and approve this rule?")
    owner.signer(workspace.approvals.keys)
    written = save(workspace, rule, saving.author(shell), supersedes=outdated)
    if written.refused or written.memory is None:
        raise Refused(written.message)
    if written.memory.content == rule:
        decisions.approve(workspace, written.memory, owner)
    elif not workspace.approved(written.memory):  # a repeat of another memory, which the owner has not read yet
        saving.offer_approval(shell, written.memory)
    approved = workspace.approved(written.memory)
    document = {"ok": True, "slug": written.memory.slug, "trusted": approved, "outcome": written.outcome}
    report(as_json, document, f"{written.message} It is {'approved' if approved else 'not approved'}.")


def _with_free_slug(workspace: Workspace, rule: Content) -> Content:
    candidates = (replace(rule, slug=rule.slug if n == 1 else f"{rule.slug}-{n}") for n in count(1))
    return next(
        each
        for each in candidates
        if (taken := workspace.store.memories.find(each.scope, each.slug)) is None or taken.content == each
    )
