"""Taking a source in through the write path, so that repeating it is safe and nothing is overwritten unseen."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, count

from skillmem.errors import BadInput, Refused
from skillmem.exchange.account import Account, Entry, Fate
from skillmem.exchange.arrivals import APPROVED_THERE, Arrival, Attached, Item, Left, Source, fingerprint, short_hash
from skillmem.exchange.destinations import Destinations
from skillmem.library import Library
from skillmem.memory import Content, Memory, Scope, State
from skillmem.write import importing, saving
from skillmem.write.author import Author
from skillmem.write.cleaning import Cleaner
from skillmem.write.outcome import Outcome, Written

#: How long one transaction runs, and how long the store is then left to other writers, who look every 0.1 s.
_TURN, _PAUSE = 1.5, 0.11
_FATES = {
    Outcome.CREATED: Fate.IMPORTED,
    Outcome.CHANGED: Fate.UPDATED,
    Outcome.UNCHANGED: Fate.UNCHANGED,
    Outcome.PROPOSED: Fate.PROPOSED,
}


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
        self.taken: dict[tuple[Scope, str], str] = {}

    def take(self, source: Source, progress: Callable[[int, int], None] = lambda done, total: None) -> Account:
        """Bring in all of *source*. Whatever was committed before an interruption stays."""
        if source.format and source.format not in self.account.formats:
            self.account.formats.append(source.format)
        items = enumerate(source.items, 1)
        for number, first in enumerate(items):
            if number:
                time.sleep(_PAUSE)
            with self.turn():
                until = time.monotonic() + _TURN
                for done, item in chain([first], items):
                    self.account.entries.append(self._entry(item, source.label))
                    progress(done, source.total)
                    if time.monotonic() > until:
                        break
        return self.account

    @contextmanager
    def turn(self) -> Iterator[None]:
        """A transaction, which a dry run undoes."""
        with suppress(_Undo), self._library.store.transaction():
            yield
            if self.account.dry_run:
                raise _Undo

    def _entry(self, item: Item, label: str) -> Entry:
        if isinstance(item, Left):
            return Entry(item.place, Fate.SKIPPED, reason=item.reason, fault=item.fault)
        if isinstance(item, Attached):
            return Entry(item.place, Fate.ATTACHED)
        try:
            scope = self._destinations.of(item)
            with self._library.store.transaction():
                return self._placed(item, scope, label)
        except _Undo:
            return Entry(item.place, Fate.SKIPPED, reason="It was deleted in its source, and the firewall flags it.")
        except (BadInput, Refused) as error:
            return Entry(item.place, Fate.SKIPPED, reason=str(error), fault=True)

    def _placed(self, arrival: Arrival, scope: Scope, label: str) -> Entry:
        """Try the arrival's own slug, then the same row of others on every run, until one is its own or free."""
        wanted = arrival.content.slug
        mark = short_hash(arrival.content.digest, *map(hash, arrival.side_files.items()), length=32)
        for number in count():
            slug = f"{wanted[:90]}-{short_hash(label, wanted, number, length=6)}" if number else wanted
            if self.taken.get((scope, slug)) == mark:
                return Entry(arrival.place, Fate.UNCHANGED, reason="It repeats an earlier one.")
            if (scope, slug) in self.taken:
                continue
            if entry := self._settled(arrival, replace(arrival.content, scope=scope, slug=slug), label):
                self.taken[scope, slug] = mark
                renamed = "Another memory has its slug." if number and entry.fate is Fate.IMPORTED else ""
                return entry._replace(reason=" ".join(filter(None, (entry.reason, renamed, *arrival.notes))))
        raise AssertionError

    def _settled(self, arrival: Arrival, content: Content, label: str) -> Entry | None:
        """None if the slug belongs to a memory that has nothing to do with this one."""
        library, memories = self._library, self._library.store.memories
        source = label + APPROVED_THERE * arrival.claims_approval
        author = Author(replace(arrival.provenance, source=source), importing=True)
        old = memories.find(content.scope, content.slug)
        if old is None:
            return self._created(arrival, content, author)
        if arrival.side_files or content.digest != old.digest:
            cleaned = Cleaner().content(content, arrival.side_files)
        else:
            cleaned = content
        if cleaned.digest == old.digest and (old.state is not State.LIVE) == arrival.past.retired:
            return self._reported(arrival, Written(Outcome.UNCHANGED, old.slug, old))

        def related(text: Content, origin: str) -> bool:
            adopted = label.startswith("pack:") and label in text.tags  # it came with skillmem 0.13's store
            ours = origin.removesuffix(APPROVED_THERE) == label or adopted
            return ours or fingerprint(text) in arrival.ancestors or text.digest == cleaned.digest

        earlier = [each.content for each in memories.history(old) if related(each.content, each.provenance.source)]
        untouched = related(old, old.provenance.source)
        if not untouched and not earlier:
            return None
        if arrival.past.retired:
            return Entry(
                arrival.place, Fate.SKIPPED, reason="It was deleted in its source; the one here is left alone."
            )
        if old.state is not State.LIVE:
            if old.state is not State.RETIRED or not self._revives(old.slug):
                return Entry(arrival.place, Fate.SKIPPED, reason=f"It is {old.state} here, and stays so.")
            written = importing.offer(library, old, content, author, "brought back", arrival.side_files)
        elif untouched:
            reason = "changed in its source"
            written = saving.save(library, content, author, reason=reason, side_files=arrival.side_files, compare=False)
        elif any(text.digest == cleaned.digest for text in earlier):
            return Entry(arrival.place, Fate.UNCHANGED, old.slug, "The edit made here is kept.", memory_id=old.id)
        else:
            reason = "changed both here and in its source"
            written = importing.offer(library, old, content, author, reason, arrival.side_files)
        entry = self._reported(arrival, written)
        return entry._replace(change=(old.content, cleaned)) if entry.fate in (Fate.UPDATED, Fate.PROPOSED) else entry

    def _created(self, arrival: Arrival, content: Content, author: Author) -> Entry:
        library, past = self._library, arrival.past
        created_at = None if past.created_at is None else min(past.created_at, library.store.now())
        written = saving.save(
            library, content, author, side_files=arrival.side_files, compare=False, created_at=created_at
        )
        if written.held and past.retired:
            raise _Undo  # releasing it would bring it back to life
        if written.memory and past != importing.Past():
            removed = importing.record_past(library, written.memory, past, author)
            written = written._replace(removed=tuple(dict.fromkeys((*written.removed, *removed))))
        entry = self._reported(arrival, written)
        if past.retired and written.memory:
            return entry._replace(fate=Fate.RETIRED, reason="It was deleted in its source, and stays out of recall.")
        return entry

    def _reported(self, arrival: Arrival, written: Written) -> Entry:
        if written.held:
            where = "" if self.account.dry_run else f" as {written.held.id}"
            return Entry(arrival.place, Fate.HELD, reason=f"Held{where} for {', '.join(written.held.findings)}.")
        if written.memory is None:
            return Entry(arrival.place, Fate.SKIPPED, reason="This text was rejected or removed here before.")
        self._note_approval(written.memory)
        reasons = [f"Secrets were removed: {', '.join(written.removed)}."] if written.removed else []
        if written.outcome is Outcome.PROPOSED:
            reasons.append("The text here stays until the owner accepts the change.")
        fate = _FATES[written.outcome]
        return Entry(arrival.place, fate, written.slug, " ".join(reasons), memory_id=written.memory.id)

    def _note_approval(self, memory: Memory) -> None:
        source = memory.provenance.source
        if source.endswith(APPROVED_THERE) and memory.state is State.LIVE and not self._library.approved(memory):
            self.account.to_approve.add(source)
