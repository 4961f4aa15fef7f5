"""Who is writing, as declared by the interface that they use."""

from __future__ import annotations

from dataclasses import dataclass, replace

from skillmem.memory import Origin, Provenance
from skillmem.trust.owner import Owner


@dataclass(frozen=True)
class Author:
    provenance: Provenance
    owner: Owner | None = None  #: set when the owner check has passed
    importing: bool = False  #: an import or a sync. Its origin is a label that it brought along
    actor: Origin | None = None  #: who makes the change, if `provenance` is that of an earlier writer

    def __post_init__(self) -> None:
        if self.provenance.origin is Origin.OWNER and not (self.owner or self.importing):
            raise ValueError("The origin 'owner' needs the owner check.")

    @classmethod
    def of(cls, owner: Owner) -> Author:
        return cls(Provenance(Origin.OWNER, exposure=()), owner)

    def reusing(self, provenance: Provenance) -> Author:
        """Return this author, saving again a text with that *provenance*. Only the owner can reuse the owner's."""
        if provenance.origin is Origin.OWNER and not self.owner:
            return self
        return replace(self, provenance=provenance, actor=self.actor or self.provenance.origin)
