"""Import a source through the write path. Repeating it is safe, and nothing is overwritten unseen."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count

from skillmem.errors import BadInput, Refused
from skillmem.exchange.importing.conflicts import Divergence, compare_with_stored
from skillmem.exchange.importing.destinations import Destinations
from skillmem.exchange.importing.pending import PendingImporter, held_entry
from skillmem.exchange.importing.records import (
    Attached,
    HeldWrite,
    IncomingMemory,
    Item,
    PackRecord,
    ProposedChange,
    Skipped,
    Source,
    suffixed,
)
from skillmem.exchange.importing.renames import Renames, record_path
from skillmem.exchange.importing.report import ImportOutcome, ImportReport, ReportLine
from skillmem.exchange.labels import APPROVED_THERE, short_hash
from skillmem.exchange.packs.records import PREFIX as PACK
from skillmem.memory import Content, FixedReason, Memory, Origin, Provenance, Scope, State
from skillmem.recall import index
from skillmem.workspace import Workspace
from skillmem.write import changes, importing, save, scan_worker
from skillmem.write.author import Author
from skillmem.write.cleaning import Cleaner
from skillmem.write.outcome import Outcome, Written
from skillmem.write.save import Prepared

_BATCH, _BATCH_BYTES = 250, 1_000_000
#: In seconds. A writer that waits for the store looks every 0.1 s, so a shorter pause may not let it in.
_MAX_LOCK_SECONDS, _PAUSE_SECONDS = 1.0, 0.11
_OUTCOMES = {
    Outcome.CREATED: ImportOutcome.IMPORTED,
    Outcome.CHANGED: ImportOutcome.UPDATED,
    Outcome.UNCHANGED: ImportOutcome.UNCHANGED,
    Outcome.PROPOSED: ImportOutcome.PROPOSED,
}
_GONE = "Its source no longer holds it."
_LATER = "For its history, release it and import again before you approve it."
_STATE_IN_SOURCE = {
    State.RETIRED: "It is deleted in its source",
    State.SUPERSEDED: "It is superseded in its source",
    State.HELD: "It is held in its source",
}


class _Rollback(Exception):
    """Rolls a dry run's transaction back."""


