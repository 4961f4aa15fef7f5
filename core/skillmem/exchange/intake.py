"""Taking a source in through the write path, so that repeating it is safe and nothing is overwritten unseen."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from enum import Enum, auto
from itertools import count

from skillmem.errors import BadInput, Refused
from skillmem.exchange.account import Account, Entry, Fate
from skillmem.exchange.arrivals import APPROVED_THERE, Arrival, Attached, Item, Left, Source, fingerprint, short_hash
from skillmem.exchange.destinations import Destinations
from skillmem.library import Library
from skillmem.memory import Content, Memory, Scope, State
from skillmem.recall import index
from skillmem.store.journal import subject_of
from skillmem.write import importing, preparing, saving
from skillmem.write.author import Author
from skillmem.write.cleaning import Cleaner
from skillmem.write.outcome import Outcome, Written
from skillmem.write.saving import Prepared

_BATCH, _BATCH_BYTES = 250, 1_000_000
#: In seconds. A writer that waits for the store looks every 0.1 s, so a shorter pause may not let it in.
_LONGEST_LOCK, _PAUSE = 1.0, 0.11
_FOLLOWED, _CONFLICT = "changed in its source", "changed both here and in its source"
_FATES = {
    Outcome.CREATED: Fate.IMPORTED,
    Outcome.CHANGED: Fate.UPDATED,
    Outcome.UNCHANGED: Fate.UNCHANGED,
    Outcome.PROPOSED: Fate.PROPOSED,
}


class _Kinship(Enum):
    """Where the memory here is kept, the value says why."""

    NONE = auto()
    CHANGED_THERE = auto()
    CHANGED_BOTH = auto()
    CHANGED_HERE = "The edit made here is kept."
    SAME_TEXT = "The same text is here, and keeps its own tags, files and expiry."


class _Undo(Exception):
    """Rolls a transaction back."""


class Intake:
    """One run of an import. *revives* says whether a slug may come back though it was retired here."""

    def __init__(
        self,
        library: Library,
        *,
        dry_run: bool = False,
        project: str | None = None,
        everywhere: bool = False,
        revives: Callable[[str], bool] = lambda slug: False,
    ) -> None:
        library.require_writable()
        self.account = Account(dry_run)
        self._library, self._revives = library, revives
        self._destinations = Destinations(library, project, everywhere, dry_run=dry_run)
        #: The slugs that the latest source has used, each with a mark of its text.
        self.taken: dict[tuple[Scope, str], str] = {}

    def take(self, source: Source, progress: Callable[[int, int], None] = lambda done, total: None) -> Account:
        """Bring in all of *source*. Whatever was committed before an interruption stays."""
        if source.format and source.format not in self.account.formats:
            self.account.formats.append(source.format)
        self.taken = {}
        done, locked, released = 0, 0.0, time.monotonic()
        for batch, prepared in preparing.ahead(self._batches(source), source.total):
            if time.monotonic() - released >= _PAUSE:
                locked = 0
            elif locked > _LONGEST_LOCK:
                locked = 0
                time.sleep(_PAUSE)
            began = time.monotonic()
            with self.turn(), index.in_bulk(self._library.store):
                self.account.entries += [self._entry(*pair, source) for pair in zip(batch, prepared, strict=True)]
            released = time.monotonic()
            done, locked = done + len(batch), locked + released - began
            progress(done, source.total)
        return self.account

    def _batches(self, source: Source) -> Iterator[tuple[list[Item], list[preparing.Task]]]:
        """What is surely new is cleaned and scanned beforehand, while the store is free for other writers."""
        batch: list[Item] = []
        tasks: list[preparing.Task] = []
        size = 0
        for item in source.items:
            task = None
            if isinstance(item, Arrival):
                size += len(item.content.body) + sum(map(len, item.side_files.values()))
                if not self._library.store.db.execute(
                    "SELECT 1 FROM memories WHERE slug = ?", (item.content.slug,)
                ).get:
                    task = item.content, _author(item, source.label), dict(item.side_files)
            batch.append(item)
            tasks.append(task)
            if len(batch) >= _BATCH or size >= _BATCH_BYTES:
                yield batch, tasks
                batch, tasks, size = [], [], 0
        if batch:
            yield batch, tasks

    @contextmanager
    def turn(self) -> Iterator[None]:
        """A transaction, which a dry run undoes."""
        with suppress(_Undo), self._library.store.transaction():
            yield
            if self.account.dry_run:
                raise _Undo

    def _entry(self, item: Item, prepared: Prepared | None, source: Source) -> Entry:
        if isinstance(item, Left):
            return Entry(item.place, Fate.SKIPPED, reason=item.reason, fault=item.fault)
        if isinstance(item, Attached):
            return Entry(item.place, Fate.ATTACHED)
        try:
            scope = self._destinations.of(item, source.path)
            with self._library.store.transaction():
                return self._placed(item, prepared, scope, source.label)
        except _Undo:
            return Entry(item.place, Fate.SKIPPED, reason="It is deleted in its source, and the firewall flags it.")
        except (BadInput, Refused) as error:
            return Entry(item.place, Fate.SKIPPED, reason=str(error), fault=True)

    def _placed(self, arrival: Arrival, prepared: Prepared | None, scope: Scope, label: str) -> Entry:
        """Try the arrival's own slug, then the same row of others on every run, until one is its own or free."""
        wanted = arrival.content.slug
        mark = short_hash(arrival.content.digest, *map(hash, arrival.side_files.items()), length=32)
        for number in count():
            slug = f"{wanted[:90]}-{short_hash(label, wanted, number, length=6)}" if number else wanted
            if self.taken.get((scope, slug)) == mark:
                return Entry(arrival.place, Fate.UNCHANGED, reason="It repeats an earlier one.")
            if (scope, slug) in self.taken:
                continue
            content = replace(arrival.content, scope=scope, slug=slug)
            if entry := self._settled(arrival, content, None if number else prepared, label):
                self.taken[scope, slug] = mark
                renamed = "Another memory has its slug." if number and entry.fate is Fate.IMPORTED else ""
                return entry._replace(reason=" ".join(filter(None, (entry.reason, renamed, *arrival.notes))))
        raise AssertionError

    def _settled(self, arrival: Arrival, content: Content, prepared: Prepared | None, label: str) -> Entry | None:
        """None if the slug belongs to a memory that has nothing to do with this one."""
        author = _author(arrival, label)
        old = self._library.store.memories.find(content.scope, content.slug)
        if old is None:
            prepared = prepared or saving.prepare(content, author, arrival.side_files)
            return self._created(
                arrival, prepared._replace(content=replace(prepared.content, scope=content.scope)), author
            )
        same = not arrival.side_files and content.digest == old.digest
        cleaned = content if same else Cleaner().content(content, arrival.side_files)
        if cleaned.digest == old.digest and (old.state is not State.LIVE) == arrival.past.retired:
            return self._reported(arrival, Written(Outcome.UNCHANGED, old.slug, old))
        kinship = _kinship(self._library, old, cleaned, arrival.ancestors, label)
        if kinship is _Kinship.NONE:
            return None
        if arrival.past.retired:
            return Entry(arrival.place, Fate.SKIPPED, reason="It is deleted in its source. The one here is left alone.")
        if old.state is not State.LIVE and not (old.state is State.RETIRED and self._revives(old.slug)):
            return Entry(arrival.place, Fate.SKIPPED, reason=f"It is {old.state} here, and stays so.")
        if old.state is not State.LIVE or kinship is _Kinship.CHANGED_THERE:
            written = self._commit(arrival, saving.prepare(content, author, arrival.side_files), author, _FOLLOWED)
        elif kinship is _Kinship.CHANGED_BOTH:
            written = importing.offer(self._library, old, content, author, _CONFLICT, arrival.side_files)
        else:
            return Entry(arrival.place, Fate.UNCHANGED, old.slug, str(kinship.value))
        entry = self._reported(arrival, written)
        return entry._replace(change=(old.content, cleaned)) if entry.fate in (Fate.UPDATED, Fate.PROPOSED) else entry

    def _created(self, arrival: Arrival, prepared: Prepared, author: Author) -> Entry:
        past = arrival.past
        written = self._commit(arrival, prepared, author)
        if written.held and past.retired:
            raise _Undo  # releasing it would bring it back to life
        if written.memory and past != importing.Past():
            removed = importing.record_past(self._library, written.memory, past, author)
            written = written._replace(removed=tuple(dict.fromkeys((*written.removed, *removed))))
        entry = self._reported(arrival, written)
        if past.retired and written.memory:
            return entry._replace(fate=Fate.RETIRED, reason="It is deleted in its source, and stays out of recall.")
        return entry

    def _commit(self, arrival: Arrival, prepared: Prepared, author: Author, reason: str | None = None) -> Written:
        created_at = arrival.past.created_at
        return saving.commit(
            self._library,
            prepared,
            author,
            reason=reason,
            compare=False,
            created_at=None if created_at is None else min(created_at, self._library.store.now()),
            revive=arrival.past.retired or self._revives(prepared.content.slug),
        )

    def _reported(self, arrival: Arrival, written: Written) -> Entry:
        if written.held:
            where = "" if self.account.dry_run else f" as {written.held.id}"
            return Entry(arrival.place, Fate.HELD, reason=f"Held{where} for {', '.join(written.held.findings)}.")
        if written.memory is None:
            return Entry(arrival.place, Fate.SKIPPED, reason="This text was rejected or removed here before.")
        reasons = [f"Secrets were removed: {', '.join(written.removed)}."] if written.removed else []
        if written.outcome is Outcome.PROPOSED:
            reasons.append("The text here stays until the owner accepts the change.")
        elif arrival.claims_approval and not self._library.approved(written.memory):
            self.account.to_approve.append(written.memory)
        return Entry(arrival.place, _FATES[written.outcome], written.slug, " ".join(reasons))


