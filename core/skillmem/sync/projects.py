"""Which project a repository's folder belongs to, and under which ids a signature may name that project.

The two are kept apart. Anyone who can push chooses a file's folder. The ids come only from what this machine knows
of the project, and from statements by accepted keys.
"""

from __future__ import annotations

from skillmem.memory import GLOBAL, Scope, slugify
from skillmem.store.projects import id_for
from skillmem.sync import layout, remotes
from skillmem.sync.notices import Notices
from skillmem.sync.remotes import Remote
from skillmem.sync.state import RemoteState
from skillmem.trust.keys import Signer
from skillmem.workspace import Workspace
from skillmem.write.cleaning import Cleaner


def own_ids(workspace: Workspace, scope: Scope) -> set[str]:
    """The ids of a project that follow from its aliases, and from the addresses of its teams' remotes."""
    store = workspace.store
    project = store.projects.get(scope)
    aliases = [alias for alias in store.projects.aliases(project) if layout.folder_of(alias)] if project else []
    teams = [f"team:{each.place}" for each in remotes.configured(store.home) if each.project == scope]
    return {scope, *map(id_for, aliases + teams)}


def unclaimed(workspace: Workspace, notices: Notices) -> list[set[str]]:
    """The ids of each project whose approvals other machines cannot place until our key has said that they are one."""
    query = "SELECT DISTINCT scope FROM approvals WHERE key = ? AND scope != ''"
    scopes = [scope for (scope,) in workspace.store.db.execute(query, (workspace.approvals.keys.public,))]
    found = [own_ids(workspace, scope) for scope in scopes if not workspace.isolated(scope)]
    return [ids for ids in found if len(ids) > 1 and not notices.has_claimed(ids)]


def claim(workspace: Workspace, notices: Notices, signer: Signer | None = None) -> None:
    """Sign what is `unclaimed`. With a passphrase that has to wait for a *signer*."""
    keys = workspace.approvals.keys
    if signer or not keys.locked:
        for ids in unclaimed(workspace, notices):
            notices.claim(ids, signer or keys.unlock())


class Folders:
    """For one pass over one remote. An isolated project has no folder, in either direction."""

    def __init__(self, workspace: Workspace, remote: Remote, state: RemoteState, notices: Notices) -> None:
        self._workspace, self._remote, self._state, self._notices = workspace, remote, state, notices
        self._projects = workspace.store.projects
        self._ids: dict[Scope, set[str]] = {GLOBAL: {GLOBAL}}
        self._scopes: dict[str, Scope | None] = {}
        #: The folders of each scope that this remote syncs.
        self.synced: dict[Scope, list[str]] = {}
        if remote.project is None:
            self._find_personal()
        elif not workspace.isolated(remote.project):
            self.synced[remote.project] = [layout.TEAM_FOLDER]
        self._scopes = {folder: scope for scope, folders in self.synced.items() for folder in folders}

    def scope(self, folder: str) -> Scope | None:
        """Where the memories in *folder* belong, or None if they have no place here."""
        if folder not in self._scopes:
            alias = None if self._remote.team else layout.alias_of(folder)
            scope = alias and (self._owner_of(alias) or self._said_to_be(alias) or id_for(alias))
            self._scopes[folder] = None if not scope or self._workspace.isolated(scope) else scope
        return self._scopes[folder]

    def establish(self, folder: str, scope: Scope) -> None:
        """Make the project of *folder* if need be, inside a transaction, because a memory is arriving for it."""
        alias = None if self._remote.team else layout.alias_of(folder)
        if alias and not self._owner_of(alias):
            name = alias.rpartition("/")[2].rpartition("+")[0] or alias.rpartition("/")[2]
            project = self._projects.get(scope) or self._projects.create(Cleaner().line("project", name[:60]), scope)
            self._projects.add_alias(project, alias)
            self._ids.pop(scope, None)

    def signed_as(self, scope: Scope) -> set[str]:
        """The scopes in a signature that mean *scope*."""
        if scope not in self._ids:
            ids = own_ids(self._workspace, scope)
            self._ids[scope] = ids | self._notices.same_project(ids, scope)
        return self._ids[scope]

    def _find_personal(self) -> None:
        self.synced[GLOBAL] = [layout.GLOBAL_FOLDER]
        for project in self._projects.all():
            if self._workspace.isolated(project.id):
                continue
            folders = list(filter(None, map(layout.folder_of, self._projects.aliases(project))))
            if not (folders := [folder for folder in folders if layout.alias_of(folder)]):
                folders = [f"folders/{slugify(project.name).replace('.', '-')}+{project.id}"]
                with self._workspace.store.transaction():
                    self._projects.add_alias(project, f"sync:{folders[0]}")
            self.synced[project.id] = folders
        current = {folder: scope for scope, folders in self.synced.items() for folder in folders}
        self._state.db.executemany("INSERT OR REPLACE INTO folders VALUES (?, ?)", current.items())
        # A project that was forgotten has no aliases left, and its removals still have to leave.
        for folder, scope in list(self._state.db.execute("SELECT * FROM folders")):
            if folder not in current and not self._projects.get(scope) and not self._owner_of(layout.alias_of(folder)):
                self.synced.setdefault(scope, []).append(folder)

    def _owner_of(self, alias: str | None) -> Scope | None:
        found: Scope | None = self._workspace.store.db.execute(
            "SELECT project_id FROM project_aliases WHERE alias = ?", (alias,)
        ).get
        return found

    def _said_to_be(self, alias: str) -> Scope | None:
        """A project that has gained a git remote on another machine. Only a key accepted everywhere can say so."""
        ids = self._notices.same_project([id_for(alias)], GLOBAL)
        return next((each.id for each in self._projects.all() if ids & own_ids(self._workspace, each.id)), None)
