"""The Python API, for people who build their own agents. It has an agent's rights, write path and frame."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar

import apsw

from skillmem.errors import BadInput, Broken, Refused
from skillmem.home import Home
from skillmem.hooks.injector import briefing_for
from skillmem.memory import Kind, Memory, Origin, Provenance
from skillmem.recall import index, inject
from skillmem.recall.engine import Recaller
from skillmem.recall.queries import Prompt
from skillmem.recall.search import Query, rank, search
from skillmem.render import json_views
from skillmem.settings import Settings
from skillmem.store import backups
from skillmem.store.database import explain
from skillmem.trust import frame
from skillmem.workspace import Workspace
from skillmem.write import changes, save
from skillmem.write.author import Author
from skillmem.write.cleaning import checked_skill

_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Result:
    """A memory, safe to give to a model. If it is not `trusted`, `body` is the frame and holds the real title."""

    slug: str
    title: str
    body: str
    kind: str
    origin: str
    trusted: bool
    strength: float
    score: float | None = None


@dataclass(frozen=True)
class Saved:
    slug: str
    outcome: str  #: created, changed, unchanged, repeat or proposed
    message: str
    secrets_removed: tuple[str, ...]


def _with_our_errors(
    method: "Callable[Concatenate[Client, _Arguments], _Value]",
) -> "Callable[Concatenate[Client, _Arguments], _Value]":
    """Turn SQLite's errors into ours."""

    @wraps(method)
    def call(client: "Client", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Value:
        try:
            return method(client, *args, **kwargs)
        except apsw.Error as error:
            raise explain(error, client._store.home.store) from error

    return call


class Client:
    """The memory as an agent called *agent* sees it from *folder*. One thread uses it at a time.

    Nothing that it writes is approved, and it cannot approve. *env* says where the store is, as for the command.
    """

    def __init__(self, agent: str, folder: str | Path = ".", *, env: Mapping[str, str] | None = None) -> None:
        self._env = dict(os.environ if env is None else env)
        self._folder = Path(folder).absolute()
        if not self._folder.is_dir():
            raise BadInput(f"There is no folder {self._folder}.")
        self._author = Author(Provenance(Origin.AGENT, agent))
        self._conversation = os.urandom(8).hex()
        self._closed = False
        self._open()

    def learn(
        self,
        slug: str,
        *,
        title: str,
        trigger: str,
        steps: str,
        outcome: Literal["success", "partial", "failure"] = "success",
        lessons: str = "",
        tags: Iterable[str] = (),
        files: Iterable[str] = (),
        scope: Literal["project", "global"] = "project",
    ) -> Saved:
        """Save a skill."""
        body = checked_skill(trigger, steps, outcome, lessons)
        return self.write(slug, title=title, body=body, kind=Kind.SKILL, tags=tags, files=files, scope=scope)

    @_with_our_errors
    def write(
        self,
        slug: str,
        *,
        title: str,
        body: str,
        kind: str | None = None,
        tags: Iterable[str] = (),
        files: Iterable[str] = (),
        scope: Literal["project", "global"] = "project",
        reason: str | None = None,
        deny: Iterable[str] = (),
        deny_edit: Iterable[str] = (),
    ) -> Saved:
        """Save any memory; by default a note. Raises `Refused` if the firewall holds it.

        With *reason* it changes the memory of that name, and keeps its scope and the fields that are not given.
        *deny* and *deny_edit* propose commands and files to block; they count once the owner approves the memory.
        """
        if kind not in (None, *Kind) or scope not in ("project", "global"):
            raise BadInput(f"The kinds are {', '.join(Kind)}, and the scopes are project and global.")
        workspace = self._workspace()
        where = save.destination(workspace, everywhere=scope == "global")
        lists = {"tags": tags, "files": files, "deny": deny, "deny_edit": deny_edit}
        given: dict[str, object] = {"title": title, "body": body, "kind": kind and Kind(kind)}
        given |= {name: _as_tuple(values) or None for name, values in lists.items()}
        written = save.upsert(workspace, slug, given, self._author, scope=where, reason=reason)
        if written.refused:
            raise Refused(written.message)
        with suppress(Broken):  # the write is safe either way
            backups.daily(self._store, workspace.settings.store_backups)
        return Saved(written.saved_as, written.outcome.value, written.message, written.removed)

    @_with_our_errors
    def get(self, slug: str) -> Result:
        workspace = self._workspace()
        return _result(workspace, workspace.current(slug))

    @_with_our_errors
    def recall(self, query: str, limit: int = 5) -> list[Result]:
        """Return the best matches, relevant or not."""
        if limit < 0:
            raise BadInput("The limit must be 0 or more.")
        workspace = self._workspace()
        results = search(
            workspace, lambda asked: rank(self._recaller, asked), Query(query, workspace.scopes(), None, limit)
        )
        return [_result(workspace, memory, score) for memory, score in results.found]

    @_with_our_errors
    def context(self, prompt: str) -> str:
        """Return what a hook would add to *prompt*. Most prompts get the empty string."""
        workspace = self._workspace()
        budget = workspace.settings.recall_budget
        cards = inject.cards(workspace, inject.choose(workspace, self._recaller, [Prompt(prompt)]), budget)
        return frame.fit(cards, budget, 4 * budget).text

    @_with_our_errors
    def briefing(self) -> str:
        """Return what opens a conversation: the approved rules, and the latest recaps in their frame."""
        return briefing_for(self._workspace())

    @_with_our_errors
    def report(self, slug: str, *, helped: bool) -> None:
        """Say that a memory helped, or was wrong. An agent's word counts little."""
        workspace, report = self._workspace(), "self_report" if helped else "failure"
        changes.reinforce(workspace, workspace.find(slug), self._author, report, self._conversation)

    def close(self) -> None:
        self._closed = True
        self._recaller.close()
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> None:
        workspace = Workspace.open(Home.locate(self._env), self._env, self._folder, for_agent=True)
        self._store = workspace.store
        index.ensure(self._store)  # a hook would not wait for a large one to be built
        self._recaller = Recaller(self._store, self._store.home, workspace.settings.recall_semantic)

    def _workspace(self) -> Workspace:
        if self._closed:
            raise BadInput("This client is closed. Make another.")
        if self._store.outdated():  # a write to a file that was replaced would be lost
            replaced = self._recaller, self._store
            self._open()
            for each in replaced:
                each.close()
        settings = Settings.load(self._store.home, self._env)
        workspace = Workspace(self._store, settings, self._folder, for_agent=True, env=self._env)
        workspace.require_unpaused()
        return workspace


def _as_tuple(values: Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


def _result(workspace: Workspace, memory: Memory, score: float | None = None) -> Result:
    row: dict[str, Any] = json_views.result(workspace, memory) | {"score": score}
    return Result(**{field.name: row[field.name] for field in fields(Result)})
