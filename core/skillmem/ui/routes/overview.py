"""What the page needs before any view: who is looking, and what can be filtered by."""

from skillmem import __version__
from skillmem.agents import registry
from skillmem.memory import Kind
from skillmem.render.json_views import Json
from skillmem.ui.arguments import Arguments
from skillmem.ui.context import RequestContext


def show(visit: RequestContext, arguments: Arguments) -> Json:
    workspace, presenter = visit.workspace, visit.presenter
    return {
        "version": __version__,
        "owner": visit.site.owned,
        "confined": workspace.for_agent,
        "writable": visit.site.owned and not workspace.settings.store_readonly,
        "passphrase": visit.site.owned and workspace.approvals.keys.locked,
        "paused": workspace.paused,
        "now": visit.store.now(),
        "journal": visit.store.journal.head()[0],
        "here": workspace.project and workspace.project.id,
        "projects": [
            {"id": project.id, "name": presenter.project(project.id)}
            for project in visit.store.projects.all()
            if visit.reaches(project.id)
        ],
        "agents": {name: agent.TITLE for name, agent in registry.load().items()},
        "writers": visit.site.counted("writers", workspace, lambda: _writers(visit)),
        "kinds": list(Kind),
    }


def _writers(visit: RequestContext) -> list[str]:
    """The agents that have written memories, of those whose names can be shown as they are."""
    rows = visit.store.db.execute("SELECT DISTINCT agent, scope FROM memories WHERE agent != ''")
    names = {name for name, scope in rows if visit.reaches(scope)}
    return sorted(name for name in names if visit.presenter.agent(name) == name)
