"""Signed notices: withdrawn approvals, revoked keys, ids that name the same project, moves, and names of keys.

They are kept here as well as on the remotes, so a notice that someone deletes there is put back.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from skillmem.memory import GLOBAL, Memory, Scope
from skillmem.sync import remotes
from skillmem.sync.databases import connect
from skillmem.sync.layout import NOTICES
from skillmem.sync.state import RemoteState
from skillmem.trust.accepted_keys import EVERYWHERE, NAME_PATTERN, as_name
from skillmem.trust.approvals import Approval
from skillmem.trust.keys import Signer
from skillmem.trust.statements import Statement, StatementKind
from skillmem.workspace import Workspace

_SCHEMA = """
CREATE TABLE IF NOT EXISTS notices (
    path TEXT PRIMARY KEY, says TEXT, about TEXT, key TEXT, data BLOB,
    weighed TEXT DEFAULT '', obeyed INTEGER DEFAULT 0
);
CREATE INDEX IF NOT EXISTS notices_by_subject ON notices (says, about);
"""
_ABOUT = {
    StatementKind.WITHDRAWN: "[0-9a-f]{32}",
    StatementKind.REVOKED: "[0-9a-f]{64}",
    StatementKind.SAME_PROJECT: "[0-9a-f]{16}( [0-9a-f]{16})+",
    StatementKind.MOVED: r"(\S{1,920}|-) (\S{1,920}|-) (renamed|left) ([0-9a-f]{16}|-) [0-9]{1,12}",
    StatementKind.NAMED: f"{NAME_PATTERN} [0-9]{{1,12}}",
}


class MoveNotice(NamedTuple):
    """A project has left the folder *old* of a personal remote for *new*. Either may be `-`, for none."""

    old: str
    new: str
    renamed: bool
    folder_tag: str
    at: int
    key: str


def revoke(workspace: Workspace, key: str, reach: str, by: str) -> int:
    """Revoke *key* and its approvals. Return how many memories are no longer approved."""
    approvals, store = workspace.approvals, workspace.store
    with store.transaction():
        signed = store.memories.with_approvals(key=key)
        before = sum(map(workspace.approved, signed))
        approvals.keys.revoke(key, reach, by)
        for memory in signed:
            if not workspace.approved(memory):
                approvals.withdraw(memory)
            elif not approvals.keys.accepts(key, memory.scope):
                approvals.ledger.withdraw(each.id for each in approvals.stored(memory) if each.key == key)
        return before - sum(map(workspace.approved, signed))


class Notices:
    """The notices of all remotes. One is stored if its signature is valid, and applied once its key is accepted."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._keys, self._ledger = workspace.approvals.keys, workspace.approvals.ledger
        self._db = connect(remotes.folder(workspace.store.home) / "notices.db", _SCHEMA)

    def close(self) -> None:
        self._db.close()

    def paths(self) -> set[str]:
        return {path for (path,) in self._db.execute("SELECT path FROM notices")}

    def receive(self, files: Iterable[bytes]) -> None:
        with self._db:
            for notice in filter(None, map(Statement.verified, files)):
                self._keep(notice)

    def apply(self) -> None:
        """Apply each new notice, and all of them again after the accepted keys have changed."""
        accepted = self._keys.accepted()
        trust = hashlib.sha256(json.dumps([self._keys.public, accepted]).encode()).hexdigest()[:16]
        query = "SELECT path, says, about, key FROM notices WHERE weighed != ? AND NOT (obeyed AND says = 'withdrawn')"
        fresh = list(self._db.execute(query, (trust,)))
        reaches = [*((each.key, each.reach) for each in accepted), (self._keys.public, EVERYWHERE)]
        obeyed = []
        # The accepted keys were read above, so two keys that revoke each other are both revoked.
        for path, says, about, signer in fresh:
            if says == StatementKind.REVOKED:
                for reach in (reach for key, reach in reaches if key == signer):
                    revoke(self._workspace, about, reach, signer)
                    obeyed.append(path)
        unknown = []
        for path, says, about, signer in fresh:
            if says != StatementKind.WITHDRAWN:
                continue
            memory = self._workspace.store.memories.with_approval_id(about)
            if self._keys.accepts(signer, memory.scope if memory else GLOBAL):
                obeyed.append(path)
                if not (memory and self._end_approval(memory, about)):
                    unknown.append(about)
        self._ledger.withdraw(set(unknown) - self._ledger.withdrawn())
        with self._db:
            self._db.executemany("UPDATE notices SET weighed = ? WHERE path = ?", [(trust, row[0]) for row in fresh])
            self._db.executemany("UPDATE notices SET obeyed = 1 WHERE path = ?", [(path,) for path in obeyed])

    def withdraws(self, approval: Approval, scope: Scope) -> bool:
        """Return whether an accepted key has withdrawn *approval*, which has just arrived for a memory in *scope*."""
        if approval.id in self._ledger.withdrawn():
            return True
        query = "SELECT path, key FROM notices WHERE says = 'withdrawn' AND about = ?"
        for path, signer in list(self._db.execute(query, (approval.id,))):
            if self._keys.accepts(signer, scope):
                self._ledger.withdraw([approval.id])
                self._db.execute("UPDATE notices SET obeyed = 1 WHERE path = ?", (path,))
                return True
        return False

    def same_project(self, ids: Collection[str], scope: Scope) -> set[str]:
        """Return the ids that, by a key accepted for *scope*, name the same project as one of *ids*."""
        rows = self._db.execute("SELECT about, key FROM notices WHERE says = 'same-project'")
        claims = [(set(about.split()), key) for about, key in rows]
        return {each for claim, key in claims if claim & set(ids) and self._keys.accepts(key, scope) for each in claim}

    def has_claimed(self, ids: Collection[str]) -> bool:
        query = "SELECT 1 FROM notices WHERE says = 'same-project' AND about = ? AND key = ? LIMIT 1"
        return bool(self._db.execute(query, (" ".join(sorted(ids)), self._keys.public)).get)

    def claim(self, ids: Collection[str], signer: Signer) -> None:
        self._keep(Statement.signed(StatementKind.SAME_PROJECT, sorted(ids), signer))

    def moves(self) -> list[MoveNotice]:
        """Return the moves, oldest first, except those out of a folder that a project has since gone back to."""
        rows = self._db.execute("SELECT about, key FROM notices WHERE says = 'moved'")
        parts = [(*about.split(), key) for about, key in rows]
        found = [MoveNotice(old, new, kind == "renamed", tag, int(at), key) for old, new, kind, tag, at, key in parts]
        found.sort(key=lambda each: (each.at, each))
        entered = {each.new: each.at for each in found if each.new != "-"}
        return [each for each in found if entered.get(each.old, 0) <= each.at]

    def announce_move(self, old: str, new: str, *, renamed: bool, folder_tag: str) -> None:
        at = max([self._workspace.store.now(), *(each.at + 1 for each in self.moves())])
        about = [old, new, "renamed" if renamed else "left", folder_tag or "-", str(min(at, 10**12 - 1))]
        self._keep(Statement.signed(StatementKind.MOVED, about, self._keys.sync_key()))

    def claimed_names(self) -> dict[str, str]:
        """Return what each key calls itself. Anyone can claim any name."""
        rows = self._db.execute("SELECT key, about FROM notices WHERE says = 'named'")
        claims = sorted((int(at), key, name) for key, about in rows for name, _, at in [about.rpartition(" ")])
        return {key: name for _, key, name in claims}

    def announce_name(self, state: RemoteState, default: Callable[[], str]) -> None:
        """Tell teams the name of this machine's key, once it has approved something there."""
        own = self._keys.public
        if not own or own not in state.approval_keys():
            return
        said = self.claimed_names().get(own)
        name = self._keys.names.get(own) or said or as_name(default())
        if name and name != said:
            about = [name, str(self._workspace.store.now())]
            with self._db:
                self._db.execute("DELETE FROM notices WHERE says = 'named' AND key = ?", (own,))
                self._keep(Statement.signed(StatementKind.NAMED, about, self._keys.sync_key()))

    def outgoing(self, state: RemoteState, scopes: Collection[Scope]) -> dict[str, bytes]:
        """Return the notices that the remote of *state* should have and lacks. It syncs *scopes*."""
        own, withdrawn = self._keys.public, self._ledger.withdrawn()
        ended = {name: key for name, key in state.approvals() if name in withdrawn}
        rows = list(self._db.execute("SELECT says, about, key, obeyed FROM notices WHERE says != 'same-project'"))
        said = {(says, about) for says, about, key, _ in rows if key == own}
        heard = {about for _, about, _, obeyed in rows if obeyed}
        # Others who accept our key may not accept the one that withdrew our approval, so we sign a withdrawal too.
        unsigned = [(StatementKind.WITHDRAWN, name) for name, key in ended.items() if key == own or name not in heard]
        revocations = self._keys.revocations().items()
        unsigned += [(StatementKind.REVOKED, key) for key, reaches in revocations if own in reaches.values()]
        if unsigned := [each for each in unsigned if each not in said]:
            deputy = self._keys.sync_key()
            own = deputy.key
            with self._db:
                for says, about in unsigned:
                    self._keep(Statement.signed(says, [about], deputy))

        def belongs(says: str, about: str, key: str, obeyed: bool) -> bool:
            if says == StatementKind.SAME_PROJECT:
                return key == own and any(scope in about.split() for scope in scopes)
            if says == StatementKind.MOVED:  # it names projects, so no team gets it
                return GLOBAL in scopes and (key == own or self._keys.accepts(key, GLOBAL))
            if says == StatementKind.NAMED:
                return key == own
            return (key == own or obeyed) and (says == StatementKind.REVOKED or about in ended)

        there = {path for path, file in state.others().items() if file.taken == path and file.blob}
        known = list(self._db.execute("SELECT path, says, about, key, obeyed FROM notices"))
        missing = [path for path, *fields in known if path not in there and belongs(*fields)]
        return {path: self._db.execute("SELECT data FROM notices WHERE path = ?", (path,)).get for path in missing}

    def _keep(self, notice: Statement) -> None:
        data = notice.encode()
        about = " ".join(notice.about)
        if notice.says in _ABOUT and re.fullmatch(_ABOUT[notice.says], about):
            row = (path_of(data), notice.says, about, notice.key, data)
            self._db.execute("INSERT OR IGNORE INTO notices (path, says, about, key, data) VALUES (?, ?, ?, ?, ?)", row)

    def _end_approval(self, memory: Memory, approval_id: str) -> bool:
        """If *approval_id* is valid, withdraw all approvals of its text, even those the signer had not seen."""
        approvals = self._workspace.approvals
        with self._workspace.store.transaction():
            stored = approvals.stored(memory)
            standing = any(each.id == approval_id and approvals.flaw(each, memory) is None for each in stored)
            if standing:
                approvals.withdraw(memory)
        return standing


def path_of(data: bytes) -> str:
    """Return a notice's path. It is a hash of the bytes, so an overwritten notice is seen to be missing."""
    return f"{NOTICES}{hashlib.sha256(data).hexdigest()[:32]}.json"
