"""Import JSON Lines, one memory in each record. Our own export also has history, packs and held writes."""

import base64
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from skillmem.errors import BadInput
from skillmem.exchange import fields
from skillmem.exchange.fields import Fields
from skillmem.exchange.importing.json_file import JsonValue
from skillmem.exchange.importing.records import (
    HeldWrite,
    IncomingMemory,
    Item,
    PackRecord,
    ProposedChange,
    Reference,
    Skipped,
    fingerprint,
    slug_for,
    without_secrets,
)
from skillmem.exchange.labels import short_hash
from skillmem.lifecycle.evidence import Evidence, EvidenceKind
from skillmem.memory import Content, Origin, Provenance, State, slugify
from skillmem.store.memories import Version
from skillmem.store.proposals import ProposalKind
from skillmem.write.changes import MAX_PROPOSALS
from skillmem.write.cleaning import MAX_SIDE_FILES
from skillmem.write.importing import MAX_EVIDENCE, MAX_VERSIONS, Past

FILE = "memories.jsonl"
#: The one key of a record that is no memory. It has no `body`, so no reader takes held text for a memory.
HELD, PACK = "held", "pack"
#: The finding that a held text gets if its file gives none.
HELD_THERE = "IMPORTED:HIGH"

_BODY = ("body", "content", "text")
#: Findings are shown outside the frame, so only those that we could have written ourselves are read.
_FINDING = re.compile("(?:MW[0-9]{3}|REVOKED|IMPORTED):(?:INFO|LOW|MEDIUM|HIGH|CRITICAL)")
_STATES = {str(state): state for state in State} | {"": State.LIVE, "active": State.LIVE, "deleted": State.RETIRED}


def is_record(value: object) -> bool:
    """Whether *value* is surely of this format, and of no other that is read."""
    if not isinstance(value, dict):
        return False
    values = Fields(value)
    return (
        "body" in values.values
        or bool(values.first(*_BODY)[0] and "title" in values.values)
        or bool(_record_type(values))
    )


def read(documents: Iterable[JsonValue | Skipped]) -> Iterator[Item]:
    """Yield the items. Proposals come last, since one may name a memory that is further down."""
    proposals: list[ProposedChange | Skipped] = []
    for document in documents:
        if isinstance(document, Skipped):
            yield document
            continue
        place, value = document
        try:
            if not isinstance(value, dict):
                raise BadInput("It is not a JSON object with a slug, a title and a body.")
            values = Fields(value)
            if _record_type(values) == PACK:
                yield _pack(place, values.inner(PACK))
            elif _record_type(values) == HELD:
                yield _held_write(place, values.inner(HELD))
            else:
                incoming = _memory(place, values)
                proposals += _proposals(incoming, values)
                yield incoming
        except BadInput as error:
            yield Skipped(place, str(error))
    yield from proposals


def _record_type(values: Fields) -> str:
    """Return HELD or PACK for such a record, and nothing for a memory."""
    name, value = values.first(HELD, PACK)
    return name if isinstance(value, dict) and not any(each in values.values for each in _BODY) else ""


def _memory(place: str, values: Fields) -> IncomingMemory:
    incoming = _incoming(place, values)
    versions, signs = values.objects("history", MAX_VERSIONS), values.objects("evidence", MAX_EVIDENCE)
    history = tuple(_version(each, incoming.content.slug) for each in versions)
    state = _STATES.get(values.label("state").lower())
    past = Past(
        created_at=values.time("created_at"),
        updated_at=values.time("updated_at"),
        pinned=values.flag("pinned"),
        state=state or State.LIVE,
        held_for=_findings(values) if state is State.HELD else (),
        history=history,
        old_files=tuple(data for each in versions for data in _side_files(each).values()),
        evidence=tuple(filter(None, map(_evidence, signs))),
    )
    notes = {
        "Its `state` is none of live, retired, superseded and held, so it is live.": state is None,
        "A side file is listed twice, or without its bytes.": len(incoming.side_files) < values.length("side_files"),
        f"Its last {MAX_PROPOSALS} proposals are kept.": values.length("proposals") > MAX_PROPOSALS,
        f"Its last {MAX_VERSIONS:,} versions are kept.": values.length("history") > MAX_VERSIONS,
        f"Its last {MAX_EVIDENCE:,} signs of evidence are kept.": values.length("evidence") > MAX_EVIDENCE,
    }
    return replace(
        incoming,
        past=past,
        successor=_reference(incoming, values, "superseded_by"),
        ancestors=frozenset(fingerprint(version.content) for version in history),
        notes=(*(note for note, holds in notes.items() if holds), *values.misdated("created_at", "updated_at")),
        claims_approval=values.flag("approved") and past.state is State.LIVE,
    )


