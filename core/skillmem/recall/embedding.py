"""What a memory and a question look like to a model."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from skillmem.memory import Content
from skillmem.recall.encoder import Encoder, Vector, unit
from skillmem.recall.passages import passages
from skillmem.recall.vectors import Packed

#: The title's share in each passage's vector. In the passage's text alone, the code drowns it.
_TITLE = 0.3
#: Link targets, fences, rules and emphasis take up tokens and say nothing. Nor do the labels that all skills share.
_MARKUP = r"\*\*outcome:\*\* \w+|\*\*(?:trigger|steps|lessons):\*\*|\]\([^)\s]*\)|```\w*|([^\w\s])\1{2,}|[`\[\]]|\*\*"


def of_memory(encoder: Encoder, memory: Content) -> list[Packed]:
    """One vector for each passage."""
    title = encoder.encode(memory.title)
    texts = (re.sub(r"[ \t]+", " ", re.sub(_MARKUP, " ", passage)).strip() for passage in passages(memory.body))
    return [_pack(_TITLE * title + (1 - _TITLE) * encoder.encode(f"{memory.title}\n{text}")) for text in texts]


def of_question(encoder: Encoder, wordings: Sequence[str]) -> Packed:
    return _pack(np.sum([encoder.encode(wording) for wording in dict.fromkeys(wordings)], axis=0))


def _pack(vector: Vector) -> Packed:
    vector = np.nan_to_num(unit(vector))
    numbers = np.rint(vector * (127 / (float(np.abs(vector).max()) or 1))).astype(np.int8)
    return Packed(numbers.tobytes(), np.packbits(vector > 0).tobytes())
