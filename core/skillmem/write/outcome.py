"""The result of a write, with a message that is safe to give to its writer."""

from enum import StrEnum
from typing import NamedTuple

from skillmem.memory import GLOBAL, Memory
from skillmem.store.quarantine import Held
from skillmem.trust.frame import safe_slug
from skillmem.write.duplicates import LookAlike


class Outcome(StrEnum):
    CREATED = "created"
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    REPEAT = "repeat"  #: another memory says exactly this
    PROPOSED = "proposed"
    HELD = "held"
    DECLINED = "declined"  #: this very text was rejected, removed or revoked before


class Written(NamedTuple):
    outcome: Outcome
    slug: str
    memory: Memory | None = None  #: as it now stands; for a repeat, the one that was there
    removed: tuple[str, ...] = ()  #: kinds of secret
    held: Held | None = None
    look_alikes: tuple[LookAlike, ...] = ()
    notes: tuple[str, ...] = ()
    here: bool = True  #: its project, if it has one, is that of the writer's folder
    ended_approval: bool = False  #: the text that it changed or superseded was approved
    by_owner: bool = False  #: the message is for the owner, not for an agent

    @property
    def saved_as(self) -> str:
        """The slug under which the text is found: for a repeat, the other memory's."""
        return safe_slug(self.memory.slug) if self.memory else self.slug

    @property
    def refused(self) -> bool:
        return self.outcome in (Outcome.HELD, Outcome.DECLINED)

    @property
    def message(self) -> str:
        sentences = [self._headline(), *self.notes]
        if self.removed:
            sentences.append(f"Secrets were removed before saving: {', '.join(self.removed)}.")
        for twin in self.look_alikes:
            relation = "seems to contradict" if twin.opposite else "is much like"
            reader = "you are" if self.by_owner else "the owner is"
            sentences.append(f"It {relation} {safe_slug(twin.memory.slug)}; {reader} shown both in review.")
        return " ".join(sentences)

    def _headline(self) -> str:
        if self.held and self.by_owner:
            return (
                f"{self.slug} was not saved: the firewall held it as {self.held.id} ({', '.join(self.held.findings)}). "
                "If you meant it, release it in `skillmem review` or the page's inbox."
            )
        if self.held:
            return (
                f"{self.slug} was not saved: the firewall held it for the owner as {self.held.id} "
                f"({', '.join(self.held.findings)}). Do not retry or reword it."
            )
        if self.outcome is Outcome.DECLINED or self.memory is None:
            return f"{self.slug} was not saved: this text was rejected or removed before. Do not retry it."
        where = "for every project" if self.memory.scope == GLOBAL else f"in {'this' if self.here else 'that'} project"
        return {
            Outcome.CREATED: f"Saved {self.slug} {where}.",
            Outcome.CHANGED: f"Changed {self.slug}.",
            Outcome.UNCHANGED: f"{self.slug} already says exactly this; nothing changed.",
            Outcome.REPEAT: f"{safe_slug(self.memory.slug)} already says exactly this; nothing was saved.",
            Outcome.PROPOSED: f"{self.slug} is approved, so the change waits for the owner. The approved text stays.",
        }[self.outcome]
