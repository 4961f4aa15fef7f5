import click

from skillmem.cli.context import Shell
from skillmem.cli.options import json_option, text
from skillmem.cli.output import counted, report, table
from skillmem.errors import BadInput, Refused
from skillmem.store.memories import Selection
from skillmem.trust.text import visible
from skillmem.write import erasing
from skillmem.write.author import Author


@click.group()
@click.pass_obj
def command(shell: Shell) -> None:
    """See, join or forget projects."""
    shell.refuse_agent()


@command.command("ls")
@json_option
@click.pass_obj
def ls(shell: Shell, as_json: bool) -> None:
    """List the projects, with their folders and remotes."""
    library, store = shell.library, shell.library.store
    items = [
        {
            **project._asdict(),
            "memories": store.memories.count(Selection([project.id])),
            "current": project == library.project,
            "isolated": library.isolated(project.id),
            "paused": bool({"*", project.id} & set(library.settings.projects_paused)),
            "aliases": [alias for alias in store.projects.aliases(project) if alias.startswith(("path:", "remote:"))],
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
@json_option
@click.pass_obj
def link(shell: Shell, name: str, as_json: bool) -> None:
    """Make this folder part of the project NAME: after moving a plain folder, or to join two repositories."""
    library, store = shell.library, shell.library.store
    library.require_writable()
    project, current = store.projects.named(name), library.project
    if project is None or library.place is None:
        raise BadInput("Run this in the project's folder, with a name or id from `skillmem project ls`.")
    if current and current != project and (left := store.memories.count(Selection([current.id]))):
        raise Refused(f"This folder's own project has {counted(left, 'memory', 'memories')}. `skillmem mv` them first.")
    if library.isolated(project.id) != library.isolated():
        raise Refused("One of the two is isolated (projects.isolated) and the other is not, so they cannot be joined.")
    with store.transaction():
        store.projects.link(project, library.place)
    report(as_json, {"ok": True, **project._asdict()}, f"This folder now belongs to {visible(project.name)}.")


@command.command()
@click.argument("name", type=text, required=False)
@json_option
@click.pass_obj
def forget(shell: Shell, name: str | None, as_json: bool) -> None:
    """Owner: erase all of the project NAME, or of this one."""
    owner, library = shell.owner, shell.library
    project = library.named_project(name or (library.place.name if library.place else ""))
    count = library.store.memories.count(Selection([project.id], states=None))
    shell.insist(f"Erase {visible(project.name)} and its {counted(count, 'memory', 'memories')} for good?")
    message = f"Erased {visible(project.name)}. {erasing.remainder(erasing.forget(library, project, Author.of(owner)))}"
    report(as_json, {"ok": True, "erased": count, "message": message}, message)
