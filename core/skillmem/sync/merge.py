"""Bringing one memory into step: which side is the later, and what to do when neither is."""

from __future__ import annotations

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


def merge(entry: SyncItem) -> str:
    """Change the store and fill `entry.writes`, inside a transaction. Returns why the two stay apart, if they do."""
    if entry.memory and entry.memory.provenance.source == RECAP:
        return ""
    return _Merge(entry).run()


class _Merge:
    """`mine` is this store's revision, `theirs` the remote's file, and `base` that file at the last look.

    What is to be sent is never recorded as done. The next look at the remote finds it there, or sends it again.
    """

    def __init__(self, entry: SyncItem) -> None:
        self.entry, self.store, self.state = entry, entry.store, entry.link.state
        self.stored = MemoryRecord.decode(self.store.meta(f"sync:{entry.subject}"))
        if erasures.receive(entry):
            self.stored = self._erased_elsewhere()
        self.mine, self.approved_at = self.stored
        self.base = self.state.base(entry.key)
        self.blob = entry.blob(TEXT) or entry.blob(REMOVED) or ""
        #: The base, if the remote's file has not changed since.
        self.seen = self.base if self.base and self.base.blob == self.blob else None
        self.seq = self.seen.seq if self.seen else self.store.journal.head()[0]
        self.refused = bool(self.seen and self.seen.refused)
        self.remark = ""
        self._catch_up()

    def run(self) -> str:
        entry = self.entry
        try:
            theirs = self._theirs()
            with self.store.transaction():
                outgoing = self._receive(theirs) if theirs else self.mine
        except BadInput as error:
            entry.reload()
            self.mine, self.approved_at = self.stored
            self._catch_up()
            # Whoever has a change to send replaces the file. Git's history keeps it.
            if not (self.mine and self.base and self.mine.later_than(self.base.revision)):
                self._record()
                return str(error)
            theirs, outgoing = None, self.mine
        there = self._send(theirs, outgoing)
        conflicts.exchange(entry)
        erasures.send(entry)
        if entry.live and there and there.content:
            evidence.exchange(entry)
        self._record()
        return self.remark

    def _erased_elsewhere(self) -> MemoryRecord:
        """Make the erasure no change of ours: it would win over a memory that was since written under that slug."""
        record = self.stored._replace(revision=None) if self.entry.blob(TEXT) else self.stored
        self.store.set_meta(f"sync:{self.entry.subject}", record.encode())
        return record

    def _catch_up(self) -> None:
        """Give what has happened here since the last look a revision."""
        self.mine = revisions.caught_up(self.entry, self.mine)
        times = [min(each.signed_at, self.store.now()) for each in signatures.standing(self.entry)]
        self.approved_at = max([self.approved_at, *times])

    def _record(self) -> None:
        if (record := MemoryRecord(self.mine, self.approved_at)) != self.stored:
            self.store.set_meta(f"sync:{self.entry.subject}", record.encode())

    def _theirs(self) -> MemoryFile | None:
        """The remote's side, with what the unbroken history since the last look adds to its ancestry."""
        entry, base = self.entry, self.base
        if entry.blob(TEXT):
            found = entry.document(TEXT)
            if found.by_hand and not self.seen and entry.link.has_twin(entry.key.path(), self.blob):
                raise BadInput("It was overwritten with another memory whose name differs only in case.")
            found = self._with_deny(found)
        elif entry.blob(REMOVED):
            found = documents.decode_removal(entry.read(REMOVED))
        elif base:  # a person deleted the file
            found = MemoryFile(None, Revision.after(GONE, base.revision.line))
        else:
            return None
        self.state.carry((each.id, each.key) for each in found.approvals)
        revision = found.revision
        if base is None:
            return found
        if self.seen:
            revision = base.revision
        elif not base.revision.later_than(revision):
            revision = revision.knowing(base.revision.line)
        elif base.revision.fingerprint != GONE:  # a person put an earlier file back, which is an edit like any other
            revision = Revision.after(revision.fingerprint, base.revision.line)
        return replace(found, revision=revision)

    def _with_deny(self, found: MemoryFile) -> MemoryFile:
        """Put our deny patterns on an edit by a release that does not know them. Its signatures then do not count."""
        ours, content = self.entry.live, found.content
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
        """Take what is new in *theirs*. Returns the revision to send in its place, if there is one."""
        entry, mine, other = self.entry, self.mine, theirs.revision
        outgoing = None
        if mine and mine.fingerprint == other.fingerprint:
            self.mine = mine.knowing(other.line) if mine.later_than(other) else other.knowing(mine.line)
            outgoing = self.mine if mine.later_than(other) else None
            self._drop_proposals()
        elif mine and mine.later_than(other):
            outgoing = mine
        elif mine and self._declined(theirs.content):
            outgoing = Revision.after(mine.fingerprint, [*other.line, *mine.line])
        elif mine is None or other.later_than(mine):
            self._take(theirs)
            outgoing = self._cleaned(other)
        else:
            outgoing = self._contest(mine, theirs)
        pinned = self._pin(theirs)
        if self.mine and self.mine.fingerprint == other.fingerprint:
            if entry.live:
                entry.link.folders.establish(entry.key.folder, entry.scope)
            signatures.record(entry, signatures.counting(entry, theirs, self.approved_at))
            self._catch_up()
            self.refused = False
            if entry.link.remote.team and entry.shared:
                self.state.share(entry.key.slug, other.fingerprint)
        self.base = Base(self.blob, other, self.seq, self.refused, pinned)
        self.state.set_base(entry.key, self.base)
        return outgoing

    def _contest(self, mine: Revision, theirs: MemoryFile) -> Revision | None:
        """Both sides have changed. A removal wins, else the side that was pushed first. The loser goes to review."""
        entry, ours, other = self.entry, self.entry.live, theirs.revision
        related = bool(set(mine.line) & set(other.line))
        if not related and ours and theirs.content and self._are_namesakes(ours, theirs.content):
            return self._keep_both(mine, ours, theirs, theirs.content)
        prevails = (related and ours is None) or (not related and theirs.content is None)
        if not prevails:
            fate = self._take(theirs)
            if fate is MergeOutcome.APPLIED and ours:
                conflicts.keep(entry, ours.content, ours.provenance)
            if fate is not MergeOutcome.REFUSED or ours is None:
                return self._cleaned(other)
        if theirs.content and entry.may_send(ours, ours.provenance if ours else theirs.provenance):
            conflicts.send(entry, theirs.content, theirs.provenance)
        return Revision.after(mine.fingerprint, [*other.line, *mine.line])

    def _are_namesakes(self, ours: Memory, theirs: Content) -> bool:
        """With no revision in common, two texts are still one memory if they differ only in their labels."""
        earlier = [each.content for each in self.store.memories.history(ours)]
        return all((each.title, each.body) != (theirs.title, theirs.body) for each in (ours, *earlier))

    def _keep_both(self, mine: Revision, ours: Memory, theirs: MemoryFile, content: Content) -> Revision | None:
        """Two memories got one slug. The one that was pushed first keeps it, unless ours would lose its approval."""
        entry = self.entry
        shared = entry.link.remote.team and entry.may_send(ours, ours.provenance)
        if renamed := renaming.step_aside(entry.workspace, ours):
            if shared:
                self.state.share(renamed.slug, documents.fingerprint_of(renamed))
            self.state.touch([entry.key._replace(slug=renamed.slug)])
            entry.reload()
            self.mine, self.approved_at = None, 0
            self._take(theirs)
            return self._cleaned(theirs.revision)
        copy, side_files = renaming.beside(content), entry.side_files(content)
        if not self.store.memories.find(copy.scope, copy.slug):
            written = save.save(entry.workspace, copy, entry.author(theirs), side_files=side_files, compare=False)
            entry.received, entry.waits = True, entry.waits or written.outcome is Outcome.HELD
        if not entry.may_send(ours, ours.provenance):
            return None
        if entry.link.remote.team:
            self.state.share(copy.slug, documents.fingerprint_of(copy))
        return Revision.after(mine.fingerprint, [*theirs.revision.line, *mine.line])

    def _take(self, theirs: MemoryFile) -> MergeOutcome:
        """Put their side through the write path."""
        entry = self.entry
        before = self.store.proposals.waiting(entry.memory) if entry.memory else []
        if not self.seen:
            self._drop_proposals()
        fate = self._save(theirs, theirs.content) if theirs.content else self._retire(theirs)
        if fate is MergeOutcome.PROPOSED:
            entry.waits |= any(each not in before for each in self.store.proposals.waiting(entry.memory))
        if fate is MergeOutcome.APPLIED:
            entry.received |= bool(entry.live or theirs.content)
            entry.reload()
            self._drop_proposals()
            self.mine = theirs.revision.knowing(self.mine.line if self.mine else ())
            self._catch_up()
        return fate

    def _save(self, theirs: MemoryFile, content: Content) -> MergeOutcome:
        entry = self.entry
        entry.link.folders.establish(entry.key.folder, entry.scope)
        signed = signatures.counting(entry, theirs, self.approved_at)
        if self.refused and not signed:
            return MergeOutcome.REFUSED
        author, side_files = entry.author(theirs, signed=bool(signed)), entry.side_files(content)
        # After a kill or a restore the ledger has these already, and replacing the old text would end them for good.
        with entry.workspace.approvals.sparing(each.id for each in signed):
            written = save.save(
                entry.workspace, content, author, reason=ELSEWHERE, side_files=side_files, compare=False, revive=True
            )
        self.refused = written.refused
        entry.waits |= written.outcome is Outcome.HELD
        return (
            MergeOutcome.REFUSED
            if self.refused
            else MergeOutcome.PROPOSED
            if written.outcome is Outcome.PROPOSED
            else MergeOutcome.APPLIED
        )

    def _retire(self, theirs: MemoryFile) -> MergeOutcome:
        entry = self.entry
        if entry.live is None:
            return MergeOutcome.APPLIED
        found = self.store.memories.find(entry.scope, theirs.successor)
        successor = found if found and found.current(self.store.now()) and found != entry.live else None
        with conflicts.kept(entry):
            done = changes.retire(entry.workspace, entry.live, entry.author(theirs), ELSEWHERE, successor)
        return MergeOutcome.APPLIED if done else MergeOutcome.PROPOSED

    def _cleaned(self, taken: Revision) -> Revision | None:
        """The write path may have taken a secret out of what arrived, and then that text goes back."""
        return self.mine if self.mine and self.mine.later_than(taken) else None

    def _declined(self, content: Content | None) -> bool:
        """Whether the owner has said no to the change that this file brought."""
        live = self.entry.live
        if not self.seen or not live:
            return False
        declines = [
            each.digest
            for each in self.store.journal.entries(subject=self.entry.subject, after=self.seq)
            if each.event == JournalEvent.DECLINED
        ]
        waiting = any(each.reason == ELSEWHERE for each in self.store.proposals.waiting(live))
        return bool(declines) and ((content or live).digest in declines or not waiting)

    def _drop_proposals(self) -> None:
        """What this remote proposed earlier is out of date."""
        for each in self.store.proposals.waiting(self.entry.memory) if self.entry.memory else ():
            ours = (each.reason, each.provenance.source) == (ELSEWHERE, self.entry.link.source)
            if ours and each.change not in (ProposalKind.PIN, ProposalKind.UNPIN):
                changes.drop_proposal(self.entry.workspace, each)

    def _pin(self, theirs: MemoryFile) -> bool:
        """Pins are one person's, so teams do not get them. Returns the value that both sides last agreed on."""
        entry, agreed = self.entry, bool(self.base and self.base.pinned)
        if entry.link.remote.team or not entry.live or not theirs.content:
            return agreed
        if entry.live.pinned != theirs.pinned != agreed:
            if self._declined(None):
                return theirs.pinned
            done = changes.pin(entry.workspace, entry.live, entry.author(theirs), theirs.pinned)
            entry.received, entry.waits = entry.received or done, entry.waits or not (done or self.seen)
            entry.reload()
        return theirs.pinned if entry.live and entry.live.pinned == theirs.pinned else agreed

    def _send(self, theirs: MemoryFile | None, outgoing: Revision | None) -> MemoryFile | None:
        """Write our side, if it is the later and may leave. Returns what the remote will then have."""
        entry, live, memory = self.entry, self.entry.live, self.entry.memory
        agree = bool(theirs and self.mine and theirs.revision.fingerprint == self.mine.fingerprint)
        provenance = memory.provenance if memory else Provenance(Origin.UNKNOWN)
        pinned = bool(live and live.pinned and not entry.link.remote.team)
        if theirs and theirs.content and self.base and self.base.pinned != theirs.pinned:
            pinned = theirs.pinned  # their pin waits for the owner
        if agree and not self.blob:
            outgoing = self.mine  # so that a machine which has not seen the file go learns of it
        # The name of a memory that came and went between two syncs is nobody's business.
        known = live or TEXT in entry.parts or REMOVED in entry.parts
        if outgoing and known and entry.may_send(live, provenance):
            successor = self.store.memories.get(memory.superseded_by or 0) if memory else None
            named = successor and successor.scope == entry.scope and not entry.link.remote.team
            ours = MemoryFile(live and live.content, outgoing, provenance, pinned=pinned)
            ours = replace(ours, successor=successor.slug if successor and named else "")
        elif theirs and agree and (pinned != theirs.pinned or set(signatures.standing(entry)) - set(theirs.approvals)):
            ours = replace(theirs, pinned=pinned)
        else:
            if outgoing and not agree and (theirs or entry.shared) and known:
                self.remark = UNSHARED
            return theirs
        ours = replace(ours, approvals=signatures.to_send(entry, theirs))
        if live and live.version > 1 and not documents.has_deny(live):
            earlier = (each.content for each in self.store.memories.history(live))
            ours = replace(ours, deny_removed=any(map(documents.has_deny, earlier)))
        self.state.carry((each.id, each.key) for each in ours.approvals)
        entry.write(TEXT if live else REMOVED, ours)
        entry.delete(REMOVED if live else TEXT)
        if not entry.present(RIVAL) and not any(f"/{RIVAL}" in path for path in entry.writes):
            wanted = {SIDE_FILE + sha256 for _, sha256 in (live.attachments if live else ())}
            for part in set(entry.present(SIDE_FILE)) - wanted:
                entry.delete(part)
        return ours
