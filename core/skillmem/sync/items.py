"""One memory during a sync: its row in the store, its files on the remote, and the files to write."""

from __future__ import annotations

import hashlib
import unicodedata
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

from skillmem.errors import BadInput, Refused
from skillmem.formats import frontmatter
from skillmem.memory import Content, Memory, Origin, Provenance, Scope, State
from skillmem.store.journal import JournalEvent, subject_of
from skillmem.sync import documents, layout
from skillmem.sync.documents import GONE, MemoryFile, fingerprint_of
from skillmem.sync.layout import SIDE_FILE, Key
from skillmem.sync.notices import Notices
from skillmem.sync.projects import Folders
from skillmem.sync.remotes import Remote
from skillmem.sync.repository import Repository, Writes
from skillmem.sync.state import RemoteState
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write.author import Author

#: In bytes, for all side files of one memory. Other writers wait while they are scanned.
MAX_MEMORY_SIDE_BYTES = 25_000_000
_SIDE_FILES_TOO_LARGE = f"Its side files have more than {MAX_MEMORY_SIDE_BYTES:,} bytes in all."


@dataclass
class SyncContext:
    """The store and one remote, during one pass."""

    workspace: Workspace
    remote: Remote
    state: RemoteState
    repository: Repository
    notices: Notices
    folders: Folders
    blobs: dict[str, bytes] = field(default_factory=dict)  #: read ahead for a batch
    erased: bool = False  #: a text was erased, so the store has to be wiped

    @property
    def source(self) -> str:
        return f"sync:{self.remote.name}"

    def has_twin(self, path: str, blob: str) -> bool:
        """Return whether another memory's file has the same bytes, and a name that macOS or Windows equates with
        *path*.
        """
        return self._texts[_folded(path), blob] > 1

    @cached_property
    def _texts(self) -> Counter[tuple[str, str | None]]:
        return Counter((_folded(path), blob) for path, blob in self.state.text_blobs())


