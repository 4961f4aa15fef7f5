"""Show the rules from an instruction file, and approve them as one list."""

import re
import sys

import click

from skillmem.cli.context import CliContext
from skillmem.cli.output import counted
from skillmem.exchange.native_rules import repeats_title
from skillmem.memory import GLOBAL, Content, Kind, Memory
from skillmem.review import decisions, preview, rule_budget
from skillmem.trust.escaping import visible
from skillmem.workspace import Workspace


def offer_list(cli: CliContext, rules: list[Memory]) -> None:
    """Show *rules*, and approve those that the owner does not leave out."""
    workspace = cli.workspace
    if not cli.is_owner:
        cli.show("To approve them as one list, run the same import in a terminal.")
        return
    heading = ""
    for number, rule in enumerate(rules, 1):
        if heading != (heading := _heading(workspace, rule)):
            cli.show(f"\n{heading}")
        shown = preview.quoted(rule.body) if _is_plain(rule) else preview.memory(workspace, rule)
        cli.show(f"{number:>3}" + shown.replace("\n", "\n   "))
    left_out = _ask_left_out(len(rules))
    chosen = [rule for number, rule in enumerate(rules, 1) if number not in left_out]
    for rule in chosen:
        decisions.approve(workspace, rule, cli.owner)
    cli.show(f"Approved {counted(len(chosen), 'rule', 'rules')}. The file is unchanged.")
    if warning := rule_budget.warning(workspace, *chosen):
        cli.show(warning)


def _ask_left_out(count: int) -> set[int]:
    everything = set(range(1, count + 1))
    while True:
        click.echo("\nApprove them? To leave some out, give their numbers, as in `2 5-7`. [y/N]: ", nl=False, err=True)
        answer = sys.stdin.readline().strip().lower()
        if answer in ("y", "yes"):
            return set()
        if answer in ("", "n", "no", "q"):
            return everything
        ranges = [re.fullmatch(r"([0-9]{1,6})(?:-([0-9]{1,6}))?", word) for word in answer.replace(",", " ").split()]
        spans = [range(int(each[1]), int(each[2] or each[1]) + 1) for each in ranges if each]
        if spans and all(ranges) and all(span and set(span) <= everything for span in spans):
            return {number for span in spans for number in span}
        click.echo(f"Answer y, n, or numbers from 1 to {count}.", err=True)


def _heading(workspace: Workspace, rule: Memory) -> str:
    where = "EVERY project" if rule.scope == GLOBAL else f"the project {workspace.project_name(rule.scope)}"
    files = f", on the files {', '.join(rule.files)}" if rule.files else ""
    when = "Rules" if rule.kind is Kind.FEEDBACK else "Given when relevant,"
    return visible(f"{when} for {where}{files}:").replace("\n", " ")


def _is_plain(rule: Memory) -> bool:
    """Whether the heading and the body show all that an approval signs."""
    bare = Content(slug=rule.slug, title=rule.title, body=rule.body, kind=rule.kind, scope=rule.scope, files=rule.files)
    return rule.content == bare and repeats_title(rule)
