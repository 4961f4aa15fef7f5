"""What the owner reads before a decision: the exact text, with invisible characters spelled out, and its origin."""

from itertools import count

from skillmem.memory import GLOBAL, Content, Memory, Provenance
from skillmem.render.copied_text import copied_sentences
from skillmem.render.diff import diff, whole
from skillmem.review.replacing import may_replace
from skillmem.store.proposals import Proposal, ProposalKind
from skillmem.trust.command_patterns import also_blocked
from skillmem.trust.escaping import visible
from skillmem.workspace import Workspace

MAX_NEAREST_CHARS = 200
_ASKS = {
    ProposalKind.EDIT: "change",
    ProposalKind.RETIRE: "remove",
    ProposalKind.SUPERSEDE: "replace",
    ProposalKind.PIN: "pin",
    ProposalKind.UNPIN: "unpin",
}


def quoted(text: str) -> str:
    """Put a bar before each line, so that untrusted text cannot pass for ours."""
    return "\n".join(f"  │ {line}".rstrip() for line in visible(text).split("\n"))


def content(workspace: Workspace, shown: Content, provenance: Provenance) -> str:
    return "\n".join([_heading(workspace, shown), *_facts(workspace, shown, provenance), quoted(whole(shown))])


def memory(workspace: Workspace, shown: Memory) -> str:
    text, approver = content(workspace, shown, shown.provenance), workspace.approver(shown)
    return text.replace("\n", f"\n  approved by: {_line(approver)}\n", 1) if approver else text


def nearest(new: Content, rules: list[Memory]) -> str:
    """List the *rules* in force that are like *new*. Those that it may replace are numbered from 1."""
    numbers, lines = count(1), []
    for rule in rules:
        label = f"{next(numbers)}." if may_replace(new, rule) else "-"
        text = " ".join((rule.body or rule.title).split())
        text = text if len(text) <= MAX_NEAREST_CHARS else f"{text[:MAX_NEAREST_CHARS]}…"
        text += f" (blocks {', '.join((*rule.deny, *rule.deny_edit))})" if rule.deny or rule.deny_edit else ""
        lines.append(_line(f"  {label} {text}{' (in every project)' if rule.scope == GLOBAL else ''}"))
    return "\n".join(["Similar rules in force:", *lines]) if lines else ""


def held(workspace: Workspace, shown: Content, provenance: Provenance) -> str:
    """Show a held write, and what releasing it would replace."""
    taken = workspace.live(shown.slug, [shown.scope])
    note = f"\nIt would change the memory that has this name now:\n{quoted(diff(taken, shown))}" if taken else ""
    return content(workspace, shown, provenance) + note


def proposal(workspace: Workspace, proposed: Proposal, target: Memory) -> str:
    lines = [f"A request to {_ASKS[proposed.change]} {_heading(workspace, target)}"]
    if proposed.reason:
        lines.append(f"  reason: {_line(proposed.reason)}")
    if proposed.content is None:
        return "\n".join([*lines, *_facts(workspace, None, proposed.provenance), quoted(whole(target))])
    lines += [quoted(diff(target, proposed.content)), "It would then read:"]
    return "\n".join([*lines, content(workspace, proposed.content, proposed.provenance)])


def _heading(workspace: Workspace, shown: Content) -> str:
    where = "EVERY project" if shown.scope == GLOBAL else f"the project {workspace.project_name(shown.scope)}"
    return _line(f"{shown.slug}, for {where}")


def _facts(workspace: Workspace, shown: Content | None, provenance: Provenance) -> list[str]:
    from skillmem.firewall.findings import Severity
    from skillmem.firewall.rules.disguises import NOT_CHECKED
    from skillmem.firewall.scanner import scan_text
    from skillmem.write.screening import scanned_text

    facts = [f"origin: {' '.join(filter(None, (provenance.origin, provenance.agent, provenance.source)))}"]
    if provenance.exposure:
        facts.append(f"written after reading: {', '.join(provenance.exposure)}")
        repeated = copied_sentences(workspace, shown, provenance) if shown else []
        facts += [f'this sentence comes from {echo.address}: "{echo.sentence}"' for echo in repeated]
    elif provenance.exposure is None and provenance.agent:
        facts.append("what it had read: unknown")
    found = scan_text(scanned_text(shown)) if shown else []
    findings = [each for each in found if each.severity >= Severity.MEDIUM or each.rule == NOT_CHECKED.id]
    facts += dict.fromkeys(f"firewall: {each.rule} {each.severity.name}, {each.message}" for each in findings)
    for pattern in shown.deny if shown else ():
        if shown and (command := also_blocked(pattern, shown.body)):
            facts.append(f'note: "{pattern}" also blocks `{command}`. To allow that, start the pattern with ^')
    return [f"  {_line(fact)}" for fact in facts]


def _line(text: str) -> str:
    return visible(text).replace("\n", " ")
