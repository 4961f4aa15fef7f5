import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import items, json_option, kinds
from skillmem.cli.output import counted, report
from skillmem.memory import RULES
from skillmem.render import briefing
from skillmem.render.stats import CHARACTERS_PER_TOKEN
from skillmem.store.memories import Selection
from skillmem.trust import frame


@click.command()
@click.option("--types", type=items, default=",".join(RULES), show_default=True, metavar="KIND,KIND")
@click.option("--budget", type=click.IntRange(0), default=2500, show_default=True, help="In tokens.")
@click.option("--per-kind", type=click.IntRange(0), help="By default, all that fit.")
@json_option
@click.pass_obj
def command(cli: CliContext, types: tuple[str, ...], budget: int, per_kind: int | None, as_json: bool) -> None:
    """Print the approved rules as a conversation is given them, and count the rest."""
    workspace, wanted = cli.workspace, dict.fromkeys(kinds(types))
    approved = workspace.approved_memories()
    chosen = [
        each for kind in wanted for each in briefing.by_priority(m for m in approved if m.kind is kind)[:per_kind]
    ]
    characters = budget * CHARACTERS_PER_TOKEN
    shown = briefing.fit(workspace, chosen, characters, 4 * characters + briefing.RESERVED_BYTES).cards
    text = frame.render(shown)
    total = workspace.store.memories.count(Selection(workspace.scopes(), unexpired_at=workspace.store.now()))
    unapproved, others = total - len(approved), len(approved) - len(shown)
    rest = [f"{counted(others, 'more approved memory', 'more approved memories')} not listed."] * bool(others)
    rest += [f"{counted(unapproved, 'unapproved memory', 'unapproved memories')} not shown."] * bool(unapproved)
    listed = [{"slug": card.memory.slug, "title": card.memory.title, "kind": card.memory.kind} for card in shown]
    document = {"count": len(shown), "items": listed, "omitted": others, "unapproved": unapproved}
    report(as_json, document, "\n\n".join(filter(None, (text, " ".join(rest)))))