class SyncItem:
    def __init__(self, context: SyncContext, key: Key, scope: Scope) -> None:
        self.context, self.key, self.scope = context, key, scope
        self.workspace, self.store = context.workspace, context.workspace.store
        self.subject = subject_of(Content(slug=key.slug, scope=scope, title="", body=""))
        self.parts = context.state.parts(key)
        self.writes: Writes = {}
        self.received = False  #: something of the remote's was stored
        self.waits = False  #: something of it went to review
        self.memory: Memory | None = None
        self.reload()

    def reload(self) -> None:
        self.memory = self.store.memories.find(self.scope, self.key.slug)

    @property
    def live(self) -> Memory | None:
        return self.memory if self.memory and self.memory.state is State.LIVE else None

    def blob(self, part: str) -> str | None:
        return self.parts[part].blob if part in self.parts else None

    def present(self, prefix: str) -> list[str]:
        return sorted(part for part, file in self.parts.items() if file.blob and part.startswith(prefix))

    def read(self, part: str) -> bytes:
        if (blob := self.blob(part)) is None:
            raise BadInput("A side file that it lists is not in the repository.")
        largest = layout.max_bytes(part)
        data = self.context.blobs.get(blob)
        if data is None:
            data = self.context.repository.read({blob: largest}).get(blob)
        if data is None or len(data) > largest:
            raise BadInput(f"{'A side file' if part.startswith(SIDE_FILE) else 'It'} is larger than {largest:,} bytes.")
        return data

    def document(self, part: str) -> MemoryFile:
        """Parse the file *part*. Conflict markers are refused only in hand edits: a memory may be about them."""
        found = documents.decode(self.read(part), self.key.slug, self.scope)
        if found.by_hand and documents.conflict_markers(found.content) > documents.conflict_markers(self.live):
            raise BadInput("It holds git's conflict markers.")
        return found

    def side_files(self, content: Content) -> dict[str, bytes] | None:
        """Return the side files of *content*, checked against their hashes: a signature covers only the hashes."""
        found, size = {}, 0
        for name, sha256 in content.attachments:
            data = self.store.memories.side_file(sha256) if self._has_side_file(sha256) else None
            if data is None:
                size += len(data := self.read(SIDE_FILE + sha256))
            found[name] = data
            if size > MAX_MEMORY_SIDE_BYTES:
                raise BadInput(_SIDE_FILES_TOO_LARGE)
            if hashlib.sha256(data).hexdigest() != sha256:
                raise BadInput("A side file is not the one that it lists.")
        return found or None

    def _has_side_file(self, sha256: str) -> bool:
        """Return whether this memory has that side file. A hash must not fetch another memory's or project's."""
        return any(sha256 == known for _, known in (self.memory.attachments if self.memory else ()))

    def author(self, document: MemoryFile, *, signed: bool = False) -> Author:
        """Return the author of *document*. If an accepted key has signed it, the change counts as the owner's."""
        provenance = replace(document.provenance, source=self.context.source)
        return Author(provenance, Owner("sync") if signed else None, importing=True)

    @property
    def shared(self) -> bool:
        return not self.context.remote.team or self.context.state.shared(self.key.slug) is not None

    def may_send(self, content: Content | None, provenance: Provenance) -> bool:
        """Return whether *content* may be sent.

        A team gets only what the owner shared, and later changes that the owner wrote or approved.
        """
        if not self.context.remote.team or not self.shared:
            return self.shared
        shared = self.context.state.shared(self.key.slug)
        if content is None or fingerprint_of(content) == shared or provenance.source == self.context.source:
            return True
        is_live_text = self.live is not None and self.live.digest == content.digest
        if is_live_text and (
            shared == GONE or self._removed_since(shared)
        ):  # it may be a new memory with the same slug
            return False
        imported = provenance.source and not provenance.source.startswith("sync:")  # a file names its own origin
        if provenance.origin is Origin.OWNER and not provenance.agent and not imported:
            return True
        return is_live_text and self.live is not None and self.workspace.approved(self.live)

    def _removed_since(self, shared: str | None) -> bool:
        """Return whether the memory was removed here after the text *shared*, without a sync in between."""
        events = self.store.journal.entries(subject=self.subject, newest_first=True)
        writes = 0
        for event in [item.event for item in events]:
            if event in (JournalEvent.ERASED, JournalEvent.RETIRED, JournalEvent.SUPERSEDED, JournalEvent.MOVED):
                history = self.store.memories.history(self.memory) if self.memory and writes > 1 else []
                return shared not in [fingerprint_of(each.content) for each in history[1 - writes :]]
            writes += event == JournalEvent.WRITTEN
        return False

    def write(self, part: str, document: MemoryFile) -> None:
        """Queue *document* as the file *part*, with its side files. Raise Refused if others could not read it."""
        encoded, size = document.encode(), 0
        if len(frontmatter.cut(encoded.decode())[0]) > frontmatter.MAX_CHARS:
            raise Refused(f"Its frontmatter would be longer than {frontmatter.MAX_CHARS:,} characters.")
        self.writes[self.key.path(part)] = encoded
        for _, sha256 in document.content.attachments if document.content else ():
            if (data := self.store.memories.side_file(sha256)) is None:
                continue
            size += 0 if self.blob(SIDE_FILE + sha256) else len(data)
            if size > MAX_MEMORY_SIDE_BYTES:
                raise Refused(_SIDE_FILES_TOO_LARGE)
            # Write it even if it exists: it may have been edited by hand, and git ignores identical bytes.
            self.writes[self.key.path(SIDE_FILE + sha256)] = data

    def delete(self, part: str) -> None:
        if self.blob(part):
            self.writes[self.key.path(part)] = None


def _folded(path: str) -> str:
    return unicodedata.normalize("NFD", path).casefold()
