import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, text
from skillmem.cli.output import counted, report, table
from skillmem.errors import BadInput, NotFound, Refused
from skillmem.store.memories import Selection
from skillmem.store.projects import Project, id_for
from skillmem.trust.escaping import visible
from skillmem.workspace import Workspace
from skillmem.write import erasing
from skillmem.write.author import Author
from skillmem.write.cleaning import Cleaner


@click.group()
@click.pass_obj
def command(shell: CliContext) -> None:
    """See, join or forget projects."""
    shell.refuse_agent()


@command.command("ls")
@json_option
@click.pass_obj
def ls(shell: CliContext, as_json: bool) -> None:
    """List the projects, with their folders and remotes."""
    workspace, store = shell.workspace, shell.workspace.store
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
def link(shell: CliContext, name: str, new: bool, as_json: bool) -> None:
    """Make this folder part of the project NAME: after moving a plain folder, or to join two repositories."""
    workspace, store = shell.workspace, shell.workspace.store
    workspace.require_writable()
    project, current = store.projects.named(name), workspace.project
    if new and workspace.place:
        with store.transaction():
            project = store.projects.create(Cleaner().line("project", name) or workspace.place.name, id_for(""))
            store.projects.link(project, workspace.place.marked(anew=True))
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
    with store.transaction():
        store.projects.link(project, workspace.place)
    report(as_json, {"ok": True, **project._asdict()}, f"This folder now belongs to {visible(project.name)}.")


@command.command()
@click.argument("name", type=text, required=False)
@json_option
@click.pass_obj
def forget(shell: CliContext, name: str | None, as_json: bool) -> None:
    """Owner: erase all of the project NAME, or of this one."""
    owner, workspace = shell.owner, shell.workspace
    project = workspace.named_project(name) if name else workspace.project
    if project is None:
        raise NotFound("This folder has no project. `skillmem project ls` shows those that there are.")
    count = workspace.store.memories.count(Selection([project.id], states=None))
    shell.show(visible("\n".join([f"{project.name} is known as:", *_known_as(workspace, project)])))
    shell.insist(f"Erase it and its {counted(count, 'memory', 'memories')} for good?")
    message = (
        f"Erased {visible(project.name)}. {erasing.remainder(erasing.forget(workspace, project, Author.of(owner)))}"
    )
    report(as_json, {"ok": True, "erased": count, "message": message}, message)


def _known_as(workspace: Workspace, project: Project) -> list[str]:
    return [alias for alias in workspace.store.projects.aliases(project) if alias.startswith(("path:", "remote:"))]