def _author(arrival: Arrival, label: str) -> Author:
    source = label + APPROVED_THERE * arrival.claims_approval
    return Author(replace(arrival.provenance, source=source), importing=True)


def _kinship(library: Library, old: Memory, new: Content, ancestors: frozenset[str], label: str) -> _Kinship:
    """How the cleaned text *new*, from the source *label*, stands to the memory that has its slug."""

    def sent(text: Content, source: str) -> bool:
        adopted = label.startswith("pack:") and label in text.tags and source.startswith("import:")  # a 0.13 pack
        return source.removesuffix(APPROVED_THERE) == label or adopted

    history = library.store.memories.history(old)
    from_there = sent(old, old.provenance.source)
    if from_there and history and history[-1].reason not in (_FOLLOWED, _CONFLICT):
        # A revert or a merge keeps the source's label on a text that the source did not put there.
        writes = (each for each in library.store.journal.entries(subject=subject_of(old)) if each.event == "written")
        from_there = all(each.details.get("imported") for each in list(writes)[-1:])
    if not from_there and any(version.content.digest == new.digest for version in history):
        return _Kinship.CHANGED_HERE
    if from_there or fingerprint(old) in ancestors:
        return _Kinship.CHANGED_THERE
    if any(sent(each.content, each.provenance.source) or fingerprint(each.content) in ancestors for each in history):
        return _Kinship.CHANGED_BOTH
    same = (old.title, old.body, old.kind, old.attachments) == (new.title, new.body, new.kind, new.attachments)
    return _Kinship.SAME_TEXT if same and not label.startswith("pack:") else _Kinship.NONE
