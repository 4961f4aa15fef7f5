import click

from skillmem.cli import syncing
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, scope_options, text
from skillmem.cli.output import report
from skillmem.memory import State
from skillmem.review import preview
from skillmem.sync import setup
from skillmem.trust.escaping import visible


@click.command()
@click.argument("slugs", metavar="SLUG...", nargs=-1, required=True, type=text)
@click.option("--remote", "name", metavar="NAME", help="Which team's remote, if the project has several.")
@click.option("--stop", is_flag=True, help="Keep later changes here. What the team has stays with it.")
@scope_options
@json_option
@click.pass_obj
def command(
    shell: CliContext,
    slugs: tuple[str, ...],
    name: str | None,
    stop: bool,
    project: str | None,
    everywhere: bool,
    as_json: bool,
) -> None:
    """Owner: send a memory, or its removal, to its project's team. An agent's later edit needs sharing again."""
    owner, workspace = shell.owner, shell.workspace
    memories = [shell.memory(slug, project, everywhere, live=False) for slug in slugs]
    teams = [setup.team_for(workspace, memory, name) for memory in memories]
    if stop:
        for memory, remote in zip(memories, teams, strict=True):
            setup.stop_sharing(workspace, memory, remote)
        items = [{"slug": memory.slug, "shared": False} for memory in memories]
        report(as_json, {"items": items, "remotes": []}, "Later changes stay on this machine.")
        return
    shared = {}
    for memory, remote in zip(memories, teams, strict=True):
        shell.show(preview.memory(workspace, memory))
        asked = "Share it with" if memory.state is State.LIVE else "Remove it for"
        if shell.confirm(f"{asked} everyone who can read {visible(remote.address)}?"):
            setup.share(workspace, memory, remote, owner)
            shared[memory.slug] = remote
    results = {each: syncing.run(shell, each)[each] for each in dict.fromkeys(shared.values())}
    document = {
        "items": [{"slug": memory.slug, "shared": memory.slug in shared} for memory in memories],
        "remotes": [syncing.as_json(shell, *each) for each in results.items()],
    }
    summary = f"Shared {', '.join(shared)}." if shared else "Nothing was shared."
    report(as_json, document, "\n".join([summary, *syncing.lines(shell, results)]))
    if any(memory.slug not in shared for memory in memories):
        raise click.exceptions.Exit(1)
