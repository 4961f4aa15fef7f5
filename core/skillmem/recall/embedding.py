"""Turn memories and questions into vectors."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from skillmem.memory import RECAP, Memory
from skillmem.recall.encoder import Encoder, Vector, unit
from skillmem.recall.passages import passages
from skillmem.recall.vectors import Packed

#: A recap is long, and is embedded again after each turn. Beside its start, only a few short samples get a vector.
_RECAP_SAMPLES, _SAMPLE_CHARS = 5, 320


def embed_memory(encoder: Encoder, memory: Memory) -> dict[int, Packed]:
    """The vectors of *memory*, by passage number."""
    parts = passages(memory.body)
    texts = {number: f"{memory.title}\n{text.strip()}" for number, text in enumerate(parts)}
    if memory.provenance.source == RECAP:
        texts = {0: texts[0], **_sample(parts)}
    return {number: _pack(encoder.encode(text)) for number, text in texts.items()}


def _sample(parts: list[str]) -> dict[int, str]:
    """The starts of a recap's later requests, spread evenly. A recap of one request gives the starts of its items."""
    for start in (r"\n\n(?=\S)", r"\n(?=\S)"):
        found = {
            number: " ".join(text[mark.end() :].split())[:_SAMPLE_CHARS]
            for number in range(1, len(parts))
            # A passage is often cut just after the break.
            if (mark := re.search(start, text := parts[number - 1][-2:] + parts[number]))
        }
        if found:
            break
    return dict(list(found.items())[:: -(-len(found) // _RECAP_SAMPLES) or 1])


def embed_question(encoder: Encoder, wordings: Sequence[str]) -> Vector:
    return np.nan_to_num(unit(np.sum([encoder.encode(wording) for wording in dict.fromkeys(wordings)], axis=0)))


def _pack(vector: Vector) -> Packed:
    vector = np.nan_to_num(vector)
    numbers = np.rint(vector * (127 / (float(np.abs(vector).max()) or 1)))
    return Packed(numbers.astype(np.int8).tobytes(), 1 / (float(np.linalg.norm(numbers)) or 1))
