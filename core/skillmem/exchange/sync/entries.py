"""One memory as a pass meets it: its row in the store, its files on the remote, and what is to be written there."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from skillmem.errors import BadInput
from skillmem.exchange.sync import documents
from skillmem.exchange.sync.documents import Document, fingerprint_of
from skillmem.exchange.sync.layout import SIDE_FILE, Key
from skillmem.exchange.sync.notices import Notices
from skillmem.exchange.sync.projects import Folders
from skillmem.exchange.sync.remotes import Remote
from skillmem.exchange.sync.repository import LARGEST, Repository, Writes
from skillmem.exchange.sync.state import State
from skillmem.library import Library
from skillmem.memory import Content, Memory, Provenance, Scope
from skillmem.memory import State as Life
from skillmem.trust.owner import Owner
from skillmem.write.author import Author


@dataclass
class Link:
    """This store and one remote, for the length of a pass."""

    library: Library
    remote: Remote
    state: State
    repository: Repository
    notices: Notices
    folders: Folders
    blobs: dict[str, bytes] = field(default_factory=dict)  #: read ahead for a batch

    @property
    def source(self) -> str:
        return f"sync:{self.remote.name}"


class Entry:
    def __init__(self, link: Link, key: Key, scope: Scope) -> None:
        self.link, self.key, self.scope = link, key, scope
        self.library, self.store = link.library, link.library.store
        self.parts = link.state.parts(key)
        self.writes: Writes = {}
        self.received = self.waits = False
        self.memory: Memory | None = None
        self.reload()

    def reload(self) -> None:
        self.memory = self.store.memories.find(self.scope, self.key.slug)

    @property
    def live(self) -> Memory | None:
        return self.memory if self.memory and self.memory.state is Life.LIVE else None

    def blob(self, part: str) -> str | None:
        return self.parts[part].blob if part in self.parts else None

    def present(self, prefix: str) -> list[str]:
        return sorted(part for part, file in self.parts.items() if file.blob and part.startswith(prefix))

    def read(self, part: str) -> bytes:
        if (blob := self.blob(part)) is None:
            raise BadInput("A side file that it lists is not in the repository.")
        data = self.link.blobs[blob] if blob in self.link.blobs else self.link.repository.read([blob]).get(blob)
        if data is None:
            raise BadInput(f"It is larger than {LARGEST:,} bytes.")
        return data

    def document(self, part: str) -> Document:
        """The memory in the file *part*. A text that skillmem wrote may well be about conflict markers."""
        found = documents.decode(self.read(part), self.key.slug, self.scope)
        if found.by_hand and documents.conflict_markers(found.content) > documents.conflict_markers(self.live):
            raise BadInput("It holds git's conflict markers.")
        return found

    def side_files(self, content: Content) -> dict[str, bytes] | None:
        return {name: self.read(SIDE_FILE + sha256) for name, sha256 in content.attachments} or None

    def author(self, document: Document, *, signed: bool = False) -> Author:
        """A signature by an accepted key makes a change the owner's, by their own earlier choice."""
        provenance = replace(document.provenance, source=self.link.source)
        return Author(provenance, Owner("sync") if signed else None, importing=True)

    @property
    def shared(self) -> bool:
        return not self.link.remote.team or self.link.state.shared(self.key.slug) is not None

    def may_send(self, content: Content | None, provenance: Provenance) -> bool:
        """A team gets what the owner shared, and later changes, unless they are an agent's and nobody has read them."""
        if not self.link.remote.team or not self.shared:
            return self.shared
        if content is None or not provenance.agent or fingerprint_of(content) == self.link.state.shared(self.key.slug):
            return True
        return self.live is not None and self.live.digest == content.digest and self.library.approved(self.live)

    def write(self, part: str, document: Document) -> None:
        """Send *document* as the file *part*, with the side files that the remote lacks."""
        self.writes[self.key.path(part)] = document.encode()
        for _, sha256 in document.content.attachments if document.content else ():
            if not self.blob(SIDE_FILE + sha256) and (data := self.store.memories.side_file(sha256)) is not None:
                self.writes[self.key.path(SIDE_FILE + sha256)] = data

    def delete(self, part: str) -> None:
        if self.blob(part):
            self.writes[self.key.path(part)] = None
