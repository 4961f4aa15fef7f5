"""Export to JSON Lines: the packs, then each memory with its history, then the held writes."""

import base64
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from skillmem.exchange.exporting.folder import LOST, Export
from skillmem.exchange.importing import json_file, jsonl
from skillmem.exchange.importing.records import Skipped
from skillmem.exchange.packs import records
from skillmem.lifecycle import evidence
from skillmem.memory import Content, Kind, Memory, Provenance, Scope, State
from skillmem.review.decisions import held_draft
from skillmem.store.proposals import Proposal, ProposalKind
from skillmem.workspace import Workspace
from skillmem.write.save import Draft

Record = dict[str, Any]


def lines(
    workspace: Workspace, memories: Sequence[Memory], scopes: Collection[Scope], kinds: Collection[Kind], done: Export
) -> Iterator[bytes]:
    """Yield the lines of the export.

    A gateway's held calls are left out: they are kept with their secrets, and name a command to run.
    """
    writer = _Writer(workspace, scopes, done)
    for pack in records.installed(workspace) if Kind.SKILL in kinds else ():
        if pack.scope in scopes:
            record = {name: value for name, value in asdict(pack).items() if name != "scope"}
            yield writer.line(pack.name, {jsonl.PACK: record | writer.project(pack.scope)})
    held = [(draft, entry) for entry in workspace.store.quarantine.entries() if (draft := held_draft(entry))]
    findings = {draft.content.digest: entry.findings for draft, entry in held}
    for memory in _successors_first(memories):
        waits = {"held_for": findings.get(memory.digest, ())} if memory.state is State.HELD else {}
        yield writer.line(memory.slug, writer.memory(memory) | waits)
    stored = {memory.digest for memory in memories} if held else set()  # such a text has its line already
    for draft, entry in held:
        content = draft.content
        if content.scope in scopes and content.kind in kinds and content.digest not in stored:
            record = writer.held(draft) | {"held_for": entry.findings, "created_at": entry.created_at}
            done.held += 1
            yield writer.line(entry.id, {jsonl.HELD: record})


def _successors_first(memories: Sequence[Memory]) -> Iterator[Memory]:
    """*memories* in their order, but none before the one that superseded it."""
    waiting = {memory.id: memory for memory in memories}
    for memory in memories:
        chain, wanted = [], memory.id
        while found := waiting.pop(wanted, None):
            chain.append(found)
            wanted = found.superseded_by or 0
        yield from reversed(chain)


class _Writer:
    """Builds the records. No record names or quotes a memory outside *scopes*."""

    def __init__(self, workspace: Workspace, scopes: Collection[Scope], done: Export) -> None:
        self._workspace, self._scopes, self._done = workspace, scopes, done
        self._written: set[str] = set()  #: the side files whose bytes the record in hand has

    def line(self, name: str, record: Record) -> bytes:
        text = json.dumps(record, ensure_ascii=False)
        if len(text) >= json_file.MAX_TEXT_CHARS:
            self._done.skipped.append(Skipped(name, "It is written, but is too long to import. Use `skillmem backup`."))
        # Escape what many programs take for a line break, and lone surrogates, which are not valid UTF-8.
        text = re.sub("[\x85\u2028\u2029\ud800-\udfff]", lambda found: f"\\u{ord(found[0]):04x}", text)
        return f"{text}\n".encode()

    def project(self, scope: Scope) -> Record:
        return {"project": self._workspace.project_name(scope) or None, "project_id": scope or None}

    def memory(self, memory: Memory) -> Record:
        store = self._workspace.store
        self._written = set()
        return {
            **self._texts(memory, memory.provenance),
            **self.project(memory.scope),
            "state": memory.state,
            **self._other("superseded_by", memory.superseded_by),
            "approved": self._workspace.approved(memory),
            "pinned": memory.pinned,
            "created_at": memory.created_at,
            "updated_at": memory.updated_at,
            "history": [
                self._texts(each.content, each.provenance, repeat=False)
                | {"written_at": each.written_at, "replaced_at": each.replaced_at, "reason": each.reason}
                | ({"replaced_by": each.replaced_by} if each.replaced_by else {})
                for each in reversed(store.memories.history(memory))
            ][::-1],
            "evidence": [
                {"sign": each.kind, "at": each.at, "conversation": each.conversation}
                for each in evidence.about(store, memory)
            ],
            "proposals": [
                self._proposal(each)
                for each in store.proposals.waiting(memory)
                if not each.content or each.content.scope in self._scopes
            ],
        }

    def held(self, draft: Draft) -> Record:
        return {
            **self._texts(draft.content, draft.provenance),
            **self.project(draft.content.scope),
            "reason": draft.reason,
            **self._other("supersedes", draft.supersedes),
        }

    def _proposal(self, proposal: Proposal) -> Record:
        record: Record = {"change": proposal.change, "reason": proposal.reason, "created_at": proposal.created_at}
        if proposal.content is None:
            return record | proposal.provenance.as_json()
        if proposal.change is ProposalKind.SUPERSEDE:
            record["other_project_id"] = proposal.content.scope or None
        return record | self._texts(proposal.content, proposal.provenance)

    def _other(self, field: str, memory_id: int | None) -> Record:
        other = self._workspace.store.memories.get(memory_id) if memory_id else None
        if other is None or other.scope not in self._scopes:
            return {field: None}
        return {field: other.slug, "other_project_id": other.scope or None}

    def _texts(self, content: Content, provenance: Provenance, *, repeat: bool = True) -> Record:
        """Return the fields of one text and its provenance.

        Without *repeat*, a side file has its bytes only if the record lacks them.
        """
        record = {name: value for name, value in content.as_json().items() if name not in ("scope", "attachments")}
        side_files = []
        for name, sha256 in content.attachments:
            if sha256 in self._written and not repeat:
                side_files.append({"name": name, "sha256": sha256})
            elif (data := self._workspace.store.memories.side_file(sha256)) is None:
                self._done.skipped.append(Skipped(f"{content.slug}/{name}", LOST))
            else:
                side_files.append({"name": name, "sha256": sha256, "base64": base64.b64encode(data).decode()})
                self._written.add(sha256)
        return record | provenance.as_json() | {"side_files": side_files}
