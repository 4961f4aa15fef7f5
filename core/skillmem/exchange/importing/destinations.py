"""Decide which project an imported memory goes to."""

import re
from functools import cache

from skillmem.errors import BadInput, Refused
from skillmem.exchange.importing.records import IncomingMemory, PackRecord, Source
from skillmem.memory import GLOBAL, Scope
from skillmem.store.git_folder import Place
from skillmem.store.projects import Project
from skillmem.workspace import Workspace
from skillmem.write.cleaning import Cleaner
from skillmem.write.save import destination

_ELSEWHERE = "It belongs to another project, and an agent writes to its own or to the global memories."


class Destinations:
    """Chooses scopes. *project* and *everywhere* overrule the source. Call `of` inside a transaction."""

    def __init__(self, workspace: Workspace, project: str | None, everywhere: bool, *, dry_run: bool) -> None:
        if project and everywhere:
            raise BadInput("A memory is global or belongs to one project. Choose one.")
        if workspace.for_agent and (
            (project and not workspace.is_here(project)) or (everywhere and workspace.isolated())
        ):
            raise Refused("An agent cannot write there from this project.")
        self._workspace, self._project, self._everywhere, self._dry_run = workspace, project, everywhere, dry_run
        self._isolated = workspace.for_agent and workspace.isolated()
        self._ids: dict[Scope, str] = {}
        self._place = cache(workspace.locate)

    def of(self, incoming: IncomingMemory | PackRecord, source: Source) -> Scope:
        workspace = self._workspace
        if self._everywhere:
            return GLOBAL
        if self._project:
            return self._by_name(self._project)
        if isinstance(incoming, IncomingMemory) and incoming.folder and (place := workspace.locate(incoming.folder)):
            return self._by_place(place)
        if not incoming.project:
            return self._unnamed(incoming, source)
        if workspace.for_agent:
            if not workspace.is_here(incoming.project):
                raise Refused(_ELSEWHERE)
            return self._own_scope()
        return self._named(Cleaner().line("project", incoming.project), incoming)

    def _unnamed(self, incoming: IncomingMemory | PackRecord, source: Source) -> Scope:
        """Return the scope of an item that names no project.

        By default it stays in its repository or isolated folder.
        """
        workspace, path = self._workspace, source.path
        place = self._place(path if path.is_dir() else path.parent) if path else None
        if path and place and workspace.settings.isolates(path, workspace.store.home.user):
            return self._by_place(place)
        if self._isolated:
            return self._own_scope()
        if isinstance(incoming, PackRecord) or incoming.is_global or incoming.folder:
            return GLOBAL
        # It stays where an earlier import put it. In a repository, only an import of the same source counts.
        in_repository = place is not None and place.git is not None
        earlier = {
            each.scope for each in incoming.earlier if not in_repository or each.provenance.source == source.label
        }
        if len(earlier) == 1 and (not in_repository or GLOBAL in earlier):
            return earlier.pop()
        return self._by_place(place) if place and in_repository else GLOBAL

    def _own_scope(self) -> Scope:
        workspace = self._workspace
        if self._dry_run and workspace.place:  # `own_scope` marks the git folder
            workspace.project = workspace.project or Project(f"new:{workspace.place.main}", workspace.place.name)
            return workspace.project.id
        return workspace.own_scope()

    def _by_name(self, name: str) -> Scope:
        return self._own_scope() if self._workspace.is_here(name) else destination(self._workspace, project=name)

    def _by_place(self, place: Place) -> Scope:
        workspace, projects = self._workspace, self._workspace.store.projects
        if workspace.place and place.main == workspace.place.main:
            return self._own_scope()
        if workspace.for_agent:
            raise Refused(_ELSEWHERE)
        if self._dry_run:  # `ensure` marks the git folder
            return found.id if (found := projects.of(place)) else f"new:{place.main}"
        return projects.ensure(place).id

    def _named(self, name: str, incoming: IncomingMemory | PackRecord) -> Scope:
        workspace, projects = self._workspace, self._workspace.store.projects
        given = incoming.project_id if re.fullmatch("[0-9a-f]{16}", incoming.project_id) else ""
        if given and projects.get(given):
            self._ids[given] = given
            return given
        # Two projects that the source keeps apart stay apart, though they have one name.
        namesakes = [each.id for each in projects.all() if each.name == name]
        free = [scope for scope in namesakes if not given or self._ids.get(scope, given) == given]
        if given and not free:
            project = projects.create(name, given)
            if not namesakes:
                projects.add_alias(project, f"name:{name}")
            free = [given]
        elif len(free) > 1 and isinstance(incoming, IncomingMemory):
            free = [scope for scope in free if workspace.store.memories.find(scope, incoming.content.slug)]
        scope = free[0] if len(free) == 1 else self._by_name(name)
        if given:
            self._ids[scope] = given
        return scope