def _incoming(place: str, values: Fields) -> IncomingMemory:
    if not any(name in values.values for name in _BODY):
        raise BadInput("It has no `body`.")
    return IncomingMemory(
        place=place,
        content=_content(values),
        provenance=_provenance(values),
        project=values.text("project").strip(),
        project_id=values.label("project_id"),
        is_global="project_id" in values.values,
        side_files=_side_files(values),
    )


def _held_write(place: str, values: Fields) -> HeldWrite:
    incoming = _incoming(place, values)
    reason = None if values.values.get("reason") is None else values.label("reason")
    return HeldWrite(incoming, _findings(values) or (HELD_THERE,), reason, _reference(incoming, values, "supersedes"))


def _pack(place: str, values: Fields) -> PackRecord:
    texts = (values.text(name).strip() for name in ("name", "address", "ref", "commit", "licence"))
    return PackRecord(place, values.words("skills"), values.text("project").strip(), values.label("project_id"), *texts)


def _proposals(memory: IncomingMemory, record: Fields) -> Iterator[ProposedChange | Skipped]:
    for number, values in enumerate(record.objects("proposals", MAX_PROPOSALS), 1):
        place = f"{memory.place}, proposal {number}"
        try:
            if values.label("change") not in set(ProposalKind):
                raise BadInput(f"Its `change` is none of {', '.join(ProposalKind)}.")
            change = ProposalKind(values.label("change"))
            yield ProposedChange(
                place,
                memory.reference,
                change,
                _provenance(values),
                values.label("reason"),
                edit=_incoming(place, values) if change is ProposalKind.EDIT else None,
                successor=_reference(memory, values, "slug") if change is ProposalKind.SUPERSEDE else None,
            )
        except BadInput as error:
            yield Skipped(place, str(error))


def _reference(near: IncomingMemory, values: Fields, name: str) -> Reference | None:
    """The memory whose slug is the field *name*. It is in the project of *near*, unless the record says otherwise."""
    project = values.label("other_project_id") if "other_project_id" in values.values else near.reference.project
    return Reference(project, slug_for(values.label(name))) if values.label(name) else None


def _findings(values: Fields) -> tuple[str, ...]:
    """Read why a text was held. Empty only if the owner has dropped it from the quarantine."""
    listed = values.values.get("held_for")
    if listed == []:
        return ()
    found = (each for each in listed if isinstance(each, str)) if isinstance(listed, list) else ()
    return tuple(dict.fromkeys(filter(_FINDING.fullmatch, found)))[:50] or (HELD_THERE,)


def _content(values: Fields) -> Content:
    name, body = values.text("slug", "id").strip(), values.text(*_BODY)
    content = fields.content(slug_for(name), values.text("title"), body, values.text("kind"), values)
    if name:
        return content
    return replace(content, slug=f"{slugify(without_secrets(content.title))}-{short_hash(content.title, body)}")


def _provenance(values: Fields) -> Provenance:
    read = values.words("exposure") if isinstance(values.values.get("exposure"), list) else None
    labels = {name: values.label(name) for name in ("agent", "source", "conversation", "branch")}
    return Provenance(values.origin(), exposure=read, **labels)


def _side_files(values: Fields) -> dict[str, bytes]:
    """Decode a record's side files. A version lists a file without its bytes if the record has them already."""
    if values.length("side_files") > MAX_SIDE_FILES:
        raise BadInput(f"It has more than {MAX_SIDE_FILES} side files.")
    try:
        listed = (each for each in values.objects("side_files", MAX_SIDE_FILES) if "base64" in each.values)
        return {each.text("name"): base64.b64decode(each.text("base64"), validate=True) for each in listed}
    except ValueError:
        raise BadInput("One of its side files is not valid base64.") from None


def _version(values: Fields, slug: str) -> Version:
    names = ((each.text("name"), each.text("sha256")) for each in values.objects("side_files", MAX_SIDE_FILES))
    content = replace(_content(values), slug=slug, attachments=tuple(names))
    times = values.time("written_at") or 0, values.time("replaced_at") or 0
    by = Origin(label) if (label := values.label("replaced_by")) in set(Origin) else None
    return Version(0, content, _provenance(values), *times, values.label("reason"), by)


def _evidence(values: Fields) -> Evidence | None:
    sign, at = values.label("sign"), values.time("at")
    conversation = values.label("conversation")
    if sign not in set(EvidenceKind) or at is None or not re.fullmatch("[0-9a-f]{0,64}", conversation):
        return None
    return Evidence("", EvidenceKind(sign), at, conversation)
