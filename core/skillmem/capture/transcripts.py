"""Find the transcripts that agents have left on disk, and the project of each."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from skillmem.agents import registry
from skillmem.agents.contract import Agent
from skillmem.agents.transcripts import Transcript
from skillmem.errors import BadInput
from skillmem.llm import cage
from skillmem.store.activity import Activity
from skillmem.workspace import Workspace


def beside(workspace: Workspace, folder: Path) -> Workspace:
    """Return the same store, as a conversation in *folder* sees it."""
    return Workspace(
        workspace.store, workspace.settings, folder, for_agent=True, approvals=workspace.approvals, env=workspace.env
    )


def workspace_of(caller: Workspace, activity: Activity, conversation: str, folder: Path) -> Workspace:
    """Return the store as *conversation* saw it from *folder*. A deleted worktree stands for its repository."""
    there = beside(caller, folder)
    if os.path.isdir(folder) or there.isolated():
        return there
    began = activity.began_in(conversation)
    return beside(caller, began) if began else there


def is_here(workspace: Workspace, transcript: Transcript) -> bool:
    """Return whether *transcript* is of a conversation in the project of *workspace*."""
    place = workspace.locate(transcript.folder) if transcript.folder else None
    if place is None or workspace.place is None:
        return False
    return place.main == workspace.place.main or (
        workspace.project is not None and workspace.store.projects.of(place) == workspace.project
    )


def conversations(workspace: Workspace, agents: Collection[str] = ()) -> list[tuple[Agent, Transcript]]:
    """Return the conversations on disk, of *agents* or of all. The oldest comes first."""
    chosen = [agent for agent in registry.load().values() if not agents or agent.NAME in agents]
    user = workspace.store.home.user
    found = [
        (agent, _with_valid_folder(each))
        for agent in chosen
        for each in registry.records(agent).transcripts(user, workspace.env)
    ]
    own_runs = Path(os.path.realpath(cage.folder(workspace.store.home)))  # a reader that is killed may leave one
    found = [(agent, each) for agent, each in found if not (each.folder and each.folder.is_relative_to(own_runs))]
    return sorted(found, key=lambda pair: pair[1].modified)


def identified(path: Path) -> tuple[Agent, Transcript]:
    """Return the conversation in the file *path*, and the agent that wrote it."""
    if not os.path.isfile(path):
        raise BadInput(f"There is no transcript at {path}.")
    if not path.stat().st_size:
        raise BadInput(f"The transcript {path} is empty.")
    for agent in registry.load().values():
        if transcript := registry.records(agent).identify(path.absolute()):
            return agent, _with_valid_folder(transcript)
    raise BadInput(f"{path} is not a transcript of any agent that skillmem knows.")


def _with_valid_folder(transcript: Transcript) -> Transcript:
    """Drop a folder that is not absolute here, such as another system's. It would be taken for the current project."""
    folder = transcript.folder
    return (
        transcript if folder and folder.is_absolute() and "\0" not in str(folder) else replace(transcript, folder=None)
    )
