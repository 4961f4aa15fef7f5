"""Map a repository's folders to projects, and find the ids by which a signature may name a project.

The two are kept apart. Anyone who can push chooses a file's folder. The ids come only from what this machine knows
of the project, and from statements by accepted keys.
"""

from __future__ import annotations

from collections.abc import Iterable

from skillmem.memory import GLOBAL, Scope, slugify
from skillmem.store.projects import Move, Project, folder_tag, id_for
from skillmem.sync import layout, remotes
from skillmem.sync.notices import MoveNotice, Notices
from skillmem.sync.remotes import Remote
from skillmem.sync.state import RemoteState
from skillmem.trust.keys import Signer
from skillmem.workspace import Workspace
from skillmem.write import erasing
from skillmem.write.cleaning import Cleaner


def own_ids(workspace: Workspace, scope: Scope) -> set[str]:
    """The ids of a project that follow from its aliases, and from the addresses of its teams' remotes."""
    store = workspace.store
    project = store.projects.get(scope)
    aliases = [alias for alias in store.projects.aliases(project) if layout.folder_of(alias)] if project else []
    aliases += [each.old for each in store.projects.moves(project) if each.renamed] if project else []
    teams = [f"team:{each.place}" for each in remotes.configured(store.home) if each.project == scope]
    return {scope, *map(id_for, aliases + teams)}


def unclaimed(workspace: Workspace, notices: Notices) -> list[set[str]]:
    """Return the ids of each project that has several, where our key has not yet signed that they are one project.

    Until it has, other machines cannot match our approvals to the project. A renamed project counts even with no
    approval of ours: skillmem 1.0 knows no move notices, and would make a second project of the new name.
    """
    scopes = workspace.store.approvals.projects_signed_by(workspace.approvals.keys.public)
    if not workspace.approvals.keys.locked:  # not worth asking for the passphrase
        projects = workspace.store.projects
        renamed = (each.id for each in projects.all() if any(move.renamed for move in projects.moves(each)))
        scopes = list(dict.fromkeys([*scopes, *renamed]))
    found = [own_ids(workspace, scope) for scope in scopes if not workspace.isolated(scope)]
    return [ids for ids in found if len(ids) > 1 and not notices.has_claimed(ids)]


def claim(workspace: Workspace, notices: Notices, signer: Signer | None = None) -> None:
    """Sign what is `unclaimed`. If the key has a passphrase, this does nothing without *signer*."""
    keys = workspace.approvals.keys
    if signer or not keys.locked:
        for ids in unclaimed(workspace, notices):
            notices.claim(ids, signer or keys.unlock())


