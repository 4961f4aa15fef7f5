"""Turn memories and questions into vectors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from skillmem.memory import Memory
from skillmem.recall.encoder import Encoder, Vector, unit
from skillmem.recall.passages import passages
from skillmem.recall.vectors import Packed


def embed_memory(encoder: Encoder, memory: Memory) -> dict[int, Packed]:
    """The vectors of *memory*, by passage number."""
    texts = enumerate(passages(memory.body))
    return {number: _pack(encoder.encode(f"{memory.title}\n{text.strip()}")) for number, text in texts}


def embed_question(encoder: Encoder, wordings: Sequence[str]) -> Vector:
    return np.nan_to_num(unit(np.sum([encoder.encode(wording) for wording in dict.fromkeys(wordings)], axis=0)))


def _pack(vector: Vector) -> Packed:
    vector = np.nan_to_num(vector)
    numbers = np.rint(vector * (127 / (float(np.abs(vector).max()) or 1)))
    return Packed(numbers.astype(np.int8).tobytes(), 1 / (float(np.linalg.norm(numbers)) or 1))
