"""The store as seen from one folder: its project, the memories in reach, and their status."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from skillmem.errors import BadInput, Broken, NotFound, Refused
from skillmem.home import Home
from skillmem.lifecycle import missing_files
from skillmem.lifecycle.strength import Stage, Strength, standing
from skillmem.memory import GLOBAL, Kind, Memory, Scope, State, is_slug
from skillmem.settings import Settings
from skillmem.store import Store
from skillmem.store.database import Clock
from skillmem.store.git_folder import Place, locate
from skillmem.store.projects import Project
from skillmem.trust.approvals import Approvals
from skillmem.trust.frame import DisplayedMemory, Note
from skillmem.trust.keys import fingerprint

_STATE_NOTES = {State.RETIRED: Note.RETIRED, State.SUPERSEDED: Note.SUPERSEDED, State.HELD: Note.HELD}


class Workspace:
    """The store, settings and project of one caller.

    With *for_agent*, only this project and the globals are readable.
    """

    def __init__(
        self,
        store: Store,
        settings: Settings,
        folder: Path | None,
        *,
        for_agent: bool,
        approvals: Approvals | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.store = store
        self.settings = settings
        self.for_agent = for_agent
        self.env = env or {}  #: the caller's, for a program that has to be started on their behalf
        self.approvals = approvals or Approvals(store)
        self.folder = folder  #: None for a caller that has none, or whose folder was deleted
        self.place = self.locate(folder) if folder else None

    @classmethod
    def open(
        cls, home: Home, env: Mapping[str, str], folder: Path | None, *, for_agent: bool, clock: Clock = time.time
    ) -> Self:
        """Open the store in *home*, or make it."""
        settings = Settings.load(home, env)
        return cls(Store.open(home, create=True, clock=clock), settings, folder, for_agent=for_agent, env=env)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.store.close()

    def locate(self, folder: Path) -> Place | None:
        """Return the place of *folder*, under the rules that isolate projects. It may have been deleted."""
        user, real = self.store.home.user, Path(os.path.realpath(folder))
        place = locate(real, user)
        if place and (deleted := self.store.projects.remembered_folder(real, place.root if place.git else None)):
            place = Place(deleted)
        if place and self.settings.projects_isolated:
            return place.fenced(self.settings.fence(real, user), self.settings.projects_isolated)
        return place

    @cached_property
    def project(self) -> Project | None:
        """The project of the folder. It has none until something is saved there."""
        return self.store.projects.of(self.place) if self.place else None

    def own_scope(self) -> Scope:
        """Return the folder's scope for writing. Its project is created if it is missing."""
        if self.place is None:
            return GLOBAL
        if self.project is None or not self.store.projects.knows(self.project, self.place):
            self.require_writable()
            with self.store.transaction():
                self.project = self.store.projects.ensure(self.place)
            self.place = self.place._replace(mark="").marked()  # read again: `ensure` may have made a new one
        return self.project.id

    def is_own(self, scope: Scope) -> bool:
        """Whether *scope* is the project of this folder."""
        return self.project is not None and scope == self.project.id

    def is_here(self, name: str) -> bool:
        return name in (".", *(self.project or ()), *([self.place.name] if self.place else []))

    def scopes(self, project: str | None = None, *, everywhere: bool = False) -> list[Scope]:
        """The scopes to read: this project and the globals, or *project* alone, or all but isolated ones."""
        here = [self.project.id] if self.project else []
        if project and self.is_here(project) and (here or self.for_agent):
            return here
        if (project or everywhere) and self.for_agent:
            raise Refused("An agent reads its own project and the global memories, and no others.")
        if project and self.is_here(project) and not self.store.projects.named(project):
            return []  # this folder, where nothing is saved yet
        if project:
            return [self.named_project(project).id]
        if everywhere:
            return [
                GLOBAL,
                *(each.id for each in self.store.projects.all() if each.id in here or not self.isolated(each.id)),
            ]
        return [*here, GLOBAL]

    def isolated(self, scope: Scope | None = None) -> bool:
        """Whether a rule isolates the project *scope*, or this folder."""
        if not self.settings.projects_isolated:
            return False
        project = self.project if scope is None else self.store.projects.get(scope)
        folders = self.store.projects.folders(project) if project else []
        if self.place and (scope is None or (project and project == self.project)):
            folders += [self.place.root, self.place.main]
        return self.settings.isolates_project(project.id if project else "", folders, self.store.home.user)

    @property
    def paused(self) -> bool:
        paused = self.settings.projects_paused
        return "*" in paused or (self.project is not None and self.project.id in paused)

    def require_unpaused(self) -> None:
        if self.for_agent and self.paused:
            raise Refused("The user has paused memory here.")

    def require_writable(self) -> None:
        self.settings.require_writable()

    def find(self, slug: str, scopes: list[Scope] | None = None, *, strict: bool = False, live: bool = True) -> Memory:
        """Return this project's memory *slug*, else the global one. An unapproved one never hides an approved one.

        With *strict*, for the owner's commands, two of that name are an error. Without *live*, a retired one is
        returned too.
        """
        if not is_slug(slug):
            raise NotFound("There is no such memory: a slug is 1 to 100 letters, digits, '-', '_' or '.'.")
        within = self.scopes() if scopes is None else scopes
        found = [memory for scope in within if (memory := self.store.memories.find(scope, slug))]
        # Held text is reached through the quarantine alone.
        others = [] if live else [memory for memory in found if memory.state is not State.HELD]
        candidates = [memory for memory in found if memory.state is State.LIVE] or others
        if not candidates:
            raise NotFound(f"{slug} is {found[0].state}." if found else f"There is no memory called {slug} here.")
        if strict and len(candidates) > 1:
            raise Refused(f"There is a global {slug} and one in this project. Choose with --global or --project.")
        return next((memory for memory in candidates if self.approved(memory)), candidates[0])

    def live(self, slug: str, scopes: list[Scope], *, strict: bool = False) -> Memory | None:
        """Like `find`, but return None if there is no such memory."""
        try:
            return self.find(slug, scopes, strict=strict)
        except NotFound:
            return None

    def current(self, slug: str, scopes: list[Scope] | None = None) -> Memory:
        """The live memory of that name, or the one that superseded it."""
        memory, seen = self.find(slug, scopes, live=False), set()
        while memory.superseded_by and memory.id not in seen:
            seen.add(memory.id)
            successor = self.store.memories.get(memory.superseded_by)
            if successor and successor.scope in (memory.scope, *self.scopes()):
                memory = successor
        if memory.state is not State.LIVE:
            raise NotFound(f"{slug} is {memory.state}. `skillmem cat --history` still shows it.")
        return memory

    def named_project(self, name: str) -> Project:
        found = self.project if self.project and self.is_here(name) else self.store.projects.named(name)
        if found is None:
            raise BadInput("No project has that name or id. `skillmem project ls` shows them.")
        return found

    def approved(self, memory: Memory) -> bool:
        return self.approvals.valid(memory) is not None

    def approver(self, memory: Memory) -> str:
        """Return the name or fingerprint of the key that approves *memory*. Empty if it is ours, or there is none."""
        approvals = self.approvals
        keys = [each.key for each in approvals.stored(memory) if approvals.flaw(each, memory) is None]
        if not keys or approvals.keys.public in keys:
            return ""
        return approvals.keys.names.get(keys[0]) or f"key {fingerprint(keys[0])[:8]}"

    def standing(self, memory: Memory) -> Strength:
        return standing(self.store, memory, approved=self.approved(memory))

    def approved_memories(self, kinds: Collection[Kind] = tuple(Kind)) -> list[Memory]:
        """Return the approved memories in reach: pinned ones first, then this project's, then the newest."""
        scopes = self.scopes()
        claimed = self.store.memories.with_approvals(scopes)
        now = self.store.now()
        found = [each for each in claimed if each.kind in kinds and each.current(now) and self.approved(each)]
        return sorted(found, key=lambda each: (not each.pinned, each.scope == GLOBAL, -each.updated_at, -each.id))

    def project_name(self, scope: Scope) -> str:
        """Return the project's name. It is untrusted text: a folder or an import gave it."""
        return project.name if scope != GLOBAL and (project := self.store.projects.get(scope)) else ""

    def note_saved(self, memory: Memory) -> None:
        """Record what this folder knows about a memory that was just written, inside that transaction."""
        self.check_files(memory)
        if self.place and self.project and self.is_own(memory.scope) and memory.version == 1:
            self.store.projects.note_saved(self.project, self.place, memory.id)

    def follow_remote(self, project: Project | None = None) -> None:
        """Record that the main checkout of *project*, by default this checkout's, has a new remote.

        Waiting for the next save would leave other clones and other machines with the old one.
        """
        projects = self.store.projects
        project = project or (projects.with_alias(f"git:{self.place.mark}") if self.place else None)
        main = projects.repointed(project) if project and not self.settings.store_readonly else None
        if main and (place := self.locate(main.root)) and projects.of(place) == project:
            with suppress(Broken), self.store.transaction():  # reading goes on while the store cannot be written
                projects.ensure(place)
            self.project = projects.of(self.place) if self.place else None

    def left_behind(self) -> list[int]:
        """Return the ids of what this checkout saved in the project that it left when its remote changed."""
        if self.place is None or not self.place.remote or self.settings.store_readonly:
            return []
        return self.store.projects.left_behind(self.place, self.project)

    def check_files(self, memory: Memory) -> bool:
        """Return whether the files that *memory* names have left this project. Those that are there are noted."""
        if self.place is None or not self.is_own(memory.scope) or not self.place.root.is_dir():
            return False
        return missing_files.check(self.store, memory, self.place.root, record=not self.settings.store_readonly)

    def card(self, memory: Memory, text: str | None = None) -> DisplayedMemory:
        """Prepare *memory* for display. *text* is the part of its body to show, by default all."""
        approved = self.approved(memory)
        strength = standing(self.store, memory, approved=approved)
        here = self.is_own(memory.scope)
        notes = {
            Note.PENDING: self.store.proposals.exists(memory),
            Note.DRIFT: self.check_files(memory),
            Note.ARCHIVED: strength.stage is Stage.ARCHIVED,
            Note.FAILING: strength.failing,
            Note.EXPIRED: memory.expires_at is not None and memory.expires_at <= self.store.now(),
            **{note: memory.state is state for state, note in _STATE_NOTES.items()},
        }
        shown = memory.body if text is None else text
        project = "" if here else self.project_name(memory.scope)
        return DisplayedMemory(memory, approved, shown, tuple(note for note, holds in notes.items() if holds), project)
