"""Projects, and which one a folder belongs to.

A project has a stable id and these aliases:

    remote:HOST/PATH, path:FOLDER   where a new checkout of it comes from, and its folders
    git:MARK                        a checkout. The oldest one that still exists is the main checkout
    checkout:MARK REMOTE            the remote that this checkout had when it was last seen
    checkout:root FOLDER            a worktree or submodule, to know it by once it is deleted
    checkout:linked MARK            the owner joined this checkout to it by hand
    checkout:parted MARK            this checkout was in it, and what it saved then may still be there
    checkout:from OLD ID            it was made by a checkout that left the project OLD
    checkout:elsewhere ID           it was begun on another machine
    former:ID KIND NAME ALIAS       a remote that it has left. See `Move`
    name:NAME, sync:FOLDER          a name that waits for a folder, and its folder in a sync repository
"""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import apsw

from skillmem.errors import BadInput
from skillmem.memory import Scope
from skillmem.settings import Settings
from skillmem.store.git_folder import Place, locate
from skillmem.store.remote_names import is_named_after, looks_renamed


class Project(NamedTuple):
    id: Scope
    name: str


class Move(NamedTuple):
    """A project has left the remote *old*, which leads no new checkout to it any more."""

    old: str
    renamed: bool  #: it looks like a new address for the same repository, and not like a template that was used
    folder_tag: str  #: `folder_tag` of the checkout whose remote was changed


