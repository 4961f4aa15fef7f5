"""Joining and leaving a remote, and sharing a memory with a team."""

from __future__ import annotations

import os
import re
from contextlib import closing
from itertools import count

from skillmem.errors import BadInput, NotFound, Refused
from skillmem.files import remove_tree, rename
from skillmem.git import GitFailed, operand
from skillmem.memory import GLOBAL, RECAP, RULES, Memory, Scope, State
from skillmem.sync import changes as sync_changes
from skillmem.sync import layout, projects, remotes, run
from skillmem.sync.databases import rebuild_if_corrupt
from skillmem.sync.documents import fingerprint_of
from skillmem.sync.layout import Key
from skillmem.sync.notices import Notices
from skillmem.sync.projects import Folders
from skillmem.sync.remotes import Remote, SyncResult
from skillmem.sync.state import RemoteState
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write import changes

_BRANCH = re.compile(r"(?!HEAD$|.*(?:\.\.|//|/\.|\.lock(?:/|$)))\w[\w./-]{0,199}(?<![./])")
#: What a host puts into a new repository.
_BOILERPLATE = re.compile(r"(?i)(?:readme|licen[cs]e|copying|codeowners)[^/]*|\.git[^/]*(?:/.*)?")


@rebuild_if_corrupt
def add(
    workspace: Workspace,
    url: str,
    *,
    team: bool | None = False,
    name: str | None = None,
    branch: str | None = None,
    receive_only: bool = False,
    pull_requests: bool = False,
) -> Remote:
    """Add a remote, for the caller to sync with. A team's is for the project of the workspace's folder.

    With *team* None the remote says what it is, and it must be in use already.
    """
    workspace.require_writable()
    if workspace.for_agent:
        raise Refused("An agent cannot add a remote. Run this in a terminal of your own.")
    if name is not None and not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,29}", name):
        raise BadInput("A remote's name is 1 to 30 small letters, digits or '-'.")
    if branch is not None and not _BRANCH.fullmatch(branch):
        raise BadInput("That is not the name of a branch.")
    if pull_requests and (receive_only or not team):
        raise BadInput("--pull-requests is for a team's remote that this machine sends to.")
    home, url = workspace.store.home, _absolute(operand(url))
    with run.lock(workspace):
        known = remotes.configured(home)
        probe = Remote(".joining", url, "")
        remove_tree(remotes.own_folder(home, probe))
        try:
            branch, kind = _inspect(workspace, probe, branch)
            if team is None and kind is None:
                raise Refused("That remote holds no memories yet. Start it with `skillmem sync init`.")
            project = _project(workspace) if team or (team is None and kind == "team") else None
            remote = Remote(name or "", url, branch, project, receive_only, pull_requests)
            sync_changes.require_kind(remote, kind)
            old = next((each for each in known if each.place == remote.place), None)
            remote = remote._replace(name=_name(remote, old, known))
            if old is None:
                remove_tree(remotes.own_folder(home, remote))
                rename(remotes.own_folder(home, probe), remotes.own_folder(home, remote))
            else:
                with closing(RemoteState(remotes.own_folder(home, remote))) as state:
                    state.set("scopes", None)  # what was never sent has to be looked at again
        except GitFailed as error:  # include git's output: it is saved nowhere else, and no agent gets here
            raise GitFailed(f"{error}\n{error.detail}".strip()) from error
        finally:
            remove_tree(remotes.own_folder(home, probe))
        remotes.configure(home, [remote if each == old else each for each in known] if old else [*known, remote])
    workspace.approvals.keys.sync_key()  # so that there is a key for other machines to accept
    return remote


def set_up_from(workspace: Workspace, url: str, *, team: bool = False) -> tuple[Remote, SyncResult]:
    """For a new machine: join a remote that is in use, and take what it has.

    Its kind is what it says it is, unless its history shows a team's files. With *team* it can only be a team's.
    """
    remote = add(workspace, url, team=team or None)
    return remote, run.sync(workspace, remote)[remote]


def remove(workspace: Workspace, name: str) -> Remote:
    """Stop syncing with a remote. Nothing is deleted from the store, or from the remote."""
    home = workspace.store.home
    with run.lock(workspace):
        remote = named(workspace, name)
        remotes.configure(home, [each for each in remotes.configured(home) if each != remote])
        remove_tree(remotes.own_folder(home, remote))
    return remote


def named(workspace: Workspace, name: str) -> Remote:
    found = next((each for each in remotes.configured(workspace.store.home) if each.name == name), None)
    if found is None:
        raise NotFound("No remote has that name. `skillmem sync status` shows them.")
    return found


