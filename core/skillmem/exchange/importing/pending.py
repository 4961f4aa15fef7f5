"""Import the packs, proposals and held writes of our own export. None of them takes effect."""

import re
from dataclasses import replace
from functools import cached_property

from skillmem.errors import BadInput
from skillmem.exchange.importing.records import HeldWrite, PackRecord, ProposedChange, Reference, suffixed
from skillmem.exchange.importing.report import ImportOutcome, ReportLine
from skillmem.exchange.labels import IMPORT, short_hash
from skillmem.exchange.packs import fetch, records
from skillmem.exchange.packs.records import Pack
from skillmem.memory import RECAP, Content, Memory, Origin, Provenance, Scope, State
from skillmem.review.decisions import held_draft
from skillmem.store.journal import subject_of
from skillmem.store.memories import Selection
from skillmem.store.proposals import ProposalKind
from skillmem.store.quarantine import Held
from skillmem.workspace import Workspace
from skillmem.write import changes, importing, save
from skillmem.write.author import Author
from skillmem.write.cleaning import LIMITS, MAX_ITEMS, Cleaner

_SETTLED = "It was settled here before."


class PendingImporter:
    """Imports those of the source *label*. They can name only memories from the same source."""

    def __init__(self, workspace: Workspace, label: str, *, dry_run: bool) -> None:
        self._workspace, self._label, self._dry_run = workspace, label, dry_run
        self._landed: dict[Reference, tuple[Scope, str]] = {}
        self._skills: dict[str, set[str]] = {}  #: by source, for each pack that is here as the file describes it

    def land(self, reference: Reference, scope: Scope, slug: str) -> None:
        """Record where one of the source's memories was stored."""
        self._landed[reference] = scope, slug

    def memory(self, reference: Reference | None) -> Memory | None:
        return self._workspace.store.memories.find(*self._landed[reference]) if reference in self._landed else None

    def provenance(self, claimed: Provenance, slug: str, suffix: str = "") -> Provenance:
        """*claimed*, with the import's label and *suffix* as its source, unless it is a recap or a pack's skill.

        Those need their own source to work. The label then joins their exposure, where `revoke` finds it too.
        """
        recap = (claimed.source, claimed.origin) == (RECAP, Origin.DERIVED) and not self._workspace.for_agent
        if not recap and short_hash(slug) not in self._skills.get(claimed.source, ()):
            return replace(claimed, source=self._label + suffix)
        read = [address for address in claimed.exposure or () if not address.startswith(IMPORT)]
        return replace(claimed, exposure=(*read[: MAX_ITEMS - 1], self._label))

    def pack(self, record: PackRecord, scope: Scope) -> ReportLine:
        """Record a pack. Nothing is fetched, and a pack that is here is never changed."""
        workspace = self._workspace
        if workspace.for_agent:
            return _skipped_line(record.place, "An agent adds a pack with `skillmem skills add`.")
        if not all(re.fullmatch("[0-9a-f]{0,64}", each) for each in (record.commit, *record.skills)):
            raise BadInput("Its `commit` or one of its `skills` is not a hash.")
        pack = Pack(
            name=records.checked_name(record.name),
            address=fetch.recorded_address(record.address),
            ref=fetch.checked_ref(record.ref),
            commit=record.commit,
            scope=scope,
            licence=Cleaner().line("reason", record.licence[: LIMITS["reason"]])[:100],
            skills=list(record.skills),
        )
        reason = ""
        if not records.exists(workspace, pack.name):
            records.save(workspace, pack)
            reason = f"`skillmem skills update` will fetch {pack.name} from the address that `skills ls` shows."
        elif records.named(workspace, pack.name) != pack:
            return _skipped_line(record.place, "A pack of that name is here, and stays as it is.")
        # Anyone can describe a public pack, so an import cannot claim a skill that the pack already has here.
        here = workspace.store.memories.select(Selection(states=None, source=pack.source))
        self._skills[pack.source] = set(pack.skills) - {short_hash(memory.slug) for memory in here}
        return ReportLine(record.place, ImportOutcome.RECORDED, reason=reason)

    def proposal(self, item: ProposedChange) -> ReportLine:
        workspace, reason = self._workspace, Cleaner().line("reason", item.reason[: LIMITS["reason"]])
        named = [item.target, item.successor] if item.change is ProposalKind.SUPERSEDE else [item.target]
        found = [self.memory(reference) for reference in named]
        if self._dry_run and not all(found) and all(reference in self._landed for reference in named):
            return ReportLine(item.place, ImportOutcome.PROPOSED)  # the batch that brought them has been undone
        live = [memory for memory in found if memory and memory.state is State.LIVE]
        if len({memory.id for memory in live}) < len(named):
            return _skipped_line(item.place, "A memory that it is about is not live here.")
        target = live[0]
        author = Author(self.provenance(item.provenance, target.slug), importing=True)
        content = live[1].content if item.change is ProposalKind.SUPERSEDE else None
        if item.edit:
            edited = replace(item.edit.content, scope=target.scope, slug=target.slug)
            content = Cleaner().content(edited, item.edit.side_files)
        if any(
            (each.change, each.content) == (item.change, content) for each in workspace.store.proposals.waiting(target)
        ):
            return ReportLine(item.place, ImportOutcome.PROPOSED, target.slug)
        if self._was_decided(target, item.change, content or target):
            return _skipped_line(item.place, _SETTLED)
        if item.edit and content:
            written = save.propose_text(workspace, target, save.prepare(content, author, item.edit.side_files), reason)
            if written.held:
                return held_entry(item.place, written.held, dry_run=self._dry_run)
            if not written.memory:
                return _skipped_line(item.place, _SETTLED)
        else:
            changes.propose(workspace, target, item.change, content, Cleaner().provenance(author.provenance), reason)
        return ReportLine(item.place, ImportOutcome.PROPOSED, target.slug)

    def held_write(self, item: HeldWrite, scope: Scope) -> ReportLine:
        """Put a held write in the quarantine, even if the firewall finds nothing in it here."""
        store, incoming, wanted = self._workspace.store, item.incoming, item.incoming.content.slug
        author = Author(self.provenance(incoming.provenance, wanted), importing=True)
        prepared = save.prepare(replace(incoming.content, scope=scope), author, incoming.side_files)
        landed = self._landed.get(incoming.reference)
        # Releasing it would change the memory with that slug, so it must not take an unrelated memory's slug.
        for slug in [landed[1]] if landed else [wanted, suffixed(wanted, self._label, 1)]:
            content = replace(prepared.content, slug=slug)
            old = store.memories.find(scope, slug)
            if held := self._waiting.get(content.digest):
                return held_entry(item.place, held, dry_run=self._dry_run)
            if store.memories.was_rejected(content) or (old and self._was_decided(old, ProposalKind.EDIT, content)):
                return _skipped_line(item.place, _SETTLED)
            if landed or old is None:
                outdated = self.memory(item.supersedes)
                held = importing.hold(
                    self._workspace, prepared._replace(content=content), item.findings, item.reason, outdated
                )
                return held_entry(item.place, held, dry_run=self._dry_run)
        return _skipped_line(item.place, "Another memory has its slug.")

    @cached_property
    def _waiting(self) -> dict[str, Held]:
        """Map each held write's digest to its entry. The same write may be here under another source."""
        entries = self._workspace.store.quarantine.entries()
        return {draft.content.digest: held for held in entries if (draft := held_draft(held))}

    def _was_decided(self, memory: Memory, change: ProposalKind, content: Content) -> bool:
        """Whether the change has been proposed or made here, since the memory was last erased."""
        for entry in self._workspace.store.journal.entries(subject=subject_of(memory), newest_first=True):
            if entry.event == "erased":
                break
            proposed = entry.event == "proposed" and entry.details.get("change") == change
            if entry.digest == content.digest and (
                proposed or (entry.event == "written" and change is ProposalKind.EDIT)
            ):
                return True
        return False


def held_entry(place: str, held: Held, *, dry_run: bool) -> ReportLine:
    where = "" if dry_run else f" as {held.id}"
    return ReportLine(place, ImportOutcome.HELD, reason=f"Held{where} for {', '.join(held.findings)}.")


def _skipped_line(place: str, reason: str) -> ReportLine:
    return ReportLine(place, ImportOutcome.SKIPPED, reason=reason)
