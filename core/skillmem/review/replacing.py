"""At an approval: find the rules in force that a new rule may replace, and replace one."""

import math
from collections import Counter

from skillmem.memory import GLOBAL, RULES, Content, Memory
from skillmem.recall.terms import common, query_terms
from skillmem.review import decisions
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write import changes

MAX_NEAREST = 3
#: The least cosine between two rules' terms.
MIN_SIMILARITY = 0.12
_READ_CHARS = 600
#: Words of almost any rule.
_RULE_WORDS = "always never use prefer avoid must run make keep instead only every before after please rule project"
#: Tools of which a project uses one. Two rules that name different ones are near, though they share no word.
_ALTERNATIVES = (
    "npm pnpm yarn bun", "pip uv poetry pipenv conda pdm", "jest vitest mocha", "pytest unittest", "tabs spaces",
    "black ruff flake8 pylint", "eslint biome prettier", "pandas polars", "rebase squash", "postgres mysql sqlite",
    "maven gradle", "playwright cypress selenium", "webpack vite", "mypy pyright", "requests httpx", "docker podman",
)  # fmt: skip


def nearest_rules(workspace: Workspace, new: Content) -> list[Memory]:
    """Return the approved rules that are most like the rule *new* and would apply with it, nearest first."""
    if new.kind not in RULES:
        return []
    scopes = workspace.scopes() if new.scope == GLOBAL else [new.scope, GLOBAL]
    now = workspace.store.now()
    rules = [
        rule
        for rule in workspace.store.memories.with_approvals(scopes)
        if rule.kind in RULES and rule.current(now) and (rule.scope, rule.slug) != (new.scope, new.slug)
    ]
    ignored, groups = set(query_terms(_RULE_WORDS)), [set(query_terms(group)) for group in _ALTERNATIVES]

    def terms_of(rule: Content) -> set[str]:
        found = set(query_terms(f"{rule.title} {rule.body[:_READ_CHARS]}")) - ignored
        return found | {f"#{number}" for number, group in enumerate(groups) if group & found}

    wanted, terms = terms_of(new), {rule.id: terms_of(rule) for rule in rules}
    counts = Counter(term for each in terms.values() for term in each)

    def weight(found: set[str]) -> float:
        """An everyday word, or one that many rules have, says less."""
        return sum((0.4 if common(term) else 1) / math.log2(1 + max(counts[term], 1)) for term in found)

    def similarity(rule: Memory) -> float:
        return weight(wanted & terms[rule.id]) / (math.sqrt(weight(wanted) * weight(terms[rule.id])) or 1)

    near = sorted((rule for rule in rules if similarity(rule) >= MIN_SIMILARITY), key=similarity, reverse=True)
    return [rule for rule in near if workspace.approved(rule)][:MAX_NEAREST]


def may_replace(new: Content, old: Memory) -> bool:
    """One project's rule does not replace a global one, which the other projects still need."""
    return new.scope in (GLOBAL, old.scope)


def approve(workspace: Workspace, shown: Memory, owner: Owner, replaces: Memory | None = None) -> None:
    """Approve *shown*, and retire the rule that it *replaces*. If either has changed since it was shown, do neither."""
    workspace.require_writable()
    owner.signer(workspace.approvals.keys)
    with workspace.store.transaction():
        if replaces:
            changes.reload_unchanged(workspace, replaces)
        decisions.approve(workspace, shown, owner)
        if replaces:
            decisions.prefer(workspace, shown, replaces, owner)