class Importer:
    """One run of an import. *revives* says whether a slug may come back though it was retired here."""

    def __init__(
        self,
        workspace: Workspace,
        *,
        dry_run: bool = False,
        project: str | None = None,
        everywhere: bool = False,
        revives: Callable[[str], bool] = lambda slug: False,
    ) -> None:
        workspace.require_writable()
        self.report = ImportReport(dry_run)
        self._workspace, self._revives = workspace, revives
        self._destinations = Destinations(workspace, project, everywhere, dry_run=dry_run)
        self._changes_only = False
        self._begin("")

    def _begin(self, label: str) -> None:
        self._label = label
        self._pending = PendingImporter(self._workspace, label, dry_run=self.report.dry_run)
        #: The slugs that the latest source has used.
        self.taken: set[tuple[Scope, str]] = set()
        self._texts: set[tuple[Scope, str]] = set()  #: a mark of each text that it has brought
        self._tried: dict[tuple[Scope, str], int] = {}  #: for a slug that it wanted twice, how many were tried

    def take(self, source: Source, progress: Callable[[int, int], None] = lambda done, total: None) -> ImportReport:
        """Import all of *source*. What was committed before an interruption stays."""
        if source.format and source.format not in self.report.formats:
            self.report.formats.append(source.format)
        self._begin(source.label)
        self._changes_only = source.changes_only
        renames = Renames(self._workspace, source) if source.follows_renames else None
        source = source._replace(items=renames.items()) if renames else source
        first = len(self.report.entries)
        done, locked, released = 0, 0.0, time.monotonic()
        for batch, prepared in scan_worker.ahead(self._batches(source), source.total):
            if time.monotonic() - released >= _PAUSE_SECONDS:
                locked = 0
            elif locked > _MAX_LOCK_SECONDS:
                locked = 0
                time.sleep(_PAUSE_SECONDS)
            began = time.monotonic()
            with self.transaction(), index.in_bulk(self._workspace.store):
                self.report.entries += [self._import_item(*pair, source) for pair in zip(batch, prepared, strict=True)]
            released = time.monotonic()
            done, locked = done + len(batch), locked + released - began
            progress(done, source.total)
        if renames:
            with self.transaction():
                record_path(self._workspace, source)
                # What could not be read has not been removed.
                if source.retires and not any(entry.fault for entry in self.report.entries[first:]):
                    self.report.entries += map(self._retire, filter(source.retires, renames.missing()))
        return self.report

    def _retire(self, memory: Memory) -> ReportLine:
        author = Author(Provenance(Origin.IMPORTED, source=self._label), importing=True)
        done = changes.retire(self._workspace, memory, author, _GONE)
        return ReportLine(memory.slug, ImportOutcome.RETIRED if done else ImportOutcome.PROPOSED, memory.slug, _GONE)

    def _batches(self, source: Source) -> Iterator[tuple[list[Item], list[scan_worker.Task]]]:
        """Group the items. New ones are cleaned and scanned ahead, while the store is free for other writers."""
        batch: list[Item] = []
        tasks: list[scan_worker.Task] = []
        size = 0
        for item in source.items:
            task = None
            if isinstance(item, IncomingMemory):
                size += len(item.content.body) + sum(map(len, (*item.side_files.values(), *item.past.old_files)))
                size += sum(len(version.content.body) for version in item.past.history)
                if not item.earlier and not self._workspace.store.memories.has_slug(item.content.slug):
                    task = item.content, Author(item.provenance, importing=True), dict(item.side_files)
            batch.append(item)
            tasks.append(task)
            if len(batch) >= _BATCH or size >= _BATCH_BYTES:
                yield batch, tasks
                batch, tasks, size = [], [], 0
        if batch:
            yield batch, tasks

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A transaction, which a dry run undoes."""
        with suppress(_Rollback), self._workspace.store.transaction():
            yield
            if self.report.dry_run:
                raise _Rollback

    def _import_item(self, item: Item, prepared: Prepared | None, source: Source) -> ReportLine:
        if isinstance(item, Skipped):
            return ReportLine(item.place, ImportOutcome.SKIPPED, reason=item.reason, fault=item.fault)
        if isinstance(item, Attached):
            return ReportLine(item.place, ImportOutcome.ATTACHED)
        try:
            if isinstance(item, ProposedChange):
                with self._workspace.store.transaction():
                    return self._pending.proposal(item)
            scope = self._destinations.of(item.incoming if isinstance(item, HeldWrite) else item, source)
            with self._workspace.store.transaction():
                if isinstance(item, PackRecord):
                    return self._pending.pack(item, scope)
                if isinstance(item, HeldWrite):
                    return self._pending.held_write(item, scope)
                return self._import_memory(item, prepared, scope)
        except (BadInput, Refused) as error:
            return ReportLine(item.place, ImportOutcome.SKIPPED, reason=str(error), fault=True)

    def _import_memory(self, incoming: IncomingMemory, prepared: Prepared | None, scope: Scope) -> ReportLine:
        """Store one memory. If another has its slug, try the same sequence of suffixes on every run."""
        incoming = replace(incoming, earlier=tuple(each for each in incoming.earlier if each.scope == scope))
        if self._changes_only and not incoming.earlier:
            return ReportLine(incoming.place, ImportOutcome.SKIPPED, reason="It is new.")
        wanted = incoming.earlier[0].slug if incoming.earlier else incoming.content.slug
        mark = short_hash(incoming.content.digest, *map(hash, incoming.side_files.items()), length=32)
        if (scope, mark) in self._texts:
            return ReportLine(incoming.place, ImportOutcome.UNCHANGED, reason="It repeats an earlier one.")
        for number in count(self._tried.get((scope, wanted), 0)):
            slug = suffixed(wanted, self._label, number)
            if (scope, slug) in self.taken:
                continue
            content = replace(incoming.content, scope=scope, slug=slug)
            if entry := self._import_at_slug(incoming, content, None if number else prepared):
                self.taken.add((scope, slug))
                self._texts.add((scope, mark))
                if number:
                    self._tried[scope, wanted] = number
                if entry.outcome is not ImportOutcome.SKIPPED:
                    self._pending.land(incoming.reference, scope, slug)
                renamed = "Another memory has its slug." if number and entry.outcome is ImportOutcome.IMPORTED else ""
                return entry._replace(reason=" ".join(filter(None, (entry.reason, renamed, *incoming.notes))))
        raise AssertionError

    def _import_at_slug(
        self, incoming: IncomingMemory, content: Content, prepared: Prepared | None
    ) -> ReportLine | None:
        """Create or update the memory at the slug of *content*. None if an unrelated memory has that slug."""
        workspace, state = self._workspace, incoming.past.state
        old = workspace.store.memories.find(content.scope, content.slug)
        if old is None:
            return self._create(incoming, content, prepared)
        same = not incoming.side_files and content.digest == old.digest
        cleaned = content if same else Cleaner().content(content, incoming.side_files)
        if cleaned.digest == old.digest and (old.state is State.LIVE) == (state is State.LIVE):
            if old.state is State.HELD:
                return ReportLine(incoming.place, ImportOutcome.UNCHANGED, reason="It is held here.")
            entry = self._report_line(incoming, Written(Outcome.UNCHANGED, old.slug, old))
            if state is State.LIVE and (incoming.past.history or incoming.past.evidence):
                author = self._author(incoming, old.slug)
                if importing.catch_up(workspace, old, self._past(incoming, old.slug), author):
                    return entry._replace(reason="It has its history and evidence now.")
            return entry
        related = self._divergence(incoming, old, cleaned)
        if related is Divergence.NONE:
            return None
        if state is not State.LIVE:
            return ReportLine(
                incoming.place, ImportOutcome.SKIPPED, reason=f"{_STATE_IN_SOURCE[state]}. The one here is left alone."
            )
        if old.state is not State.LIVE and not (old.state is State.RETIRED and self._revives(old.slug)):
            return ReportLine(incoming.place, ImportOutcome.SKIPPED, reason=f"It is {old.state} here, and stays so.")
        author = self._author(incoming, content.slug)
        if old.state is not State.LIVE or related is Divergence.CHANGED_THERE:
            prepared = save.prepare(content, author, incoming.side_files)
            revive = self._revives(old.slug)
            written = save.commit(
                workspace, prepared, author, reason=FixedReason.FOLLOWED, compare=False, revive=revive
            )
        elif related is Divergence.CHANGED_BOTH:
            prepared = save.prepare(content, author, incoming.side_files)
            written = save.propose_text(workspace, old, prepared, FixedReason.CONFLICT)
        else:
            return ReportLine(incoming.place, ImportOutcome.UNCHANGED, old.slug, str(related.value))
        entry = self._report_line(incoming, written)
        return (
            entry._replace(change=(old.content, cleaned))
            if entry.outcome in (ImportOutcome.UPDATED, ImportOutcome.PROPOSED)
            else entry
        )

    def _divergence(self, incoming: IncomingMemory, old: Memory, cleaned: Content) -> Divergence:
        claimed = incoming.provenance.source
        label = next((each.provenance.source for each in incoming.earlier if each.id == old.id), self._label)
        related = compare_with_stored(self._workspace, old, cleaned, incoming.ancestors, label)
        # An import must not change a pack's skills: they would no longer match the commit that `skills ls` shows.
        if claimed.startswith(PACK) and claimed == old.provenance.source and related is not Divergence.CHANGED_HERE:
            return Divergence.PACKS_OWN
        return related

    def _create(self, incoming: IncomingMemory, content: Content, prepared: Prepared | None) -> ReportLine:
        author = self._author(incoming, content.slug)
        prepared = prepared or save.prepare(content, author, incoming.side_files)
        prepared = prepared._replace(
            content=replace(prepared.content, scope=content.scope), provenance=Cleaner().provenance(author.provenance)
        )
        past, successor = self._past(incoming, content.slug), self._pending.memory(incoming.successor)
        written = importing.create(
            self._workspace, prepared, author, past, successor, revive=self._revives(content.slug)
        )
        if past.state is State.LIVE or written.held:
            entry = self._report_line(incoming, written)
            later = written.memory is None and written.held and (past.history or past.evidence)
            return entry._replace(reason=f"{entry.reason} {_LATER}") if later else entry
        if written.memory is None:
            why = "the firewall flags it" if prepared.screened.hold else "it was rejected here"
            return ReportLine(
                incoming.place, ImportOutcome.SKIPPED, reason=f"{_STATE_IN_SOURCE[past.state]}, and {why}."
            )
        slug = "" if past.state is State.HELD else written.slug
        return ReportLine(
            incoming.place, ImportOutcome.RETIRED, slug, f"{_STATE_IN_SOURCE[past.state]}, and stays out of recall."
        )

    def _past(self, incoming: IncomingMemory, slug: str) -> importing.Past:
        label = self._pending.provenance
        history = (each._replace(provenance=label(each.provenance, slug)) for each in incoming.past.history)
        return replace(incoming.past, history=tuple(history))

    def _author(self, incoming: IncomingMemory, slug: str) -> Author:
        suffix = APPROVED_THERE if incoming.claims_approval else ""
        return Author(self._pending.provenance(incoming.provenance, slug, suffix), importing=True)

    def _report_line(self, incoming: IncomingMemory, written: Written) -> ReportLine:
        if written.held:
            return held_entry(incoming.place, written.held, dry_run=self.report.dry_run)
        if written.memory is None:
            return ReportLine(
                incoming.place, ImportOutcome.SKIPPED, reason="This text was rejected or removed here before."
            )
        reasons = [f"Secrets were removed: {', '.join(written.removed)}."] if written.removed else []
        if written.outcome is Outcome.PROPOSED:
            reasons.append("The text here stays until the owner accepts the change.")
        elif incoming.claims_approval and not self._workspace.approved(written.memory):
            self.report.to_approve.append(written.memory)
        elif incoming.offers_approval and not self._workspace.approved(written.memory):
            self.report.rules.append(written.memory)
        if written.outcome is Outcome.CREATED:
            self.report.scopes[written.memory.scope] = self._workspace.project_name(written.memory.scope)
        return ReportLine(incoming.place, _OUTCOMES[written.outcome], written.slug, " ".join(reasons))
