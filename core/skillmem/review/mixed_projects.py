"""Find repositories that share a project though they should not, and split them."""

from contextlib import suppress
from dataclasses import replace

from skillmem.errors import Refused
from skillmem.memory import Memory, Origin, Provenance, Scope
from skillmem.review import decisions
from skillmem.store.git_folder import Place
from skillmem.store.projects import Project
from skillmem.trust.escaping import visible
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write import changes
from skillmem.write.author import Author


def warnings(workspace: Workspace) -> list[str]:
    """Return a message with its fix for each folder that is mixed with another. An agent is told of none."""
    if workspace.for_agent:
        return []
    projects, found = workspace.store.projects, []
    for project in projects.all():
        workspace.follow_remote(project)
        checkouts = [place for each in projects.checkouts(project) if (place := workspace.locate(each.root))]
        for place in checkouts:
            main, parted = checkouts[0], projects.with_alias(f"checkout:parted {place.mark}")
            left = projects.is_untracked(project, place) and projects.of(place) != project
            if source := parted or (project if left or projects.crosses_fence(project, place) else None):
                found.append(
                    f"{place.main} shared the project {source.name} with another repository, and what it saved "
                    f"then is still in that project. Run `skillmem project split` there to choose its memories."
                )
            elif projects.of(place) == project and _has_other_remote(workspace, project, place, main):
                found.append(
                    f"{place.main} and {main.main} have different remotes but share the project {project.name}, so "
                    f"each gets the other's memories. In the first, run `skillmem project split` to choose its "
                    f"memories, or `skillmem project link {project.id}` if they do belong together."
                )
    return list(map(visible, found))


def _has_other_remote(workspace: Workspace, project: Project, place: Place, main: Place) -> bool:
    projects = workspace.store.projects
    current = {each.remote for each in (place, main) if projects.with_alias(each.remote) == project}
    local_clone = place.remote == f"path:{main.main}"
    return len(current) == 2 and not local_clone and projects.with_alias(f"checkout:linked {place.mark}") != project


def reclaim(workspace: Workspace) -> None:
    """Move what this checkout saved before its remote changed into its new project, away from the other clones.

    An agent can change a remote too. So what is approved or isolated follows only into a project that is new, and
    never out of isolation. An approval by this machine's key is signed again, unless that needs the passphrase; then
    it waits in review.
    """
    store, keys = workspace.store, workspace.approvals.keys
    unfenced, scope = _unfenced(workspace), workspace.own_scope()
    with store.transaction():
        for memory in store.memories.many(workspace.left_behind()):
            approved, isolated = workspace.approved(memory), workspace.isolated(memory.scope)
            if (approved or isolated) and not _is_own_new_project(workspace, memory.scope, scope):
                continue
            if isolated and not workspace.isolated(scope):
                continue
            ours = approved and not workspace.approver(memory)
            with suppress(Refused):  # its slug is taken there, or a change to it waits
                moved = changes.move(unfenced, memory, scope, Author(Provenance(Origin.DERIVED), Owner("remote")))
                if ours and not keys.locked:
                    workspace.approvals.grant(moved, keys.unlock(), "remote")


def _is_own_new_project(workspace: Workspace, old: Scope, new: Scope) -> bool:
    """Return whether *new* began with this checkout, or one of the two projects was split from the other."""
    projects = workspace.store.projects
    assert workspace.project
    assert workspace.place
    if projects.with_alias(f"checkout:from {old} {new}") or projects.with_alias(f"checkout:from {new} {old}"):
        return True
    makers = [each for each in projects.aliases(workspace.project) if each.startswith(("git:", "checkout:elsewhere "))]
    return makers == [f"git:{workspace.place.mark}"]


def _unfenced(workspace: Workspace) -> Workspace:
    """Return a workspace that may take a memory back to the side of an isolated boundary that it came from."""
    return Workspace(workspace.store, replace(workspace.settings, projects_isolated=()), None, for_agent=False)


def source(workspace: Workspace) -> Project:
    """Return the project that this folder shares, or shared, with another."""
    projects, place = workspace.store.projects, workspace.place
    if place and (parted := projects.with_alias(f"checkout:parted {place.mark}")):
        return parted
    project = projects.with_alias(f"git:{place.mark}") if place else None
    if place is None or project is None or all(each.git == place.git for each in projects.checkouts(project)):
        raise Refused("This folder shares its project with no other repository, so there is nothing to split.")
    return project


def split(workspace: Workspace, memories: list[Memory], owner: Owner) -> Project:
    """Give this folder a project of its own, and move *memories* there. Those that were approved stay so."""
    workspace.require_writable()
    store, old, place = workspace.store, source(workspace), workspace.place
    assert place
    unfenced = _unfenced(workspace)
    approved = {each.id for each in memories if workspace.approved(each)}
    if approved:
        owner.signer(workspace.approvals.keys)  # a wrong passphrase must stop it before any approval is withdrawn
    for each in memories:
        if store.proposals.exists(each):
            raise Refused(f"A change to {each.slug} waits. Settle it first, with `skillmem review`.")
    with store.transaction():
        own = workspace.project if workspace.project != old else None
        project = own or store.projects.part(place, place.name)
        store.projects.remove_alias(old, f"checkout:parted {place.mark}")
        for each in memories:
            moved = changes.move(unfenced, each, project.id, Author.of(owner))
            if each.id in approved:
                decisions.approve(unfenced, moved, owner)
    return project