def team_for(workspace: Workspace, memory: Memory, name: str | None = None) -> Remote:
    """Return the remote that *memory* would be shared on. Raise an error that says why if there is none."""
    if memory.provenance.source == RECAP:
        raise Refused(f"{memory.slug} is a recap, and recaps never leave this machine.")
    if memory.scope == GLOBAL:
        raise Refused(f"{memory.slug} is global, and a team's remote is for one project. `skillmem mv` it there first.")
    if workspace.isolated(memory.scope):
        raise Refused(f"{memory.slug} belongs to an isolated project (projects.isolated), so it cannot leave.")
    teams = [each for each in remotes.configured(workspace.store.home) if each.project == memory.scope]
    teams = [each for each in teams if name in (None, each.name) and not each.receive_only]
    if not teams:
        raise Refused("Its project has no such team's remote to send to. Add one with `skillmem sync init --team`.")
    if len(teams) > 1:
        raise BadInput(f"Its project has several teams. Choose with --remote: {', '.join(t.name for t in teams)}.")
    return teams[0]


@rebuild_if_corrupt
def unshared_rules(workspace: Workspace, project: str | None, name: str | None) -> list[Memory]:
    """Return the approved rules of a project whose present text its team does not have, oldest first."""
    scopes = [scope for scope in workspace.scopes(project) if scope != GLOBAL]
    found = []
    for memory in sorted(workspace.store.memories.with_approvals(scopes), key=lambda each: each.id):
        if memory.kind in RULES and memory.current(workspace.store.now()) and workspace.approved(memory):
            folder = remotes.own_folder(workspace.store.home, team_for(workspace, memory, name))
            with closing(RemoteState(folder)) as state:
                found += [memory] if state.shared(memory.slug) != fingerprint_of(memory) else []
    return found


@rebuild_if_corrupt
def share(workspace: Workspace, shown: Memory, remote: Remote, owner: Owner) -> None:
    """Let *shown*, or its removal, go to *remote* with the next sync."""
    workspace.require_writable()
    with run.lock(workspace), closing(RemoteState(remotes.own_folder(workspace.store.home, remote))) as state, state.db:
        memory = changes.reload_unchanged(workspace, shown)
        state.share(memory.slug, fingerprint_of(memory if memory.state is State.LIVE else None))
        state.touch([Key(layout.TEAM_FOLDER, memory.slug)])


@rebuild_if_corrupt
def stop_sharing(workspace: Workspace, memory: Memory, remote: Remote) -> None:
    """Keep later changes to *memory* here. What the team has stays with the team."""
    workspace.require_writable()
    with run.lock(workspace), closing(RemoteState(remotes.own_folder(workspace.store.home, remote))) as state:
        state.unshare(memory.slug)


@rebuild_if_corrupt
def sign_project_ids(workspace: Workspace, owner: Owner) -> None:
    """Sign which ids name the same project. A background sync cannot, if the key has a passphrase."""
    if workspace.approvals.keys.locked and (known := remotes.configured(workspace.store.home)):
        with closing(Notices(workspace)) as notices:
            for remote in known:
                with closing(RemoteState(remotes.own_folder(workspace.store.home, remote))) as state:
                    Folders(workspace, remote, state, notices)  # a project with no git remote gets its alias here
            if projects.unclaimed(workspace, notices):
                projects.claim(workspace, notices, owner.signer(workspace.approvals.keys))


def _inspect(workspace: Workspace, probe: Remote, branch: str | None) -> tuple[str, str | None]:
    """Return the branch to use and the remote's kind. Refuse a repository that holds other files, such as code."""
    repository = run.repository(workspace, probe)
    repository.clone()
    branch = branch or repository.default_branch()
    files = repository.files(head) if (head := repository.tip(branch)) else {}
    kind = sync_changes.kind_of(repository, files.get(layout.MARKER))
    if kind is None and not all(_BOILERPLATE.fullmatch(path) or layout.is_ours(path) for path in files):
        raise Refused("That repository holds other files. Use an empty one, or give memory a --branch of its own.")
    if head and repository.ever_had(head, layout.TEAM_FOLDER):  # a teammate can change the marker and the files
        kind = "team"
    return branch, kind


def _project(workspace: Workspace) -> Scope:
    if workspace.place is None:
        raise BadInput("A team's remote is for one project. Run this in that project's folder.")
    if workspace.isolated():
        raise Refused("This project is isolated (projects.isolated), so nothing of it is synced.")
    return workspace.own_scope()


def _name(remote: Remote, old: Remote | None, known: list[Remote]) -> str:
    if old and (old.project != remote.project or remote.name not in ("", old.name)):
        raise Refused(f"That remote is already set up in another way. Run `skillmem sync remove {old.name}` first.")
    taken = {each.name for each in known}
    if not old and remote.name in taken:
        raise Refused("Another remote has that name.")
    numbered = (remote.kind + f"-{number}" * (number > 1) for number in count(1))
    return old.name if old else remote.name or next(name for name in numbered if name not in taken)


def _absolute(url: str) -> str:
    """Return *url*, with a local folder made absolute."""
    return os.path.abspath(url) if os.path.isdir(url) or not re.match(r"[^/]+:", url) else url
