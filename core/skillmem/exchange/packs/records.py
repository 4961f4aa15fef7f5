"""The stored record of each pack: its address, commit and skills."""

import json
from dataclasses import asdict, dataclass, field

from skillmem.errors import BadInput, NotFound
from skillmem.firewall.secrets import scrub
from skillmem.memory import GLOBAL, Memory, Scope, is_slug
from skillmem.store.memories import Selection
from skillmem.trust.frame import safe_slug
from skillmem.workspace import Workspace

NAME_LENGTH = 30
#: Starts a pack's key in the store's `meta`, the source of its skills, and their tag.
PREFIX = "pack:"


@dataclass(frozen=True)
class Pack:
    name: str
    address: str
    ref: str = ""  #: the branch, tag or commit that `update` follows
    commit: str = ""
    scope: Scope = GLOBAL
    licence: str = ""
    #: Its skills at that commit, as hashes, since a slug is text that an erasure must not leave behind.
    skills: list[str] = field(default_factory=list)

    @property
    def source(self) -> str:
        return PREFIX + self.name


def checked_name(name: str) -> str:
    if not is_slug(name) or len(name) > NAME_LENGTH or safe_slug(name) != name or scrub(name).removed:
        raise BadInput(f"A pack's name is 1 to {NAME_LENGTH} letters, digits, '-', '_' or '.'. Give one with --name.")
    return name


def installed(workspace: Workspace) -> list[Pack]:
    """Return the packs that this workspace may read."""
    packs = [Pack(**json.loads(value)) for value in workspace.store.meta_values(PREFIX)]
    reach = (
        workspace.scopes() if workspace.for_agent else [GLOBAL, *(each.id for each in workspace.store.projects.all())]
    )
    return [pack for pack in packs if pack.scope in reach]


def named(workspace: Workspace, name: str) -> Pack:
    for pack in installed(workspace):
        if pack.name == name.removeprefix(PREFIX):
            return pack
    raise NotFound("No pack has that name. `skillmem skills ls` shows them.")


def exists(workspace: Workspace, name: str) -> bool:
    """Whether a pack has that name, in reach or not. A pack goes with its project, when that is forgotten."""
    record = workspace.store.meta(PREFIX + name)
    if record is None:
        return False
    scope = json.loads(record)["scope"]
    return scope == GLOBAL or workspace.store.projects.get(scope) is not None


def members(workspace: Workspace, pack: Pack) -> list[Memory]:
    """Return the pack's live skills, except those that were edited here."""
    scopes = workspace.scopes() if workspace.for_agent else None
    return sorted(
        workspace.store.memories.select(Selection(scopes, source=pack.source)), key=lambda memory: memory.slug
    )


def save(workspace: Workspace, pack: Pack) -> None:
    workspace.store.set_meta(pack.source, json.dumps(asdict(pack)))


def delete(workspace: Workspace, pack: Pack) -> None:
    workspace.store.delete_meta(pack.source)
