"""What the page needs before any view: who is looking, and what can be filtered by."""

from skillmem import __version__
from skillmem.agents import registry
from skillmem.memory import Kind
from skillmem.render.json_views import Json
from skillmem.store import browsing
from skillmem.ui.arguments import Arguments
from skillmem.ui.context import RequestContext


def show(request: RequestContext, arguments: Arguments) -> Json:
    workspace, presenter = request.workspace, request.presenter
    return {
        "version": __version__,
        "owner": request.site.owned,
        "confined": workspace.for_agent,
        "writable": request.site.owned and not workspace.settings.store_readonly,
        "passphrase": request.site.owned and workspace.approvals.keys.locked,
        "paused": workspace.paused,
        "now": request.store.now(),
        "journal": request.store.journal.head()[0],
        "here": workspace.project and workspace.project.id,
        "new_project": workspace.place is not None and workspace.project is None,
        "projects": [
            {"id": project.id, "name": presenter.project(project.id)}
            for project in request.store.projects.all()
            if request.reaches(project.id)
        ],
        "agents": {name: agent.TITLE for name, agent in registry.load().items()},
        "writers": request.site.cached("writers", workspace, lambda: _writers(request)),
        "kinds": list(Kind),
    }


def _writers(request: RequestContext) -> list[str]:
    """Return the agents that have written memories, of those whose names can be shown as they are."""
    names = {name for name, scope in browsing.writers(request.store) if request.reaches(scope)}
    return sorted(name for name in names if request.presenter.agent(name) == name)
