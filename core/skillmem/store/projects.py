"""Projects: a stable id, found by any of its aliases."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import apsw

from skillmem.errors import BadInput
from skillmem.memory import Scope
from skillmem.store.git_folder import Place, locate


class Project(NamedTuple):
    id: Scope
    name: str


class Projects:
    """Call what changes them inside a transaction."""

    def __init__(self, db: apsw.Connection, user: Path) -> None:
        self._db = db
        self._user = user

    def get(self, scope: Scope) -> Project | None:
        return next(iter(self._where("id = ?", scope)), None)

    def all(self) -> list[Project]:
        return self._where("1")

    def aliases(self, project: Project) -> list[str]:
        rows = self._db.execute("SELECT alias FROM project_aliases WHERE project_id = ? ORDER BY alias", (project.id,))
        return [alias for (alias,) in rows]

    def named(self, name: str) -> Project | None:
        """The project with that id or name."""
        found = self._where("id = ?", name) or self._where("name = ?", name)
        if len(found) > 1:
            ids = ", ".join(project.id for project in found)
            raise BadInput(f"Several projects have that name. Name one by its id: {ids} (see `skillmem project ls`).")
        return found[0] if found else None

    def of(self, place: Place) -> Project | None:
        """The project that *place* belongs to, if it has one yet."""
        return (
            (None if self._is_copy(place) else self._by(f"git:{place.mark}"))
            or self._by(place.remote)
            or self._cloned_from(place)
            or self._by_folder(place)
            or self._by(f"name:{place.name}")
        )

    def ensure(self, place: Place) -> Project:
        """The project of *place*, made if need be. It learns the place's current aliases."""
        # Another process may have made the mark, and the project, since *place* was read.
        place = place.marked(anew=self._is_copy(place))
        project = self.of(place)
        if project is None:
            # An id made from the remote is the same on every machine.
            project = self.create(place.name, id_for(place.remote if place.remote.startswith("remote:") else ""))
        elif place.git is None and self._by_folder(place):
            return project
        self.link(project, place, take=False)
        return project

    def ensure_named(self, name: str) -> Project:
        """The project of that name. A new one waits for the first folder that is called so."""
        if found := self.named(name):
            return found
        project = self.create(name, id_for(f"name:{name}"))
        self.add_alias(project, f"name:{name}")
        return project

    def create(self, name: str, scope: Scope) -> Project:
        self._db.execute("INSERT OR IGNORE INTO projects VALUES (?, ?)", (scope, _storable(name)))
        return Project(scope, _storable(name))

    def link(self, project: Project, place: Place, *, take: bool = True) -> None:
        """Make *place* a folder of *project*. With *take*, also if its remote names another project."""
        marked = place.marked()
        self.add_alias(project, f"path:{place.main}")
        if marked.mark:
            self.add_alias(project, f"git:{marked.mark}")
        if place.remote and (take or not self._by(place.remote)):
            self.add_alias(project, place.remote)
        self._db.execute("DELETE FROM project_aliases WHERE project_id = ? AND alias LIKE 'name:%'", (project.id,))

    def knows(self, project: Project, place: Place) -> bool:
        """Whether `ensure` would learn nothing from *place*."""
        if place.git is None:
            return self._by_folder(place) == project
        known = self._by(f"git:{place.mark}") == project == self._by(f"path:{place.main}")
        return known and (not place.remote or self._by(place.remote) is not None)

    def add_alias(self, project: Project, alias: str) -> None:
        self._db.execute("INSERT OR REPLACE INTO project_aliases VALUES (?, ?)", (_storable(alias), project.id))

    def folders(self, project: Project) -> list[Path]:
        return [Path(alias[5:]) for alias in self.aliases(project) if alias.startswith("path:")]

    def delete(self, project: Project) -> None:
        self._db.execute("DELETE FROM projects WHERE id = ?", (project.id,))

    def _is_copy(self, place: Place) -> bool:
        """Whether *place* was copied with its mark from a repository that is still there, and given another remote."""
        project = self._by(f"git:{place.mark}") if place.remote else None
        if project is None or project in (self._by(place.remote), self._by(f"path:{place.main}")):
            return False
        others = (locate(folder, self._user) for folder in self.folders(project))
        return any(other and other.mark == place.mark and other.git != place.git for other in others)

    def _cloned_from(self, place: Place) -> Project | None:
        source = locate(Path(place.remote[5:]), self._user) if place.remote.startswith("path:") else None
        return self._by(f"git:{source.mark}") if source else None

    def _by_folder(self, place: Place) -> Project | None:
        """A path counts for a plain folder and what is below it, and for a folder that has since become a repository.

        It does not count for another repository put where one used to be.
        """
        for folder in (place.main,) if place.git else (place.root, *place.root.parents):
            if project := self._by(f"path:{folder}"):
                was_repository = any(alias.startswith("git:") for alias in self.aliases(project))
                return None if place.git and was_repository else project
            if folder == place.fence:
                break
        return None

    def _by(self, alias: str) -> Project | None:
        found = self._where("id = (SELECT project_id FROM project_aliases WHERE alias = ?)", alias)
        return found[0] if found else None

    def _where(self, condition: str, *bindings: str) -> list[Project]:
        query = f"SELECT id, name FROM projects WHERE {condition} ORDER BY name, id"
        return list(map(Project._make, self._db.execute(query, tuple(map(_storable, bindings)))))


def id_for(alias: str) -> Scope:
    """The id that *alias* gives on every machine; with none, a random one. Signatures depend on it."""
    return hashlib.sha256(_storable(alias).encode() or os.urandom(16)).hexdigest()[:16]


def _storable(text: str) -> str:
    """A path may hold bytes that are not UTF-8."""
    return text.encode("utf-8", "backslashreplace").decode()
