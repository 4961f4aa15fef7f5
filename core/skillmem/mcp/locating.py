"""Find the conversation and the project of a tool call. A client may start its server in any folder."""

from collections.abc import Callable
from pathlib import Path

from skillmem.agents.events import Caller
from skillmem.store.activity import Activity
from skillmem.workspace import Workspace


def locate_call(
    workspace: Workspace,
    activity: Activity,
    agent: str,
    caller: Caller,
    arguments_hash: str,
    list_roots: Callable[[], list[Path]],
    *,
    folder_is_named: bool,
) -> tuple[str, Path | None]:
    """Return the call's conversation, or "", and its folder, or None if that is unknown.

    *workspace* is that of the server's own folder, which was *named* by `--folder` or is where it was started.
    """
    identified = [caller.conversation] if caller.conversation else activity.callers("", caller.call_id, "")
    if identified and (began := activity.began_in(identified[0])):
        return identified[0], began
    # Without an id, the hooks know a call only by its arguments, and another conversation may have used the same.
    folders = {each: activity.began_in(each) for each in identified or activity.callers(agent, "", arguments_hash)}
    known = [folder for folder in folders.values() if folder]
    own = workspace.folder if workspace.place else None
    if own and folder_is_named:
        folder: Path | None = own
    elif roots := list_roots():
        candidates = [each for each in (*known, own) if each and any(each.is_relative_to(root) for root in roots)]
        folder = _single(workspace, candidates) or _single(workspace, roots) or (own if own in candidates else None)
    elif workspace.place and workspace.place.git:
        folder = own
    else:
        folder = _single(workspace, known) or (own if not known or own in known else None)
    here = (each for each, began in folders.items() if not began or (folder and _single(workspace, [began, folder])))
    return next(here, ""), folder


def _single(workspace: Workspace, folders: list[Path]) -> Path | None:
    """Return the first of *folders* if they are all in one project."""
    places = {place and (place.main, place.fence) for place in map(workspace.locate, folders)}
    return folders[0] if len(places) == 1 and None not in places else None