class Folders:
    """Maps folders to scopes during one pass over one remote. An isolated project has no folder."""

    def __init__(self, workspace: Workspace, remote: Remote, state: RemoteState, notices: Notices) -> None:
        self._workspace, self._remote, self._state, self._notices = workspace, remote, state, notices
        self._projects = workspace.store.projects
        self._ids: dict[Scope, set[str]] = {GLOBAL: {GLOBAL}}
        self._scopes: dict[str, Scope | None] = {}
        self._closed: set[str] = set()  #: folders that start no project here, because theirs has moved
        self._entered: set[str] = set()  #: folders that a project has moved to
        #: The folders of each scope that this remote syncs.
        self.synced: dict[Scope, list[str]] = {}
        if remote.project is None:
            self._find_personal()
        elif not workspace.isolated(remote.project):
            self.synced[remote.project] = [layout.TEAM_FOLDER]
        self._scopes = {folder: scope for scope, folders in self.synced.items() for folder in folders}

    def scope(self, folder: str) -> Scope | None:
        """Return where the memories in *folder* belong, or None if they have no place here."""
        if folder not in self._scopes:
            alias = None if self._remote.team or folder in self._closed else layout.alias_of(folder)
            scope = self._owner_of(alias)
            if alias and not scope and not erasing.is_forgotten(self._workspace.store, alias):
                scope = (folder not in self._entered and self._claimed_project(alias)) or self._projects.new_id(alias)
            self._scopes[folder] = None if not scope or self._workspace.isolated(scope) else scope
        return self._scopes[folder]

    def ensure_project(self, folder: str, scope: Scope) -> None:
        """Create the project of *folder* if it is missing, for an incoming memory. Call it inside a transaction."""
        alias = None if self._remote.team or folder in self._closed else layout.alias_of(folder)
        if alias and not self._owner_of(alias):
            name = alias.rpartition("/")[2].rpartition("+")[0] or alias.rpartition("/")[2]
            name = Cleaner().line("project", name[:60])
            project = self._projects.get(scope) or self._projects.create(name, scope, elsewhere=True)
            self._projects.add_alias(project, alias)
            self._state.set_folders({folder: scope})
            self._ids.pop(scope, None)

    def signed_as(self, scope: Scope) -> set[str]:
        """Return the ids that mean *scope* in a signature."""
        if scope not in self._ids:
            ids = own_ids(self._workspace, scope)
            self._ids[scope] = ids | self._notices.same_project(ids, scope)
        return self._ids[scope]

    def _find_personal(self) -> None:
        self.synced[GLOBAL] = [layout.GLOBAL_FOLDER]
        before = self._state.folders()
        self._announce_moves(before)
        for move in self._notices.moves():
            self._follow(move, before)
        for project in self._projects.all():
            if not self._workspace.isolated(project.id) and (folders := self._folders_of(project, before)):
                self.synced[project.id] = folders
        current = {folder: scope for scope, folders in self.synced.items() for folder in folders}
        self._state.set_folders(current)
        # A project that was erased on all machines has no aliases left, and its erasures still have to leave.
        for folder, scope in before.items():
            alias = layout.alias_of(folder) or ""
            gone = folder not in current and not self._projects.get(scope) and not self._owner_of(alias)
            if gone and not erasing.is_forgotten(self._workspace.store, alias):
                self.synced.setdefault(scope, []).append(folder)

    def _folders_of(self, project: Project, before: dict[str, Scope]) -> list[str]:
        """Return the folders that *project* syncs with.

        A folder it has left counts only if it synced with it before.
        """
        moves = self._projects.moves(project)
        aliases = [*self._projects.aliases(project), *(each.old for each in moves if each.renamed)]
        folders = [each for each in _folders(aliases) if each not in self._closed or before.get(each) == project.id]
        if folders or (moves and not self._projects.folders(project)):
            return folders
        folder = f"folders/{slugify(project.name).replace('.', '-')}+{project.id}"
        with self._workspace.store.transaction():
            self._projects.add_alias(project, f"sync:{folder}")
        return [folder]

    def _announce_moves(self, before: dict[str, Scope]) -> None:
        """Tell other machines of each folder that a project here has left, so that they make no project of it."""
        for project in self._projects.all():
            aliases, moves = self._projects.aliases(project), self._projects.moves(project)
            known = self._notices.moves() if moves or len(_folders(aliases)) > 1 else None
            if known is None or not self._projects.folders(project):
                continue
            left = {each.old for each in known} | set(_folders(each.old for each in moves))
            by_remote = _folders(each for each in aliases if each.startswith("remote:"))
            back = [each for each in by_remote if before.get(each) == project.id]
            new = next(iter([each for each in by_remote if each not in left] or back), "-")
            if new != "-" and (new not in left or moves):
                moves += [Move(each, True, "") for each in aliases if each.startswith("sync:")]
            new = "-" if self._workspace.isolated(project.id) else new
            for move in moves:
                for folder in _folders([move.old]):
                    # If we never wrote to the folder, it may be another machine's project.
                    old = folder if before.get(folder) == project.id and self._state.has_files(folder) else "-"
                    told = any(each.old == old if old != "-" else each.new == new for each in known)
                    if not told and (old, new) != ("-", "-"):
                        self._notices.announce_move(old, new, renamed=move.renamed, folder_tag=move.folder_tag)

    def _follow(self, move: MoveNotice, before: dict[str, Scope]) -> None:
        """Apply a move. Only a key that is accepted everywhere can give a project here another remote."""
        self._closed.add(move.old)
        self._entered.add(move.new)
        old, new = layout.alias_of(move.old) or "", layout.alias_of(move.new) or ""
        project = self._projects.with_alias(old)
        if not project or before.get(move.old) != project.id or self._workspace.isolated(project.id):
            return
        if self._owner_of(new) not in (None, project.id):
            return
        checkouts = self._projects.checkouts(project)
        change = Move(old, move.renamed, move.folder_tag)
        if self._workspace.approvals.keys.accepts(move.key, GLOBAL):
            if old.startswith("sync:") and self._owner_of(new):
                return
            with self._workspace.store.transaction():
                if old.startswith("sync:") and new:
                    self._projects.add_alias(project, new)
                else:
                    same = [each for each in checkouts if folder_tag(each) == move.folder_tag]
                    self._projects.move(project, change, new, keep=same)
            before.setdefault(move.new, project.id)
        elif move.renamed and not self._owner_of(new):
            self._closed.add(move.new)  # the machine that moved keeps the old folder up to date
        elif not move.renamed and not checkouts:
            with self._workspace.store.transaction():
                self._projects.move(project, change, "")

    def _owner_of(self, alias: str | None) -> Scope | None:
        project = self._projects.with_alias(alias or "")
        return project.id if project else None

    def _claimed_project(self, alias: str) -> Scope | None:
        """Return the project that gained the git remote *alias* elsewhere, if a key accepted everywhere says so."""
        ids = self._notices.same_project([id_for(alias)], GLOBAL)
        return next((each.id for each in self._projects.all() if ids & own_ids(self._workspace, each.id)), None)


def _folders(aliases: Iterable[str]) -> list[str]:
    return [folder for folder in map(layout.folder_of, aliases) if folder and layout.alias_of(folder)]
