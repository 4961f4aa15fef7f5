"""What an import adds to a write: the past that a memory brings along, and changes that must not overwrite."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from skillmem.library import Library
from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import Evidence
from skillmem.memory import Content, Memory, State
from skillmem.store.memories import Version
from skillmem.store.proposals import Change
from skillmem.write import changes, saving
from skillmem.write.author import Author
from skillmem.write.cleaning import Cleaner
from skillmem.write.outcome import Outcome, Written
from skillmem.write.screening import screen


@dataclass(frozen=True, kw_only=True)
class Past:
    """What a source says happened to a memory before it came here."""

    created_at: int | None = None
    updated_at: int | None = None
    pinned: bool = False
    retired: bool = False
    successor: str = ""  #: the slug that superseded it
    history: tuple[Version, ...] = ()  #: oldest first
    old_files: tuple[bytes, ...] = ()  #: side files that only its history names
    evidence: tuple[Evidence, ...] = ()


def record_past(library: Library, memory: Memory, past: Past, author: Author) -> tuple[str, ...]:
    """Give the newly made *memory* its past, inside a transaction. Returns the kinds of secret that were removed."""
    store, now, cleaner = library.store, library.store.now(), Cleaner()
    for number, version in enumerate(past.history, 1):
        content = cleaner.content(replace(version.content, slug=memory.slug, scope=memory.scope))
        provenance = cleaner.provenance(replace(version.provenance, source=author.provenance.source))
        times = min(version.written_at, now), min(version.replaced_at, now)
        reason = cleaner.line("reason", version.reason[:1000])
        store.memories.add_version(memory, Version(number, content, provenance, *times, reason))
    for data in past.old_files:
        cleaner.content(memory, {"file": data})
        store.memories.add_side_file(cleaner.side_files["file"])
    updated_at = min(max(past.updated_at or 0, memory.created_at), now)
    if evidence.active_days(store, memory.scope, updated_at, now):
        updated_at = now  # days of work before it arrived must not count as days that it lay unused
    if updated_at != memory.updated_at:
        store.db.execute("UPDATE memories SET updated_at = ? WHERE id = ?", (updated_at, memory.id))
    if not library.confined:  # an agent cannot write itself a good record
        named = (
            each._replace(id=f"import:{memory.id}:{n}", at=min(each.at, now)) for n, each in enumerate(past.evidence)
        )
        evidence.add(store, memory, named)
    if past.pinned:
        changes.pin(library, memory, author)
    if past.retired:
        successor = store.memories.find(memory.scope, past.successor) if past.successor else None
        state = State.SUPERSEDED if successor else State.RETIRED
        changes.set_aside(library, memory, state, author.provenance, successor)
    return cleaner.removed


def offer(
    library: Library, old: Memory, content: Content, author: Author, reason: str, side_files: Mapping[str, bytes]
) -> Written:
    """Propose *content* in place of *old*, approved or not, because `save` would overwrite an edit made here."""
    library.require_writable()
    store, cleaner = library.store, Cleaner()
    draft = saving.Draft(cleaner.content(content, side_files), cleaner.provenance(author.provenance), reason)
    screened = screen(draft.content, cleaner.side_files, author)
    with store.transaction():
        old = changes.fresh(library, old)
        if store.memories.was_rejected(draft.content):
            return Written(Outcome.DECLINED, content.slug)
        for data in cleaner.side_files.values():
            store.memories.add_side_file(data)
        if screened.hold:
            written = saving.hold(library, draft, screened.labels)
        else:
            changes.propose(library, old, Change.EDIT, draft.content, draft.provenance, reason)
            written = Written(Outcome.PROPOSED, content.slug, old)
    return written._replace(removed=cleaner.removed)