class Projects:
    """The projects and their aliases. Call the methods that change them inside a transaction."""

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
        """Return the project with that id or name."""
        found = self._where("id = ?", name) or self._where("name = ?", name)
        if len(found) > 1:
            ids = ", ".join(project.id for project in found)
            raise BadInput(f"Several projects have that name. Name one by its id: {ids} (see `skillmem project ls`).")
        return found[0] if found else None

    def with_alias(self, alias: str) -> Project | None:
        found = self._where("id = (SELECT project_id FROM project_aliases WHERE alias = ?)", alias)
        return found[0] if found else None

    def of(self, place: Place) -> Project | None:
        """Return the project that *place* belongs to, if it has one yet."""
        return next((each for each in self._candidates(place) if each and not self.crosses_fence(each, place)), None)

    def ensure(self, place: Place) -> Project:
        """Return the project of *place*, made if need be, and record the place's present folder and remote."""
        place = place.marked()  # another process may have made the mark, and the project, since *place* was read
        owner = self.with_alias(place.remote)
        if owner and (mover := self._who_left(owner, place.remote)):
            self._record_move(owner, place.remote, mover)
        project, before = self.of(place), self.with_alias(f"git:{place.mark}")
        if project is None:
            project = self.create(place.name, self.new_id(place.remote))
            if before and self._last_remote(before, place) != place.remote:
                self.add_alias(project, f"checkout:from {before.id} {project.id}")
        elif place.git is None and self._by_folder(place):
            return project
        if before and before != project:
            place = place.marked(anew=self._is_copy(before, place))
            stranded = self.crosses_fence(before, place) or self.is_untracked(before, place)
            if stranded and self.with_alias(f"path:{place.main}") == before:
                self.add_alias(before, f"checkout:parted {place.mark}")
        elif before and place.remote:
            if (old := self._last_remote(project, place)) not in ("", place.remote):
                self._undo_rename(project, old, place)
                self._record_move(project, old, place)
            for old in self._values(project, "remote:"):
                if mover := self._who_left(project, f"remote:{old}"):
                    self._record_move(project, f"remote:{old}", mover)
        self._add_place(project, place, take_remote=False)
        return project

    def ensure_named(self, name: str) -> Project:
        """Return the project of that name. A new one waits for the first folder that is called so."""
        if found := self.named(name):
            return found
        project = self.create(name, id_for(f"name:{name}"))
        self.add_alias(project, f"name:{name}")
        return project

    def new_id(self, alias: str) -> Scope:
        """Return the id for a new project. One made from its remote is the same on every machine, if it is free."""
        holder = self.get(id_for(alias))  # an import or a repair may have left one that waits for its folder
        taken = holder and any(not each.startswith(("name:", "sync:")) for each in self.aliases(holder))
        return id_for(alias if alias.startswith(("remote:", "sync:")) and not taken else "")

    def create(self, name: str, scope: Scope, *, elsewhere: bool = False) -> Project:
        self._db.execute("INSERT OR IGNORE INTO projects VALUES (?, ?)", (scope, _storable(name)))
        project = Project(scope, _storable(name))
        if elsewhere:
            self.add_alias(project, f"checkout:elsewhere {scope}")
        return project

    def link(self, project: Project, place: Place) -> None:
        """Add *place* to *project* at the owner's request, even if its remote names another project."""
        place = place.marked()
        self.forget_saved(place, project)
        self._add_place(project, place, take_remote=True)
        if place.mark:
            self.remove_alias(project, f"checkout:parted {place.mark}")
            self.add_alias(project, f"checkout:linked {place.mark}")

    def part(self, place: Place, name: str) -> Project:
        """Give *place* a new project of its own. It takes its remote along, unless another checkout has that too."""
        before = self.with_alias(f"git:{place.mark}")
        others = [each for each in self.checkouts(before) if each.git != place.git] if before else []
        shared = any(each.remote == place.remote for each in others)
        if before and others and not shared and self.with_alias(place.remote) == before:
            self.move(before, Move(place.remote, False, ""), "")
        project = self.create(name, id_for(""))
        self._add_place(project, place.marked(anew=True), take_remote=not shared)
        return project

    def knows(self, project: Project, place: Place) -> bool:
        """Return whether `ensure` would learn nothing from *place*."""
        if place.git is None:
            return self._by_folder(place) == project
        known = bool(place.mark) and all(self.with_alias(alias) == project for alias in _aliases_of(place))
        return known and (not place.remote or bool(self.with_alias(place.remote) or self._has_left(project, place)))

    def is_untracked(self, project: Project, place: Place) -> bool:
        """Return whether the checkout *place* joined *project* before stores recorded what each checkout saves."""
        return bool(self._values(project, "remote:")) and not self._values(project, f"checkout:{place.mark} ")

    def repointed(self, project: Project) -> Place | None:
        """Return the main checkout of *project*, if it has a new remote that `ensure` has not recorded yet."""
        for main in self.checkouts(project)[:1]:
            changed = main.remote and self._last_remote(project, main) not in ("", main.remote)
            if changed and self._stays(project, main):
                return main
        return None

    def add_alias(self, project: Project, alias: str) -> None:
        if self.with_alias(alias) != project:  # the order of the rows says which checkout came first
            self._db.execute("INSERT OR REPLACE INTO project_aliases VALUES (?, ?)", (_storable(alias), project.id))

    def remove_alias(self, project: Project, alias: str) -> None:
        query = "DELETE FROM project_aliases WHERE alias = ? AND project_id = ?"
        self._db.execute(query, (_storable(alias), project.id))

    def folders(self, project: Project) -> list[Path]:
        return [Path(each) for prefix in ("path:", "checkout:root ") for each in self._values(project, prefix)]

    def checkouts(self, project: Project) -> list[Place]:
        """Return the repositories of *project* that still exist, the main checkout first."""
        marks = self._values(project, "git:")
        folders = [*self._values(project, "path:"), *self._values(project, "checkout:root ")]
        places = (locate(Path(folder), self._user) for folder in folders if os.path.isdir(folder))
        found = {place.git: place for place in reversed(list(places)) if place and place.mark in marks}
        order = {folder: number for number, folder in enumerate(folders)}
        return sorted(found.values(), key=lambda place: (marks.index(place.mark), order.get(str(place.main), 0)))

    def remembered_folder(self, folder: Path, within: Path | None) -> Path | None:
        """Return the deleted repository or worktree that *folder* was in, looking no higher than below *within*."""
        for each in (folder, *folder.parents):
            if each == within or os.path.isdir(each):
                break
            if self.with_alias(f"path:{each}") or self.with_alias(f"checkout:root {each}"):
                return each
        return None

    def note_saved(self, project: Project, place: Place, memory_id: int) -> None:
        """Record which checkout saved a memory, unless it is the first, which takes the whole project along."""
        if place.mark and self._values(project, "git:")[:1] != [place.mark]:
            row = f"{_saved_in(place)}{memory_id}", f"{project.id} {_storable(place.remote)}"
            self._db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", row)

    def left_behind(self, place: Place, project: Project | None) -> list[int]:
        """Return the memories that *place* saved in another project than *project*, before it got its new remote."""
        rows = self._db.execute(
            """SELECT id FROM meta JOIN memories ON id = CAST(substr(key, length(?1) + 1) AS INTEGER)
               WHERE key BETWEEN ?1 AND ?1 || '~' AND scope = substr(value, 1, 16) AND scope != ?2
               AND substr(value, 18) != ?3 AND state = 'live'""",
            (_saved_in(place), project.id if project else "", _storable(place.remote)),
        )
        return [memory_id for (memory_id,) in rows]

    def forget_saved(self, place: Place, project: Project) -> None:
        """Drop the records of what *place* saved in other projects than *project*."""
        query = "DELETE FROM meta WHERE key BETWEEN ?1 AND ?1 || '~' AND substr(value, 1, 16) != ?2"
        self._db.execute(query, (_saved_in(place), project.id))

    def crosses_fence(self, project: Project, place: Place) -> bool:
        """Return whether an isolation rule puts *place* and *project* in different areas."""
        if not place.rules:
            return False
        rules = Settings(projects_isolated=place.rules)
        own = rules.fence(place.top, self._user)
        if not os.path.isdir(place.root) and self.with_alias(f"checkout:root {place.root}") == project:
            return False
        folders = [Path(each) for each in self._values(project, "path:")]
        checkouts = self.checkouts(project)
        if existing := [each.top for each in checkouts] or list(filter(os.path.isdir, folders)):
            moved_here = not checkouts and self.with_alias(f"git:{place.mark}") == project
            return not moved_here and rules.fence(existing[0], self._user) != own
        if project.id in place.rules or self.with_alias(f"git:{place.mark}") == project:
            return False
        fences = {rules.fence(folder, self._user) for folder in folders} - {None}
        return bool(fences) and own not in fences

    def moves(self, project: Project) -> list[Move]:
        parts = (value.split(" ", 2) for value in self._values(project, f"former:{project.id} "))
        return [Move(old, kind == "renamed", tag) for kind, tag, old in parts]

    def move(self, project: Project, move: Move, new: str, *, keep: list[Place] | None = None) -> None:
        """Give *project* the remote *new* in place of an old one.

        Checkouts that still have the old remote leave the project, except those in *keep* and, after a rename, those
        that are named after the repository. They come back when they get the new remote.
        """
        kept = {each.git for each in keep or ()}
        for place in self.checkouts(project):
            behind = move.old in (place.remote, f"path:{place.main}") and place.git not in kept
            if behind and not (move.renamed and is_named_after(place.name, move.old)):
                for alias in _aliases_of(place):
                    self.remove_alias(project, alias)
        self.remove_alias(project, move.old)
        for each in self.moves(project):
            if each.old in (move.old, new):
                self.remove_alias(project, _former(project, each))
        self.add_alias(project, _former(project, move))
        if new and not self.with_alias(new):
            self.add_alias(project, new)

    def delete(self, project: Project) -> None:
        """Delete *project* and every record that names it. Its memories must be gone already."""
        for query in (
            "DELETE FROM history WHERE content ->> 'scope' = ?",
            "DELETE FROM active_days WHERE scope = ?",
            "DELETE FROM meta WHERE key GLOB 'pack:*' AND value ->> 'scope' = ?",
            "DELETE FROM meta WHERE key GLOB 'clock-behind:*:' || ?1 OR key GLOB 'files-seen:*:' || ?1",
            "DELETE FROM rejections WHERE wording GLOB '?*' || ?",
            "DELETE FROM projects WHERE id = ?",
        ):
            self._db.execute(query, (project.id,))

    def _candidates(self, place: Place) -> Iterator[Project | None]:
        """Yield the projects that *place* may belong to, the best reason first."""
        marked = self.with_alias(f"git:{place.mark}")
        if marked and self._stays(marked, place):
            yield marked
        if place.remote:
            # Isolation can give one remote several projects, and only the first has it as an alias.
            seen = "SELECT project_id FROM project_aliases WHERE alias GLOB 'checkout:*' AND substr(alias, 43) = ?"
            for each in (self.with_alias(place.remote), *self._where(f"id IN ({seen})", place.remote)):
                if each and not self._has_left(each, place) and not self._who_left(each, place.remote):
                    yield each
        if place.remote.startswith("path:") and (source := locate(Path(place.remote[5:]), self._user)):
            cloned = self.with_alias(f"git:{source.mark}")
            yield cloned if cloned and self._stays(cloned, source) else None
        yield self._by_folder(place)
        yield self.with_alias(f"name:{place.name}")

    def _stays(self, project: Project, place: Place) -> bool:
        """Return whether a checkout of *project* is still one, now that its remote may have changed.

        Offline, a rename cannot be told from a template that is given its own remote. So the main checkout takes the
        project along, and any other leaves it unless the names say that it is a rename.
        """
        if not place.remote or self.with_alias(place.remote) == project:
            return True
        old = self._last_remote(project, place)
        if old == place.remote:
            return True
        if self._is_copy(project, place):
            return False
        if not old:
            return True
        others = self.checkouts(project)
        if others and others[0].git != place.git:
            unchanged = others[0].remote == old and is_named_after(others[0].name, old)
            return unchanged and looks_renamed(place, place.name, old)
        return not self.with_alias(f"checkout:elsewhere {project.id}") or is_named_after(place.name, old)

    def _last_remote(self, project: Project, place: Place) -> str:
        """Return the remote that *place* had when it was last seen. Older stores did not record that."""
        if recorded := self._values(project, f"checkout:{place.mark} "):
            return recorded[-1]
        if place.remote and self.with_alias(f"path:{place.main}") == project and self.with_alias(place.remote):
            return place.remote
        remotes = [f"remote:{each}" for each in reversed(self._values(project, "remote:"))]
        of_others = {each.remote for each in self.checkouts(project) if each.git != place.git}
        return min(remotes, key=lambda each: each in of_others, default="")

    def _who_left(self, project: Project, remote: str) -> Place | None:
        """Return the main checkout of *project*, if it has given up *remote* and that is not yet recorded."""
        checkouts = self.checkouts(project)
        if not checkouts or (main := checkouts[0]).remote == remote or not self._stays(project, main):
            return None
        if recorded := self._values(project, f"checkout:{main.mark} "):
            return main if recorded[-1] == remote else None
        unused = all(each.remote != remote for each in checkouts)
        return main if unused and project.id == id_for(remote) else None

    def _has_left(self, project: Project, place: Place) -> bool:
        return any(each.old == place.remote for each in self.moves(project))

    def _take_back(self, project: Project, place: Place) -> None:
        """Undo a split when *place* follows a clone of its project to a new remote: it was a rename after all."""
        other = self.with_alias(place.remote)
        if not other or self.with_alias(f"checkout:from {project.id} {other.id}") != other:
            return
        if not self.crosses_fence(other, place):
            self._db.execute("UPDATE project_aliases SET project_id = ? WHERE project_id = ?", (project.id, other.id))
            query = "INSERT OR REPLACE INTO meta SELECT ?1 || id, ?2 || ' ' FROM memories WHERE scope = ?2"
            self._db.execute(query, (_saved_in(place), other.id))  # `left_behind` now returns its memories

    def _undo_rename(self, project: Project, old: str, place: Place) -> None:
        """Part two clones that left *old* for different remotes: the first one's change was no rename after all."""
        checkouts = self.checkouts(project)
        rename = next((each for each in self.moves(project) if each.old == old and each.renamed), None)
        if not rename or self.with_alias(place.remote) == project or not checkouts or checkouts[0].git != place.git:
            return
        for other in checkouts[1:]:
            if other.remote != old and self.with_alias(other.remote) == project:
                query = "UPDATE meta SET value = ?2 || ' ' WHERE key BETWEEN ?1 AND ?1 || '~'"
                self._db.execute(query, (_saved_in(other), project.id))  # `left_behind` now returns its memories
                self.move(project, Move(other.remote, False, folder_tag(place)), place.remote, keep=[place])
                self.move(project, rename._replace(renamed=False), place.remote, keep=[place])

    def _record_move(self, project: Project, old: str, place: Place) -> None:
        if self.with_alias(old) == project:
            is_main = [each.git for each in self.checkouts(project)][:1] in ([], [place.git])
            names = [place.name, project.name] if is_main else [place.name]
            renamed = any(looks_renamed(place, name, old) for name in names)
            joins = not is_main and self.with_alias(place.remote) == project  # the others may well keep *old*
            if is_main:
                self._take_back(project, place)
            if not joins:
                self.move(project, Move(old, renamed, folder_tag(place)), place.remote, keep=[place])
        for each in self.moves(project):
            if each.old == place.remote and old != place.remote:  # it has gone back
                self.remove_alias(project, _former(project, each))
        self._note_remote(project, place)

    def _add_place(self, project: Project, place: Place, *, take_remote: bool) -> None:
        self._note_remote(project, place)
        for alias in _aliases_of(place):
            self.add_alias(project, alias)
        if place.remote and (take_remote or not (self.with_alias(place.remote) or self._has_left(project, place))):
            self.add_alias(project, place.remote)
            for each in self.moves(project):
                if each.old == place.remote:
                    self.remove_alias(project, _former(project, each))
        self._db.execute("DELETE FROM project_aliases WHERE project_id = ? AND alias LIKE 'name:%'", (project.id,))

    def _note_remote(self, project: Project, place: Place) -> None:
        if place.mark and place.remote:
            prefix = f"checkout:{place.mark} "
            self._db.execute("DELETE FROM project_aliases WHERE instr(alias, ?) = 1", (_storable(prefix),))
            self.add_alias(project, prefix + place.remote)

    def _is_copy(self, project: Project, place: Place) -> bool:
        """Return whether *place* was copied, with its mark, from a repository that is still there."""
        twins = [each for each in self.checkouts(project) if each.mark == place.mark]
        return bool(twins) and twins[0].git != place.git

    def _by_folder(self, place: Place) -> Project | None:
        """A path counts for a plain folder and what is below it, and for a folder that has since become a repository.

        It does not count for another repository put where one used to be.
        """
        if not os.path.isdir(place.root) and (project := self.with_alias(f"checkout:root {place.root}")):
            return project
        for folder in (place.main,) if place.git else (place.root, *place.root.parents):
            if project := self.with_alias(f"path:{folder}"):
                return None if place.git and self._values(project, "git:") else project
            if folder == place.fence:
                break
        return None

    def _values(self, project: Project, prefix: str) -> list[str]:
        """Return what follows *prefix* in the aliases of *project*, oldest first."""
        query = """SELECT substr(alias, length(?1) + 1) FROM project_aliases
                   WHERE alias BETWEEN ?1 AND ?1 || char(1114111) AND project_id = ?2 ORDER BY rowid"""
        return [value for (value,) in self._db.execute(query, (_storable(prefix), project.id))]

    def _where(self, condition: str, *bindings: str) -> list[Project]:
        query = f"SELECT id, name FROM projects WHERE {condition} ORDER BY name, id"
        return list(map(Project._make, self._db.execute(query, tuple(map(_storable, bindings)))))


