"""Merge one memory: decide which side is newer, and handle a conflict when neither is."""

from __future__ import annotations

import re
from dataclasses import replace
from enum import Enum, auto

from skillmem.errors import BadInput
from skillmem.memory import RECAP, Content, FixedReason, Memory, Origin, Provenance
from skillmem.store.journal import JournalEvent
from skillmem.store.proposals import ProposalKind
from skillmem.sync import conflicts, documents, erasures, evidence, revisions, signatures
from skillmem.sync.documents import GONE, MemoryFile, MemoryRecord, Revision
from skillmem.sync.items import SyncItem
from skillmem.sync.layout import REMOVED, RIVAL, SIDE_FILE, TEXT
from skillmem.sync.state import UNSHARED, Base
from skillmem.write import changes, renaming, save
from skillmem.write.outcome import Outcome

ELSEWHERE = FixedReason.ELSEWHERE


class MergeOutcome(Enum):
    APPLIED = auto()
    PROPOSED = auto()
    REFUSED = auto()


def merge(item: SyncItem) -> str:
    """Merge *item* into the store and fill `item.writes`.

    Call it inside a transaction. Returns why the two sides still differ, or an empty string.
    """
    if item.memory and item.memory.provenance.source == RECAP:
        return ""
    return _Merge(item).run()


