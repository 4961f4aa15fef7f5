"""Report the state of each remote without contacting it, for `sync status`, `keys ls` and `doctor`."""

from __future__ import annotations

from contextlib import closing
from functools import partial
from typing import NamedTuple

from skillmem.memory import Scope
from skillmem.store.projects import Project
from skillmem.sync import changes, layout, projects, remotes, run
from skillmem.sync.databases import rebuild_if_corrupt
from skillmem.sync.notices import Notices
from skillmem.sync.remotes import Remote, SyncResult
from skillmem.sync.state import UNSHARED, RemoteState
from skillmem.workspace import Workspace


class RemoteStatus(NamedTuple):
    remote: Remote
    last: SyncResult | None
    pending: bool  #: something here may not have been sent yet
    shared: int
    unshared: list[str]  #: slugs that the team has, and that have changed here
    problems: dict[str, str]  #: why each of these files was skipped. The paths are untrusted text


def is_visible(workspace: Workspace, remote: Remote) -> bool:
    """Return whether the caller may see *remote*. An agent does not see another project's team."""
    return not workspace.for_agent or remote.project in (None, *workspace.scopes())


@rebuild_if_corrupt
def statuses(workspace: Workspace) -> list[RemoteStatus]:
    return [
        _status(workspace, each) for each in remotes.configured(workspace.store.home) if is_visible(workspace, each)
    ]


def _status(workspace: Workspace, remote: Remote) -> RemoteStatus:
    home = workspace.store.home
    with closing(RemoteState(remotes.own_folder(home, remote))) as state:
        remarks = state.remarks()
        problems = {key.path(): remark for key, remark in remarks.items() if remark != UNSHARED}
        problems |= dict.fromkeys(filter(layout.is_memory_like, state.others()), "Its name is not a slug.")
        unsent = state.has_dirty() or changes.store_changed(workspace, state)
        return RemoteStatus(
            remote,
            remotes.last_result(home, remote),
            unsent and not remote.receive_only,
            state.count_shares(),
            sorted(key.slug for key, remark in remarks.items() if remark == UNSHARED),
            problems,
        )


@rebuild_if_corrupt
def needs_passphrase(workspace: Workspace) -> bool:
    """Whether some approvals cannot count on other machines until the owner has run `sync` in a terminal."""
    if not workspace.approvals.keys.locked or not remotes.configured(workspace.store.home):
        return False
    with closing(Notices(workspace)) as notices:
        return bool(projects.unclaimed(run.with_all_projects(workspace), notices))


def projects_without_folder(workspace: Workspace) -> list[Project]:
    """The projects that arrived with no git remote to know them by, and have no folder here yet."""
    found = workspace.store.projects
    kinds = {each: {alias.partition(":")[0] for alias in found.aliases(each)} for each in found.all()}
    return [each for each in kinds if kinds[each] - {"checkout"} == {"sync"}]


@rebuild_if_corrupt
def unknown_keys(workspace: Workspace) -> list[str]:
    """Return the unknown keys that signed approvals on the remotes. Anyone who can push can add one."""
    seen, keys = set(), workspace.approvals.keys
    for remote in filter(partial(is_visible, workspace), remotes.configured(workspace.store.home)):
        with closing(RemoteState(remotes.own_folder(workspace.store.home, remote))) as state:
            seen |= set(state.approval_keys())
    return sorted(seen - {keys.public, *keys.revocations(), *(each.key for each in keys.accepted())})


@rebuild_if_corrupt
def claimed_names(workspace: Workspace) -> dict[str, str]:
    """Return the names that the keys on the remotes claim. They are untrusted text."""
    if not remotes.configured(workspace.store.home):
        return {}
    with closing(Notices(workspace)) as notices:
        return notices.claimed_names()


@rebuild_if_corrupt
def team_keys(workspace: Workspace) -> dict[str, Scope]:
    """Return the keys that signed approvals on a team's remote, each with that team's project."""
    found: dict[str, Scope] = {}
    for remote in remotes.configured(workspace.store.home):
        with closing(RemoteState(remotes.own_folder(workspace.store.home, remote))) as state:
            found |= {key: remote.project for key in state.approval_keys() if remote.project}
    return found
