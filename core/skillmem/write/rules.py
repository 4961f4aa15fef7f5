"""Make a rule out of a sentence that the owner typed."""

import textwrap
from dataclasses import replace
from itertools import count

from skillmem.errors import BadInput
from skillmem.memory import Content, Kind, Scope, slug_for
from skillmem.trust.frame import safe_slug
from skillmem.workspace import Workspace
from skillmem.write.cleaning import Cleaner


def draft_rule(
    workspace: Workspace,
    text: str,
    scope: Scope,
    cleaner: Cleaner,
    *,
    files: tuple[str, ...] = (),
    deny: tuple[str, ...] = (),
    deny_edit: tuple[str, ...] = (),
) -> Content:
    """Return *text* as a cleaned rule, under a slug that no other memory has. Nothing is saved."""
    # Secrets go first, so that none reaches the slug, and the text shown is the text saved.
    body = cleaner.text("body", text).strip()
    if not body:
        raise BadInput("The rule is empty.")
    if not all(map(str.strip, (*deny, *deny_edit))):
        raise BadInput("A pattern to deny is empty. Put it in quotes, so that the shell leaves it alone.")
    title = textwrap.shorten(body, 120, placeholder="…").lstrip("…") or body[:119] + "…"
    rule = Content(slug="rule", title=title, body=body, kind=Kind.FEEDBACK, scope=scope)
    rule = cleaner.content(replace(rule, files=files, deny=deny, deny_edit=deny_edit))
    slug = slug_for(rule.body, rule.files, rule.deny, rule.deny_edit)
    slug = slug if safe_slug(slug) == slug else f"rule-{rule.digest[:6]}"
    # An earlier release gave the same rule another slug.
    for same in workspace.store.memories.with_wording(rule):
        if same.content == replace(rule, slug=same.slug):
            return same.content
    slugs = (slug if number == 1 else f"{slug}-{number}" for number in count(1))
    return replace(rule, slug=next(each for each in slugs if not workspace.store.memories.find(scope, each)))
