"""What the page needs before any view: who is looking, and what can be filtered by."""

from skillmem import __version__
from skillmem.agents import registry
from skillmem.memory import Kind
from skillmem.read.views import Json
from skillmem.ui.arguments import Arguments
from skillmem.ui.site import Visit


def show(visit: Visit, arguments: Arguments) -> Json:
    library, lens = visit.library, visit.lens
    return {
        "version": __version__,
        "owner": visit.site.owned,
        "confined": library.confined,
        "writable": visit.site.owned and not library.settings.store_readonly,
        "passphrase": visit.site.owned and library.approvals.keys.locked,
        "paused": library.paused,
        "now": visit.store.now(),
        "journal": visit.store.journal.head()[0],
        "here": library.project and library.project.id,
        "projects": [
            {"id": project.id, "name": lens.project(project.id)}
            for project in visit.store.projects.all()
            if visit.reaches(project.id)
        ],
        "agents": {name: agent.TITLE for name, agent in registry.load().items()},
        "writers": visit.site.counted("writers", library, lambda: _writers(visit)),
        "kinds": list(Kind),
    }


def _writers(visit: Visit) -> list[str]:
    """The agents that have written memories, of those whose names can be shown as they are."""
    rows = visit.store.db.execute("SELECT DISTINCT agent, scope FROM memories WHERE agent != ''")
    names = {name for name, scope in rows if visit.reaches(scope)}
    return sorted(name for name in names if visit.lens.agent(name) == name)