class _Merge:
    """A three-way merge: `mine` is this store's revision, `theirs` the remote's file, `base` that file at the last
    pass.

    A write is never recorded as sent. The next pass finds it on the remote, or sends it again.
    """

    def __init__(self, item: SyncItem) -> None:
        self.item, self.store, self.state = item, item.store, item.context.state
        self.stored = MemoryRecord.decode(self.store.meta(f"sync:{item.subject}"))
        if erasures.receive(item):
            self.stored = self._erased_elsewhere()
        self.mine, self.approved_at = self.stored
        self.base = self.state.base(item.key)
        self.blob = item.blob(TEXT) or item.blob(REMOVED) or ""
        #: The base, if the remote's file has not changed since.
        self.seen = self.base if self.base and self.base.blob == self.blob else None
        self.seq = self.seen.seq if self.seen else self.store.journal.head()[0]
        self.refused = bool(self.seen and self.seen.refused)
        self.remark = ""
        self._record_local_changes()

    def run(self) -> str:
        item = self.item
        try:
            theirs = self._read_theirs()
            with self.store.transaction():
                outgoing = self._receive(theirs) if theirs else self.mine
        except BadInput as error:
            item.reload()
            self.mine, self.approved_at = self.stored
            self._record_local_changes()
            # Whoever has a change to send replaces the file. Git's history keeps it.
            if not (self.mine and self.base and self.mine.later_than(self.base.revision)):
                self._record()
                return str(error)
            theirs, outgoing = None, self.mine
        there = self._send(theirs, outgoing)
        conflicts.exchange(item)
        erasures.send(item)
        if item.live and there and there.content:
            evidence.exchange(item)
        self._record()
        return self.remark

    def _erased_elsewhere(self) -> MemoryRecord:
        """Record a remote erasure as no local change, which would win over a later memory with the same slug."""
        record = self.stored._replace(revision=None) if self.item.blob(TEXT) else self.stored
        self.store.set_meta(f"sync:{self.item.subject}", record.encode())
        return record

    def _record_local_changes(self) -> None:
        """Give the local changes since the last pass a revision."""
        self.mine = revisions.current_revision(self.item, self.mine)
        times = [min(each.signed_at, self.store.now()) for each in signatures.valid_stored(self.item)]
        self.approved_at = max([self.approved_at, *times])

    def _record(self) -> None:
        if (record := MemoryRecord(self.mine, self.approved_at)) != self.stored:
            self.store.set_meta(f"sync:{self.item.subject}", record.encode())

    def _read_theirs(self) -> MemoryFile | None:
        """Return the remote's file, with the ancestors that git's history since the last pass adds."""
        item, base = self.item, self.base
        if item.blob(TEXT):
            found = item.document(TEXT)
            if found.by_hand and not self.seen and item.context.has_twin(item.key.path(), self.blob):
                raise BadInput("It was overwritten with another memory whose name differs only in case.")
            found = self._with_deny(found)
        elif item.blob(REMOVED):
            found = documents.decode_removal(item.read(REMOVED))
        elif base:  # a person deleted the file
            found = MemoryFile(None, Revision.after(GONE, base.revision.line))
        else:
            return None
        self.state.add_approvals((each.id, each.key) for each in found.approvals)
        revision = found.revision
        if base is None:
            return found
        if self.seen:
            revision = base.revision
        elif not base.revision.later_than(revision):
            revision = revision.with_ancestors(base.revision.line)
        elif base.revision.fingerprint != GONE:  # a person put an earlier file back, which is an edit like any other
            revision = Revision.after(revision.fingerprint, base.revision.line)
        return replace(found, revision=revision)

    def _with_deny(self, found: MemoryFile) -> MemoryFile:
        """Put our deny patterns on an edit by a release that does not know them. Its signatures then do not count."""
        ours, content = self.item.live, found.content
        if not (ours and content and documents.has_deny(ours)) or documents.has_deny(content):
            return found
        if found.deny_removed or found.by_hand or (self.mine and self.mine.later_than(found.revision)):
            return found
        if not self.base and not (self.mine and set(self.mine.line) & set(found.revision.line)):
            return found  # another memory with the same slug
        content = replace(content, deny=ours.deny, deny_edit=ours.deny_edit)
        revision = Revision.after(documents.fingerprint_of(content), found.revision.line)
        return replace(found, content=content, revision=revision)

    def _receive(self, theirs: MemoryFile) -> Revision | None:
        """Apply what is new in *theirs*. Return the revision to send back, if any."""
        item, mine, other = self.item, self.mine, theirs.revision
        outgoing = None
        if mine and mine.fingerprint == other.fingerprint:
            self.mine = mine.with_ancestors(other.line) if mine.later_than(other) else other.with_ancestors(mine.line)
            outgoing = self.mine if mine.later_than(other) else None
            self._drop_proposals()
        elif mine and mine.later_than(other):
            outgoing = mine
        elif mine and self._declined(theirs.content):
            outgoing = Revision.after(mine.fingerprint, [*other.line, *mine.line])
        elif mine is None or other.later_than(mine):
            self._apply(theirs)
            outgoing = self._revision_if_cleaned(other)
        else:
            outgoing = self._resolve_conflict(mine, theirs)
        pinned = self._merge_pin(theirs)
        if self.mine and self.mine.fingerprint == other.fingerprint:
            if item.live:
                item.context.folders.ensure_project(item.key.folder, item.scope)
            signatures.record(item, signatures.valid_incoming(item, theirs, self.approved_at))
            self._record_local_changes()
            self.refused = False
            if item.context.remote.team and item.shared:
                self.state.share(item.key.slug, other.fingerprint)
        self.base = Base(self.blob, other, self.seq, self.refused, pinned)
        self.state.set_base(item.key, self.base)
        return outgoing

    def _resolve_conflict(self, mine: Revision, theirs: MemoryFile) -> Revision | None:
        """Resolve a conflict. A removal wins, else the side that was pushed first. The loser goes to review."""
        item, ours, other = self.item, self.item.live, theirs.revision
        related = bool(set(mine.line) & set(other.line))
        if ours and (ours_wins := self._better_lesson(ours, theirs)) is not None:
            if not ours_wins and self._apply(theirs) is MergeOutcome.APPLIED:
                return self._revision_if_cleaned(other)
            return Revision.after(mine.fingerprint, [*other.line, *mine.line])
        if not related and ours and theirs.content and self._only_share_slug(ours, theirs.content):
            return self._keep_both(mine, ours, theirs, theirs.content)
        prevails = (related and ours is None) or (not related and theirs.content is None)
        if not prevails:
            outcome = self._apply(theirs)
            if outcome is MergeOutcome.APPLIED and ours:
                conflicts.queue_for_review(item, ours.content, ours.provenance)
            if outcome is not MergeOutcome.REFUSED or ours is None:
                return self._revision_if_cleaned(other)
        if theirs.content and item.may_send(ours, ours.provenance if ours else theirs.provenance):
            conflicts.send(item, theirs.content, theirs.provenance)
        return Revision.after(mine.fingerprint, [*other.line, *mine.line])

    def _better_lesson(self, ours: Memory, theirs: MemoryFile) -> bool | None:
        """Return whether ours was seen more often, if both are unapproved lessons that capture wrote. Else None."""
        derived = ours.provenance.origin is theirs.provenance.origin is Origin.DERIVED
        if not derived or not theirs.content or theirs.approvals or self.item.workspace.approved(ours):
            return None
        if not self.item.may_send(ours, ours.provenance):
            return None
        counts = [re.search(r"Seen in (\d{1,9}) conversations?\.\s*\Z", each.body) for each in (ours, theirs.content)]
        if not any(counts):
            return None
        our_count, their_count = (int(each[1]) if each else 1 for each in counts)
        return (our_count, documents.fingerprint_of(ours)) > (their_count, theirs.revision.fingerprint)

    def _only_share_slug(self, ours: Memory, theirs: Content) -> bool:
        """Return whether these are two memories with one slug: no version of ours has their title and body."""
        earlier = [each.content for each in self.store.memories.history(ours)]
        return all((each.title, each.body) != (theirs.title, theirs.body) for each in (ours, *earlier))

    def _keep_both(self, mine: Revision, ours: Memory, theirs: MemoryFile, content: Content) -> Revision | None:
        """Rename one of two memories with one slug. The first pushed keeps it, unless ours would lose its approval."""
        item = self.item
        shared = item.context.remote.team and item.may_send(ours, ours.provenance)
        if renamed := renaming.rename_aside(item.workspace, ours):
            if shared:
                self.state.share(renamed.slug, documents.fingerprint_of(renamed))
            self.state.touch([item.key._replace(slug=renamed.slug)])
            item.reload()
            self.mine, self.approved_at = None, 0
            self._apply(theirs)
            return self._revision_if_cleaned(theirs.revision)
        copy, side_files = renaming.with_hashed_slug(content), item.side_files(content)
        if not self.store.memories.find(copy.scope, copy.slug):
            written = save.save(item.workspace, copy, item.author(theirs), side_files=side_files, compare=False)
            item.received, item.waits = True, item.waits or written.outcome is Outcome.HELD
        if not item.may_send(ours, ours.provenance):
            return None
        if item.context.remote.team:
            self.state.share(copy.slug, documents.fingerprint_of(copy))
        return Revision.after(mine.fingerprint, [*theirs.revision.line, *mine.line])

    def _apply(self, theirs: MemoryFile) -> MergeOutcome:
        """Save or retire the memory as *theirs* says, through the write path."""
        item = self.item
        before = self.store.proposals.waiting(item.memory) if item.memory else []
        if not self.seen:
            self._drop_proposals()
        outcome = self._save(theirs, theirs.content) if theirs.content else self._retire(theirs)
        if outcome is MergeOutcome.PROPOSED:
            item.waits |= any(each not in before for each in self.store.proposals.waiting(item.memory))
        if outcome is MergeOutcome.APPLIED:
            item.received |= bool(item.live or theirs.content)
            item.reload()
            self._drop_proposals()
            self.mine = theirs.revision.with_ancestors(self.mine.line if self.mine else ())
            self._record_local_changes()
        return outcome

    def _save(self, theirs: MemoryFile, content: Content) -> MergeOutcome:
        item = self.item
        item.context.folders.ensure_project(item.key.folder, item.scope)
        signed = signatures.valid_incoming(item, theirs, self.approved_at)
        if self.refused and not signed:
            return MergeOutcome.REFUSED
        author, side_files = item.author(theirs, signed=bool(signed)), item.side_files(content)
        # After a kill or a restore the ledger already has these, and replacing the old text would withdraw them for
        # good.
        with item.workspace.approvals.sparing(each.id for each in signed):
            written = save.save(
                item.workspace, content, author, reason=ELSEWHERE, side_files=side_files, compare=False, revive=True
            )
        self.refused = written.refused
        item.waits |= written.outcome is Outcome.HELD
        return (
            MergeOutcome.REFUSED
            if self.refused
            else MergeOutcome.PROPOSED
            if written.outcome is Outcome.PROPOSED
            else MergeOutcome.APPLIED
        )

    def _retire(self, theirs: MemoryFile) -> MergeOutcome:
        item = self.item
        if item.live is None:
            return MergeOutcome.APPLIED
        found = self.store.memories.find(item.scope, theirs.successor)
        successor = found if found and found.current(self.store.now()) and found != item.live else None
        with conflicts.preserving(item):
            done = changes.retire(item.workspace, item.live, item.author(theirs), ELSEWHERE, successor)
        return MergeOutcome.APPLIED if done else MergeOutcome.PROPOSED

    def _revision_if_cleaned(self, taken: Revision) -> Revision | None:
        """Return our revision if cleaning changed the received text, as by removing a secret. It is then sent back."""
        return self.mine if self.mine and self.mine.later_than(taken) else None

    def _declined(self, content: Content | None) -> bool:
        """Whether the owner has said no to the change that this file brought."""
        live = self.item.live
        if not self.seen or not live:
            return False
        declines = [
            each.digest
            for each in self.store.journal.entries(subject=self.item.subject, after=self.seq)
            if each.event == JournalEvent.DECLINED
        ]
        waiting = any(each.reason == ELSEWHERE for each in self.store.proposals.waiting(live))
        return bool(declines) and ((content or live).digest in declines or not waiting)

    def _drop_proposals(self) -> None:
        """Drop this remote's earlier proposals, which are out of date."""
        for each in self.store.proposals.waiting(self.item.memory) if self.item.memory else ():
            ours = (each.reason, each.provenance.source) == (ELSEWHERE, self.item.context.source)
            if ours and each.change not in (ProposalKind.PIN, ProposalKind.UNPIN):
                changes.drop_proposal(self.item.workspace, each)

    def _merge_pin(self, theirs: MemoryFile) -> bool:
        """Merge the pin, and return the value that both sides last agreed on. Pins are personal: teams get none."""
        item, agreed = self.item, bool(self.base and self.base.pinned)
        if item.context.remote.team or not item.live or not theirs.content:
            return agreed
        if item.live.pinned != theirs.pinned != agreed:
            if self._declined(None):
                return theirs.pinned
            done = changes.pin(item.workspace, item.live, item.author(theirs), theirs.pinned)
            item.received, item.waits = item.received or done, item.waits or not (done or self.seen)
            item.reload()
        return theirs.pinned if item.live and item.live.pinned == theirs.pinned else agreed

    def _send(self, theirs: MemoryFile | None, outgoing: Revision | None) -> MemoryFile | None:
        """Write our side, if it is newer and may be sent. Return the file that the remote will then have."""
        item, live, memory = self.item, self.item.live, self.item.memory
        agree = bool(theirs and self.mine and theirs.revision.fingerprint == self.mine.fingerprint)
        provenance = memory.provenance if memory else Provenance(Origin.UNKNOWN)
        pinned = bool(live and live.pinned and not item.context.remote.team)
        if theirs and theirs.content and self.base and self.base.pinned != theirs.pinned:
            pinned = theirs.pinned  # their pin waits for the owner
        if agree and not self.blob:
            outgoing = self.mine  # so that a machine that missed the file's deletion learns of it
        # A memory that was created and removed between two syncs is not sent, not even its name.
        known = live or TEXT in item.parts or REMOVED in item.parts
        if outgoing and known and item.may_send(live, provenance):
            successor = self.store.memories.get(memory.superseded_by or 0) if memory else None
            named = successor and successor.scope == item.scope and not item.context.remote.team
            ours = MemoryFile(live and live.content, outgoing, provenance, pinned=pinned)
            ours = replace(ours, successor=successor.slug if successor and named else "")
        elif (
            theirs and agree and (pinned != theirs.pinned or set(signatures.valid_stored(item)) - set(theirs.approvals))
        ):
            ours = replace(theirs, pinned=pinned)
        else:
            if outgoing and not agree and (theirs or item.shared) and known:
                self.remark = UNSHARED
            return theirs
        ours = replace(ours, approvals=signatures.to_send(item, theirs))
        if live and live.version > 1 and not documents.has_deny(live):
            earlier = (each.content for each in self.store.memories.history(live))
            ours = replace(ours, deny_removed=any(map(documents.has_deny, earlier)))
        self.state.add_approvals((each.id, each.key) for each in ours.approvals)
        item.write(TEXT if live else REMOVED, ours)
        item.delete(REMOVED if live else TEXT)
        if not item.present(RIVAL) and not any(f"/{RIVAL}" in path for path in item.writes):
            wanted = {SIDE_FILE + sha256 for _, sha256 in (live.attachments if live else ())}
            for part in set(item.present(SIDE_FILE)) - wanted:
                item.delete(part)
        return ours
