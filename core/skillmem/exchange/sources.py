"""Telling what kind of source a path is."""

from pathlib import Path

from skillmem.errors import BadInput
from skillmem.exchange import fields, jsonl
from skillmem.exchange.arrivals import Source, label_of

LARGEST = 2**30


def open_source(path: Path) -> Source:
    try:
        found = jsonl.documents(fields.decoded(fields.file_bytes(path, LARGEST)), path.name)
    except BadInput as error:
        raise BadInput(f"That path cannot be imported. {error}") from None
    return Source("jsonl", label_of(path), len(found), jsonl.read(found))
