"""Find the approved rules that do not fit at the start of a conversation, in any project."""

from collections.abc import Iterable

from skillmem.memory import GLOBAL, RULES, Memory, Scope
from skillmem.render import briefing
from skillmem.trust.frame import safe_slug
from skillmem.workspace import Workspace

_MAX_NAMED = 3


def left_out(workspace: Workspace, scopes: Iterable[Scope]) -> list[Memory]:
    """Return the rules that are left out when a conversation starts at the top of any of *scopes*."""
    rules = (rule for scope in scopes for rule in briefing.left_out(_at_top_of(workspace, scope)))
    return list({rule.id: rule for rule in rules}.values())


def warning(workspace: Workspace, *approved: Memory | None) -> str:
    """Return a warning if some rules do not fit at the start where the rules among *approved* apply."""
    here = workspace.project.id if workspace.project else GLOBAL
    scopes = dict.fromkeys(each.scope or here for each in approved if each and each.kind in RULES)
    if not (missing := left_out(workspace, scopes)):
        return ""
    names = ", ".join(safe_slug(rule.slug) for rule in missing[:_MAX_NAMED]) + ", …" * (len(missing) > _MAX_NAMED)
    return (
        f"Not all rules fit at the start of a conversation. {len(missing)} will be given only when relevant: {names}. "
        "To make room, shorten or retire some, or limit them to files. `skillmem pin` puts one first."
    )


def _at_top_of(workspace: Workspace, scope: Scope) -> Workspace:
    there = Workspace(workspace.store, workspace.settings, None, for_agent=False, approvals=workspace.approvals)
    there.project = workspace.store.projects.get(scope)
    return there
