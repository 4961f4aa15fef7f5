import click

from skillmem.cli import syncing
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, text
from skillmem.cli.output import counted, report, table
from skillmem.errors import BadInput, NotFound, Refused
from skillmem.review import mixed_projects, preview
from skillmem.store.memories import Selection
from skillmem.store.projects import Project
from skillmem.sync import remotes
from skillmem.trust.escaping import visible
from skillmem.workspace import Workspace
from skillmem.write import erasing
from skillmem.write.author import Author
from skillmem.write.cleaning import Cleaner

_STAYS_ELSEWHERE = (
    "Your other machines and your remotes keep it, and sync brings it back if you save here again. "
    "To erase it there too, use --all-machines."
)


@click.group()
@click.pass_obj
def command(cli: CliContext) -> None:
    """See, join, split or forget projects."""
    cli.refuse_agent()


@command.command("ls")
@json_option
@click.pass_obj
def ls(cli: CliContext, as_json: bool) -> None:
    """List the projects, with their folders and remotes."""
    workspace, store = cli.workspace, cli.workspace.store
    items = [
        {
            **project._asdict(),
            "memories": store.memories.count(Selection([project.id])),
            "current": project == workspace.project,
            "isolated": workspace.isolated(project.id),
            "paused": bool({"*", project.id} & set(workspace.settings.projects_paused)),
            "aliases": _known_as(workspace, project),
        }
        for project in store.projects.all()
    ]
    rows = [
        (
            *(item[key] for key in ("name", "id", "memories")),
            ", ".join(flag for flag in ("current", "isolated", "paused") if item[flag]),
            ", ".join(alias.partition(":")[2] for alias in item["aliases"]),
        )
        for item in items
    ]
    shown = table(("project", "id", "memories", "", "known as"), rows) if rows else "There are no projects yet."
    report(as_json, {"count": len(items), "items": items}, shown)


@command.command()
@click.argument("name", type=text)
@click.option("--new", is_flag=True, help="Make the project: this parts the folder from the one that it has.")
@json_option
@click.pass_obj
def link(cli: CliContext, name: str, new: bool, as_json: bool) -> None:
    """Make this folder part of the project NAME: after moving a plain folder, or to join two repositories."""
    workspace, store = cli.workspace, cli.workspace.store
    workspace.require_writable()
    project, current = store.projects.named(name), workspace.project
    if new and workspace.place:
        with store.transaction():
            project = store.projects.part(workspace.place, Cleaner().line("project", name) or workspace.place.name)
        report(as_json, {"ok": True, **project._asdict()}, f"This folder is now the project {visible(project.name)}.")
        return
    if workspace.place is None:
        raise BadInput("This folder can be no project. Run this in the project's folder.")
    if project is None:
        raise BadInput("No project has that name or id. `skillmem project ls` shows them, and --new makes one.")
    if current and current != project and (left := store.memories.count(Selection([current.id]))):
        raise Refused(f"This folder's own project has {counted(left, 'memory', 'memories')}. `skillmem mv` them first.")
    if workspace.isolated(project.id) != workspace.isolated():
        raise Refused("One of the two is isolated (projects.isolated) and the other is not, so they cannot be joined.")
    if store.projects.checkouts(project) and store.projects.crosses_fence(project, workspace.place):
        raise Refused("The two are in different isolated folders (projects.isolated), so they cannot be joined.")
    with store.transaction():
        store.projects.link(project, workspace.place)
    report(as_json, {"ok": True, **project._asdict()}, f"This folder now belongs to {visible(project.name)}.")


@command.command()
@click.argument("slugs", metavar="[SLUG...]", nargs=-1, type=text)
@json_option
@click.pass_obj
def split(cli: CliContext, slugs: tuple[str, ...], as_json: bool) -> None:
    """Owner: part this repository from a project that it shares by mistake. It takes SLUG..., or asks for each."""
    owner, workspace = cli.owner, cli.workspace
    old = mixed_projects.source(workspace)
    chosen = [workspace.find(slug, [old.id]) for slug in dict.fromkeys(slugs)]
    for memory in [] if slugs else list(workspace.store.memories.select(Selection([old.id]))):
        cli.show(preview.memory(workspace, memory))
        if (answer := cli.ask("Does it belong to this folder? [y/N/q]")) == "q":
            raise Refused("Nothing was changed.")
        chosen += [memory] if answer == "y" else []
    taken = counted(len(chosen), "memory", "memories")
    cli.confirm_or_abort(f"Part this folder from {visible(old.name)}, and take {taken} along?")
    project = mixed_projects.split(workspace, chosen, owner)
    document = {"ok": True, **project._asdict(), "moved": [each.slug for each in chosen]}
    report(as_json, document, f"This folder is now the project {visible(project.name)}, with {taken}.")


@command.command()
@click.argument("name", type=text, required=False)
@click.option("--all-machines", is_flag=True, help="Also erase it on your other machines, at their next sync.")
@json_option
@click.pass_obj
def forget(cli: CliContext, name: str | None, all_machines: bool, as_json: bool) -> None:
    """Owner: erase the project NAME, or this one, from this machine."""
    owner, workspace = cli.owner, cli.workspace
    project = workspace.named_project(name) if name else workspace.project
    if project is None:
        raise NotFound("This folder has no project. `skillmem project ls` shows those that there are.")
    count = workspace.store.memories.count(Selection([project.id], states=None))
    cli.show(visible("\n".join([f"{project.name} is known as:", *_known_as(workspace, project)])))
    if remotes.configured(cli.home):
        cli.show(syncing.ERASURE if all_machines else _STAYS_ELSEWHERE)
    where = "on all your machines" if all_machines else "from this machine"
    cli.confirm_or_abort(f"Erase it and its {counted(count, 'memory', 'memories')} {where}, for good?")
    wiped = erasing.forget(workspace, project, Author.of(owner), all_machines=all_machines)
    message = f"Erased {visible(project.name)}. {erasing.describe_leftovers(wiped)}"
    report(as_json, {"ok": True, "erased": count, "message": message}, message)


def _known_as(workspace: Workspace, project: Project) -> list[str]:
    return [alias for alias in workspace.store.projects.aliases(project) if alias.startswith(("path:", "remote:"))]