def id_for(alias: str) -> Scope:
    """Return the id that *alias* gives on every machine; with none, a random one. Signatures depend on it."""
    return hashlib.sha256(_storable(alias).encode() or os.urandom(16)).hexdigest()[:16]


def folder_tag(place: Place) -> str:
    """Return a hash of the folder's name, by which another machine knows its own checkout of the same work."""
    return id_for(f"folder:{place.name}")


def _aliases_of(place: Place) -> list[str]:
    found = [f"path:{place.main}", *([f"git:{place.mark}"] if place.mark else [])]
    found += [f"checkout:{place.mark} {place.remote}"] if place.mark and place.remote else []
    return found + ([f"checkout:root {place.root}"] if place.root != place.main else [])


def _saved_in(place: Place) -> str:
    """Return the prefix of the meta keys for what *place* saved.

    A copied repository has the same mark, so the folder counts too.
    """
    return f"saved-in:{id_for(f'{place.mark} {place.main}')}:"


def _former(project: Project, move: Move) -> str:
    return f"former:{project.id} {'renamed' if move.renamed else 'left'} {move.folder_tag} {move.old}"


def _storable(text: str) -> str:
    """Escape the bytes of a path that are not UTF-8."""
    return text.encode("utf-8", "backslashreplace").decode()
