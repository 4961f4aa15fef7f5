import click

from skillmem.cli import syncing
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, scope_options, text
from skillmem.cli.output import counted, report
from skillmem.memory import Memory, State
from skillmem.review import preview
from skillmem.sync import setup
from skillmem.sync.remotes import Remote
from skillmem.trust.escaping import visible


@click.command()
@click.argument("slugs", metavar="[SLUG...]", nargs=-1, type=text)
@click.option("--rules", is_flag=True, help="All approved rules of this project that the team does not have.")
@click.option("--remote", "name", metavar="NAME", help="Which team's remote, if the project has several.")
@click.option("--stop", is_flag=True, help="Keep later changes here. What the team has stays with it.")
@scope_options
@json_option
@click.pass_obj
def command(
    cli: CliContext,
    slugs: tuple[str, ...],
    rules: bool,
    name: str | None,
    stop: bool,
    project: str | None,
    everywhere: bool,
    as_json: bool,
) -> None:
    """Owner: send memories, or their removal, to the team. An agent's later edit needs sharing again."""
    owner, workspace = cli.owner, cli.workspace
    memories = [cli.memory(slug, project, everywhere, live=False) for slug in slugs]
    if rules:
        memories += [each for each in setup.unshared_rules(workspace, project, name) if each not in memories]
    elif not slugs:
        raise click.UsageError("Name the memories to share, or use --rules.")
    if not memories:
        report(as_json, {"items": [], "remotes": []}, "The team has all approved rules of this project.")
        return
    teams = [setup.team_for(workspace, memory, name) for memory in memories]
    if stop:
        for memory, remote in zip(memories, teams, strict=True):
            setup.stop_sharing(workspace, memory, remote)
        items = [{"slug": memory.slug, "shared": False} for memory in memories]
        report(as_json, {"items": items, "remotes": []}, "Later changes stay on this machine.")
        return
    for memory in memories:
        cli.show(preview.memory(workspace, memory))
    shared = {}
    if cli.confirm(_question(memories, teams)):
        for memory, remote in zip(memories, teams, strict=True):
            setup.share(workspace, memory, remote, owner)
            shared[memory.slug] = remote
    results = {each: syncing.run(cli, each)[each] for each in dict.fromkeys(shared.values())}
    document = {
        "items": [{"slug": memory.slug, "shared": memory.slug in shared} for memory in memories],
        "remotes": [syncing.as_json(cli, *each) for each in results.items()],
    }
    summary = f"Shared {', '.join(shared)}." if shared else "Nothing was shared."
    report(as_json, document, "\n".join([summary, *syncing.lines(cli, results)]))
    if any(memory.slug not in shared for memory in memories):
        raise click.exceptions.Exit(1)


def _question(memories: list[Memory], teams: list[Remote]) -> str:
    readers = f"everyone who can read {visible(' and '.join(dict.fromkeys(each.address for each in teams)))}"
    removed = sum(each.state is not State.LIVE for each in memories)
    if len(memories) == 1:
        return f"{'Remove it for' if removed else 'Share it with'} {readers}?"
    removals = f", {counted(removed, 'removal')} among them," if removed else ""
    return f"Share these {len(memories)}{removals} with {readers}?"
